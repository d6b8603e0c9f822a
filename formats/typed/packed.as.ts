// Turns packed columns into lines. It spells a value as its feeder and the sink would, or not at all.
import { COLON, MINUS, POINT, SPACE, ZERO } from '../../bytes/spelling/ascii';
import {
  powerOfTen,
  putDigits,
  putMicroseconds,
  putShortestFraction,
  putThreePairs,
  putUnsigned,
} from '../../bytes/spelling/digits.as';
import { OUTPUT, Plain, SOURCES, Stop } from '../lines/constants';
import {
  closeValue,
  columns,
  endRow,
  Field,
  fieldAt,
  isFull,
  nextColumn,
  openValue,
  stop,
  writeNull,
} from '../lines/output.as';
import { writeSpelt } from '../lines/spelt-values.as';
import { Packed, Stored } from './stored-forms';

export { setField, setLines, setTexts, startAfter } from '../lines/output.as';

@unmanaged
class Source {
  /** The seconds that make a time the wall clock to write. */
  shift: i64;
  bytes: usize;
  starts: usize;
  width: usize;
  packed: Packed;
  stored: Stored;
  /** The digits of a number, or of a second, that come after the point. */
  scale: u32;
}

const DAY_SECONDS: u64 = 86_400;
const EPOCH_JULIAN_DAY = 2_440_588;
/** 1600-03-01, where a cycle of leap years starts. From there to the end of 9998, all calendars agree. */
const FIRST_DAY: i64 = -135_080;
const DAYS: u64 = 3_067_612;

export function setSource(index: i32, stored: Stored, scale: u32, shift: i32): void {
  const source = sourceAt(index);
  source.stored = stored;
  source.scale = scale;
  source.shift = shift;
}

/** `starts` is zero for values that are all the sink's. */
export function setValues(index: i32, bytes: usize, starts: usize, packed: Packed, width: usize): void {
  const source = sourceAt(index);
  source.bytes = bytes;
  source.starts = starts;
  source.packed = packed;
  source.width = width;
}

export function writeRows(first: i32, rows: i32, roomBytes: i32, roomRows: i32): Stop {
  let to: usize = OUTPUT;
  let column = nextColumn();
  for (let row = first; row < rows; row++) {
    for (; column < columns; column++) {
      const end = writeValue(fieldAt(column), sourceAt(column), row, to);
      if (end === 0) return stop(Stop.Value, to, column);
      to = end;
    }
    to = endRow(to, 1);
    column = 0;
    if (isFull(to, roomBytes, roomRows)) return stop(Stop.Full, to, -1);
  }
  return stop(Stop.End, to, -1);
}

// @inline
function writeValue(field: Field, source: Source, row: i32, to: usize): usize {
  if (source.starts === 0) return 0;
  const start = load<i32>(source.starts + 4 * row);
  if (start < 0) return writeNull(field, to);
  const at = source.bytes + start;
  const width = source.width === 0 ? load<usize>(at - 4) : source.width;
  if (source.stored === Stored.Spelt) return writeSpelt(field, to, at, at + width);
  return closeValue(field, spell(field, source, openValue(field, to), at, width));
}

// @inline
function spell(field: Field, source: Source, to: usize, at: usize, width: usize): usize {
  const stored = source.stored;
  const packed = source.packed;
  if (stored === Stored.Double) return putDouble(to, load<u64>(at));
  if (packed === Packed.Bytes)
    return fitsWord(at, width) ? putUnits(field, to, loadBigEndian(at, width), source.scale) : 0;
  if (packed === Packed.Int96) {
    const nanos = load<u64>(at);
    if (nanos >= DAY_SECONDS * 1_000_000_000) return 0;
    const seconds = (i64(load<i32>(at, 8)) - EPOCH_JULIAN_DAY) * i64(DAY_SECONDS) + i64(nanos / 1_000_000_000);
    return putTime(field, to, seconds + source.shift, u32(nanos % 1_000_000_000));
  }
  const value = width === 4 ? i64(load<i32>(at)) : load<i64>(at);
  if (packed === Packed.Unsigned && value < 0) return 0;
  if (stored === Stored.Days) return putDate(to, u64(value - FIRST_DAY));
  if (stored === Stored.Units) return putUnits(field, to, value, source.scale);
  if (source.scale === 3) return putTicks(field, to, value, 1000, source.shift);
  if (source.scale === 6) return putTicks(field, to, value, 1_000_000, source.shift);
  return putTicks(field, to, value, 1_000_000_000, source.shift);
}

/** Inlined, so that it divides by a constant. */
// @inline
function putTicks(field: Field, to: usize, ticks: i64, perSecond: i64, shift: i64): usize {
  const whole = ticks / perSecond;
  const seconds = whole - i64(whole * perSecond > ticks);
  return putTime(field, to, seconds + shift, u32((ticks - seconds * perSecond) * (1_000_000_000 / perSecond)));
}

/** Whether any bytes before the last eight only repeat the sign. */
// @inline
function fitsWord(at: usize, width: usize): bool {
  for (let extra = at; extra + 8 < at + width; extra++) {
    if (i32(load<i8>(extra)) !== i32(load<i8>(extra, 1)) >> 7) return false;
  }
  return width > 0;
}

// @inline
function loadBigEndian(at: usize, width: usize): i64 {
  const used = min<usize>(width, 8);
  return bswap<i64>(load<i64>(at + width - used)) >> (64 - 8 * i64(used));
}

function putUnits(field: Field, at: usize, units: i64, scale: u32): usize {
  if (field.plain === Plain.Boolean && u64(units) > 1) return 0;
  store<u8>(at, MINUS);
  const to = at + usize(units < 0);
  const size = u64(abs(units));
  if (scale === 0) return putUnsigned(to, size);
  const one = powerOfTen(scale);
  // A leading 1 keeps the zeros of a mere fraction, and then becomes its 0.
  const end = putUnsigned(to, size < one ? size + one : size);
  if (size < one) store<u8>(to, ZERO);
  // Moving the fraction is quicker than a division.
  const point = end - scale;
  store<u64>(point, load<u64>(point, 16), 17);
  v128.store(point, v128.load(point), 1);
  store<u8>(point, POINT);
  return end + 1;
}

/** Zero, and sizes from about 0.001 to 2^52. */
// @inline
function putDouble(at: usize, bits: u64): usize {
  store<u8>(at, bits === 0 ? ZERO : MINUS);
  if (bits === 0) return at + 1;
  const fractionBits = 1075 - i32((bits << 1) >> 53);
  if (fractionBits < 1 || fractionBits > 62) return 0;
  const significand = ((bits << 12) >> 12) | (u64(1) << 52);
  const whole = significand >> fractionBits;
  const fraction = significand - (whole << fractionBits);
  const point = putUnsigned(at + usize(bits >> 63), whole);
  store<u8>(point, POINT);
  return fraction === 0 ? point : putShortestFraction(point + 1, fraction, fractionBits);
}

function putTime(field: Field, at: usize, seconds: i64, nanos: u32): usize {
  const sinceFirst = u64(seconds - FIRST_DAY * i64(DAY_SECONDS));
  const day = sinceFirst / DAY_SECONDS;
  const second = u32(sinceFirst - day * DAY_SECONDS);
  const to = putDate(at, day);
  if (field.plain === Plain.Date) return (second | nanos) === 0 ? to : 0;
  if (to === 0 || (nanos !== 0 && nanos % u32(powerOfTen(9 - min<u32>(field.scale, 6))) !== 0)) return 0;
  store<u8>(to, SPACE);
  const clock = (second / 3600) | (((second / 60) % 60) << 8) | ((second % 60) << 16);
  return putMicroseconds(putThreePairs(to + 1, clock, COLON), nanos / 1000, 0);
}

/** Of days since `FIRST_DAY`. With the leap days that centuries skip put back, every fourth year has one, at its end. */
function putDate(at: usize, since: u64): usize {
  if (since >= DAYS) return 0;
  const centuries = (4 * u32(since) + 3) / 146_097;
  const days = u32(since) + centuries - (centuries >> 2);
  const marchYear = (4 * days + 3) / 1461;
  const dayOfYear = days - ((1461 * marchYear) >> 2);
  const marchMonth = (5 * dayOfYear + 2) / 153;
  const day = dayOfYear - (153 * marchMonth + 2) / 5 + 1;
  const month = marchMonth < 10 ? marchMonth + 3 : marchMonth - 9;
  const year = 1600 + marchYear + u32(marchMonth >= 10);
  return putThreePairs(putDigits(at, year / 100, 2), (year % 100) | (month << 8) | (day << 16), MINUS);
}

// @inline
function sourceAt(index: i32): Source {
  return changetype<Source>(SOURCES + 64 * index);
}
