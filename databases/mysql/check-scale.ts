// How each type of check column maps to ticks.
import type { Column } from '../../job/columns';
import {
  comparedWith,
  fixedPoint,
  floatingPoint,
  parseFixed,
  parseWallClock,
  printFixed,
  printWallClock,
  type Scale,
  SECOND,
} from '../ticks';

export function mySqlScale({ kind, scale = 0 }: Column): Scale | undefined {
  if (kind === 'integer' || kind === 'year' || kind === 'decimal') return fixedPoint(scale);
  if (kind === 'float' || kind === 'double') return floatingPoint((sql) => `${sql} + 0e0`);
  if (kind === 'date' || kind === 'datetime') return wallClock(kind);
  return kind === 'timestamp' ? INSTANT_SCALE : undefined;
}

/** SQL for a number that grows with the value. For a time, it counts seconds. */
export function asNumber({ name, isTime }: Scale, sql: string): string {
  return isTime ? `${name === 'timestamp' ? 'UNIX_TIMESTAMP' : 'TO_SECONDS'}(${sql})` : sql;
}

function wallClock(kind: 'date' | 'datetime'): Scale {
  const length = kind === 'date' ? 10 : undefined;
  // Against a DATE, some plans round a time of day up and others down, so the literal is a date too.
  const literal = (ticks: bigint): string =>
    `${kind === 'date' ? 'DATE' : 'TIMESTAMP'}'${printWallClock(ticks).slice(0, length)}'`;
  const comparisons = comparedWith(literal);
  return { name: kind, isTime: true, exact: (sql) => sql, toTicks: parseWallClock, display: literal, ...comparisons };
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

const INSTANT_SCALE: Scale = {
  name: 'timestamp',
  isTime: true,
  exact: (sql) => `UNIX_TIMESTAMP(${sql})`,
  toTicks: (printed) => parseFixed(printed, 6) || undefined,
  display: (ticks) => `FROM_UNIXTIME(${printFixed(ticks, 6)})`,
  above: (column, ticks) => compareInstant(column, '>', ticks, ticks - MARGIN),
  atMost: (column, ticks) => compareInstant(column, '<=', ticks, ticks + MARGIN),
};
