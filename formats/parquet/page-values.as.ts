// Puts one column of a block's cells into a page, in the plain encoding. Each row's level is a byte, which is 0
// for NULL as a cell's type is.
//
// `stride` is the size of a row of cells. Each `put` returns where the values end, or `~row` for a row that is not plain.
// It may overwrite 32 bytes past that end.
import { Cell } from '../../bytes/cells';
import { bigEndianOrder, mostBytesOf, putBigEndian, putValueBytes, readNumber } from '../typed/read-cells.as';
import { Reading } from '../typed/readings';

const DAY_MICROSECONDS: u64 = 86_400_000_000;
/** Of 1970-01-01, in the count of days that INT96 uses. */
const EPOCH_JULIAN_DAY: u64 = 2_440_588;

export function allocate(bytes: usize): usize {
  return heap.alloc(bytes);
}

export function release(address: usize): void {
  heap.free(address);
}

export function putNumbers(
  cell: usize,
  stride: usize,
  rows: i32,
  levels: usize,
  out: usize,
  width: i32,
  isBigEndian: bool,
  reading: Reading,
  given: i32,
  min: i64,
  max: i64,
): i32 {
  const span = u64(max - min);
  const order = bigEndianOrder(width);
  for (let level = levels, last = levels + rows; level < last; level++, cell += stride) {
    const type = load<u8>(cell);
    store<u8>(level, type);
    if (type === Cell.Null) continue;
    const value = readNumber(cell, type, reading, given);
    if (u64(value - min) > span) return ~i32(level - levels);
    if (isBigEndian) putBigEndian(out, value, order);
    else if (width <= 8) store<i64>(out, value);
    else putInt96(out, value);
    out += width;
  }
  return i32(out);
}

/** The nanoseconds of a day, and then that day. */
// @inline
function putInt96(out: usize, microseconds: i64): void {
  const sinceFirstDay = u64(microseconds) + EPOCH_JULIAN_DAY * DAY_MICROSECONDS;
  const day = sinceFirstDay / DAY_MICROSECONDS;
  store<u64>(out, (sinceFirstDay - day * DAY_MICROSECONDS) * 1000);
  store<u32>(out, day, 8);
}

/** It stops at a value that might pass the `limit`. */
export function putBytes(cell: usize, stride: usize, rows: i32, levels: usize, out: usize, limit: usize): i32 {
  for (let level = levels, last = levels + rows; level < last; level++, cell += stride) {
    const type = load<u8>(cell);
    store<u8>(level, type);
    if (type === Cell.Null) continue;
    const most = mostBytesOf(cell, type);
    if (most < 0 || out + 4 + most > limit) return ~i32(level - levels);
    const end = putValueBytes(cell, type, out + 4);
    store<u32>(out, end - out - 4);
    out = end;
  }
  return i32(out);
}

/** Turns bytes into bits, in place, and returns how many are set. The next 128 bits become `spare`. */
export function packBits(start: usize, count: i32, spare: i32): i32 {
  v128.store(start + count, i8x16.splat(i8(spare)));
  let ones = 0;
  for (let index = 0; index < count; index += 16) {
    const bits = i8x16.bitmask(i8x16.ne(v128.load(start + index), i8x16.splat(0)));
    store<u16>(start + (index >> 3), bits);
    ones += popcnt(bits);
  }
  v128.store(start + ((count + 7) >> 3), i8x16.splat(i8(-spare)));
  return ones - spare * (-count & 15);
}
