import { isUtf8 } from 'node:buffer';
import { type Column, isBitField } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import { type RowSink, ValueError } from '../../../job/row-sink';
import { MisreadValue } from '../../bad-records';
import { MYSQL_NULL, type NullMarker, startsWith, takesMysqlNull } from '../dialect';
import { nullFieldsOf } from '../field-writer';
import { readBase64, readBitBytes, readBytes, readHex } from '../values/binary';
import { readDecimal, readInteger, wordReader } from '../values/numbers';
import type { ClockRules, ValueReader } from '../values/reader';
import { readDateTime, readTime } from '../values/temporal';
import { explainUndecodable } from './explain';
import { type InputDialect, isWriterUnknown, looksLikeSpark } from './input-dialect';
import { Form } from './marks';
import type { RecordParser } from './record-parser';

const SPACE = 0x20;
const TAB = 0x09;
const MYSQL_NULL_BYTES = Buffer.from(MYSQL_NULL);
const LONGEST_PLAIN_MARKER = 8;

/** A column, with where its values are and what stands for NULL in it. */
interface Slot {
  column: Column;
  field: number;
  read: ValueReader | undefined;
  marker: Buffer | undefined;
  /** Whether the marker is NULL inside an enclosure too. */
  nullIfEnclosed: boolean;
  takesMysqlNull: boolean;
  doubts: Doubts;
  doubtfulStarts: Doubts['starts'];
  /** Whether its values are bytes, which may be spaces and need not be UTF-8. */
  isRaw: boolean;
  /** MySQL does not escape a bit field, so a NULL of this many bytes may be a value. */
  doubtfulNullLength: number | undefined;
}

interface PlainSlot extends Pick<Slot, 'field' | 'marker' | 'nullIfEnclosed' | 'doubtfulStarts'> {
  /** Whether its values are spelt as in most dialects. */
  isUsual: boolean;
}

export const READERS: Record<Column['kind'], Slot['read']> = {
  boolean: readInteger,
  integer: readInteger,
  bits: readInteger,
  year: readInteger,
  decimal: readDecimal,
  float: readDecimal,
  double: readDecimal,
  date: readDateTime,
  datetime: readDateTime,
  timestamp: readDateTime,
  time: readTime,
  binary: readHex,
  text: undefined,
};

/** Gives the fields of a record to a sink, each as its column's kind. */
export class RowFeeder {
  /** Whether an empty line is how the dialect writes some value of a file's only column. */
  readonly emptyLineIsValue: boolean;
  readonly #slots: Slot[];
  readonly #sink: RowSink;
  readonly #encoding: string;
  readonly #times: ClockRules;

  /** `fields` has the place in a record of each column. */
  constructor(dialect: InputDialect, encoding: string, columns: Column[], fields: number[], sink: RowSink) {
    const { style, encloseAll, origin } = dialect;
    const written = nullFieldsOf(dialect, columns).map(String);
    this.#slots = columns.map((column, index) => {
      const marker = column.kind === 'text' ? dialect.nullText : dialect.nullOther;
      const read = readerOf(column, dialect);
      const isRaw = read === readBytes || read === readBitBytes;
      const doubts = new Doubts(dialect, column.kind === 'text' || read === readBytes);
      if (isRaw && encoding !== 'utf-8') throw convertedBytes(column);
      return {
        column,
        field: fields[index] as number,
        read,
        // The mysql client's word NULL is not the default here, since binary data could hold those letters.
        marker: bytesOf(read === readBytes && !marker.chosen ? dialect.nullText : marker, dialect),
        nullIfEnclosed: isNullIfEnclosed(dialect, column, marker, written[index] as string),
        takesMysqlNull: takesMysqlNull(dialect, marker),
        doubts,
        doubtfulStarts: doubts.starts,
        isRaw,
        doubtfulNullLength: read === readBitBytes && !marker.chosen ? lettersThatFit(column) : undefined,
      };
    });
    const canBeEmpty = columns[0]?.kind === 'text' || columns[0]?.kind === 'binary';
    this.emptyLineIsValue = written[0] === '' || (canBeEmpty && !encloseAll && style !== 'values');
    this.#sink = sink;
    this.#encoding = encoding;
    this.#times = { isImported: origin === 'import' && style !== 'csv' };
  }

  feed({ window, starts, ends, forms }: RecordParser, first = 0): void {
    const { bytes, valid } = window;
    const slots = this.#slots;
    for (let index = first; index < slots.length; index++) {
      const { field } = slots[index] as Slot;
      this.feedField(index, bytes, starts[field] as number, ends[field] as number, forms[field] as number, valid);
    }
    this.#sink.endRow();
  }

  /** `valid` says that the bytes are known to be UTF-8. */
  feedField(index: number, bytes: Buffer, start: number, end: number, form: Form, valid: boolean): void {
    const sink = this.#sink;
    const slot = this.#slots[index] as Slot;
    if (isNull(slot, form, bytes, start, end)) {
      if (slot.doubtfulNullLength) checkNull(index, slot, form, end - start);
      sink.null(index);
      return;
    }
    if ((slot.doubtfulStarts >>> (bytes[start] as number)) & 1) checkDoubts(index, slot, form, bytes, start, end);
    if (!valid && !slot.isRaw && !isUtf8(bytes.subarray(start, end))) throw this.#undecodable(index);
    if (slot.read === undefined) sink.text(index, bytes, start, end);
    else if ((start < end && !isSpace(bytes[start]) && !isSpace(bytes[end - 1])) || slot.isRaw) {
      slot.read(sink, index, slot.column, bytes, start, end, this.#times);
    } else this.#feedPadded(index, bytes, start, end);
  }

  /** For a reader that knows one short marker for NULL. Any other is among the doubts, which it leaves to `feedField`. */
  plainSlots(): PlainSlot[] {
    return this.#slots.map(({ column, field, read, marker, nullIfEnclosed, takesMysqlNull, doubtfulStarts }) => {
      const isLong = marker !== undefined && marker.length > LONGEST_PLAIN_MARKER;
      const others = [...(isLong ? [marker] : []), ...(takesMysqlNull ? [MYSQL_NULL_BYTES] : [])];
      return {
        isUsual: read === READERS[column.kind],
        field,
        marker: isLong ? undefined : marker,
        nullIfEnclosed,
        doubtfulStarts: others.reduce((bits, [first = 0]) => bits | (1 << first), doubtfulStarts),
      };
    });
  }

  /** For any kind but text, where spaces mean nothing and an empty field is no value, unless it is one of no bytes. */
  #feedPadded(index: number, bytes: Buffer, paddedStart: number, paddedEnd: number): void {
    const slot = this.#slots[index] as Slot;
    let start = paddedStart;
    let end = paddedEnd;
    while (start < end && isSpace(bytes[start])) start++;
    while (start < end && isSpace(bytes[end - 1])) end--;
    const missing = start === end ? slot.column.kind !== 'binary' : isNull(slot, Form.bare, bytes, start, end);
    if (missing) this.#sink.null(index);
    else slot.read?.(this.#sink, index, slot.column, bytes, start, end, this.#times);
  }

  #undecodable(index: number): ValueError {
    return new ValueError(index, `the value ${explainUndecodable(this.#encoding)}`, 'format.encoding');
  }
}

function readerOf(column: Column, { name, booleanWords }: InputDialect): Slot['read'] {
  const { kind } = column;
  if (name === 'hive' && kind === 'binary') return readBase64;
  if (name === 'mysql' && kind === 'binary') return readBytes;
  if (name === 'mysql' && isBitField(column)) return readBitBytes;
  return booleanWords && kind === 'boolean' ? wordReader(booleanWords) : READERS[kind];
}

/** The marker to compare unescaped values with. There is none for an escaped N, since `\\N` in a file is text. */
function bytesOf({ text }: NullMarker, { unescapedNull, escape: escaper }: InputDialect): Buffer | undefined {
  return text === unescapedNull && text === `${escaper}N` ? undefined : Buffer.from(text);
}

/** `written` is the marker as an import would write it. */
function isNullIfEnclosed(dialect: InputDialect, { kind }: Column, marker: NullMarker, written: string): boolean {
  const { name, style, enclosure } = dialect;
  if (name === 'mysql' || style === 'csv') return false;
  if (name === 'spark') return marker.text !== '';
  const markerIsEnclosed = enclosure !== undefined && written.startsWith(enclosure);
  return style === 'delimited' || markerIsEnclosed || (kind !== 'text' && marker.text !== '');
}

function isNull(slot: Slot, form: number, bytes: Buffer, start: number, end: number): boolean {
  const length = end - start;
  if (length === 1 && form === Form.escapedN) return true;
  if (form === Form.enclosed && !slot.nullIfEnclosed) return false;
  if (length === slot.marker?.length && startsWith(bytes, start, end, slot.marker)) return true;
  return slot.takesMysqlNull && length === MYSQL_NULL_BYTES.length && startsWith(bytes, start, end, MYSQL_NULL_BYTES);
}

/** The length at which letters, such as NULL, could be a bit field's own bytes. The first letter needs seven bits. */
function lettersThatFit({ bits: width = 1 }: Column): number | undefined {
  return width % 8 === 0 || width % 8 === 7 ? Math.ceil(width / 8) : undefined;
}

function checkNull(index: number, { column, doubtfulNullLength }: Slot, form: number, length: number): void {
  const isEscaped = form === Form.escapedN;
  if (length + Number(isEscaped) !== doubtfulNullLength) return;
  const message = `${isEscaped ? '\\N' : 'NULL'} is how MySQL writes both NULL and one value of a ${column.sourceType}. If it stands for NULL, give it as \`format.nullOther\`.`;
  throw new ValueError(index, message, 'format.nullOther');
}

function checkDoubts(index: number, slot: Slot, form: number, bytes: Buffer, start: number, end: number): void {
  if (form === Form.enclosed && !slot.nullIfEnclosed) return;
  const doubt = slot.doubts.find(bytes, start, end);
  if (!doubt || (doubt.isBare && form === Form.enclosed)) return;
  // A marker for NULL is in doubt wherever it stands, but only some of a file's quotes show that they are quotes.
  throw new (doubt.field.startsWith('format.null') ? ValueError : MisreadValue)(index, doubt.message, doubt.field);
}

function convertedBytes({ name }: Column): DecantError {
  const message = `Column ${name} holds bytes, which \`format.encoding\` would convert as text. Have MySQL write the file with CHARACTER SET utf8mb4.`;
  return new DecantError('InvalidJob', message, 'format.encoding');
}

function isSpace(byte: number | undefined): boolean {
  return byte === SPACE || byte === TAB;
}

const QUOTE = 0x22;
/** Enclosed as in RFC 4180, around a quote. Values that merely start and end in one are too common to doubt. */
const ENCLOSED_QUOTE = /^"[^"]*""(?:[^"]|"")*"$/;
const SAMPLE_BYTES = 4096;

export interface Doubt {
  message: string;
  /** The job field with which the user says what was meant. */
  field: string;
  /** Whether it applies only to a value that is not enclosed. */
  isBare?: boolean;
}

/** Finds values that the job would load as plain text, though their writer may have meant NULL, or quoted text. */
class Doubts {
  /** A bit for each byte, modulo 32, that such a value can start with. It rules out most values with one shift. */
  readonly starts: number;
  readonly #markers: { bytes: Buffer; doubt: Doubt }[];
  readonly #looksLikeSpark: boolean;
  readonly #doubtsQuotes: boolean;

  constructor(dialect: InputDialect, isText: boolean) {
    const markers = isText ? textMarkers(dialect) : otherMarkers(dialect);
    this.#markers = markers.map(([text, doubt]) => ({ bytes: Buffer.from(text), doubt }));
    this.#looksLikeSpark = looksLikeSpark(dialect);
    const mayBeEnclosed = this.#looksLikeSpark || (isWriterUnknown(dialect) && dialect.origin === 'csv');
    this.#doubtsQuotes = isText && mayBeEnclosed && dialect.enclosure === undefined;
    this.starts = this.#markers.reduce(
      (bits, { bytes: [first] }) => (first === undefined ? -1 : bits | (1 << first)),
      this.#doubtsQuotes ? 1 << QUOTE : 0,
    );
  }

  find(bytes: Buffer, start: number, end: number): Doubt | undefined {
    for (const marker of this.#markers) {
      if (marker.bytes.length === end - start && startsWith(bytes, start, end, marker.bytes)) return marker.doubt;
    }
    if (!this.#doubtsQuotes || start === end || bytes[start] !== QUOTE) return undefined;
    if (this.#looksLikeSpark) return SPARKS_QUOTES;
    return end - start <= SAMPLE_BYTES && ENCLOSED_QUOTE.test(bytes.toString('latin1', start, end))
      ? CSV_QUOTES
      : undefined;
  }
}

const SPARKS_QUOTES: Doubt = {
  message: "the value opens with a quote, in a file that is named as Spark's are. Give `format.dialect: spark`.",
  field: 'format.dialect',
};
const SPARKS_NULL: Doubt = {
  message:
    "the value is empty, which is NULL in a file that is named as Spark's are. Give `format.dialect: spark` or, to keep it empty, `format.nullText: null`.",
  field: 'format.dialect',
  isBare: true,
};
const CSV_QUOTES: Doubt = {
  message:
    'the value seems to be in quotes. If so, give the quote as `format.delimiters.enclosure`. If quotes are ordinary text, as for Hive, add `format.dialect: hive`.',
  field: 'format.delimiters.enclosure',
};

function textMarkers(dialect: InputDialect): [string, Doubt][] {
  const { name, nullText, doubtfulNullText } = dialect;
  const markers: [string, Doubt][] = [];
  const add = (text: string, message: string): number => markers.push([text, { message, field: 'format.nullText' }]);
  if (doubtfulNullText !== undefined) markers.push(importsMarker(doubtfulNullText, 'format.nullText'));
  if (nullText.chosen) return markers;
  if (name === 'mysql') {
    add(
      'NULL',
      "the value is NULL as mysql --batch prints it, and text as INTO OUTFILE writes it. Give `format.nullText: NULL` for the first, or `format.nullText: '\\\\N'` for the second.",
    );
  }
  if (!isWriterUnknown(dialect)) return markers;
  if (dialect.escape !== '\\' && !takesMysqlNull(dialect, nullText)) {
    add(
      MYSQL_NULL,
      "the value \\N is NULL as Hive and MySQL write it. Give `format.nullText: '\\\\N'`, or their `format.dialect`. If it is text, give `format.nullText: null`.",
    );
  }
  if (looksLikeSpark(dialect)) markers.push(['', SPARKS_NULL]);
  return markers;
}

/** An empty field is NULL already, and no other marker passes for a number or a time unless the job gave it. */
function otherMarkers({ doubtfulNullOther }: InputDialect): [string, Doubt][] {
  return doubtfulNullOther ? [importsMarker(doubtfulNullOther, 'format.nullOther')] : [];
}

function importsMarker(text: string, field: string): [string, Doubt] {
  const advice = `Give it as \`${field}\` if it does, or else give \`${field}\` the word null`;
  return [text, { message: `the value "${text}" may stand for NULL. ${advice}`, field }];
}
