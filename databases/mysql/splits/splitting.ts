import type { FieldPacket } from 'mysql2';
import type { Rows, SplitKey, Splitting } from '../../splitting';
import { blame } from '../../statements';
import { toColumn } from '../columns';
import type { Session } from '../session';
import { quoteName, tokenise } from '../sql';
import { readIndexes, tableOf } from '../table-facts';
import { estimateByIndex } from './bisect-index';
import { boundLiteral, toKeyPart } from './key-part';
import { findRowKey, isInPrimaryKey, isSameColumn, steadyColumns } from './row-key';

export function mySqlSplitting(session: Session): Splitting {
  return {
    random: 'RAND(1)',
    // IS NULL would also match the zero date in a NOT NULL column.
    isNull: (sql) => `${sql} <=> NULL`,
    describeKey: (expressions, rows) => describeKey(session, expressions, rows),
    readPrimaryKey: (table) => readPrimaryKey(session, table),
    async findRowKey(key, statement) {
      const [{ written }] = key.parts;
      const [named] = await describeList(session, [written], key.from);
      const columns = await findRowKey(session, key, named, statement);
      return columns.map(({ sql, field }) => (isSameColumn(field, named) ? written : sql));
    },
    readBounds: (query) => readBounds(session, query),
    estimateSpread: (key, wanted) => estimateByIndex(session, key, wanted),
  };
}

async function describeList(session: Session, list: string[], from: string): Promise<[FieldPacket, ...FieldPacket[]]> {
  const { columns } = await blame('split.by', session.describe(`SELECT ${list.join(', ')} FROM ${from}`));
  return columns as [FieldPacket];
}

async function describeKey(session: Session, expressions: string[], rows: Rows): Promise<SplitKey> {
  const fields = await describeList(session, expressions, rows.from);
  const [field] = fields;
  const table = tableOf(field);
  const index = table && (await readIndexes(session, table)).find(({ columns }) => columns[0] === field.orgName);
  const column = toColumn(field);
  return {
    ...rows,
    parts: fields.map((each, i) => toKeyPart(expressions[i] as string, toColumn(each, false))) as SplitKey['parts'],
    field: { column, origin: table && { ...table, column: field.orgName } },
    nullable: !index?.isPrimary && column.nullable,
    isIndexed: index !== undefined || isInPrimaryKey(field),
    index: index && { table, name: index.name, column: field.orgName },
  };
}

async function readPrimaryKey(session: Session, table: string): Promise<string[] | undefined> {
  const [current] = await session.query('SELECT DATABASE() AS name');
  const indexes = await readIndexes(session, { schema: current?.name as string, table });
  const names = indexes.find(({ isPrimary }) => isPrimary)?.columns.map(quoteName);
  if (!names) return undefined;
  const fields = await describeList(session, names, quoteName(table));
  return steadyColumns(fields.map((field, i) => ({ sql: names[i] as string, field }))).map(({ sql }) => sql);
}

async function readBounds(session: Session, query: string): ReturnType<Splitting['readBounds']> {
  const columns = (await session.describe(query)).columns.map((field) => toColumn(field, false));
  // A union names the columns, which a derived table could not do for `SELECT 1, 1`. MariaDB allows no WITH in one.
  const sql =
    tokenise(query, session.backslashEscapes)[0]?.word === 'WITH'
      ? `WITH decant_bounds (low, high) AS (${query}) SELECT * FROM decant_bounds LIMIT 2`
      : `(SELECT NULL AS low, NULL AS high FROM DUAL WHERE FALSE) UNION ALL (${query})`;
  const exact = ['low', 'high'].map((name, i) => (columns[i]?.kind === 'float' ? `${name} + 0e0` : name));
  const { rows } = await session.select(`SELECT ${exact.join(', ')} FROM (${sql}) AS bounds LIMIT 2`);
  return {
    sql,
    rows: rows.map((row) => columns.map((column, i) => (row[i] ? boundLiteral(row[i], column) : undefined))),
  };
}
