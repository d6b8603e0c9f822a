import { instantOf } from '../../bytes/zone-clock';
import { outOfRange, tooLong } from '../../databases/shared/value-checks';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';
import type { TargetColumn } from '../../job/export-steps';
import { type DateTime, type RowSink, ValueError } from '../../job/row-sink';

const SIZED = /^(?:(?:var)?(?:char|binary)|character(?: varying)?)\((\d+)\)(?!\[)/i;
const PADDED = /^char(acter)?\(/i;
/** MySQL's, in bytes. */
const SMALL_TYPES: Record<string, number> = { tinytext: 255, tinyblob: 255 };

/** For a scan, which has no server to refuse a value: checks the limits that a column's type states. */
export class LimitSink extends ForwardingSink {
  readonly #columns: TargetColumn[];
  readonly #lengths: number[];

  constructor(next: RowSink, columns: TargetColumn[]) {
    super(next);
    this.#columns = columns;
    this.#lengths = columns.map(({ sourceType, generated }) =>
      generated ? Infinity : Number(SIZED.exec(sourceType)?.[1] ?? SMALL_TYPES[sourceType] ?? Infinity),
    );
  }

  override integer(index: number, value: number | bigint): void {
    this.next.integer(index, value);
    const column = this.#columns[index] as TargetColumn;
    const { bits, unsigned, generated, kind } = column;
    if (bits === undefined || generated || kind === 'year') return;
    const limit = 2 ** (unsigned ? bits : bits - 1);
    if (value >= limit || value < (unsigned ? 0 : -limit)) throw outOfRange(index, column, value);
  }

  override decimal(index: number, bytes: Buffer, start: number, end: number): void {
    this.next.decimal(index, bytes, start, end);
    const column = this.#columns[index] as TargetColumn;
    const { kind, precision, scale = 0, generated } = column;
    if (kind !== 'decimal' || precision === undefined || generated || end - start <= precision - scale) return;
    const text = bytes.toString('latin1', start, end);
    const whole = /^[+-]?0*(\d*)(\.\d*)?$/.exec(text)?.[1];
    if (whole && whole.length > precision - scale) throw outOfRange(index, column, text);
  }

  override dateTime(index: number, value: DateTime): void {
    this.next.dateTime(index, value);
    // Whether a date may have a zero part is the server's to say.
    if (value.month > 0 && value.day > 28 && Number.isNaN(instantOf(value)) && !this.#columns[index]?.generated)
      throw new ValueError(index, 'The value is on no day of the calendar.');
  }

  override text(index: number, bytes: Buffer, start: number, end: number): void {
    this.next.text(index, bytes, start, end);
    if (end - start <= (this.#lengths[index] as number)) return;
    const { sourceType } = this.#columns[index] as TargetColumn;
    const text = bytes.toString('utf8', start, end);
    const kept = PADDED.test(sourceType) ? text.slice(0, text.search(/(?<! ) *$/)) : text;
    this.#checkLength(index, [...kept.slice(0, 2 * (this.#lengths[index] as number) + 2)].length);
  }

  override binary(index: number, bytes: Buffer, start: number, end: number): void {
    this.next.binary(index, bytes, start, end);
    this.#checkLength(index, end - start);
  }

  #checkLength(index: number, length: number): void {
    if (length > (this.#lengths[index] as number)) throw tooLong(index, this.#columns[index] as TargetColumn);
  }
}
