import { DecantError } from '../../../../job/errors';
import type { Key, TargetTable } from '../../../../job/export-steps';
import { blame } from '../../../statements';
import type { Session } from '../../session';
import { quoteName, quoteText } from '../../sql';
import { digest } from '../names';
import { writeExclusively } from '../transactions';
import { type DeclaredColumn, readColumns } from './columns';

const COUNTER = /(?<=^\).*) AUTO_INCREMENT=(\d+)/m;

export interface Table {
  name: string;
  columns: DeclaredColumn[];
  engine: string;
  transactional: boolean;
  /** The primary key comes first. */
  indexes: (Key & { unique: boolean })[];
  hasTriggers: boolean;
  /** Its CREATE TABLE, without the auto-increment counter. */
  definition: string;
  digest: string;
}

/** `field` is the job field that names the table. */
export async function readTable(session: Session, name: string, field: string): Promise<Table> {
  const columns = await blame(field, readColumns(session, name));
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
    indexes: await readKeys(session, name),
    hasTriggers: facts.triggers !== '0',
    definition,
    digest: digest(definition, 16),
  };
}

/** Keeps a table that takes another's place from handing out the same ids again. */
export async function carryCounter(session: Session, from: string, to: string): Promise<void> {
  // information_schema would serve a cached value.
  const read = async (table: string): Promise<bigint> =>
    BigInt(COUNTER.exec(await showCreate(session, table))?.[1] ?? 0);
  const next = await read(from);
  if (next > (await read(to))) await writeExclusively(session, `ALTER TABLE ${quoteName(to)} AUTO_INCREMENT = ${next}`);
}

/** Such a trigger may change a row beyond recognition. */
export async function hasBeforeTriggers(
  session: Session,
  { name }: TargetTable,
  ...events: string[]
): Promise<boolean> {
  const triggers = await session.query(
    `SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = DATABASE() AND ACTION_TIMING = 'BEFORE'
     AND EVENT_MANIPULATION IN ('${events.join("', '")}') AND EVENT_OBJECT_TABLE = ${quoteText(name)}`,
  );
  return triggers.length > 0;
}

export async function countRows(session: Session, table: string): Promise<number> {
  const [row] = await session.query(`SELECT COUNT(*) AS n FROM ${quoteName(table)}`);
  return Number(row?.n);
}

export async function listTables(session: Session, prefix: string): Promise<string[]> {
  const rows = await session.query(
    `SELECT TABLE_NAME AS name FROM information_schema.TABLES
     WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE ${quoteText(`${prefix.replace(/[|%_]/g, '|$&')}%`)} ESCAPE '|'`,
  );
  return rows.map(({ name }) => name as string);
}

export async function tableExists(session: Session, table: string): Promise<boolean> {
  return (await listTables(session, table)).some((name) => name.toLowerCase() === table.toLowerCase());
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

async function readKeys(session: Session, table: string): Promise<Table['indexes']> {
  const keys = new Map<string, Table['indexes'][number]>();
  for (const row of await session.query(`SHOW INDEX FROM ${quoteName(table)}`)) {
    if (row.Index_type === 'FULLTEXT' || row.Visible === 'NO' || row.Ignored === 'YES') continue;
    const name = row.Key_name as string;
    const columns = [...(keys.get(name)?.columns ?? []), row.Column_name ?? ''];
    keys.set(name, { name, columns, unique: row.Non_unique === '0' });
  }
  return [...keys.values()];
}
