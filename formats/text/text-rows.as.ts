// Spells cells as delimited text, byte for byte as text-sink.ts does, and leaves to that whatever is unusual.
import { CELL_BYTES, Cell, LENGTH, MICROSECOND, START, VALUE, YEAR } from '../../bytes/cells';
import { COLON, MINUS, POINT, SPACE, ZERO } from '../../bytes/spelling/ascii';
import {
  putDigits,
  putMicroseconds,
  putShortestFraction,
  putThreePairs,
  putUnsigned,
  putWhole,
} from '../../bytes/spelling/digits.as';
import {
  BARE,
  COLUMN_BYTES,
  COLUMNS,
  DELIMITER,
  ENCLOSED,
  ENCLOSED_START,
  ENCLOSES_MARKERS,
  ENCLOSURE,
  FALSE_WORD,
  IS_ENCLOSED,
  IS_LIKE_MYSQL,
  LEAST_FRACTION_DIGITS,
  MARKER_COUNT,
  MARKER_LENGTHS,
  MARKERS,
  NONE,
  SPECIALS,
  STYLE,
  Style,
  WORD_BYTES,
} from './block-plan';

/** In place of a field's end, for a value that is not plain. */
const UNUSUAL: usize = 0;
const BYTE_ORDER_MARK = 0xbfbbef;
const UPPER_E = 0x45;
const HEX_DIGITS = memory.data<u8>([48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 97, 98, 99, 100, 101, 102]);
/** By a byte's upper half, its bit in `SPECIALS`. */
const UPPER_BITS = memory.data<u8>([1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0]);

let written: usize = 0;

/** Of the text that `write` last made. */
export function writtenEnd(): usize {
  return written;
}

/** Returns how many rows it wrote at `out`. */
export function write(plan: usize, columns: u32, cells: usize, rows: u32, out: usize): u32 {
  const lastColumn = plan + COLUMNS + columns * COLUMN_BYTES;
  let cell = cells;
  let at = out;
  for (let row: u32 = 0; row < rows; row++) {
    written = at;
    for (let column = plan + COLUMNS; column < lastColumn; column += COLUMN_BYTES) {
      at = putField(plan, column, cell, at);
      if (at === UNUSUAL) return row;
      store<u8>(at++, load<u8>(column, DELIMITER));
      cell += CELL_BYTES;
    }
  }
  written = at;
  return rows;
}

/** This and those below return the end of what they put, past which they may have filled 32 bytes. */
// @inline
function putField(plan: usize, column: usize, cell: usize, start: usize): usize {
  const style: Style = load<u8>(column, STYLE);
  const isEnclosed = load<bool>(column, IS_ENCLOSED);
  if (style === Style.Unusual && load<u8>(cell) !== Cell.Null) return UNUSUAL;
  let at = start;
  if (isEnclosed) store<u8>(at++, load<u8>(plan, ENCLOSURE));
  switch (i32(load<u8>(cell))) {
    case Cell.Null:
      return putWord(start, column);
    case Cell.Text:
      return putText(plan, start, load<u32>(cell, START), load<u32>(cell, LENGTH), isEnclosed);
    case Cell.Integer: {
      const value = load<i64>(cell, VALUE);
      if (style === Style.Usual) at = putInteger(at, value);
      else if (style === Style.Year && u64(value) < 10_000) at = putDigits(at, u32(value), 4);
      else if (style !== Style.Boolean || u64(value) > 1) return UNUSUAL;
      else return putWord(start, plan + FALSE_WORD + usize(value) * WORD_BYTES);
      break;
    }
    case Cell.Decimal:
      at = putDecimal(at, load<u32>(cell, START), load<u32>(cell, LENGTH));
      break;
    case Cell.Float:
    case Cell.Double:
      at = putFloating(at, cell, load<bool>(plan, IS_LIKE_MYSQL));
      if (at === UNUSUAL) return UNUSUAL;
      break;
    case Cell.DateTime:
      at = putDate(at, load<u32>(cell, YEAR));
      if (style === Style.Date) break;
      store<u8>(at, SPACE);
      at = putClock(at + 1, cell, load<u8>(column, LEAST_FRACTION_DIGITS));
      break;
    case Cell.Time:
      at = putClock(at, cell, load<u8>(column, LEAST_FRACTION_DIGITS));
      break;
    default:
      at = putHex(at, load<u32>(cell, START), load<u32>(cell, LENGTH));
  }
  if (isEnclosed) store<u8>(at++, load<u8>(plan, ENCLOSURE));
  return at;
}

// @inline
function putWord(at: usize, word: usize): usize {
  v128.store(at, v128.load(word));
  v128.store(at, v128.load(word, 16), 16);
  return at + load<u8>(word, WORD_BYTES - 1);
}

// @inline
function putInteger(at: usize, value: i64): usize {
  store<u8>(at, MINUS);
  return putUnsigned(at + usize(value < 0), abs(value));
}

/** Less the padding of a ZEROFILL column. */
// @inline
function putDecimal(at: usize, start: usize, length: usize): usize {
  const end = start + length;
  let first = start;
  while (load<u8>(first) === ZERO && first + 1 < end && load<u8>(first, 1) !== POINT) first++;
  for (let done: usize = 0; first + done < end; done += 16) v128.store(at + done, v128.load(first + done));
  return at + end - first;
}

// @inline
function putDate(at: usize, date: u32): usize {
  const year = date & 0xffff;
  const century = year / 100;
  store<u16>(at, century / 10 + ((century % 10) << 8) + ZERO * 0x0101);
  return putThreePairs(at + 2, (year - century * 100) | ((date >> 16) << 8), MINUS);
}

// @inline
function putClock(at: usize, cell: usize, leastDigits: u32): usize {
  return putMicroseconds(putThreePairs(at, load<u32>(cell) >> 8, COLON), load<u32>(cell, MICROSECOND), leastDigits);
}

// @inline
function putFloating(start: usize, cell: usize, isLikeMysql: bool): usize {
  const isFloat = load<u8>(cell) === Cell.Float;
  const value = isFloat ? f64(load<f32>(cell, VALUE)) : load<f64>(cell, VALUE);
  const size = abs(value);
  // Above these, not every digit of the whole part is needed.
  const limit = isFloat ? 1e7 : 1e15;
  const isOrdinary = size >= 1e-3 && limit > size;
  if (!isOrdinary && reinterpret<u64>(value) !== 0) return UNUSUAL;
  const exact = reinterpret<u64>(size);
  const unusedBits: u32 = isFloat ? 29 : 0;
  const bits = min(1075 - u32(exact >> 52), 62);
  const significand = size === 0 ? 0 : (exact & ((1 << 52) - 1)) | (1 << 52);
  const fraction = significand & ((u64(1) << bits) - 1);

  store<u8>(start, MINUS);
  const first = start + usize(value < 0);
  const point = putUnsigned(first, significand >> bits);
  if (fraction === 0 && isLikeMysql) return point;
  store<u16>(point, POINT | (ZERO << 8));
  const end = fraction === 0 ? point + 2 : putShortestFraction(point + 1, fraction >> unusedBits, bits - unusedBits);
  return size < 1e7 || isLikeMysql ? end : toScientific(first, point, end);
}

/** Turns `12345000.0` into `1.2345E7`. */
function toScientific(first: usize, point: usize, end: usize): usize {
  for (let at = point; at > first + 1; at--) store<u8>(at, load<u8>(at - 1));
  store<u8>(first, POINT, 1);
  let last = end;
  while (last > first + 3 && load<u8>(last - 1) === ZERO) last--;
  store<u8>(last, UPPER_E);
  return putWhole(last + 1, u32(point - first - 1));
}

/** `00 ff 1a` */
function putHex(start: usize, bytes: usize, length: usize): usize {
  let at = start;
  for (let next = bytes; next < bytes + length; next++) {
    const byte: usize = load<u8>(next);
    store<u32>(at, u32(load<u8>(byte >> 4, HEX_DIGITS)) | (u32(load<u8>(byte & 15, HEX_DIGITS)) << 8) | (SPACE << 16));
    at += 3;
  }
  return at - usize(length > 0);
}

// @inline
function putText(plan: usize, at: usize, text: usize, length: usize, isEnclosed: bool): usize {
  const mayBeMarker = i32(length) < WORD_BYTES && ((load<u32>(plan, MARKER_LENGTHS) >> u32(length)) & 1) !== 0;
  if (length >= 3 && (load<u32>(text) & 0xffffff) === BYTE_ORDER_MARK) return UNUSUAL;
  if (mayBeMarker && isMarker(plan, text, length)) {
    return load<bool>(plan, ENCLOSES_MARKERS) ? putEnclosed(plan, at, text, length) : UNUSUAL;
  }
  if (isEnclosed) return putEnclosed(plan, at, text, length);
  if (copyPlain(plan, at, text, length) === length) return at + length;
  const end =
    i32(load<u8>(text)) === i32(load<i8>(plan, ENCLOSED_START)) ? UNUSUAL : putEscaped(plan, BARE, at, text, length);
  return end === UNUSUAL ? putEnclosed(plan, at, text, length) : end;
}

function isMarker(plan: usize, text: usize, length: usize): bool {
  for (let marker = plan + MARKERS; marker < plan + MARKERS + MARKER_COUNT * WORD_BYTES; marker += WORD_BYTES) {
    if (load<u8>(marker, WORD_BYTES - 1) === length && memory.compare(marker, text, length) === 0) return true;
  }
  return false;
}

function putEnclosed(plan: usize, at: usize, text: usize, length: usize): usize {
  const enclosure = load<u8>(plan, ENCLOSURE);
  const end = enclosure === NONE ? UNUSUAL : putEscaped(plan, ENCLOSED, at + 1, text, length);
  if (end === UNUSUAL) return UNUSUAL;
  store<u8>(at, enclosure);
  store<u8>(end, enclosure);
  return end + 1;
}

function putEscaped(plan: usize, table: usize, start: usize, text: usize, length: usize): usize {
  const end = text + length;
  let at = start;
  let next = text;
  while (true) {
    const copied = copyPlain(plan, at, next, end - next);
    at += copied;
    next += copied;
    if (next === end) return at;
    const escaped = load<u32>(plan + table + 4 * usize(load<u8>(next++)));
    if (escaped === 0) return UNUSUAL;
    store<u32>(at, escaped);
    at += escaped >> 24;
  }
}

/** Copies up to the first special byte, and returns how many came before it. */
// @inline
function copyPlain(plan: usize, at: usize, text: usize, length: usize): usize {
  const specials = v128.load(plan, SPECIALS);
  const upperBits = v128.load(UPPER_BITS);
  let done: usize = 0;
  do {
    const bytes = v128.load(text + done);
    v128.store(at + done, bytes);
    const lower = i8x16.swizzle(specials, v128.and(bytes, i8x16.splat(15)));
    const upper = i8x16.swizzle(upperBits, v128.and(i16x8.shr_u(bytes, 4), i8x16.splat(15)));
    const found = i8x16.bitmask(i8x16.eq(v128.and(lower, upper), i8x16.splat(0))) ^ 0xffff;
    if (found !== 0) return min(done + ctz(found), length);
    done += 16;
  } while (done < length);
  return length;
}
