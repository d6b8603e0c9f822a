import { matchFields } from '../../../formats/typed/names';
import { DecantError } from '../../../job/errors';
import type { CheckedExportJob } from '../../../job/export-job';
import type { TargetColumn } from '../../../job/export-steps';
import type { ProbedTarget, TargetProbe } from '../../../job/export-target';
import type { HiveSource } from '../../../job/hive';
import type { Access } from '../../access';
import { NULL_PARTITION } from '../../partition-names';
import { type ExportSource, namedFields } from '../../source';
import { withHive } from '../client/session';
import { quoteName, quoteText } from '../client/sql';
import { databaseLocation, describeTable, type TableDefinition } from '../client/table';
import { HIVE } from '../client/url';
import { displayName, type HiveColumn, type HiveTableName } from '../table-plan';
import { dropScratchTables, fillScratch, type HiveSelection, placeScratch, SOURCE_FIELD } from './scratch';

/** Hive copies the rows into a scratch table, whose folder is then read by `files`. */
export function hiveSource(files: ExportSource): ExportSource {
  return {
    ...files,
    service: HIVE,
    snapshots: { select: selectRows, take: fillScratch, release: dropScratchTables },
    plan: (access, input, target, signal) =>
      files.plan(access, { ...input, label: `Hive's ${input.job.source.hive?.table}` }, target, signal),
  };
}

async function selectRows(
  access: Access,
  job: CheckedExportJob,
  probe: TargetProbe['probe'],
  signal: AbortSignal,
): Promise<ProbedTarget & { selection: HiveSelection }> {
  const source = job.source.hive as HiveSource;
  const login = access.login(HIVE, SOURCE_FIELD);
  const name = { database: (source.database ?? login.database).toLowerCase(), table: source.table.toLowerCase() };
  const table = await withHive(login, signal, async (session) => {
    await placeScratch(access, await databaseLocation(session, name.database));
    const found = await describeTable(session, name);
    if (!found) {
      const message = `Hive has no table or view ${displayName(name)}. Check \`${SOURCE_FIELD}\`.`;
      throw new DecantError('NotFound', message, SOURCE_FIELD);
    }
    return found;
  });
  const conditions = selectPartitions(name, table, source);

  const all = [...table.columns, ...table.partitionKeys];
  const fields = namedFields(
    all.map((column) => column.name),
    'hive',
  );
  const { target, warnings } = await probe(fields);
  const matched = matchFields(
    target.columns.map((column) => column.name),
    all,
  );
  const columns = target.columns.map((into, index) => selectColumn(name, table, matched[index] as HiveColumn, into));
  return { target, warnings, selection: { name, columns, conditions } };
}

const COMPLEX = /^(array|map|struct|uniontype)</;
/** Hive's Parquet writer keeps these exactly. It shifts old dates and times, which therefore travel as their text. */
const KEPT = /^(boolean|(tiny|small|big)?int|float|double|decimal\(.*|binary)$/;
const TEXTUAL = /^(string|varchar|char)\b/;

/** How a column of the table reaches the scratch table with its values unchanged. */
function selectColumn(
  name: HiveTableName,
  table: TableDefinition,
  column: HiveColumn,
  into: TargetColumn,
): HiveSelection['columns'][number] {
  const { type } = column;
  if (COMPLEX.test(type)) {
    const message =
      `Column ${column.name} of ${displayName(name)} has the type ${type}, which an export cannot carry. Export a ` +
      'view that turns it into text, or leave it out of `destination.columns`.';
    throw new DecantError('InvalidJob', message, 'destination.columns');
  }
  const own = quoteName(column.name);
  const carry = (value: string, carrier: string): HiveSelection['columns'][number] => ({
    name: column.name,
    type: carrier,
    value,
  });
  if (type === 'boolean' && into.kind === 'text') return carry(`lower(CAST(${own} AS string))`, 'string');
  if (KEPT.test(type)) return carry(own, type);

  const text = `CAST(${own} AS string)`;
  const value = table.partitionKeys.includes(column) ? `IF(${isNull(column)}, NULL, ${text})` : text;
  // As a string, bytes that are not UTF-8 would be replaced without a word.
  return carry(`CAST(${value} AS binary)`, 'binary');
}

/** A view has no keys as a rule, and Hive passes a condition on its columns down to those of its tables. */
function selectPartitions(name: HiveTableName, table: TableDefinition, { partition }: HiveSource): string[] {
  const keys = [...table.partitionKeys, ...(table.tableType.endsWith('VIEW') ? table.columns : [])];
  return Object.entries(partition).map(([asked, value]) => {
    const key = keys.find((each) => each.name === asked.toLowerCase());
    if (key) return value === NULL_PARTITION ? isNull(key) : `${quoteName(key.name)} = ${quoteText(value)}`;
    const known = keys.map((each) => each.name).join(', ') || 'none';
    const message = `${displayName(name)} has no partition key ${asked}. Its keys are: ${known}. Check \`source.hive.partition\`.`;
    throw new DecantError('InvalidJob', message, 'source.hive.partition');
  });
}

/** A key of text reads as the name of the NULL partition, and not as NULL. */
function isNull({ name, type }: HiveColumn): string {
  const key = quoteName(name);
  return TEXTUAL.test(type) ? `(${key} IS NULL OR ${key} = ${quoteText(NULL_PARTITION)})` : `${key} IS NULL`;
}
