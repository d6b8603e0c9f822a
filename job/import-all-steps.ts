// What passes between ImportAllWorkflow, its activities and its children.
import type { SplitReport, Throttle } from './control';
import { DecantError } from './errors';
import type { IcebergDestination, IcebergNamespace } from './iceberg';
import type { CheckedImportAllJob } from './import-all-job';
import type { ImportJob } from './import-job';
import type { MirrorResult } from './mirror';
import type { Owner } from './owner';
import type { Snapshot } from './proof';
import type { Totals } from './result';

/** The list of tables and their outcomes travels in one Temporal payload. */
export const MAX_TABLES = 10_000;
/** With `MAX_TABLES`, these keep the outcomes within a payload. */
export const EXPLAINED = { failures: 200, characters: 1000 };

export interface PlannedTable {
  table: string;
  /** For the source, where the bare name could be read as another table's. */
  quoted?: string;
  /** As many as its size makes worthwhile. */
  connections: number;
}

/** What an import of every table would do. */
export interface ImportAllPlan {
  /** In the order in which they start. */
  tables: PlannedTable[];
  estimatedRows: number;
  warnings: string[];
  /** `consumer` is the name under which all the tables read the log. Those that are `refused` cannot be mirrored. */
  mirror?: { consumer: string; refused: FailedTable[] };
}

export interface ImportedTable extends Partial<Pick<MirrorResult, 'deleted' | 'copiedBecause'>> {
  table: string;
  rows: number;
  bytes: number;
  /** These two are absent unless it has set rows aside. */
  badRows?: number;
  badRowsFile?: string;
  /** Whether it was passed over, because the run which this one finishes had imported it. */
  earlier?: true;
}

export interface FailedTable {
  table: string;
  error: string;
}

export type TableOutcome = ImportedTable | FailedTable;

export function addFailure(outcomes: TableOutcome[], table: string, reason: string): void {
  // It stops counting early, since one workflow task may add thousands.
  let failures = 0;
  const isExplained = !outcomes.some((outcome) => 'error' in outcome && ++failures === EXPLAINED.failures);
  outcomes.push({
    table,
    error: isExplained ? reason.slice(0, EXPLAINED.characters) : 'See its workflow, or import it by itself.',
  });
}

export interface TableWork {
  /** In a mirror, each has what it copied in earlier rounds. */
  waiting: (PlannedTable & Partial<ImportedTable>)[];
  outcomes: TableOutcome[];
  mirror?: Pick<Round, 'read' | 'position'> & {
    consumer: string;
    /** Only a full refresh has tables in round 0. */
    round: number;
    /** Whether this round leaves all the tables at one position, as far as is known. */
    isLevel?: boolean;
    /** How many tables have said why they were copied again. */
    reasons: number;
  };
}

/** The number under which a pass over the log reports its progress. The tables have those from 0. */
export const LOG_PASS = -1;

export interface RoundRequest extends Throttle {
  owner: Owner;
  consumer: string;
  /** The tables that have failed in this run. */
  leftOut: string[];
  /** Whether a table that still needs a copy fails, so that the others can go on. */
  isLast: boolean;
}

/** The tables of a mirror that run next. Their positions stay in their journals' folders, since each may take kilobytes. */
export interface Round {
  tables: PlannedTable[];
  /** These have committed the position already. */
  unchanged: string[];
  refused: FailedTable[];
  /** For `SharedLog`, if the log was read. */
  read?: string;
  /** Where that pass ended, if it is for all the tables. Otherwise the round is of those that need a copy. */
  position?: string;
}

export interface EarlierImport {
  table: string;
  /** Starts the workflow ids of the earlier runs' tables. */
  idPrefix: string;
  /** The run that asks. */
  owner: Owner;
}

/** Stands for a run in the workflow ids of its tables, and of those of each run that finishes it. */
export function runSuffix(firstRunId: string): string {
  return firstRunId.slice(-6);
}

/** Where a table has failed, the workflow fails as `TablesFailed`, with this as the failure's detail. */
export interface ImportAllResult extends Totals {
  workflowId: string;
  tables: TableOutcome[];
  snapshot?: Snapshot;
  /** `position` is that of every table that has not failed. */
  mirror?: Partial<Pick<MirrorResult, 'position' | 'held'>>;
  warnings: string[];
}

export interface CatalogActivities {
  decantCheckImportAll(job: unknown, nominalTime?: number): Promise<CheckedImportAllJob>;
  /** Gives `owner` back, so that the history says which run made the plan. */
  decantPlanTables(job: CheckedImportAllJob, owner?: Owner): Promise<ImportAllPlan & { owner?: Owner }>;
  decantWasImported(job: CheckedImportAllJob, earlier: EarlierImport): Promise<boolean>;
  /** Takes the workflow ids of running tables, by their place in the plan. Leaves out any that does not answer. */
  decantReadTableProgress(job: CheckedImportAllJob | undefined, children: [number, string][]): Promise<SplitReport[]>;
}

export interface SharedLogActivities {
  decantPlanRound(job: CheckedImportAllJob, request: RoundRequest): Promise<Round>;
  /** Up to the earliest position that any of `tables` has committed. */
  decantReleaseSharedLog(job: CheckedImportAllJob, tables: string[]): Promise<MirrorResult['held']>;
}

/** The job that a mirror's tables follow once a full refresh has copied them. */
export function afterRefresh(job: CheckedImportAllJob): CheckedImportAllJob {
  const { fullRefresh, ifExists: _, ...destination } = job.destination;
  return fullRefresh ? { ...job, destination } : job;
}

/** The import of one of the job's tables. */
export function tableJob(job: CheckedImportAllJob, table: string, quoted = table): ImportJob {
  const { tables: _tables, exclude: _exclude, excludeColumns = [], mask = {}, ...shared } = job.source;
  const own = (name: string): string[] => (name.startsWith(`${table}.`) ? [name.slice(table.length + 1)] : []);
  const excluded = excludeColumns.flatMap(own);
  const masked = Object.entries(mask).flatMap(([name, method]) => own(name).map((column) => [column, method]));
  const source = {
    ...shared,
    table: quoted,
    ...(excluded.length > 0 && { excludeColumns: excluded }),
    ...(masked.length > 0 && { mask: Object.fromEntries(masked) }),
  };
  // The limit is the whole run's, which cancels its tables.
  const { timeoutSeconds: _timeout, ...untimed } = job;
  return { ...untimed, source, destination: destinationOf(job, table) };
}

function destinationOf({ destination }: CheckedImportAllJob, table: string): ImportJob['destination'] {
  if (/^\.\.?$|\/|[{@]\{/.test(table)) {
    throw new DecantError('InvalidJob', "This table's name cannot be a directory's. Import it by itself.");
  }
  const { dir, hive, iceberg } = destination;
  return {
    ...destination,
    dir: dir && (dir.endsWith('/') ? dir + table : `${dir}/${table}`),
    hive: hive && { ...hive, table },
    iceberg: iceberg && icebergTableOf(iceberg, table),
  };
}

function icebergTableOf({ namespace, ...settings }: IcebergNamespace, table: string): IcebergDestination {
  if (!table.includes('.')) return { ...settings, table: `${namespace}.${table}` };
  throw new DecantError(
    'InvalidJob',
    "This table's name has a dot, which would start a namespace. Import it by itself.",
  );
}
