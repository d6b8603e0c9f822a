import { unescape as percentDecode } from 'node:querystring';
import type { Cast } from '../../job/import-job';
import { usageError } from '../usage-error';

export const JAVA_TYPES = new Map<string, Cast>([
  ['String', 'text'],
  ['Integer', 'int32'],
  ['Long', 'int64'],
  ['Float', 'float'],
  ['Double', 'double'],
  ['Boolean', 'boolean'],
  ['java.math.BigDecimal', 'decimal'],
  ['java.sql.Date', 'date'],
  ['java.sql.Time', 'time'],
  ['java.sql.Timestamp', 'datetime'],
]);

/** Reads the value of --map-column-java. */
export function parseColumnTypes(list: string): Record<string, Cast> {
  const entries = list.split(',').filter((entry) => entry.trim() !== '');
  return Object.fromEntries(entries.map(parseEntry));
}

function parseEntry(entry: string): [string, Cast] {
  const [column, type, ...more] = entry.split('=').map((side) => percentDecode(side.trim().replaceAll('+', ' ')));
  if (!column || !type || more.length > 0) {
    throw usageError('--map-column-java needs a list such as id=Long,price=String.');
  }
  const cast = JAVA_TYPES.get(type);
  if (cast) return [column, cast];
  throw usageError(`--map-column-java cannot map ${column} to ${type}. Use ${[...JAVA_TYPES.keys()].join(', ')}.`);
}
