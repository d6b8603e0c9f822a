// The arguments and results of the steps that import all tables from one snapshot. Histories store them.
import type { CheckedImportAllJob } from './import-all-job';
import type { PlannedTable, TableOutcome } from './import-all-steps';
import type { Claim, ImportRun } from './import-steps';
import type { Snapshot, SnapshotPlan } from './proof';
import type { Totals } from './result';

/** Every connection locks every table, and each step's payload lists them all. */
export const MAX_SNAPSHOT_TABLES = 1000;

/** Its `receiptKey` is that of `PreparedTables`. */
export type SnapshotRun = ImportRun<CheckedImportAllJob>;

/** A table of which the run may have claimed the destination. */
export interface RunTable extends Pick<PlannedTable, 'table' | 'quoted'> {
  claim?: Claim;
}

export interface ClaimedTable extends RunTable, Pick<Totals, 'rows' | 'bytes' | 'badRows'> {
  claim: Claim;
  /** The SHA-256 of the file in its work folder that says how far it has come, and that file's name. */
  state: string;
}

export interface PreparedTables {
  tables: ClaimedTable[];
  splitCount: number;
  estimatedRows: number;
  warnings: string[];
  /** Set if a second try would add the rows again. Receipts under this key stand until the run is reported. */
  receiptKey?: string;
  /** An earlier try published every table, and could not report it. */
  earlier?: boolean;
}

export interface CopiedTables extends Totals {
  tables: ClaimedTable[];
  snapshot?: Snapshot;
  warnings: string[];
}

export interface SnapshotActivities {
  decantPrepareTables(run: SnapshotRun, tables: PlannedTable[]): Promise<PreparedTables>;
  decantCopyTables(
    run: SnapshotRun,
    tables: ClaimedTable[],
    limits: Pick<SnapshotPlan, 'parallelism' | 'rowsPerSecond'>,
  ): Promise<CopiedTables>;
  decantValidateTables(run: SnapshotRun, tables: ClaimedTable[], parallelism: number): Promise<ClaimedTable[]>;
  /** Its commit decides the outcome of all. */
  decantPublishFirstTable(run: SnapshotRun, tables: ClaimedTable[]): Promise<void>;
  /** Publishes the others if the first has committed. If not, it gives up every claim, and gives null. */
  decantSettleTables(run: SnapshotRun, tables: RunTable[]): Promise<TableOutcome[] | null>;
}
