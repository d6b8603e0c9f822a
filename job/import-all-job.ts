import { z } from 'zod';
import { parseWith, text } from './fields';
import { hiveDestinationSchema } from './hive';
import { icebergNamespaceSchema, withIcebergDefaults } from './iceberg';
import { tableJob } from './import-all-steps';
import { destinationSchema, importJobSchema, parseImportJob } from './import-job';
import { MAX_TABLE_JOB_BYTES, refuseAbove } from './payloads';

const { source, split, destination: _, incremental, ...forEachTable } = importJobSchema.in.shape;

export const importAllJobSchema = z.strictObject({
  source: z
    .strictObject(source.shape)
    .omit({ table: true, columns: true, where: true, query: true })
    .extend({
      tables: z
        .array(text)
        .min(1)
        .optional()
        .describe('The tables and views to import, by name or glob. All by default.'),
      exclude: z
        .array(text)
        .default([])
        .describe('Tables and views to leave out, by name or glob, in their exact case.'),
      excludeColumns: source.shape.excludeColumns.describe('Columns to leave out, each as `table.column`.'),
      mask: source.shape.mask.describe('Columns to mask, each as `table.column`.'),
    }),
  destination: destinationSchema.extend({
    dir: text.optional().describe('The parent of the directories, each of which has the name of its table.'),
    fullRefresh: z.boolean().optional().describe('For one run of a mirror: copy every table again.'),
    hive: hiveDestinationSchema
      .omit({ table: true, storage: true, clearDir: true })
      .optional()
      .describe('Hive tables, each of which has the name of its source.'),
    iceberg: icebergNamespaceSchema.optional().describe('Iceberg tables, each of which has the name of its source.'),
  }),
  split: split.unwrap().pick({ filesPerConnection: true }).prefault({}),
  incremental: incremental
    .refine((given) => !given || given.mode === 'log', {
      path: ['mode'],
      message: 'must be log for all tables. With another mode, import each table by itself',
    })
    .describe('With the mode `log`, the tables are mirrored by one pass over the log.'),
  ...forEachTable,
});

/** An import of every table and view of a database. `parallelism` and `rowsPerSecond` are for all of them together. */
export type ImportAllJob = z.input<typeof importAllJobSchema>;
export type CheckedImportAllJob = z.output<typeof importAllJobSchema>;

export function parseImportAllJob(input: unknown): CheckedImportAllJob {
  const job = parseWith(importAllJobSchema, withIcebergDefaults(input), 'job');
  // A fault that every table would have is reported once, and at once.
  refuseAbove(MAX_TABLE_JOB_BYTES, parseImportJob(tableJob(job, 'table')), "Each table's job", 'InvalidJob');
  // The log brings all tables to one position anyway.
  if (job.incremental) delete job.source.consistent;
  return job;
}
