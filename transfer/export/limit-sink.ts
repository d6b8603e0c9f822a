import { outOfRange, tooLong } from '../../databases/shared/value-checks';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';
import type { TargetColumn } from '../../job/export-steps';
import type { RowSink } from '../../job/row-sink';

const SIZED = /^(?:(?:var)?(?:char|binary)|character(?: varying)?)\((\d+)\)(?!\[)/i;
const PADDED = /^char(acter)?\(/i;
const INTEGER_BITS: Record<string, number> = { tinyint: 8, smallint: 16, mediumint: 24, int: 32, bigint: 64 };

interface Limits {
  column: TargetColumn;
  /** In characters or bytes. */
  length: number;
  /** A whole number is at least the first, and below the second. */
  range: [number, number];
  /** A decimal's digits before the point. */
  wholeDigits: number;
}

function limitsOf(column: TargetColumn): Limits {
  const { sourceType, generated, unsigned, kind, scale = 0 } = column;
  const bits = column.bits ?? INTEGER_BITS[sourceType.split(/\W/)[0] as string] ?? Infinity;
  const precision = column.precision ?? Number(/^decimal\((\d+)/.exec(sourceType)?.[1] ?? Infinity);
  if (generated) return { column, length: Infinity, range: [-Infinity, Infinity], wholeDigits: Infinity };
  return {
    column,
    length: Number(SIZED.exec(sourceType)?.[1] ?? Infinity),
    range: unsigned || bits === 1 ? [0, 2 ** bits] : [-(2 ** (bits - 1)), 2 ** (bits - 1)],
    wholeDigits: kind === 'decimal' ? Math.max(0, precision - scale) : Infinity,
  };
}

/** Checks the limits that a column's type states. A scan has no server to do so, and a load pays dearly for each refusal. */
export class LimitSink extends ForwardingSink {
  readonly #limits: Limits[];

  constructor(next: RowSink, columns: TargetColumn[]) {
    super(next);
    this.#limits = columns.map(limitsOf);
  }

  override integer(index: number, value: number | bigint): void {
    this.next.integer(index, value);
    const { column, range } = this.#limits[index] as Limits;
    if (value < range[0] || value >= range[1]) throw outOfRange(index, column, value);
  }

  override decimal(index: number, bytes: Buffer, start: number, end: number): void {
    this.next.decimal(index, bytes, start, end);
    const { column, wholeDigits } = this.#limits[index] as Limits;
    if (end - start <= wholeDigits) return;
    const text = bytes.toString('latin1', start, end);
    const whole = /^[+-]?0*(\d*)(\.\d*)?$/.exec(text)?.[1] ?? '';
    if (whole.length > wholeDigits) throw outOfRange(index, column, text);
  }

  override text(index: number, bytes: Buffer, start: number, end: number): void {
    this.next.text(index, bytes, start, end);
    const { column, length } = this.#limits[index] as Limits;
    if (end - start <= length) return;
    const text = bytes.toString('utf8', start, end);
    const kept = PADDED.test(column.sourceType) ? text.slice(0, text.search(/(?<! ) *$/)) : text;
    // A character takes at most two of a string's units.
    if ([...kept.slice(0, 2 * length + 1)].length > length) throw tooLong(index, column);
  }

  override binary(index: number, bytes: Buffer, start: number, end: number): void {
    this.next.binary(index, bytes, start, end);
    const { column, length } = this.#limits[index] as Limits;
    if (end - start > length) throw tooLong(index, column);
  }
}
