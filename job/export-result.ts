import type { Column } from './columns';
import type { Tally } from './proof';
import type { Totals } from './result';

/** One `RENAME TABLE`; one transaction from a staging table; or one transaction straight from the files. */
export type ExportMethod = 'swap' | 'transaction' | 'direct';

/** What a publish did to the table. */
export interface RowChanges {
  inserted: number;
  /** Rows of the table that a line's key matched, whether or not their values differed. */
  updated: number;
  /** Lines whose key matched no row, in update mode. */
  unmatched: number;
  /** Lines that gave way to a later one with the same key. */
  overridden?: number;
  deleted: number;
}

/** `rows` and `bytes` are those of the input. */
export interface ExportResult extends Totals, RowChanges {
  workflowId: string;
  publishMethod: ExportMethod;
  /** Holds the replaced rows, for a rollback. */
  previousTable?: string;
  /** The URL of the file of the rows that were set aside, if any were. */
  badRowsFile?: string;
  /** What the input holds and the staging table gave back. */
  validated?: Tally;
  warnings: string[];
}

/** What an export would do. */
export interface ExportPlan {
  columns: Column[];
  /** These three are unknown for a Hive table, until Hive has read it. */
  files?: number;
  bytes?: number;
  splitCount?: number;
  publishMethod: ExportMethod;
  warnings: string[];
}
