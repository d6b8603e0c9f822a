import { randomBytes } from 'node:crypto';
import { connect, type Socket } from 'node:net';
import type { Client, FieldDef, QueryResult, Connection as Wire } from 'pg';
import { asInFailover, DecantError, messageOf } from '../../job/errors';
import type { ConnectOptions, Dialect, Row } from '../database';
import { addressOf } from '../shared/jdbc-url';
import { blame, fingerprint } from '../shared/statements';
import { type ReadMore, WatchedSession } from '../shared/watched-session';
import { logIn, socketOfClient } from './connect';
import { PostgresError, READ_ONLY, translatePostgresError } from './errors';
import type { PostgresLogin } from './jdbc-url';
import { dialectOf, quoteName, quoteText, refuseNul } from './sql';

export type Isolation = 'READ COMMITTED' | 'REPEATABLE READ';

const OLDEST_VERSION = 120_000;
const VISIT_TIMEOUT_MS = 5000;
const CANCEL_REQUEST = 80_877_102;

/** The URL's `options` may change these. Each needs the server version beside it. */
const DEFAULT_SETTINGS: [setting: string, since?: number][] = [
  // A split takes as long as its rows do, so a limit that is meant for an application would end every large one.
  ['statement_timeout = 0'],
  ['transaction_timeout = 0', 170_000],
  ["lock_timeout = '60s'"],
  // Long enough for a split that backs off, and still frees the locks of a worker that has frozen.
  ["idle_in_transaction_session_timeout = '1h'"],
];
/** Values are exact, and are spelt alike on every server, only under these. */
const FIXED_SETTINGS = [
  "client_encoding = 'UTF8'",
  'extra_float_digits = 3',
  'DateStyle = ISO',
  'IntervalStyle = postgres',
  'bytea_output = hex',
];

/** Runs `work` at the first host that answers and has the role that is wanted. A writer wants the primary. */
export async function withPostgresSession<T>(
  login: PostgresLogin,
  options: ConnectOptions,
  signal: AbortSignal,
  work: (session: PostgresSession) => Promise<T>,
): Promise<T> {
  const session = await openSession(login, options, signal);
  try {
    return await work(session);
  } finally {
    await session.close();
  }
}

async function openSession(
  { otherHosts = [], ...first }: PostgresLogin,
  options: ConnectOptions,
  signal: AbortSignal,
): Promise<PostgresSession> {
  const wanted = options.writable ? { role: 'primary', insists: true } : first.wanted;
  const failures: DecantError[] = [];
  for (const address of [first, ...otherHosts]) {
    const host = { ...first, ...address };
    const name = `decant ${randomBytes(6).toString('hex')}`;
    let session: PostgresSession | undefined;
    try {
      session = new PostgresSession(await logIn(host, name, signal), host, options, name, signal);
      await session.configure();
      const role = session.isStandby ? 'standby' : 'primary';
      if (!wanted || wanted.role === role) return session;
      if (options.writable) throw new PostgresError({ code: READ_ONLY, message: `${addressOf(host)} is a standby` });
      const message = `PostgreSQL at ${addressOf(host)} is a ${role}, which the URL's targetServerType rules out.`;
      throw asInFailover(new DecantError('Unavailable', message));
    } catch (error) {
      await session?.close();
      if (!(error instanceof DecantError && error.retryable)) throw error;
      failures.push(error);
    }
  }
  if (wanted && !wanted.insists) return openSession({ ...first, otherHosts, wanted: undefined }, options, signal);
  if (failures.length === 1) throw failures[0];
  const error = new DecantError('Unavailable', `No host will do. ${failures.map(messageOf).join(' ')}`);
  throw asInFailover(
    error,
    failures.some(({ mayBeFailover }) => mayBeFailover),
  );
}

/**
 * Keeps no state on the server between transactions, since behind PgBouncer each may run in another backend. So every
 * transaction starts with the session's settings, and a statement outside of one is a transaction of its own.
 */
export class PostgresSession extends WatchedSession {
  readonly dialect: Dialect;
  /** Such as 150018. */
  version = 0;
  isStandby = false;
  /** Tells the servers behind one address apart. */
  server = 0;
  #settings = '';
  #userSettings = '';
  #isInTransaction = false;
  #cancelling?: Promise<void>;

  constructor(
    private readonly client: Client,
    /** Names only the host that was reached. */
    readonly login: PostgresLogin,
    readonly options: ConnectOptions,
    /** Its `application_name`, by which other sessions find it. PgBouncer passes that on, and invents process ids. */
    readonly name: string,
    signal: AbortSignal,
  ) {
    super(`PostgreSQL at ${addressOf(login)}`, signal, login.socketTimeoutMs);
    this.dialect = dialectOf(options.schema);
    client.prependListener('error', (error) => this.fail(this.#translate(error)));
  }

  get isInTransaction(): boolean {
    return this.#isInTransaction;
  }

  async configure(): Promise<void> {
    const { rows } = await this.#send(
      `SELECT current_setting('server_version_num') AS version, pg_is_in_recovery() AS standby,
         concat_ws(':', inet_server_addr(), inet_server_port(), current_setting('cluster_name')) AS server`,
    );
    this.version = Number(rows[0]?.version);
    this.isStandby = rows[0]?.standby === 't';
    this.server = fingerprint(rows[0]?.server);
    if (this.version < OLDEST_VERSION) {
      throw new DecantError('Refused', `${this.serverName} is older than release 12, which Decant needs. Upgrade it.`);
    }

    const { schema, timeZone, writable, allowRowSecurity } = this.options;
    const side = writable ? 'destination' : 'source';
    const { currentSchema, settings } = this.login;
    const ofUrl = [...settings, ...(currentSchema === undefined ? [] : [['search_path', currentSchema] as const])];
    const setLocally = (all: string[]): string => all.map((setting) => `SET LOCAL ${setting};`).join(' ');
    const defaults = DEFAULT_SETTINGS.filter(([, since = 0]) => this.version >= since).map(([setting]) => setting);
    this.#userSettings = setLocally([...ofUrl.map(([name, value]) => assignment(name, value)), ...FIXED_SETTINGS]);
    this.#settings = `${setLocally(defaults)} ${this.#userSettings}`;
    // With this off, a policy that would hide rows is an error, behind a view or a function too.
    if (!writable) this.#settings += ` SET LOCAL row_security = ${allowRowSecurity ? 'on' : 'off'};`;
    if (ofUrl.length > 0) await blame(`${side}.database`, this.query('SELECT 1'));
    if (timeZone !== undefined) {
      this.#settings += ` SET LOCAL TimeZone = ${quoteText(asPostgresZone(timeZone))};`;
      await blame(`${side}.timeZone`, this.query('SELECT 1'));
    }
    if (schema !== undefined) {
      await blame(`${side}.schema`, this.query(`SELECT ${quoteText(quoteName(schema))}::regnamespace`));
    }
  }

  /** The rows of the last statement in `sql`. */
  async query(sql: string): Promise<Row[]> {
    return (await this.#send(this.#withSettings(sql))).rows;
  }

  /** How many rows the last statement in `sql` changed. */
  async write(sql: string): Promise<number> {
    return (await this.#send(this.#withSettings(sql))).rowCount ?? 0;
  }

  /** Takes no snapshot, so locks and SET TRANSACTION SNAPSHOT may follow. */
  async begin(isolation: Isolation = 'READ COMMITTED'): Promise<void> {
    await this.#send(`BEGIN ${this.#mode(isolation)}; ${this.#settings}`);
    this.#isInTransaction = true;
  }

  /** For a user's own SQL, which runs under the server's limits and isolation level, and may write. */
  async beginForUser(): Promise<void> {
    await this.#send(`BEGIN; ${this.#userSettings}`);
    this.#isInTransaction = true;
  }

  async commit(): Promise<void> {
    this.#isInTransaction = false;
    // After an error the server answers ROLLBACK, and raises none.
    if ((await this.#send('COMMIT')).command !== 'COMMIT') throw new Error('A failed transaction was committed.');
  }

  async rollBack(): Promise<void> {
    this.#isInTransaction = false;
    await this.#send('ROLLBACK');
  }

  /** Commits what `work` does, or undoes it. Within a transaction it uses a savepoint, so that an error can be caught. */
  async atomically<T>(work: () => Promise<T>): Promise<T> {
    const isNested = this.#isInTransaction;
    await (isNested ? this.#send('SAVEPOINT decant') : this.begin());
    const result = await work().catch(async (error: unknown) => {
      const undo = (): Promise<unknown> =>
        isNested ? this.#send('ROLLBACK TO decant; RELEASE decant') : this.rollBack();
      if (!this.isStatementRunning) await undo().catch(() => undefined);
      throw error;
    });
    await (isNested ? this.#send('RELEASE decant') : this.commit());
    return result;
  }

  /** Has the server check one statement and name its columns, without running it. */
  describe(sql: string): Promise<{ fields: FieldDef[]; parameterCount: number }> {
    const found = { fields: [] as FieldDef[], parameterCount: 0 };
    const text = refuseNul(sql);
    const count = (message: { parameterCount: number }): void => void Object.assign(found, message);
    return this.atomically(() =>
      this.#submit(found, {
        submit(wire: Wire): void {
          wire.removeAllListeners('parameterDescription').once('parameterDescription', count);
          wire.parse({ name: '', text, types: [] }, true);
          wire.describe({ type: 'S', name: '' }, true);
          wire.sync();
        },
        handleRowDescription: ({ fields }: typeof found) => Object.assign(found, { fields }),
      }),
    );
  }

  /** Runs a COPY FROM STDIN with `data`, and gives the number of rows that it loaded. */
  async copyIn(sql: string, data: Buffer[]): Promise<number> {
    const loaded = { rows: 0 };
    const text = this.#withSettings(sql);
    await this.#submit(loaded, {
      submit: (wire: Wire) => wire.query(text),
      handleCopyInResponse: () => {
        for (const chunk of data) for (const part of [header('d', chunk.length), chunk]) this.socket.write(part);
        this.socket.write(header('c', 0));
      },
      handleCommandComplete: (tag: { text: string }) => Object.assign(loaded, { rows: Number(tag.text.slice(5)) }),
    });
    return loaded.rows;
  }

  /** Sends a statement whose reply goes to `receive` as raw messages, up to and including ReadyForQuery. */
  queryRaw(sql: string, receive: (chunk: Buffer) => boolean): ReadMore {
    const text = Buffer.from(`${this.#withSettings(sql)}\0`);
    return this.sendRaw(Buffer.concat([header('Q', text.length), text]), receive);
  }

  protected get socket(): Socket {
    return socketOfClient(this.client);
  }

  protected divertBytes(receive: (chunk: Buffer) => void): () => void {
    const [own] = this.socket.listeners('data') as [(chunk: Buffer) => void];
    this.socket.off('data', own).on('data', receive);
    return () => void this.socket.off('data', receive).on('data', own);
  }

  protected async isWorking(): Promise<boolean> {
    const isBusy = "state NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client'";
    return this.#visit('1', isBusy).then(
      (rows) => rows === undefined || rows > 0,
      () => false,
    );
  }

  /** Beyond a dead link the server never sees the socket close, and the transaction would keep its locks. */
  protected async stopStatement(): Promise<void> {
    await this.#cancel();
    await this.#visit('pg_terminate_backend(pid)', "state <> 'idle'").catch(() => undefined);
  }

  /**
   * Selects this session's row of `pg_stat_activity` from another connection, and counts it. Undefined if the server
   * is there but does not say, as when it or a pooler has no room for the visitor.
   */
  async #visit(select: string, condition: string): Promise<number | undefined> {
    let visitor: Client | undefined;
    try {
      visitor = await logIn(this.login, 'decant');
      const socket = socketOfClient(visitor);
      socket.setTimeout(VISIT_TIMEOUT_MS, () => socket.destroy());
      const isOwn = `application_name = ${quoteText(this.name)}`;
      return (await visitor.query(`SELECT ${select} FROM pg_stat_activity WHERE ${isOwn} AND ${condition}`)).rows
        .length;
    } catch (error) {
      if (visitor || error instanceof PostgresError) return undefined;
      throw error;
    } finally {
      void visitor?.end();
    }
  }

  /** PgBouncer passes a cancel request on only while its client is connected. */
  protected override disconnect(): void {
    this.socket.pause();
    if (this.isStatementRunning) void this.#cancel().then(() => super.disconnect());
    else super.disconnect();
  }

  /** A cancel request needs no login and no free slot. */
  #cancel(): Promise<void> {
    const { processID, secretKey } = this.client as unknown as { processID: number; secretKey: number };
    const request = Buffer.alloc(16);
    for (const [i, word] of [16, CANCEL_REQUEST, processID, secretKey].entries()) request.writeInt32BE(word, 4 * i);
    this.#cancelling ??= new Promise((resolve) => {
      const socket = connect({ host: this.login.host, port: this.login.port, timeout: VISIT_TIMEOUT_MS });
      socket
        .on('timeout', () => socket.destroy())
        .on('error', () => undefined)
        .on('close', () => resolve());
      socket.resume().write(request);
    });
    return this.#cancelling;
  }

  protected hangUp(): void {
    this.socket.end(header('X', 0), () => this.socket.destroy());
  }

  #mode(isolation: Isolation): string {
    return `ISOLATION LEVEL ${isolation}${this.options.writable ? '' : ', READ ONLY'}`;
  }

  /** The statements of one message are one transaction. */
  #withSettings(sql: string): string {
    refuseNul(sql);
    return this.#isInTransaction ? sql : `SET TRANSACTION ${this.#mode('READ COMMITTED')}; ${this.#settings} ${sql}`;
  }

  #send(sql: string): Promise<QueryResult<Row>> {
    return this.#exchange((reply) =>
      this.client.query(sql, (error, results) => reply(error, [results].flat().at(-1) as QueryResult<Row>)),
    );
  }

  /** `pg` calls a handler for each message of the reply. */
  #submit<T>(result: T, handlers: { submit(wire: Wire): void } & Record<string, unknown>): Promise<T> {
    return this.#exchange((reply) => {
      const handleError = (error: Error): void => reply(error, result);
      const handleReadyForQuery = (): void => reply(null, result);
      this.client.query({ ...handlers, handleError, handleReadyForQuery });
    });
  }

  #exchange<T>(send: (reply: (error: Error | null, value: T) => void) => void): Promise<T> {
    return this.wait((resolve, reject) => {
      this.isStatementRunning = true;
      send((error, value) => {
        if (!error || 'severity' in error) this.isStatementRunning = false;
        if (error) reject(this.#translate(error));
        else resolve(value);
      });
    });
  }

  #translate(error: unknown): DecantError {
    return translatePostgresError(error, addressOf(this.login));
  }
}

/** A message's type and length. */
function header(type: string, bodyBytes: number): Buffer {
  const bytes = Buffer.alloc(5, type);
  bytes.writeInt32BE(bodyBytes + 4, 1);
  return bytes;
}

/** SET takes each schema of a search path as a value of its own, and folds the case of one that has no quotes. */
function assignment(name: string, value: string): string {
  const isPath = name.toLowerCase() === 'search_path';
  const fold = (schema: string): string =>
    schema.startsWith('"')
      ? schema.slice(1, -1).replaceAll('""', '"')
      : schema.replace(/[A-Z]+/g, (s) => s.toLowerCase());
  const values = isPath ? (value.match(/(?:"[^"]*")+|[^\s,]+/g) ?? ['']).map(fold) : [value];
  return `${name.split('.').map(quoteName).join('.')} = ${values.map(quoteText)}`;
}

/** The server reads `+08:00` as POSIX does, as eight hours west, and everyone else means east. */
export function asPostgresZone(zone: string): string {
  const [, sign, hours = '', minutes = '00'] = /^(?:UTC|GMT)?([+-])(\d\d?)(?::?(\d\d))?$/i.exec(zone) ?? [];
  return sign ? `<${sign}${hours.padStart(2, '0')}${minutes}>${sign === '+' ? '-' : '+'}${hours}:${minutes}` : zone;
}
