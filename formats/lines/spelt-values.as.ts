// Checks values that are spelt already, and copies those that the sink would write just so.
import { MINUS, POINT, SPACE, ZERO } from '../../bytes/spelling/ascii';
import { powerOfTen } from '../../bytes/spelling/digits.as';
import { Plain } from './constants';
import { closeValue, copyText, Field, openValue } from './output.as';

const LONGEST_NUMBER: usize = 32;
const LONGEST_INTEGER: usize = 19;
const TRUE = 0x65757274;
const FALS = 0x736c6166;
const LETTER_E = 0x65;
const LETTER_T = 0x54;
/** No two numbers of so many digits are the same double. */
const SAFE_DIGITS: usize = 15;
const MOST_DIGITS: usize = 17;
const MOST_PLACES: usize = 19;
const DAYS_IN_MONTH = memory.data<u8>([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]);
const DATE_LENGTH: usize = 10;
const DATE_TIME_LENGTH: usize = 19;

/** Returns the end of what it wrote, or zero if the value is not plain. */
// @inline
export function writeSpelt(field: Field, at: usize, start: usize, end: usize): usize {
  const to = openValue(field, at);
  const plain = field.plain;
  if (plain < Plain.Text) return closeValue(field, copyTyped(field, to, start, end));
  if (plain === Plain.UnpaddedText && load<u8>(end - 1) === SPACE) return 0;
  return closeValue(field, copyText(to, start, end - start));
}

// @inline
function copyTyped(field: Field, to: usize, start: usize, end: usize): usize {
  if (end - start > LONGEST_NUMBER) return 0;
  v128.store(to, v128.load(start));
  v128.store(to, v128.load(start, 16), 16);
  let length: usize = 0;
  const plain = field.plain;
  if (plain === Plain.Integer) length = checkInteger(start, end);
  else if (plain === Plain.Decimal) length = checkDecimal(start, end, field.scale);
  else if (plain === Plain.DateTime) length = checkDateTime(to, start, end, field.scale);
  else if (plain === Plain.Date) length = end - start === DATE_LENGTH && isDate(start) ? DATE_LENGTH : 0;
  else if (plain === Plain.Double) length = checkDouble(start, end, field.trimsZeros);
  else if (plain === Plain.Boolean) length = checkBoolean(to, start, end - start);
  return length === 0 ? 0 : to + length;
}

// Each check returns how much of the copy to keep, or zero.

// @inline
function checkInteger(start: usize, end: usize): usize {
  const first = pastSign(start);
  const isPadded = load<u8>(first) === ZERO && end - start > 1;
  return first < end && end - first <= LONGEST_INTEGER && !isPadded && pastDigits(first, end) === end ? end - start : 0;
}

function checkBoolean(to: usize, start: usize, length: usize): usize {
  if (length === 1) return usize((load<u8>(start) | 1) === ZERO + 1);
  const isTrue = length === 4 && load<u32>(start) === TRUE;
  store<u8>(to, ZERO + i32(isTrue));
  return usize(isTrue || (length === 5 && load<u32>(start) === FALS && load<u8>(start, 4) === LETTER_E));
}

// @inline
function checkDecimal(start: usize, end: usize, scale: usize): usize {
  const point = findPoint(pastSign(start), end);
  return point !== 0 && end - point <= scale + 1 ? end - start : 0;
}

function checkDouble(start: usize, end: usize, trimsZeros: bool): usize {
  const first = pastSign(start);
  const point = findPoint(first, end);
  if (point === 0 || (load<u8>(first) === ZERO && point > first + 1)) return 0;
  const last = trimFraction(point, end);
  let lead = first;
  while (lead < last && (load<u8>(lead) === ZERO || lead === point)) lead++;
  // Negative zero has a spelling of its own, and a smaller number than 0.000001 has an exponent.
  if (lead === last ? first > start : lead > point + 6) return 0;
  const digits = last - lead - usize(lead < point && point < last);
  if (digits > SAFE_DIGITS && (digits > MOST_DIGITS || last !== end || !isShortest(lead, point, last))) return 0;
  return (trimsZeros ? last : end) - start;
}

/**
 * Whether a fraction of 16 or 17 digits is what its double prints as: no number of as many digits is nearer to that double,
 * and none of fewer digits identifies it. Distances are in units of the last digit, and a close call is a no.
 */
function isShortest(lead: usize, point: usize, end: usize): bool {
  if (point === end || end - point > MOST_PLACES + 1) return false;
  let digits: i64 = 0;
  for (let at = lead; at < end; at++) if (at !== point) digits = digits * 10 + (load<u8>(at) - ZERO);
  const scale = f64(powerOfTen(u32(end - point - 1)));
  const rounded = f64(digits);
  const guess = rounded / scale;
  const missed = rounded - guess * scale - productError(guess, scale) + f64(digits - i64(rounded));
  const value = guess + missed / scale;
  const distance = missed - (value - guess) * scale;

  const bits = reinterpret<u64>(value);
  // A power of two is nearer to the double below it than to the one above.
  if (bits << 12 === 0) return false;
  const reach = (reinterpret<f64>(bits + 1) - value) * scale * 0.5;
  const aboveShorter = f64(load<u8>(end - 1) - ZERO) - distance;
  return abs(distance) < min(reach, 0.5) - 1e-6 && min(aboveShorter, 10 - aboveShorter) > reach + 1e-6;
}

/** The exact product less the rounded one, by Dekker's method. */
// @inline
function productError(a: f64, b: f64): f64 {
  const aHigh = a * 134217729 - (a * 134217729 - a);
  const bHigh = b * 134217729 - (b * 134217729 - b);
  return aHigh * bHigh - a * b + aHigh * (b - bHigh) + (a - aHigh) * bHigh + (a - aHigh) * (b - bHigh);
}

// @inline
function checkDateTime(to: usize, start: usize, end: usize, scale: usize): usize {
  if (end - start < DATE_TIME_LENGTH || !isDate(start) || !isClock(start + DATE_LENGTH + 1)) return 0;
  const between = load<u8>(start + DATE_LENGTH);
  if (between !== SPACE && between !== LETTER_T) return 0;
  store<u8>(to + DATE_LENGTH, SPACE);
  const point = start + DATE_TIME_LENGTH;
  if (point === end) return DATE_TIME_LENGTH;
  if (end - point > 10 || findPoint(point - 1, end) !== point) return 0;
  const last = trimFraction(point, end);
  return last - point <= scale + 1 ? last - start : 0;
}

/** `2024-03-05`, from the year 1. */
// @inline
function isDate(at: usize): bool {
  const least = i8x16(48, 48, 48, 48, 45, 48, 48, 45, 48, 48, 0, 0, 0, 0, 0, 0);
  if (!isWithin(at, least, i8x16(9, 9, 9, 9, 0, 1, 9, 0, 3, 9, -1, -1, -1, -1, -1, -1))) return false;
  const year = pairAt(at) * 100 + pairAt(at + 2);
  const month = pairAt(at + 5);
  const day = pairAt(at + 8);
  if (year === 0 || month > 12 || day === 0) return false;
  if (day <= u32(load<u8>(DAYS_IN_MONTH + month))) return true;
  return month === 2 && day === 29 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
}

/** `07:08:09` */
// @inline
function isClock(at: usize): bool {
  const least = i8x16(48, 48, 58, 48, 48, 58, 48, 48, 0, 0, 0, 0, 0, 0, 0, 0);
  return isWithin(at, least, i8x16(2, 9, 0, 5, 9, 0, 5, 9, -1, -1, -1, -1, -1, -1, -1, -1)) && pairAt(at) < 24;
}

/** Whether each of 16 bytes is its `least`, or up to its `spread` more. */
// @inline
function isWithin(at: usize, least: v128, spread: v128): bool {
  return !v128.any_true(i8x16.sub_sat_u(i8x16.sub(v128.load(at), least), spread));
}

// @inline
function pairAt(at: usize): u32 {
  return (u32(load<u8>(at)) - ZERO) * 10 + u32(load<u8>(at, 1)) - ZERO;
}

// @inline
function pastSign(start: usize): usize {
  return start + usize(load<u8>(start) === MINUS);
}

// @inline
function pastDigits(start: usize, end: usize): usize {
  let at = start;
  let count = 16;
  while (count === 16 && at < end) {
    const digits = i8x16.le_u(i8x16.sub(v128.load(at), i8x16.splat(i8(ZERO))), i8x16.splat(9));
    count = ctz(~i8x16.bitmask(digits));
    at += count;
  }
  return min(at, end);
}

/** The point of `12.50`, the end of `12`, and zero for anything else. */
// @inline
function findPoint(first: usize, end: usize): usize {
  const point = pastDigits(first, end);
  if (point <= first) return 0;
  return point === end || (load<u8>(point) === POINT && point + 1 < end && pastDigits(point + 1, end) === end)
    ? point
    : 0;
}

/** The end without the fraction's last zeros, and without the point if that leaves no digit. */
// @inline
function trimFraction(point: usize, end: usize): usize {
  let last = end;
  while (last > point && load<u8>(last - 1) === ZERO) last--;
  return last === point + 1 ? point : last;
}
