// Spells numbers with no tables. Each function returns the end of what it put, past which it may have filled 8 bytes.
import { POINT, ZERO } from './ascii';

const ZEROS: u64 = u64(ZERO) * 0x0101010101010101;
const TEN_TO_8: u64 = 100_000_000;
const TEN_TO_16: u64 = TEN_TO_8 * TEN_TO_8;

/** Splits each number below 100, in the bytes that `lanes` marks, into its tens there and its ones in the next byte. */
// @inline
function splitPairs(pairs: u64, lanes: u64): u64 {
  const tens = ((pairs * 103) >> 10) & lanes;
  return tens | ((pairs - tens * 10) << 8);
}

/** The eight digits of a number below 10^8, one in each byte and the first lowest. Each step halves every part at once. */
// @inline
function eightDigits(value: u64): u64 {
  const high = (value * 109_951_163) >> 40;
  const fours = high | ((value - high * 10_000) << 32);
  const hundreds = ((fours * 5243) >> 19) & 0x7f0000007f;
  return splitPairs(hundreds | ((fours - hundreds * 100) << 16), 0x000f000f000f000f);
}

// @inline
function putLast(at: usize, digits: u64, width: u32): usize {
  store<u64>(at, (digits | ZEROS) >> (64 - 8 * width));
  return at + width;
}

/** One to eight digits, with zeros in front. */
// @inline
export function putDigits(at: usize, value: u32, width: u32): usize {
  return putLast(at, eightDigits(value), width);
}

/** Of a number below 10^8. */
// @inline
export function putWhole(at: usize, value: u32): usize {
  const digits = eightDigits(value);
  return putLast(at, digits, 8 - u32(ctz(digits | (1 << 56)) >> 3));
}

// @inline
export function putUnsigned(at: usize, value: u64): usize {
  return value < TEN_TO_8 ? putWhole(at, u32(value)) : putLong(at, value);
}

function putLong(at: usize, value: u64): usize {
  const high = value / TEN_TO_8;
  const end = high < TEN_TO_8 ? putWhole(at, u32(high)) : putLong(at, high);
  return putDigits(end, u32(value - high * TEN_TO_8), 8);
}

/** `07:08:09`, from three numbers below 100 in the lowest bytes. */
// @inline
export function putThreePairs(at: usize, parts: u32, separator: u64): usize {
  const pairs = u64(parts & 0xff) | (u64(parts & 0xff00) << 16) | (u64(parts & 0xff0000) << 32);
  const between = separator * 0x0000010000010000;
  store<u64>(at, splitPairs(pairs, 0x000f00000f00000f) | (ZEROS & 0xffff00ffff00ffff) | between);
  return at + 8;
}

/** The point and up to six digits, less any zeros at the end past the `least`. Nothing if that leaves none. */
// @inline
export function putMicroseconds(at: usize, value: u32, least: u32): usize {
  const digits = value === 0 ? 0 : eightDigits(value) >> 16;
  const width = max(8 - u32(clz(digits) >> 3), least);
  store<u64>(at, ((digits | ZEROS) << 8) | POINT);
  return at + width + u32(width > 0);
}

/**
 * The fewest digits after the point that identify a binary number, and of those the nearest. `fraction` is not zero, and
 * is in units of the number's last bit, which is 2 to the minus `bits`. That is from 1 to 62.
 *
 * With as many places as make that bit worth from 1 to 10 in the last place, the nearest whole number always identifies
 * it, and at most one multiple of ten does. Any shorter spelling must be that multiple. The ends of the interval have
 * more places than these, so it does not matter whether they belong to it.
 */
// @inline
export function putShortestFraction(at: usize, fraction: u64, bits: u32): usize {
  const places = ((bits * 1233) >> 12) + 1;
  const scale = powerOfTen(places);
  const fixed = fraction << (64 - bits);
  const floor = highProduct(fixed, scale);
  const rest = fixed * scale;

  // Distances have 60 bits after the point. They are exact, since a power of ten ends in as many zero bits.
  const reach = bits < 60 ? scale << (59 - bits) : scale >> (bits - 59);
  const last = floor % 10;
  const toLower = (last << 60) | (rest >> 4);
  const roundsUp = rest > (u64(1) << 63) - (floor & 1);
  let digits = floor + u64(roundsUp);
  digits = select(floor - last, digits, toLower < reach);
  digits = select(floor - last + 10, digits, (u64(10) << 60) - toLower < reach);
  return putTrimmed(at, digits, places);
}

/** Up to 19 places of a number that is not zero, less the zeros at the end. */
// @inline
function putTrimmed(at: usize, value: u64, places: u32): usize {
  const high = value / TEN_TO_8;
  const top = value / TEN_TO_16;
  const first = places > 16 ? eightDigits(top) : 0;
  const middle = eightDigits(high - top * TEN_TO_8);
  const last = eightDigits(value - high * TEN_TO_8);
  let end = at;
  if (places > 16) end = putLast(end, first, places - 16);
  if (places > 8) end = putLast(end, middle, min(places - 8, 8));
  end = putLast(end, last, min(places, 8));
  const zeroBits = select(clz(last), 64 + select(clz(middle), 64 + clz(first), middle !== 0), last !== 0);
  return end - usize(zeroBits >> 3);
}

// @inline
export function powerOfTen(power: u32): u64 {
  const ones = select<u64>(10, 1, power & 1) * select<u64>(100, 1, power & 2) * select<u64>(10_000, 1, power & 4);
  return ones * select<u64>(TEN_TO_8, 1, power & 8) * select<u64>(TEN_TO_16, 1, power & 16);
}

/** The upper half of the 128 bits. */
// @inline
function highProduct(a: u64, b: u64): u64 {
  const low = (a >> 32) * u64(u32(b)) + ((u64(u32(a)) * u64(u32(b))) >> 32);
  const middle = u64(u32(a)) * (b >> 32) + u64(u32(low));
  return (a >> 32) * (b >> 32) + (low >> 32) + (middle >> 32);
}
