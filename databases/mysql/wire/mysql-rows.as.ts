// Turns rows of the binary protocol into cells. It reads as row-decoder.ts does, and leaves to that whatever is unusual.
import { epochDayOf, secondsOf } from '../../../bytes/calendar.as';
import { BLOCK_BYTES, CELL_BYTES, Cell, MICROSECOND, START, YEAR } from '../../../bytes/cells';
import { CELLS, ROW_STARTS, TYPES, WIRE } from '../../shared/block-area';
import { hasOneOffset, putBytes, putNumber, putOffset } from '../../shared/put-cell.as';
import { Layout } from './layout';

const HEADER_BYTES = 4;
const ROW = 0x00;
/** In place of a value's end, for one that is not plain. */
const UNUSUAL: usize = 0x7fff0000;

export function decode(area: usize, from: usize, end: usize, columns: u32, valuesOffset: usize, most: u32): u32 {
  const wire = area + WIRE;
  let cell = area + CELLS;
  let packet = wire + from;
  let rows: u32 = 0;
  while (rows < most) {
    const row = packet + HEADER_BYTES;
    const rowEnd = row + (load<u32>(packet) & 0xffffff);
    if (rowEnd > wire + end || load<u8>(row) !== ROW) break;
    let at = row + valuesOffset;
    for (let column: u32 = 0; column < columns; column++) {
      const isNull = (load<u8>(row + ((column + 2) >> 3), 1) >> u8((column + 2) & 7)) & 1;
      if (isNull) store<u8>(cell, Cell.Null);
      else at = readValue(area, at, load<u8>(area + column, TYPES), cell);
      if (at > rowEnd) return rows;
      cell += CELL_BYTES;
    }
    packet = rowEnd;
    store<u32>(area + 4 * ++rows, packet - wire, ROW_STARTS);
  }
  return rows;
}

/** This and those below return the value's end. */
// @inline
function readValue(area: usize, at: usize, layout: Layout, cell: usize): usize {
  switch (layout) {
    case Layout.Int8:
      return readInteger<i8>(at, cell);
    case Layout.UInt8:
      return readInteger<u8>(at, cell);
    case Layout.Int16:
      return readInteger<i16>(at, cell);
    case Layout.UInt16:
      return readInteger<u16>(at, cell);
    case Layout.Int32:
      return readInteger<i32>(at, cell);
    case Layout.UInt32:
      return readInteger<u32>(at, cell);
    case Layout.Int64:
      return readInteger<i64>(at, cell);
    case Layout.UInt64:
      return load<i64>(at) < 0 ? UNUSUAL : readInteger<i64>(at, cell);
    case Layout.Float:
      putNumber<u32>(cell, Cell.Float, load<u32>(at));
      return at + 4;
    case Layout.Double:
      putNumber<u64>(cell, Cell.Double, load<u64>(at));
      return at + 8;
    case Layout.DateTime:
      return readDateTime(at, cell);
    case Layout.Timestamp:
      return readTimestamp(area, at, cell);
    case Layout.Time:
      return readTime(at, cell);
    case Layout.Decimal:
      return readCounted(at, Cell.Decimal, cell);
    case Layout.Text:
      return readCounted(at, Cell.Text, cell);
    case Layout.LegacyText:
      return unlessMarked(readCounted(at, Cell.Text, cell), cell);
    case Layout.Binary:
      return readCounted(at, Cell.Binary, cell);
    case Layout.Flag:
      return load<u8>(at) === 1 && load<u8>(at, 1) <= 1 ? readInteger<u8>(at + 1, cell) : UNUSUAL;
    default:
      return UNUSUAL;
  }
}

// @inline
function readInteger<T>(at: usize, cell: usize): usize {
  putNumber<i64>(cell, Cell.Integer, i64(load<T>(at)));
  return at + sizeof<T>();
}

// @inline
function readCounted(at: usize, kind: Cell, cell: usize): usize {
  let length: usize = load<u8>(at);
  let start = at + 1;
  if (length >= 0xfc) {
    if (length > 0xfd) return UNUSUAL;
    const width = u32(length) - 0xfa;
    length = load<u32>(start) & ((1 << (8 * width)) - 1);
    start += width;
  }
  putBytes(cell, kind, start, length);
  return start + length;
}

/** Looks for `?` and U+FFFD. */
function unlessMarked(end: usize, cell: usize): usize {
  if (end - load<u32>(cell, START) > usize(BLOCK_BYTES)) return UNUSUAL;
  for (let at: usize = load<u32>(cell, START); at < end; at++) {
    if (load<u8>(at) === 0x3f || (load<u32>(at) & 0xffffff) === 0xbdbfef) return UNUSUAL;
  }
  return end;
}

// Dates and times start with their length, and leave out trailing parts that are zero.

// @inline
function readDateTime(at: usize, cell: usize): usize {
  const length: u32 = load<u8>(at);
  const date = load<u32>(at, 1);
  const isReal = (date & 0xffff) - 1 < 9999 && ((date >> 16) & 0xff) - 1 < 12 && (date >> 24) - 1 < 31;
  if (length < 4 || !isReal || !readClock(at + 5, length - 4, Cell.DateTime, cell)) return UNUSUAL;
  // The cell has the year, month and day in the same order, and then the offset.
  store<u64>(cell, date, YEAR);
  return at + 1 + length;
}

// @inline
function readTimestamp(area: usize, at: usize, cell: usize): usize {
  const end = readDateTime(at, cell);
  return putOffset(area, cell, hasOneOffset(area) ? 0 : wallOf(cell), true) ? end : UNUSUAL;
}

// @inline
function readTime(at: usize, cell: usize): usize {
  const length: u32 = load<u8>(at);
  const hasSignOrDays = length > 0 && (load<u8>(at, 1) | load<u32>(at, 2)) !== 0;
  return hasSignOrDays || !readClock(at + 6, length - 5, Cell.Time, cell) ? UNUSUAL : at + 1 + length;
}

// @inline
function readClock(at: usize, length: i32, kind: Cell, cell: usize): bool {
  const clock = select<u32>(load<u32>(at) << 8, 0, length > 0);
  const microsecond = select<u32>(load<u32>(at, 3), 0, length > 3);
  // The hour, minute and second follow the kind.
  store<u32>(cell, clock | kind);
  store<u32>(cell, microsecond, MICROSECOND);
  return ((clock >> 8) & 0xff) < 24 && ((clock >> 16) & 0xff) < 60 && clock >> 24 < 60 && microsecond < 1_000_000;
}

/** Seconds since 1970. */
function wallOf(cell: usize): f64 {
  return f64(epochDayOf(cell)) * 86_400 + f64(secondsOf(cell));
}
