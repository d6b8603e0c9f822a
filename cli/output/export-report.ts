import type { CheckedExportJob, ExportMode } from '../../job/export-job';
import type { ExportMethod, ExportPlan, ExportResult, RowChanges } from '../../job/export-result';
import { formatBytes, formatCount } from '../../job/units';
import { log } from './log';
import { describeFiles, describePlan, describeTransferred, reportAltered, reportProof } from './report';

/** The counts that each mode can change. */
const CHANGES: Record<ExportMode, (keyof RowChanges)[]> = {
  insert: ['inserted'],
  update: ['updated', 'unmatched'],
  upsert: ['inserted', 'updated'],
  replace: ['inserted', 'deleted'],
  'replace-where': ['inserted', 'deleted'],
  call: [],
};

const METHODS: Record<ExportMethod, string> = {
  swap: 'by one RENAME TABLE',
  transaction: 'in one transaction, from a staging table',
  direct: 'in one transaction, straight from the files',
};

export function reportExport({ destination }: CheckedExportJob, result: ExportResult): void {
  const { rows, bytes, altered, unmatched, previousTable } = result;
  reportAltered(altered);
  reportProof(result);
  if (unmatched > 0)
    log('WARN', `Lines that matched no row, which --update-mode allowinsert would insert: ${formatCount(unmatched)}`);
  log('INFO', describeTransferred(bytes));
  const changes = CHANGES[destination.mode].map((change) => `${result[change]} ${change}`);
  if (changes.length > 0) log('INFO', `Rows of ${destination.table}: ${changes.join(', ')}.`);
  if (previousTable) log('INFO', `The replaced rows are in ${previousTable}. decant rollback brings them back.`);
  // Sqoop's own words, which scripts look for.
  log('INFO', `Exported ${rows} records.`);
}

export function reportExportPlan({ source, destination }: CheckedExportJob, plan: ExportPlan): string {
  const { bytes = 0, files = 0, splitCount } = plan;
  const partition = Object.entries(source.hive?.partition ?? {}).map(([key, value]) => `, ${key}=${value}`);
  const place = source.hbase
    ? `HBase's ${source.hbase.table}`
    : `${source.dir}, ${formatBytes(bytes)} in ${describeFiles(files)}`;
  const input = source.hive
    ? [`Input: Hive's ${source.hive.table}${partition.join('')}, through a scratch table`]
    : [`Input: ${place}`, `Splits: ${splitCount}`];
  const { commitEvery } = destination;
  const method = commitEvery ? `in transactions of at most ${commitEvery} rows` : METHODS[plan.publishMethod];
  return describePlan(plan, [
    ...input,
    `Publish: ${destination.table ?? destination.procedure}, ${destination.mode}, ${method}`,
  ]);
}
