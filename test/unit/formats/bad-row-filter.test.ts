import { expect, test } from 'vitest';
import { createEncoder, type EncoderOptions } from '../../../formats/create-encoder';
import type { BadRow } from '../../../job/bad-rows';
import type { Column } from '../../../job/columns';
import { formatSchema } from '../../../job/format';
import { BadRowFilter } from '../../../transfer/bad-rows/filter';
import { Findings, joinScans } from '../../../transfer/bad-rows/findings';
import { feed, type Value } from './encode';
import { column, encodeFile } from './typed';

const PLAIN = { delimiters: { field: ',' } };

function filtered(format: object, columns: Column[], rows: Value[][], more: Partial<EncoderOptions> = {}) {
  const options = { format: formatSchema.parse(format), columns, columnTypes: {}, ...more };
  const encoder = createEncoder(options);
  const bad: BadRow[] = [];
  const filter = new BadRowFilter(encoder.sink, options, [0], (row) => bad.push(row));
  for (const row of rows) {
    for (const [index, value] of row.entries()) feed(filter, index, columns[index].kind, value);
    filter.endRow();
  }
  encoder.finish();
  return { file: { bytes: encoder.take(), altered: encoder.altered }, bad };
}

test.each([
  ['text', PLAIN],
  ['Parquet', { type: 'parquet', compression: 'none' }],
])('a %s file, its bounds and its counts are those of the good rows alone', async (_, format) => {
  const columns = [
    column('id', 'integer', { bits: 32 }),
    column('day', 'date'),
    column('at', 'datetime', { scale: 9 }),
    column('note', 'text'),
    column('flag', 'boolean'),
  ];
  // Enough for several trial encoders and pages. The first and last rows are bad, and only in their last column.
  const rows = Array.from({ length: 17_001 }, (_, id): Value[] => [
    id,
    id % 2 ? '2024-01-01' : '0000-00-00',
    `2024-03-05 07:08:09.${String(id * 31_337).padStart(9, '0')}`,
    id % 3 ? 'x'.repeat(id % 90) : null,
    id % 1000 ? id % 2 : 7,
  ]);
  const { file, bad } = filtered(format, columns, rows);
  const good = rows.filter((row) => row[4] !== 7);
  const expected = await encodeFile(format, columns, good);
  expect(file.altered).toEqual(expected.altered);
  expect(file.bytes.equals(expected.bytes)).toBe(true);
  expect(bad.map(({ key }) => Number(key?.id))).toEqual(Array.from({ length: 18 }, (_, i) => i * 1000));
});

test("all of a row's bad values are recorded, and a scan counts them by column and remedy", () => {
  const columns = [column('id', 'integer'), column('note', 'text'), column('flag', 'boolean'), column('f', 'float')];
  const long = `,${'é'.repeat(600)}`;
  const { bad } = filtered(PLAIN, columns, [
    [1, 'a,b', 2, 0.1],
    [2, long, 3, null],
    [3, 'null', 1, null],
    [4, 'fine', 1, null],
  ]);
  expect(JSON.parse(JSON.stringify(bad[0]))).toEqual({
    key: { id: '1' },
    column: 'note',
    value: 'a,b',
    reason: expect.stringContaining('would end its field'),
    field: 'format.delimiters.escape',
    also: [{ column: 'flag', value: '2', reason: expect.stringContaining('neither true') }],
    row: { id: '1', note: 'a,b', flag: '2', f: '0.1' },
  });
  expect(bad[1]).toMatchObject({ value: `${long.slice(0, 500)}…`, row: { note: `${long.slice(0, 50)}…`, f: null } });

  const findings = new Findings();
  for (const row of bad) findings.addRow(row);
  const part = { rows: 4, badRows: 3, findings: findings.list, errors: [] };
  expect(joinScans([part, part], 6).findings.map(({ column, count, place }) => [column, count, place])).toEqual([
    ['note', 4, 'id=1'],
    ['flag', 4, 'id=1'],
    ['note', 2, 'id=3'],
  ]);
  expect([5, 6].map((max) => joinScans([part, part], max).wouldStop)).toEqual([true, false]);
});

test('a byte-order mark is bad only in the row that would start the file', () => {
  const columns = [column('note', 'text'), column('rest', 'text')];
  const marked = Array.from({ length: 3000 }, () => ['\ufeffb', 'x'.repeat(1000)]);
  const { file, bad } = filtered(PLAIN, columns, [['a,', ''], ['\ufeffa', ''], ['first', ''], ...marked]);
  expect(bad.map(({ value }) => value)).toEqual(['a,', '\ufeffa']);
  expect(file.bytes.toString().split('\n')).toHaveLength(3002);
});

test('a merge key that is written as NULL is bad', () => {
  const columns = [column('id', 'integer'), column('day', 'date')];
  const rows = [
    [1, null],
    [2, '0000-00-00'],
    [3, '2024-01-01'],
  ];
  const { file, bad } = filtered({}, columns, rows, { mergeKey: ['day'] });
  expect(bad.map(({ value }) => value)).toEqual([null, '0000-00-00']);
  expect([file.bytes.toString(), file.altered]).toEqual(['3,2024-01-01\n', {}]);
});
