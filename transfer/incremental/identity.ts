import type { FieldPacket } from 'mysql2';
import type { Index } from '../../databases/database';
import { toColumn } from '../../databases/mysql/columns';
import { describe, tableOf } from '../../databases/mysql/probe';
import { findVolatile, tokenise } from '../../databases/mysql/query/tokens';
import type { Session } from '../../databases/mysql/session';
import { isInPrimaryKey } from '../../databases/mysql/splits/row-key';
import { quoteName, quoteText } from '../../databases/mysql/sql';
import { readIndexes } from '../../databases/mysql/table-facts';
import { splitAt } from '../../databases/sql-tokens';
import { allOf, statementFor } from '../../databases/statements';
import type { Column } from '../../job/columns';
import { type Cursor, ROW_DIGEST_BYTES } from '../../job/cursor';
import { unless } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { Probe } from '../../job/import-steps';
import type { CheckedRows } from './checked-rows';

const ROWS_TO_TEST = 10_000;
/** Fewer rows than this can all have different numbers by chance. */
const ROWS_TO_TRUST = 100;

type Scales = NonNullable<Cursor['scales']>;

const primaryOf = (indexes: Index[]): string[] | undefined => indexes.find(({ name }) => name === 'PRIMARY')?.columns;

export function holdsPrimaryKey({ indexes }: CheckedRows, names: string[]): boolean {
  const held = names.map((name) => name.toLowerCase());
  return primaryOf(indexes)?.every((column) => held.includes(column.toLowerCase())) ?? false;
}

function describeColumns(session: Session, { from }: CheckedRows, names: string[]): Promise<FieldPacket[]> {
  return describe(session, `SELECT ${names.map(quoteName).join(', ')} FROM ${from}`, 'incremental.column');
}

export async function hasColumns(session: Session, rows: CheckedRows, names: string[]): Promise<boolean> {
  return (await unless('NotFound', describeColumns(session, rows, names))) !== undefined;
}

export interface Identity {
  columns: string[];
  /** The imported columns that read the same each time. */
  content: string[];
  /** Whether they hold a key, and whether they hold nothing else but the check column. */
  hasKey: boolean;
  isKeyed: boolean;
}

/**
 * The columns that tell whether a row has been delivered. An appended row is known by its key, so that an update does
 * not repeat it. A modified one is known by its content too, since two updates can share a second.
 */
export async function chooseIdentity(
  session: Session,
  job: CheckedImportJob,
  probe: Probe,
  rows: CheckedRows,
): Promise<Identity> {
  const { query, table } = job.source;
  const definition = query ?? (rows.indexes.length === 0 ? await viewDefinition(session, table as string) : undefined);
  const fields = await describe(session, statementFor(probe.statement), 'source.query');
  const content = fields
    .filter((field) => !definition || isRepeatable(session, definition, field))
    .map(({ name }) => name);
  const appends = job.incremental?.mode === 'append';
  const declared = query === undefined ? primaryOf(rows.indexes) : await resultKey(session, fields);
  const key = declared ?? (appends ? await apparentKey(session, rows, fields, definition !== undefined) : undefined);
  const isKeyed = key !== undefined && appends;
  const columns = [...new Set([rows.field.name, ...(key ?? []), ...(isKeyed ? [] : content)])];
  return { columns, content, hasKey: key !== undefined, isKeyed };
}

/** Undefined for a table, and empty for an account that lacks SHOW VIEW. */
async function viewDefinition(session: Session, name: string): Promise<string | undefined> {
  const [view] = await session.query(
    `SELECT VIEW_DEFINITION AS body FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ${quoteText(name)}`,
  );
  return view && (view.body ?? '');
}

/** The primary keys of all the tables that give the result a column, if the result holds them all. */
async function resultKey(session: Session, fields: FieldPacket[]): Promise<string[] | undefined> {
  const stored = fields.filter((field) => tableOf(field));
  const key: string[] = [];
  for (const alias of new Set(stored.map(({ table }) => table))) {
    const own = stored.filter(({ table }) => table === alias);
    const table = tableOf(own[0] as FieldPacket);
    const names = primaryOf(table ? await readIndexes(session, table) : [])?.map(
      (column) => own.find(({ orgName }) => orgName === column)?.name,
    );
    if (!names || names.includes(undefined)) return undefined;
    key.push(...(names as string[]));
  }
  return key.length > 0 ? key : undefined;
}

/**
 * The columns that the server marks as of a primary key, even in a view or a join, if they tell the newest rows apart.
 * A UNION or a GROUP BY hides those marks, so there an integer check column is tried.
 */
async function apparentKey(
  session: Session,
  { from, filter, column, field, scale }: CheckedRows,
  fields: FieldPacket[],
  isDerived: boolean,
): Promise<string[] | undefined> {
  const marked = fields.filter(isInPrimaryKey).map(({ name }) => name);
  const key = marked.length === 0 && isDerived && scale.name === 'fixed-0' ? [field.name] : marked;
  if (key.length === 0) return undefined;
  const names = key.map(quoteName);
  const [counts] = await session.query(
    `SELECT COUNT(*) AS n, COUNT(DISTINCT ${names}) AS different FROM (
       SELECT ${names} FROM ${from} WHERE ${allOf(filter)} ORDER BY ${column} DESC LIMIT ${ROWS_TO_TEST}
     ) AS newest_keys`,
  );
  const isEnough = key === marked || Number(counts?.n) >= ROWS_TO_TRUST;
  return isEnough && counts?.n === counts?.different ? key : undefined;
}

/** False for a column such as `NOW() AS loaded_at`, which would make each row look new each time. */
function isRepeatable(session: Session, query: string, field: FieldPacket): boolean {
  const tokens = tokenise(query, session.backslashEscapes);
  if (findVolatile(tokenise(field.name, session.backslashEscapes))) return false;
  const name = field.name.toLowerCase();
  return !tokens.some((alias, at) => {
    if (alias.text.replace(/^[`'"]|[`'"]$/g, '').toLowerCase() !== name) return false;
    if (![',', 'FROM'].includes(tokens[at + 1]?.word ?? '')) return false;
    const select = tokens.findLastIndex(({ word, depth }, i) => i < at && word === 'SELECT' && depth === alias.depth);
    const item = splitAt(tokens.slice(select, at), ({ text }) => text === ',').at(-1) ?? [];
    return findVolatile(item) !== undefined;
  });
}

/** The digits after the point, of the columns that are printed with a fixed number of them. */
export function scalesOf(columns: Column[]): Scales {
  const fixed = columns.filter(({ kind, scale }) => kind === 'integer' || (kind !== 'float' && scale !== undefined));
  return Object.fromEntries(fixed.map(({ name, scale = 0 }) => [name, scale]));
}

/** The scales that the cursor has, and today's for the other columns. */
export async function keepScales(
  session: Session,
  rows: CheckedRows,
  identity: string[],
  cursor?: Cursor,
): Promise<Scales> {
  const fields = await describeColumns(session, rows, identity);
  return { ...scalesOf(fields.map((field) => toColumn(field, false))), ...cursor?.scales };
}

/** SQL for a row's digest. Stored digests depend on every character of it. */
export async function digestSql(
  session: Session,
  rows: CheckedRows,
  identity: string[],
  scales: Scales,
): Promise<string> {
  const names = identity.map(quoteName);
  const fields = await describeColumns(session, rows, identity);
  const now = scalesOf(fields.map((field) => toColumn(field, false)));
  const parts = fields.map((field, i) => {
    const text = `CAST(${exactText(names[i] as string, field)} AS BINARY)`;
    return `IFNULL(${withoutNewZeros(text, scales[field.name], now[field.name])}, 'N')`;
  });
  return `UNHEX(LEFT(SHA2(CONCAT_WS(',', ${parts.join(', ')}), 256), ${ROW_DIGEST_BYTES * 2}))`;
}

/** Widening a column pads its values with zeros, and the rows would otherwise all look new. */
function withoutNewZeros(text: string, before?: number, now?: number): string {
  if (before === undefined || now === undefined || now <= before) return text;
  const zeros = `${before === 0 ? '.' : ''}${'0'.repeat(now - before)}`;
  return `IF(RIGHT(${text}, ${zeros.length}) = '${zeros}', LEFT(${text}, LENGTH(${text}) - ${zeros.length}), ${text})`;
}

/** Short, free of commas, and the same in any time zone. */
function exactText(column: string, field: FieldPacket): string {
  const { kind, sourceType } = toColumn(field, false);
  if (kind === 'text' || kind === 'binary') return `SHA2(CAST(${column} AS BINARY), 256)`;
  if (kind === 'timestamp') return `UNIX_TIMESTAMP(${column})`;
  if (kind === 'float') return `${column} + 0e0`;
  return sourceType.startsWith('bit') ? `${column} + 0` : column;
}
