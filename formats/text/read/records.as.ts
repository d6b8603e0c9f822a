// Turns records of delimited text into lines. It reads them as `RecordParser` and `RowFeeder` do, or not at all.
import { fillSet, findMembers, SET_BYTES } from '../../lines/byte-set.as';
import { ESCAPED, OUTPUT, Plain, RECORD_FIELDS, Report, ROLES, SLICE, SOURCES, Stop } from '../../lines/constants';
import { columns, endRow, Field, fieldAt, isFull, nextColumn, report, stop, writeNull } from '../../lines/output.as';
import { writeSpelt } from '../../lines/spelt-values.as';
import { DOUBTFUL, ENCLOSURE, ESCAPE, Escaped, FIELD, Form, LF, RECORD, RETURN, WIDE } from './marks';

export { setField, setLines, setTexts, startAfter } from '../../lines/output.as';

/** Where a column's values are, and what stands for NULL in it. */
@unmanaged
class Slot {
  marker: u64;
  markerLength: usize;
  place: i32;
  /** A bit for each byte, modulo 32, that starts a value which `RowFeeder` must look at. */
  doubtfulStarts: u32;
  nullIfEnclosed: bool;
}

@unmanaged
class RecordField {
  start: usize;
  end: usize;
  form: Form;
}

const MARKS = memory.data(SET_BYTES, 16);

let width = 0;
let opener = -1;
let lastName: u64 = 0;
let lastNameLength: usize = 0;
/** The end of the record that is being written, and the lines that it takes up. */
let recordEnd: usize = 0;
let recordLines = 0;

/** A record whose last field may be `name` is not plain. Here and below, a length of -1 stands for no text. */
export function setRecords(fields: i32, marks: u64, count: i32, enclosure: i32, name: u64, nameLength: usize): void {
  width = fields;
  fillSet(MARKS, marks, count);
  opener = enclosure;
  lastName = name;
  lastNameLength = nameLength;
}

export function setSlot(index: i32, place: i32, marker: u64, length: usize, ifEnclosed: bool, doubts: u32): void {
  const slot = slotAt(index);
  slot.place = place;
  slot.marker = marker;
  slot.markerLength = length;
  slot.nullIfEnclosed = ifEnclosed;
  slot.doubtfulStarts = doubts;
}

/** Goes on from `passed` bytes into the slice. A few bytes past its `length` must be the text's too. */
export function writeRecords(passed: usize, length: usize, roomBytes: i32, roomRows: i32): Stop {
  let to: usize = OUTPUT;
  let at = passed + SLICE;
  let column = nextColumn();
  do {
    if (column === 0) {
      const found = splitRecord(at, length + SLICE);
      if (found !== Stop.Full) return stop(found, to, -1);
    }
    for (; column < columns; column++) {
      const slot = slotAt(column);
      const value = recordFieldAt(slot.place);
      const end = writeField(fieldAt(column), slot, value, to);
      if (end === 0) {
        report(Report.Start, i32(value.start));
        report(Report.End, i32(value.end));
        report(Report.Form, value.form);
        return stop(Stop.Value, to, column);
      }
      to = end;
    }
    to = endRow(to, recordLines);
    at = recordEnd;
    report(Report.Passed, i32(at - SLICE));
    column = 0;
  } while (!isFull(to, roomBytes, roomRows));
  return stop(Stop.Full, to, -1);
}

// @inline
function writeField(field: Field, slot: Slot, value: RecordField, to: usize): usize {
  const start = value.start;
  const end = value.end;
  const form = value.form;
  if (field.plain === Plain.None) return 0;
  const mayBeMarker = form === Form.bare || slot.nullIfEnclosed;
  if (form === Form.escapedN || (mayBeMarker && startsAs(start, end, slot.marker, slot.markerLength))) {
    return writeNull(field, to);
  }
  if ((slot.doubtfulStarts >>> u32(load<u8>(start))) & 1) return 0;
  return start === end && field.plain < Plain.Text ? writeNull(field, to) : writeSpelt(field, to, start, end);
}

/** Finds a record's fields, and undoes their escapes in place. `Full` is for a whole, plain record. */
function splitRecord(first: usize, limit: usize): Stop {
  let at = first;
  let breaks = 0;
  let role = FIELD;
  let count = 0;
  for (; role === FIELD; count++, at++) {
    if (count === width) return Stop.Row;
    let form = i32(load<u8>(at)) === opener ? Form.enclosed : Form.bare;
    if (form === Form.enclosed) at++;
    const start = at;
    /** Where the value's next byte belongs. It falls behind `at` with each escape. */
    let to = at;
    for (; ; at++) {
      const mark = findMark(at, limit);
      if (mark >= limit) return Stop.End;
      if (to !== at) memory.copy(to, at, mark - at);
      to += mark - at;
      at = mark;
      let byte = i32(load<u8>(at));
      role = roleAt(at);
      if (form !== Form.enclosed && endsField(role)) break;
      if (role === WIDE || role === DOUBTFUL) return Stop.Row;
      if (role === ENCLOSURE && form === Form.enclosed && i32(load<u8>(++at)) !== opener) {
        role = roleAt(at);
        if (endsField(role)) break;
        return Stop.Row;
      }
      if (role === ESCAPE) {
        role = roleAt(++at);
        byte = load<i16>(ESCAPED + 2 * (256 * i32(form === Form.enclosed) + i32(load<u8>(at))));
        if (byte === Escaped.nullValue && to === start && endsField(roleAt(at + 1))) form = Form.escapedN;
        else if (byte < 0) return Stop.Row;
      }
      if (role === RECORD || (role === RETURN && load<u8>(at, 1) !== LF)) breaks++;
      store<u8>(to++, byte);
    }
    const field = recordFieldAt(count);
    field.start = start;
    field.end = to;
    field.form = form;
  }
  const last = recordFieldAt(count - 1);
  const isEmpty = at - first === usize(count);
  if (count < width || isEmpty || startsAs(last.start, last.end, lastName, lastNameLength)) return Stop.Row;
  recordEnd = at + usize(role === RETURN && load<u8>(at) === LF);
  recordLines = breaks + 1;
  return Stop.Full;
}

// @inline
function findMark(start: usize, limit: usize): usize {
  let at = start;
  let found = findMembers(MARKS, v128.load(at));
  while (found === 0 && at < limit) {
    at += 16;
    found = findMembers(MARKS, v128.load(at));
  }
  return at + ctz(found);
}

/** Whether a value is as long as a text, and agrees with its first eight bytes. */
// @inline
function startsAs(start: usize, end: usize, word: u64, length: usize): bool {
  return end - start === length && usize(ctz(load<u64>(start) ^ word) >> 3) >= min<usize>(length, 8);
}

// @inline
function endsField(role: i32): bool {
  return role === FIELD || role === RECORD || role === RETURN;
}

// @inline
function roleAt(at: usize): i32 {
  return load<u8>(ROLES + load<u8>(at));
}

// @inline
function slotAt(index: i32): Slot {
  return changetype<Slot>(SOURCES + 64 * index);
}

// @inline
function recordFieldAt(place: i32): RecordField {
  return changetype<RecordField>(RECORD_FIELDS + 16 * place);
}
