import { ESCAPED, MOST_COLUMNS, Plain, Report, ROLES, SLICE, SLICE_BYTES, Stop } from '../../lines/constants';
import { type Lines, LineWriter, membersOf, toWord } from '../../lines/line-writer';
import { ENCLOSURE, ESCAPE, Escaped, FIELD, LETTER_N, ORDINARY, RECORD } from './marks';
import { LOOKAHEAD, type RecordParser } from './record-parser';
import type { RowFeeder } from './row-feeder';
import type { TextSyntax } from './syntax';

interface RecordExports {
  setRecords(width: number, marks: bigint, count: number, enclosure: number, name: bigint, nameLength: number): void;
  setSlot(index: number, place: number, marker: bigint, length: number, ifEnclosed: boolean, doubts: number): void;
  writeRecords(passed: number, length: number, roomBytes: number, roomRows: number): Stop;
}

interface PlainText {
  reader: RecordParser;
  feeder: RowFeeder;
  /** What each field of a record is called. */
  names: string[];
  /** A record whose last field holds this is not plain. */
  lastName: Buffer | undefined;
}

let writer: LineWriter<RecordExports> | undefined;

/**
 * Writes records straight into a sink's batch, in the parser's place. A record is plain if it has a field for each name,
 * is not all delimiters, is shorter than a slice, and has no mark that is in doubt or of several bytes.
 */
export class PlainRecords {
  /** The part of the text that the WebAssembly has a copy of. */
  #start = 0;
  #end = 0;
  /** The start of a record that is the parser's. The first is, since it may follow a byte-order mark. */
  #refused = 0;

  constructor(
    private readonly lines: Lines,
    private readonly syntax: TextSyntax,
    private readonly text: PlainText,
  ) {}

  /** Takes records from the parser's place on, and returns how many. It stops early where the batch may be full. */
  write(): number {
    const { reader, feeder, names } = this.text;
    if (reader.inRecord || reader.offset === this.#refused || !reader.window.valid || names.length > MOST_COLUMNS)
      return 0;
    writer ??= new LineWriter('records');
    const { exports, bytes } = writer;
    const report = writer.report.bind(writer);
    if (writer.changesTo(this)) this.#setUp(writer);
    if (reader.offset >= this.#end && !this.#copySlice(bytes)) return 0;

    const batch = this.lines.batch();
    const before = batch.rows;
    const passed = reader.offset - this.#start;
    const stop = writer.write(
      this.lines,
      reader.lines,
      (room, rows) => exports.writeRecords(passed, this.#end - this.#start, room, rows),
      (column) => feeder.feedField(column, bytes, report(Report.Start), report(Report.End), report(Report.Form), true),
    );
    const rows = batch.rows - before;
    if (rows > 0) reader.skipTo(this.#start + report(Report.Passed), report(Report.Lines));
    // The copy of a record that was begun may have lost its escapes, so none is tried twice.
    if (stop === Stop.End) this.#end = 0;
    if (stop === Stop.Row) this.#refused = reader.offset;
    return rows;
  }

  #copySlice(memory: Buffer): boolean {
    const { window, offset } = this.text.reader;
    const first = offset - window.offset;
    const copied = window.bytes.copy(memory, SLICE, first, Math.min(window.length, first + SLICE_BYTES));
    this.#start = offset;
    this.#end = offset + copied - LOOKAHEAD;
    return copied > LOOKAHEAD;
  }

  #setUp(target: LineWriter<RecordExports>): void {
    const { syntax, lines } = this;
    const { feeder, names, lastName } = this.text;
    const slots = feeder.plainSlots();
    const plains = lines.format.fields.map(({ plain }, index) => (slots[index]?.isUsual ? plain : Plain.None));
    target.setUp(lines, plains);
    target.bytes.set(syntax.roles, ROLES);
    for (let entry = 0; entry < 512; entry++) {
      target.bytes.writeInt16LE(escapedByte(syntax, entry & 0xff, entry > 0xff), ESCAPED + 2 * entry);
    }
    const marks = membersOf(syntax.roles);
    const opener = syntax.roles.indexOf(ENCLOSURE);
    target.exports.setRecords(
      names.length,
      toWord(marks),
      marks.length,
      opener,
      toWord(lastName),
      lastName?.length ?? -1,
    );
    for (const [index, { field, marker, nullIfEnclosed, doubtfulStarts }] of slots.entries()) {
      target.exports.setSlot(index, field, toWord(marker), marker?.length ?? -1, nullIfEnclosed, doubtfulStarts);
    }
    this.#end = 0;
  }
}

/** What a byte stands for after the escape. */
function escapedByte(syntax: TextSyntax, byte: number, isEnclosed: boolean): number {
  const role = syntax.roles[byte];
  const isMark = role === ESCAPE || role === ENCLOSURE;
  if (syntax.doubtsBareEscapes && !isEnclosed) return Escaped.notPlain;
  if (syntax.escapesOnlyMarks && !(isEnclosed && isMark)) return Escaped.notPlain;
  if (role !== ORDINARY) return isMark || role === FIELD || role === RECORD ? byte : Escaped.notPlain;
  if (byte === LETTER_N) return isEnclosed ? Escaped.notPlain : Escaped.nullValue;
  return syntax.doubtfulEscapes[byte] === 1 ? Escaped.notPlain : (syntax.unescaped[byte] as number);
}
