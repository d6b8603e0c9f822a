// The columns by which a run recognises a row that an earlier run has delivered.
import type { Dialect } from '../../databases/database';
import { findVolatile, splitAt } from '../../databases/sql-tokens';
import { allOf, describeSelect, statementFor } from '../../databases/statements';
import { within } from '../../databases/ticks';
import type { Cursor } from '../../job/cursor';
import { DecantError, unless } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { Probe } from '../../job/import-steps';
import { replacesByKey } from '../../job/incremental';
import type { Interval } from '../../job/spans';
import { CHECK_FIELD, type CheckedSource } from './checked-rows';

const ROWS_TO_TEST = 10_000;
/** Fewer rows than this can all have different numbers by chance. */
const ROWS_TO_TRUST = 100;

interface RowIdentity {
  /** The check column, the key if there is one, and `content` unless `isKeyed`. */
  columns: string[];
  /** The imported columns that read the same each time. */
  content: string[];
  hasKey: boolean;
  isKeyed: boolean;
}

export interface DigestPlan extends RowIdentity {
  /** SQL for a row's digest as the last run made it. */
  oldDigest: string;
  /** The same for this run, which differs if the columns do, as after ADD COLUMN. */
  newDigest?: string;
  scales: Cursor['scales'];
}

export async function planDigests(
  rows: CheckedSource,
  job: CheckedImportJob,
  probe: Probe,
  { cursor, window }: { cursor?: Cursor; window: Interval[] },
): Promise<DigestPlan> {
  const identity = await chooseIdentity(rows, job, probe);
  const recorded = cursor?.identity ?? identity.columns;
  if (cursor?.isKeyed && !identity.isKeyed && !replacesByKey(job)) await refuseSharedKeys(rows, recorded, window);
  const { sql: oldDigest, scales } = await rows.database.digest(recorded, cursor?.scales);
  // The order of the columns is part of a digest, so the recorded order stands.
  const isSame = JSON.stringify(recorded.toSorted()) === JSON.stringify(identity.columns.toSorted());
  if (isSame) return { ...identity, columns: recorded, oldDigest, scales };
  const next = await rows.database.digest(identity.columns, cursor?.scales);
  return { ...identity, oldDigest, newDigest: next.sql, scales: next.scales };
}

export function holdsPrimaryKey(rows: CheckedSource, names: string[]): boolean {
  const held = names.map((name) => name.toLowerCase());
  return primaryKeyOf(rows)?.every((column) => held.includes(column.toLowerCase())) ?? false;
}

export async function hasColumns({ connection, from }: CheckedSource, names: string[]): Promise<boolean> {
  const sql = `SELECT ${names.map(connection.dialect.quoteName)} FROM ${from}`;
  return (await unless('NotFound', describeSelect(connection, sql, CHECK_FIELD))) !== undefined;
}

const primaryKeyOf = ({ indexes }: CheckedSource): string[] | undefined =>
  indexes.find(({ isPrimary }) => isPrimary)?.columns;

/**
 * An appended row is known by its key, so that an update does not repeat it. A modified one is known by its content
 * too, since two updates can share a second.
 */
async function chooseIdentity(rows: CheckedSource, job: CheckedImportJob, probe: Probe): Promise<RowIdentity> {
  const { connection, database, indexes } = rows;
  const { query, table } = job.source;
  const definition = query ?? (indexes.length === 0 ? await database.readViewDefinition(table as string) : undefined);
  const content = probe.columns
    .map(({ name }) => name)
    .filter((name) => !definition || isRepeatable(connection.dialect, definition, name));
  const appends = job.incremental?.mode === 'append';
  let key = primaryKeyOf(rows);
  if (!key) {
    const { whole, parts } = await database.findKeyColumns(statementFor(probe.statement));
    key = query === undefined ? undefined : whole;
    if (appends) key ??= await apparentKey(rows, parts, definition !== undefined);
  }
  const isKeyed = key !== undefined && appends;
  const columns = [...new Set([rows.name, ...(key ?? []), ...(isKeyed ? [] : content)])];
  return { columns, content, hasKey: key !== undefined, isKeyed };
}

/**
 * The columns that come from a primary key, if they tell the newest rows apart. After a UNION or a GROUP BY the server
 * names none, so there an integer check column is tried.
 */
async function apparentKey(rows: CheckedSource, parts: string[], isDerived: boolean): Promise<string[] | undefined> {
  const { connection, from, filter, column, scale } = rows;
  const key = parts.length === 0 && isDerived && scale.name === 'fixed-0' ? [rows.name] : parts;
  if (key.length === 0) return undefined;
  const names = key.map(connection.dialect.quoteName);
  const [counts] = await connection.query(
    `SELECT SUM(n) AS n, SUM(is_whole) AS different FROM (
       SELECT COUNT(*) AS n, MAX(CASE WHEN ${allOf(...names.map((name) => `${name} IS NOT NULL`))} THEN 1 END) AS is_whole
       FROM (SELECT ${names} FROM ${from} WHERE ${allOf(filter)} ORDER BY ${column} DESC LIMIT ${ROWS_TO_TEST}) AS newest
       GROUP BY ${names.map((name) => `newest.${name}`)}
     ) AS counted`,
  );
  const isEnough = key === parts || Number(counts?.n) >= ROWS_TO_TRUST;
  return isEnough && Number(counts?.n) === Number(counts?.different) ? key : undefined;
}

/** False for a column such as `NOW() AS loaded_at`, which would make each row look new each time. */
function isRepeatable({ tokenise }: Dialect, query: string, name: string): boolean {
  // With no alias, MySQL names a column by its SQL, and PostgreSQL by its function or `?column?`.
  if (findVolatile(tokenise(name))) return false;
  const tokens = tokenise(query);
  const isName = (text: string): boolean => text.replace(/^[`'"]|[`'"]$/g, '').toLowerCase() === name.toLowerCase();
  if (name === '?column?') return !findVolatile(tokens);
  if (tokens.some(({ text, varies }) => varies && isName(text))) return false;
  return !tokens.some((alias, at) => {
    if (!isName(alias.text) || ![',', 'FROM'].includes(tokens[at + 1]?.word ?? '')) return false;
    const select = tokens.findLastIndex(({ word, depth }, i) => i < at && word === 'SELECT' && depth === alias.depth);
    const item = splitAt(tokens.slice(select, at), ({ text }) => text === ',').at(-1) ?? [];
    return findVolatile(item) !== undefined;
  });
}

/** Rows were known by a key. If two in the window now share it, nothing says which of them has been delivered. */
async function refuseSharedKeys(rows: CheckedSource, key: string[], window: Interval[]): Promise<void> {
  const shared = await rows.connection.query(
    `SELECT 1 FROM ${rows.from} WHERE ${allOf(rows.filter, within(rows.scale, rows.column, window))}
     GROUP BY ${key.map(rows.connection.dialect.quoteName)} HAVING COUNT(*) > 1 LIMIT 1`,
  );
  if (shared.length === 0) return;
  throw new DecantError(
    'SourceChanged',
    `Earlier runs told rows apart by ${key.join(', ')}, which two rows now share, so Decant cannot tell which it has ` +
      'loaded. Give `destination.fullRefresh` to load the source again.',
  );
}
