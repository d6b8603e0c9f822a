// What Decant needs of a database. The files beside this one hold the larger parts of `Connection`, and `shared/` holds
// helpers for any driver and for the engine. Each other folder is a driver, and `drivers.ts` lists them.

import type { Column } from '../job/columns';
import type { ExportDestination, ThreadAddress } from '../job/export-steps';
import type { RowSink } from '../job/row-sink';
import type { WithSecrets } from '../stores/secret-files';
import type { ChangeLog } from './change-log';
import type { CheckedRows, IncrementalSource } from './incremental';
import type { Reading } from './reading';
import type { Address } from './shared/jdbc-url';
import type { Token } from './shared/sql-tokens';
import type { Splitting } from './splitting';
import type { TableSet } from './table-set';
import type { TableWriter } from './table-writer';

/** Everything needed to log in, as plain data. It holds the password, so it never leaves the worker. */
export interface Login extends Address, Pick<WithSecrets, 'secretFile'> {
  /** Its key in the registry. */
  driver: string;
  otherHosts?: Address[];
  /** The host is the name of DNS SRV records, which list the real ones. */
  isSrv?: boolean;
  database?: string;
  username?: string;
  password?: string;
  /** How long a statement may send nothing. Zero means no limit. */
  socketTimeoutMs?: number;
  /** The export has found the primary before. */
  hasBegun?: boolean;
  allowReadOnly?: boolean;
  /** The worker's key for `source.mask`. It travels with the password, and no driver reads it. */
  maskKey?: string;
}

/** `withoutCredentials` keeps only known parameters, since any other may hold a secret. `withheld` names those that a driver would miss. */
export type ParsedUrl<Own extends Login = Login> = Own & { withoutCredentials: string; withheld?: string[] };

/** A job's `source` or `destination` serves as these. */
export interface ConnectOptions {
  /** Where the job's tables are, in a database that has schemas. */
  schema?: string;
  /** The job's own, for a driver that has to ask the server what the name means. */
  table?: string;
  timeZone?: string;
  /** Dates and timestamps are written as a JDBC driver prints them. */
  timesAsText?: boolean;
  isolation?: 'read-committed' | 'read-uncommitted';
  allowRowSecurity?: boolean;
  fetchSize?: number;
  /** SQL Server's, as they stand in `WITH (…)`. */
  tableHints?: string;
  identityInsert?: boolean;
  /** For a job's destination. Such a connection is strict about values, whatever the server's defaults are. */
  writable?: boolean;
  /** It asks only about the server, so an account that may not use the database will do. */
  isMonitor?: boolean;
}

export interface Driver<Own extends Login = Login> {
  /** The product, as messages name it. */
  name: string;
  /** The words that may follow `jdbc:`. */
  schemes: string[];
  /** Throws a `UrlFault`. */
  parseUrl(url: string): ParsedUrl<Own>;
  /** The worker's login, with whatever a job's own URL may change about how values are read. */
  loginForJob(configured: Own, asked: Own, field: string): Own;
  /** Whatever else in a login decides which table a name means, when the job gives no schema. */
  scopeOf?(login: Own): string[];
  /** A login for each of several hosts that may answer. By default, for each that the URL lists. */
  listLiveHosts?(login: Own): Promise<Own[]>;
  /** Runs `work` on a connection of its own. A statement that it leaves running is stopped on the server. */
  withConnection<T>(
    login: Own,
    options: ConnectOptions,
    signal: AbortSignal,
    work: (connection: Connection) => Promise<T>,
  ): Promise<T>;
  /**
   * For `decant eval`: runs a user's SQL under the server's own settings, commits, and counts the rows that it changed.
   * Reading waits for `receive`. An abort stops the statement and rolls it back, unless the commit has been sent.
   */
  runStatement(
    login: Own,
    sql: string,
    signal: AbortSignal,
    receive: ReceivePart,
    onSend?: () => void,
  ): Promise<number>;
  /** Where the server keeps its log for each consumer of a `ChangeLog`: the statement that ends that. */
  dropLogWith?(consumer: string): string;
  /** Ends another connection of Decant's, on whichever host it is. Without this, a writer's `endOthers` serves. */
  endConnection?(login: Own, address: ThreadAddress): Promise<void>;
}

export interface Connection {
  readonly dialect: Dialect;
  readonly catalog: Catalog;
  readonly load: ServerLoad;
  readonly splitting: Splitting;
  readonly reading: Reading;
  /** Its login's. */
  readonly maskKey?: string;
  /** Undefined if the check column is of a type that has no order to follow. */
  openIncrement(rows: CheckedRows): Promise<IncrementalSource | undefined>;
  /** For small results, which it holds whole. `most` stands for a LIMIT at the end, which not every database has. */
  query(sql: string, most?: number): Promise<Row[]>;
  /** What must follow a select list that reads no table, such as ` FROM dual`. */
  noTable?(): Promise<string>;
  /** Has the server check a statement and name its columns, without running it. */
  describe(sql: string): Promise<Description>;
  /** With a `gate`, the statement's last column is a digest by which the gate admits rows. */
  prepareSelect(sql: string, gate?: RowGate): Promise<PreparedSelect>;
  /** A number that tells the servers behind one address apart. */
  identifyServer(): Promise<number>;
  /** `consumer` has up to 40 lower-case letters, digits and underscores. Without this, mirrors are refused. */
  openLog?(consumer: string): ChangeLog;
  /** For a `writable` connection. Without it, exports are refused. */
  writer?(destination: ExportDestination): Promise<TableWriter>;
  /** Likewise, for tables that change in one transaction. Without it, an export of several is refused. */
  tableSet?(destinations: ExportDestination[]): Promise<TableSet>;
}

/** How the database spells SQL. No I/O. */
export interface Dialect {
  /** In place of COUNT(*), where that has only 32 bits. */
  readonly countAll?: string;
  /** For a mirror: a NULL whose kind is `datetime`, with microseconds. */
  readonly nullTime?: string;
  quoteName(name: string): string;
  /** A table that a job names, in the connection's schema. */
  quoteTable(name: string): string;
  quoteText(text: string): string;
  tokenise(sql: string): Token[];
  /** A column as `text` to show, and in a form that differs only where two values are spelt differently. */
  spell(column: Column): { text: string; exact: string };
}

/** Names are of tables in the connection's database and schema. */
export interface Catalog {
  listDatabases(): Promise<string[]>;
  /** What `list-tables` prints and `import-all-tables` imports. */
  listTables(): Promise<string[]>;
  /** The same tables, with facts for which the server may have to open each one. */
  surveyTables(): Promise<TableSize[]>;
  /** Adds the schema in which a job's table is found. */
  locate(table: string): Promise<TableName>;
  /** The columns of a table that a user's names mean, where those may have quotes or another case. */
  nameColumns?(table: string, typed: string[]): Promise<string[]>;
  /** The indexes that can serve a range, with the primary key first. A view has none. */
  readIndexes(table: TableName): Promise<Index[]>;
  readComments(table: string): Promise<Comments>;
  /** The columns that hold data and that `SELECT *` leaves out. */
  readHiddenColumns?(table: string): Promise<string[]>;
  /** Whether a table that the statement reads may have been altered since an ISO `time`. */
  wasAlteredSince?(sql: string, time: string): Promise<boolean>;
  /** The planner's guess at a statement's rows, and at the size of a row of its `table`. It reads none. */
  estimate(sql: string, table: TableName | undefined): Promise<{ rows: number; rowBytes?: number }>;
}

/** What a run looks at to decide whether to back off. */
export interface ServerLoad {
  /** The sessions that are at work, less those that copy rows for Decant, or a run could wait for itself. */
  countRunning(): Promise<number>;
  /** In seconds. */
  readLag(): Promise<number | 'stopped' | 'not a replica'>;
}

/** Values as the server prints them, by column name. */
export type Row = Record<string, string | null>;

export interface TableName {
  schema: string;
  table: string;
}

export interface Description {
  fields: ResultField[];
  parameterCount: number;
}

export interface ResultField {
  column: Column;
  /** The column of a table or view that it shows, unless it is computed. */
  origin?: TableName & { column: string };
  /** What the statement calls that table, if the server says. */
  qualifier?: string;
  /** What to select in its place, where its plain name would not bring the value exactly. */
  selectAs?: string;
  /** The most that a text value can have, if its type says. */
  characters?: number;
}

export interface TableSize {
  name: string;
  /** For a job, if `name` could be read as another's. */
  quoted?: string;
  /** From the server's statistics, and zero for a view. */
  rows: number;
  bytes: number;
  /** Whether several connections can read it with no `split.by`. */
  canSplit: boolean;
  isView?: boolean;
  /** Its partitions, or the tables that inherit from it, at any depth. It shows their rows. */
  children?: string[];
}

export interface Index {
  name: string;
  /** An expression stands here as an empty name. */
  columns: string[];
  unique: boolean;
  isPrimary: boolean;
}

export interface Comments {
  table?: string;
  /** By the column's name in lower case. */
  columns: Map<string, string>;
}

export interface PreparedSelect {
  columns: Column[];
  /** The places of the primary key's columns. A part that the statement leaves out is absent, or -1. */
  key?: number[];
  start(sink: RowSink): RowStream;
}

export interface RowStream {
  readonly rows: number;
  /** The size so far of a row that has not all arrived. */
  readonly heldBytes: number;
  /** Feeds the sink until `enough` holds or the rows end, and resolves to whether there are more. */
  read(enough: () => boolean): Promise<boolean>;
  /** After the last row: what the server had to say about the statement, such as a cut value. */
  readonly warning: string | undefined;
}

/** Judges rows by the digest in a statement's extra last column. A row whose digest is NULL passes unasked. */
export interface RowGate {
  /** For a driver that makes the digests itself. */
  readonly layout?: GateLayout;
  admit(bytes: Buffer, digestStart: number): boolean;
}

/** The statement ends in `extra` columns, of which the last is the rule. Each digest is of the columns at these places. */
export interface GateLayout {
  extra: number;
  digests: number[][];
}

/** A result is its headings, and then its rows with each value as the database's JDBC driver prints it. */
export type ResultPart = { headings: Heading[] } | { cells: (string | null)[] };
type ReceivePart = (part: ResultPart) => Promise<void>;

export interface Heading {
  name: string;
  /** The characters that a value of its type may need, which JDBC calls the display size. */
  width: number;
}
