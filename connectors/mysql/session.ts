import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import type { Connection, FieldPacket, ResultSetHeader } from 'mysql2';
import { DecantError } from '../../job/errors';
import { timeLimit } from '../../job/time-limits';
import { addressOf, connect, type Login } from './connect';
import { blame, ServerError, translateError } from './errors';
import { ServerThread } from './server-thread';
import { quoteText } from './sql';
import { detailsOf, divertBytes, type Prepared, socketOf } from './wire/driver-internals';

/** Values as the server prints them, by column name. */
export type Row = Record<string, string | null>;

export interface SessionOptions {
  timeZone?: string;
  isolation?: 'read-committed' | 'read-uncommitted';
  /** For a job's destination. Such a session is strict about values, whatever the server's defaults are. */
  writable?: boolean;
}

export interface Written {
  /** An UPDATE counts the rows that it matched, changed or not. */
  rows: number;
  hasWarnings: boolean;
}

const SETTINGS = [
  'NAMES utf8mb4',
  // A throttled reader, or one that waits for a slow store, is not a dead one.
  'net_write_timeout = 3600',
  // Nor is a connection that idles while its split backs off.
  'wait_timeout = CAST(GREATEST(@@wait_timeout, 900) AS UNSIGNED)',
  'lock_wait_timeout = 60',
  // A server-wide value for either would change results with no warning.
  'sql_select_limit = 18446744073709551615',
  'sql_auto_is_null = 0',
  // Above the limit for a row, so that a long value is refused rather than cut.
  'group_concat_max_len = 134217728',
];

const WRITE_SETTINGS = [
  'autocommit = 1',
  'completion_type = 0',
  'foreign_key_checks = 1',
  'unique_checks = 1',
  'sql_safe_updates = 0',
  'sql_big_selects = 1',
  // Some losses are reported only as notes.
  'sql_notes = 1',
  'innodb_lock_wait_timeout = 50',
];
const STRICT_MODES = ['STRICT_ALL_TABLES', 'NO_AUTO_VALUE_ON_ZERO', 'NO_ENGINE_SUBSTITUTION'];
/** The server's say on zero dates, and on how a user's SQL is read. */
const KEPT_MODES = /^(NO_ZERO_(IN_)?DATE|ANSI_QUOTES|NO_BACKSLASH_ESCAPES|PIPES_AS_CONCAT|HIGH_NOT_PRECEDENCE)$/;
/** Each is one packet, and must stay below any `max_allowed_packet`. */
const INFILE_CHUNK_BYTES = 64 * 1024;

/** Runs `work` on a connection of its own. A statement that it leaves running is stopped on the server. */
export async function withSession<T>(
  login: Login,
  options: SessionOptions,
  signal: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const session = new Session(await connect(login, signal), login, signal);
  try {
    await session.configure(options);
    return await work(session);
  } finally {
    await session.close();
  }
}

/** One connection, on which every wait ends: by a reply, a cancel, a lost connection or a link gone silent. */
export class Session {
  readonly #connection: Connection;
  readonly #login: Login;
  readonly #signal: AbortSignal;
  readonly #watch = setInterval(() => void this.#checkLink(), timeLimit('linkCheck')).unref();
  readonly #abort = (): void => this.#fail(this.#signal.reason);
  #thread?: ServerThread;
  #sqlMode = '';
  #failure?: unknown;
  #waiter?: (error: unknown) => void;
  #statementRunning = false;
  #silence = { since: 0, traffic: 0, suspicions: 0, checking: false };

  constructor(connection: Connection, login: Login, signal: AbortSignal) {
    this.#connection = connection;
    this.#login = login;
    this.#signal = signal;
    connection.on('error', (error) => this.#fail(this.#translate(error)));
    signal.addEventListener('abort', this.#abort);
  }

  get backslashEscapes(): boolean {
    return !this.#sqlMode.includes('NO_BACKSLASH_ESCAPES');
  }

  get thread(): ServerThread {
    return this.#thread as ServerThread;
  }

  get #socket(): Socket {
    return socketOf(this.#connection);
  }

  get #traffic(): number {
    const { bytesRead, bytesWritten, writableLength } = this.#socket;
    return bytesRead + (bytesWritten ?? 0) - writableLength;
  }

  async configure({ timeZone, isolation = 'read-committed', writable }: SessionOptions): Promise<void> {
    const { sessionVariables } = this.#login;
    const side = writable ? 'destination' : 'source';
    if (sessionVariables) await blame(`${side}.database`, this.query(`SET ${sessionVariables}`));
    await this.query(`SET ${SETTINGS.join(', ')}`);
    if (writable) await this.#configureWriting();
    else await this.#configureReading(isolation);
    if (timeZone) await this.setTimeZone(timeZone, `${side}.timeZone`);
    const [self] = await this.query('SELECT @@sql_mode AS sqlMode');
    this.#sqlMode = self?.sqlMode ?? '';
    this.#thread = await ServerThread.identify(this.#login, async (sql) => (await this.select(sql)).rows[0] ?? []);
  }

  /** `field` is the job field to blame for a zone that the server does not know. */
  async setTimeZone(zone: string, field: string): Promise<void> {
    await blame(field, this.query(`SET time_zone = ${quoteText(zone)}`));
  }

  async query(sql: string): Promise<Row[]> {
    const { rows, fields } = await this.select(sql);
    return rows.map((row) => Object.fromEntries(fields.map(({ name }, i) => [name, row[i]?.toString() ?? null])));
  }

  /** For small results, which it holds whole. */
  select(sql: string): Promise<{ rows: (Buffer | null)[][]; fields: FieldPacket[] }> {
    return this.#exchange((reply) =>
      this.#connection.query({ sql, rowsAsArray: true }, (error, rows, fields) =>
        reply(error, { rows: fields ? (rows as unknown as Buffer[][]) : [], fields: fields ?? [] }),
      ),
    );
  }

  /**
   * Runs a statement that changes rows. `infile` is all that a LOAD DATA LOCAL can read: the name that the server
   * asks for is ignored, and without `infile` the driver sends nothing.
   */
  write(sql: string, infile?: Buffer): Promise<Written> {
    const infileStreamFactory = infile && ((): Readable => Readable.from(inChunks(infile)));
    return this.#exchange((reply) =>
      this.#connection.query({ sql, infileStreamFactory }, (error, results) => {
        // A procedure's own results come first.
        const last = [results].flat().at(-1) as ResultSetHeader | undefined;
        reply(error, { rows: Number(last?.affectedRows), hasWarnings: Boolean(last?.warningStatus) });
      }),
    );
  }

  /** Has the server check a statement and name its columns, without running it. */
  prepare(sql: string): Promise<Prepared> {
    return this.#exchange((reply) =>
      this.#connection.prepare(sql, (error, statement) => reply(error, statement && detailsOf(statement))),
    );
  }

  /**
   * Sends a packet of the caller's own, whose reply goes to `receive` in place of the driver. `receive` says
   * whether the reply has ended. Bytes flow only during a call to the returned function, until `enough` holds,
   * and it resolves to whether there are more.
   */
  sendRaw(packet: Buffer, receive: (chunk: Buffer) => boolean): (enough: () => boolean) => Promise<boolean> {
    let onChunk: (ended: boolean) => void;
    const handBack = divertBytes(this.#connection, (chunk) => {
      try {
        onChunk(receive(chunk));
      } catch (error) {
        this.#fail(error);
      }
    });
    this.#statementRunning = true;
    this.#socket.pause().write(packet);

    return (enough) =>
      this.#wait((resolve) => {
        onChunk = (ended) => {
          if (ended) {
            handBack();
            this.#statementRunning = false;
            resolve(false);
          } else if (enough()) {
            this.#socket.pause();
            resolve(true);
          }
        };
        this.#socket.resume();
      });
  }

  async close(): Promise<void> {
    clearInterval(this.#watch);
    this.#signal.removeEventListener('abort', this.#abort);
    if (this.#failure === undefined && !this.#statementRunning) {
      this.#connection.end();
      this.#socket.destroySoon();
      return;
    }
    this.#socket.destroy();
    // The server notices a closed socket only when it next writes, which a long scan or sort does not.
    if (this.#statementRunning) await this.#thread?.kill();
  }

  async #configureReading(isolation: string): Promise<void> {
    await this.query(`SET SESSION TRANSACTION ISOLATION LEVEL ${isolation.replace('-', ' ')}, READ ONLY`);
    // With this on, MySQL copies a TIMESTAMP into a temporary table by its wall clock, which two instants can share.
    // Not every server lets a session set it.
    await this.query('SET explicit_defaults_for_timestamp = 0').catch((error: unknown) => {
      if (!(error instanceof ServerError)) throw error;
    });
  }

  async #configureWriting(): Promise<void> {
    const [server] = await this.query('SELECT @@sql_mode AS sqlMode');
    const kept = (server?.sqlMode ?? '').split(',').filter((mode) => KEPT_MODES.test(mode));
    await this.query(`SET sql_mode = '${[...STRICT_MODES, ...kept]}', ${WRITE_SETTINGS.join(', ')}`);
    // Its gap locks keep other writers out of the keys and slices that a publish has looked at.
    await this.query('SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ');
  }

  #exchange<T>(send: (reply: (error: Error | null, value: T) => void) => void): Promise<T> {
    return this.#wait((resolve, reject) => {
      this.#statementRunning = true;
      send((error, value) => {
        const answered = !error || 'sqlMessage' in error;
        if (answered) this.#statementRunning = false;
        if (error) reject(this.#translate(error));
        else resolve(value);
      });
    });
  }

  async #wait<T>(start: (resolve: (value: T) => void, reject: (error: unknown) => void) => void): Promise<T> {
    this.#signal.throwIfAborted();
    if (this.#failure !== undefined) throw this.#failure;
    this.#restartSilence();
    try {
      return await new Promise<T>((resolve, reject) => {
        this.#waiter = reject;
        start(resolve, reject);
      });
    } finally {
      this.#waiter = undefined;
    }
  }

  #fail(error: unknown): void {
    this.#failure ??= error;
    this.#socket.destroy();
    this.#waiter?.(this.#failure);
  }

  #translate(error: unknown): DecantError {
    return translateError(error, addressOf(this.#login));
  }

  #restartSilence(): void {
    this.#silence = { since: Date.now(), traffic: this.#traffic, suspicions: 0, checking: false };
  }

  /** A slow statement is as quiet as a dead link, and only the server can tell which this is. */
  async #checkLink(): Promise<void> {
    const silence = this.#silence;
    const isSilent = (): boolean =>
      this.#waiter !== undefined && this.#silence === silence && this.#traffic === silence.traffic;
    if (!isSilent()) return this.#restartSilence();
    const quietMs = Date.now() - silence.since;
    if (quietMs < timeLimit('linkCheck') || silence.checking) return;

    silence.checking = true;
    silence.suspicions = (await this.#thread?.isWorking()) ? 0 : silence.suspicions + 1;
    silence.checking = false;

    // One sighting may be of a reply that is on its way.
    const dead = silence.suspicions >= 2 || quietMs >= (this.#login.socketTimeoutMs || Number.POSITIVE_INFINITY);
    if (dead && isSilent()) {
      const message = `MySQL at ${addressOf(this.#login)} has sent nothing for ${Math.round(quietMs / 1000)} s.`;
      this.#fail(new DecantError('Unavailable', message));
    }
  }
}

function* inChunks(bytes: Buffer): Iterable<Buffer> {
  for (let at = 0; at < bytes.length; at += INFILE_CHUNK_BYTES) yield bytes.subarray(at, at + INFILE_CHUNK_BYTES);
}
