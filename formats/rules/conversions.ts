import { secondsOf } from '../../bytes/calendar';
import { shortestFloat } from '../../bytes/spelling/shortest-digits';
import type { Cast } from '../../job/import-job';
import type { DateTime, RowSink, Time } from '../../job/row-sink';
import { splitNumber, withoutExponent } from '../text/values/numbers';

export type CastOutcome = 'exact' | 'lossy' | 'out of range' | 'unparsable';

/** Reads a value from its text and, if it can, gives it to the sink as another type. */
type Conversion = (text: string, sink: RowSink, column: number) => CastOutcome;

/** `units` times ten to the power of minus `scale`. */
interface Decimal {
  units: bigint;
  scale: number;
}

const DATE_TIME = /^(\d{4})-(\d\d?)-(\d\d?)(?:[ T](.+))?$/;
const TIME = /^(-?)(\d{1,3}):([0-5]?\d):([0-5]?\d)(?:\.(\d{1,6})(\d*))?$/;
const TRUE = /^(true|t|yes|y)$/i;
const FALSE = /^(false|f|no|n)$/i;

export const CONVERSIONS: Record<Exclude<Cast, 'text'>, Conversion> = {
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

function toDate(text: string, sink: RowSink, column: number): CastOutcome {
  const value = parseDateTime(text);
  if (value === undefined) return 'unparsable';
  sink.dateTime(column, { ...value, hour: 0, minute: 0, second: 0, microsecond: 0 });
  return secondsOf(value) + value.microsecond === 0 && !value.cut ? 'exact' : 'lossy';
}

function toDateTime(text: string, sink: RowSink, column: number): CastOutcome {
  const isTime = TIME.test(text);
  const value = parseDateTime(isTime ? `1970-01-01 ${text}` : text);
  if (value === undefined) return isTime ? 'out of range' : 'unparsable';
  sink.dateTime(column, value);
  return value.cut ? 'lossy' : 'exact';
}

function toTime(text: string, sink: RowSink, column: number): CastOutcome {
  const dated = parseDateTime(text);
  const value = dated ?? parseTime(text);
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

/** `cut` says that the text had digits finer than a microsecond. */
function parseTime(text: string): (Time & { cut: boolean }) | undefined {
  const match = TIME.exec(text);
  if (match === null) return undefined;
  const [, sign, hour, minute, second, fraction = '', finer = ''] = match;
  return {
    negative: sign === '-',
    hour: Number(hour),
    minute: Number(minute),
    second: Number(second),
    microsecond: Number(fraction.padEnd(6, '0')),
    cut: Number(finer) !== 0,
  };
}

function parseDateTime(text: string): (DateTime & Time & { cut: boolean }) | undefined {
  const match = DATE_TIME.exec(text);
  if (match === null) return undefined;
  const [year, month, day] = match.slice(1, 4).map(Number) as [number, number, number];
  const time = parseTime(match[4] ?? '0:0:0');
  if (time === undefined || time.negative || time.hour > 23) return undefined;
  // A month or day of zero is valid in MySQL. Month zero is December here, which has every day.
  const lastDay = new Date(Date.UTC(year, month, 0)).getUTCDate();
  return month > 12 || day > lastDay ? undefined : { year, month, day, ...time };
}
