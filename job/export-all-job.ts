import { z } from 'zod';
import { exportJobSchema } from './export-job';
import { parseWith, text } from './fields';
import { checkTemplates } from './run-date';

const { source: _, destination, ...forEachTable } = exportJobSchema.shape;

export const exportAllJobSchema = z
  .strictObject({
    source: z.strictObject({
      dir: text.describe('The parent of the directories, each of which has the name of its table.'),
      tables: z.array(text).min(1).optional().describe('The directories to export, by name or glob. All by default.'),
      exclude: z.array(text).default([]).describe('Directories to leave out, by name or glob, in their exact case.'),
    }),
    destination: z
      .strictObject(destination.shape)
      .pick({
        database: true,
        schema: true,
        allowEmpty: true,
        keepPrevious: true,
        allowReadOnly: true,
        round: true,
        timeZone: true,
      })
      .extend({
        mode: z
          .enum(['insert', 'upsert', 'replace'])
          .default('insert')
          .describe("An upsert matches rows by each table's primary key."),
      })
      .superRefine((given, context) => {
        for (const field of ['allowEmpty', 'keepPrevious'] as const) {
          if (!given[field] || given.mode === 'replace') continue;
          context.addIssue({ code: 'custom', path: [field], message: `has no meaning in ${given.mode} mode` });
        }
      }),
    ...forEachTable,
  })
  .superRefine(checkTemplates);

/** An export of several tables as one change. `parallelism`, `rowsPerSecond` and `badRows.max` are for all of them together. */
export type ExportAllJob = z.input<typeof exportAllJobSchema>;
export type CheckedExportAllJob = z.output<typeof exportAllJobSchema>;

export function parseExportAllJob(input: unknown): CheckedExportAllJob {
  return parseWith(exportAllJobSchema, input, 'job');
}
