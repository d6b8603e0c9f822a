import { DecantError } from '../../../../job/errors';
import type { ExportDestination } from '../../../../job/export-steps';
import { blame, parenthesise } from '../../../statements';
import type { TargetDefinition } from '../../../table-writer';
import { sha256Prefix } from '../../../work-tables';
import { ServerError } from '../../errors';
import type { Session } from '../../session';
import { quoteName, quoteText } from '../../sql';
import { showIndexes } from '../../table-facts';
import { type MySqlColumn, showColumns } from './columns';

const COUNTER = /(?<=^\).*) AUTO_INCREMENT=(\d+)/m;

export interface MySqlTable extends TargetDefinition {
  name: string;
  columns: MySqlColumn[];
  engine: string;
  /** Its CREATE TABLE, without the auto-increment counter. */
  definition: string;
}

/** `field` is the job field that names the table. */
export async function readMySqlTable(session: Session, name: string, field: string): Promise<MySqlTable> {
  const columns = await blame(field, showColumns(session, name));
  const [facts] = await session.query(
    `SELECT t.ENGINE AS engine, e.TRANSACTIONS AS transactions,
       (SELECT COUNT(*) FROM information_schema.TRIGGERS
        WHERE EVENT_OBJECT_SCHEMA = DATABASE() AND EVENT_OBJECT_TABLE = ${quoteText(name)}) AS triggers
     FROM information_schema.TABLES t JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE
     WHERE t.TABLE_SCHEMA = DATABASE() AND t.TABLE_NAME = ${quoteText(name)}`,
  );
  if (!facts) {
    const message = `${name} is a view, and Decant cannot tell whether it would roll back. Name its table in \`${field}\`.`;
    throw new DecantError('Refused', message, field);
  }
  const definition = (await showCreate(session, name)).replace(COUNTER, '');
  return {
    name,
    columns,
    engine: facts.engine as string,
    transactional: facts.transactions === 'YES',
    indexes: await showIndexes(session, quoteName(name), (type) => type !== 'FULLTEXT'),
    hasTriggers: facts.triggers !== '0',
    definition,
    digest: sha256Prefix(definition, 16),
  };
}

/** The next id that a table will hand out, or zero. information_schema would serve a cached value. */
export async function readCounter(session: Session, table: string): Promise<bigint> {
  return BigInt(COUNTER.exec(await showCreate(session, table))?.[1] ?? 0);
}

export async function hasBeforeTriggers(session: Session, table: string, events: string[]): Promise<boolean> {
  const triggers = await session.query(
    `SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = DATABASE() AND ACTION_TIMING = 'BEFORE'
     AND EVENT_MANIPULATION IN ('${events.join("', '")}') AND EVENT_OBJECT_TABLE = ${quoteText(table)}`,
  );
  return triggers.length > 0;
}

export async function hasOwnValues(
  session: Session,
  { table, where }: ExportDestination,
  column: string,
): Promise<boolean> {
  const rows = `SELECT 1 FROM ${quoteName(table as string)} WHERE ${parenthesise(where ?? 'TRUE')}`;
  const name = quoteName(column);
  const found = await session
    .query(`${rows} AND NOT (${name} <=> DEFAULT(${name})) LIMIT 1`)
    .catch((error: unknown) => {
      // It has no constant default, so every row has a value of its own.
      if (error instanceof ServerError && error.code === 'BadSql') return session.query(`${rows} LIMIT 1`);
      throw error;
    });
  return found.length > 0;
}

export async function listTablesLike(session: Session, prefix: string): Promise<string[]> {
  const rows = await session.query(
    `SELECT TABLE_NAME AS name FROM information_schema.TABLES
     WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE ${quoteText(`${prefix.replace(/[|%_]/g, '|$&')}%`)} ESCAPE '|'`,
  );
  return rows.map(({ name }) => name as string);
}

export async function hasTable(session: Session, table: string): Promise<boolean> {
  return (await listTablesLike(session, table)).some((name) => name.toLowerCase() === table.toLowerCase());
}

/** Those of the named server variables that this server has. */
export async function readVariables(session: Session, ...names: string[]): Promise<Record<string, string>> {
  const rows = await session.query(`SHOW VARIABLES WHERE Variable_name IN ('${names.join("', '")}')`);
  return Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value]));
}

async function showCreate(session: Session, table: string): Promise<string> {
  const [row] = await session.query(`SHOW CREATE TABLE ${quoteName(table)}`);
  return row?.['Create Table'] ?? '';
}
