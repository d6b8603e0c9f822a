import { hash } from 'node:crypto';
import { statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { recycle, takeAll } from '../../../bytes/spare-buffers';
import { Blocks, FileBytes } from '../../../formats/parquet/file-bytes';
import { type Cells, type Drawn, edgeFiles, fileOfColumns, PAGE_ROWS, SAMPLES, type Sample } from './parquet-values';
import { duck } from './typed';

const ROWS = 2 * PAGE_ROWS + 1003;
const scatter = (row: number) => Math.imul(Math.imul(row, 0x9e3779b1) ^ (row >>> 3), 0x85ebca6b) >>> 8;
const numbered = (path: string) => `read_parquet('${path}', file_row_number = true)`;

/** Each gives a row its number, or NULL. */
const SHAPES: Record<string, (row: number) => number | null> = {
  ascending: (row) => row,
  scattered: (row) => (scatter(row) % 7 ? scatter(row + 1) % 999_983 : null),
  runs: (row) => (row % 1000 < 45 ? null : Math.floor(row / (1 + (row >> 9))) % 300),
  'late and ever more': (row) => (row < PAGE_ROWS ? null : scatter(row) % (row - PAGE_ROWS + 1)),
  'none and then different': (row) => (row < PAGE_ROWS ? null : row),
};

function cellsOf({ nth }: Sample, shape: (row: number) => number | null, length = ROWS): Cells {
  return Array.from({ length }, (_, row) => shape(row)).map((n) => (n === null ? null : nth(n)));
}

async function expectContents(path: string, sample: Sample, columns: Cells[]) {
  const spelt = columns.map((_, index) => `c${index}${sample.put === 'boolean' ? '::INT' : ''}::VARCHAR`);
  const digests = spelt.map((value) => `md5(string_agg(coalesce(${value}, '~'), ',' ORDER BY file_row_number))`);
  const expected = columns.map((cells) => hash('md5', cells.map((value) => value ?? '~').join()));
  expect(await duck(`SELECT ${digests} FROM ${numbered(path)}`)).toEqual([expected]);
}

const encodingsOf = async (path: string) => (await duck(`SELECT encodings FROM parquet_metadata('${path}')`)).flat();

describe('pages', () => {
  const types = ['boolean', 'int32', 'int64', 'double', 'decimal(12)', 'decimal(38)', 'string', 'binary'];
  test.each(types)('DuckDB reads %s in every encoding', async (name) => {
    const sample = SAMPLES[name];
    const columns = Object.values(SHAPES).map((shape) => cellsOf(sample, shape));
    const path = fileOfColumns(columns.map((cells) => [sample, cells]));
    await expectContents(path, sample, columns);
    const [plain, dictionary] = ['RLE, PLAIN', 'RLE, PLAIN_DICTIONARY'];
    const expected = [plain, plain, dictionary, dictionary, `${dictionary}, PLAIN`];
    expect(await encodingsOf(path)).toEqual(name === 'boolean' ? expected.fill(plain) : expected);
  });

  test('a dictionary that grows too large is followed by plain pages', async () => {
    const sample = { ...SAMPLES.string, nth: (n: number) => Buffer.from(String(n).padEnd(140, 'x')) };
    const cells = cellsOf(sample, (row) => (row < PAGE_ROWS ? row % 9 : row));
    const path = fileOfColumns([[sample, cells]]);
    await expectContents(path, sample, [cells]);
    expect(await encodingsOf(path)).toEqual(['RLE, PLAIN_DICTIONARY, PLAIN']);
  });

  test('a rare long value among short ones is compressed', async () => {
    const nth = (n: number) => Buffer.from(hash('md5', String(n)).repeat(n % 5000 === 4999 ? 30_000 : 1));
    const sample = { ...SAMPLES.string, nth };
    const cells = cellsOf(sample, (row) => row);
    const path = fileOfColumns([[sample, cells]]);
    await expectContents(path, sample, [cells]);
    expect(statSync(path).size).toBeLessThan(2_000_000);
  });

  test('a row group leaves while the next one grows, and its blocks are used again', () => {
    const file = new FileBytes();
    const [added, taken, backlogs]: [Buffer[], Buffer[], number[]] = [[], [], []];
    const drain = () => {
      for (const chunk of takeAll(file)) {
        taken.push(Buffer.from(chunk));
        recycle(chunk);
      }
      backlogs.push(file.offset - taken.reduce((sum, { length }) => sum + length, 0));
    };
    for (let group = 0; group < 3; group++) {
      const columns = [0, 1].map(() => ({ blocks: new Blocks(), pages: [] as Buffer[] }));
      for (let page = 0; page < 8; page++) {
        const { blocks, pages } = columns[page % 2];
        pages.push(Buffer.alloc(2 ** 19 + (page % 2) * 7, `${group} ${page} `));
        file.hold(pages.at(-1) as Buffer, blocks);
        drain();
      }
      const start = file.offset;
      for (const { blocks } of columns) file.add(blocks);
      added.push(...columns.flatMap(({ pages }) => pages));
      file.release(file.offset - start);
    }
    expect(backlogs.slice(8, 12).map((bytes) => Math.ceil(bytes / 2 ** 20))).toEqual([2, 1, 0, 0]);
    file.release();
    drain();
    expect(Buffer.concat(taken).equals(Buffer.concat(added))).toBe(true);
  });
});

describe('bounds', () => {
  function literal({ stored: { type }, put }: Sample, value: Drawn): string {
    if (!Buffer.isBuffer(value)) return `'${Object.is(value, -0) ? '-0' : value}'${put === 'boolean' ? '::BOOL' : ''}`;
    return `${type === 'string' ? 'decode' : ''}(unhex('${value.toString('hex')}'))`;
  }

  // DuckDB has NaN equal to itself, and above every number.
  function compare(one: Drawn, other: Drawn): number {
    if (Buffer.isBuffer(one)) return one.compare(other as Buffer);
    return Number(Number.isNaN(one)) - Number(Number.isNaN(other)) || Number(one > other) - Number(one < other);
  }

  test.each(Object.entries(SAMPLES))('of %s let no filter lose a row, and are tight', async (_name, sample) => {
    for (const { path, columns } of edgeFiles(sample)) {
      const checks = columns.flatMap((cells, index): [string, number][] => {
        const values = cells.filter((value) => value !== null);
        const count = (wanted: (value: Drawn) => boolean) => values.filter(wanted).length;
        return [...new Set(cells.slice(-4))].map((edge) => {
          if (edge === null) return [`c${index} IS NULL`, cells.length - values.length];
          if (index % 2) return [`c${index} = ${literal(sample, edge)}`, count((value) => compare(value, edge) === 0)];
          return [`c${index} >= ${literal(sample, edge)}`, count((value) => compare(value, edge) >= 0)];
        });
      });
      const [counts] = await duck(
        `SELECT ${checks.map(([where]) => `(SELECT count(*)::INT FROM '${path}' WHERE ${where})`)}`,
      );
      expect(checks.map(([where], index) => [where, counts[index]])).toEqual(checks);

      if (sample.put === 'bytes') continue;
      const found = await duck(`SELECT stats_min_value, stats_max_value FROM parquet_metadata('${path}')`);
      const isFloating = sample.put === 'float' || sample.put === 'double';
      const read = (bound: string) =>
        isFloating ? Number(bound) : BigInt(sample.put === 'boolean' ? bound === 'true' : bound);
      const expected = columns.map((cells) => {
        const sorted = [...new Set(cells)].filter((value) => value !== null).sort(compare) as number[];
        const [least, greatest] = [sorted[0], sorted.at(-1) as number];
        if (sorted.length === 0 || Number.isNaN(greatest)) return [null, null];
        if (!isFloating) return [BigInt(least), BigInt(greatest)];
        // DuckDB does not show an infinite bound.
        return [least || -0, greatest || 0].map((bound) => (Number.isFinite(bound) ? bound : null));
      });
      expect(found.map((bounds) => bounds.map((bound) => bound && read(bound as string)))).toEqual(expected);
    }
  });

  test('of a long string are cut between characters, and say so', async () => {
    const values = ['short', `a${'é'.repeat(40)}`, '\u{10ffff}'.repeat(17)];
    const path = fileOfColumns(values.map((value) => [SAMPLES.string, [Buffer.from(value)]]));
    expect(
      await duck(
        `SELECT stats_min_value, min_is_exact, stats_max_value, max_is_exact FROM parquet_metadata('${path}')`,
      ),
    ).toEqual([
      ['short', true, 'short', true],
      [`a${'é'.repeat(31)}`, false, `a${'é'.repeat(30)}ê`, false],
      [null, null, null, null],
    ]);
  });
});
