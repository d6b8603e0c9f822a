// Values at the edges of each of Parquet's types, and files of them.
import { join } from 'node:path';
import { takeAll } from '../../../bytes/spare-buffers';
import { ParquetWriter } from '../../../formats/parquet/parquet-writer';
import type { FieldEncoder, Whole } from '../../../formats/typed/value-type';
import type { StoredType } from '../../../job/layout';
import { tempDir } from '../../support/decant';
import { type Dice, dice } from '../../support/dice';
import { saved } from './typed';

export type Drawn = Whole | Buffer;

export const whole = (bits: number) => (draw: Dice) => {
  const edge = 2n ** BigInt(draw.pick(0, 7, 8, 31, 32, 53, bits - 1, draw.below(bits)) % bits) - BigInt(draw.below(2));
  const value = draw.below(2) ? -edge : edge - 1n;
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
};
export const floating = (draw: Dice) =>
  draw.pick(-0, 0, 0, -0, Number.NaN, 1.5, -2.25, Number.POSITIVE_INFINITY, -Infinity);
/** Long shared beginnings make the bounds depend on late bytes. */
const run = <T>(draw: Dice, ...parts: T[]): T[] => [
  ...Array(draw.pick(0, 0, 3, 15, 16, 63, 70)).fill(draw.pick(...parts)),
  ...Array.from({ length: draw.below(3) }, () => draw.pick(...parts)),
];
export const text = (draw: Dice) =>
  Buffer.from(run(draw, '\0', 'a', '\x7f', 'é', '\ud7ff', '\ufeff', '\uffff', '😀', '\u{10ffff}').join(''));
export const binary = (draw: Dice) => Buffer.from(run(draw, 0, 1, 0x7f, 0x80, 0xff));

export const PAGE_ROWS = 16_384;

export interface Sample {
  stored: StoredType;
  put: Exclude<keyof FieldEncoder, 'null' | 'int96'>;
  edge(draw: Dice): Drawn;
  /** A different value for each number below a million, if the type has so many. */
  nth(n: number): Drawn;
}

const decimal = (precision: number, bits: number, asInteger = false): Sample => ({
  stored: { type: 'decimal', precision, scale: 0, asInteger },
  put: 'decimal',
  edge: whole(bits),
  nth: (n) => n - 5000,
});

export const SAMPLES: Record<string, Sample> = {
  boolean: { stored: { type: 'boolean' }, put: 'boolean', edge: (draw) => draw.below(2), nth: (n) => n % 2 },
  int32: { stored: { type: 'integer', bits: 32 }, put: 'int32', edge: whole(32), nth: (n) => n - 5000 },
  int64: { stored: { type: 'integer', bits: 64 }, put: 'int64', edge: whole(64), nth: (n) => 1.7e15 + n * 1e6 },
  float: { stored: { type: 'float' }, put: 'float', edge: floating, nth: (n) => n + 0.5 },
  double: { stored: { type: 'double' }, put: 'double', edge: floating, nth: (n) => n + 0.25 },
  'decimal(7)': decimal(7, 23),
  'decimal(12)': decimal(12, 39),
  'decimal(18)': decimal(18, 59),
  'decimal(18) as a long': decimal(18, 59, true),
  'decimal(20)': decimal(20, 66),
  'decimal(38)': decimal(38, 126),
  string: {
    stored: { type: 'string' },
    put: 'bytes',
    edge: text,
    nth: (n) => Buffer.from(`${'order '.repeat(n % 29)}${n}@example.com`),
  },
  binary: { stored: { type: 'binary' }, put: 'bytes', edge: binary, nth: (n) => Buffer.from(n ? n.toString(36) : '') },
  fixed: {
    stored: { type: 'binary', length: 70 },
    put: 'bytes',
    edge: (draw) => Buffer.alloc(70, draw.pick(0, 0x80, 0xff)).fill(draw.below(256), draw.below(70)),
    nth: (n) => Buffer.from(String(n).padStart(70)),
  },
};

export type Cells = (Drawn | null)[];

/** Its columns are c0, c1 and so on. Returns its path. */
export function fileOfColumns(columns: [Sample, Cells][]): string {
  const fields = columns.map(([{ stored }], index) => ({ name: `c${index}`, stored }));
  const file = new ParquetWriter({ name: 't', fields }, 'snappy');
  for (const row of columns[0][1].keys()) {
    for (const [index, [{ put }, cells]] of columns.entries()) {
      const [field, value] = [file.fields[index], cells[row]];
      if (value === null) field.null();
      else if (put === 'bytes') field.bytes(value as Buffer, 0, (value as Buffer).length);
      else field[put](value as number);
    }
    file.endRow();
  }
  file.finish();
  return saved(join(tempDir(), 'a.parquet'), Buffer.concat([...takeAll(file.pending)]));
}

/**
 * Two files whose columns each have a few values from the type's edges. In the first they are in dictionaries. In the
 * second they follow a page that ends the dictionary, and are in a page that has bounds of its own.
 */
export function edgeFiles(sample: Sample): { path: string; columns: Cells[] }[] {
  const drawn = Array.from({ length: 16 }, (_, seed) => {
    const draw = dice(seed);
    return Array.from({ length: 1 + draw.below(4) }, () => (draw.below(6) ? sample.edge(draw) : null));
  });
  const repeat = (cells: Cells, length: number) => Array.from({ length }, (_, row) => cells[row % cells.length]);
  const different = Array.from({ length: PAGE_ROWS }, (_, n) => sample.nth(n));
  const files = [
    drawn.map((cells) => repeat(cells, 9)),
    drawn.slice(0, 3).map((cells) => [...different, ...repeat(cells, 4096)]),
  ];
  return files.map((columns) => ({ columns, path: fileOfColumns(columns.map((cells) => [sample, cells])) }));
}
