// Finds the least and the greatest of a page's values, of which there is at least one.
// Each function stores their two addresses at `found`.
import { sharedLength, sizeAt } from './plain.as';

enum Ranked {
  Integer,
  Float,
  Decimal,
}

const NAN = i64.MIN_VALUE;

/** An integer that is in the same order as the value. */
// @inline
function rankAt(at: usize, width: u32, kind: Ranked): i64 {
  if (kind === Ranked.Integer) return width === 4 ? i64(load<i32>(at)) : load<i64>(at);
  if (kind === Ranked.Decimal) return bswap<i64>(load<i64>(at)) >> (64 - 8 * width);
  const value = width === 4 ? f64(load<f32>(at)) : load<f64>(at);
  const bits = reinterpret<i64>(value);
  // The larger a negative number's other bits, the less it is. That puts -0 below 0.
  return Number.isNaN(value) ? NAN : bits ^ ((bits >> 63) & i64.MAX_VALUE);
}

// @inline
function findRanked(start: usize, end: usize, width: u32, kind: Ranked, found: usize): u32 {
  let nans: u32 = 0;
  let least = i64.MAX_VALUE;
  let greatest = i64.MIN_VALUE;
  for (let at = start; at < end; at += width) {
    const rank = rankAt(at, width, kind);
    if (kind === Ranked.Float && rank === NAN) nans++;
    else {
      if (rank <= least) {
        least = rank;
        store<u32>(found, at);
      }
      if (rank >= greatest) {
        greatest = rank;
        store<u32>(found, at, 4);
      }
    }
  }
  return nans;
}

export function integerBounds(start: usize, end: usize, width: u32, found: usize): void {
  findRanked(start, end, width, Ranked.Integer, found);
}

/** Returns the number of NaNs, which are left out. */
export function floatBounds(start: usize, end: usize, width: u32, found: usize): u32 {
  return findRanked(start, end, width, Ranked.Float, found);
}

/** A decimal's first byte has a sign, which `signBit` flips. */
// @inline
function isLess(one: usize, other: usize, width: u32, signBit: u32): bool {
  const header: u32 = width ? 0 : 4;
  const length = sizeAt(one, width) - header;
  const otherLength = sizeAt(other, width) - header;
  const most = min(length, otherLength);
  const shared = sharedLength(one + header, other + header, most);
  if (shared === most) return length < otherLength;
  const flip = select<u32>(0, signBit, shared);
  return (load<u8>(one + header + shared) ^ flip) < (load<u8>(other + header + shared) ^ flip);
}

// @inline
function findBytes(start: usize, end: usize, width: u32, signBit: u32, found: usize): void {
  let lower = start;
  let upper = start;
  for (let at = start; at < end; at += sizeAt(at, width)) {
    if (isLess(at, lower, width, signBit)) lower = at;
    else if (isLess(upper, at, width, signBit)) upper = at;
  }
  store<u32>(found, lower);
  store<u32>(found, upper, 4);
}

export function byteBounds(start: usize, end: usize, width: u32, isDecimal: bool, found: usize): void {
  if (isDecimal && width <= 8) findRanked(start, end, width, Ranked.Decimal, found);
  else if (width) findBytes(start, end, width, isDecimal ? 0x80 : 0, found);
  else findBytes(start, end, 0, 0, found);
}
