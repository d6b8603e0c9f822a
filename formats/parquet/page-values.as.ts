// Puts one column of a block's cells into a page, in the plain encoding. Each row's level is a byte, 0 for NULL.
//
// `stride` is the size of a row of cells. Each `put` returns where the values end, or `~row` for a row that is not plain.
// It may overwrite 32 bytes past that end.
import { Cell, LENGTH, START } from '../../bytes/cells';
import { POINT, ZERO } from '../../bytes/spelling/ascii';
import { readNumber } from '../typed/read-cells.as';
import { Reading } from '../typed/readings';

export function allocate(bytes: usize): usize {
  return heap.alloc(bytes);
}

export function release(address: usize): void {
  heap.free(address);
}

export function putNumbers(
  cell: usize,
  stride: usize,
  rows: i32,
  levels: usize,
  out: usize,
  width: i32,
  isBigEndian: bool,
  reading: Reading,
  given: i32,
  min: i64,
  max: i64,
): i32 {
  for (let row = 0; row < rows; row++, cell += stride) {
    const isPresent = load<u8>(cell) !== Cell.Null;
    store<u8>(levels + row, isPresent);
    if (!isPresent) continue;
    const value = readNumber(cell, reading, given);
    if (value < min || value > max) return ~row;
    if (!isBigEndian) store<i64>(out, value);
    else if (width <= 8) store<i64>(out, bswap(value << (64 - 8 * width)));
    else {
      v128.store(out, i64x2.splat(value >> 63));
      store<i64>(out + width - 8, bswap(value));
    }
    out += width;
  }
  return i32(out);
}

/** The most room that `putBytes` needs. */
export function measureBytes(cell: usize, stride: usize, rows: i32): i32 {
  let bytes = 4 * rows;
  for (let row = 0; row < rows; row++, cell += stride) bytes += select(load<i32>(cell, LENGTH), 0, hasBytes(cell));
  return bytes;
}

export function putBytes(cell: usize, stride: usize, rows: i32, levels: usize, out: usize): i32 {
  for (let row = 0; row < rows; row++, cell += stride) {
    const type = load<u8>(cell);
    store<u8>(levels + row, type !== Cell.Null);
    if (type === Cell.Null) continue;
    if (!hasBytes(cell)) return ~row;
    let from = load<u32>(cell, START);
    const end = from + load<u32>(cell, LENGTH);
    // The padding of a ZEROFILL column.
    if (type === Cell.Decimal) while (load<u8>(from) === ZERO && from + 1 < end && load<u8>(from, 1) !== POINT) from++;
    store<u32>(out, end - from);
    let to = out + 4;
    out = to + (end - from);
    do {
      v128.store(to, v128.load(from));
      v128.store(to, v128.load(from, 16), 16);
      from += 32;
      to += 32;
    } while (from < end);
  }
  return i32(out);
}

// @inline
function hasBytes(cell: usize): bool {
  return u32(load<u8>(cell) - Cell.Decimal) <= u32(Cell.Binary - Cell.Decimal);
}

/** Turns bytes that are 0 or 1 into bits, in place, and returns how many are set. The next 128 bits become `spare`. */
export function packBits(start: usize, count: i32, spare: i32): i32 {
  v128.store(start + count, i8x16.splat(i8(spare)));
  let ones = 0;
  for (let index = 0; index < count; index += 16) {
    const bits = i8x16.bitmask(i8x16.shl(v128.load(start + index), 7));
    store<u16>(start + (index >> 3), bits);
    ones += popcnt(bits);
  }
  v128.store(start + ((count + 7) >> 3), i8x16.splat(i8(-spare)));
  return ones - spare * (-count & 15);
}
