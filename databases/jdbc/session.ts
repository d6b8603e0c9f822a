// One JDBC connection, held by the bridge.

import type { Socket } from 'node:net';
import { DecantError } from '../../job/errors';
import { renewSecret } from '../../stores/secret-files';
import type { ConnectOptions, Row } from '../database';
import { addressOf } from '../shared/jdbc-url';
import { MAX_WIRE_ROW_BYTES } from '../shared/row-summary';
import { unlessRefused } from '../shared/statements';
import { createSocket, type ReadMore, WatchedSession } from '../shared/watched-session';
import { admit } from './bridge/jvm';
import { Frame, FrameReader, Getter, readValues, toRequest, type Value } from './bridge/wire';
import { JdbcCatalog } from './catalog';
import type { JdbcDialect } from './dialect';
import { toError } from './errors';
import type { JdbcLogin } from './login';
import { JdbcSql } from './sql';
import { SqlType } from './sql-types';

/** A column of a result, as JDBC describes it. */
export interface JdbcField {
  name: string;
  /** A driver may have numbers of its own. */
  type: SqlType;
  typeName: string;
  precision: number;
  scale: number;
  displaySize: number;
  nullable: boolean;
  signed: boolean;
}

/** For a `?` in a statement. Text is bound as VARCHAR, and a number as BIGINT. */
export type Parameter = Value | { type: SqlType; value: Value };

export interface StatementOptions {
  parameters?: Parameter[];
  /** More of them, as wire values: a type and then a value for each. */
  encoded?: Buffer;
  /** The most rows that are wanted. It needs no LIMIT, which every database spells differently. */
  most?: number;
  /** By default, it follows the size of the rows. */
  fetchSize?: number;
}

/** What a statement gave next. With no `fields`, it has no more to give. */
export interface Result {
  fields: JdbcField[];
  /** By the last statement before these rows that counts them, or else -1. */
  changed: number;
  /** By the first of them. */
  changedFirst: number;
}

/** A reply as it arrives. After the last `read`, its `count` and `warning` are set. */
export interface ReplyStream {
  read: ReadMore;
  readonly heldBytes: number;
  count: number;
  warning?: string;
  changedFirst?: number;
}

/** Takes whole rows, in bytes that are valid only during the call. */
export type ReceiveRows = (bytes: Buffer, start: number, end: number) => void;

const FIELD_VALUES = ['name', 'type', 'typeName', 'precision', 'scale', 'displaySize', 'nullable', 'signed'];

export async function withJdbcSession<T>(
  dialect: JdbcDialect,
  login: JdbcLogin,
  options: ConnectOptions,
  signal: AbortSignal,
  work: (session: JdbcSession) => Promise<T>,
): Promise<T> {
  const session = new JdbcSession(dialect, login, options, signal);
  try {
    await session.connect();
    return await work(session);
  } finally {
    await session.close();
  }
}

/** Outside a transaction, each statement commits. Closing rolls back, and stops a statement that is still running. */
export class JdbcSession extends WatchedSession {
  isInTransaction = false;
  hasTransactions = false;
  /** Runs at the start of each transaction. Behind a pooler, a session's own setting would pass to other clients. */
  localSetting?: string;
  /** The database's name for itself. */
  product = '';
  readonly catalog: JdbcCatalog = new JdbcCatalog(this);
  readonly sql: JdbcSql = new JdbcSql(this);
  protected readonly socket: Socket = createSocket();
  #wasLimited = false;

  constructor(
    public dialect: JdbcDialect,
    readonly login: JdbcLogin,
    readonly options: ConnectOptions,
    signal: AbortSignal,
  ) {
    super(`${dialect.name} at ${addressOf(login)}`, signal, login.socketTimeoutMs);
    const lost = (): void =>
      this.fail(new DecantError('Unavailable', `The JVM that reached ${this.serverName} has ended.`));
    this.socket.on('error', lost).on('close', lost);
  }

  /** Nothing more can run on it, as after the server has undone a transaction by itself. */
  get hasFailed(): boolean {
    return this.failure !== undefined;
  }

  async connect(): Promise<void> {
    await renewSecret(this.login);
    const { jars = [], driverClass = null, url, username, password, properties } = this.login;
    const all = { ...(this.options.writable && this.dialect.writeProperties), ...properties, user: username, password };
    const pairs = Object.entries(all).filter((pair): pair is [string, string] => pair[1] !== undefined);
    const login = [this.dialect.cancelMethod ?? null, jars.join('\0'), driverClass, url, ...pairs.flat()];
    await this.wait<void>((resolve, reject) => {
      admit(login).then(({ port, ticket }) => {
        if (this.socket.destroyed) return;
        this.socket
          .setNoDelay()
          .connect(port, '127.0.0.1')
          .write(ticket, () => resolve());
      }, reject);
    });
    await this.#request(['connect']);
    await this.call('setAutoCommit', true);
    this.product = (await this.readFact('getDatabaseProductName')) ?? '';
    const { products } = this.dialect;
    const driver = (await this.readFact('getDriverName')) ?? '';
    this.dialect = { ...this.dialect, ...products[this.product], ...products[driver] };
    this.hasTransactions = (await this.readFact('supportsTransactions')) === 'true';
    await this.sql.open();
  }

  /** For small results, as the driver prints them. A name in upper case is there in lower case too, as it was written. */
  async query(sql: string, options?: StatementOptions): Promise<Row[]> {
    const rows = await this.#readRows((await this.execute(sql, options)).fields);
    await this.finish();
    return rows;
  }

  /** The same, by the places of the columns. */
  async queryValues(sql: string, options?: StatementOptions): Promise<(string | null)[][]> {
    const { length } = (await this.execute(sql, options)).fields;
    const { values } = await this.#request(['fetch', Getter.String.repeat(length), MAX_WIRE_ROW_BYTES]);
    await this.finish();
    return inRows(values, length) as (string | null)[][];
  }

  /** Returns how many rows the statement matched. */
  async write(sql: string, options?: StatementOptions): Promise<number> {
    const { fields, changed } = await this.execute(sql, options);
    return Math.max(0, fields.length > 0 ? await this.finish(changed) : changed);
  }

  /** Runs `sql` for each row of `encoded`, which has a value for each type. Gives the rows changed, or -1 if unknown. */
  async batch(sql: string, types: SqlType[], encoded: Buffer): Promise<number> {
    // jTDS keeps a query's limit until the next query, and SQL Server applies it within procedures and triggers.
    if (this.#wasLimited) await this.query(`SELECT 1 AS n${await this.sql.noTable()}`);
    return (await this.#request(['batch', sql, types.length, ...types], encoded)).count;
  }

  /** Without running the statement. Empty if it has no rows, or if the driver cannot tell. */
  async describe(sql: string): Promise<JdbcField[]> {
    const { values } = await this.#request(['describe', sql]).catch(async (error: unknown) => {
      if (this.dialect.endDescribing) await this.write(this.dialect.endDescribing).catch(() => undefined);
      throw error;
    });
    return toFields(values);
  }

  /** Runs a statement up to its first rows, which `fetch` then reads. */
  execute(sql: string, { parameters = [], most = 0, fetchSize = 0, encoded }: StatementOptions = {}): Promise<Result> {
    this.#wasLimited = most > 0;
    return this.#result(['execute', sql, most, fetchSize, ...parameters.flatMap(withType)], encoded);
  }

  /** Streams the current result. In some databases that takes a transaction, or the driver holds all rows. */
  fetch(getters: Getter[], receive: ReceiveRows): ReplyStream {
    return this.#stream(toRequest(['fetch', getters.join(''), MAX_WIRE_ROW_BYTES]), receive);
  }

  nextResult(): Promise<Result> {
    return this.#result(['next']);
  }

  /** Passes over a statement's other results, behind which an error may wait. Gives the last count of changed rows. */
  async finish(changed = -1): Promise<number> {
    const next = await this.nextResult();
    const latest = next.changed < 0 ? changed : next.changed;
    return next.fields.length > 0 ? this.finish(latest) : latest;
  }

  /** Calls a method of `java.sql.Connection`. */
  async call(method: string, ...parameters: Value[]): Promise<string | undefined> {
    return ((await this.#request(['connection', method, ...parameters])).values[0] as string | null) ?? undefined;
  }

  /** Calls a method of `DatabaseMetaData` that gives one value. */
  async readFact(method: string, ...parameters: Value[]): Promise<string | undefined> {
    return ((await this.#request(['metadata', method, ...parameters])).values[0] as string | null) ?? undefined;
  }

  /** Calls one that gives rows. */
  async readMetadata(method: string, ...parameters: Value[]): Promise<Row[]> {
    return this.#readRows((await this.#result(['metadata', method, ...parameters])).fields);
  }

  async begin(): Promise<void> {
    await this.call('setAutoCommit', false);
    this.isInTransaction = true;
    if (this.localSetting) await this.write(this.localSetting);
  }

  commit(): Promise<void> {
    return this.#end('commit');
  }

  rollBack(): Promise<void> {
    return this.#end('rollback');
  }

  /** Commits what `work` does, or undoes it. */
  async transaction<T>(work: () => Promise<T>): Promise<T> {
    await this.begin();
    try {
      const result = await work();
      await this.commit();
      return result;
    } catch (error) {
      await this.rollBack().catch(() => this.fail(error));
      throw error;
    }
  }

  /** If `work` fails within a transaction, this undoes `work` alone. Some databases would refuse all that follows. */
  async atomically<T>(work: () => Promise<T>): Promise<T> {
    if (!this.isInTransaction) return work();
    await this.#request(['savepoint']);
    try {
      const result = await work();
      await this.#request(['release', false]);
      return result;
    } catch (error) {
      // If the server has rolled everything back, nothing more may run as if it had not.
      await this.#request(['release', true]).catch(() => this.fail(error));
      throw error;
    }
  }

  /** Gives undefined if the server refuses `work`, and any transaction goes on. */
  attempt<T>(work: () => Promise<T>): Promise<T | undefined> {
    return unlessRefused(this.atomically(work));
  }

  tryQuery(sql: string, options?: StatementOptions): Promise<Row[] | undefined> {
    return this.attempt(() => this.query(sql, options));
  }

  /** Waits for the driver, so that the server has one connection less when the next opens. */
  override async close(): Promise<void> {
    if (!this.isStatementRunning && this.socket.bytesWritten)
      await this.#request(['disconnect']).catch(() => undefined);
    await super.close();
  }

  protected divertBytes(receive: (chunk: Buffer) => void): () => void {
    this.socket.on('data', receive);
    return () => this.socket.off('data', receive);
  }

  /** The main thread watches the JVM, and the driver watches its link. */
  protected async isWorking(): Promise<boolean> {
    return true;
  }

  /** The bridge does so when the socket closes. */
  protected async stopStatement(): Promise<void> {}

  protected hangUp(): void {
    this.disconnect();
  }

  async #end(method: 'commit' | 'rollback'): Promise<void> {
    await this.call(method);
    this.isInTransaction = false;
    await this.call('setAutoCommit', true);
  }

  async #readRows(fields: JdbcField[]): Promise<Row[]> {
    if (fields.length === 0) return [];
    const { values } = await this.#request(['fetch', Getter.String.repeat(fields.length), MAX_WIRE_ROW_BYTES]);
    const names = fields.map(({ name }) => (name === name.toUpperCase() ? [name.toLowerCase(), name] : [name]));
    return inRows(values, fields.length).map((row) =>
      Object.fromEntries(names.flatMap((spellings, column) => spellings.map((name) => [name, row[column] as string]))),
    );
  }

  async #result(request: Value[], encoded?: Buffer): Promise<Result> {
    const { values, count, changedFirst = -1 } = await this.#request(request, encoded);
    return { fields: toFields(values), changed: count, changedFirst };
  }

  async #request(request: Value[], encoded?: Buffer): Promise<ReplyStream & { values: Value[] }> {
    const frames: Value[][] = [];
    const reply = this.#stream(toRequest(request, encoded), (...frame) => frames.push(readValues(...frame)));
    await reply.read(() => false);
    return { ...reply, values: frames.flat() };
  }

  #stream(request: Buffer, receive: ReceiveRows): ReplyStream {
    if (this.isStatementRunning) throw this.failure ?? new Error('A JDBC connection takes one request at a time.');
    let last: { kind: number; values: Value[] } | undefined;
    const frames = new FrameReader((kind, bytes, start, end) => {
      if (kind === Frame.rows) receive(bytes, start, end);
      else last = { kind, values: readValues(bytes, start, end) };
    });
    const readMore = this.sendRaw(request, (chunk) => {
      frames.push(chunk);
      return last !== undefined;
    });
    const reply: ReplyStream = {
      count: -1,
      get heldBytes(): number {
        return frames.heldBytes;
      },
      read: async (enough) => {
        if (await readMore(enough)) return true;
        const { kind, values } = last as NonNullable<typeof last>;
        if (kind === Frame.error) throw this.#toError(values);
        Object.assign(reply, { count: values[0], warning: values[1] ?? undefined, changedFirst: values[2] });
        return false;
      },
    };
    return reply;
  }

  #toError([className, message, state, number, isConnected]: Value[]): DecantError {
    const thrown = { className: String(className), message: String(message ?? ''), state: String(state ?? '') };
    const all = { ...thrown, number: Number(number), isConnected: isConnected === true };
    return toError(all, this.login, this.dialect, this.serverName);
  }
}

function withType(parameter: Parameter): Value[] {
  if (parameter !== null && typeof parameter === 'object' && 'type' in parameter)
    return [parameter.type, parameter.value];
  return [typeof parameter === 'number' || typeof parameter === 'bigint' ? SqlType.BigInt : SqlType.VarChar, parameter];
}

function inRows(values: Value[], width: number): Value[][] {
  return Array.from({ length: values.length / width }, (_, row) => values.slice(row * width, (row + 1) * width));
}

function toFields(values: Value[]): JdbcField[] {
  const toField = (row: Value[]): unknown => Object.fromEntries(FIELD_VALUES.map((name, at) => [name, row[at] ?? '']));
  return inRows(values, FIELD_VALUES.length).map(toField) as JdbcField[];
}
