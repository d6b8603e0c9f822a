import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import type { Connection, FieldPacket, PrepareStatementInfo, ResultSetHeader } from 'mysql2';
import { DecantError } from '../../job/errors';
import type { ConnectOptions, Dialect, Row } from '../database';
import { addressOf } from '../shared/jdbc-url';
import type { Token } from '../shared/sql-tokens';
import { blame, unlessRefused } from '../shared/statements';
import { WatchedSession } from '../shared/watched-session';
import { ServerError, translateError } from './errors';
import { connectToFirst, connectToWriter, hangUp, type Link } from './hosts';
import type { MySqlLogin } from './jdbc-url';
import { ServerThread, withProcessList } from './server-thread';
import { quoteName, quoteText, spell, tokenise } from './sql';
import { detailsOf, divertBytes, type Prepared, socketOf, takesBulk } from './wire/driver-internals';
import { PacketReader } from './wire/packet-reader';
import { readOk } from './wire/protocol';
import { setTimeZone } from './zone-rules';

const SETTINGS = [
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
/** The server's own modes that stay: those for zero dates, and for how a user's SQL is read. */
const KEPT_MODES = /^(NO_ZERO_(IN_)?DATE|ANSI_QUOTES|NO_BACKSLASH_ESCAPES|PIPES_AS_CONCAT|HIGH_NOT_PRECEDENCE)$/;
const IS_TIDB =
  'is TiDB, whose locks and transactions do not keep the promises that Decant rests on. Use MySQL or MariaDB, or ' +
  "TiDB's own Dumpling and Lightning.";
const IS_READ_ONLY = 'The server is read-only, and `destination.allowReadOnly` is not given';
/** Each is one packet, and must stay below any `max_allowed_packet`. */
const INFILE_CHUNK_BYTES = 64 * 1024;

/** Runs `work` on a connection of its own. A statement that it leaves running is stopped on the server. */
export async function withSession<T>(
  login: MySqlLogin,
  options: ConnectOptions,
  signal: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const session = new Session(await (options.writable ? connectToWriter : connectToFirst)(login, signal), signal);
  try {
    await session.configure(options);
    return await work(session);
  } finally {
    await session.close();
  }
}

export function namesOf({ collation }: MySqlLogin): string {
  return collation ? `NAMES utf8mb4 COLLATE ${collation}` : 'NAMES utf8mb4';
}

export class Session extends WatchedSession {
  readonly #connection: Connection;
  readonly login: MySqlLogin;
  readonly tokenise = (sql: string): Token[] => tokenise(sql, this.backslashEscapes);
  readonly dialect: Dialect = {
    nullTime: 'CAST(NULL AS DATETIME(6))',
    quoteName,
    quoteTable: quoteName,
    quoteText,
    spell,
    tokenise: this.tokenise,
  };
  #thread?: ServerThread;
  #prepared?: PrepareStatementInfo;
  #version = '';
  #sqlMode = '';

  constructor({ connection, login }: Link, signal: AbortSignal) {
    super(`MySQL at ${addressOf(login)}`, signal, login.socketTimeoutMs);
    this.#connection = connection;
    this.login = login;
    connection.on('error', (error) => this.fail(this.#translate(error)));
  }

  get backslashEscapes(): boolean {
    return !this.#sqlMode.includes('NO_BACKSLASH_ESCAPES');
  }

  get padsChar(): boolean {
    return this.#sqlMode.includes('PAD_CHAR_TO_FULL_LENGTH');
  }

  get isMariaDb(): boolean {
    return this.#version.includes('MariaDB');
  }

  get takesBulk(): boolean {
    return takesBulk(this.#connection);
  }

  get thread(): ServerThread {
    return this.#thread as ServerThread;
  }

  protected get socket(): Socket {
    return socketOf(this.#connection);
  }

  async configure({ timeZone, isolation = 'read-committed', writable }: ConnectOptions): Promise<void> {
    const { sessionVariables } = this.login;
    const side = writable ? 'destination' : 'source';
    if (sessionVariables) await blame(`${side}.database`, this.query(`SET ${sessionVariables}`));
    await blame(`${side}.database`, this.query(`SET ${namesOf(this.login)}, ${SETTINGS.join(', ')}`));
    const [server] = await this.query('SELECT VERSION() AS version, @@sql_mode AS sqlMode');
    this.#version = server?.version ?? '';
    this.#sqlMode = server?.sqlMode ?? '';
    if (this.#version.includes('TiDB')) throw new DecantError('Refused', `${addressOf(this.login)} ${IS_TIDB}`);
    // A split takes as long as its rows do, so a limit that is meant for an application's queries would end every large one.
    const limit = this.isMariaDb ? 'max_statement_time' : 'max_execution_time';
    if (!sessionVariables?.toLowerCase().includes(limit)) await unlessRefused(this.query(`SET ${limit} = 0`));
    if (writable) await this.#configureWriting();
    else await this.#configureReading(isolation);
    if (timeZone) await setTimeZone(this, timeZone, `${side}.timeZone`);
    this.#thread = await ServerThread.identify(this.login, async (sql) => (await this.select(sql)).rows[0] ?? []);
  }

  /** An administrator's account can write to a replica or a demoted primary, and its rows would never reach the primary. */
  async refuseReadOnly(): Promise<void> {
    if (this.login.allowReadOnly) return;
    const [setting] = await this.query("SHOW GLOBAL VARIABLES LIKE 'read_only'");
    if ((setting?.Value ?? 'OFF') !== 'OFF') throw new ServerError(1290, IS_READ_ONLY);
  }

  async query(sql: string): Promise<Row[]> {
    const { rows, fields } = await this.select(sql);
    return rows.map((row) => Object.fromEntries(fields.map(({ name }, i) => [name, row[i]?.toString() ?? null])));
  }

  /** Runs a SHOW of variables or of status, and gives the values by name. */
  async show(sql: string): Promise<Record<string, string | undefined>> {
    return Object.fromEntries((await this.query(sql)).map((row) => [row.Variable_name, row.Value]));
  }

  /** Those of the named variables that this server has. */
  readVariables(...names: string[]): ReturnType<Session['show']> {
    return this.show(`SHOW VARIABLES WHERE Variable_name IN ('${names.join("', '")}')`);
  }

  /** For small results, which it holds whole. */
  select(sql: string): Promise<{ rows: (Buffer | null)[][]; fields: FieldPacket[] }> {
    return withProcessList(sql, this.#select.bind(this), ({ rows }) => rows);
  }

  #select(sql: string): ReturnType<Session['select']> {
    return this.#exchange((reply) =>
      this.#connection.query({ sql, rowsAsArray: true }, (error, rows, fields) =>
        reply(error, { rows: fields ? (rows as unknown as Buffer[][]) : [], fields: fields ?? [] }),
      ),
    );
  }

  /**
   * Runs a statement that changes rows. `infile` is all that a LOAD DATA LOCAL can read: the name that the server
   * asks for is ignored, and without `infile` the driver sends nothing. An UPDATE counts the rows that it matched.
   */
  write(sql: string, infile?: Buffer): Promise<{ rows: number; hasWarnings: boolean }> {
    const infileStreamFactory = infile && ((): Readable => Readable.from(inChunks(infile)));
    return this.#exchange((reply) =>
      this.#connection.query({ sql, infileStreamFactory }, (error, results) => {
        // A procedure's own results come first.
        const last = [results].flat().at(-1) as ResultSetHeader | undefined;
        reply(error, { rows: Number(last?.affectedRows), hasWarnings: Boolean(last?.warningStatus) });
      }),
    );
  }

  /** As `write`, for a command that the driver lacks. */
  async writePacket(packet: Buffer, onSent: () => void): ReturnType<Session['write']> {
    let reply: Buffer | undefined;
    const packets = new PacketReader({
      payload(bytes, start, end) {
        reply = Buffer.from(bytes.subarray(start, end));
      },
    });
    function receive(chunk: Buffer): boolean {
      packets.push(chunk);
      return reply !== undefined;
    }
    await this.sendRaw(packet, receive, onSent)(() => false);
    return readOk(reply as Buffer);
  }

  /** Has the server check a statement and name its columns, without running it. */
  async describe(sql: string): Promise<Omit<Prepared, 'id'>> {
    const statement = await this.#prepare(sql);
    statement.close();
    return detailsOf(statement);
  }

  /** The statement can be run until the next is prepared. All of a server's clients share a limit on them. */
  async prepare(sql: string): Promise<Prepared> {
    this.#prepared?.close();
    this.#prepared = undefined;
    this.#prepared = await this.#prepare(sql);
    return detailsOf(this.#prepared);
  }

  protected divertBytes(receive: (chunk: Buffer) => void): () => void {
    return divertBytes(this.#connection, receive);
  }

  protected async isWorking(): Promise<boolean> {
    return (await this.#thread?.isWorking()) ?? false;
  }

  protected async stopStatement(): Promise<void> {
    await this.#thread?.kill();
  }

  protected hangUp(): void {
    hangUp(this.#connection);
  }

  async #configureReading(isolation: string): Promise<void> {
    await this.query(`SET SESSION TRANSACTION ISOLATION LEVEL ${isolation.replace('-', ' ')}, READ ONLY`);
    // With this on, MySQL copies a TIMESTAMP into a temporary table by its wall clock, which two instants can share.
    // Some servers let no session set it.
    await unlessRefused(this.query('SET explicit_defaults_for_timestamp = 0'));
  }

  #prepare(sql: string): Promise<PrepareStatementInfo> {
    return this.#exchange((reply) => this.#connection.prepare(sql, reply));
  }

  async #configureWriting(): Promise<void> {
    await this.refuseReadOnly();
    const kept = this.#sqlMode.split(',').filter((mode) => KEPT_MODES.test(mode));
    await this.query(`SET sql_mode = '${[...STRICT_MODES, ...kept]}', ${WRITE_SETTINGS.join(', ')}`);
    // Its gap locks keep other writers out of the keys and slices that a publish has looked at.
    await this.query('SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ');
  }

  #exchange<T>(send: (reply: (error: Error | null, value: T) => void) => void): Promise<T> {
    return this.wait((resolve, reject) => {
      this.isStatementRunning = true;
      send((error, value) => {
        const answered = !error || 'sqlMessage' in error;
        if (answered) this.isStatementRunning = false;
        if (error) reject(this.#translate(error));
        else resolve(value);
      });
    });
  }

  #translate(error: unknown): DecantError {
    return translateError(error, addressOf(this.login));
  }
}

function* inChunks(bytes: Buffer): Iterable<Buffer> {
  for (let at = 0; at < bytes.length; at += INFILE_CHUNK_BYTES) yield bytes.subarray(at, at + INFILE_CHUNK_BYTES);
}
