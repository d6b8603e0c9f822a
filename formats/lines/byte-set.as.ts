// A set of up to eight bytes, for a search of 16 bytes at a time. Each member has a bit, which is set in one table at
// its low half and in another at its high half.

export const SET_BYTES = 32;

/** `members` has a byte for each of `count`. */
export function fillSet(set: usize, members: u64, count: i32): void {
  memory.fill(set, 0, SET_BYTES);
  for (let index = 0; index < count; index++) {
    const byte = usize(members >> (8 * index)) & 0xff;
    const bit = 1 << index;
    const low = set + (byte & 15);
    const high = set + 16 + (byte >> 4);
    store<u8>(low, bit | load<u8>(low));
    store<u8>(high, bit | load<u8>(high));
  }
}

/** A bit for each of the bytes that is a member. */
// @inline
export function findMembers(set: usize, bytes: v128): i32 {
  const low = i8x16.swizzle(v128.load(set), v128.and(bytes, i8x16.splat(15)));
  const high = i8x16.swizzle(v128.load(set, 16), v128.and(i16x8.shr_u(bytes, 4), i8x16.splat(15)));
  return i8x16.bitmask(i8x16.eq(v128.and(low, high), i8x16.splat(0))) ^ 0xffff;
}
