// Turns rows of a binary COPY into cells. It reads as copy-decoder.ts does, and leaves to that whatever is unusual.
import { CELL_BYTES, Cell, MICROSECOND, OFFSET, YEAR } from '../../bytes/cells';
import { MINUS, POINT, ZERO } from '../../bytes/spelling/ascii';
import { putDigits, putWhole } from '../../bytes/spelling/digits.as';
import { CELLS, ROW_STARTS, SCRATCH, SCRATCH_END, TYPES, WIRE } from '../shared/block-area';
import { putBytes, putNumber, putOffset } from '../shared/put-cell.as';
import { FIRST_DAY, LAST_DAY, NEGATIVE, SERVER_EPOCH_DAY, WireType } from './wire-type';

const COPY_DATA = 0x64;
const HEADER_BYTES = 5;
const DAY_SECONDS = 86_400;
/** Times are counted from here, the day before the first, so that none that matters is negative. */
const ORIGIN_DAY = FIRST_DAY - 1;
const ORIGIN_MICROSECOND = i64(ORIGIN_DAY - SERVER_EPOCH_DAY) * DAY_SECONDS * 1_000_000;

/** Where the next numeric is spelt. */
let scratch: usize = 0;

export function decode(area: usize, from: usize, end: usize, columns: u32, valuesOffset: usize, most: u32): u32 {
  const wire = area + WIRE;
  let cell = area + CELLS;
  let message = wire + from;
  let rows: u32 = 0;
  scratch = area + SCRATCH;
  while (rows < most && message + valuesOffset <= wire + end) {
    const size: usize = read<u32>(message + 1);
    if (load<u8>(message) !== COPY_DATA || size >= wire + end - message) break;
    if (read<u16>(message + HEADER_BYTES) !== columns) break;
    const rowEnd = message + 1 + size;
    let at = message + valuesOffset;
    for (let column: u32 = 0; column < columns; column++) {
      const length = read<i32>(at);
      const start = at + 4;
      at = start + max(length, 0);
      if (at > rowEnd) return rows;
      if (length < 0) store<u8>(cell, Cell.Null);
      else if (!readValue(area, start, length, load<u8>(area + column, TYPES), cell)) return rows;
      cell += CELL_BYTES;
    }
    message = rowEnd;
    store<u32>(area + 4 * ++rows, message - wire, ROW_STARTS);
  }
  return rows;
}

// @inline
function read<T>(at: usize): T {
  return inline.always(bswap<T>(load<T>(at)));
}

/** This and those below return false for a value that is not plain. */
// @inline
function readValue(area: usize, at: usize, length: usize, type: WireType, cell: usize): bool {
  switch (type) {
    case WireType.Boolean:
      putNumber<i64>(cell, Cell.Integer, load<u8>(at));
      return true;
    case WireType.Int16:
      putNumber<i64>(cell, Cell.Integer, read<i16>(at));
      return true;
    case WireType.Int32:
      putNumber<i64>(cell, Cell.Integer, read<i32>(at));
      return true;
    case WireType.UInt32:
      putNumber<i64>(cell, Cell.Integer, read<u32>(at));
      return true;
    case WireType.Int64:
      putNumber<i64>(cell, Cell.Integer, read<i64>(at));
      return true;
    case WireType.Float:
      putNumber<u32>(cell, Cell.Float, read<u32>(at));
      return true;
    case WireType.Double:
      putNumber<u64>(cell, Cell.Double, read<u64>(at));
      return true;
    case WireType.Numeric:
    case WireType.Money:
      return readNumeric(area, at, type === WireType.Money, cell);
    case WireType.Date:
      putClock(cell, Cell.DateTime, 0, 0);
      store<i32>(cell, 0, OFFSET);
      return putDate(cell, read<i32>(at) + SERVER_EPOCH_DAY);
    case WireType.Time:
      return readTime(read<u64>(at), cell);
    case WireType.DateTime:
    case WireType.Timestamp:
      return readDateTime(area, read<i64>(at) - ORIGIN_MICROSECOND, type === WireType.Timestamp, cell);
    case WireType.Text:
      putBytes(cell, Cell.Text, at, length);
      return true;
    case WireType.Binary:
      putBytes(cell, Cell.Binary, at, length);
      return true;
    default:
      return false;
  }
}

/** Four words: how many groups of four digits follow, the power of 10,000 of the first, the sign and the scale. */
// @inline
function readNumeric(area: usize, start: usize, isMoney: bool, cell: usize): bool {
  const count: u32 = read<u16>(start);
  const weight: i32 = read<i16>(start + 2);
  const sign: i32 = read<u16>(start + 4);
  const scale: u32 = read<u16>(start + 6);
  if (sign > NEGATIVE || scratch + 4 * max(weight, 0) + scale + 16 > area + SCRATCH_END) return false;
  store<u8>(scratch, MINUS);
  let at = putWhole(scratch + usize(sign === NEGATIVE), weight < 0 ? 0 : groupAt(start, count, 0));
  for (let group = 1; group <= weight; group++) at = putDigits(at, groupAt(start, count, group), 4);
  if (scale > 0) {
    store<u8>(at++, POINT);
    const end = at + scale;
    for (let group = weight + 1; at < end; group++) at = putDigits(at, groupAt(start, count, group), 4);
    at = end;
    if (isMoney) while (load<u8>(at - 1) === ZERO && load<u8>(at - 2) !== POINT) at--;
  }
  putBytes(cell, Cell.Decimal, scratch, at - scratch);
  scratch = at;
  return true;
}

/** Groups of zeros at either end of a numeric are left out. */
// @inline
function groupAt(start: usize, count: u32, group: u32): u32 {
  return group < count ? read<u16>(start + 8 + 2 * group) : 0;
}

// @inline
function readTime(microseconds: u64, cell: usize): bool {
  putClock(cell, Cell.Time, u32(microseconds / 1_000_000), u32(microseconds % 1_000_000));
  return microseconds < u64(DAY_SECONDS) * 1_000_000;
}

/** `microseconds` are since the origin. The infinities come out far past the last day. */
// @inline
function readDateTime(area: usize, microseconds: u64, isInstant: bool, cell: usize): bool {
  const seconds = microseconds / 1_000_000;
  store<i32>(cell, 0, OFFSET);
  if (isInstant && !putOffset(area, cell, f64(i64(seconds) + i64(ORIGIN_DAY) * DAY_SECONDS), false)) return false;
  const wall = seconds + i64(load<i32>(cell, OFFSET));
  const day = wall / DAY_SECONDS;
  putClock(cell, Cell.DateTime, u32(wall - day * DAY_SECONDS), u32(microseconds - seconds * 1_000_000));
  return day <= u64(LAST_DAY - ORIGIN_DAY) && putDate(cell, i32(day) + ORIGIN_DAY);
}

// @inline
function putClock(cell: usize, kind: Cell, second: u32, microsecond: u32): void {
  const minute = second / 60;
  const hour = minute / 60;
  store<u32>(cell, kind | (hour << 8) | ((minute - hour * 60) << 16) | ((second - minute * 60) << 24));
  store<u32>(cell, microsecond, MICROSECOND);
}

/** As `setDate` in bytes/calendar.ts. */
// @inline
function putDate(cell: usize, epochDay: i32): bool {
  let days: u32 = epochDay + 719_468;
  const centuries = (4 * days + 3) / 146_097;
  days += centuries - (centuries >> 2);
  const marchYear = (4 * days + 3) / 1461;
  const dayOfYear = days - ((1461 * marchYear) >> 2);
  const marchMonth = (5 * dayOfYear + 2) / 153;
  const day = dayOfYear - (153 * marchMonth + 2) / 5 + 1;
  const wraps = u32(marchMonth >= 10);
  store<u32>(cell, (marchYear + wraps) | ((marchMonth + 3 - 12 * wraps) << 16) | (day << 24), YEAR);
  return epochDay >= FIRST_DAY && epochDay <= LAST_DAY;
}
