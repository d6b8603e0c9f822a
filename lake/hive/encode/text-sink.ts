import { OutputBuffer } from '../../../bytes/output-buffer';
import { writeDecimal, writeInteger } from '../../../bytes/spelling/exact';
import { shortestFloat, writeJavaDouble } from '../../../bytes/spelling/floating';
import { writeDate, writeDateTime } from '../../../bytes/spelling/temporal';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import { BYTE_ORDER_MARK, characterOf, nameOf, startsWith } from '../../../formats/text/dialect';
import { spellUnits, toUnits } from '../../../formats/typed/decimals';
import type { StoredType } from '../../../job/layout';
import { type DateTime, type RowSink, ValueError } from '../../../job/row-sink';
import { type HiveColumn, type HiveDialect, storedTypeOfHive, type WriterDialect } from '../table-plan';
import type { Slot } from './table-rules';

const LF = 0x0a;
const CR = 0x0d;
const BOM = Buffer.from(BYTE_ORDER_MARK);
const DECLARE_ESCAPE = "give the table an escape character (SERDEPROPERTIES 'escape.delim')";
const DECLARE_ESCAPES = "give the table 'escape.delim' and 'serialization.escape.crlf' in its SERDEPROPERTIES";

interface HiveTextOptions {
  dialect: HiveDialect;
  columns: readonly HiveColumn[];
  /** For each column that has one, the number of the source's, which an error must name. */
  sources: readonly number[];
  /** The job chose the table's marker for NULL, and so accepts that a value may equal it. */
  nullIsChosen: boolean;
}

/** Writes rows for LazySimpleSerDe. Values come in any order, and are already of their columns' types. */
export class HiveTextSink implements RowSink {
  readonly #draft = new OutputBuffer();
  /** For each byte, what follows the escape in its place, or else -1. */
  readonly #escapes = new Int16Array(256).fill(-1);
  readonly #null: Buffer;
  readonly #starts: Uint32Array;
  readonly #ends: Uint32Array;
  #rowStart = 0;
  #written = 0;
  #isInOrder = true;

  constructor(
    private readonly out: OutputBuffer,
    private readonly options: HiveTextOptions,
  ) {
    const { field, escape: escaper, nullText } = options.dialect;
    for (const byte of [field, escaper ?? field]) this.#escapes[byte] = byte;
    this.#escapes[LF] = 'n'.charCodeAt(0);
    this.#escapes[CR] = 'r'.charCodeAt(0);
    this.#null = Buffer.from(nullText);
    this.#starts = new Uint32Array(options.columns.length);
    this.#ends = new Uint32Array(options.columns.length);
  }

  null(column: number): void {
    this.#begin(column);
    this.out.append(this.#null);
    this.#end(column);
  }

  integer(column: number, value: number | bigint): void {
    if (this.options.columns[column]?.type === 'boolean') this.#draft.ascii(value ? 'true' : 'false');
    else writeInteger(this.#draft, value);
    this.#writeDraft(column);
  }

  decimal(column: number, bytes: Buffer, start: number, end: number): void {
    writeDecimal(this.#draft, bytes, start, end);
    this.#writeDraft(column);
  }

  float(column: number, value: number): void {
    this.double(column, shortestFloat(value));
  }

  double(column: number, value: number): void {
    writeJavaDouble(this.#draft, value);
    this.#writeDraft(column);
  }

  dateTime(column: number, value: DateTime): void {
    if (this.options.columns[column]?.type === 'date') writeDate(this.#draft, value);
    else writeDateTime(this.#draft, value, 0);
    this.#writeDraft(column);
  }

  time(): void {
    throw new Error('Hive has no type for a time of day.');
  }

  /** Hive decodes whatever looks like base64, so raw bytes would not always read back. */
  binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.#draft.ascii(bytes.toString('base64', start, end));
    this.#writeDraft(column);
  }

  text(column: number, source: Buffer, start: number, end: number): void {
    const { out } = this;
    const escaper = this.options.dialect.escape;
    const escapes = this.#escapes;
    const first = this.#begin(column);
    const bytes = out.reserve(2 * (end - start) + 1);
    let at = first;
    // Hadoop drops a byte-order mark from the start of a file, and any row may come first.
    if (column === 0 && source[start] === BOM[0] && startsWith(source, start, end, BOM)) {
      bytes[at++] = escaper ?? this.#refuseMark(column);
    }
    for (let index = start; index < end; index++) {
      const byte = source[index] as number;
      const escaped = escapes[byte] as number;
      if (escaped >= 0) bytes[at++] = escaper ?? this.#refuseDelimiter(column, byte);
      bytes[at++] = escaped >= 0 ? escaped : byte;
    }
    out.length = at;
    if (at - first === this.#null.length && startsWith(bytes, first, at, this.#null)) this.#equalsNull(column);
    this.#end(column);
  }

  endRow(): void {
    if (!this.#isInOrder) this.#reorder();
    this.out.bytes[this.out.length - 1] = LF;
    this.#written = 0;
    this.#isInOrder = true;
  }

  #begin(column: number): number {
    if (this.#written === 0) this.#rowStart = this.out.length;
    if (column !== this.#written++) this.#isInOrder = false;
    this.#starts[column] = this.out.length - this.#rowStart;
    return this.out.length;
  }

  #end(column: number): void {
    this.out.byte(this.options.dialect.field);
    this.#ends[column] = this.out.length - this.#rowStart;
  }

  #writeDraft(column: number): void {
    try {
      refuseMarks(this.options.sources[column] as number, this.#draft, this.options.dialect);
      this.text(column, this.#draft.bytes, 0, this.#draft.length);
    } finally {
      this.#draft.clear();
    }
  }

  #reorder(): void {
    const row = this.#draft;
    row.copy(this.out.bytes, this.#rowStart, this.out.length);
    this.out.length = this.#rowStart;
    for (let column = 0; column < this.#starts.length; column++) {
      this.out.copy(row.bytes, this.#starts[column] as number, this.#ends[column] as number);
    }
    row.clear();
  }

  #equalsNull(column: number): void {
    if (this.options.nullIsChosen) return;
    throw readsAsNull(this.options.sources[column] as number, this.options.dialect);
  }

  #refuseDelimiter(column: number, byte: number): never {
    throw holdsDelimiter(this.options.sources[column] as number, byte);
  }

  #refuseMark(column: number): never {
    throw misread(this.options.sources[column] as number, 'starts with a byte-order mark (U+FEFF)', DECLARE_ESCAPE);
  }
}

function readsAsNull(column: number, { nullText }: HiveDialect): ValueError {
  const remedy = `give \`format.nullText\` the same marker to accept that, or change the table's 'serialization.null.format'`;
  return misread(column, `is "${nullText}", the table's marker for NULL`, remedy);
}

/** Hive writes and reads escapes only in strings, so no other value can hold the delimiter or the escape. */
function refuseMarks(column: number, { bytes, length }: OutputBuffer, dialect: HiveDialect): void {
  for (let at = 0; at < length; at++) {
    const byte = bytes[at] as number;
    if (byte !== dialect.field && byte !== dialect.escape) continue;
    const remedy = `make the column a string, or give the table another ${byte === dialect.field ? 'delimiter' : 'escape'}`;
    throw misread(column, `holds ${nameOfByte(byte)}`, remedy);
  }
}

function holdsDelimiter(column: number, byte: number, remedy = DECLARE_ESCAPE): ValueError {
  return misread(column, `holds ${nameOfByte(byte)}`, `set \`format.replaceDelimiters\`, or ${remedy}`);
}

function nameOfByte(byte: number): string {
  return nameOf(characterOf(String.fromCharCode(byte)));
}

function misread(column: number, fault: string, remedy: string): ValueError {
  return new ValueError(column, `the value ${fault}, so Hive would not read it back. To go on, ${remedy}.`);
}

/** Refuses what Hive would write into a text table and not read back. The staged files themselves carry any value. */
export class TextTableSink extends ForwardingSink {
  /** Undefined if Hive escapes a value that equals the marker, and so tells the two apart. */
  readonly #null: Buffer | undefined;
  /** A value that is not a string, as Hive will write it. */
  readonly #spelt = new OutputBuffer();
  readonly #types: (StoredType | undefined)[];

  constructor(
    next: RowSink,
    private readonly slots: Slot[],
    private readonly dialect: WriterDialect,
    /** The job chose the table's marker for NULL, and so accepts that a value may equal it. */
    private readonly nullIsChosen: boolean,
  ) {
    super(next);
    this.#types = slots.map(({ type }) => storedTypeOfHive(type));
    const marker = Buffer.from(dialect.nullText);
    this.#null = dialect.escape !== undefined && marker.includes(dialect.escape) ? undefined : marker;
  }

  override integer(column: number, value: number | bigint): void {
    if (this.#types[column]?.type === 'boolean') this.#spelt.ascii(value ? 'true' : 'false');
    else writeInteger(this.#spelt, value);
    if (this.#readsBack(column)) this.next.integer(column, value);
  }

  override decimal(column: number, bytes: Buffer, start: number, end: number): void {
    const { precision, scale } = this.#types[column] as StoredType & { type: 'decimal' };
    this.#spelt.ascii(spellUnits(toUnits(bytes, start, end, precision, scale) as number | bigint, scale));
    if (this.#readsBack(column)) this.next.decimal(column, bytes, start, end);
  }

  override float(column: number, value: number): void {
    writeJavaDouble(this.#spelt, shortestFloat(value));
    if (this.#readsBack(column)) this.next.float(column, value);
  }

  override double(column: number, value: number): void {
    writeJavaDouble(this.#spelt, value);
    if (this.#readsBack(column)) this.next.double(column, value);
  }

  override dateTime(column: number, value: DateTime): void {
    if (this.#types[column]?.type === 'date') writeDate(this.#spelt, value);
    else writeDateTime(this.#spelt, value, 0);
    if (this.#readsBack(column)) this.next.dateTime(column, value);
  }

  override binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.#spelt.ascii(bytes.toString('base64', start, end).replace(/=+$/, ''));
    if (this.#readsBack(column)) this.next.binary(column, bytes, start, end);
  }

  override text(column: number, bytes: Buffer, start: number, end: number): void {
    const { isKey } = this.slots[column] as Slot;
    if (!isKey) this.#refuseDelimiters(column, bytes, start, end);
    if (!isKey && this.#null?.compare(bytes, start, end) === 0) this.#equalsNull(column);
    else this.next.text(column, bytes, start, end);
  }

  /** Judges the value that has been spelt. False if NULL has gone in its place. */
  #readsBack(column: number): boolean {
    const spelt = this.#spelt;
    const { isKey } = this.slots[column] as Slot;
    const isMarker = !isKey && this.#null?.compare(spelt.bytes, 0, spelt.length) === 0;
    try {
      if (!isKey) refuseMarks(column, spelt, this.dialect);
    } finally {
      spelt.clear();
    }
    if (isMarker) this.#equalsNull(column);
    return !isMarker;
  }

  #refuseDelimiters(column: number, bytes: Buffer, start: number, end: number): void {
    const { field, escape: escaper, escapesLineBreaks } = this.dialect;
    if (escapesLineBreaks) return;
    for (let at = start; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte === LF || byte === CR) throw holdsDelimiter(column, byte, DECLARE_ESCAPES);
      if (byte === field && escaper === undefined) throw holdsDelimiter(column, byte);
    }
  }

  #equalsNull(column: number): void {
    if (!this.nullIsChosen) throw readsAsNull(column, this.dialect);
    this.next.null(column);
  }
}
