import { z } from 'zod';
import { backOff } from './back-off';
import { badRows } from './bad-rows';
import { database, limits, parseWith, schema, tableHints, text, validate } from './fields';
import { formatSchema } from './format';
import { hbaseDestinationSchema } from './hbase';
import { hiveDestinationSchema } from './hive';
import { icebergDestinationSchema, withIcebergDefaults } from './iceberg';
import { incrementalSchema } from './incremental';
import { checkTemplates, runDateFields, templatedFields } from './run-date';

export const MAX_SPLITS = 100_000;

const sourceSchema = z
  .strictObject({
    database,
    schema,
    table: text.optional().describe('A table or view.'),
    columns: z.array(text).min(1).optional().describe('The columns to read, in order. All of them by default.'),
    excludeColumns: z.array(text).min(1).optional().describe("The table's columns to leave out."),
    mask: z
      .record(text, z.enum(['hmac']))
      .optional()
      .describe("Columns whose values are replaced by their HMAC-SHA256, with the worker's key."),
    where: text.optional().describe("An SQL condition on the table's rows."),
    query: text.optional().describe("A SELECT, with $CONDITIONS where each split's range belongs."),
    timeZone: text.optional().describe("The zone in which TIMESTAMP values are read. The server's by default."),
    isolation: z.enum(['read-committed', 'read-uncommitted']).default('read-committed'),
    consistent: z.boolean().optional().describe('Read all splits from one snapshot.'),
    allowRowSecurity: z.boolean().optional().describe('Import only the rows that row security lets the account see.'),
    fetchSize: z
      .int32()
      .positive()
      .optional()
      .describe('Rows that a JDBC driver fetches at once. By default it follows their size.'),
    tableHints,
    timesAsText: z.boolean().optional().describe("Write dates and times as the JDBC driver's strings."),
  })
  .superRefine((source, context) => {
    const refuse = (field: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [field], message });
    if (source.consistent && source.isolation === 'read-uncommitted') {
      refuse('consistent', 'cannot be combined with `source.isolation: read-uncommitted`');
    }
    if (source.columns && source.excludeColumns) refuse('excludeColumns', 'cannot be combined with `source.columns`');
    if (source.query === undefined) {
      if (source.table === undefined) refuse('table', 'or `source.query` is required');
      return;
    }
    for (const field of ['table', 'columns', 'excludeColumns', 'where'] as const) {
      if (source[field] !== undefined) refuse(field, 'cannot be combined with `source.query`');
    }
    if (!source.query.includes('$CONDITIONS')) {
      refuse('query', "must contain $CONDITIONS. In a shell's double quotes, write \\$CONDITIONS");
    }
  });

const splitSchema = z.strictObject({
  by: text.optional().describe('A column or an SQL expression. The primary key by default.'),
  boundaryQuery: text.optional().describe('Gives the lowest and highest split value to import, as one row.'),
  maxKeyRange: z.int().positive().optional().describe('The widest range of one split; in seconds for a time.'),
  filesPerConnection: z.int().positive().max(MAX_SPLITS).default(1),
});

export const destinationSchema = z.strictObject({
  dir: text.describe('A file://, hdfs://, webhdfs:// or swebhdfs:// URL, or a path on the default file system.'),
  ifExists: z
    .enum(['fail', 'replace', 'append'])
    .optional()
    .describe('`append` for an incremental load that appends or merges, and otherwise `fail`, by default.'),
  filePrefix: z
    .string()
    .regex(/^[A-Za-z0-9][\w.=-]*$/, 'must be a plain file name that starts with a letter or digit')
    .default('part'),
  successFile: z.boolean().default(true).describe('Mark the whole directory with an empty _SUCCESS.'),
  replication: z.int().positive().optional().describe("HDFS only. The cluster's by default."),
  blockSize: z.int().positive().optional().describe("HDFS only, in bytes. The cluster's by default."),
});

const CASTS = ['text', 'int32', 'int64', 'float', 'double', 'boolean', 'decimal', 'date', 'time', 'datetime'] as const;

const fieldsSchema = z.strictObject({
  source: sourceSchema,
  destination: destinationSchema.extend({
    dir: destinationSchema.shape.dir.optional(),
    fullRefresh: z
      .boolean()
      .optional()
      .describe(
        'For one run of an incremental load: replace its rows with the whole source. Rows of other sources go only with `ifExists: replace`.',
      ),
    hive: hiveDestinationSchema
      .optional()
      .describe("A Hive table, to which rows are appended by default. `dir` is then a new external table's folder."),
    hbase: hbaseDestinationSchema
      .optional()
      .describe('An HBase table, in which each row replaces the one with its key.'),
    iceberg: icebergDestinationSchema
      .optional()
      .describe("An Iceberg table, to which rows are appended by default. `dir` is then a new table's location."),
  }),
  format: formatSchema.prefault({}),
  columnTypes: z.record(z.string(), z.enum(CASTS)).default({}).describe('Columns to write as another type.'),
  split: splitSchema.prefault({}),
  incremental: incrementalSchema.optional(),
  validate,
  badRows,
  ...runDateFields,
  ...limits,
  backOff,
});

type Fields = z.output<typeof fieldsSchema>;
type Refuse = (field: string, message: string) => void;

export const importJobSchema = fieldsSchema
  .superRefine(checkTemplates)
  .superRefine((job, context) => {
    const refuse: Refuse = (field, message) => context.addIssue({ code: 'custom', path: field.split('.'), message });
    for (const check of [checkIceberg, checkHive, checkHBase, checkMirror, checkDestination]) check(job, refuse);
  })
  .transform((job) => {
    const { destination, incremental } = job;
    const isTable = destination.hive || destination.hbase || destination.iceberg;
    const adds = isTable || (incremental && incremental.mode !== 'lastmodified') || incremental?.mergeKey;
    const ifExists = destination.ifExists ?? (adds ? 'append' : 'fail');
    return { ...job, destination: { ...destination, ifExists } };
  });

/** An import as people write it. */
export type ImportJob = z.input<typeof importJobSchema>;
/** An import that has been checked, with every default filled in. */
export type CheckedImportJob = z.output<typeof importJobSchema>;
export type Cast = (typeof CASTS)[number];

export function parseImportJob(input: unknown): CheckedImportJob {
  return parseWith(importJobSchema, withIcebergDefaults(input), 'job');
}

function checkIceberg({ destination, format, incremental }: Fields, refuse: Refuse): void {
  if (!destination.iceberg) return;
  if (incremental && /[{@]\{/.test(destination.iceberg.table)) {
    const risk = "since each date's table would start from the beginning. Partition one table by day instead";
    refuse('destination.iceberg.table', `cannot hold a run date in an incremental load, ${risk}`);
  }
  for (const other of ['hive', 'hbase'] as const) {
    if (destination[other]) refuse(`destination.${other}`, 'cannot be combined with `destination.iceberg`');
  }
  if (format.type !== 'parquet') refuse('format.type', 'must be parquet in Iceberg');
  else if (format.types === 'sqoop') refuse('format.types', 'cannot be used in Iceberg, whose columns have true types');
}

function checkHive({ destination, format, incremental }: Fields, refuse: Refuse): void {
  const { hive } = destination;
  if (!hive) return;
  if (format.type === 'avro') {
    refuse('format.type', 'cannot be avro in Hive. A table that is already stored as Avro is loaded without it');
  }
  if (!incremental) return;
  if (hive.create === 'afresh') {
    refuse('destination.hive.create', 'would drop the rows that earlier runs of an incremental load delivered');
  }
  if (hive.clearDir !== undefined) refuse('destination.hive.clearDir', 'cannot be combined with an incremental load');
  if (destination.ifExists !== 'replace' || destination.fullRefresh) return;
  if (incremental.mode === 'log') {
    refuse('destination.ifExists', 'cannot be `replace` in a mirror, except with `destination.fullRefresh`');
  } else if (Object.keys(hive.partition).length === 0) {
    refuse(
      'destination.hive.partition',
      "is needed to overwrite in an incremental load, or the table's history would go",
    );
  }
}

function checkHBase({ source, destination, format, incremental, validate }: Fields, refuse: Refuse): void {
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
    if (isGiven) refuse(field, message);
  }
  if (validate) refuse('validate', 'cannot be used with `destination.hbase`, which has no staged files');
  if (source.consistent) {
    const risk = 'rows of a snapshot that was lost would stay';
    refuse('source.consistent', `cannot be used with \`destination.hbase\`, where ${risk}`);
  }
}

function checkMirror(job: Fields, refuse: Refuse): void {
  const { source, destination, split, incremental } = job;
  if (incremental?.mode !== 'log') return;
  const conflicts = {
    'source.query': source.query !== undefined,
    'source.where': source.where !== undefined,
    'source.allowRowSecurity': source.allowRowSecurity,
    'split.boundaryQuery': split.boundaryQuery !== undefined,
    'source.isolation': source.isolation === 'read-uncommitted',
    'destination.hbase': destination.hbase,
    'badRows.max': job.badRows?.max,
  };
  for (const field of templatedFields(job))
    refuse(field, 'cannot hold a run date in a mirror, which follows one table');
  for (const [field, isGiven] of Object.entries(conflicts)) {
    const message = 'cannot be combined with `incremental.mode: log`, which mirrors all the committed rows of a table';
    if (isGiven) refuse(field, field === 'destination.hbase' ? 'cannot hold a mirror of the log' : message);
  }
}

function checkDestination({ destination, incremental, badRows }: Fields, refuse: Refuse): void {
  if (badRows?.max && incremental?.deleteMissing) {
    const risk = 'which would miss a row that was set aside, and read the whole source again at each run';
    refuse('badRows.max', `cannot be combined with \`incremental.deleteMissing\`, ${risk}`);
  }
  const { dir, hive, hbase, iceberg, fullRefresh, ifExists } = destination;
  if (dir === undefined && !hive && !hbase && !iceberg) {
    refuse('destination.dir', 'or `destination.hive`, `destination.hbase` or `destination.iceberg` is required');
  }
  if (fullRefresh && (!incremental || hbase)) {
    refuse('destination.fullRefresh', 'needs `incremental.mode`, and a directory or a table of Hive or Iceberg');
  }
  if (incremental && !hive && !fullRefresh && ifExists === 'replace') {
    const risk = 'would lose the rows of earlier runs';
    refuse('destination.ifExists', `cannot be \`replace\` in an incremental load, which ${risk}`);
  }
}
