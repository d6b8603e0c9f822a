// Values in Parquet's plain encoding. Each has `width` bytes, or if that is 0 it starts with its length in four.

/** 2^64 over the golden ratio. The high bits of a product with it make a good hash. */
export const HASH_FACTOR: u64 = 0x9e3779b97f4a7c15;

// @inline
export function sizeAt(value: usize, width: u32): u32 {
  return width ? width : 4 + load<u32>(value);
}

/** For how many bytes two runs agree, up to `most`. It reads up to 16 bytes past them. */
// @inline
export function sharedLength(one: usize, other: usize, most: u32): u32 {
  let length: u32 = 0;
  let differing = i8x16.bitmask(i8x16.ne(v128.load(one), v128.load(other)));
  while (!differing && length + 16 < most) {
    length += 16;
    differing = i8x16.bitmask(i8x16.ne(v128.load(one + length), v128.load(other + length)));
  }
  return min<u32>(length + ctz(differing), most);
}

/** It reads and overwrites up to 32 bytes past the two runs. */
// @inline
export function copy(to: usize, from: usize, length: u32): void {
  v128.store(to, v128.load(from));
  if (length <= 16) return;
  if (length > 48) memory.copy(to, from, length);
  else {
    v128.store(to, v128.load(from, 16), 16);
    v128.store(to, v128.load(from, 32), 32);
  }
}
