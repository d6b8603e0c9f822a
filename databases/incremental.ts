// What an incremental load needs of a database.
import type { Interval } from '../job/spans';
import type { ConnectOptions, ResultField } from './database';
import type { Scale } from './shared/ticks';

/** A table or a query, seen alike: rows that have a check column. */
export interface CheckedRows {
  /** SQL for a table's name, or for a query in parentheses with an alias. */
  from: string;
  filter?: string;
  /** The check column's name, quoted. */
  column: string;
  field: ResultField;
}

/** Answers for one `CheckedRows`. */
export interface IncrementalSource {
  readonly scale: Scale;
  /** SQL that holds, and is never NULL, for the values that have no tick: NULL, and the zero date, infinity or NaN. */
  isUnmarked(column: string): string;
  /** Those values, for messages. */
  readonly unmarkedValues: string;

  readClock(): Promise<ServerClock>;
  /** SQL that holds unless the check column is more than so many seconds after the start of the statement. */
  atMostNow(seconds: number): string;
  /** For the scale `timestamp`: the first instant at which the session's clock shows this time, if it ever does. */
  firstInstantAt(wallClock: string): Promise<bigint | undefined>;

  /**
   * SQL for `ROW_DIGEST_BYTES` bytes that stand for these columns' values. Digests are stored, so they must stay the same
   * in every release, under every session setting, and when a column is widened. `scales` is stored beside them and
   * passed back, for a database that needs it to keep that last promise.
   */
  digest(columns: string[], scales?: Record<string, number>): Promise<{ sql: string; scales: Record<string, number> }>;
  /** SQL for 16 hex digits in upper case, from a digest and the database's name, since shards may hold equal rows. */
  sampleDigest(digest: string): string;
  /** An aggregate of digests that does not depend on their order. */
  checksum(digest: string): string;
  joinBytes(parts: string[]): string;

  /** `whole` is set where a result surely holds its tables' primary keys. `parts` come from one, and `clocks` show the time. */
  findKeyColumns(sql: string): Promise<{ whole?: string[]; parts: string[]; clocks?: string[] }>;
  /** Undefined for a table, and empty if the account may not see it. */
  readViewDefinition(table: string): Promise<string | undefined>;
  /** Whether the server itself may change the check value in an UPDATE. */
  isSetOnUpdate?(): Promise<boolean>;
  /** For a table: the number that the server will give the next row, if it numbers them. `hidden` if the account may not ask. */
  readNextId?(): Promise<bigint | 'hidden' | undefined>;
  /** Without it, late commits are found only within the lookback. */
  findOpenWrites?(search: OpenWriteSearch): Promise<OpenWrites>;
}

export interface ServerClock {
  /** In seconds since 1970. */
  at: number;
  /** As a value of the check column, if that is a time. */
  ticks?: bigint;
  isReplica: boolean;
}

/** Asked after a run has chosen its new position, and before its splits read. */
export interface OpenWriteSearch {
  /** The check values that no later run would read again. */
  closing: Interval[];
  /** The part of those in which an update of an `identity` column matters too, and not only a new row. */
  updatable: Interval[];
  identity: string[];
  /** A transaction that began since the last run can only write above this. Undefined if it can write anywhere. */
  recentAfter?: bigint;
  /** What the last run's search gave. */
  state?: unknown;
  /** The job's, to which the connection must return. */
  isolation: NonNullable<ConnectOptions['isolation']>;
  /** If `intervals` hold more rows than a run can remember: the value above which they do not. */
  findCutoff(intervals: Interval[]): Promise<bigint | undefined>;
}

export interface OpenWrites {
  /** The parts of `closing` in which a transaction may still commit a row. */
  intervals: Interval[];
  /** JSON that is kept in the cursor, and that nothing outside the database's folder reads. */
  state?: unknown;
}
