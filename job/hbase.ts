// HBase tables in jobs.
import { z } from 'zod';
import { text } from './fields';

export const hbaseTableSchema = z.strictObject({
  table: z.string().regex(/^(?:\w+:)?\w[\w.-]*$/, 'must be an HBase name, such as item or shop:item'),
  family: z.string().regex(/^(?!\.)[^:/\\\p{Cc}]+$/u, 'must be the name of one column family, with no colon or slash'),
  rowKey: z
    .array(text)
    .min(1)
    .optional()
    .describe('The columns whose values, joined by _, are the row key. The primary key by default.'),
});

export const hbaseDestinationSchema = hbaseTableSchema.extend({
  create: z.boolean().default(false).describe('Create the table or the family, if it is missing.'),
  keyCells: z.boolean().default(false).describe("Store the row key's columns as cells too."),
});

export type HBaseTable = z.output<typeof hbaseTableSchema>;
export type HBaseDestination = z.output<typeof hbaseDestinationSchema>;

interface CellJob {
  destination: { dir?: string; ifExists?: string; hive?: object; hbase?: object };
  format: { type: string };
  incremental?: { mergeKey?: string[] };
}

export function checkHBaseJob({ destination, format, incremental }: CellJob, context: z.RefinementCtx): void {
  if (!destination.hbase) return;
  const conflicts = {
    'destination.dir': destination.dir,
    'destination.hive': destination.hive,
    'destination.ifExists': destination.ifExists !== undefined && destination.ifExists !== 'append',
    'format.type': format.type !== 'text',
    'incremental.mergeKey': incremental?.mergeKey,
  };
  for (const [field, isGiven] of Object.entries(conflicts)) {
    const message = 'cannot be combined with `destination.hbase`, where each row replaces the one with its key';
    if (isGiven) context.addIssue({ code: 'custom', path: field.split('.'), message });
  }
}
