// Cursors hold check values as ticks: whole numbers in the same order, with none in between. The id 7 is tick 7, the
// DECIMAL(6,2) 1.50 is tick 150, and a time counts microseconds since 1970. So one piece of exact arithmetic serves all.
import { type Interval, union } from '../../job/spans';
import { allOf } from './statements';

/** How one type of check column maps to ticks. */
export interface Scale {
  /** Stored with a cursor, whose ticks mean nothing on another scale. Integers are `fixed-0`. */
  name: string;
  isTime: boolean;
  /** SQL that prints a value for `toTicks`. */
  exact(sql: string): string;
  /** Also takes a number that a user typed, and rounds it down. Undefined for the zero date. */
  toTicks(printed: string): bigint | undefined;
  /** SQL for the value as people write it. */
  display(ticks: bigint): string;
  above(column: string, ticks: bigint): string;
  atMost(column: string, ticks: bigint): string;
}

export const SECOND = 1_000_000n;
export const DAY = 86_400n * SECOND;

export function within(scale: Scale, column: string, intervals: Interval[]): string {
  const each = union(intervals).map(({ after, upTo }) =>
    allOf(after === undefined ? undefined : scale.above(column, after), scale.atMost(column, upTo)),
  );
  return each.length === 0 ? '1 = 0' : `(${each.join(' OR ')})`;
}

export function comparedWith(literal: (ticks: bigint) => string): Pick<Scale, 'above' | 'atMost'> {
  return {
    above: (column, ticks) => `${column} > ${literal(ticks)}`,
    atMost: (column, ticks) => `${column} <= ${literal(ticks)}`,
  };
}

export function floorDivide(value: bigint, by: bigint): bigint {
  return (value - (((value % by) + by) % by)) / by;
}

export function parseFixed(text: string, digits: number): bigint {
  const [, whole = '', fraction = '', exponent = '0'] = /^([+-]?\d+)\.?(\d*)(?:e([+-]?\d{1,3}))?/i.exec(text) ?? [];
  const shift = digits + Number(exponent) - fraction.length;
  const value = BigInt(whole + fraction);
  return shift >= 0 ? value * 10n ** BigInt(shift) : floorDivide(value, 10n ** BigInt(-shift));
}

export function printFixed(ticks: bigint, digits: number): string {
  if (digits === 0) return String(ticks);
  const text = String(ticks < 0n ? -ticks : ticks).padStart(digits + 1, '0');
  return `${ticks < 0n ? '-' : ''}${text.slice(0, -digits)}.${text.slice(-digits)}`;
}

export function fixedPoint(digits: number): Scale {
  return {
    name: `fixed-${digits}`,
    isTime: false,
    exact: (sql) => sql,
    toTicks: (printed) => parseFixed(printed, digits),
    display: (ticks) => `'${printFixed(ticks, digits)}'`,
    ...comparedWith((ticks) => printFixed(ticks, digits)),
  };
}

/** A double's bits, read as an integer, order as its magnitude does. */
const doubleLiteral = (ticks: bigint): string => {
  const [magnitude = 0] = new Float64Array(BigInt64Array.of(ticks < 0n ? -ticks : ticks).buffer);
  return (ticks < 0n ? -magnitude : magnitude).toExponential();
};

/** `exact` must widen a single-precision value, whose shortest digits name another double. */
export function floatingPoint(exact: Scale['exact']): Scale {
  return {
    name: 'double',
    isTime: false,
    exact,
    toTicks(printed) {
      const [bits = 0n] = new BigInt64Array(Float64Array.of(Math.abs(Number(printed))).buffer);
      return Number(printed) < 0 ? -bits : bits;
    },
    display: (ticks) => `'${Number(doubleLiteral(ticks))}'`,
    ...comparedWith(doubleLiteral),
  };
}

/** Microseconds since 1970, as if the wall clock were in UTC. */
export function parseWallClock(text: string): bigint | undefined {
  const [date = '', time = ''] = text.split(/[ T]/i);
  const [year = 0, month = 1, day = 1] = date.split(/[-/]/).map(Number);
  if (year === 0) return undefined;
  const [hour = '0', minute = '0', second = '0'] = time ? time.split(':') : [];
  const midnight = new Date(0).setUTCFullYear(year, month - 1, day);
  return BigInt(midnight) * 1000n + BigInt(Number(hour) * 3600 + Number(minute) * 60) * SECOND + parseFixed(second, 6);
}

export function printWallClock(ticks: bigint): string {
  const seconds = floorDivide(ticks, SECOND);
  const text = new Date(Number(seconds) * 1000).toISOString().slice(0, 19).replace('T', ' ');
  return `${text}.${String(ticks - seconds * SECOND).padStart(6, '0')}`;
}
