import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { openEncoder } from '../../../formats/create-encoder';
import { rowEncoding } from '../../../lake/iceberg/write/encoding';
import { readSplitFiles, writeSplit } from '../../../lake/iceberg/write/write-split';
import type { Location } from '../../../stores/location';
import { localStore } from '../../../stores/open-store';
import { tempDir } from '../../support/decant';
import { feed, type Value } from '../formats/encode';
import { column, duck, EDGE_COLUMNS, EDGE_ROWS } from '../formats/typed';
import { planFor } from './plans';

const ID = column('id', 'integer', { bits: 32 });
const UUID = 'f79c3e09-677c-4bbd-a479-3f349cb785e7';

/** Feeds a split as the engine does. */
async function write({ job, columns, plan }: ReturnType<typeof planFor>, rows: Iterable<Value[]>, folder = tempDir()) {
  const encoder = await openEncoder({ ...job, columns, table: rowEncoding(plan, job) });
  async function* chunks() {
    for (const row of rows) {
      for (const [index, value] of row.entries()) feed(encoder.sink, index, columns[index].kind, value);
      encoder.sink.endRow();
      if (encoder.pendingBytes >= 2 ** 20) yield* encoder.takeAll();
    }
    encoder.finish();
    if (encoder.pendingBytes > 0) yield* encoder.takeAll();
  }
  const at = (path: string) => ({ scheme: 'file', authority: '', path }) as Location;
  const file = at(`${tempDir()}/0-attempt`);
  await writeSplit(
    { job, file, hadoop: {} as never, shape: { iceberg: { ...plan, folder, location: at(folder) } } as object },
    {
      chunks: chunks(),
      handover: encoder.handover,
      store: localStore,
      stored: { bytes: 0 },
      writeFile: ({ path }, content) => writeFile(path, content).then(() => ({ bytes: 0, crc32: 0 })),
    },
    new AbortController().signal,
  );
  const files = await readSplitFiles(localStore, file.path);
  expect(files.map(({ path, bytes }) => [path, bytes]).sort()).toEqual(
    readdirSync(folder)
      .map((name) => [`${folder}/${name}`, statSync(`${folder}/${name}`).size])
      .sort(),
  );
  return { files, all: `'${folder}/*.parquet'` };
}

test.each([[[]], [['id']]])('a split with no rows leaves no file, with the partitions %j', async (spec) => {
  expect((await write(planFor([ID], { id: 'int' }, { spec }), [])).files).toEqual([]);
});

test('rows that wait for their partition give the same file as those that do not', async () => {
  const columns = [ID, ...EDGE_COLUMNS];
  const rows = EDGE_ROWS.map((row) => [1, ...row]);
  const [plain, sorted] = await Promise.all(
    [[], ['id']].map(async (spec) => (await write(planFor(columns, { id: 'int' }, { spec }), rows)).files),
  );
  expect(sorted).toMatchObject([{ partition: ['01000000'], columns: plain[0].columns }]);
  expect(readFileSync(sorted[0].path)).toEqual(readFileSync(plain[0].path));
});

test('NULL, NaN, both zeros and a column that the source lacks each have their partition', async () => {
  const plan = planFor([column('d', 'double')], { d: 'double', gone: 'int' }, { spec: ['gone', 'd', 'void(d)'] });
  const { files } = await write(plan, [[0], [-0], [null], [Number.NaN], [0], [Number.NaN]]);
  expect(files.map(({ partition, rows }) => [rows, ...partition])).toEqual([
    [2, null, '0000000000000000', null],
    [1, null, '0000000000000080', null],
    [1, null, null, null],
    [2, null, '000000000000f87f', null],
  ]);
});

const NOISE = randomBytes(2 ** 20);
function* largeRows(count: number): Iterable<Value[]> {
  for (let id = 0; id < count; id++) yield [id, Buffer.from(NOISE).fill(id, 0, 1)];
}
const LARGE = [ID, column('raw', 'binary')];
const SMALL_FILES = { 'write.target-file-size-bytes': '1000' };

// A row group ends after 32 such rows.
test.each([
  [[], 64, [32, 32]],
  [[], 66, [32, 32, 2]],
  [['truncate(1000, id)'], 50, [32, 18]],
])('with the partitions %j, %i large rows fill files of %j', async (spec, count, sizes) => {
  const plan = planFor(LARGE, { id: 'int', raw: 'binary' }, { spec, properties: SMALL_FILES });
  const { files, all } = await write(plan, largeRows(count));
  const found = await duck(
    `SELECT count(*)::int, min(id), max(id) FROM read_parquet(${all}, filename = true) GROUP BY filename ORDER BY 2`,
  );
  expect(found.map(([rows]) => rows)).toEqual(sizes);
  const bound = (hex = '') => Buffer.from(hex, 'hex').readInt32LE();
  expect(files.map(({ rows, columns }) => [rows, bound(columns[11].lower), bound(columns[11].upper)])).toEqual(found);
});

test('a split that fails removes its files', async () => {
  const folder = tempDir();
  const plan = planFor(LARGE, { 'id!': 'int', raw: 'binary' }, { properties: SMALL_FILES });
  await expect(write(plan, [...largeRows(38), [null, null]], folder)).rejects.toThrow('the table requires one');
  expect(readdirSync(folder)).toEqual([]);
});

test('too many partitions are refused at the first one over the limit', async () => {
  function* endless(): Iterable<Value[]> {
    for (let id = 0; id <= 10_000; id++) yield [id];
    throw new Error('It read on.');
  }
  await expect(write(planFor([ID], { id: 'int' }, { spec: ['id'] }), endless())).rejects.toThrow('more than 10000');
});

test('a decimal that is truncated to more digits than its type has stops the split', async () => {
  const plan = planFor([column('c', 'decimal')], { c: 'decimal(2,0)' }, { spec: ['truncate(50, c)'] });
  expect((await write(plan, [['-50']])).files).toMatchObject([{ partition: ['ce'] }]);
  await expect(write(plan, [['-51']])).rejects.toThrow('below all that decimal(2,0) holds');
});

test("fields have the table's ids, and the specification's types", async () => {
  const types = { 'a!': 'decimal(9,2)', b: 'decimal(18,2)', c: 'decimal(19,2)', u: 'uuid', x: 'fixed[2]', t: 'time' };
  const kinds = ['decimal', 'decimal', 'decimal', 'text', 'binary', 'time'] as const;
  const columns = [...'abcuxt'].map((name, index) => column(name, kinds[index]));
  const row = ['-1.50', '2.25', '-3.00', UUID, 'ab', '23:59:59.999999'];
  const { all } = await write(planFor(columns, types), [row]);
  expect(await duck(`SELECT field_id::int, type, repetition_type FROM parquet_schema(${all}) OFFSET 1`)).toEqual([
    [11, 'INT32', 'REQUIRED'],
    [12, 'INT64', 'OPTIONAL'],
    ...[13, 14, 15].map((id) => [id, 'FIXED_LEN_BYTE_ARRAY', 'OPTIONAL']),
    [16, 'INT64', 'OPTIONAL'],
  ]);
  const withDictionaries = `SELECT path_in_schema FROM parquet_metadata(${all}) WHERE dictionary_page_offset > 0`;
  expect((await duck(withDictionaries)).flat()).toEqual(['a', 'b', 't']);
  expect(await duck(`SELECT COLUMNS(*)::text FROM ${all} WHERE a = -1.5 AND b = 2.25`)).toEqual([row]);
});

test.each<[Parameters<typeof column>[1], string, Value, string]>([
  ['integer', 'boolean', 2, 'neither true (1) nor false (0)'],
  ['integer', 'long', 2n ** 63n, 'is out of range'],
  ['decimal', 'decimal(9,2)', '1.005', 'has too many digits'],
  ['decimal', 'long', '1.5', 'would not arrive exactly'],
  ['datetime', 'date', '2024-01-01 00:00:01', 'would not arrive exactly'],
  ['datetime', 'timestamp', '2024-01-01 00:00:00.0000001', 'would not arrive exactly'],
  ['datetime', 'timestamptz', '2024-03-10 02:30:00', 'the clocks of America/New_York skipped'],
  ['datetime', 'timestamptz', '2024-00-10 02:30:00', 'is not a day of the calendar'],
  ['time', 'time', '24:00:00', 'is not a time of day'],
  ['text', 'uuid', UUID.toUpperCase(), 'not a UUID in lower case'],
  ['binary', 'uuid', 'short', 'has 5 bytes'],
  ['text', 'fixed[2]', '名', 'has 3 bytes'],
  ['binary', 'string', Buffer.of(0xff), 'is not UTF-8'],
])('a value of %s that %s cannot hold stops the split', async (kind, type, value, message) => {
  const plan = planFor([column('c', kind)], { c: type }, { format: { epochZone: 'America/New_York' } });
  await expect(write(plan, [[value]])).rejects.toThrow(message);
});
