import type { FieldPacket } from 'mysql2';
import type { Index, Row, TableName } from '../database';
import { unlessRefused } from '../shared/statements';
import type { Session } from './session';
import { quoteName, quoteText } from './sql';

export function tableOf({ schema, orgTable }: FieldPacket): TableName | undefined {
  return schema && orgTable ? { schema, table: orgTable } : undefined;
}

export function qualify({ schema, table }: TableName): string {
  return `${quoteName(schema)}.${quoteName(table)}`;
}

export function isTable({ schema, table }: TableName): string {
  return `TABLE_SCHEMA = ${quoteText(schema)} AND TABLE_NAME = ${quoteText(table)}`;
}

export async function readIndexes(session: Session, table: TableName): Promise<Index[]> {
  return (await unlessRefused(showIndexes(session, qualify(table), (type) => type === 'BTREE'))) ?? [];
}

/** A quoted table's visible indexes, of the types that are `wanted`. */
export async function showIndexes(
  session: Session,
  table: string,
  wanted: (type: string) => boolean,
): Promise<Index[]> {
  const indexes = new Map<string, Index>();
  for (const row of await session.query(`SHOW INDEX FROM ${table}`)) {
    if (!wanted(row.Index_type as string) || row.Visible === 'NO' || row.Ignored === 'YES') continue;
    const name = row.Key_name as string;
    const columns = [...(indexes.get(name)?.columns ?? []), row.Column_name ?? ''];
    indexes.set(name, { name, columns, unique: row.Non_unique === '0', isPrimary: name === 'PRIMARY' });
  }
  return [...indexes.values()];
}

/** The optimiser's guess at the rows that a statement examines in its largest table. It reads none. */
export async function estimateRows(session: Session, sql: string): Promise<number> {
  return Math.max(0, ...(await explain(session, sql)).map(({ rows }) => Number(rows) || 0));
}

/** An account may be allowed to read a view and not to look inside it. */
export async function explain(session: Session, sql: string): Promise<Row[]> {
  return (await unlessRefused(session.query(`EXPLAIN FORMAT=TRADITIONAL ${sql}`))) ?? [];
}
