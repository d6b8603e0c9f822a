// Parquet's hybrid of repeated and bit-packed runs, in which a page has its levels and its places in a dictionary.

/** Bit-packed numbers come in groups of this many. */
const GROUP = 8;
/** A repeated run must save this many bits, to pay for its header and that of the packed run after it. */
const LEAST_RUN_BITS: u32 = 32;

// @inline
export function putVarint(to: usize, value: u32): usize {
  for (; value >= 0x80; value >>= 7) store<u8>(to++, value | 0x80);
  store<u8>(to, value);
  return to + 1;
}

/** Writes `count` 32-bit numbers in `bits` each, and returns where they end. The group after the last is overwritten. */
export function putRuns(numbers: usize, count: u32, bits: u32, to: usize): usize {
  const end = numbers + count * 4;
  v128.store(end, i32x4.splat(0));
  v128.store(end, i32x4.splat(0), 16);
  let unwritten = numbers;
  for (let at = numbers; at + GROUP * 4 <= end; ) {
    const first = v128.load32_splat(at);
    let next = at + GROUP * 4;
    if (!v128.any_true(v128.or(v128.xor(v128.load(at), first), v128.xor(v128.load(at, 16), first)))) {
      const value = load<u32>(at);
      let last = next;
      while (last < end && load<u32>(last) === value) last += 4;
      const length = u32(last - at) / 4;
      if (length * bits >= LEAST_RUN_BITS) {
        to = putRepeated(value, length, bits, putPacked(unwritten, at, bits, to));
        unwritten = next = last;
      }
    }
    at = next;
  }
  return putPacked(unwritten, end, bits, to);
}

function putRepeated(value: u32, length: u32, bits: u32, to: usize): usize {
  to = putVarint(to, length << 1);
  store<u32>(to, value);
  return to + ((bits + 7) >> 3);
}

function putPacked(start: usize, end: usize, bits: u32, to: usize): usize {
  if (start === end) return to;
  const groups = (u32(end - start) / 4 + GROUP - 1) / GROUP;
  to = putVarint(to, (groups << 1) | 1);
  let word: u64 = 0;
  let filled: u32 = 0;
  // Two numbers and the bits left over from those before always fit in a word, which is stored whether it is full or not.
  for (let at = start, last = start + groups * GROUP * 4; at < last; at += 8) {
    word |= (u64(load<u32>(at)) | (u64(load<u32>(at, 4)) << bits)) << filled;
    filled += 2 * bits;
    store<u64>(to, word);
    to += filled >> 3;
    word >>= filled & ~7;
    filled &= 7;
  }
  return to;
}

/** Writes the levels of `rows`, of which `count` have their bit set in `present`. `numbers` is room for 32 bits a row. */
export function putLevels(present: usize, rows: u32, count: u32, numbers: usize, to: usize): usize {
  if (count === 0 || count === rows) return putRepeated(u32(count > 0), rows, 1, to);
  for (let row: u32 = 0; row < rows; row += 8) {
    const byte = i32x4.splat(load<u8>(present + row / 8));
    v128.store(numbers + row * 4, i32x4.min_u(v128.and(byte, i32x4(1, 2, 4, 8)), i32x4.splat(1)));
    v128.store(numbers + row * 4, i32x4.min_u(v128.and(byte, i32x4(16, 32, 64, 128)), i32x4.splat(1)), 16);
  }
  return putRuns(numbers, rows, 1, to);
}
