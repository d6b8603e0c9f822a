import { z } from 'zod';
import { text } from './fields';
import { hiveTypeSchema } from './hive-table';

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

interface TableJob {
  destination: { dir?: string; ifExists?: string; fullRefresh?: boolean; hive?: HiveDestination; hbase?: object };
  format: { type: string };
  incremental?: object;
}

export function checkHiveJob({ destination, format, incremental }: TableJob, context: z.RefinementCtx): void {
  const refuse = (field: string, message: string): void =>
    context.addIssue({ code: 'custom', path: field.split('.'), message });
  const { hive } = destination;
  if (!hive) {
    if (destination.dir === undefined && !destination.hbase) {
      refuse('destination.dir', 'or `destination.hive` or `destination.hbase` is required');
    }
    return;
  }
  if (format.type === 'avro') {
    refuse('format.type', 'cannot be avro in Hive. A table that is already stored as Avro is loaded without it');
  }
  if (!incremental) return;
  if (hive.create === 'afresh') {
    refuse('destination.hive.create', 'would drop the rows that earlier runs of an incremental load delivered');
  }
  if (hive.clearDir !== undefined) refuse('destination.hive.clearDir', 'cannot be combined with an incremental load');
  if (destination.ifExists === 'replace' && !destination.fullRefresh && Object.keys(hive.partition).length === 0) {
    refuse(
      'destination.hive.partition',
      "is needed to overwrite in an incremental load, or the table's history would go",
    );
  }
}

export interface StorageClauses {
  /** CLUSTERED BY, ROW FORMAT and STORED AS. */
  format: string;
  location?: string;
  /** What stands between the parentheses of TBLPROPERTIES. */
  properties?: string;
  transactional: boolean;
}

export function splitStorage(storage = ''): StorageClauses {
  const whole = storage.trim().replace(/;$/, '');
  const properties = /\bTBLPROPERTIES\s*\((.*)\)\s*$/is.exec(whole);
  const rest = whole.slice(0, properties?.index);
  const location = /\bLOCATION\s*(['"])(.*)\1\s*$/is.exec(rest);
  return {
    format: rest.slice(0, location?.index).trim(),
    location: location?.[2],
    properties: properties?.[1],
    transactional: /['"]transactional['"]\s*=\s*['"]true['"]/i.test(properties?.[1] ?? ''),
  };
}
