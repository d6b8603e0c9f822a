// The whole numbers that a typed file stores for cells.
import * as cells from '../../bytes/cells';
import { Cell } from '../../bytes/cells';
import { MINUS, POINT, ZERO } from '../../bytes/spelling/ascii';
import { Reading } from './readings';

/** It is below the least number of every rule. */
const NOT_PLAIN: i64 = i64.MIN_VALUE;
/** So many always fit in 64 bits. */
const MOST_DIGITS = 18;
/** Two bits for each month: how many days it has beyond 28. */
const LONG_MONTHS: u32 = 0x3bb_eecc;

/** A float's number is its bits. */
// @inline
export function readNumber(cell: usize, reading: Reading, given: i32): i64 {
  const type = load<u8>(cell);
  const value = load<i64>(cell, cells.VALUE);
  if (reading === Reading.Integer) return type === Cell.Integer ? value : NOT_PLAIN;
  if (reading === Reading.Float) return type === Cell.Float ? i64(i32(value)) : NOT_PLAIN;
  if (reading === Reading.Double) return type === Cell.Double ? value : NOT_PLAIN;
  if (reading === Reading.Units) return type === Cell.Decimal ? readUnits(cell, given) : NOT_PLAIN;
  return type === Cell.DateTime ? readDateTime(cell, reading, given) : NOT_PLAIN;
}

// @inline
function readUnits(cell: usize, scale: i32): i64 {
  const start = load<u32>(cell, cells.START);
  const end = start + load<u32>(cell, cells.LENGTH);
  const isNegative = load<u8>(start) === MINUS;
  let at = start + u32(isNegative);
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
  return isNegative ? -units : units;
}

// @inline
function readDateTime(cell: usize, reading: Reading, offset: i32): i64 {
  const year = u32(load<u16>(cell, cells.YEAR));
  const month = u32(load<u8>(cell, cells.MONTH));
  const day = u32(load<u8>(cell, cells.DAY));
  if (day > 28 + ((LONG_MONTHS >> (2 * month)) & 3) && !isLeapDay(year, month, day)) return NOT_PLAIN;
  const epochDay = i64(toEpochDay(year, month, day));
  const minutes = i32(load<u8>(cell, cells.HOUR)) * 60 + load<u8>(cell, cells.MINUTE);
  const clock = minutes * 60 + load<u8>(cell, cells.SECOND);
  const microsecond = load<u32>(cell, cells.MICROSECOND);
  if (reading === Reading.Day) return (clock | microsecond) === 0 ? epochDay : NOT_PLAIN;

  const seconds = epochDay * 86_400 + (clock - (reading === Reading.Instant ? load<i32>(cell, cells.OFFSET) : offset));
  if (reading !== Reading.Millis) return seconds * 1_000_000 + microsecond;
  return microsecond % 1000 === 0 ? seconds * 1000 + microsecond / 1000 : NOT_PLAIN;
}

// @inline
function isLeapDay(year: u32, month: u32, day: u32): bool {
  return month === 2 && day === 29 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
}

/** As in bytes/calendar.ts, where years start in March so that their leap day comes last. */
// @inline
function toEpochDay(year: u32, month: u32, day: u32): i32 {
  const isEarly = u32(month < 3);
  const marchYear = year - isEarly;
  const centuries = marchYear / 100;
  const yearDays = (marchYear * 1461) / 4 - centuries + centuries / 4;
  return yearDays + (153 * (month + 12 * isEarly - 3) + 2) / 5 + day - 719_469;
}
