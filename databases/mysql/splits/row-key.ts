// Finds the primary key that identifies the rows of a table, a view or a join.
import type { FieldPacket } from 'mysql2';
import type { Rows } from '../../splitting';
import { allOf, unlessRefused } from '../../statements';
import { hasFlag } from '../columns';
import type { Session } from '../session';
import { quoteName, tokenise } from '../sql';
import { explain, readIndexes, tableOf } from '../table-facts';
import { FieldFlag } from '../wire/protocol';

/** A join that repeats a table's rows mostly does so among the first of them, which saves reading the rest. */
const ROWS_TO_TEST = 10_000;

interface KeyColumn {
  sql: string;
  field: FieldPacket;
}

/** The server marks a key's column even through a view. On the optional side of an outer join, it can be NULL. */
export function isInPrimaryKey(field: FieldPacket): boolean {
  return hasFlag(field, FieldFlag.primaryKey) && hasFlag(field, FieldFlag.notNull);
}

/** By `name`, since two columns of a view can have the same `orgName`. */
export function isSameColumn(a: FieldPacket, b: FieldPacket): boolean {
  return a.table === b.table && a.name.toLowerCase() === b.name.toLowerCase();
}

/** Leaves out a time that is in the key only for partitioning: one set by each update, or one after a row's number. */
export function steadyColumns(key: KeyColumn[]): KeyColumn[] {
  const number = key.findIndex(({ field }) => hasFlag(field, FieldFlag.autoIncrement));
  return key.slice(0, number + 1 || undefined).filter(({ field }) => !hasFlag(field, FieldFlag.setOnUpdate));
}

/**
 * The primary key that identifies the rows, or nothing. In a join it is that of a table whose rows do not repeat: the
 * orders' and not the customers', since an order can pass to another customer. The table of `named` is tried first.
 */
export async function findRowKey(session: Session, rows: Rows, named: FieldPacket, sql: string): Promise<KeyColumn[]> {
  // An account may be allowed only some of the columns.
  const all = await describeIfAccepted(session, `SELECT * FROM ${rows.from}`);
  const fields = all ?? [named, ...(await session.describe(sql)).columns];
  const isOneTable = !tokenise(rows.from, session.backslashEscapes).some(({ word }) => /^(?:[,(]|\w*JOIN)$/.test(word));

  const aliases = new Set([named, ...fields].map(({ table }) => table).filter(Boolean));
  for (const alias of aliases) {
    const own = fields.filter(({ table }) => table === alias);
    const table = own[0] && tableOf(own[0]);
    const primary = table && (await readIndexes(session, table)).find(({ isPrimary }) => isPrimary)?.columns;
    const columnsOf = (names: string[]): Promise<KeyColumn[] | undefined> =>
      describeKeyColumns(session, alias, names, rows);
    const declared = primary && (await columnsOf(primary));
    const isUnique = declared && (isOneTable || (await joinsOnUniqueKeys(session, alias, declared, rows)));
    if (declared && (isUnique || !(await repeats(session, declared, rows)))) return steadyColumns(declared);
    if (primary && isOneTable) break;

    // A view has no indexes, and does not say which of its tables a column comes from.
    const names = new Set(own.filter(isInPrimaryKey).map(({ name, orgName }) => (all ? name : orgName)));
    const marked = await columnsOf([...names]);
    if (!marked || (await repeats(session, marked, rows))) continue;
    return steadyColumns(await fewestColumns(session, marked, named, rows));
  }
  return [];
}

/** Drops the columns that the rows can be told apart without, such as the customer's key beside the order's. */
async function fewestColumns(session: Session, key: KeyColumn[], named: FieldPacket, rows: Rows): Promise<KeyColumn[]> {
  const isNamed = ({ field }: KeyColumn): number => Number(isSameColumn(field, named));
  let kept = key;
  for (const column of key.toSorted((a, b) => isNamed(a) - isNamed(b))) {
    const others = kept.filter((each) => each !== column);
    if (others.length > 0 && !(await repeats(session, others, rows))) kept = others;
  }
  return kept;
}

async function describeKeyColumns(
  session: Session,
  alias: string,
  names: string[],
  { from }: Rows,
): Promise<KeyColumn[] | undefined> {
  if (names.length === 0) return undefined;
  const list = names.map((name) => `${quoteName(alias)}.${quoteName(name)}`);
  const fields = await describeIfAccepted(session, `SELECT ${list.join(', ')} FROM ${from}`);
  return fields?.every(isInPrimaryKey) ? fields.map((field, i) => ({ sql: list[i] as string, field })) : undefined;
}

async function describeIfAccepted(session: Session, sql: string): Promise<FieldPacket[] | undefined> {
  return (await unlessRefused(session.describe(sql)))?.columns;
}

/** Whether the server would find at most one row of each other table for a row of `alias`. It reads none to say so. */
async function joinsOnUniqueKeys(
  session: Session,
  alias: string,
  key: KeyColumn[],
  { from, filter }: Rows,
): Promise<boolean> {
  const order = key.map(({ sql }) => sql);
  const steps = await explain(session, `SELECT 1 FROM ${from} WHERE ${allOf(filter)} ORDER BY ${order} LIMIT 1`);
  const several = steps.filter(({ type }) => type !== 'eq_ref' && type !== 'const');
  return several.length === 1 && several[0]?.table === alias;
}

async function repeats(session: Session, key: KeyColumn[], { from, filter }: Rows): Promise<boolean> {
  const names = key.map((_, i) => `decant_key_${i}`);
  const [counts] = await session.query(
    `SELECT COUNT(*) AS n, COUNT(DISTINCT ${names}) AS different FROM (
       SELECT ${key.map(({ sql }, i) => `${sql} AS ${names[i]}`)} FROM ${from} WHERE ${allOf(filter)}
       ORDER BY ${names} LIMIT ${ROWS_TO_TEST}
     ) AS first_keys`,
  );
  if (counts?.n !== counts?.different) return true;
  if (Number(counts?.n) < ROWS_TO_TEST) return false;
  const groups = `GROUP BY ${key.map(({ sql }) => sql)} HAVING COUNT(*) > 1`;
  return (await session.query(`SELECT 1 FROM ${from} WHERE ${allOf(filter)} ${groups} LIMIT 1`)).length > 0;
}
