import { isUtf8 } from 'node:buffer';
import { secondsOf } from '../../bytes/calendar';
import { OutputBuffer } from '../../bytes/output-buffer';
import { writeDigits, writeInteger } from '../../bytes/spelling/exact';
import { shortestFloat, writeMysqlDouble, writeMysqlFloat } from '../../bytes/spelling/floating';
import { writeDate, writeDateTime, writeTime } from '../../bytes/spelling/temporal';
import { type Column, hasNanoseconds } from '../../job/columns';
import type { Cast } from '../../job/import-job';
import { type Altered, countAltered } from '../../job/result';
import { type DateTime, type RowSink, type Time, ValueError } from '../../job/row-sink';
import { splitNumber, withoutExponent } from '../text/values/numbers';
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
export function countLosses(altered: Altered, columns: readonly Column[]): CastPolicy {
  return {
    refusal: (column, fault) =>
      new ValueError(column, `the value ${fault}. Change or remove the column in \`job.columnTypes\`.`, 'columnTypes'),
    lost(column): void {
      countAltered(altered, 'casts', columns[column]?.name);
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
      const spell = cast === 'text' && this.columns[column]?.isPlainYear ? writeYear : writeFirstDay;
      this.#cast(column, spell, Number(value), undefined);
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
    const digits = hasNanoseconds(this.columns[column] as Column) ? 9 : 6;
    const outcome = CONVERSIONS[cast](bytes.toString('utf8', start, end).trim(), this.next, column, digits);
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

type CastOutcome = 'exact' | 'lossy' | 'out of range' | 'unparsable';

/** Reads a value from its text and, if it can, gives it to the sink as another type. A time keeps `digits` of its fraction. */
type Conversion = (text: string, sink: RowSink, column: number, digits: number) => CastOutcome;

/** `units` times ten to the power of minus `scale`. */
interface Decimal {
  units: bigint;
  scale: number;
}

const DATE_TIME = /^(\d{4})-(\d\d?)-(\d\d?)(?:[ T](.+))?$/;
const TIME = /^(-?)(\d{1,3}):([0-5]?\d):([0-5]?\d)(?:\.(\d+))?$/;
const TRUE = /^(true|t|yes|y)$/i;
const FALSE = /^(false|f|no|n)$/i;

const CONVERSIONS: Record<Exclude<Cast, 'text'>, Conversion> = {
  int32: toInteger(32),
  int64: toInteger(64),
  float: toFloating('float', Math.fround, shortestFloat),
  double: toFloating('double', Number, Number),
  decimal: toDecimal,
  boolean: toBoolean,
  date: toDate,
  time: toTime,
  datetime: toDateTime,
};

function toInteger(bits: number): Conversion {
  return (text, sink, column) => {
    const number = parseNumber(text);
    if (number === undefined) return 'unparsable';
    const whole = wholePart(number);
    if (BigInt.asIntN(bits, whole) !== whole) return 'out of range';
    sink.integer(column, Number.isSafeInteger(Number(whole)) ? Number(whole) : whole);
    return compare(number, { units: whole, scale: 0 });
  };
}

function toFloating(
  type: 'float' | 'double',
  narrow: (value: number) => number,
  shortest: (value: number) => number,
): Conversion {
  return (text, sink, column) => {
    const number = parseNumber(text);
    if (number === undefined) return 'unparsable';
    const value = narrow(Number(text));
    if (!Number.isFinite(value)) return 'out of range';
    sink[type](column, value);
    return compare(number, parseNumber(String(shortest(value))) as Decimal);
  };
}

function toDecimal(text: string, sink: RowSink, column: number): CastOutcome {
  const parts = splitNumber(text);
  if (parts === undefined) return 'unparsable';
  const { sign, whole, fraction } = withoutExponent(parts);
  const bytes = Buffer.from(
    `${/[1-9]/.test(whole + fraction) ? sign : ''}${whole || '0'}${fraction && `.${fraction}`}`,
  );
  sink.decimal(column, bytes, 0, bytes.length);
  return 'exact';
}

/** As in JDBC, a number is true from 1 up, and at -1. */
function toBoolean(text: string, sink: RowSink, column: number): CastOutcome {
  const number = parseNumber(text.replace(TRUE, '1').replace(FALSE, '0'));
  if (number === undefined) return 'unparsable';
  const whole = wholePart(number);
  const flag = whole > 0n || whole === -1n ? 1 : 0;
  sink.integer(column, flag);
  return compare(number, { units: BigInt(flag), scale: 0 });
}

function toDate(text: string, sink: RowSink, column: number, digits: number): CastOutcome {
  const value = parseDateTime(text, digits);
  if (value === undefined) return 'unparsable';
  sink.dateTime(column, { ...value, hour: 0, minute: 0, second: 0, microsecond: 0 });
  return secondsOf(value) + value.microsecond === 0 && !value.cut ? 'exact' : 'lossy';
}

function toDateTime(text: string, sink: RowSink, column: number, digits: number): CastOutcome {
  const isTime = TIME.test(text);
  const value = parseDateTime(isTime ? `1970-01-01 ${text}` : text, digits);
  if (value === undefined) return isTime ? 'out of range' : 'unparsable';
  sink.dateTime(column, value);
  return value.cut ? 'lossy' : 'exact';
}

function toTime(text: string, sink: RowSink, column: number, digits: number): CastOutcome {
  const dated = parseDateTime(text, digits);
  const value = dated ?? parseTime(text, digits);
  if (value === undefined) return 'unparsable';
  sink.time(column, value);
  return dated !== undefined || value.cut ? 'lossy' : 'exact';
}

function parseNumber(text: string): Decimal | undefined {
  const parts = splitNumber(text);
  const plain = parts && withoutExponent(parts);
  return plain && { units: BigInt(`${plain.sign}0${plain.whole}${plain.fraction}`), scale: plain.fraction.length };
}

function wholePart({ units, scale }: Decimal): bigint {
  return units / tenTo(scale);
}

function compare(before: Decimal, after: Decimal): CastOutcome {
  return before.units * tenTo(after.scale) === after.units * tenTo(before.scale) ? 'exact' : 'lossy';
}

function tenTo(power: number): bigint {
  return 10n ** BigInt(power);
}

/** `cut` says that the text had more `digits` after the point. */
function parseTime(text: string, digits: number): (Time & { cut: boolean }) | undefined {
  const match = TIME.exec(text);
  if (match === null) return undefined;
  const [, sign, hour, minute, second, fraction = ''] = match;
  return {
    negative: sign === '-',
    hour: Number(hour),
    minute: Number(minute),
    second: Number(second),
    microsecond: Number(fraction.slice(0, digits).padEnd(9, '0')) / 1000,
    cut: Number(fraction.slice(digits)) !== 0,
  };
}

function parseDateTime(text: string, digits: number): (DateTime & Time & { cut: boolean }) | undefined {
  const match = DATE_TIME.exec(text);
  if (match === null) return undefined;
  const [year, month, day] = match.slice(1, 4).map(Number) as [number, number, number];
  const time = parseTime(match[4] ?? '0:0:0', digits);
  if (time === undefined || time.negative || time.hour > 23) return undefined;
  // A month or day of zero is valid in MySQL. Month zero is December here, which has every day.
  const lastDay = new Date(Date.UTC(year, month, 0)).getUTCDate();
  return month > 12 || day > lastDay ? undefined : { year, month, day, ...time };
}
