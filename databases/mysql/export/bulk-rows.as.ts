// Turns the text of a LOAD DATA into the rows of a COM_STMT_BULK_EXECUTE.
// Each `put` function reads one value at `from`, writes it at `out`, and moves both. It gives false for an odd spelling.
import { COLON, MINUS, POINT, SPACE, ZERO } from '../../../bytes/spelling/ascii';
import { BulkType } from './bulk-types';

const TAB: u8 = 9;
const NEWLINE: u8 = 10;
const BACKSLASH: u8 = 92;
const BACKSLASH_N: u16 = 0x4e5c;

/** The byte before each value. */
const HAS_VALUE: u8 = 0;
const IS_NULL: u8 = 1;

/** So many always fit in 63 bits. */
const MOST_DIGITS: usize = 18;
/** A double holds powers of ten exactly up to this one. */
const MOST_DECIMALS: usize = 22;
const HIDDEN_BIT: u64 = 1 << 52;

let from: usize = 0;
let out: usize = 0;

// @inline
function endsField(byte: u8): bool {
  return byte === TAB || byte === NEWLINE;
}

// @inline
function skip(byte: i32): bool {
  const isThere = load<u8>(from) === byte;
  if (isThere) from++;
  return isThere;
}

/** Appends the digits at `from` to a number, which may overflow. */
// @inline
function readDigits(value: u64): u64 {
  let at = from;
  for (let digit = (load<u8>(at) as u32) - ZERO; digit < 10; digit = (load<u8>(++at) as u32) - ZERO)
    value = value * 10 + digit;
  from = at;
  return value;
}

function putInteger(): bool {
  const isNegative = skip(MINUS);
  const start = from;
  const value = readDigits(0);
  store<u64>(out, isNegative ? 0 - value : value);
  out += 8;
  return from > start && from - start <= MOST_DIGITS;
}

function putDouble(): bool {
  const isNegative = skip(MINUS);
  const start = from;
  let digits = readDigits(0);
  const point = from;
  if (point === start || point - start > MOST_DIGITS) return false;
  let decimals: usize = 0;
  if (skip(POINT)) {
    while (digits === 0 && skip(ZERO));
    const first = digits === 0 ? from : start + 1;
    digits = readDigits(digits);
    decimals = from - point - 1;
    if (from - first > MOST_DIGITS || decimals > MOST_DECIMALS) return false;
  }
  const value = nearestDouble(digits, decimals as i32);
  store<f64>(out, isNegative ? -value : value);
  out += 8;
  return value > 0 || (digits === 0 && !isNegative);
}

/** The double that is nearest to `digits / 10 ** decimals`, with a tie to the even one. Zero if it cannot tell. */
function nearestDouble(digits: u64, decimals: i32): f64 {
  let fives: u64 = 1;
  for (let count = 0; count < decimals; count++) fives *= 5;
  const quotient = (digits as f64) / ((fives as f64) * (((1 as u64) << decimals) as f64));
  // Both numbers were exact, so the one division has rounded correctly.
  if (digits <= 2 * HIDDEN_BIT) return quotient;

  // Otherwise it may be a step or two off. The remainder is small, so 64 bits hold it even where its terms overflow.
  let bits = reinterpret<u64>(quotient);
  const fraction = bits & (HIDDEN_BIT - 1);
  // Past a power of two, the steps have another size.
  if (fraction < 4 || fraction > HIDDEN_BIT - 4) return 0;
  const shift = 1075 - ((bits >> 52) as i32) - decimals;
  const step = (fives << max(-shift, 0)) as i64;
  let remainder = ((digits << max(shift, 0)) as i64) - ((HIDDEN_BIT | fraction) as i64) * step;
  for (; 2 * remainder > step; remainder -= step) bits++;
  for (; 2 * remainder < -step; remainder += step) bits--;
  if (abs(2 * remainder) === step && (bits & 1) === 1) bits = remainder > 0 ? bits + 1 : bits - 1;
  return reinterpret<f64>(bits);
}

/** A separator and two digits, as one byte. */
// @inline
function putPart(separator: i32): bool {
  const tens = (load<u8>(from, 1) as u32) - ZERO;
  const ones = (load<u8>(from, 2) as u32) - ZERO;
  const isPlain = load<u8>(from) === separator && tens < 10 && ones < 10;
  store<u8>(out++, tens * 10 + ones);
  from += 3;
  return isPlain;
}

function putDateTime(hasTime: bool): bool {
  const start = from;
  const head = out;
  const year = readDigits(0);
  store<u16>(head, year as u16, 1);
  out += 3;
  if (from - start !== 4 || !putPart(MINUS) || !putPart(MINUS)) return false;
  // Whether a zero passes is for the server's `sql_mode` to say, as it does of text.
  if (year === 0 || load<u8>(head, 3) === 0 || load<u8>(head, 4) === 0) return false;
  if (hasTime && !(putPart(SPACE) && putPart(COLON) && putPart(COLON))) return false;
  if (hasTime && skip(POINT)) {
    const first = from;
    let microseconds = readDigits(0) as u32;
    if (from - first > 6) return false;
    for (let count = from - first; count < 6; count++) microseconds *= 10;
    store<u32>(out, microseconds);
    out += 4;
  }
  store<u8>(head, (out - head - 1) as u8);
  return true;
}

function putString(): bool {
  let at = from;
  let to = out + 1;
  while (true) {
    const bytes = v128.load(at);
    v128.store(to, bytes);
    const ends = v128.or(i8x16.eq(bytes, i8x16.splat(TAB)), i8x16.eq(bytes, i8x16.splat(NEWLINE)));
    const plain = ctz(i8x16.bitmask(v128.or(ends, i8x16.eq(bytes, i8x16.splat(BACKSLASH)))) | 0x10000);
    at += plain;
    to += plain;
    if (plain === 16) continue;
    if (load<u8>(at) !== BACKSLASH) break;
    const escaped = load<u8>(at, 1);
    if (escaped !== BACKSLASH && !endsField(escaped)) return false;
    store<u8>(to++, escaped);
    at += 2;
  }
  const length = to - out - 1;
  if (length < 251) store<u8>(out, length as u8);
  else {
    memory.copy(out + 4, out + 1, length);
    store<u32>(out, ((length as u32) << 8) | 0xfd);
    to += 3;
  }
  from = at;
  out = to;
  return true;
}

// @inline
function put(type: i32): bool {
  if (type === BulkType.Integer) return putInteger();
  if (type >= BulkType.Blob) return putString();
  return type === BulkType.Double ? putDouble() : putDateTime(type === BulkType.DateTime);
}

/**
 * Takes whole rows of under 16 MiB, and writes at most 4.5 times their bytes after the columns' types, which are at
 * `types`. It may touch 16 bytes past the end of either. Returns where the output ends, or `~column` for an odd spelling.
 */
export function convert(start: usize, end: usize, types: usize, columns: i32): i32 {
  from = start;
  out = types + 2 * columns;
  while (from < end) {
    for (let column = 0; column < columns; column++) {
      const isNull = load<u16>(from) === BACKSLASH_N;
      store<u8>(out++, isNull ? IS_NULL : HAS_VALUE);
      if (isNull) from += 2;
      else if (!put(load<u16>(types + 2 * column))) return ~column;
      if (load<u8>(from++) !== (column + 1 < columns ? TAB : NEWLINE)) return ~column;
    }
  }
  return out as i32;
}
