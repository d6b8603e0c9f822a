// The results of ExportAllWorkflow, and what passes between it and its activities. Histories store these: add only optional fields.
import type { Scanned } from './bad-rows';
import { DecantError } from './errors';
import type { CheckedExportAllJob } from './export-all-job';
import type { CheckedExportJob } from './export-job';
import type { ExportPlan, RowChanges } from './export-result';
import type { PlannedRun, PublishedRows } from './export-steps';
import type { RunIdentity } from './owner';
import type { Tally } from './proof';
import type { Totals } from './result';

export interface ChosenTable {
  table: string;
  /** For an upsert: its primary key. */
  key?: string[];
}

export interface ExportedTable extends Totals, RowChanges {
  table: string;
  /** Holds the replaced rows, for a rollback. */
  previousTable?: string;
  validated?: Tally;
  /** The URL of the rows that were set aside, if any were. */
  badRowsFile?: string;
}

/** The totals are those of all the tables. */
export interface ExportAllResult extends Totals {
  workflowId: string;
  tables: ExportedTable[];
  warnings: string[];
}

/** What an export of several tables would do. Parents come before their children. */
export interface ExportAllPlan {
  tables: ({ table: string } & Omit<ExportPlan, 'warnings' | 'publishMethod'>)[];
  warnings: string[];
}

export interface StagedTablesRun extends RunIdentity {
  job: CheckedExportAllJob;
  tables: (ChosenTable & Pick<PlannedRun, 'plan' | 'result'>)[];
}

export interface ExportAllActivities {
  decantCheckExportAll(job: unknown, nominalTime?: number): Promise<CheckedExportAllJob>;
  decantPreviewExportAll(job: unknown): Promise<ExportAllPlan>;
  decantScanExportAll(job: unknown): Promise<Scanned<ExportAllPlan>>;
  /** The tables come in the order in which every run claims them. */
  decantChooseRelated(job: CheckedExportAllJob): Promise<{ tables: ChosenTable[]; warnings: string[] }>;
  decantPublishRelated(run: StagedTablesRun): Promise<PublishedRows[]>;
}

/** The export of one of the job's tables, for the steps that a single export has too. A swap serves only one table. */
export function memberJob(job: CheckedExportAllJob, { table, key }: ChosenTable): CheckedExportJob {
  if (/^\.*$|[/*?[{\\]/.test(table)) {
    const message = `The name ${table} would be read as a glob or a path. Leave it out with \`source.exclude\`, and export it by itself.`;
    throw new DecantError('Refused', message, 'source.exclude');
  }
  return {
    ...job,
    source: { dir: `${job.source.dir.replace(/\/$/, '')}/${table}` },
    destination: { ...job.destination, table, key, clearStagingTable: false, noSwap: true },
  };
}
