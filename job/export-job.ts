import { z } from 'zod';
import { backOff } from './back-off';
import { badRows } from './bad-rows';
import { database, limits, parseWith, schema, tableHints, text, validate } from './fields';
import { inputFormatSchema } from './format';
import { hbaseTableSchema } from './hbase';
import { hiveSourceSchema } from './hive';
import { icebergSourceSchema } from './iceberg';
import { checkTemplates, runDateFields } from './run-date';

const MODES = ['insert', 'update', 'upsert', 'replace', 'replace-where', 'call'] as const;

export type ExportMode = (typeof MODES)[number];

/** The modes that need each field, and those that only allow it. */
const FIELD_MODES: Record<string, { needs: ExportMode[]; allows?: ExportMode[] }> = {
  table: { needs: ['insert', 'update', 'upsert', 'replace', 'replace-where'] },
  procedure: { needs: ['call'] },
  key: { needs: ['update', 'upsert'] },
  where: { needs: ['replace-where'] },
  stagingTable: { needs: [], allows: ['insert', 'update', 'upsert', 'replace', 'replace-where'] },
  allowEmpty: { needs: [], allows: ['replace', 'replace-where'] },
  keepPrevious: { needs: [], allows: ['replace'] },
  noSwap: { needs: [], allows: ['replace', 'replace-where'] },
};

const destinationSchema = z
  .strictObject({
    database,
    schema,
    mode: z.enum(MODES).default('insert'),
    table: text.optional(),
    procedure: text.optional().describe('Called once for each row.'),
    columns: z.array(text).min(1).optional().describe("What each field is, in order. The table's columns by default."),
    key: z.array(text).min(1).optional().describe('The columns by which a line finds the rows that it updates.'),
    where: text.optional().describe('An SQL condition: the slice of the table that is replaced.'),
    stagingTable: text.optional().describe('An existing, empty table to stage in. Decant makes its own by default.'),
    clearStagingTable: z.boolean().default(false).describe('Empty `stagingTable` first.'),
    allowEmpty: z.boolean().default(false).describe('Let an input with no rows empty the table.'),
    keepPrevious: z.boolean().default(false).describe('Keep the replaced rows, for a rollback.'),
    noSwap: z.boolean().optional().describe('Replace the rows in a transaction, and never by a swap of tables.'),
    commitEvery: z.int().min(1).optional().describe('Publish in transactions of at most this many rows.'),
    allowReadOnly: z.boolean().optional().describe("Write to a read-only server, as an administrator's account can."),
    round: z.boolean().optional().describe("Round digits beyond a column's scale, half away from zero."),
    tableHints,
    identityInsert: z.boolean().optional().describe("Write the input's values to SQL Server's identity column."),
    timeZone: text
      .optional()
      .describe(
        "The zone in which TIMESTAMP values are written. By default, that of the import which wrote the files, or the server's.",
      ),
  })
  .superRefine((destination, context) => {
    const refuse = (field: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [field], message });
    const { mode, table, stagingTable, clearStagingTable, noSwap, keepPrevious, commitEvery } = destination;
    for (const [field, { needs, allows = [] }] of Object.entries(FIELD_MODES)) {
      const given = Boolean(destination[field as keyof typeof destination]);
      if (!given && needs.includes(mode)) refuse(field, `is required in ${mode} mode`);
      if (given && ![...needs, ...allows].includes(mode)) refuse(field, `has no meaning in ${mode} mode`);
    }
    if (clearStagingTable && !stagingTable) refuse('clearStagingTable', 'needs `destination.stagingTable`');
    if (stagingTable && stagingTable.toLowerCase() === table?.toLowerCase()) {
      refuse('stagingTable', 'must differ from `destination.table`');
    }
    if (noSwap && keepPrevious) refuse('noSwap', 'rules out `destination.keepPrevious`, which needs a swap');
    if (commitEvery && (mode === 'replace' || mode === 'replace-where')) {
      const risk = 'a failure would leave neither the old rows nor the new';
      refuse('commitEvery', `cannot go with \`destination.mode: ${mode}\`, since ${risk}`);
    }
    if (commitEvery && stagingTable) {
      refuse('commitEvery', 'cannot go with `destination.stagingTable`, which does not keep the order of the rows');
    }
  });

export const exportJobSchema = z
  .strictObject({
    source: z
      .strictObject({
        dir: text.optional().describe('A directory, a file or a glob.'),
        hive: hiveSourceSchema.optional(),
        hbase: hbaseTableSchema.optional(),
        iceberg: icebergSourceSchema.optional(),
      })
      .refine(
        (source) => Object.values(source).filter(Boolean).length === 1,
        'needs just one of `source.dir`, `source.hive`, `source.hbase` and `source.iceberg`',
      ),
    destination: destinationSchema,
    format: inputFormatSchema.prefault({}),
    validate,
    badRows,
    ...runDateFields,
    ...limits,
    backOff,
  })
  .refine(({ source, format }) => !((source.hive || source.iceberg) && format.header), {
    path: ['format', 'header'],
    error: 'has no meaning for a Hive table or an Iceberg table',
  })
  .refine(({ badRows, destination }) => !(badRows?.max && destination.stagingTable), {
    path: ['badRows', 'max'],
    error:
      'cannot go with `destination.stagingTable`, which does not record lines. Leave that out: Decant makes its own',
  })
  .superRefine(checkTemplates);

/** An export as people write it. */
export type ExportJob = z.input<typeof exportJobSchema>;
/** An export that has been checked, with every default filled in. */
export type CheckedExportJob = z.output<typeof exportJobSchema>;

export function parseExportJob(input: unknown): CheckedExportJob {
  const job = parseWith(exportJobSchema, input, 'job');
  // Hive's copy of a table no longer shows that Sqoop wrote its times.
  return job.source.hive ? { ...job, format: { ...job.format, epochUnit: job.format.epochUnit ?? 'sqoop' } } : job;
}
