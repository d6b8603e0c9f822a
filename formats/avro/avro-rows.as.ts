// Writes a block's rows as avro-writer.ts does.
import { CELL_BYTES, Cell } from '../../bytes/cells';
import { bigEndianOrder, mostBytesOf, putBigEndian, putValueBytes, readNumber } from '../typed/read-cells.as';
import { Reading } from '../typed/readings';

/** The branches of each field's union. */
const NULL = 0;
const PRESENT = 2;
const RULE_BYTES = 32;

@unmanaged
class Rule {
  min: i64;
  max: i64;
  reading: Reading;
  given: i32;
  /** Zero for a number whose length varies. */
  width: i32;
  isDecimal: bool;
}

let writtenEnd: usize = 0;

export function setRule(
  rules: usize,
  column: i32,
  reading: Reading,
  given: i32,
  min: i64,
  max: i64,
  width: i32,
  isDecimal: bool,
): void {
  const rule = changetype<Rule>(rules + column * RULE_BYTES);
  rule.min = min;
  rule.max = max;
  rule.reading = reading;
  rule.given = given;
  rule.width = width;
  rule.isDecimal = isDecimal;
}

/** Stops before a row that is not plain, or after the one that reaches `full`. Returns how many it wrote. */
export function write(rules: usize, columns: i32, cell: usize, rows: i32, out: usize, full: usize): i32 {
  let row = 0;
  for (writtenEnd = out; row < rows && out < full; row++, writtenEnd = out) {
    for (let column = 0; column < columns; column++, cell += CELL_BYTES) {
      const type = load<u8>(cell);
      store<u8>(out++, type === Cell.Null ? NULL : PRESENT);
      if (type !== Cell.Null) out = putValue(cell, type, changetype<Rule>(rules + column * RULE_BYTES), out);
      if (out === 0) return row;
    }
  }
  return row;
}

export function endOfWritten(): usize {
  return writtenEnd;
}

/** Returns the value's end, or 0 if it is not plain. */
// @inline
function putValue(cell: usize, type: Cell, rule: Rule, out: usize): usize {
  if (rule.reading === Reading.Bytes) {
    const most = mostBytesOf(cell, type);
    if (most < 0) return 0;
    const start = putLong(out, most);
    const end = putValueBytes(cell, type, start);
    return end - start === most || putLong(out, end - start) === start ? end : 0;
  }
  const value = readNumber(cell, type, rule.reading, rule.given);
  if (value < rule.min || value > rule.max) return 0;
  const width = rule.width;
  if (width === 0) return putLong(out, value);
  if (!rule.isDecimal) store<i64>(out, value);
  else {
    store<u8>(out++, 2 * width);
    putBigEndian(out, value, bigEndianOrder(width));
  }
  return out + width;
}

/** The sign in the lowest bit, then seven bits to a byte. */
// @inline
function putLong(out: usize, value: i64): usize {
  let rest = u64((value << 1) ^ (value >> 63));
  for (; rest > 0x7f; rest >>= 7) store<u8>(out++, rest | 0x80);
  store<u8>(out, rest);
  return out + 1;
}
