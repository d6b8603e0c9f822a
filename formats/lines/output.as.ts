// The line that is being written: what surrounds each value, and what ends a row.
import { putDigits } from '../../bytes/spelling/digits.as';
import { fillSet, findMembers, SET_BYTES } from './byte-set.as';
import { FIELDS, OUTPUT, Plain, POSITION, REPORT, Report, ROW_ENDS, Stop, TAIL, TEXT_LIMIT } from './constants';

/** Each text has up to eight bytes, and so is written by one store. */
@unmanaged
export class Field {
  before: u64;
  after: u64;
  nullText: u64;
  beforeLength: u32;
  afterLength: u32;
  /** Zero if the sink must see a NULL. */
  nullLength: u32;
  plain: Plain;
  scale: u32;
  trimsZeros: bool;
}

const SPECIAL = memory.data(SET_BYTES, 16);

export let columns = 0;
/** The lines of the input that lie behind the last whole row. */
export let lines = 0;
let positionLength: usize = 0;
let tailLength: usize = 0;
let rows = 0;

export function setLines(count: i32, special: u64, specialCount: i32, position: usize, tail: usize): void {
  columns = count;
  fillSet(SPECIAL, special, specialCount);
  positionLength = position;
  tailLength = tail;
}

export function setField(index: i32, plain: Plain, scale: u32, trimsZeros: bool): void {
  const field = fieldAt(index);
  field.plain = plain;
  field.scale = scale;
  field.trimsZeros = trimsZeros;
}

/** The last byte of each word is its length. */
export function setTexts(index: i32, before: u64, after: u64, nullText: u64): void {
  const field = fieldAt(index);
  field.before = before;
  field.after = after;
  field.nullText = nullText;
  field.beforeLength = u32(before >> 56);
  field.afterLength = u32(after >> 56);
  field.nullLength = u32(nullText >> 56);
}

/** Goes to the start of a row. */
export function startAfter(line: i32): void {
  lines = line;
  report(Report.Column, -1);
}

// @inline
export function fieldAt(index: i32): Field {
  return changetype<Field>(FIELDS + 64 * index);
}

// @inline
export function report(word: Report, value: i32): void {
  store<i32>(REPORT + 4 * word, value);
}

/** The column after the one that the last call stopped at, or zero between rows. */
// @inline
export function nextColumn(): i32 {
  return load<i32>(REPORT + 4 * Report.Column) + 1;
}

// Each function that writes takes the place at which to start. It returns the end, or zero if the value is not plain.

// @inline
export function writeNull(field: Field, to: usize): usize {
  store<u64>(to, field.nullText);
  return field.nullLength === 0 ? 0 : to + field.nullLength;
}

// @inline
export function openValue(field: Field, to: usize): usize {
  store<u64>(to, field.before);
  return to + field.beforeLength;
}

// @inline
export function closeValue(field: Field, to: usize): usize {
  store<u64>(to, field.after);
  return to === 0 ? 0 : to + field.afterLength;
}

// @inline
export function copyText(to: usize, start: usize, length: usize): usize {
  if (to + length > usize(TEXT_LIMIT)) return 0;
  for (let done: usize = 0; done < length; done += 16) {
    const bytes = v128.load(start + done);
    v128.store(to + done, bytes);
    const found = findMembers(SPECIAL, bytes);
    if (found !== 0 && done + ctz(found) < length) return 0;
  }
  return to + length;
}

// @inline
function copy(to: usize, start: usize, length: usize): usize {
  for (let done: usize = 0; done < length; done += 16) v128.store(to + done, v128.load(start + done));
  return to + length;
}

/** For a row that took up so many lines of the input. */
// @inline
export function endRow(start: usize, rowLines: i32): usize {
  let to = start;
  const line = u32(lines + 1);
  if (positionLength > 0) {
    to = putDigits(copy(to, POSITION, positionLength), line / 100_000_000, 1);
    to = putDigits(to, line % 100_000_000, 8);
  }
  to = copy(to, TAIL, tailLength);
  store<u32>(ROW_ENDS + 8 * rows, to - OUTPUT);
  store<i32>(ROW_ENDS + 8 * rows++, line, 4);
  lines += rowLines;
  return to;
}

// @inline
export function isFull(to: usize, roomBytes: i32, roomRows: i32): bool {
  return i32(to - OUTPUT) >= roomBytes || rows >= roomRows;
}

/** Ends a call. `column` is -1 between rows. */
export function stop(reason: Stop, to: usize, column: i32): Stop {
  report(Report.Bytes, i32(to - OUTPUT));
  report(Report.Rows, rows);
  report(Report.Lines, lines);
  report(Report.Column, column);
  rows = 0;
  return reason;
}
