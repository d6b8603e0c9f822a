// What a transfer prints at its end, and what a dry run prints.

import type { CheckedExportAllJob } from '../../job/export-all-job';
import type { ExportAllPlan, ExportAllResult } from '../../job/export-all-steps';
import type { CheckedExportJob, ExportMode } from '../../job/export-job';
import type { ExportMethod, ExportPlan, ExportResult, RowChanges } from '../../job/export-result';
import type { ImportAllJob } from '../../job/import-all-job';
import type { ImportAllPlan, ImportAllResult, ImportedTable } from '../../job/import-all-steps';
import type { ImportJob } from '../../job/import-job';
import type { MergePlan, MergeResult } from '../../job/merge-job';
import type { HeldLog, MirrorResult } from '../../job/mirror';
import { describeTally, type Snapshot, type Tally } from '../../job/proof';
import { type Altered, type ImportPlan, type ImportResult, MAX_ALTERED_COLUMNS, type Totals } from '../../job/result';
import { formatBytes, formatCount } from '../../job/units';
import { nameJobFlags } from '../flags/tools';
import { log } from './log';

const IMPORT_METHODS: Record<ImportPlan['publishMethod'], string> = {
  create: 'a new directory, by one rename',
  swap: 'swapped for the existing directory',
  files: 'file by file, with _SUCCESS last',
  puts: 'row by row, each visible as it arrives',
  direct: "in files of the table's own format",
  convert: 'in files that Hive converts first',
  insert: 'by one transaction in Hive',
  snapshot: 'by one commit to the catalog',
};

export function reportImport(job: ImportJob, result: ImportResult): void {
  const { rows, bytes, files, dir, table, replaced, removed, addedColumns } = result;
  reportAltered(result, job.source.table);
  reportProof(result);
  reportBadRows(result);
  const place = dir.startsWith('hbase:') ? dir : `${counted(files, 'file')} in ${dir}`;
  const kind = job.destination.iceberg ? 'Iceberg' : 'Hive';
  log('INFO', `${describeTransferred(bytes)} to ${table ? `the ${kind} table ${table}` : place}`);
  if (replaced !== undefined) log('INFO', `Old rows replaced by the merge: ${formatCount(replaced)}`);
  if (removed !== undefined) log('INFO', `Old rows removed, as the source no longer has them: ${formatCount(removed)}`);
  if (addedColumns) log('INFO', `New columns since the last load: ${addedColumns.join(', ')}`);
  // Sqoop's own words, which scripts look for.
  log('INFO', `Retrieved ${rows} records.`);
  if (result.mirror) reportMirror(result.mirror);
  else reportCursor(job, result);
}

/** Sqoop's closing lines, from which scripts cut the next last value. */
function reportCursor({ incremental }: ImportJob, { rows, badRows, lastValue }: ImportResult): void {
  if (!incremental) return;
  if (rows === 0 && !badRows) log('INFO', 'No new rows detected since last import.');
  if (!incremental.oneOff) {
    if (incremental.name) log('INFO', `Updated data for job: ${incremental.name}`);
    return;
  }
  if (rows === 0 && incremental.lastValue !== undefined) {
    log('INFO', 'Any rows above the given last value are in the destination already, and are not loaded twice.');
  }
  log('INFO', 'Incremental import complete! To continue from here next time, give these arguments:');
  log('INFO', ` --incremental ${incremental.mode}`);
  log('INFO', `  --check-column ${incremental.column}`);
  log('INFO', `  --last-value ${lastValue ?? 'null'}`);
}

function reportMirror({ position, deleted, copiedBecause, held }: MirrorResult): void {
  if (copiedBecause) log('WARN', `The whole table was copied again, because ${copiedBecause}.`);
  log('INFO', `Rows deleted at the source: ${formatCount(deleted)}`);
  log('INFO', `The copy equals the table at log position ${position}`);
  if (held) reportHeld(held);
}

function reportHeld({ name, bytes, dropWith }: HeldLog): void {
  log(
    'INFO',
    `The server keeps ${formatBytes(bytes)} of log for its ${name}, and all that it writes until the next run.`,
  );
  log('INFO', `If this mirror ends, delete its saved job, or else run: ${dropWith}`);
}

export function describeImportPlan(plan: ImportPlan): string {
  const { estimatedRows, splitCount, splits, dir, table, publishMethod } = plan;
  const unlisted = splitCount - splits.length;
  return describePlan(plan, [
    `Splits: ${splitCount}, for about ${formatCount(estimatedRows)} rows`,
    ...splits.map((condition) => `  ${condition}`),
    ...(unlisted > 0 ? [`  and ${unlisted} more`] : []),
    ...(table ? describeTable(publishMethod === 'snapshot' ? 'Iceberg' : 'Hive', table) : []),
    `Publish: ${dir}, ${IMPORT_METHODS[publishMethod]}`,
  ]);
}

function describeTable(kind: string, table: NonNullable<ImportPlan['table']>): string[] {
  const { name, isNew, replaces, columns, location, partitionBy = [] } = table;
  const action = isNew ? 'to be created' : replaces ? 'to be overwritten' : 'to be added to';
  return [
    `${kind} table: ${name}, ${action}`,
    ...columns.map((column) => `  ${column.name}  ${column.type}`),
    ...(partitionBy.length > 0 ? [`Partitioned by: ${partitionBy.join(', ')}`] : []),
    ...(location ? [`Location: ${location}`] : []),
  ];
}

/** HBase has no atomic publish, so what a failure says of other destinations would be untrue. */
export function withRowsLeft(message: string): string {
  const reason = message.replace(/ (The destination is as it was|This run has published nothing)\./, '');
  return `${reason}\nAny rows that the run wrote stay in HBase. Running it again completes the table.`;
}

/** The counts that each mode can change. */
const CHANGES: Record<ExportMode, (keyof RowChanges)[]> = {
  insert: ['inserted'],
  update: ['updated', 'unmatched'],
  upsert: ['inserted', 'updated'],
  replace: ['inserted', 'deleted'],
  'replace-where': ['inserted', 'deleted'],
  call: [],
};

const EXPORT_METHODS: Record<ExportMethod, string> = {
  swap: 'by one RENAME TABLE',
  transaction: 'in one transaction, from a staging table',
  direct: 'in one transaction, straight from the files',
};

export function reportExport({ destination }: CheckedExportJob, result: ExportResult): void {
  const { rows, bytes, unmatched, previousTable } = result;
  reportAltered(result, destination.table);
  reportProof(result);
  reportBadRows(result);
  if (unmatched > 0)
    log('WARN', `Lines that matched no row, which --update-mode allowinsert would insert: ${formatCount(unmatched)}`);
  log('INFO', describeTransferred(bytes));
  const changes = CHANGES[destination.mode].map((change) => `${result[change]} ${change}`);
  if (changes.length > 0) log('INFO', `Rows of ${destination.table}: ${changes.join(', ')}.`);
  if (previousTable) log('INFO', `The replaced rows are in ${previousTable}. decant rollback brings them back.`);
  // Sqoop's own words, which scripts look for.
  log('INFO', `Exported ${rows} records.`);
}

export function describeExportPlan({ source, destination }: CheckedExportJob, plan: ExportPlan): string {
  const { bytes = 0, files = 0, splitCount } = plan;
  const { partition = {} } = source.hive ?? source.iceberg ?? {};
  const filter = Object.entries(partition)
    .map(([key, value]) => `, ${key}=${value}`)
    .join('');
  const name = source.iceberg ? `Iceberg's ${source.iceberg.table}${filter}` : source.dir;
  const place = source.hbase
    ? `HBase's ${source.hbase.table}`
    : `${name}, ${formatBytes(bytes)} in ${counted(files, 'file')}`;
  const input = source.hive
    ? [`Input: Hive's ${source.hive.table}${filter}, through a scratch table`]
    : [`Input: ${place}`, `Splits: ${splitCount}`];
  const { commitEvery } = destination;
  const method = commitEvery ? `in transactions of at most ${commitEvery} rows` : EXPORT_METHODS[plan.publishMethod];
  return describePlan(plan, [
    ...input,
    `Publish: ${destination.table ?? destination.procedure}, ${destination.mode}, ${method}`,
  ]);
}

export function reportExportAll({ destination }: CheckedExportAllJob, result: ExportAllResult): void {
  const { rows, bytes, tables } = result;
  reportAltered(result);
  for (const each of tables) {
    if (each.validated) log('INFO', `${each.table}: Data successfully validated: ${describeTally(each.validated)}`);
    reportBadRows(each, `${each.table}: `);
    const changes = CHANGES[destination.mode].map((change) => `${each[change]} ${change}`);
    log('INFO', `Rows of ${each.table}: ${changes.join(', ')}.`);
  }
  log('INFO', describeTransferred(bytes));
  if (destination.keepPrevious)
    log(
      'INFO',
      `The replaced rows are kept. decant rollback --tables ${tables.map(({ table }) => table)} brings them back.`,
    );
  log('INFO', `Exported ${rows} records.`);
}

export function describeExportAllPlan(
  { destination }: CheckedExportAllJob,
  { tables, warnings }: ExportAllPlan,
): string {
  const width = Math.max(...tables.map(({ table }) => table.length));
  return [
    `Tables: ${tables.length}, parents first`,
    ...tables.map(({ table, columns, bytes = 0, files = 0 }) => {
      const input = `${formatBytes(bytes)} in ${counted(files, 'file')}`;
      return `  ${table.padEnd(width)}  ${input}, for ${columns.map(({ name }) => name).join(', ')}`;
    }),
    `Publish: ${destination.mode}, all in one transaction`,
    ...warnings.map((warning) => `Warning: ${warning}`),
  ].join('\n');
}

export function describeImportAllPlan(job: ImportAllJob, plan: ImportAllPlan, budget: number): string {
  const { tables, estimatedRows, warnings, mirror: { refused = [] } = {} } = plan;
  const width = Math.max(0, ...tables.map(({ table }) => table.length));
  return [
    `Tables: ${tables.length}, for about ${formatCount(estimatedRows)} rows`,
    ...tables.map(({ table, connections }) => `  ${table.padEnd(width)}  -m ${Math.min(connections, budget)}`),
    ...refused.map(({ table, error }) => `Would fail: ${table}: ${nameJobFlags(error, 'import-all-tables', job)}`),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ].join('\n');
}

export function reportImportAll(
  job: ImportAllJob,
  { tables, bytes, altered, alteredColumns, snapshot, mirror }: ImportAllResult,
): void {
  reportAltered({ altered, alteredColumns });
  reportProof({ snapshot });
  for (const outcome of tables) {
    // A line for each table has Sqoop's own words, which scripts look for.
    if ('error' in outcome) log('ERROR', `${outcome.table}: ${nameJobFlags(outcome.error, 'import-all-tables', job)}`);
    else if (outcome.earlier) log('WARN', `${outcome.table}: Not added again: the last, unfinished run imported it.`);
    else reportTable(outcome);
  }
  log('INFO', describeTransferred(bytes));
  const others = tables.some((outcome) => 'error' in outcome) ? ' that did not fail' : '';
  if (mirror?.position) log('INFO', `The copies${others} equal their tables at log position ${mirror.position}`);
  if (mirror?.held) reportHeld(mirror.held);
}

function reportTable({ table, rows, bytes, deleted, copiedBecause, ...setAside }: ImportedTable): void {
  reportBadRows(setAside, `${table}: `);
  if (copiedBecause) log('WARN', `${table}: The whole table was copied again, because ${copiedBecause}.`);
  const gone = deleted ? ` Rows deleted at the source: ${formatCount(deleted)}` : '';
  log('INFO', `${table}: ${formatBytes(bytes)}. Retrieved ${rows} records.${gone}`);
}

export function reportMerge({ rows, bytes, files, replaced, dir }: MergeResult): void {
  log('INFO', `Wrote ${formatCount(rows)} rows, ${formatBytes(bytes)}, to ${counted(files, 'file')} in ${dir}`);
  log('INFO', `Old rows replaced by the merge: ${formatCount(replaced)}`);
}

export function describeMergePlan({ format, columns, key, newerFiles, olderFiles, dir }: MergePlan): string {
  return [
    `Files: ${newerFiles} new and ${olderFiles} old, as ${format}`,
    `Columns: ${columns.join(', ')}`,
    `Key: ${key.join(', ')}`,
    `Publish: ${dir}`,
  ].join('\n');
}

const RULES: Record<keyof Altered, string> = {
  zeroDates: 'Zero dates replaced',
  delimiters: 'Values whose delimiters were dropped or replaced',
  microseconds: "Times cut to milliseconds, to fit Sqoop's types",
  casts: 'Values changed by --map-column-java',
  floatDigits: 'Numbers with more digits than their FLOAT or DOUBLE column keeps',
  rounded: 'Values changed by --round',
  ambiguousTimes: 'Times that do not say which of two repeated hours they are in',
  offsets: 'Times that kept their instant but not their own offset, which --map-column-java NAME=String keeps',
  escapedKeys: 'Row keys with an escaped underscore',
  keyCells: 'Rows with no value but their key, which was stored in cells too',
  emptyStrings: 'Empty values that the database stores as NULL',
  trailingSpaces: 'Values whose trailing spaces a CHAR column does not keep',
};

/** `table` is absent for a query, and for a run of several tables, whose columns name theirs. */
export function reportAltered(
  { altered, alteredColumns }: Pick<Totals, 'altered' | 'alteredColumns'>,
  table?: string,
): void {
  for (const [rule, count] of Object.entries(altered) as [keyof Altered, number][]) {
    const columns = alteredColumns?.[rule]?.map((column) => (table ? `${table}.${column}` : column));
    const place = columns
      ? `${columns.join(', ')}${columns.length === MAX_ALTERED_COLUMNS ? ' and perhaps more' : ''}`
      : table;
    log('WARN', `${RULES[rule]}: ${formatCount(count)}${place ? `, in ${place}` : ''}`);
  }
}

function reportBadRows({ badRows, badRowsFile }: Pick<ImportResult, 'badRows' | 'badRowsFile'>, prefix = ''): void {
  if (badRows)
    log('WARN', `${prefix}Bad rows set aside: ${formatCount(badRows)}${badRowsFile ? `, in ${badRowsFile}` : ''}`);
}

function describeTransferred(bytes: number): string {
  return `Transferred ${formatBytes(bytes)} in ${process.uptime().toFixed(1)} seconds`;
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** A dry run's report: the columns, what is particular to the transfer, and the warnings. */
function describePlan({ columns, warnings }: ImportPlan | ExportPlan, steps: string[]): string {
  const width = Math.max(...columns.map(({ name }) => name.length));
  return [
    'Columns:',
    ...columns.map(({ name, sourceType, unsigned, kind, nullable }) => {
      const sign = unsigned && kind === 'integer' && !sourceType.includes('unsigned') ? ' unsigned' : '';
      return `  ${name.padEnd(width)}  ${sourceType}${sign}${nullable ? '' : ' not null'}`;
    }),
    ...steps,
    ...warnings.map((warning) => `Warning: ${warning}`),
  ].join('\n');
}

function reportProof({ validated, snapshot }: { validated?: Tally; snapshot?: Snapshot }): void {
  if (snapshot) {
    const { connections, binlog } = snapshot;
    const position = binlog ? ` at binlog position ${binlog.file}:${binlog.position}` : '';
    const gtid = binlog?.gtid ? `, GTID ${binlog.gtid}` : '';
    log('INFO', `Read one snapshot on ${counted(connections, 'connection')}${position}${gtid}`);
  }
  // It starts with Sqoop's own words, which scripts look for.
  if (validated) log('INFO', `Data successfully validated: ${describeTally(validated)}`);
}
