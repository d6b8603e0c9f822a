import { describe, expect, test } from 'vitest';
import { WireType } from '../../../databases/postgres/wire-type';
import { createEncoder, type Encoder, type EncoderOptions } from '../../../formats/create-encoder';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import { formatSchema } from '../../../job/format';
import { columnOf, MYSQL_DELIMITERS } from './encode';
import { below, double, mysqlRows, postgresRows, seed, type WireRows } from './wire-rows';

const FORMATS = [
  {},
  { nullText: '\\N', nullOther: '' },
  { replaceDelimiters: ' ' },
  { spelling: 'mysqldump' },
  { spelling: 'mysqldump', delimiters: MYSQL_DELIMITERS },
  { delimiters: { field: '\t' } },
  { delimiters: { field: '\x01' }, replaceDelimiters: '' },
  { delimiters: { field: '|', record: '\0', escape: '\\' } },
  { delimiters: { enclosure: '"' } },
  { delimiters: { enclosure: '"', escape: '"' } },
  { delimiters: { enclosure: '"', escape: '\\', encloseAll: true } },
];

/** Each group of rows is cut within its first, so that a refusal drops the same rows on both paths. */
function chunksOf(rows: Buffer[], longestGroup: number): Buffer[] {
  const chunks: Buffer[] = [];
  for (let at = 0; at < rows.length; ) {
    const cut = below(rows[at].length);
    const end = at + 1 + below(longestGroup);
    const group = Buffer.concat(rows.slice(at, end));
    chunks.push(group.subarray(0, cut), group.subarray(cut));
    at = end;
  }
  return chunks;
}

/** Expects the same of both paths, and returns how many rows came in blocks. */
function compare({ columns, rows, open }: WireRows, format: object, longestGroup = 30): number {
  const chunks = chunksOf(rows, longestGroup);
  let inBlocks = 0;
  function run(sinkOf: (encoder: Encoder) => Encoder['sink']) {
    const encoder = createEncoder({ format: formatSchema.parse(format), columns, columnTypes: {} });
    const reader = open(sinkOf(encoder));
    const refusals: string[] = [];
    for (const chunk of chunks) {
      try {
        reader.push(chunk);
      } catch (error) {
        refusals.push(error.message);
      }
    }
    const lines = encoder.take().toString('latin1').split('\n');
    return { lines, refusals, altered: encoder.altered, rows: reader.rows, marked: reader.marked };
  }
  const general = run(({ sink }) => new ForwardingSink(sink));
  const quick = run(({ sink }) => {
    const blocks = sink.openBlocks();
    function take(cells: number, count: number): number {
      const taken = blocks.take(cells, count);
      inBlocks += taken;
      return taken;
    }
    return Object.assign(sink, { openBlocks: () => ({ ...blocks, take }) });
  });
  const first = general.lines.findIndex((line, index) => line !== quick.lines[index]);
  expect(quick.lines[first], JSON.stringify(format)).toBe(general.lines[first]);
  expect({ ...quick, lines: quick.lines.length }).toEqual({ ...general, lines: general.lines.length });
  return inBlocks;
}

const SEEDS = Number(process.env.BLOCK_SEEDS ?? 4);

describe.each([
  ['MySQL', mysqlRows],
  ['PostgreSQL', postgresRows],
])('from %s', (_, rowsOf) => {
  test('blocks give the same bytes, counts and refusals as single rows, in every dialect', () => {
    const inBlocks = FORMATS.map(() => 0);
    for (let number = 1; number <= SEEDS; number++) {
      seed(number);
      const rows = rowsOf(1500);
      for (const [index, format] of FORMATS.entries()) inBlocks[index] += compare(rows, format);
    }
    expect(Math.min(...inBlocks)).toBeGreaterThan(SEEDS * 100);
  });
});

test.each([
  ['double', WireType.Double, Float64Array],
  ['float', WireType.Float, Float32Array],
] as const)('a %s has the same digits in a block, in chunks of any size', (kind, type, Typed) => {
  seed(1);
  const column = [type, kind, () => Buffer.from(Typed.of(double()).buffer).reverse()];
  const rows = postgresRows(SEEDS * 2000, [column, column]);
  for (const spelling of ['jdbc', 'mysqldump'])
    expect(compare(rows, { spelling }, 20_000)).toBeGreaterThan(SEEDS * 500);
});

test.each<[string, Partial<EncoderOptions>]>([
  ['a cast', { columnTypes: { id: 'text' } }],
  ['a tap', { tap: (file) => file }],
  ['an exact key', { mergeKey: ['id'], isKeyExact: true }],
  ['a delimiter that numbers have', { format: formatSchema.parse({ delimiters: { field: '-' } }) }],
  ['a delimiter outside ASCII', { format: formatSchema.parse({ delimiters: { field: '¦' } }) }],
])('an encoder with %s takes no blocks', (_, options) => {
  const usual = { format: formatSchema.parse({}), columns: [columnOf('id', 'integer')], columnTypes: {} };
  expect(createEncoder(usual).sink.openBlocks).toBeDefined();
  expect(createEncoder({ ...usual, ...options }).sink.openBlocks).toBeUndefined();
});
