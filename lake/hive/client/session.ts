import type { HiveDriver } from 'hive-driver';
import type { Column, OperationHandle, SessionHandle, Status } from 'hive-driver/dist/hive/Types';
import { DecantError, type ErrorCode } from '../../../job/errors';
import { HiveConnection } from './connection';
import type { HiveLogin } from './url';

/** Values of TCLIService.thrift. */
const PROTOCOL_V7 = 6;
const FETCH_NEXT = 0;
const FIRST_ERROR_STATUS = 3;
const SERVER_VERSION = 18;
const FINISHED = 2;
const TIMED_OUT = 8;
const UNDER_WAY = [0, 1, 7];

const FETCH_ROWS = 1000;
const GOODBYE_MS = 2000;

/** Otherwise Hive expands ${...} even inside a literal. */
const SETTINGS = { 'hive.variable.substitute': 'false' };
/** Hive's vectorized operators change binary values that they read from text and, in Hive 3, old dates. */
const ROW_BY_ROW = { 'hive.vectorized.execution.enabled': 'false' };
/** Settings of speed and of limits, without which no row comes out differently. */
const DISPENSABLE = /^hive\.(stats\.column|merge|optimize|exec\.max)\./;
const FORBIDDEN = /Cannot modify \S+ at runtime|applying statement specific settings/;

/** Values as Hive spells them. Cast a binary column to text in the statement. */
export type HiveRow = (string | null)[];

export type Settings = Record<string, string>;

/** Runs `work` in a session of its own. Aborting `signal` stops the running statement on the server. */
export async function withHive<T>(
  login: HiveLogin,
  signal: AbortSignal,
  work: (session: HiveSession) => Promise<T>,
): Promise<T> {
  const [connection, session] = await HiveConnection.open(login, signal, async (candidate) => {
    const opened = new HiveSession(candidate, signal);
    await opened.open(login);
    return opened;
  });
  try {
    return await work(session).finally(() => session.close());
  } finally {
    connection.close();
  }
}

export class HiveSession {
  /** Such as 3 for Hive 3.1. */
  majorVersion!: number;
  #handle!: SessionHandle;
  /** Settings that this Hive lets no session change, and that need no change. */
  readonly #fixed = new Set<string>();

  constructor(
    private readonly connection: HiveConnection,
    private readonly signal: AbortSignal,
  ) {}

  async open({ username, settings, sessionOptions }: HiveLogin): Promise<void> {
    const all = Object.entries({ ...settings, ...SETTINGS });
    const configuration = Object.fromEntries(all.map(([key, value]) => [`set:hiveconf:${key}`, value]));
    const request = { client_protocol: PROTOCOL_V7, username, configuration: { ...sessionOptions, ...configuration } };
    this.#handle = (await this.#call((driver) => driver.openSession(request as never))).sessionHandle;
    const question = { sessionHandle: this.#handle, infoType: SERVER_VERSION };
    const version = (await this.#call((driver) => driver.getInfo(question))).infoValue.stringValue;
    this.majorVersion = Number.parseInt(version, 10);
    if (Number.parseFloat(version) >= 2.1) return;
    const message = `This is Hive ${version}, which would misread some values. Decant needs Hive 2.1 or later. Use the table's folder as a plain directory instead.`;
    throw new DecantError('Refused', message);
  }

  /**
   * Gives all of the result's rows, so it suits definitions and counts. `settings` hold for this statement alone.
   * After `queryTimeout` seconds Hive stops it, with or without a client, and this fails with a `HiveTimeout`.
   */
  async run(statement: string, settings: Settings = {}, queryTimeout = 0): Promise<HiveRow[]> {
    const all = { ...ROW_BY_ROW, ...settings };
    const allowed = (): Settings =>
      Object.fromEntries(Object.entries(all).filter((pair) => !this.#fixed.has(pair.join('='))));
    const confOverlay = allowed();
    const refusal = (error: unknown): undefined => {
      if (!FORBIDDEN.test(String(error)) || Object.keys(confOverlay).length === 0) throw error;
    };
    const rows = await this.#execute(statement, confOverlay, queryTimeout).catch(refusal);
    if (rows) return rows;
    // Hive does not say which setting it refused, so each is tried alone.
    for (const [name, value] of Object.entries(confOverlay)) {
      if (!(await this.#execute(`SET ${name}`, { [name]: value }).catch(refusal))) await this.#doWithout(name, value);
    }
    return this.#execute(statement, allowed(), queryTimeout);
  }

  async #execute(statement: string, confOverlay: Settings = {}, queryTimeout = 0): Promise<HiveRow[]> {
    const request = { sessionHandle: this.#handle, statement, confOverlay, runAsync: true, queryTimeout };
    const { operationHandle } = await this.#call((driver) => driver.executeStatement(request as never));
    await this.#finish(operationHandle);
    const rows = operationHandle.hasResultSet ? await this.#fetch(operationHandle) : [];
    await this.#call((driver) => driver.closeOperation({ operationHandle }));
    return rows;
  }

  /** Undefined for one that this Hive does not know. */
  async setting(name: string): Promise<string | undefined> {
    const line = (await this.#execute(`SET ${name}`))[0]?.[0];
    return line?.startsWith(`${name}=`) ? line.slice(name.length + 1) : undefined;
  }

  /** For the rest of the session. */
  async set(name: string, value: string): Promise<void> {
    await this.#execute(`SET ${name}=${value}`).catch((error: unknown) =>
      FORBIDDEN.test(String(error)) ? this.#doWithout(name, value) : Promise.reject(error),
    );
  }

  /** Under authorization only listed settings may be set, even to the value they have. */
  async #doWithout(name: string, wanted: string): Promise<void> {
    if (!DISPENSABLE.test(name) && ((await this.setting(name)) ?? wanted) !== wanted) {
      const message = `This run needs ${name}=${wanted}, which Hive lets no session set. Have it added to hive.security.authorization.sqlstd.confwhitelist.append.`;
      throw new DecantError('AccessDenied', message);
    }
    this.#fixed.add(`${name}=${wanted}`);
  }

  /** Also cancels a running statement. If this fails, losing a binary connection does the same. */
  async close(): Promise<void> {
    await this.connection
      .call((driver) => driver.closeSession({ sessionHandle: this.#handle }), AbortSignal.timeout(GOODBYE_MS))
      .catch(() => undefined);
  }

  /** The server holds each poll until the statement ends or some seconds pass. */
  async #finish(operationHandle: OperationHandle): Promise<void> {
    for (;;) {
      const reply = await this.#call((driver) => driver.getOperationStatus({ operationHandle }));
      if (reply.operationState === FINISHED) return;
      if (reply.operationState === TIMED_OUT) throw new HiveTimeout();
      if (!UNDER_WAY.includes(reply.operationState as number)) throw hiveRefusal(reply.errorMessage ?? undefined);
    }
  }

  async #fetch(operationHandle: OperationHandle): Promise<HiveRow[]> {
    const rows: HiveRow[] = [];
    const request = { operationHandle, orientation: FETCH_NEXT, maxRows: FETCH_ROWS };
    for (;;) {
      const { results } = await this.#call((driver) => driver.fetchResults(request as never));
      const columns = (results?.columns ?? []).map(valuesOf);
      if (!columns[0]?.length) return rows;
      rows.push(...columns[0].map((_, row) => columns.map((values) => values[row] ?? null)));
    }
  }

  async #call<Reply extends { status: Status }>(request: (driver: HiveDriver) => Promise<Reply>): Promise<Reply> {
    const reply = await this.connection.call(request, this.signal);
    if (reply.status.statusCode >= FIRST_ERROR_STATUS) throw hiveRefusal(reply.status.errorMessage ?? undefined);
    return reply;
  }
}

/** The driver's own conversion rounds decimals and large integers. */
function valuesOf(column: Column): HiveRow {
  const { values, nulls } = Object.values(column).find(Boolean) as { values: unknown[]; nulls: Buffer };
  return values.map((value, row) => {
    if (((nulls[row >> 3] ?? 0) >> (row & 7)) & 1) return null;
    return String(column.i64Val ? (value as { toBuffer(): Buffer }).toBuffer().readBigInt64BE() : value);
  });
}

const CODES: [RegExp, ErrorCode][] = [
  [/Table not found|Invalid table|(?:Database|Table) .*does not exist|Partition not found|NoSuchObject/i, 'NotFound'],
  [/Permission denied|AccessControlException|Authorization failed/i, 'AccessDenied'],
  [/ParseException/, 'BadSql'],
  [
    /TTransportException|Connection refused|SafeModeException|Invalid SessionHandle|acquiring locks|write conflict|background threadpool/i,
    'Unavailable',
  ],
];

/** A statement that Hive turned down, in its own words less its Java classes and stack. */
function hiveRefusal(reply = 'no reason was given'): DecantError {
  const code = CODES.find(([pattern]) => pattern.test(reply))?.[1] ?? 'Refused';
  const reason = reply
    .replace(/\n\s*at .*/s, '')
    .replace(/^Error while \w+ statement: (?:FAILED: )?/, '')
    .replace(/; Query ID: \S+/, '')
    .replace(/\b(?:org|java)\.[a-z\d.]+\.(?=[A-Z])/g, '');
  return new DecantError(code, `Hive says: ${reason.trim()}`);
}

export class HiveTimeout extends DecantError {
  constructor() {
    super('Refused', 'Hive stopped a statement that took too long. Check hive.query.timeout.seconds.');
  }
}
