// Other programs' own files. samples/write.py says what they hold.
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, test } from 'vitest';
import type { InputFile } from '../../../formats/decoder';
import type { ColumnKind } from '../../../job/columns';
import { formatSchema } from '../../../job/format';
import { copyTyped } from '../../../transfer/merge/write-merged-file';
import type { Value } from './encode';
import { column, decodeFile, encodeFile, inputFile, UTC, written } from './typed';

const sample = (name: string) => inputFile(join(__dirname, 'samples', name));
const valuesOf = async (file: InputFile, name: string, kind: ColumnKind, format?: object) =>
  (await decodeFile(file, [column(name, kind)], format)).rows.flat();

const LISTS = ['[[1,null],[],null]', null, '[[2,2,2,2,2]]'];
const SHANGHAI = { epochZone: 'Asia/Shanghai' };

test.each<[string, string, ColumnKind, Value[], object?]>([
  ['arrow.parquet', 'half', 'double', [0.0999755859375, -65504, null]],
  ['arrow.parquet', 'half', 'float', [0.0999755859375, -65504, null]],
  ['arrow.parquet', 'id', 'text', ['00000000-0000-0000-0000-0000000000ff', null, null]],
  ['arrow.parquet', 'seconds', 'time', ['00:01:30', '-01:00:00', null], UTC],
  ['arrow.parquet', 'seconds', 'integer', [90, -3600, null]],
  ['arrow.parquet', 'millis', 'time', ['00:00:00.090000', null, null]],
  ['arrow.parquet', 'nanos', 'time', ['00:01:30', null, null]],
  ['arrow.parquet', 'empty', 'text', [null, null, null]],
  ['arrow.parquet', 'lists', 'text', LISTS],
  ['polars.parquet', 'millis', 'time', ['00:00:00.090000', null, null]],
  ['polars.parquet', 'nanos', 'time', ['00:01:30', null, null]],
  ['polars.parquet', 'lists', 'text', LISTS],
  ['arrow-int96.parquet', 'clock', 'text', ['1969-12-31 23:59:58.5', '2024-03-09 10:00:00.123456789']],
  ['arrow-int96.parquet', 'instant', 'text', ['1970-01-01 07:59:58.5', '2024-03-09 18:00:00.123456789'], SHANGHAI],
  ['fastavro.avro', 'n', 'text', ['1', '9223372036854775807', '0.5', '12345678901234567890.12', null]],
  ['spark-lz4.parquet', 'long', 'text', ['ab'.repeat(200_000)]],
])('%s: %s into a column of kind %s', async (name, field, kind, values, format) => {
  expect(await valuesOf(sample(name), field, kind, format)).toEqual(values);
});

test.each(['spark-julian-dates.parquet', 'spark-julian-int96.parquet'])(
  '%s has a calendar for each type',
  async (name) => {
    const columns = [
      column('day', 'date'),
      column('old', 'datetime'),
      column('clock', 'datetime'),
      column('nested', 'text'),
    ];
    expect((await decodeFile(sample(name), columns, UTC)).rows).toEqual([
      ['1000-01-01', '1000-01-01 01:02:03', '1000-01-01 01:02:03', '[{"a":1,"b":{"k":[2,null]}}]'],
    ]);
  },
);

test("Spark 3.0's INT96 is Julian, and its dates are not", async () => {
  const options = "WRITE_TIMESTAMP_AS_INT96 true, KV_METADATA {'org.apache.spark.version': '3.0.3'}";
  const file = await written("SELECT '1000-01-06'::TIMESTAMP AS old, '1000-01-06'::DATE AS day", options);
  const { rows } = await decodeFile(file, [column('old', 'date'), column('day', 'date')], UTC);
  expect(rows).toEqual([['1000-01-01', '1000-01-06']]);
});

test("an INT96 needs a zone, unless it is Impala's wall clock", async () => {
  const layout = {
    name: 't',
    fields: [{ name: 'c', stored: { type: 'timestamp', unit: 'int96', instant: true } as const }],
  };
  const { bytes } = await encodeFile({ type: 'parquet' }, [column('c', 'datetime')], [['2024-03-09 10:00:00']], {
    layout,
  });
  await expect(valuesOf(inputFile(bytes), 'c', 'timestamp')).rejects.toThrow('`format.epochZone`');
  bytes.write('impala', bytes.lastIndexOf('decant version'));
  expect(await valuesOf(inputFile(bytes), 'c', 'datetime')).toEqual(['2024-03-09 10:00:00']);
});

test('a map with a key twice is refused', async () => {
  const bytes = parquetWriteBuffer({
    columnData: [
      {
        name: 'c',
        data: [
          [
            { key: 1, value: 2 },
            { key: 1, value: 3 },
          ],
        ],
      },
    ],
    schema: [
      { name: 'r', num_children: 1 },
      { name: 'c', repetition_type: 'REQUIRED', converted_type: 'MAP', num_children: 1 },
      { name: 'key_value', repetition_type: 'REPEATED', num_children: 2 },
      { name: 'key', type: 'INT32', repetition_type: 'REQUIRED' },
      { name: 'value', type: 'INT32', repetition_type: 'REQUIRED' },
    ],
  });
  await expect(valuesOf(inputFile(Buffer.from(bytes)), 'c', 'text')).rejects.toThrow('the key "1" twice');
});

describe('a plain integer in a column of times', () => {
  const COLUMNS = [column('day', 'date'), column('at', 'datetime'), column('clock', 'time')];
  const ROWS = [['2024-03-09', '2024-03-09 10:00:00.500000', '07:08:09']];

  test.each(['parquet', 'avro'])("is milliseconds in Sqoop's %s, and in a merge's copy of it", async (type) => {
    const file = sample(`sqoop.${type}`);
    expect((await decodeFile(file, COLUMNS, SHANGHAI)).rows).toEqual(ROWS);
    await expect(valuesOf(file, 'at', 'timestamp')).rejects.toThrow('`format.epochZone`');

    const copy = await buffer(
      copyTyped([{ file, superseded: (async function* () {})() }], formatSchema.parse({ type })),
    );
    expect((await decodeFile(inputFile(copy), COLUMNS, SHANGHAI)).rows).toEqual(ROWS);
  });

  test.each(['parquet', 'avro'])("is milliseconds in Decant's %s only with Sqoop's types", async (type) => {
    const { bytes: exact } = await encodeFile(
      { type, ...UTC },
      [column('at', 'integer', { bits: 64 })],
      [[1709978400]],
    );
    await expect(valuesOf(inputFile(exact), 'at', 'datetime', UTC)).rejects.toThrow('`format.epochUnit`');

    // Files that lack the note are known by their zone.
    const { bytes } = await encodeFile({ type, types: 'sqoop' }, COLUMNS, ROWS);
    bytes.write('absent', bytes.indexOf('decant.types'));
    expect((await decodeFile(inputFile(bytes), COLUMNS)).rows).toEqual(ROWS);
  });

  test.each<[string, string, ColumnKind, Value]>([
    ['1709978400::BIGINT', 'seconds', 'datetime', '2024-03-09 18:00:00'],
    ['1709978400::INT', 'seconds', 'datetime', '2024-03-09 18:00:00'],
    ['1709978400500', 'millis', 'datetime', '2024-03-09 18:00:00.500000'],
    ['1709913600000000', 'micros', 'date', '2024-03-09'],
    ['90000000000', 'nanos', 'time', '00:01:30'],
    ['0::BIGINT', 'sqoop', 'time', '08:00:00'],
  ])('%s counts %s, if the job says so', async (sql, epochUnit, kind, value) => {
    const file = await written(`SELECT ${sql} AS c`);
    expect(await valuesOf(file, 'c', kind, { ...SHANGHAI, epochUnit })).toEqual([value]);
    await expect(valuesOf(file, 'c', kind, SHANGHAI)).rejects.toThrow(
      sql.endsWith(':INT') ? 'not a date' : '`format.epochUnit`',
    );
  });

  test("is not taken for Sqoop's on the job's word where it looks like seconds", async () => {
    const reading = valuesOf(await written('SELECT 1709978400::BIGINT AS c'), 'c', 'datetime', {
      ...UTC,
      epochUnit: 'sqoop',
    });
    await expect(reading).rejects.toThrow('looks like seconds');
  });

  test.each(['parquet', 'avro'])("is told from the times beside it, in %s with Sqoop's types", async (type) => {
    const stored = [column('at', 'datetime'), column('n', 'integer', { bits: 64 })];
    const { bytes } = await encodeFile({ type, types: 'sqoop' }, stored, [['1970-01-20 00:00:00', 1709978400]]);
    const copy = await buffer(
      copyTyped([{ file: inputFile(bytes), superseded: (async function* () {})() }], formatSchema.parse({ type })),
    );
    for (const file of [inputFile(bytes), inputFile(copy)]) {
      expect(await valuesOf(file, 'at', 'datetime')).toEqual(['1970-01-20 00:00:00']);
      await expect(valuesOf(file, 'n', 'datetime')).rejects.toThrow('looks like seconds');
      const { rows } = await decodeFile(file, [stored[0], column('n', 'datetime')], { epochUnit: 'seconds' });
      expect(rows).toEqual([['1970-01-20 00:00:00', '2024-03-09 10:00:00']]);
    }
  });

  test('is doubted where Sqoop says that it was a BIGINT', async () => {
    const schema = JSON.stringify({
      fields: [
        { name: 'a', sqlType: '-5' },
        { name: 'b', sqlType: '-5' },
      ],
    });
    const file = await written(
      'SELECT 1709978400::BIGINT a, a * 1000 b',
      `KV_METADATA {'parquet.avro.schema': '${schema}'}`,
    );
    await expect(valuesOf(file, 'a', 'datetime', UTC)).rejects.toThrow('looks like seconds');
    expect(await valuesOf(file, 'b', 'datetime', UTC)).toEqual(['2024-03-09 10:00:00']);
  });

  test("is no date where it is Arrow's duration", async () => {
    await expect(valuesOf(sample('arrow.parquet'), 'millis', 'datetime', UTC)).rejects.toThrow('a length of time');
  });
});
