// Replaces the values of masked columns by their HMAC. Each is first spelt in one way, so that it joins whatever its type.
import { createHmac, createSecretKey, type KeyObject } from 'node:crypto';
import { spellDate, spellDateTime } from '../../bytes/spelling/temporal';
import type { Column, ColumnKind } from '../../job/columns';
import { type DateTime, type RowSink, ValueError } from '../../job/row-sink';
import { ForwardingSink } from './forwarding-sink';

/** The other kinds have too few values to hide, or spellings that depend on the database or the time zone. */
export const MASKABLE_KINDS: readonly ColumnKind[] = ['text', 'binary', 'integer', 'decimal', 'date', 'datetime'];

const MASKED = '(masked)';
const SPACE = 0x20;

export class MaskSink extends ForwardingSink implements RowSink {
  readonly takesAsPrinted: RowSink['takesAsPrinted'];
  readonly losses: RowSink['losses'];
  readonly #key: KeyObject;
  readonly #hex = Buffer.alloc(64);

  /** `columns` are as the source gives them. */
  constructor(
    next: RowSink,
    private readonly columns: readonly Column[],
    readonly isMasked: readonly boolean[],
    key: string,
  ) {
    super(next);
    this.#key = createSecretKey(key, 'utf8');
    // The database would spell a masked value in its own way.
    this.takesAsPrinted = next.takesAsPrinted?.map((takes, column) => takes && !isMasked[column]);
    this.losses = next.losses;
  }

  /** The decoder shows the value that it refuses, in its message too. */
  refuse(fault: ValueError, shown: string): void {
    const { column, message, field } = fault;
    const isMasked = this.isMasked[column];
    const safe = isMasked ? new ValueError(column, message.replace(` is ${shown},`, ` is ${MASKED},`), field) : fault;
    if (!this.next.refuse) throw safe;
    this.next.refuse(safe, isMasked ? MASKED : shown);
  }

  override integer(column: number, value: number | bigint): void {
    if (this.isMasked[column]) this.#mask(column, String(value));
    else this.next.integer(column, value);
  }

  override decimal(column: number, bytes: Buffer, start: number, end: number): void {
    if (this.isMasked[column]) this.#mask(column, withoutIdleZeros(bytes.toString('ascii', start, end)));
    else this.next.decimal(column, bytes, start, end);
  }

  override dateTime(column: number, value: DateTime): void {
    if (!this.isMasked[column]) this.next.dateTime(column, value);
    // Oracle has no date without a time.
    else if (value.hour + value.minute + value.second + value.microsecond === 0) this.#mask(column, spellDate(value));
    else this.#mask(column, spellDateTime(value, 0));
  }

  override text(column: number, bytes: Buffer, start: number, end: number): void {
    if (this.isMasked[column]) this.#mask(column, this.#withoutPadding(column, bytes, start, end));
    else this.next.text(column, bytes, start, end);
  }

  override binary(column: number, bytes: Buffer, start: number, end: number): void {
    if (this.isMasked[column]) this.#mask(column, bytes.subarray(start, end));
    else this.next.binary(column, bytes, start, end);
  }

  #withoutPadding(column: number, bytes: Buffer, start: number, end: number): Buffer {
    let last = end;
    if (this.columns[column]?.padding === 'spaces') while (last > start && bytes[last - 1] === SPACE) last--;
    return bytes.subarray(start, last);
  }

  #mask(column: number, value: string | Buffer): void {
    const length = this.#hex.write(createHmac('sha256', this.#key).update(value).digest('hex'), 'latin1');
    this.next.text(column, this.#hex, 0, length);
  }
}

function withoutIdleZeros(number: string): string {
  return number.replace(/^(-?)0+(?=\d)/, '$1').replace(/\.0*$|(\.\d*[1-9])0+$/, '$1');
}
