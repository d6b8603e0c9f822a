// Turns the text of a LOAD DATA into the rows of a COM_STMT_BULK_EXECUTE, in which every value is a string.

const TAB: u8 = 9;
const NEWLINE: u8 = 10;
const BACKSLASH: u8 = 92;
const BACKSLASH_N: u16 = 0x4e5c;

/** The byte before each value. */
const HAS_VALUE: u8 = 0;
const IS_NULL: u8 = 1;

// @inline
function endsField(byte: u8): bool {
  return byte === TAB || byte === NEWLINE;
}

/** Puts its length before a value that starts one byte after `at`, and returns where the value then ends. */
// @inline
function writeLength(at: usize, length: usize): usize {
  if (length < 251) {
    store<u8>(at, length as u8);
    return at + 1 + length;
  }
  memory.copy(at + 4, at + 1, length);
  store<u32>(at, ((length as u32) << 8) | 0xfd);
  return at + 4 + length;
}

/**
 * Takes whole rows of under 16 MiB, and writes at most twice their bytes. It may touch 16 bytes past the end of either.
 * Returns where the output ends, or zero for an escape that a batch does not have.
 */
export function convert(from: usize, end: usize, out: usize): usize {
  while (from < end) {
    if (load<u16>(from) === BACKSLASH_N && endsField(load<u8>(from, 2))) {
      store<u8>(out++, IS_NULL);
      from += 3;
      continue;
    }
    store<u8>(out, HAS_VALUE);
    let to = out + 2;
    while (true) {
      const bytes = v128.load(from);
      v128.store(to, bytes);
      const ends = v128.or(i8x16.eq(bytes, i8x16.splat(TAB)), i8x16.eq(bytes, i8x16.splat(NEWLINE)));
      const plain = ctz(i8x16.bitmask(v128.or(ends, i8x16.eq(bytes, i8x16.splat(BACKSLASH)))) | 0x10000);
      from += plain;
      to += plain;
      if (plain === 16) continue;
      if (load<u8>(from++) !== BACKSLASH) break;
      const escaped = load<u8>(from++);
      if (escaped !== BACKSLASH && !endsField(escaped)) return 0;
      store<u8>(to++, escaped);
    }
    out = writeLength(out + 1, to - out - 2);
  }
  return out;
}
