import { OutputBuffer } from '../../../bytes/output-buffer';
import { writeInteger } from '../../../bytes/spelling/exact';
import { writeJavaDouble } from '../../../bytes/spelling/floating';
import { shortestFloat } from '../../../bytes/spelling/shortest-digits';
import { writeDate, writeDateTime } from '../../../bytes/spelling/temporal';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import { spellUnits, toUnits } from '../../../formats/typed/decimals';
import type { StoredType } from '../../../job/layout';
import type { DateTime, RowSink } from '../../../job/row-sink';
import { storedTypeOfHive, type WriterDialect } from '../table-plan';
import type { Slot } from './fit-sink';
import { holdsDelimiter, readsAsNull, refuseMarks } from './text-sink';

const LF = 0x0a;
const CR = 0x0d;
const DECLARE_ESCAPES = "give the table 'escape.delim' and 'serialization.escape.crlf' in its SERDEPROPERTIES";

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
    if (!isKey) refuseMarks(column, spelt, this.dialect);
    const isMarker = !isKey && this.#null?.compare(spelt.bytes, 0, spelt.length) === 0;
    spelt.clear();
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
