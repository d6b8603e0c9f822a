import type { ImportJob } from '../../job/import-job';
import type { ImportPlan, ImportResult } from '../../job/result';
import { formatCount } from '../../job/units';
import { log } from './log';
import { describeFiles, describePlan, describeTransferred, reportAltered, reportProof } from './report';

const METHODS: Record<ImportPlan['publishMethod'], string> = {
  create: 'a new directory, by one rename',
  swap: 'swapped for the existing directory',
  files: 'file by file, with _SUCCESS last',
  puts: 'row by row, each visible as it arrives',
  direct: "in files of the table's own format",
  convert: 'in files that Hive converts first',
  insert: 'by one transaction in Hive',
};

export function reportImport(result: ImportResult): void {
  const { rows, bytes, files, dir, table, altered, replaced, addedColumns } = result;
  reportAltered(altered);
  reportProof(result);
  const place = dir.startsWith('hbase:') ? dir : `${describeFiles(files)} in ${dir}`;
  log('INFO', `${describeTransferred(bytes)} to ${table ? `the Hive table ${table}` : place}`);
  if (replaced !== undefined) log('INFO', `Old rows replaced by the merge: ${formatCount(replaced)}`);
  if (addedColumns) log('INFO', `New columns since the last load: ${addedColumns.join(', ')}`);
  // Sqoop's own words, which scripts look for.
  log('INFO', `Retrieved ${rows} records.`);
}

/** Sqoop's closing lines, from which scripts cut the next last value. */
export function reportCursor({ incremental }: ImportJob, { rows, lastValue }: ImportResult): void {
  if (!incremental) return;
  if (rows === 0) log('INFO', 'No new rows detected since last import.');
  if (!incremental.oneOff) {
    log('INFO', `Updated data for job: ${incremental.name}`);
    return;
  }
  log('INFO', 'Incremental import complete! To continue from here next time, give these arguments:');
  log('INFO', ` --incremental ${incremental.mode}`);
  log('INFO', `  --check-column ${incremental.column}`);
  log('INFO', `  --last-value ${lastValue ?? 'null'}`);
}

export function reportPlan(plan: ImportPlan): string {
  const { estimatedRows, splitCount, splits, dir, table, publishMethod } = plan;
  const unlisted = splitCount - splits.length;
  return describePlan(plan, [
    `Splits: ${splitCount}, for about ${formatCount(estimatedRows)} rows`,
    ...splits.map((condition) => `  ${condition}`),
    ...(unlisted > 0 ? [`  and ${unlisted} more`] : []),
    ...(table ? describeTable(table) : []),
    `Publish: ${dir}, ${METHODS[publishMethod]}`,
  ]);
}

function describeTable({ name, isNew, replaces, columns }: NonNullable<ImportPlan['table']>): string[] {
  const action = isNew ? 'to be created' : replaces ? 'to be overwritten' : 'to be added to';
  return [`Hive table: ${name}, ${action}`, ...columns.map((column) => `  ${column.name}  ${column.type}`)];
}

/** HBase has no atomic publish, so what a failure says of other destinations would be untrue. */
export function withRowsLeft(message: string): string {
  const reason = message.replace(/ (The destination is as it was|This run has published nothing)\./, '');
  return `${reason}\nAny rows that the run wrote stay in HBase. Running it again completes the table.`;
}
