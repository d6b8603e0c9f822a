// An export from a Hive table. Histories store what its steps say to each other: add only optional fields.
import { z } from 'zod';
import type { ExportRun } from './export-steps';
import { text } from './fields';
import type { HiveColumn, HiveTableName } from './hive-table';

export const hiveSourceSchema = z.strictObject({
  table: text.describe('A table or a view.'),
  database: text.optional().describe("By default, the one in the worker's Hive URL."),
  partition: z.record(text, text).default({}).describe('Read only the partitions whose keys have these values.'),
});

export type HiveSource = z.output<typeof hiveSourceSchema>;

/** The query whose rows are exported. */
export interface Selection {
  name: HiveTableName;
  /** Each has its type in the scratch table, and the expression that fills it. */
  columns: (HiveColumn & { value: string })[];
  conditions: string[];
}

export interface HiveExportActivities {
  decantProbeHiveSource(run: ExportRun): Promise<{ selection: Selection; warnings: string[] }>;
  /** Has Hive copy the rows into a new scratch table, and gives a `source.dir` for its files. */
  decantFillScratch(run: ExportRun, selection: Selection): Promise<{ dir: string; warnings: string[] }>;
  decantDropScratch(run: ExportRun, selection: Selection): Promise<void>;
}
