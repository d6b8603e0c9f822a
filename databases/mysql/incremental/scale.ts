import type { Column } from '../../../job/columns';
import { DecantError } from '../../../job/errors';

/**
 * Maps a check column's values to ticks: whole numbers in the same order, with none in between. Cursors are kept in
 * ticks, so that they are exact and one piece of arithmetic serves every type.
 */
export interface Scale {
  /** Stored with a cursor, whose ticks mean nothing on another scale. */
  name: string;
  isTime: boolean;
  /** SQL that prints a value, or a literal of the column's kind, for `toTicks`. */
  exact(sql: string): string;
  /** SQL for a number that grows with the value, by which rows can be grouped. */
  numeric(sql: string): string;
  /** Rounds down. Undefined for the zero date. */
  toTicks(printed: string): bigint | undefined;
  /** SQL for the value as people write it. */
  display(ticks: bigint): string;
  above(column: string, ticks: bigint): string;
  atMost(column: string, ticks: bigint): string;
}

export const SECOND = 1_000_000n;
export const DAY = 86_400n * SECOND;

export function scaleOf({ name, kind, scale = 0, sourceType }: Column): Scale {
  switch (kind) {
    case 'integer':
    case 'year':
    case 'decimal':
      return fixedPoint(scale);
    case 'float':
    case 'double':
      return floatingPoint;
    case 'date':
    case 'datetime':
      return wallClock(kind);
    case 'timestamp':
      return instant;
    default:
      throw new DecantError(
        'InvalidJob',
        `\`incremental.column\` must be a number, a date or a timestamp, and ${name} is ${sourceType}.`,
        'incremental.column',
      );
  }
}

function comparedWith(literal: (ticks: bigint) => string): Pick<Scale, 'above' | 'atMost'> {
  return {
    above: (column, ticks) => `${column} > ${literal(ticks)}`,
    atMost: (column, ticks) => `${column} <= ${literal(ticks)}`,
  };
}

export function floorDivide(value: bigint, by: bigint): bigint {
  return (value - (((value % by) + by) % by)) / by;
}

function parseFixed(text: string, digits: number): bigint {
  const [, whole = '', fraction = '', exponent = '0'] = /^([+-]?\d+)\.?(\d*)(?:e([+-]?\d{1,3}))?/i.exec(text) ?? [];
  const shift = digits + Number(exponent) - fraction.length;
  const value = BigInt(whole + fraction);
  return shift >= 0 ? value * 10n ** BigInt(shift) : floorDivide(value, 10n ** BigInt(-shift));
}

function printFixed(ticks: bigint, digits: number): string {
  if (digits === 0) return String(ticks);
  const text = String(ticks < 0n ? -ticks : ticks).padStart(digits + 1, '0');
  return `${ticks < 0n ? '-' : ''}${text.slice(0, -digits)}.${text.slice(-digits)}`;
}

function fixedPoint(digits: number): Scale {
  return {
    name: `fixed-${digits}`,
    isTime: false,
    exact: (sql) => sql,
    numeric: (sql) => sql,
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

const floatingPoint: Scale = {
  name: 'double',
  isTime: false,
  exact: (sql) => `${sql} + 0e0`,
  numeric: (sql) => sql,
  toTicks(printed) {
    const [bits = 0n] = new BigInt64Array(Float64Array.of(Math.abs(Number(printed))).buffer);
    return Number(printed) < 0 ? -bits : bits;
  },
  display: (ticks) => `'${Number(doubleLiteral(ticks))}'`,
  ...comparedWith(doubleLiteral),
};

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

function wallClock(kind: 'date' | 'datetime'): Scale {
  const length = kind === 'date' ? 10 : undefined;
  // Against a DATE, some plans round a time of day up and others down, so the literal is a date too.
  const literal = (ticks: bigint): string =>
    `${kind === 'date' ? 'DATE' : 'TIMESTAMP'}'${printWallClock(ticks).slice(0, length)}'`;
  return {
    name: kind,
    isTime: true,
    exact: (sql) => sql,
    numeric: (sql) => `TO_SECONDS(${sql})`,
    toTicks: parseWallClock,
    display: literal,
    ...comparedWith(literal),
  };
}

/** More than any change of the clocks. */
const MARGIN = 3n * 3600n * SECOND;
const LAST_32_BIT_INSTANT = (2n ** 31n - 1n) * SECOND;

/**
 * A wall clock cannot name an instant in the hour that repeats. So the exact test is on Unix time, and a looser one
 * on the wall clock lets the server use an index.
 */
function compareInstant(column: string, operator: string, ticks: bigint, loose: bigint): string {
  const exact = `UNIX_TIMESTAMP(${column}) ${operator} ${printFixed(ticks, 6)}`;
  if (loose <= 0n || loose >= LAST_32_BIT_INSTANT) return exact;
  return `${column} ${operator} FROM_UNIXTIME(${loose / SECOND}) AND ${exact}`;
}

const instant: Scale = {
  name: 'timestamp',
  isTime: true,
  exact: (sql) => `UNIX_TIMESTAMP(${sql})`,
  numeric: (sql) => `UNIX_TIMESTAMP(${sql})`,
  toTicks: (printed) => parseFixed(printed, 6) || undefined,
  display: (ticks) => `FROM_UNIXTIME(${printFixed(ticks, 6)})`,
  above: (column, ticks) => compareInstant(column, '>', ticks, ticks - MARGIN),
  atMost: (column, ticks) => compareInstant(column, '<=', ticks, ticks + MARGIN),
};
