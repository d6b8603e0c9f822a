import { DecantError } from '../../job/errors';
import type { CheckedExportJob } from '../../job/export-job';
import { type ExportDestination, type TargetTable, writtenColumns } from '../../job/export-steps';
import { findColumn, type TargetProbe } from '../../job/export-target';
import type { HBaseTable, KeyPart } from '../../job/hbase';
import type { Survey } from '../../transfer/export/survey';
import type { Access } from '../access';
import { Gateway, HBASE } from './client/gateway';
import { type ScannedRow, scanRange } from './client/scan';
import { findMissing, readRegions } from './client/schema';

const KEY_FIELD = 'source.hbase.rowKey';
const SAMPLE_ROWS = 100;

/** Probes the target, and makes a split of each region. It changes nothing. */
export async function surveyTable(
  access: Access,
  { source, destination }: CheckedExportJob,
  probe: TargetProbe,
  signal: AbortSignal,
): Promise<Survey> {
  const table = source.hbase as HBaseTable;
  const gateway = new Gateway(access.login(HBASE), signal);
  const missing = await findMissing(gateway, table);
  if (missing) throw new DecantError('NotFound', `${missing}.`, 'source.hbase.table');

  const { target, warnings } = await probe.probe();
  const key = await chooseKey(probe, table, target);
  const sample: ScannedRow[] = [];
  for await (const row of scanRange(gateway, table, { startKey: '', endKey: '' })) {
    if (sample.push(row) === SAMPLE_ROWS) break;
  }
  const qualifiers = [...new Set(sample.flatMap(({ cells }) => [...cells.keys()]))];
  if (sample.length > 0) warnings.push(...compareNames(qualifiers, key, destination, target));

  const pieces = (await readRegions(gateway, table)).map((range, number) => ({
    number,
    region: { ...range, table, key },
  }));
  const splits = target.method === 'direct' ? [pieces] : pieces.map((piece) => [piece]);
  return { target, warnings, splits, files: 0, bytes: 0 };
}

async function chooseKey(probe: TargetProbe, { rowKey }: HBaseTable, target: TargetTable): Promise<KeyPart[]> {
  const refuse = (problem: string): DecantError =>
    new DecantError('InvalidJob', `${problem} Name the columns that the row key holds in \`${KEY_FIELD}\`.`, KEY_FIELD);
  const names = rowKey ?? target.uniqueKeys.find(({ isPrimary }) => isPrimary)?.columns;
  if (!names) throw refuse(`${target.name} has no primary key.`);
  const declared = await probe.readColumns();
  return names.map((name) => {
    const column = findColumn(declared, name)?.column;
    if (!column) throw refuse(`${target.name} has no column ${name}.`);
    return { name: column.name, isText: column.kind === 'text' };
  });
}

/** HBase has no list of its qualifiers, so the first rows stand in for one. Returns warnings. */
function compareNames(
  qualifiers: string[],
  key: KeyPart[],
  { columns }: ExportDestination,
  target: TargetTable,
): string[] {
  const without = (names: string[], others: { name: string }[]): string[] =>
    names.filter((name) => !others.some((other) => other.name.toLowerCase() === name.toLowerCase()));
  const wanted = without(
    writtenColumns(target).map(({ name }) => name),
    key,
  );
  const lacking = without(
    wanted,
    qualifiers.map((name) => ({ name })),
  );
  const extras = columns ? [] : without(qualifiers, [...target.columns, ...key]);
  // That is how a renamed column looks, and its values would all arrive as NULL.
  if (lacking.length > 0 && extras.length > 0) {
    const message =
      `The first rows of the HBase table have no cell for ${lacking.join(', ')}, and ${target.name} has no column for ${extras.join(', ')}. ` +
      'Check the names, or list the columns to export in `destination.columns`.';
    throw new DecantError('InvalidJob', message, 'destination.columns');
  }
  const warnings: string[] = [];
  if (extras.length > 0)
    warnings.push(`These cells are no columns of ${target.name}, and are left out: ${extras.join(', ')}.`);
  if (lacking.length > 0)
    warnings.push(
      `These columns have no cell in the first rows, and are NULL wherever they have none: ${lacking.join(', ')}.`,
    );
  return warnings;
}
