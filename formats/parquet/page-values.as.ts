// Puts one column of a block's cells into a page, in the plain encoding. Each row's level is a byte, which is 0
// for NULL as a cell's type is.
//
// `stride` is the size of a row of cells. Each `put` returns where the values end, or `~row` for a row that is not plain.
// It may overwrite 32 bytes past that end.
import { Cell, LENGTH, MICROSECOND, START } from '../../bytes/cells';
import { COLON, POINT, ZERO } from '../../bytes/spelling/ascii';
import { putMicroseconds, putThreePairs } from '../../bytes/spelling/digits.as';
import { readNumber } from '../typed/read-cells.as';
import { Reading } from '../typed/readings';

const LONGEST_TIME = 15;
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
  const reversed = i8x16.sub(i8x16.splat(i8(width - 1)), i8x16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
  for (let level = levels, last = levels + rows; level < last; level++, cell += stride) {
    const type = load<u8>(cell);
    store<u8>(level, type);
    if (type === Cell.Null) continue;
    const value = readNumber(cell, type, reading, given);
    if (u64(value - min) > span) return ~i32(level - levels);
    if (isBigEndian) v128.store(out, i8x16.swizzle(i64x2(value, value >> 63), reversed));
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
    const hasBytes = u32(type - Cell.Decimal) <= u32(Cell.Binary - Cell.Decimal);
    if (!hasBytes && type !== Cell.Time) return ~i32(level - levels);
    if (out + 4 + (hasBytes ? load<u32>(cell, LENGTH) : LONGEST_TIME) > limit) return ~i32(level - levels);
    const end = hasBytes ? copyBytes(cell, type, out + 4) : spellTime(cell, out + 4);
    store<u32>(out, end - out - 4);
    out = end;
  }
  return i32(out);
}

// @inline
function copyBytes(cell: usize, type: Cell, to: usize): usize {
  let from: usize = load<u32>(cell, START);
  const end = from + load<u32>(cell, LENGTH);
  // The padding of a ZEROFILL column.
  if (type === Cell.Decimal) while (load<u8>(from) === ZERO && from + 1 < end && load<u8>(from, 1) !== POINT) from++;
  const shift = to - from;
  do {
    v128.store(from + shift, v128.load(from));
    v128.store(from + shift, v128.load(from, 16), 16);
    from += 32;
  } while (from < end);
  return end + shift;
}

// @inline
function spellTime(cell: usize, to: usize): usize {
  return putMicroseconds(putThreePairs(to, load<u32>(cell) >> 8, COLON), load<u32>(cell, MICROSECOND), 0);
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
