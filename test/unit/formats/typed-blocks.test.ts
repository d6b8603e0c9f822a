// Rows that arrive in blocks must give the very file that they give value by value.
import { describe, expect, it } from 'vitest';
import * as cells from '../../../bytes/cells';
import { BLOCK_BYTES, CELL_BYTES, Cell } from '../../../bytes/cells';
import { WireType } from '../../../databases/postgres/wire-type';
import { createEncoder } from '../../../formats/create-encoder';
import type { Column } from '../../../job/columns';
import { type Format, formatSchema } from '../../../job/format';
import type { StoredField, StoredType } from '../../../job/layout';
import { type BlockSink, type DateTime, type RowSink, type Time, ValueError } from '../../../job/row-sink';
import { type Dice, dice } from '../../support/dice';
import { column } from './typed';
import { postgresRows } from './wire-rows';

type Value = null | bigint | number | string | DateTime | Time;
type Field = { column: Column; stored: StoredType; values: Value[]; required?: boolean };

const [PARQUET, AVRO] = ['parquet', 'avro'].map((type) => formatSchema.parse({ type, compression: 'none' }));

const around = (...edges: bigint[]) => edges.flatMap((edge) => [edge - 1n, edge, -edge, -edge - 1n]);
const INTEGERS = [
  ...around(1n, 2n, 128n, 32_768n, 100_000n, 2n ** 31n, 2n ** 53n, 10n ** 18n),
  -(2n ** 63n),
  2n ** 63n,
];
const FLOATS = [0, -0, 1.5, -2.25e30, Number.POSITIVE_INFINITY, Number.NaN];
const DECIMALS = [
  ...[
    '0',
    '0.00',
    '-0.01',
    '7',
    '1.5',
    '0012.50',
    '0000',
    '7.5'.padStart(66, '0'),
    '1.250',
    '1.255',
    '999.99',
    '-999.99',
    '1000.00',
  ],
  ...[7, 8, 12, 13, 14, 15, 16, 17, 18, 36].flatMap((digits) => [
    `${'9'.repeat(digits)}.99`,
    `-${'123456789'.repeat(4).slice(0, digits)}.01`,
    '9'.repeat(digits + 2),
  ]),
];
const TEXTS = [0, 1, 15, 31, 32, 33, 64, 300].map((length) => '0商品abcde'.repeat(40).slice(0, length));
const TIMES = [
  ...['0000-00-00', '2020-00-10', '0001-01-01', '1500-02-29', '1582-10-04', '1582-10-10', '1583-01-01', '1900-02-29'],
  ...['2000-02-29', '2023-02-29', '2024-02-29', '2024-02-30', '1969-12-31 23:59:59.999000', '1970-01-01 00:00:01'],
  ...['2024-03-05 00:00:00.000001', '9999-12-31 23:59:59.999999'],
  ...Array.from({ length: 12 }, (_, month) => `2100-${month + 1}-31`),
].map((text): DateTime => {
  const [year, month, day, hour = 0, minute = 0, second = 0, microsecond = 0] = text.split(/\D/).map(Number);
  return { year, month, day, hour, minute, second, microsecond };
});

const DECIMAL_TYPES = [5, 9, 12, 18, 19, 20, 38].flatMap((precision) =>
  [false, true].map((asInteger) => ({ type: 'decimal', precision, scale: 2, asInteger }) as const),
);
const WHOLE_DECIMALS = DECIMAL_TYPES.map((stored) => ({ ...stored, scale: 0 }));
const MICROS = { type: 'timestamp', unit: 'micros' } as const;
const DATED_TYPES: StoredType[] = [
  ...[false, true].flatMap((julian) => [{ type: 'date', julian } as const, { ...MICROS, julian }]),
  { type: 'timestamp', unit: 'int96' },
  { type: 'timestamp', unit: 'int96', instant: true, julian: true },
  { ...MICROS, instant: true },
  { ...MICROS, instant: true, fromSource: true },
  { type: 'integer', bits: 64 },
];

const fieldsOf = (kind: Column['kind'], values: Value[], types: StoredType[]): Field[] =>
  types.map((stored) => ({ column: column('c', kind), stored, values: [null, ...values] }));
const FIELDS = [
  ...fieldsOf('integer', INTEGERS, [
    { type: 'boolean' },
    ...([8, 16, 32, 64] as const).map((bits) => ({ type: 'integer', bits }) as const),
    ...WHOLE_DECIMALS,
  ]),
  ...fieldsOf('decimal', DECIMALS, [...DECIMAL_TYPES, ...WHOLE_DECIMALS, { type: 'string' }]),
  ...fieldsOf('float', FLOATS, [{ type: 'float' }]),
  ...fieldsOf('double', FLOATS, [{ type: 'double' }]),
  ...fieldsOf('text', TEXTS, [{ type: 'string' }, { type: 'binary' }]),
  ...fieldsOf('binary', TEXTS, [{ type: 'binary' }]),
  ...fieldsOf(
    'time',
    TIMES.map((time) => ({ ...time, negative: false })),
    [{ type: 'string' }],
  ),
  ...fieldsOf('datetime', TIMES, DATED_TYPES),
  ...fieldsOf(
    'timestamp',
    TIMES.map((time) => ({ ...time, offset: -12_600 })),
    DATED_TYPES,
  ),
];

function sendValue(sink: RowSink, index: number, { kind }: Column, value: Value) {
  if (value === null) sink.null(index);
  else if (typeof value === 'object') 'negative' in value ? sink.time(index, value) : sink.dateTime(index, value);
  else if (typeof value === 'number') sink[kind as 'float'](index, value);
  else if (typeof value === 'bigint') sink.integer(index, Number.isSafeInteger(Number(value)) ? Number(value) : value);
  else sink[kind as 'text'](index, Buffer.from(value), 0, Buffer.byteLength(value));
}

const hasCell = (value: Value) =>
  typeof value === 'bigint' ? BigInt.asIntN(64, value) === value : (value as DateTime | null)?.month !== 0;

/** Returns where the next bytes go. */
function putCell(memory: Buffer, cell: number, { kind }: Column, value: Value, free: number): number {
  // What a cell does not use is not cleared.
  memory.fill(0xa5, cell, cell + CELL_BYTES);
  if (value === null) memory[cell] = Cell.Null;
  else if (typeof value === 'string') {
    memory[cell] = kind === 'decimal' ? Cell.Decimal : kind === 'text' ? Cell.Text : Cell.Binary;
    const length = memory.write(value, free);
    memory.writeUInt32LE(free, cell + cells.START);
    memory.writeUInt32LE(length, cell + cells.LENGTH);
    return free + length;
  } else if (typeof value === 'number') {
    memory[cell] = kind === 'float' ? Cell.Float : Cell.Double;
    memory[kind === 'float' ? 'writeFloatLE' : 'writeDoubleLE'](value, cell + cells.VALUE);
  } else if (typeof value === 'bigint') {
    memory[cell] = Cell.Integer;
    memory.writeBigInt64LE(value, cell + cells.VALUE);
  } else {
    memory.set(['negative' in value ? Cell.Time : Cell.DateTime, value.hour, value.minute, value.second], cell);
    memory.writeUInt32LE(value.microsecond, cell + cells.MICROSECOND);
    if ('negative' in value) return free;
    memory.writeUInt16LE(value.year, cell + cells.YEAR);
    memory.set([value.month, value.day], cell + cells.MONTH);
    memory.writeInt32LE(value.offset ?? 0, cell + cells.OFFSET);
  }
  return free;
}

/** Offers as many of the rows as a block holds, and returns how many were taken. */
function offer(blocks: BlockSink, columns: Column[], rows: Value[][]): number {
  const { area } = blocks;
  const memory = Buffer.from(blocks.memory.buffer);
  let [cell, free, count] = [area, area + BLOCK_BYTES, 0];
  for (const row of rows) {
    if (!row.every(hasCell) || Math.max(cell, free - BLOCK_BYTES) > area + BLOCK_BYTES / 2) break;
    for (const [index, value] of row.entries()) {
      free = putCell(memory, cell, columns[index], value, free);
      cell += CELL_BYTES;
    }
    count++;
  }
  return blocks.take(area, count);
}

function encoderOf(format: Format, fields: Field[], zone = '+08:00') {
  const columns = fields.map((field, index) => ({ ...field.column, name: `c${index}` }));
  const stored = fields.map(({ stored, required }, index): StoredField => ({ name: `c${index}`, stored, required }));
  return {
    columns,
    encoder: createEncoder({ format, columns, columnTypes: {}, layout: { name: 't', fields: stored, zone } }),
  };
}

/** With `blockRows`, rows are offered in blocks first. It goes on after a refusal, which is sound only for one column. */
function encode(format: Format, fields: Field[], rows: Value[][], blockRows?: () => number) {
  const { columns, encoder } = encoderOf(format, fields);
  const blocks = blockRows && encoder.sink.openBlocks?.();
  const ways: ('block' | 'sink' | 'refused')[] = [];
  while (ways.length < rows.length) {
    const count = blocks ? offer(blocks, columns, rows.slice(ways.length, ways.length + blockRows())) : 0;
    ways.push(...Array(count).fill('block'));
    if (count > 0) continue;
    try {
      for (const [index, value] of rows[ways.length].entries()) sendValue(encoder.sink, index, columns[index], value);
      encoder.sink.endRow();
      ways.push('sink');
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      ways.push('refused');
    }
  }
  encoder.finish();
  const taken = ways.filter((way) => way === 'block').length;
  const whole = encoder.take().toString('latin1');
  // An Avro file ends in its random marker.
  const file = format === AVRO ? whole.replaceAll(whole.slice(-16), '') : whole;
  return { ways, taken, file, altered: encoder.altered };
}

function expectSameFile(format: Format, fields: Field[], rows: Value[][], { pick }: Dice) {
  const inBlocks = encode(format, fields, rows, () => pick(1, 7, 130, 700));
  const { file, altered } = encode(format, fields, rows);
  const types = JSON.stringify(fields.map(({ column, stored }) => [column.kind, stored]));
  expect(inBlocks.file === file, types).toBe(true);
  expect(inBlocks.altered, types).toEqual(altered);
  return inBlocks;
}

const eachValue = ({ values }: Field) => values.map((value) => [value]);

describe.each([PARQUET, AVRO])('$type from blocks of rows', (format) => {
  const usable = FIELDS.filter(({ stored }) => format === PARQUET || !('unit' in stored && stored.unit === 'int96'));

  it('stores, counts or refuses each value as the RowSink does', () => {
    const draw = dice(0);
    for (const field of usable)
      expect(expectSameFile(format, [field], eachValue(field), draw).taken).toBeGreaterThan(2);
  });

  it.each([1, 2, 4])('gives the same file for any mix of plain rows and others, with seed %i', (seed) => {
    const draw = dice(seed);
    const fields = Array.from({ length: 2 * seed }, () => draw.pick(...usable));
    const pools = fields.map((field) => {
      const { ways } = encode(format, [field], eachValue(field), () => 1);
      const { values } = field;
      return [values.filter((_, i) => ways[i] === 'block'), values.filter((_, i) => ways[i] !== 'refused')];
    });
    const distinct = Array.from({ length: 1000 }, (_, row) => pools.map((pool) => draw.pick(...pool[+(row < 10)])));
    // More than a page.
    const rows = Array.from({ length: 17_000 }, () => distinct[draw.below(distinct.length)]);
    expect(expectSameFile(format, fields, rows, draw).taken).toBeGreaterThan(16_500);
  });

  it('ends pages or blocks of long values at the same rows', () => {
    const draw = dice(5);
    const [text] = fieldsOf('text', [], [{ type: 'string' }]);
    const rows = Array.from({ length: 3000 }, (_, row) => [0, 1].map(() => `${row}`.padEnd(draw.below(4000))));
    expect(expectSameFile(format, [text, text], rows, draw).taken).toBeGreaterThan(2950);
  });
});

describe('Parquet', () => {
  it('gives up the memory that a large row needed, and a driver goes on in the new one', () => {
    const texts = Array.from({ length: 9000 }, (_, row) => Buffer.from(`${row}`.padEnd(row === 3000 ? 9e6 : 0)));
    const { columns, rows, open } = postgresRows(texts.length, [[WireType.Text, 'text', () => texts.pop() as Buffer]]);
    const wire = Buffer.concat(rows);
    const memories = new Set<object>();
    const files = [false, true].map((inBlocks) => {
      const encoder = createEncoder({ format: PARQUET, columns, columnTypes: {} });
      const blocks = encoder.sink.openBlocks?.() as BlockSink;
      const { take } = blocks;
      blocks.take = (cells, count) => {
        memories.add(blocks.memory);
        return take(cells, count);
      };
      const reader = open(Object.assign(encoder.sink, { openBlocks: inBlocks ? () => blocks : undefined }));
      for (let at = 0; at < wire.length; at += BLOCK_BYTES) reader.push(wire.subarray(at, at + BLOCK_BYTES));
      encoder.finish();
      return encoder.take();
    });
    expect(files[1].equals(files[0])).toBe(true);
    expect(memories.size).toBe(2);
  });

  it('leaves a NULL in a required field to the RowSink', () => {
    const { columns, encoder } = encoderOf(PARQUET, [{ ...FIELDS[4], required: true }]);
    expect(offer(encoder.sink.openBlocks?.() as BlockSink, columns, [[1n], [2n], [null], [3n]])).toBe(2);
  });

  it('takes no blocks where a zone with changing clocks makes instants of wall clocks', () => {
    const [field] = fieldsOf('datetime', [], [{ ...MICROS, instant: true }]);
    expect(encoderOf(PARQUET, [field], 'Europe/Berlin').encoder.sink.openBlocks).toBeUndefined();
  });
});
