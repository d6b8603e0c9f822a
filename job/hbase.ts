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
