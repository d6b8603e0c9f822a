import { DecantError } from '../../job/errors';
import type { Row, TableSize } from '../database';
import type { Session } from './session';

export async function listDatabases(session: Session): Promise<string[]> {
  const rows = await session.query('SELECT SCHEMA_NAME AS name FROM information_schema.SCHEMATA');
  return rows.map(({ name }) => name as string).sort();
}

/** The tables and views of the session's database that its account can see. */
export async function listTables(session: Session): Promise<string[]> {
  return (await readTables(session, 'TABLES')).map(({ name }) => name as string).sort();
}

/** As `listTables`, with facts for which the server may have to open each table. */
export async function surveyTables(session: Session): Promise<TableSize[]> {
  const tables = await readTables(session, 'TABLES', ['TABLE_ROWS AS estimate', 'DATA_LENGTH AS bytes']);
  const indexes = await readTables(session, 'STATISTICS', [], "INDEX_NAME = 'PRIMARY'");
  const keyed = new Set(indexes.map(({ name }) => name));
  return tables.map(({ name, estimate, bytes }) => ({
    name: name as string,
    rows: Number(estimate),
    bytes: Number(bytes),
    canSplit: keyed.has(name),
  }));
}

async function readTables(session: Session, view: string, facts: string[] = [], condition = 'TRUE'): Promise<Row[]> {
  const [current] = await session.query('SELECT DATABASE() AS name');
  if (!current?.name) {
    const message = '`source.database` names no database. End it with one, as in jdbc:mysql://host:3306/shop.';
    throw new DecantError('InvalidJob', message, 'source.database');
  }
  return session.query(
    `SELECT ${['TABLE_NAME AS name', ...facts].join(', ')} FROM information_schema.${view}
     WHERE TABLE_SCHEMA = DATABASE() AND ${condition}`,
  );
}
