// Hive tables in jobs, and the steps of an export from one.
import { z } from 'zod';
import type { ExportRun } from './export-steps';
import { text } from './fields';

const hiveTypeSchema = z
  .string()
  .regex(/^[a-z ]+(?:\(\s*\d+\s*(?:,\s*\d+\s*)?\))?$/i, 'must be a Hive type such as STRING or DECIMAL(10,2)');

export const hiveDestinationSchema = z.strictObject({
  table: text.refine((name) => !name.includes('/'), { error: ({ input }) => `cannot be ${input}, which has a slash` }),
  database: text.optional().describe("By default, the one in the worker's Hive URL."),
  partition: z
    .record(text, text)
    .default({})
    .describe("Fixed values of partition keys. The table's other keys take theirs from the source's columns."),
  create: z
    .enum(['ifMissing', 'never', 'afresh'])
    .default('ifMissing')
    .describe('`afresh` drops a table of the same name, once the new data is whole.'),
  partitionBy: z.array(text).default([]).describe("For a new table: source columns that follow `partition`'s keys."),
  columnTypes: z.record(text, hiveTypeSchema).default({}).describe("For new columns: Hive's types, by source name."),
  storage: text.optional().describe('For a new table: the end of its CREATE TABLE, such as STORED AS ORC.'),
  addColumns: z.boolean().default(false).describe('Add the source columns that the table lacks.'),
  byPosition: z.boolean().default(false).describe('Match columns by position, if names differ and the counts agree.'),
  clearDir: text.optional().describe('A scratch directory to delete once the load is published.'),
});

export type HiveDestination = z.output<typeof hiveDestinationSchema>;

export const hiveSourceSchema = z.strictObject({
  table: text.describe('A table or a view.'),
  database: text.optional().describe("By default, the one in the worker's Hive URL."),
  partition: z.record(text, text).default({}).describe('Read only the partitions whose keys have these values.'),
});

export type HiveSource = z.output<typeof hiveSourceSchema>;

/** What a snapshot is taken of. Histories store it, and only its source looks inside. */
export type Selection = object;

export interface HiveExportActivities {
  decantProbeHiveSource(run: ExportRun): Promise<{ selection: Selection; warnings: string[] }>;
  /** Has Hive copy the rows into a new scratch table, and gives a `source.dir` for its files. */
  decantFillScratch(run: ExportRun, selection: Selection): Promise<{ dir: string; warnings: string[] }>;
  decantDropScratch(run: ExportRun, selection: Selection): Promise<void>;
}
