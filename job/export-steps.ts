// The arguments and results of ExportWorkflow's activities. They are stored in histories: add only optional fields.
import type { Scanned } from './bad-rows';
import type { Column, ZoneRules } from './columns';
import type { CheckedExportJob } from './export-job';
import type { ExportMethod, ExportPlan, RowChanges } from './export-result';
import type { Owner, RunIdentity } from './owner';
import type { Receipt } from './receipts';
import type { Altered, Totals } from './result';

export type ExportDestination = CheckedExportJob['destination'];

export interface ExportRun extends RunIdentity {
  job: CheckedExportJob;
  /** Stands in for `source.dir`, once Hive has copied `source.hive` there. */
  scratchDir?: string;
  /** The claim is made, so the run has found the primary once. */
  hasBegun?: boolean;
}

/** A column of a table, or a parameter of a procedure. Its `sourceType` is the server's whole type. */
export interface TargetColumn extends Column {
  collation?: string;
  /** The operator that compares two of its values, where a plain `=` might find another. */
  equality?: string;
  /** Its field is read and dropped. */
  generated?: boolean;
  /** An upsert matches by it too, since the job's key is only part of a unique key. */
  widensKey?: boolean;
  /** Its values are in the names of partition folders. Such columns come last. */
  fromFolder?: boolean;
  /** Where the source finds its values, if not by its name. It is JSON, and only the source looks inside. */
  sourceField?: object;
}

export interface Key {
  name: string;
  columns: string[];
  isPrimary?: boolean;
}

/** Where rows go, as the probe found it. */
export interface TargetTable {
  /** Of the table or the procedure. */
  name: string;
  /** One for each field of the input, in order. */
  columns: TargetColumn[];
  method: ExportMethod;
  transactional: boolean;
  uniqueKeys: Key[];
  /** The name of the auto-increment column. */
  counter?: string;
  /** The columns by which lines find their rows, and whether an index finds them. */
  match?: { columns: string[]; indexed: boolean };
  /** Whether digits beyond a column's scale are rounded, rather than refused. */
  round?: boolean;
  /** Whether rows may be set aside. The staging table then has positions, and none of the target's keys. */
  setsAside?: boolean;
  /** A procedure's, in order. */
  parameters?: string[];
  /** A hash of the table's definition, to notice a change. */
  digest?: string;
  /** In which the input's TIMESTAMP values are written, where the import that wrote them says so and the job does not. */
  inputZone?: string;
  /** Whether the job names the zone of the session. */
  zoneIsChosen?: boolean;
  /** Of a target with times: the rules of the input's zone and, beside an `inputZone`, of the session's. */
  zones?: { input: ZoneRules; session?: ZoneRules };
  /** Whether the server works out values as rows arrive, such as a DEFAULT NOW(), which depend on the session's zone. */
  computes: boolean;
}

export interface Staging {
  table: string;
  /** A copy of the target's definition; the exported columns and each row's position; or the user's own table. */
  kind: 'copy' | 'numbered' | 'given';
  /** Text for the columns that a given table requires and the input lacks. */
  fillers?: Record<string, string>;
  /** The definitions of the indexes that a copy lacks until it is loaded. */
  lateIndexes?: string[];
}

export interface LoadPlan {
  /** Names the attempt that made the plan, so that a stale one's splits are never mixed in. */
  id: string;
  target: TargetTable;
  staging: Staging;
  splitCount: number;
  bytes: number;
  /** What the server changed when the input was tried in a user's staging table. */
  altered?: Altered;
  /** The URL that the run's bad rows will have, if the job allows any. */
  badRowsFile?: string;
  /** Whether to try `decantInsertDirectly` before any split is loaded. */
  triesDirect?: boolean;
}

export interface PlannedRun extends ExportRun {
  plan: LoadPlan;
  /** Among several tables: the number under which the first split reports its progress. */
  firstSplit?: number;
  /** For the receipt, at the publish. */
  result?: Receipt['result'];
}

export interface PublishedRows {
  changes: RowChanges;
  previousTable?: string;
  warnings?: string[];
  /** The input's totals, if its rows were inserted without being staged. */
  direct?: Totals;
  /** An earlier try had published these rows. */
  earlier?: true;
  /** That try's. */
  badRowsFile?: string;
}

/** What a run with `commitEvery` left in its target when it stopped, with the parts of the runs that it continued. */
export interface PartlyPublished {
  /** The first so many of `total`. Neither counts the lines that a later one overrides. */
  rows: number;
  total: number;
  changes: RowChanges;
  /** A procedure that commits by itself was interrupted in the next part. */
  orMore?: true;
}

/** How one connection finds another on the server, to end it. Each database fills in what it needs. */
export interface ThreadAddress {
  id: number;
  client: string;
  /** A named lock that only this connection holds, for as long as it lives. */
  lock?: string;
}

export interface ExportActivities {
  decantCheckExport(job: unknown, nominalTime?: number): Promise<CheckedExportJob>;
  decantPreviewExport(job: unknown): Promise<ExportPlan>;
  decantScanExport(job: unknown): Promise<Scanned<ExportPlan>>;
  /** An account that cannot keep a ledger must export directly. Older histories hold `hasLedger` alone. */
  decantClaimTable(run: ExportRun): Promise<{ hasLedger: boolean; owner?: Owner } | boolean>;
  decantPlanExport(run: ExportRun): Promise<{ plan: LoadPlan; warnings: string[] }>;
  /** Gives nothing if the rows must be staged after all. */
  decantInsertDirectly(run: PlannedRun): Promise<PublishedRows | undefined>;
  decantLoadSplit(run: PlannedRun, split: number, rowsPerSecond: number): Promise<Totals>;
  /** Sets aside the staged rows that a key would refuse, and gives the totals that remain. */
  decantScreenKeys(run: PlannedRun): Promise<Totals>;
  decantPublishTable(run: PlannedRun): Promise<PublishedRows>;
  /** Aborts the run unless it has committed, and cleans up. Null if it had published nothing. */
  decantSettleExport(run: ExportRun): Promise<PublishedRows | PartlyPublished | null>;
  decantExportDirectly(run: ExportRun, attempt: number, rowsPerSecond: number): Promise<Totals & PublishedRows>;
  /** Ends the connection of an attempt that holds the commit permit, so that it cannot commit later. */
  decantRevokeLeave(run: ExportRun, thread: ThreadAddress): Promise<void>;
}

export const NO_CHANGES: RowChanges = { inserted: 0, updated: 0, unmatched: 0, overridden: 0, deleted: 0 };

export function describeParts({ rows, total, changes, orMore }: PartlyPublished): string {
  if (orMore) return `The first ${rows} of ${total} rows are published, and perhaps some of the next part.`;
  const { inserted, updated, unmatched } = changes;
  const counts = updated + unmatched > 0 ? ` (${inserted} inserted, ${updated} updated, ${unmatched} unmatched)` : '';
  return `The first ${rows} of ${total} rows are published${counts}, and the same export goes on after them.`;
}

export function writtenColumns({ columns }: TargetTable): TargetColumn[] {
  return columns.filter(({ generated }) => !generated);
}

export function writtenNames(target: TargetTable): string[] {
  return writtenColumns(target).map(({ name }) => name);
}
