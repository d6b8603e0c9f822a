import { expect, test } from 'vitest';
import type { FieldEncoder } from '../../../formats/typed/value-type';
import { decodeValue } from '../../../lake/iceberg/table/values';
import { FileEncoder } from '../../../lake/iceberg/write/file-encoder';
import { type Dice, dice } from '../../support/dice';
import { binary, type Drawn, floating, text, whole } from '../formats/parquet-values';

const putBytes = (field: FieldEncoder, value: Buffer) => field.bytes(value, 0, value.length);

const TYPES: [string, (draw: Dice) => Drawn, keyof FieldEncoder | typeof putBytes][] = [
  ['boolean', (draw) => draw.below(2), 'boolean'],
  ['int', whole(32), 'int32'],
  ['long', whole(64), 'int64'],
  ['float', floating, 'float'],
  ['double', floating, 'double'],
  ['decimal(9,2)', whole(29), 'decimal'],
  ['decimal(18,0)', whole(59), 'decimal'],
  ['decimal(38,9)', whole(126), 'decimal'],
  ['string', text, putBytes],
  ['binary', binary, putBytes],
  ['fixed[20]', (draw) => Buffer.alloc(20, draw.pick(0, 0x80, 0xff)).fill(draw.below(256), draw.below(20)), putBytes],
];

function order(one: Drawn, other: Drawn): number {
  if (Buffer.isBuffer(one)) return one.compare(other as Buffer);
  return Number(one > other) - Number(one < other) || Number(Object.is(other, -0)) - Number(Object.is(one, -0));
}

function metricsOf(type: string, rows: (Drawn | null)[], put: (typeof TYPES)[0][2], options = {}) {
  const encoder = new FileEncoder([{ id: 7, name: 'c', required: false, type }], 'none', options);
  const [field] = encoder.fields;
  for (const value of rows) {
    if (value === null) field.null();
    else if (typeof put === 'function') put(field, value as Buffer);
    else (field[put] as (value: Drawn) => void)(value);
    encoder.endRow();
  }
  encoder.finish();
  return encoder.describe().columns[7];
}

test.each(TYPES)('the bounds and counts of %s are those of its values', (type, drawValue, put) => {
  for (let seed = 0; seed < 150; seed++) {
    const draw = dice(seed);
    const drawn = Array.from({ length: 1 + draw.below(6) }, () => (draw.below(5) ? drawValue(draw) : null));
    // In some files, each value has a page or two of its own.
    const copies = seed % 30 ? 1 : 17_000;
    const {
      lower,
      upper,
      values,
      nulls,
      nans = 0,
    } = metricsOf(
      type,
      drawn.flatMap((value) => Array(copies).fill(value)),
      put,
    );
    const count = (wanted: unknown) => copies * drawn.filter((value) => Object.is(value, wanted)).length;
    expect([values, nulls, nans], `seed ${seed}`).toEqual([copies * drawn.length, count(null), count(Number.NaN)]);

    const sorted = (drawn.filter((value) => value !== null && !Number.isNaN(value)) as Drawn[]).sort(order);
    const found = [lower, upper].map((bound) => (bound === undefined ? undefined : decodeValue(type, bound)));
    const [least, greatest] = [sorted[0], sorted.at(-1)];
    if (sorted.length === 0 || !['string', 'binary'].includes(type)) {
      const asWritten = found.map((bound) => (typeof bound === 'boolean' ? Number(bound) : bound));
      expect(asWritten, `seed ${seed}`).toEqual([least, greatest]);
      continue;
    }
    const units = (value: unknown) => (type === 'string' ? [...String(value)] : [...(value as Buffer)]);
    expect(units(found[0]), `seed ${seed}`).toEqual(units(least).slice(0, 16));
    const start = units(greatest).slice(0, 16);
    if (units(greatest).length <= 16) expect(found[1], `seed ${seed}`).toEqual(greatest);
    else if (start.every((unit) => unit === 0xff || unit === '\u{10ffff}')) expect(upper).toBeUndefined();
    else {
      const raised = units(found[1]);
      expect(order(found[1] as Buffer, greatest as Buffer), `seed ${seed}`).toBe(1);
      expect(raised.slice(0, -1)).toEqual(start.slice(0, raised.length - 1));
      expect(raised).not.toContain('\ufffd');
    }
  }
});

test('whole bounds are not cut, and a UUID or a string that is not UTF-8 has none', () => {
  const path = Buffer.from('s3://lake/'.repeat(30));
  const whole = metricsOf('string', [path], putBytes, { wholeBounds: true });
  expect([whole.lower, whole.upper]).toEqual([path.toString('hex'), path.toString('hex')]);
  expect(metricsOf('string', [Buffer.of(0x61, 0xff)], putBytes)).not.toHaveProperty('upper');
  expect(metricsOf('uuid', [Buffer.alloc(16)], putBytes)).not.toHaveProperty('upper');
});
