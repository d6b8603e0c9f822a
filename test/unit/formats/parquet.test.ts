import { join } from 'node:path';
import fc from 'fast-check';
import { ByteWriter } from 'hyparquet-writer';
import { serializeTCompactProtocol } from 'hyparquet-writer/src/thrift.js';
import { describe, expect, test } from 'vitest';
import { setDate, toEpochDay } from '../../../bytes/calendar';
import { readTypedContents } from '../../../formats/open-typed-file';
import { PageReader } from '../../../formats/parquet/page-reader';
import type { ColumnKind } from '../../../job/columns';
import type { StoredType } from '../../../job/layout';
import type { DateTime } from '../../../job/row-sink';
import { tempDir } from '../../support/decant';
import type { Value } from './encode';
import {
  column,
  decodeFile,
  decodeInSteps,
  duck,
  EDGE_COLUMNS,
  EDGE_ROWS,
  EDGES,
  encodeFile,
  inputFile,
  saved,
  UTC,
  written,
} from './typed';

const PARQUET = { type: 'parquet' };
const UUID = '00112233-4455-6677-8899-aabbccddeeff';
const BY_SQOOP = `KV_METADATA {'parquet.avro.schema': '{"doc": "Sqoop import of t"}'}`;
const pathOf = (bytes: Buffer) => saved(join(tempDir(), 'a.parquet'), bytes);
const asText = (path: string) => duck(`SELECT COLUMNS(*)::VARCHAR FROM '${path}'`);

function storedAs(kind: ColumnKind, value: Value, stored: StoredType, format: object = {}) {
  const layout = { name: 't', fields: [{ name: 'c', stored }] };
  return encodeFile({ ...PARQUET, ...format }, [column('c', kind)], [[value]], { layout });
}

describe('writing', () => {
  test.each(['none', 'snappy', 'gzip', 'zstd'])('DuckDB reads every type exactly (%s)', async (compression) => {
    const { bytes } = await encodeFile({ ...PARQUET, compression }, EDGE_COLUMNS, EDGE_ROWS);
    const path = pathOf(bytes);
    const described = await duck(`SELECT column_name, column_type FROM (DESCRIBE FROM '${path}')`);
    expect(described).toEqual(EDGES.map(([{ name }, type]) => [name, type]));
    const spell = (value: Value, index: number) => {
      if (value === null) return null;
      if (index === 0) return String(value === 1);
      if (EDGE_COLUMNS[index].kind === 'float' && value === 0) return '0.0';
      return Buffer.isBuffer(value) ? value.toString('latin1').replace('\0\xff', '\\x00\\xFF') : String(value);
    };
    expect(await asText(path)).toEqual(EDGE_ROWS.map((row) => row.map(spell)));
    expect(await duck(`SELECT DISTINCT compression FROM parquet_metadata('${path}')`)).toEqual([
      [compression.replace('none', 'uncompressed').toUpperCase()],
    ]);
    expect((await decodeFile(inputFile(bytes), EDGE_COLUMNS)).rows).toEqual(EDGE_ROWS);
  });

  test('a file of no rows has its schema', async () => {
    const { bytes } = await encodeFile(PARQUET, EDGE_COLUMNS, []);
    expect(await duck(`SELECT count(price) FROM '${pathOf(bytes)}'`)).toEqual([['0']]);
    expect((await decodeFile(inputFile(bytes), EDGE_COLUMNS)).rows).toEqual([]);
  });

  test('row groups are bounded, and their statistics are true', async () => {
    const columns = [column('id', 'integer', { bits: 32 }), column('odd', 'boolean'), column('body', 'text')];
    const body = (id: number) => String(id).padEnd(id % 7 === 0 ? 16_000 : 0, '.');
    const row = (id: number) => [id, id % 3 ? id % 2 : null, id % 11 ? body(id) : null];
    const { bytes } = await encodeFile(
      { ...PARQUET, compression: 'none' },
      columns,
      Array.from({ length: 20_000 }, (_, id) => row(id)),
    );
    const path = pathOf(bytes);
    const wrong = `id <> file_row_number OR odd IS DISTINCT FROM if(id % 3 > 0, id % 2 = 1, NULL)
      OR rtrim(body, '.') IS DISTINCT FROM if(id % 11 > 0, id::VARCHAR, NULL)`;
    expect(
      await duck(`SELECT count(*), count_if(${wrong}) FROM read_parquet('${path}', file_row_number = true)`),
    ).toEqual([['20000', '0']]);
    const groups =
      await duck(`SELECT stats_min_value::INT, stats_max_value::INT, row_group_num_rows::INT, row_group_bytes < 38 * 2 ** 20
      FROM parquet_metadata('${path}') WHERE column_id = 0`);
    const first = groups[0][2] as number;
    expect(groups).toEqual([
      [0, first - 1, first, true],
      [first, 19_999, 20_000 - first, true],
    ]);
  });

  test.each<[ColumnKind, Value, StoredType, string]>([
    ['integer', 7, { type: 'decimal', precision: 5, scale: 2 }, '7.00'],
    ['decimal', '0012.500', { type: 'decimal', precision: 3, scale: 1 }, '12.5'],
    ['decimal', '12.50', { type: 'double' }, '12.5'],
    ['decimal', '12.00', { type: 'integer', bits: 8 }, '12'],
    ['float', 0.1, { type: 'double' }, '0.1'],
    ['text', '2024-03-05', { type: 'date' }, '2024-03-05'],
    ['datetime', '2024-03-05 01:02:03', { type: 'string' }, '2024-03-05 01:02:03.0'],
    ['datetime', '1969-12-31 23:59:59.999999', { type: 'timestamp', unit: 'int96' }, '1969-12-31 23:59:59.999999'],
    // DuckDB knows no Julian calendar, and shows Hive's own files so too.
    ['date', '1000-01-01', { type: 'timestamp', unit: 'int96', julian: true }, '1000-01-06 00:00:00'],
    ['time', '07:08:09.5', { type: 'time', unit: 'micros' }, '07:08:09.5'],
  ])('%s %s can be dictated to be %j', async (kind, value, stored, expected) => {
    expect(await asText(pathOf((await storedAs(kind, value, stored)).bytes))).toEqual([[expected]]);
  });

  test.each<[ColumnKind, Value, StoredType, string]>([
    ['integer', 128, { type: 'integer', bits: 8 }, '128 is out of range. It is stored as int8'],
    ['integer', 2n ** 63n, { type: 'integer', bits: 64 }, 'out of range'],
    ['integer', 2n ** 53n + 1n, { type: 'double' }, 'would not arrive exactly'],
    ['boolean', 2, { type: 'boolean' }, 'tinyInt1isBit=false'],
    ['decimal', '1.25', { type: 'decimal', precision: 5, scale: 1 }, 'too many digits'],
    ['decimal', '100', { type: 'decimal', precision: 3, scale: 1 }, 'too many digits'],
    ['datetime', '2024-03-05 00:00:01', { type: 'date' }, 'would not arrive exactly'],
    ['datetime', '2024-03-05 00:00:00.0001', { type: 'timestamp', unit: 'millis' }, 'would not arrive exactly'],
    ['datetime', '9999-01-01 00:00:00', { type: 'timestamp', unit: 'nanos' }, 'out of range'],
    ['time', '24:00:00', { type: 'time', unit: 'micros' }, 'not a time of day'],
    ['date', '2024-00-10', { type: 'date' }, '2024-00-10 is not a day'],
    ['date', '1900-02-29', { type: 'date' }, '1900-02-29 is not a day'],
    ['date', '1582-10-10', { type: 'integer', bits: 64 }, '1582-10-10 is not a day'],
    ['binary', Buffer.of(255), { type: 'string' }, 'not UTF-8'],
    ['date', '2024-03-05', { type: 'double' }, 'stores column c as double'],
  ])('%s %s does not fit %j', async (kind, value, stored, message) => {
    await expect(storedAs(kind, value, stored)).rejects.toThrow(message);
  });

  test("Sqoop's types are those of Sqoop, and lost microseconds are counted", async () => {
    const columns = [
      column('unit price', 'decimal'),
      column('2nd', 'date'),
      column('new', 'datetime'),
      column('t', 'time'),
    ];
    const row = ['12.50', '2024-03-05', '2024-03-05 01:02:03.456789', '-25:00:00.5'];
    const { bytes, altered } = await encodeFile({ ...PARQUET, types: 'sqoop' }, columns, [row]);
    expect(await duck(`SELECT unitprice, _2nd, _new, t FROM '${pathOf(bytes)}'`)).toEqual([
      ['12.50', '1709596800000', '1709600523456', '-90000500'],
    ]);
    expect(altered).toEqual({ microseconds: 1 });
    expect((await decodeFile(inputFile(bytes), columns)).rows).toEqual([
      ['12.50', '2024-03-05', '2024-03-05 01:02:03.456000', '-25:00:00.500000'],
    ]);
  });

  test('milliseconds follow the zone, and a time that it skipped is refused', async () => {
    const millis = (value: string) =>
      storedAs('datetime', value, { type: 'integer', bits: 64 }, { epochZone: 'Europe/Berlin' });
    expect(await asText(pathOf((await millis('2024-03-31 03:00:00')).bytes))).toEqual([
      [String(Date.UTC(2024, 2, 31, 1))],
    ]);
    await expect(millis('2024-03-31 02:30:00')).rejects.toThrow('Europe/Berlin skipped');
  });

  test('casts and the zero-date rule apply', async () => {
    const columns = [column('n', 'integer', { bits: 8 }), column('day', 'date', { nullable: false })];
    const { bytes, altered } = await encodeFile(PARQUET, columns, [[5, '0000-00-00']], { columnTypes: { n: 'int64' } });
    expect(await duck(`SELECT typeof(n), day FROM '${pathOf(bytes)}'`)).toEqual([['BIGINT', null]]);
    expect(altered).toEqual({ zeroDates: 1 });
  });
});

describe('reading', () => {
  const MANY = `SELECT i::INT AS id, if(i % 5 = 0, NULL, 'v' || i % 3) AS word, (i / 100)::DECIMAL(9,2) AS price, i % 2 = 0 AS even,
    NULL::VARCHAR AS nothing, [i] AS list FROM range(9000) t(i)`;
  const columns = [
    column('EVEN', 'boolean'),
    column('Id', 'integer'),
    column('word', 'text'),
    column('price', 'decimal'),
    column('nothing', 'text'),
  ];
  const expected = Array.from({ length: 9000 }, (_, i) => [
    1 - (i % 2),
    i,
    i % 5 ? `v${i % 3}` : null,
    (i / 100).toFixed(2),
    null,
  ]);

  test.each([
    ['uncompressed', 'V1'],
    ['snappy', 'V2'],
    ['gzip', 'V1'],
    ['zstd', 'V2'],
    ['brotli', 'V1'],
    ['lz4_raw', 'V2'],
  ])('reads %s %s by name, cut into ranges and resumed', async (codec, version) => {
    const file = await written(MANY, `COMPRESSION ${codec}, PARQUET_VERSION ${version}, ROW_GROUP_SIZE 2048`);
    const { ranges, rows } = await decodeInSteps(file, columns, 3, 1700);
    expect(ranges).toHaveLength(3);
    expect(rows).toEqual(expected);
  });

  test.each<[string, ColumnKind, Value, string?]>([
    ['-1234567890123456.78::DECIMAL(18,2)', 'decimal', '-1234567890123456.78'],
    ["'-0.000000000000000000001'::DECIMAL(38,21)", 'decimal', '-0.000000000000000000001'],
    ['4294967295::UINTEGER', 'integer', 4294967295],
    ['18446744073709551615::UBIGINT', 'integer', 2n ** 64n - 1n],
    ["'18446744073709551615'", 'integer', 2n ** 64n - 1n],
    ["'12.50'::BLOB", 'decimal', '12.50'],
    ["'2024-03-05 01:02:03.5'", 'datetime', '2024-03-05 01:02:03.500000'],
    ['12.5::DOUBLE', 'text', '12.5'],
    ["'1969-12-31 23:59:59.999'::TIMESTAMP_MS", 'datetime', '1969-12-31 23:59:59.999000'],
    ["'1969-12-31 23:59:59.999999'::TIMESTAMP_NS", 'datetime', '1969-12-31 23:59:59.999999'],
    ["'07:08:09.000001'::TIME", 'time', '07:08:09.000001'],
    [
      "'1000-01-01 00:00:00.000001'::TIMESTAMP",
      'datetime',
      '1000-01-01 00:00:00.000001',
      'WRITE_TIMESTAMP_AS_INT96 true',
    ],
    [
      "'2024-03-04 16:00:00'::TIMESTAMP",
      'date',
      '2024-03-05',
      "WRITE_TIMESTAMP_AS_INT96 true, KV_METADATA {'writer.time.zone': 'Asia/Shanghai'}",
    ],
    ["'1000-01-06'::DATE", 'date', '1000-01-01', "KV_METADATA {'writer.date.proleptic': 'false'}"],
    ["'1000-01-06'::DATE", 'date', '1000-01-01', "KV_METADATA {'org.apache.spark.version': '2.4.8'}"],
    ['1709596800000', 'date', '2024-03-05', BY_SQOOP],
    ['-30609792000000', 'datetime', '1000-01-01 00:00:00', BY_SQOOP],
    ["'1969-12-31 23:59:59.000000001'::TIMESTAMP_NS", 'text', '1969-12-31 23:59:59.000000001'],
    [`'${UUID}'::UUID`, 'text', UUID],
    [`'${UUID}'::UUID`, 'binary', Buffer.from(UUID.replaceAll('-', ''), 'hex')],
    ["INTERVAL '2 days 1.5 seconds'", 'time', '48:00:01.500000'],
    ["INTERVAL '14 months 1 day'", 'text', '{"months":14,"days":1,"milliseconds":0}'],
  ])('reads %s into a column of kind %s', async (sql, kind, value, options) => {
    expect((await decodeFile(await written(`SELECT ${sql} AS c`, options), [column('c', kind)], UTC)).rows).toEqual([
      [value],
    ]);
  });

  test.each<[string, ColumnKind, string, string?]>([
    ['1.5 AS c', 'integer', 'data, row 1, column c: the value "1.5" has a fraction'],
    ["'2024-03-05 00:00:01'::TIMESTAMP AS c", 'date', 'has a time of day'],
    ['1709568000000 AS c', 'date', 'not a midnight in UTC', BY_SQOOP],
    ['1709568000000000000 AS c', 'datetime', 'outside the years', BY_SQOOP],
    ["'infinity'::DATE AS c", 'date', 'outside the years'],
    ["INTERVAL '1 month' AS c", 'time', 'an interval with months'],
    ["{'value': ''::BLOB, 'metadata': ''::BLOB} AS c", 'text', 'such as a variant'],
    ['[1]::VARIANT AS c', 'text', 'field c holds a type that Decant cannot read'],
    ["'\\xFF'::BLOB AS c", 'text', 'not UTF-8'],
    ['[1] AS c', 'integer', 'is of the type list, which only a JSON or text column can hold'],
    ['1 AS other', 'integer', 'no field for column c'],
  ])('refuses %s for a column of kind %s', async (sql, kind, message, options) => {
    await expect(decodeFile(await written(`SELECT ${sql}`, options), [column('c', kind)], UTC)).rejects.toThrow(
      message,
    );
  });

  test('a bad value is named by its row in the whole file', async () => {
    const file = await written("SELECT if(i = 8000, 'x', '1') AS c FROM range(9000) t(i)", 'ROW_GROUP_SIZE 2048');
    await expect(decodeInSteps(file, [column('c', 'integer')], 4, 9000)).rejects.toThrow('data, row 8001, column c');
  });

  test('reads past a page header whose statistics hold a long value', async () => {
    const writer = new ByteWriter();
    const statistics = { field_1: 'x'.repeat(20_000) };
    serializeTCompactProtocol(writer, {
      field_1: 0,
      field_2: 4,
      field_3: 4,
      field_5: { field_1: 1, field_2: 0, field_3: 3, field_4: 3, field_5: statistics },
    });
    writer.appendInt32(7);
    const leaf = { index: 0, element: { name: 'c', type: 'INT32' as const }, definition: 0, repetition: 0 };
    const reader = new PageReader(
      inputFile(Buffer.from(writer.getBytes())).read(),
      'UNCOMPRESSED',
      leaf,
      () => undefined,
    );
    expect((await reader.read())?.values).toEqual(Int32Array.of(7));
  });

  test.each([
    ['UTINYINT', 2n ** 8n - 1n, 0n],
    ['USMALLINT', 2n ** 16n - 1n, 0n],
    ['UINTEGER', 2n ** 32n - 1n, 0n],
    ['UBIGINT', 2n ** 64n - 1n, 0n],
    ['INTEGER', 2n ** 31n - 1n, -(2n ** 31n)],
    ['BIGINT', 2n ** 63n - 1n, -(2n ** 63n)],
  ])('reads the ends of %s in every encoding', async (type, top, bottom) => {
    const values = Array.from({ length: 200 }, (_, i) => (i % 3 === 2 ? bottom + BigInt(i) : top - BigInt(i)));
    const encodings = [];
    for (const options of [
      'V1, DICTIONARY_SIZE_LIMIT 0',
      'V2, DICTIONARY_SIZE_LIMIT 0',
      'V2, DICTIONARY_SIZE_LIMIT 999',
    ]) {
      const file = await written(`SELECT unnest([${values}])::${type} AS c`, `PARQUET_VERSION ${options}`);
      const { rows } = await decodeFile(file, [column('c', 'integer')]);
      expect(rows.map(String)).toEqual(values.map(String));
      encodings.push(...(await duck(`SELECT encodings FROM parquet_metadata('${file.path}')`)).flat());
    }
    expect(encodings).toEqual(['PLAIN', 'DELTA_BINARY_PACKED', 'RLE_DICTIONARY']);
  });

  test('a file that is cut short is an error, and text that starts like one is text', async () => {
    const { bytes } = await encodeFile(PARQUET, EDGE_COLUMNS, EDGE_ROWS);
    await expect(decodeFile(inputFile(bytes.subarray(0, -1)), EDGE_COLUMNS)).rejects.toMatchObject({
      code: 'BadValue',
      message: expect.stringContaining('cannot be read as Parquet'),
    });
    for (const word of ['PARIS', 'PAR1', 'Obj\x01', 'SEQ']) {
      const { rows } = await decodeFile(inputFile(Buffer.from(`${word},PAR1`)), [
        column('a', 'text'),
        column('b', 'text'),
      ]);
      expect(rows).toEqual([[word, 'PAR1']]);
    }
  });

  test.each(['parquet', 'avro'])("a %s file with Sqoop's types states its zone", async (type) => {
    const [columns, rows] = [[column('at', 'datetime')], [['2024-03-05 12:00:00']]];
    for (const epochZone of [undefined, 'Asia/Shanghai']) {
      const { bytes } = await encodeFile({ type, types: 'sqoop', epochZone }, columns, rows);
      expect((await decodeFile(inputFile(bytes), columns)).rows).toEqual(rows);
    }
  });

  test.each(['parquet', 'avro'])("a %s file's own columns and layout copy it exactly", async (type) => {
    const first = inputFile((await encodeFile({ type }, EDGE_COLUMNS, EDGE_ROWS)).bytes);
    const contents = await readTypedContents(first);
    if (!contents) throw new Error('Taken for text.');
    const { rows } = await decodeFile(first, contents.columns);
    const copy = inputFile((await encodeFile({ type }, contents.columns, rows, { layout: contents.layout })).bytes);
    expect(await readTypedContents(copy)).toEqual(contents);
    expect((await decodeFile(copy, EDGE_COLUMNS)).rows).toEqual(EDGE_ROWS);
  });
});

test("the calendar agrees with JavaScript's, and the Julian one undoes itself", () => {
  const date = {} as DateTime;
  const property = fc.property(fc.integer({ min: -719_528, max: 2_932_896 }), (day) => {
    const truth = new Date(day * 86_400_000);
    setDate(date, day, false);
    expect(date).toEqual({ year: truth.getUTCFullYear(), month: truth.getUTCMonth() + 1, day: truth.getUTCDate() });
    expect(toEpochDay(date, false)).toBe(day);
    setDate(date, day, true);
    expect(toEpochDay(date, true)).toBe(day);
  });
  fc.assert(property, {
    seed: 1,
    numRuns: 5000,
    examples: [[-141_427], [-141_428], [11_016], [-25_509], [-25_508], [-171_596]],
  });
});
