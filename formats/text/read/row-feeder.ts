import { isUtf8 } from 'node:buffer';
import type { Column } from '../../../job/columns';
import { type RowSink, ValueError } from '../../../job/row-sink';
import { startsWith } from '../characters';
import { type Dialect, MYSQL_NULL, type NullMarker, takesMysqlNull } from '../dialect';
import { nullFieldsOf } from '../null-markers';
import { readHex } from '../values/hex';
import { readDecimal, readInteger } from '../values/numbers';
import { readDateTime, readTime } from '../values/temporal';
import { explainUndecodable } from './explain';
import { Form, type RecordParser } from './record-parser';

const SPACE = 0x20;
const TAB = 0x09;
const MYSQL_NULL_BYTES = Buffer.from(MYSQL_NULL);

/** A column, with where its values are and what stands for NULL in it. */
interface Slot {
  column: Column;
  field: number;
  read: typeof readInteger | undefined;
  marker: Buffer | undefined;
  /** Whether the marker is NULL inside an enclosure too. */
  nullIfEnclosed: boolean;
  takesMysqlNull: boolean;
  doubtful: Buffer | undefined;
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

  /** `fields` has the place in a record of each column. */
  constructor(dialect: Dialect, encoding: string, columns: Column[], fields: number[], sink: RowSink) {
    const { style, enclosure, encloseAll } = dialect;
    const written = nullFieldsOf(dialect, columns).map(String);
    this.#slots = columns.map((column, index) => {
      const marker = column.kind === 'text' ? dialect.nullText : dialect.nullOther;
      const markerIsEnclosed = enclosure !== undefined && written[index]?.startsWith(enclosure) === true;
      return {
        column,
        field: fields[index] as number,
        read: READERS[column.kind],
        marker: bytesOf(marker, dialect),
        nullIfEnclosed: style === 'delimited' || markerIsEnclosed || (column.kind !== 'text' && marker.text !== ''),
        takesMysqlNull: takesMysqlNull(dialect, marker),
        // An empty field of any other type is NULL already.
        doubtful:
          marker.doubtful || (marker.doubtful === '' && column.kind === 'text')
            ? Buffer.from(marker.doubtful)
            : undefined,
      };
    });
    const canBeEmpty = columns[0]?.kind === 'text' || columns[0]?.kind === 'binary';
    this.emptyLineIsValue = written[0] === '' || (canBeEmpty && !encloseAll && style !== 'values');
    this.#sink = sink;
    this.#encoding = encoding;
  }

  feed({ window, starts, ends, forms }: RecordParser): void {
    const { bytes, valid } = window;
    const sink = this.#sink;
    const slots = this.#slots;
    for (let index = 0; index < slots.length; index++) {
      const slot = slots[index] as Slot;
      const start = starts[slot.field] as number;
      const end = ends[slot.field] as number;
      if (isNull(slot, forms[slot.field] as number, bytes, start, end)) sink.null(index);
      else if (slot.doubtful?.compare(bytes, start, end) === 0) throw doubtfulNull(index, slot);
      else if (!valid && !isUtf8(bytes.subarray(start, end))) throw this.#undecodable(index);
      else if (slot.read === undefined) sink.text(index, bytes, start, end);
      else if (start < end && !isSpace(bytes[start]) && !isSpace(bytes[end - 1])) {
        slot.read(sink, index, slot.column, bytes, start, end);
      } else this.#feedPadded(index, bytes, start, end);
    }
    sink.endRow();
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
    else slot.read?.(this.#sink, index, slot.column, bytes, start, end);
  }

  #undecodable(index: number): ValueError {
    return new ValueError(index, `the value ${explainUndecodable(this.#encoding)}`, 'format.encoding');
  }
}

/** Undefined where only an escaped N is NULL: what reads as Hive's `\N` once it is unescaped was written as text. */
function bytesOf({ text, chosen }: NullMarker, { hiveNull, escape: escaper }: Dialect): Buffer | undefined {
  const marker = chosen ? text : (hiveNull ?? text);
  return marker === hiveNull && marker === `${escaper}N` ? undefined : Buffer.from(marker);
}

function isNull(slot: Slot, form: number, bytes: Buffer, start: number, end: number): boolean {
  const length = end - start;
  if (length === 1 && form === Form.startsWithEscapedN) return true;
  if (form === Form.enclosed && !slot.nullIfEnclosed) return false;
  if (length === slot.marker?.length && startsWith(bytes, start, end, slot.marker)) return true;
  return slot.takesMysqlNull && length === MYSQL_NULL_BYTES.length && startsWith(bytes, start, end, MYSQL_NULL_BYTES);
}

function doubtfulNull(index: number, { column, doubtful }: Slot): ValueError {
  const field = column.kind === 'text' ? 'format.nullText' : 'format.nullOther';
  const advice = `Give it as \`${field}\` if it does, or else give \`${field}\` the word null`;
  return new ValueError(index, `the value "${doubtful}" may stand for NULL. ${advice}`, field);
}

function isSpace(byte: number | undefined): boolean {
  return byte === SPACE || byte === TAB;
}
