// The least and the greatest of a column's values. A reader skips whatever they exclude, so a wrong one loses rows silently.
import type { MinMaxType, SchemaElement, Statistics } from 'hyparquet/src/types.js';
import { unconvertMinMax } from 'hyparquet-writer/src/unconvert.js';
import { readUnits } from '../typed/decimals';
import { narrow, type Whole } from '../typed/value-type';
import { plainWidth } from './schema';
import type { PlainValues, Workspace } from './workspace';

/** A file's bound for a longer string is cut short, as Java's writer does. */
export const BOUND_BYTES = 64;
/** Enough to show that a string is longer than that. */
export const KEPT_BYTES = BOUND_BYTES + 1;

/** A boolean is 0 or 1, and a decimal is its digits. Of a string only the start may be kept. */
export type Bound = Whole | Buffer;

export interface Bounds {
  /** Missing if there is no value but NaN, or the type has no order. -0 is below 0. */
  lower?: Bound;
  upper?: Bound;
  /** Of the values that are not NULL. */
  count: number;
  nans: number;
}

export const NO_BOUNDS: Bounds = { count: 0, nans: 0 };

export function isFloating({ type }: SchemaElement): boolean {
  return type === 'FLOAT' || type === 'DOUBLE';
}

export function findBounds(space: Workspace, element: SchemaElement, values: PlainValues, keptBytes: number): Bounds {
  const { start, end, count } = values;
  const { type } = element;
  // The specification gives INT96 no order.
  if (count === 0 || type === 'INT96') return { count, nans: 0 };
  if (type === 'BOOLEAN') return booleanBounds(space.wasm.bytes.subarray(start, end), count);

  const width = plainWidth(element);
  const isDecimal = element.converted_type === 'DECIMAL';
  const found = space.result.reserve(8);
  const loops = space.wasm.exports;
  let nans = 0;
  if (isFloating(element)) nans = loops.floatBounds(start, end, width, found);
  else if (type === 'INT32' || type === 'INT64') loops.integerBounds(start, end, width, found);
  else loops.byteBounds(start, end, width, isDecimal, found);
  if (nans === count) return { count, nans };

  const { bytes } = space.wasm;
  const read = (at: number): Bound => {
    if (type === 'INT32') return bytes.readInt32LE(at);
    if (type === 'INT64') return narrow(bytes.readBigInt64LE(at));
    if (type === 'FLOAT') return bytes.readFloatLE(at);
    if (type === 'DOUBLE') return bytes.readDoubleLE(at);
    if (isDecimal) return narrow(BigInt(readUnits(bytes.subarray(at, at + width))));
    if (width) return Buffer.from(bytes.subarray(at, at + width));
    return Buffer.from(bytes.subarray(at + 4, at + 4 + Math.min(bytes.readUInt32LE(at), keptBytes)));
  };
  return { lower: read(bytes.readUInt32LE(found)), upper: read(bytes.readUInt32LE(found + 4)), count, nans };
}

/** The last byte's spare bits are 0. */
function booleanBounds(bits: Buffer, count: number): Bounds {
  const isAllTrue = bits.every((byte, index) => byte === 2 ** Math.min(8, count - 8 * index) - 1);
  return { lower: Number(isAllTrue), upper: Number(bits.some((byte) => byte > 0)), count, nans: 0 };
}

export function joinBounds(one: Bounds, other: Bounds): Bounds {
  return {
    lower: one.lower === undefined || isLess(other.lower, one.lower) ? other.lower : one.lower,
    upper: one.upper === undefined || isLess(one.upper, other.upper) ? other.upper : one.upper,
    count: one.count + other.count,
    nans: one.nans + other.nans,
  };
}

function isLess(one: Bound | undefined, other: Bound | undefined): boolean {
  if (one === undefined || other === undefined) return false;
  if (typeof one === 'object') return one.compare(other as Buffer) < 0;
  return one < (other as Whole) || (Object.is(one, -0) && Object.is(other, 0));
}

/** What a file says of a page or a chunk of so many rows. */
export function toStatistics(element: SchemaElement, bounds: Bounds, rows: number): Statistics | undefined {
  // The specification leaves NaN out of the bounds, but DuckDB and Spark put it above every number, and would skip it.
  // A count of NULLs goes too, since with one parquet-mr 1.8 takes missing bounds for 0.
  if (bounds.nans > 0) return undefined;
  const counts = { null_count: BigInt(rows - bounds.count), ...(isFloating(element) && { nan_count: 0n }) };
  const { lower, upper } = bounds;
  if (lower === undefined || upper === undefined) return counts;

  const [least, greatest] = [spell(element, lower, false), spell(element, upper, true)];
  // No short string is above one that starts with 64 bytes of 0xFF.
  if (isCut(element, greatest)) return counts;
  return {
    ...counts,
    min_value: least,
    max_value: greatest,
    is_min_value_exact: !isCut(element, lower),
    is_max_value_exact: !isCut(element, upper),
    // Readers from before 2018 know only these, and compare bytes as if they were signed.
    ...(!element.type?.endsWith('BYTE_ARRAY') && { min: least, max: greatest }),
  };
}

function isCut({ type }: SchemaElement, bound: MinMaxType): boolean {
  return type === 'BYTE_ARRAY' && (bound as Uint8Array).length > BOUND_BYTES;
}

/** As the library that writes the footer wants it. */
function spell(element: SchemaElement, bound: Bound, isUpper: boolean): MinMaxType {
  if (typeof bound === 'object') return unconvertMinMax(bound, element, isUpper, BOUND_BYTES) as Uint8Array;
  // It would take a decimal's number for its value, and a bigint for its digits.
  if (element.converted_type === 'DECIMAL') return BigInt(bound);
  // The two zeros are equal to some readers and not to others.
  return isFloating(element) && bound === 0 ? (isUpper ? 0 : -0) : bound;
}
