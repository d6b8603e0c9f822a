// The statements by which Hive turns staged text into the rows of a table.

import { randomBytes } from 'node:crypto';
import {
  dynamicKeys,
  EXACT_DIALECT,
  type HiveColumn,
  type HiveLoad,
  type HiveTableName,
  MAX_PARTITIONS,
  rowColumns,
} from '../table-plan';
import { createTemporaryTable, textFormat } from './ddl';
import type { HiveSession } from './session';
import { partitionClause, quoteName, quoteTable, quoteText } from './sql';

/** Any number of dynamic partitions, with one file open at a time, whatever the server's defaults. */
export const INSERT_SETTINGS = {
  'hive.exec.dynamic.partition': 'true',
  'hive.exec.dynamic.partition.mode': 'nonstrict',
  'hive.exec.max.dynamic.partitions': String(MAX_PARTITIONS),
  'hive.exec.max.dynamic.partitions.pernode': String(MAX_PARTITIONS),
  'hive.optimize.sort.dynamic.partition': 'true',
  'hive.optimize.sort.dynamic.partition.threshold': '1',
  'hive.typecheck.on.insert': 'true',
  'hive.stats.column.autogather': 'false',
};

export function scratchName({ database }: HiveTableName, prefix = 'decant_scratch_'): HiveTableName {
  return { database, table: `${prefix}${randomBytes(6).toString('hex')}` };
}

export function nameList(columns: readonly HiveColumn[]): string {
  return columns.map(({ name }) => quoteName(name)).join(', ');
}

/** Shows the staged files at `location` to the session, and gives a query for the rows to write. */
export async function selectStaged(session: HiveSession, load: HiveLoad, location: string): Promise<string> {
  const staged = scratchName(load.name);
  const columns = rowColumns(load).map(({ name, type }) => ({ name, type }));
  await session.run(createTemporaryTable(staged, { columns, keys: [], format: textFormat(EXACT_DIALECT), location }));
  return load.merge ? selectMerged(load, load.merge, staged) : `SELECT ${nameList(columns)} FROM ${quoteTable(staged)}`;
}

/** The newest staged row for each key, and the old rows whose keys have none. */
function selectMerged(
  { name, columns, keys, added }: HiveLoad,
  merge: NonNullable<HiveLoad['merge']>,
  staged: HiveTableName,
): string {
  const names = nameList(columns);
  const oldValues = columns.map(({ name, type }) =>
    added.some((column) => column.name === name) ? `CAST(NULL AS ${type}) AS ${quoteName(name)}` : quoteName(name),
  );
  const inPartition = ['1 = 1', ...keys.map((key) => `${quoteName(key.name)} = ${quoteText(key.value as string)}`)];
  const old = `UNION ALL SELECT ${oldValues.join(', ')}, 0 AS decant_new FROM ${quoteTable(name)} WHERE ${inPartition.join(' AND ')}`;
  const newest = merge.newestBy === undefined ? '' : `, ${quoteName(merge.newestBy)} DESC NULLS LAST`;
  const window = `(PARTITION BY ${merge.key.map(quoteName).join(', ')} ORDER BY decant_new DESC${newest})`;
  return `SELECT ${names} FROM (
    SELECT ${names}, row_number() OVER ${window} AS decant_place, max(decant_new) OVER ${window} AS decant_any_new
    FROM (SELECT ${names}, 1 AS decant_new FROM ${quoteTable(staged)} ${merge.withOld ? old : ''}) every_row
  ) ranked WHERE decant_place = 1 OR decant_any_new = 0`;
}

/** The `INSERT ... SELECT` that follows a `FROM`. */
export function insertInto(table: HiveTableName, load: Pick<HiveLoad, 'columns' | 'keys'>, overwrite: boolean): string {
  const { columns, keys } = load;
  const verb = `INSERT ${overwrite ? 'OVERWRITE' : 'INTO'} TABLE ${quoteTable(table)}`;
  if (dynamicKeys(load).length === 0) {
    const partition = partitionClause(
      keys.map(({ name }) => name),
      keys.map(({ value }) => value as string),
    );
    return `${verb} ${partition} SELECT ${nameList(columns)}`;
  }
  // A fixed key may not follow a dynamic one, so all are dynamic.
  const values = keys.map(({ name, value }) => (value === undefined ? quoteName(name) : quoteText(value)));
  return `${verb} PARTITION (${nameList(keys)}) SELECT ${nameList(columns)}, ${values.join(', ')}`;
}
