import { isUtf8 } from 'node:buffer';
import { OutputBuffer } from '../../bytes/output-buffer';
import { writeDigits, writeInteger } from '../../bytes/spelling/exact';
import { writeMysqlDouble, writeMysqlFloat } from '../../bytes/spelling/floating';
import { writeDate, writeDateTime, writeTime } from '../../bytes/spelling/temporal';
import type { Column } from '../../job/columns';
import type { Cast } from '../../job/import-job';
import type { Altered } from '../../job/result';
import { type DateTime, type RowSink, type Time, ValueError } from '../../job/row-sink';
import { CONVERSIONS } from './conversions';
import { ForwardingSink } from './forwarding-sink';

/** No number or time is longer, and parsing a far longer one takes more than linear time. */
const MAX_PARSED_BYTES = 1024;

/** What becomes of a value that a cast cannot carry whole. */
export interface CastPolicy {
  /** `fault` goes on from "the value". */
  refusal(column: number, fault: string): ValueError;
  lost(column: number): void;
}

/** The user asked for these casts, so their losses are counted. */
export function countLosses(altered: Altered): CastPolicy {
  return {
    refusal: (column, fault) =>
      new ValueError(column, `the value ${fault}. Change or remove the column in \`columnTypes\`.`, 'columnTypes'),
    lost(): void {
      altered.casts = (altered.casts ?? 0) + 1;
    },
  };
}

/** For casts that the destination's types force: a loss stops the run. `context` says which type. */
export function refuseLosses(context: (column: number) => string): CastPolicy {
  const refusal = (column: number, fault: string): ValueError =>
    new ValueError(column, `the value ${fault}. ${context(column)}`);
  return {
    refusal,
    lost(column: number): void {
      throw refusal(column, 'would not arrive exactly');
    },
  };
}

/** Casts as JDBC does: a value is spelt as text, and the new type is read from that. */
export class CastSink extends ForwardingSink {
  readonly #spelt = new OutputBuffer();

  constructor(
    next: RowSink,
    private readonly columns: readonly Column[],
    private readonly casts: readonly (Cast | undefined)[],
    private readonly policy: CastPolicy,
  ) {
    super(next);
  }

  override integer(column: number, value: number | bigint): void {
    const cast = this.casts[column];
    if (cast === undefined) this.next.integer(column, value);
    else if (this.columns[column]?.kind === 'year' && ['text', 'date', 'datetime'].includes(cast)) {
      this.#cast(
        column,
        cast === 'text' && this.columns[column]?.isPlainYear ? writeYear : writeFirstDay,
        Number(value),
        undefined,
      );
    } else this.#cast(column, writeInteger, value, undefined);
  }

  override decimal(column: number, bytes: Buffer, start: number, end: number): void {
    if (this.casts[column] === undefined) this.next.decimal(column, bytes, start, end);
    else this.#castText(column, bytes, start, end);
  }

  override float(column: number, value: number): void {
    if (this.casts[column] === undefined) this.next.float(column, value);
    else this.#cast(column, writeMysqlFloat, value, this.columns[column]?.scale);
  }

  override double(column: number, value: number): void {
    if (this.casts[column] === undefined) this.next.double(column, value);
    else this.#cast(column, writeMysqlDouble, value, this.columns[column]?.scale);
  }

  override dateTime(column: number, value: DateTime): void {
    if (this.casts[column] === undefined) this.next.dateTime(column, value);
    else this.#cast(column, this.columns[column]?.kind === 'date' ? writeDate : writeDateTime, value, 1);
  }

  override time(column: number, value: Time): void {
    if (this.casts[column] === undefined) this.next.time(column, value);
    else this.#cast(column, writeTime, value, 0);
  }

  override text(column: number, bytes: Buffer, start: number, end: number): void {
    if (this.casts[column] === undefined) this.next.text(column, bytes, start, end);
    else this.#castText(column, bytes, start, end);
  }

  override binary(column: number, bytes: Buffer, start: number, end: number): void {
    if (this.casts[column] === undefined) this.next.binary(column, bytes, start, end);
    else if (isUtf8(bytes.subarray(start, end))) this.next.text(column, bytes, start, end);
    else throw this.policy.refusal(column, 'is not UTF-8 text');
  }

  #cast<Value, Digits>(
    column: number,
    spell: (out: OutputBuffer, value: Value, digits: Digits) => void,
    value: Value,
    digits: Digits,
  ): void {
    this.#spelt.clear();
    spell(this.#spelt, value, digits);
    this.#castText(column, this.#spelt.bytes, 0, this.#spelt.length);
  }

  #castText(column: number, bytes: Buffer, start: number, end: number): void {
    const cast = this.casts[column] as Cast;
    if (cast === 'text') {
      this.next.text(column, bytes, start, end);
      return;
    }
    if (end - start > MAX_PARSED_BYTES) throw this.policy.refusal(column, `is too long to be read as ${cast}`);
    const outcome = CONVERSIONS[cast](bytes.toString('utf8', start, end).trim(), this.next, column);
    if (outcome === 'unparsable') throw this.policy.refusal(column, `cannot be read as ${cast}`);
    if (outcome === 'out of range') throw this.policy.refusal(column, `is out of range for ${cast}`);
    if (outcome === 'lossy') this.policy.lost(column);
  }
}

function writeYear(out: OutputBuffer, year: number): void {
  writeDigits(out, year, 4);
}

/** To JDBC a year is a date. */
function writeFirstDay(out: OutputBuffer, year: number): void {
  writeYear(out, year);
  out.ascii('-01-01');
}
