import type { Comments } from '../database';
import type { Session } from './session';
import { quoteText } from './sql';

/** Of a table in the session's database. */
export async function readComments(session: Session, table: string): Promise<Comments> {
  const isTable = `TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ${quoteText(table)}`;
  const [own] = await session.query(
    `SELECT TABLE_COMMENT AS comment FROM information_schema.TABLES WHERE ${isTable} AND TABLE_TYPE <> 'VIEW'`,
  );
  const columns = await session.query(
    `SELECT LOWER(COLUMN_NAME) AS name, COLUMN_COMMENT AS comment FROM information_schema.COLUMNS WHERE ${isTable}`,
  );
  return {
    table: own?.comment ?? undefined,
    columns: new Map(columns.map(({ name, comment }) => [name as string, comment ?? ''])),
  };
}
