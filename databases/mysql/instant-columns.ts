// The server sends a TIMESTAMP as a wall clock, which two instants can share. Extra columns tell which is meant.
import type { FieldPacket } from 'mysql2';
import { canonical, findVolatile, splitAt, type Token, textOf } from '../sql-tokens';
import { markAsCopying } from '../statements';
import { ServerError } from './errors';
import type { Session } from './session';
import { quoteName, tokenise } from './sql';

const SET_OPERATIONS = ['UNION', 'INTERSECT', 'EXCEPT', 'MINUS'];
const SELECT_WORDS =
  /^(?:SELECT|ALL|DISTINCT|DISTINCTROW|HIGH_PRIORITY|STRAIGHT_JOIN|SQL_\w+_(?:RESULT|ROWS)|SQL_(?:NO_)?CACHE)$/;

/** Prepares `sql` with the instant of each of `timestamps` after its own columns, and gives the statement's id. */
export async function prepareWithInstants(session: Session, sql: string, timestamps: FieldPacket[]): Promise<number> {
  const prepare = async (statement: string): Promise<number> => (await session.prepare(markAsCopying(statement))).id;
  const listOf = (values: string[]): string =>
    values.map((value, i) => `, CAST(UNIX_TIMESTAMP(${value}) AS UNSIGNED) AS decant_instant_${i}`).join('');
  const tokens = tokenise(sql, session.backslashEscapes);
  const has = (...words: string[]): boolean => tokens.some(({ word, depth }) => depth === 0 && words.includes(word));

  // In the statement's own list, they leave its plan and its order as they are.
  const from = tokens.find(({ word, depth }) => word === 'FROM' && depth === 0);
  if (from && tokens[0]?.word === 'SELECT' && !has(...SET_OPERATIONS)) {
    const list = tokens.slice(
      tokens.findIndex(({ word }) => !SELECT_WORDS.test(word)),
      tokens.indexOf(from),
    );
    const values = timestamps.map((field) => sourceOf(sql, list, field));
    try {
      if (!values.some((value) => findVolatile(tokenise(value, session.backslashEscapes)))) {
        return await prepare(`${sql.slice(0, from.start)}${listOf(values)} ${sql.slice(from.start)}`);
      }
    } catch (error) {
      if (!(error instanceof ServerError) || error.retryable) throw error;
    }
  }
  // Without a LIMIT, a server may ignore a derived table's order, or work a value out anew for each use of it.
  const limit = has('LIMIT', 'FETCH') ? '' : 'LIMIT 18446744073709551615';
  const extras = listOf(timestamps.map(({ name }) => quoteName(name)));
  return prepare(`SELECT decant_rows.*${extras} FROM (${sql}\n${limit}) AS decant_rows`);
}

/** The expression behind a result column, in a form that can stand beside it in the list. */
function sourceOf(sql: string, list: Token[], { name, table }: FieldPacket): string {
  const isAlias = ({ text }: Token): boolean => text.replace(/^[`'"]|[`'"]$/g, '') === name;
  const item = splitAt(list, ({ text }) => text === ',').find(
    (tokens) => textOf(sql, tokens) === name || tokens.slice(-1).some(isAlias),
  );
  // It comes from a star.
  if (!item) return `${table ? `${quoteName(table)}.` : ''}${quoteName(name)}`;
  const before = canonical(item.slice(-2, -1));
  if (item.length === 1 || before === '.' || textOf(sql, item) === name) return textOf(sql, item);
  return textOf(sql, item.slice(0, before === 'as' ? -2 : -1));
}
