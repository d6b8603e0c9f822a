// Finds where each value of a page lies, and decodes none.
import type { SchemaElement } from 'hyparquet/src/types.js';
import { PackedValues, type Packing } from '../typed/packed-values';
import { Packed } from '../typed/stored-forms';
import { unsignedBits } from './schema';

const LENGTH_BYTES = 4;
const FALSE_AND_TRUE = Uint8Array.of(0, 0, 0, 0, 1, 0, 0, 0);
const multiples = new Map<number, WeakRef<Int32Array>>();

export function packingOf(element: SchemaElement): Packing {
  const whole = unsignedBits(element) === undefined ? Packed.Integer : Packed.Unsigned;
  switch (element.type) {
    case 'BOOLEAN':
      return { type: Packed.Boolean, width: 4 };
    case 'INT32':
    case 'INT64':
      return { type: whole, width: element.type === 'INT32' ? 4 : 8 };
    case 'FLOAT':
    case 'DOUBLE':
      return { type: Packed.Floating, width: element.type === 'FLOAT' ? 4 : 8 };
    case 'INT96':
      return { type: Packed.Int96, width: 12 };
    default:
      return { type: Packed.Bytes, width: element.type === 'BYTE_ARRAY' ? 0 : (element.type_length as number) };
  }
}

/** Of values in the encoding PLAIN. */
export function packPlain(packing: Packing, bytes: Uint8Array, count: number): PackedValues {
  const { width } = packing;
  if (count * (width || LENGTH_BYTES) > bytes.length) throw tooFew();
  if (width > 0) return new PackedValues(packing, bytes, multiplesOf(width, count), 0, count);
  const starts = new Int32Array(count);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let index = 0, at = 0; index < count; index++) {
    starts[index] = at + LENGTH_BYTES;
    at += LENGTH_BYTES + view.getUint32(at, true);
    if (at > bytes.length) throw tooFew();
  }
  return new PackedValues(packing, bytes, starts);
}

/** At least `count` of them. Pages share these, since large arrays that are soon garbage keep the collector busy. */
function multiplesOf(width: number, count: number): Int32Array {
  const known = multiples.get(width)?.deref();
  if (known && known.length >= count) return known;
  const made = new Int32Array(count);
  for (let index = 0; index < count; index++) made[index] = index * width;
  multiples.set(width, new WeakRef(made));
  return made;
}

export function packBooleans(packing: Packing, values: ArrayLike<unknown>): PackedValues {
  return lookUp(packPlain(packing, FALSE_AND_TRUE, 2), Int32Array.from(values, Number));
}

/** The result takes over the memory of `indexes`. */
export function lookUp({ packing, bytes, starts, length }: PackedValues, indexes: Int32Array): PackedValues {
  for (let entry = 0; entry < indexes.length; entry++) {
    const index = indexes[entry] as number;
    if (index >>> 0 >= length) throw tooFew();
    indexes[entry] = starts[index] as number;
  }
  return new PackedValues(packing, bytes, indexes);
}

/** Puts NULL wherever the level is not `present`. */
export function withNulls(values: PackedValues, levels: Uint8Array, present: number): PackedValues {
  const { packing, bytes, starts } = values;
  const all = new Int32Array(levels.length);
  for (let entry = 0, next = 0; entry < all.length; entry++) {
    all[entry] = levels[entry] === present ? (starts[next++] as number) : -1;
  }
  return new PackedValues(packing, bytes, all);
}

function tooFew(): Error {
  return new Error('a page has too few values');
}
