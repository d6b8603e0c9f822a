// What an export needs of a database. The engine probes the target, loads the input into a staging table, and applies the
// staged rows in one transaction. It records each step in a ledger, which is a table beside the target.

import type { HashedColumn } from '../formats/checksum/row-hasher';
import type { LineFormat } from '../formats/lines/line-writer';
import type { ZoneRules } from '../job/columns';
import type { RowChanges } from '../job/export-result';
import type { ExportDestination, Staging, TargetTable, ThreadAddress } from '../job/export-steps';
import type { DeclaredColumn } from '../job/export-target';
import type { Altered } from '../job/result';
import type { RowSink } from '../job/row-sink';
import type { Dialect, Index, Row } from './database';
import type { Batch } from './shared/row-batch';
import type { StagedRows } from './shared/staged-rows';

/** One connection's way to one job's destination. Other tables that it is given by name are in the target's schema. */
export interface TableWriter {
  readonly destination: ExportDestination;
  readonly sql: WriterSql;
  readonly session: WriterSession;
  readonly ledger: LedgerTable;
  readonly digests: RowDigests;
  readonly target: TargetFacts;
  readonly staging: StagingTables;
  readonly changes: TargetChanges;
  /** Without it, a replace deletes and inserts in one transaction, and `keptCopy` must serve `keepPrevious`. */
  readonly swaps?: TableSwaps;
  readonly keptCopy?: KeptCopy;
}

/** The pieces of the engine's statements that databases spell differently. No I/O. */
export interface WriterSql extends Dialect {
  /** Whether `Item` and `item` are two tables. Their exports take turns all the same, since the ledger's key folds case. */
  readonly keepsCase?: boolean;
  /** Whether a name may have only 30 bytes. */
  readonly hasShortNames?: boolean;
  /** Whether statements must do without LIMIT and OFFSET. */
  readonly lacksLimit?: boolean;
  /** Whether the target's row `t` and a staged row, `s` by default, have equal values in `key`. NULL equals nothing. */
  sameKey(target: TargetTable, key: string[], alias?: string): string;
  /** Whether `t` and `s` have the same value in a column of any type. NULL is the same as NULL. False if SQL cannot tell. */
  sameValue(column: string, target?: TargetTable): string;
  /** A column of any type, as something that ORDER BY takes. */
  sortable(column: string, target: TargetTable): string;
}

/** Whose rows in the ledger. The target's own have an empty `run`. */
export interface LedgerKey {
  target: string;
  run: string;
}

/** Its columns are target, run, item (the primary key, all text), format, data (JSON) and written (in seconds since 1970). */
export interface LedgerTable {
  /** Unless it is there, even beside another session that does the same. */
  create(): Promise<void>;
  /** The item, format and data of one row. With `lock`, it waits for whoever is changing that. */
  read(key: LedgerKey, item: string, lock: boolean): Promise<Row[]>;
  readAll(key: LedgerKey, prefix: string): Promise<Row[]>;
  /** The target of another run whose `item` holds `data`, if there is one. */
  findOther(run: string, item: string, data: string): Promise<string | undefined>;
  /** An item that is there already stays as it is. Returns how many were new. */
  add(key: LedgerKey, items: [item: string, data: string][]): Promise<number>;
  put(key: LedgerKey, item: string, data: string): Promise<void>;
  /** False if the item no longer holds `expected`. */
  compareAndSwap(key: LedgerKey, item: string, expected: string, data: string): Promise<boolean>;
  remove(key: LedgerKey, item: string): Promise<void>;
  /** Removes `most` runs that have one of `items` of this age, unless their target has a claim that is as old. */
  prune(items: string[], seconds: number, most: number): Promise<void>;
}

/** How a run recognises the rows that an earlier one published. */
export interface RowDigests {
  /** Of whole numbers from each row's names and values. The ledger stores such sums. */
  sumChecksums(staged: StagedRows): Promise<bigint>;
  /** How many staged rows the target has, by their values in `columns`, of which there may be none. */
  countPresent(staged: StagedRows, columns: string[]): Promise<number>;
}

export interface WriterSession {
  /** `most` stands for a LIMIT at the end. */
  query(sql: string, most?: number): Promise<Row[]>;
  /** Returns how many rows the statement matched. Outside a transaction, it commits. */
  write(sql: string): Promise<number>;
  /** Commits what `work` does, or undoes it. Never nested. */
  transaction<T>(work: () => Promise<T>): Promise<T>;
  /**
   * Within a transaction: if `work` throws a `Rejection`, or an error of the server that a row can cause, this undoes
   * `work` alone and returns the reason. Any other error passes through.
   */
  tryRows(work: () => Promise<void>): Promise<string | undefined>;
  /** Tidies such a reason for a user, and finds the columns that it is about. */
  explainRejection(target: TargetTable, reason: string): { reason: string; columns: string[]; advice?: string };
  /** Whether the server refused a transaction for its size, so that a smaller one may pass. */
  isTooLarge?(error: unknown): boolean;

  /** Has later statements give up on a lock within a few seconds. `tries` is how often the work has given up so far. */
  limitLockWaits(tries: number): Promise<void>;
  /** Undefined unless `error` came from a wait for a lock, or from a conflict such as a deadlock. */
  asLockFailure(error: unknown): LockFailure | undefined;
  /** A sentence on who holds locks on the target or its staging tables. It shows nobody's SQL. */
  describeLockHolders(): Promise<string>;

  /** How another connection finds this one. */
  readonly address: ThreadAddress;
  /** Ends those of these connections that are still there, which rolls their transactions back. Never this one. */
  endOthers(addresses: ThreadAddress[]): Promise<void>;

  /** The tables whose names start with `prefix`. */
  listTables(prefix: string): Promise<string[]>;
  /** For a database in which a user's name for a table need not be the one that is listed. */
  hasTable?(table: string): Promise<boolean>;
  /** For a database that may lack DROP TABLE IF EXISTS. */
  dropTable?(table: string): Promise<void>;
}

export interface LockFailure {
  /** False for a conflict, which the server reports at once. */
  timedOut: boolean;
  /** For how long the table's readers were queued behind the wait, if they were. */
  blockedReadersMs?: number;
}

/** Nothing here changes the database. */
export interface TargetFacts {
  /** Of the table, or the parameters of the procedure. Fails if there is no such thing. */
  readColumns(): Promise<DeclaredColumn[]>;
  /** Undefined if the export can keep staging tables and a ledger. Otherwise it runs `directly`. */
  whyNoLedger(): Promise<LedgerObstacle | undefined>;
  /** Refuses a table that the export cannot change all or nothing. Not called for a procedure. */
  inspect(warnings: string[]): Promise<TargetDefinition>;
  hasBeforeTriggers(...events: ('INSERT' | 'UPDATE')[]): Promise<boolean>;
  /** Whether a row that the account inserts may be one that it cannot read back. */
  mayHideRows?(): Promise<boolean>;
  /** Of a column that `hidesData`: whether a row that the export would delete has anything but the default there. */
  hasOwnValues?(column: string): Promise<boolean>;
  /** The rules of a time zone as the server has them. By default, of the session's. */
  readZoneRules(zone?: string): Promise<ZoneRules>;
  /** Undefined unless the server limits the size of the transaction that will publish to this target. */
  meterTransaction?(target: TargetTable): Promise<TransactionMeter | undefined>;
}

export interface LedgerObstacle {
  /** Such as `the account lacks CREATE on the schema`. */
  reason: string;
  /** Such as `Grant it`. */
  remedy: string;
}

export interface TargetDefinition {
  columns: DeclaredColumn[];
  /** The primary key comes first. One that is `unique` holds for every row, and so is not partial. */
  indexes: Index[];
  hasTriggers: boolean;
  /** False for a table that cannot roll back, which only a swap can serve. */
  transactional: boolean;
  /** Changes with the table's definition. */
  digest: string;
  /** Whether this export will replace the table through `swaps`. */
  willSwap?: boolean;
}

/** Takes the input's rows, and counts the least that they would add to a transaction. */
export interface TransactionMeter extends RowSink {
  readonly rows: number;
  /** The limit that they have passed, if any, such as `100 rows in one transaction (wsrep_max_ws_rows)`. */
  findExceeded(): string | undefined;
}

export interface StagingTables {
  /** A `numbered` table has POSITION and the written columns. If a crash of the server can empty it, `apply` counts. */
  create(target: TargetTable, table: string, inputBytes: number): Promise<Staging>;
  /**
   * Whether one connection loads the target about as quickly as it could copy staged rows there, and to the same effect.
   * It can then be loaded as if it were a `copy`. Within a transaction, its definition stays as it is from here on.
   */
  canSkip?(target: TargetTable): Promise<boolean>;
  /** Checks that values pass through a user's own table unchanged. `adoptColumns` does what is common. */
  adopt(target: TargetTable, table: string): Promise<{ target: TargetTable; staging: Staging }>;
  createLoader(target: TargetTable, staging: Staging): Promise<Loader>;
  /** For a scan: the sink of a loader, with no table to load. */
  createSink(target: TargetTable): Promise<LoadSink>;
  /** For a user's own table, if `createLoader` cannot check values there. Its loader does, and leaves the table empty. */
  createTrial?(target: TargetTable, staging: Staging): Promise<Loader>;
  /** Deletes `most` rows of a table, or more, and returns whether it is now empty. */
  deleteSome(table: string, most: number): Promise<boolean>;
  /** For `validate`: how the input's values compare with the staged ones. The result outlasts the connection. */
  describeValues(target: TargetTable, staging: Staging): Promise<StagedValues>;
  /** For `validate`: feeds every staged row to `sink`, with NULL in the columns that are `ignored`. */
  readBack(target: TargetTable, staging: Staging, columns: HashedColumn[], sink: RowSink): Promise<void>;
}

/** A sink, and the way in which its batches reach the server. */
export interface Loader {
  sink: LoadSink;
  /** A batch is sent once it has this many. */
  batchBytes: number;
  /** Sends the rows from one index up to another. It runs within `tryRows`, and again on halves to find a bad row. */
  write(batch: Batch, from: number, to: number): Promise<void>;
  /** Is shown each batch when it is full, which may be before the last `write` has ended. */
  prepare?(batch: Batch): void;
  /** Resolves once the rows of the next `write` are on their way. */
  whenSent?(): Promise<void>;
  /** Takes the counts of what reading rows back has shown since the last call. */
  takeAltered?(): Altered;
}

/** Writes rows into a batch, and throws a `ValueError` for each value that the server would change without an error. */
export interface LoadSink extends RowSink {
  /** The engine puts an empty one here when it takes the full one. */
  batch: Batch;
  readonly altered: Altered;
  /** Where the current row comes from. Its POSITION is `piece * LINES_PER_PIECE + stream.line`. */
  origin: { piece: number; stream: { line: number } };
  /** How it writes the values that it neither refuses, counts nor changes, so that others can write those for it. */
  readonly lineFormat?: LineFormat;
}

export interface StagedValues {
  /** One for each of the target's. `fillsNull` marks one where the staging table has put a number in the place of NULL. */
  columns: (HashedColumn & { fillsNull?: boolean })[];
  /** Changes the input's values on their way to `sink` as the load did. */
  asLoaded(sink: RowSink): RowSink;
}

export interface TargetChanges {
  /**
   * The first step of a transaction that changes a table. It takes whatever lock keeps other writers from spoiling the
   * result, and returns false if the table is no longer as it was probed.
   */
  guard(target: TargetTable): Promise<boolean>;
  /**
   * The values of `target.match` that several staged rows share, if any do; NULL is shared by none. The rows must also
   * have 0 in the column `zeroIn`, or have more than one value without a NULL in the columns `differIn`.
   */
  findRepeatedKey(staged: StagedRows, only?: { zeroIn?: string; differIn?: string[] }): Promise<Row | undefined>;
  /**
   * Deletes each numbered row whose key comes again later, and returns how many. With `most` it runs outside a
   * transaction, and should commit for so many rows if the server limits a transaction's size.
   */
  dropOverridden(staged: StagedRows, most?: number): Promise<number>;
  /**
   * Within a transaction: does to the target what the mode says, with `count` staged rows of which no two share a key.
   * It may delete them. `StagedRows.apply` traces a bad one to its line.
   */
  apply(staged: StagedRows, count: number): Promise<RowChanges>;
  /** Before the first part of `commitEvery`: fails at the first staged row that the target would refuse as it is now. */
  checkConstraints(staged: StagedRows, trial: Trial): Promise<void>;
  /** The target's foreign keys to other tables, as far as the account sees every row of those. */
  readParents(target: TargetTable): Promise<ParentKey[]>;
  /** Whether `directly` updates with a statement for each line, which is slow where the key has no index. */
  readonly directlyByLine?: boolean;
  /** Runs the one transaction of an account that has no ledger. The server must end it if the worker freezes. */
  directly<T>(
    target: TargetTable,
    permit: CommitPermit,
    signal: AbortSignal,
    work: (direct: DirectExport) => Promise<T>,
    announceLockWait: () => Promise<void>,
  ): Promise<T>;
}

export interface ParentKey {
  /** The target's. */
  columns: string[];
  /** For messages. */
  parent: string;
  /** A test of a staged row `s` that has no NULL in those columns. */
  hasParent: string;
}

/** What a check of constraints may use. */
export interface Trial {
  /** How many rows of the target one transaction may lock. */
  most: number;
  /** A name for a table of its own, which is dropped with the run's others. */
  table: string;
  /** Repeats `work` until it gets its locks. */
  patiently<T>(work: () => Promise<T>): Promise<T>;
}

/** With no ledger, a retry cannot tell whether a commit happened. So the workflow lets only one attempt commit. */
export interface CommitPermit {
  /** Fails if this attempt may not commit. The engine calls it before the end of the transaction. */
  take(): Promise<void>;
  /** Says that nothing was committed after all, so that another attempt may try. */
  giveBack(): Promise<void>;
}

export interface DirectExport {
  /** Does to the target what the mode says, by either of the input's methods. */
  apply(input: DirectInput): Promise<RowChanges>;
  /** After `apply`: whether the procedure has committed each call by itself. */
  readonly commitsItself?: boolean;
}

export interface DirectInput {
  /** Sends every row through `loader`, and returns how many. `check` is called with the count after each statement. */
  load(loader: Loader, check?: (rows: number) => Promise<void>): Promise<number>;
  /** Loads every row into a table that lasts for the transaction, and applies them from there. */
  applyThrough(staging: Staging): Promise<RowChanges>;
}

/** Replaces a table by renaming another into its place. */
export interface TableSwaps {
  /** An empty table with the target's definition. */
  createCopy(copy: string): Promise<void>;
  fillCopy(copy: string, staged: StagedRows, count: number): Promise<void>;
  /** Builds a loaded copy's `lateIndexes`, and keeps older snapshots from reading part of it. Any attempt may repeat this. */
  finishCopy(copy: string, staged: StagedRows): Promise<void>;
  /** In one step, renames the target to `old` and `copy` to the target. */
  swap(copy: string, old: string): Promise<void>;
  /** Renames `old` to `keepAs`, and drops the table that had that name by way of the name `spare`. */
  keep(old: string, keepAs: string, spare: string): Promise<void>;
  /** Swaps the target with the table that a replace kept. */
  rollBack(): Promise<void>;
}

/** The table into which a replace by transaction copies the old rows. */
export interface KeptCopy {
  readonly table: string;
  /** Before a replace: refuses a `keepPrevious` that cannot be served, or warns of a copy that will be out of date. */
  check(warnings: string[]): Promise<void>;
  /** Before the publishing transaction, where creating a table would commit it. */
  prepare?(): Promise<void>;
  /** Within the publishing transaction, after `guard`. */
  keep(): Promise<void>;
  /** Exchanges the rows of the target and the copy, in one transaction. */
  rollBack(): Promise<void>;
}
