import type { FieldPacket } from 'mysql2';
import { DecantError } from '../../../job/errors';
import { textOf } from '../../sql-tokens';
import { allOf, blame } from '../../statements';
import { toColumn } from '../columns';
import { describe, tokeniseStatement } from '../probe';
import { canonical, findVolatile, tokenise } from '../query/tokens';
import type { Session } from '../session';
import { quoteText } from '../sql';

const FIELD = 'split.boundaryQuery';

/** Whether the query finds its bounds from the values of `key`, as `SELECT MIN(k), MAX(k) FROM t` does. */
export function readsKey(session: Session, boundaryQuery: string, key: string): boolean {
  const tokens = tokeniseStatement(session, boundaryQuery);
  const words = new Set(tokens.map((token) => canonical([token])));
  const names = tokenise(key, session.backslashEscapes).filter(({ text }) => /^[^\d'"!-/:-@]/.test(text));
  return words.has('from') && names.some((name) => words.has(canonical([name])));
}

/**
 * The condition that keeps `key` within the query's two values. They are closed bounds: people filter with them.
 *
 * Before a row is read, an update can take it beyond the highest value of now, or the table can be replaced. So where
 * the bounds come from `key` or the clock, the condition also takes what lies within them as the reader finds them.
 */
export async function readBounds(session: Session, boundaryQuery: string, key: string): Promise<string> {
  const tokens = tokeniseStatement(session, boundaryQuery);
  const sql = textOf(boundaryQuery, tokens);
  const columns = await describe(session, sql, FIELD);
  if (columns.length !== 2) throw refusal(`gives ${columns.length === 1 ? '1 column' : `${columns.length} columns`}`);

  // A union names the columns, which a derived table could not do for `SELECT 1, 1`. MariaDB allows no WITH in one.
  const named =
    tokens[0]?.word === 'WITH'
      ? `WITH decant_bounds (low, high) AS (${sql}) SELECT * FROM decant_bounds LIMIT 2`
      : `(SELECT NULL AS low, NULL AS high FROM DUAL WHERE FALSE) UNION ALL (${sql})`;
  const exact = (name: string, field: FieldPacket): string =>
    toColumn(field).kind === 'float' ? `${name} + 0e0` : name;
  const [lowField, highField] = columns as [FieldPacket, FieldPacket];
  const { rows } = await blame(
    FIELD,
    session.select(`SELECT ${exact('low', lowField)}, ${exact('high', highField)} FROM (${named}) AS bounds LIMIT 2`),
  );
  if (rows.length !== 1) throw refusal(`gives ${rows.length === 0 ? 'no row' : 'several rows'}`);

  const [low, high] = rows.flat();
  const isNull = `${key} <=> NULL`;
  const canMove = readsKey(session, boundaryQuery, key) || findVolatile(tokens) !== undefined;
  const current = (comparison: string, name: string): string[] =>
    canMove ? [`${key} ${comparison} (SELECT ${name} FROM (${named}) AS bounds LIMIT 1)`] : [];
  const [above, below] = [current('>=', 'low'), current('<=', 'high')];
  if (!low && !high) return anyOf(isNull, ...above.map((each) => `${each} AND ${below}`));
  const within = allOf(
    low ? anyOf(`${key} >= ${literal(low, lowField)}`, ...above) : undefined,
    high ? anyOf(`${key} <= ${literal(high, highField)}`, ...below) : undefined,
  );
  return low && high ? within : anyOf(within, isNull);
}

export function anyOf(...conditions: string[]): string {
  return conditions.length === 1 ? (conditions[0] as string) : `(${conditions.join(' OR ')})`;
}

function literal(value: Buffer, field: FieldPacket): string {
  const text = value.toString();
  switch (toColumn(field, false).kind) {
    case 'integer':
    case 'decimal':
    case 'year':
      return text;
    case 'float':
    case 'double':
      return /e/i.test(text) ? text : `${text}e0`;
    case 'boolean':
    case 'bits':
      return BigInt(`0x${value.toString('hex')}`).toString();
    case 'binary':
      return `X'${value.toString('hex')}'`;
    default:
      return quoteText(text);
  }
}

function refusal(problem: string): DecantError {
  const advice = 'It must give one row with the lowest and the highest split value.';
  return new DecantError('BadSql', `\`${FIELD}\` ${problem}. ${advice}`, FIELD);
}
