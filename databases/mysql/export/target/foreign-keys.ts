import type { TableName } from '../../../database';
import type { Session } from '../../session';
import { quoteText } from '../../sql';

export interface ForeignKey {
  name: string;
  child: TableName;
  parent: TableName;
  /** Each column of the child, with the parent's that it refers to. */
  pairs: [string, string][];
  selfReferring: boolean;
}

/** The keys by which a table refers to its parents. */
export function readKeysFrom(session: Session, table: string): Promise<ForeignKey[]> {
  return readForeignKeys(session, `TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ${quoteText(table)}`);
}

/** The keys that refer to a table, from any table that the account can see. */
export function readKeysTo(session: Session, table: string): Promise<ForeignKey[]> {
  return readForeignKeys(
    session,
    `REFERENCED_TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME = ${quoteText(table)}`,
  );
}

async function readForeignKeys(session: Session, condition: string): Promise<ForeignKey[]> {
  const { rows } = await session.select(
    `SELECT CONSTRAINT_NAME, TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME,
       REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME
     FROM information_schema.KEY_COLUMN_USAGE
     WHERE ${condition} AND REFERENCED_TABLE_NAME IS NOT NULL ORDER BY ORDINAL_POSITION`,
  );
  const keys = new Map<string, ForeignKey>();
  for (const row of rows) {
    const [name = '', schema = '', table = '', column = '', toSchema = '', toTable = '', toColumn = ''] =
      row.map(String);
    const id = JSON.stringify([schema, table, name]);
    keys.set(id, {
      name,
      child: { schema, table },
      parent: { schema: toSchema, table: toTable },
      pairs: [...(keys.get(id)?.pairs ?? []), [column, toColumn]],
      selfReferring: schema === toSchema && table === toTable,
    });
  }
  return [...keys.values()];
}
