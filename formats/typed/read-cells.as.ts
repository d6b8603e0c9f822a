// The numbers and bytes that a typed file stores for cells. What puts them may overwrite the next 32 bytes.
import { epochDayOf, isInCalendar, secondsOf } from '../../bytes/calendar.as';
import { Cell, LENGTH, MICROSECOND, OFFSET, START, VALUE } from '../../bytes/cells';
import { COLON, MINUS, POINT, ZERO } from '../../bytes/spelling/ascii';
import { putMicroseconds, putThreePairs } from '../../bytes/spelling/digits.as';
import { Reading } from './readings';

/** It is below the least number of every rule, and is its own negative. */
const NOT_PLAIN: i64 = i64.MIN_VALUE;
/** So many always fit in 64 bits. */
const MOST_DIGITS = 18;
const LONGEST_TIME = 15;
/** Sixteen bytes that keep nothing of a character, and sixteen that keep its digit. */
const DIGIT_MASKS = memory.data<u64>([0, 0, 0x0f0f_0f0f_0f0f_0f0f, 0x0f0f_0f0f_0f0f_0f0f]);

/** A float's number is its bits. */
// @inline
export function readNumber(cell: usize, type: Cell, reading: Reading, given: i32): i64 {
  if (reading === Reading.Integer) return type === Cell.Integer ? load<i64>(cell, VALUE) : NOT_PLAIN;
  if (reading <= Reading.Millis) return type === Cell.DateTime ? readDateTime(cell, reading, given) : NOT_PLAIN;
  if (reading === Reading.Units) return type === Cell.Decimal ? readUnits(cell, given) : NOT_PLAIN;
  if (reading === Reading.Double) return type === Cell.Double ? load<i64>(cell, VALUE) : NOT_PLAIN;
  return type === Cell.Float ? i64(load<i32>(cell, VALUE)) : NOT_PLAIN;
}

// @inline
function readUnits(cell: usize, scale: i32): i64 {
  const start = load<u32>(cell, START);
  const end = start + load<u32>(cell, LENGTH);
  const isNegative = load<u8>(start) === MINUS;
  const first = start + u32(isNegative);
  const isUsual = end - first <= 16 && u32(scale) < end - first && load<u8>(end - scale - 1) === POINT;
  const units = isUsual ? readShort(end, end - first, scale) : readAny(first, end, scale);
  return select(-units, units, isNegative);
}

/** Reads up to 16 characters at once, of which the last `scale` follow a point. */
// @inline
function readShort(end: usize, length: u32, scale: i32): i64 {
  const own = v128.and(v128.load(end - 16), lastLanes(length));
  const before = v128.shuffle<u8>(own, i8x16.splat(0), 16, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14);
  const digits = v128.bitselect(own, before, lastLanes(scale));
  // Each step joins every two neighbours.
  const pairs = i16x8.shr_u(i16x8.mul(digits, i16x8.splat(0x0a01)), 8);
  const fours = i32x4.dot_i16x8_s(pairs, i32x4.splat(0x1_0064));
  const eights = i32x4.dot_i16x8_s(i16x8.narrow_i32x4_s(fours, fours), i32x4.splat(0x1_2710));
  return u64(u32(i32x4.extract_lane(eights, 0))) * 100_000_000 + u32(i32x4.extract_lane(eights, 1));
}

/** Keeps the digit in each of so many characters. */
// @inline
function lastLanes(count: u32): v128 {
  return v128.load(count, DIGIT_MASKS);
}

// @inline
function readAny(first: usize, end: usize, scale: i32): i64 {
  let at = first;
  let point = end - 1;
  let digits = i32(end - at);
  let units: i64 = 0;
  for (; at < end; at++) {
    const byte = i32(load<u8>(at));
    if (byte !== POINT) units = units * 10 + (byte - ZERO);
    else {
      point = at;
      digits--;
    }
  }
  let missing = scale - i32(end - 1 - point);
  if (missing < 0 || digits + missing > MOST_DIGITS) return NOT_PLAIN;
  for (; missing > 0; missing--) units *= 10;
  return units;
}

// @inline
function readDateTime(cell: usize, reading: Reading, offset: i32): i64 {
  if (!isInCalendar(cell)) return NOT_PLAIN;
  const epochDay = i64(epochDayOf(cell));
  const clock = secondsOf(cell);
  const microsecond = load<u32>(cell, MICROSECOND);
  if (reading === Reading.Day) return (clock | microsecond) === 0 ? epochDay : NOT_PLAIN;

  const seconds = epochDay * 86_400 + (clock - (reading === Reading.Instant ? load<i32>(cell, OFFSET) : offset));
  if (reading !== Reading.Millis) return seconds * 1_000_000 + microsecond;
  return microsecond % 1000 === 0 ? seconds * 1000 + microsecond / 1000 : NOT_PLAIN;
}

/** For `putBigEndian`, of a width from 1 to 16. */
// @inline
export function bigEndianOrder(width: i32): v128 {
  return i8x16.sub(i8x16.splat(i8(width - 1)), i8x16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
}

// @inline
export function putBigEndian(to: usize, value: i64, order: v128): void {
  v128.store(to, i8x16.swizzle(i64x2(value, value >> 63), order));
}

/** Negative for a cell that is not stored as bytes. */
// @inline
export function mostBytesOf(cell: usize, type: Cell): i32 {
  if (u32(type - Cell.Decimal) <= u32(Cell.Binary - Cell.Decimal)) return load<i32>(cell, LENGTH);
  return type === Cell.Time ? LONGEST_TIME : -1;
}

/** Returns their end. */
// @inline
export function putValueBytes(cell: usize, type: Cell, to: usize): usize {
  if (type !== Cell.Time) return copyBytes(cell, type, to);
  return putMicroseconds(putThreePairs(to, load<u32>(cell) >> 8, COLON), load<u32>(cell, MICROSECOND), 0);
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
