// A table has rules of its own, which blocks of rows must not pass by.
import { expect, test } from 'vitest';
import { createEncoder, type TableEncoding } from '../../../formats/create-encoder';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import type { Column } from '../../../job/columns';
import { formatSchema } from '../../../job/format';
import { tableEncoding } from '../../../lake/hive/encode/table-files';
import { EXACT_DIALECT, type TablePlan } from '../../../lake/hive/table-plan';
import { type EncodedRows, rowEncoding } from '../../../lake/iceberg/write/encoding';
import { planFor } from '../iceberg/plans';
import { POSTGRES_TYPES, postgresRows, seed } from './wire-rows';

const format = formatSchema.parse({ type: 'parquet' });
const KINDS = ['boolean', 'integer', 'double', 'date', 'datetime', 'timestamp', 'text', 'binary'];
const HIVE_TYPES = ['boolean', 'smallint', 'double', 'date', 'timestamp', 'timestamp', 'string', 'binary'];

seed(1);
const types = KINDS.flatMap((wanted) => POSTGRES_TYPES.filter(([, kind]) => kind === wanted).slice(0, 1));
const wire = postgresRows(3000, types);
const columns = wire.columns.map((column): Column => (column.kind === 'integer' ? { ...column, bits: 16 } : column));
const encoderOf = (table: TableEncoding) => createEncoder({ format, columns, columnTypes: {}, table });

function hive(changes: Partial<TablePlan> = {}, hiveTypes = HIVE_TYPES, job = format): TableEncoding {
  const table = { columns: hiveTypes.map((type, index) => ({ name: `c${index}`, type })), keys: [] };
  const writing = { route: 'direct', storedAs: 'parquet', format, dialect: EXACT_DIALECT, int96: true };
  return tableEncoding({ ...table, ...writing, slots: [...columns.keys()], ...changes } as TablePlan, job);
}

function iceberg(fields: Record<string, string> = {}, spec: string[] = []): TableEncoding {
  const { plan, job } = planFor(columns, { c1: 'long', ...fields }, { spec, format: { epochZone: '+08:00' } });
  return rowEncoding(plan, job);
}

test.each([
  ['Hive', hive()],
  ['Iceberg', iceberg()],
])('blocks give %s the same file as single rows', (_, table) => {
  const probe = wire.open(new ForwardingSink(encoderOf(table).sink));
  const accepted = wire.rows.filter((row) => {
    try {
      return !probe.push(row);
    } catch {
      return false;
    }
  });
  const [general, quick] = [encoderOf(table), encoderOf(table)];
  const { openBlocks } = quick.sink;
  let opened = 0;
  wire.open(new ForwardingSink(general.sink)).push(Buffer.concat(accepted));
  wire.open(Object.assign(quick.sink, { openBlocks: () => ++opened && openBlocks?.() })).push(Buffer.concat(accepted));
  const [expected, found] = [general, quick].map((encoder) => {
    encoder.finish();
    const described = (encoder.handover as EncodedRows | undefined)?.encoder.describe();
    return { file: encoder.take().toString('hex'), altered: encoder.altered, described };
  });
  expect(opened).toBe(1);
  expect(found).toEqual(expected);
});

test.each([
  ['a Hive column of limited length', hive({}, HIVE_TYPES.with(6, 'varchar(5)'))],
  ['a Hive column that needs a cast', hive({}, HIVE_TYPES.with(1, 'string'))],
  ['a Hive column with no source', hive({}, [...HIVE_TYPES, 'int'])],
  ['Hive columns in another order', hive({ slots: [0, 1, 2, 3, 5, 4, 6, 7] })],
  ["Hive 2's clocks", hive({ oldJavaZone: 'Europe/Berlin' })],
  ['a marker for NULL', hive({}, HIVE_TYPES, formatSchema.parse({ nullText: 'none' }))],
  ['a wall clock that becomes an instant in Iceberg', iceberg({ c4: 'timestamptz' })],
  ['Iceberg partitions', iceberg({}, ['c1'])],
])('%s turns blocks off', (_, table) => {
  expect(encoderOf(table).sink.openBlocks).toBeUndefined();
});
