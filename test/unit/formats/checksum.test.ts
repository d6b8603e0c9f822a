import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RowHasher, RunningTally } from '../../../formats/checksum/row-hasher';
import { READERS } from '../../../formats/text/read/row-feeder';
import type { ColumnKind } from '../../../job/columns';
import { sumTallies } from '../../../job/proof';

type Row = (string | null)[];

function tally(rows: Row[], kinds: ColumnKind[] = ['text', 'text']) {
  const columns = kinds.map((kind) => ({ name: 'c', kind, sourceType: kind, nullable: true, unsigned: false }));
  const running = new RunningTally();
  const sink = new RowHasher(columns, running.add);
  for (const row of rows) {
    for (const [index, value] of row.entries()) {
      const bytes = Buffer.from(value ?? '');
      const read = READERS[kinds[index]];
      if (value === null) sink.null(index);
      else if (read) read(sink, index, columns[index], bytes, 0, bytes.length);
      else sink.text(index, bytes, 0, bytes.length);
    }
    sink.endRow();
  }
  return running.total;
}

const checksum = (rows: Row[], kinds?: ColumnKind[]) => tally(rows, kinds).checksum;
const value = fc.option(fc.string());
const someRows = fc.array(fc.tuple(value, value), { minLength: 1 });
const seeded = { seed: 7, numRuns: 200 };

test('neither the order of rows nor their division among files matters', () => {
  const property = fc.property(someRows, fc.nat(), (rows, n) => {
    const cut = n % rows.length;
    expect(sumTallies([tally(rows.slice(cut).reverse()), tally(rows.slice(0, cut))])).toEqual(tally(rows));
  });
  fc.assert(property, seeded);
});

test('a row less, and a row once or twice more, each change the sum', () => {
  const property = fc.property(someRows, ([row, ...rest]) => {
    const sums = [0, 1, 2, 3].map((copies) => checksum([...rest, ...Array(copies).fill(row)]));
    expect(new Set(sums).size).toBe(4);
  });
  fc.assert(property, seeded);
});

test('every change of one byte changes the sum', () => {
  const text = 'a value of some length.';
  const changed = [...text].flatMap((_, at) =>
    Array.from({ length: 128 }, (_, byte) => text.slice(0, at) + String.fromCharCode(byte) + text.slice(at + 1)),
  );
  expect(new Set(changed.map((each) => checksum([[each, 'x']]))).size).toBe(new Set(changed).size);
});

test('values that move between columns or rows change the sum', () => {
  const tables = ['ab,|c,d', 'a,b|c,d', 'b,a|c,d', 'a,d|c,b', ',ab|c,d', 'ab,-|c,d', '-,ab|c,d'].map((table) =>
    table.split('|').map((row) => row.split(',').map((each) => (each === '-' ? null : each))),
  );
  expect(new Set(tables.map((rows) => checksum(rows))).size).toBe(tables.length);
});

test('no two ways to swap numbers between two rows have the same sum', () => {
  const sums = new Set<string>();
  const pair = (a: number, b: number) =>
    checksum(
      [
        ['1', `${a}`],
        ['2', `${b}`],
      ],
      ['integer', 'integer'],
    );
  for (let a = 0; a < 100; a++) for (let b = 0; b < 100; b++) sums.add(pair(a, b));
  expect(sums.size).toBe(10_000);
});

test.each<[ColumnKind, string[], string[]]>([
  ['decimal', ['10', '010.00', '1e1'], ['1', '100', '-10', '0.10', '0']],
  ['decimal', ['0', '-0.00'], ['0.01']],
  ['integer', ['-1'], ['18446744073709551615', '4294967295', '1']],
  ['float', ['0.1', '0.100000001'], ['0.1000001']],
  ['double', ['100', '1.0E2'], ['100.00000000000002']],
  ['time', ['00:00:01', '00:00:01.000'], ['-00:00:01', '00:00:01.000001']],
  ['datetime', ['2024-01-02', '2024-01-02 00:00:00.0'], ['2024-02-01', '2024-01-02 00:00:00.000001']],
])('a %s is hashed by its value: %j, not %j', (kind, same, others) => {
  const distinct = (spellings: string[]) => new Set(spellings.map((each) => checksum([[each]], [kind]))).size;
  expect(distinct(same)).toBe(1);
  expect(distinct([...same, ...others])).toBe(1 + others.length);
});
