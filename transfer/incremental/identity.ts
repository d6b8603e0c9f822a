// How a run recognises the rows that earlier runs have delivered, and the source that they came from.
import type { Dialect } from '../../databases/database';
import type { RowDigest } from '../../databases/incremental';
import { findVolatile, splitAt } from '../../databases/shared/sql-tokens';
import { allOf, describeSelect, statementFor } from '../../databases/shared/statements';
import { within } from '../../databases/shared/ticks';
import type { Cursor } from '../../job/cursor';
import { DecantError, unless } from '../../job/errors';
import { replacesByKey } from '../../job/incremental';
import { type Interval, intersect } from '../../job/spans';
import { refuseExcludedKey } from '../personal-data';
import { CHECK_FIELD, type CheckedSource } from './checked-rows';
import type { StartingPoint } from './starting-point';

const ROWS_TO_TEST = 10_000;
/** Fewer rows than this can all have different numbers by chance. */
const ROWS_TO_TRUST = 100;
const SAMPLE_ROWS = 8;

interface RowIdentity {
  /** The check column, the key if there is one, and `content` unless `isKeyed`. */
  columns: string[];
  /** The imported columns that read the same each time. */
  content: string[];
  hasKey: boolean;
  isKeyed: boolean;
}

export interface DigestPlan extends RowIdentity {
  /** A row's digest as the last run made it. */
  oldDigest: RowDigest;
  /** The same for this run, which differs if the columns do, as after ADD COLUMN. */
  newDigest?: RowDigest;
  scales: Cursor['scales'];
}

export async function planDigests(rows: CheckedSource, { cursor, window }: StartingPoint): Promise<DigestPlan> {
  const identity = await chooseIdentity(rows);
  const recorded = cursor?.identity ?? identity.columns;
  if (cursor?.isKeyed && !identity.isKeyed && !replacesByKey(rows.job)) await refuseSharedKeys(rows, recorded, window);
  const oldDigest = await rows.database.digest(recorded, cursor?.scales);
  // The order of the columns is part of a digest, so the recorded order stands.
  const isSame = JSON.stringify(recorded.toSorted()) === JSON.stringify(identity.columns.toSorted());
  if (isSame) return { ...identity, columns: recorded, oldDigest, scales: oldDigest.scales };
  const next = await rows.database.digest(identity.columns, cursor?.scales);
  return { ...identity, oldDigest, newDigest: next, scales: next.scales };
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
async function chooseIdentity(rows: CheckedSource): Promise<RowIdentity> {
  const { job, probe, connection, database, indexes } = rows;
  const { query, table } = job.source;
  const definition = query ?? (indexes.length === 0 ? await database.readViewDefinition(table as string) : undefined);
  let content = probe.columns
    .map(({ name }) => name)
    .filter((name) => !definition || isRepeatable(connection.dialect, definition, name));
  const appends = job.incremental?.mode === 'append';
  let key = primaryKeyOf(rows);
  if (!key) {
    const { whole, parts, clocks, isUntraced } = await database.findKeyColumns(statementFor(probe.statement));
    content = content.filter((name) => !clocks?.includes(name));
    key = query === undefined ? undefined : whole;
    if (appends) key ??= await apparentKey(rows, parts, definition !== undefined, isUntraced);
  }
  refuseExcludedKey(job.source, key?.filter((name) => name !== rows.name) ?? []);
  const isKeyed = key !== undefined && appends;
  const columns = [...new Set([rows.name, ...(key ?? []), ...(isKeyed ? [] : content)])];
  return { columns, content, hasKey: key !== undefined, isKeyed };
}

/**
 * The columns that come from a primary key, if they tell the newest rows apart. After a UNION or a GROUP BY the server
 * names none, so there an integer check column is tried.
 */
async function apparentKey(
  rows: CheckedSource,
  parts: string[],
  isDerived: boolean,
  isUntraced = false,
): Promise<string[] | undefined> {
  const { connection, database, filter, scale } = rows;
  // Oracle's ids are often a bare NUMBER.
  const isWhole = scale.name === 'fixed-0' || (isUntraced && scale.name === 'numeric');
  const key = parts.length === 0 && isDerived && isWhole ? [rows.name] : parts;
  if (key.length === 0) return undefined;
  const names = key.map(connection.dialect.quoteName);
  const [counts] = await connection.query(
    `SELECT SUM(n) AS n, SUM(is_whole) AS different FROM (
       SELECT COUNT(*) AS n, MAX(CASE WHEN ${allOf(...names.map((name) => `${name} IS NOT NULL`))} THEN 1 END) AS is_whole
       FROM (${database.selectNewest(names, allOf(filter), ROWS_TO_TEST)}) newest
       GROUP BY ${names.map((name) => `newest.${name}`)}
     ) counted`,
  );
  // Where the driver could not have named a key, a wrong guess stops a later run, and no guess would repeat rows.
  const isEnough = key === parts || isUntraced || Number(counts?.n) >= ROWS_TO_TRUST;
  return isEnough && Number(counts?.n) === Number(counts?.different) ? key : undefined;
}

/** False for a column such as `NOW() AS loaded_at`, which would make each row look new each time. */
function isRepeatable({ tokenise }: Dialect, query: string, name: string): boolean {
  // With no alias, MySQL names a column by its SQL, and PostgreSQL by its function or `?column?`.
  if (findVolatile(tokenise(name))) return false;
  const tokens = tokenise(query);
  const isName = (text: string): boolean => text.replace(/^[`'"[]|[`'"\]]$/g, '').toLowerCase() === name.toLowerCase();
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
    `SELECT 1 AS n FROM ${rows.from} WHERE ${allOf(rows.filter, within(rows.scale, rows.column, window))}
     GROUP BY ${key.map(rows.connection.dialect.quoteName)} HAVING COUNT(*) > 1`,
    1,
  );
  if (shared.length === 0) return;
  throw new DecantError(
    'SourceChanged',
    `Earlier runs told rows apart by ${key.join(', ')}, which two rows now share, so Decant cannot tell which it has ` +
      'loaded. Give `destination.fullRefresh` to load the source again.',
  );
}

// Whether the rows that a cursor describes are the rows that the source has now. A cursor keeps a sample to tell.

type Sample = NonNullable<Cursor['sample']>;
/** `found` counts the rows that have a sampled row's check value, and `equal` those with its content. */
type Matches = { found: number; equal: number };

/** The newest rows and the oldest. In a table that is in use, the newest may all be updated before the next run. */
export async function takeSample(rows: CheckedSource, upTo: bigint, columns: string[]): Promise<Sample> {
  const { database, filter, column, scale } = rows;
  const { readSample, scales } = await database.digest(columns);
  const condition = allOf(filter, scale.atMost(column, upTo), `NOT ${database.isUnmarked(column)}`);
  const newest = await readSample(condition, 'DESC', SAMPLE_ROWS);
  const oldest = newest.length < SAMPLE_ROWS ? [] : await readSample(condition, 'ASC', SAMPLE_ROWS);
  const sampled = [...newest, ...oldest].flatMap(({ at, digest }) =>
    at === undefined || !digest ? [] : [{ at: String(at), digest }],
  );
  return { table: rows.job.source.table, columns, scales, rows: sampled };
}

async function compareSample(rows: CheckedSource, sample: Sample, ranges: Interval[]): Promise<Matches> {
  const sampled = sample.rows.map(({ at }) => ({ after: BigInt(at) - 1n, upTo: BigInt(at) }));
  const values = intersect(sampled, ranges);
  const digests = sample.rows.map(({ digest }) => digest);
  if (values.length === 0 || !(await hasColumns(rows, sample.columns))) return { found: 0, equal: 0 };
  const { countMatches } = await rows.database.digest(sample.columns, sample.scales);
  return countMatches(allOf(rows.filter, within(rows.scale, rows.column, values)), digests);
}

/** True also for a cursor that has no sample. */
export async function hasSampledRow(rows: CheckedSource, { sample, position = '0' }: Cursor): Promise<boolean> {
  return !sample || (await compareSample(rows, sample, [{ upTo: BigInt(position) }])).equal > 0;
}

/** Stops a run that would read, in `ranges`, rows that reached the destination under another address or other SQL. */
export async function refuseOverlap(rows: CheckedSource, others: Cursor[], ranges: Interval[]): Promise<void> {
  const { table } = rows.job.source;
  for (const { sample, scale, lastValue } of others) {
    if (!sample || scale !== rows.scale.name || (table && sample.table && table !== sample.table)) continue;
    if ((await compareSample(rows, sample, ranges)).equal === 0) continue;
    throw new DecantError(
      'Refused',
      "The destination already holds some of these rows, which were loaded through another server's address, filter " +
        `or query. To continue after them, give ${lastValue} as \`incremental.lastValue\`. To replace everything in ` +
        'the destination, give `destination.fullRefresh`.',
    );
  }
}

/** A rerun leaves out the ids that the destination holds. This stops it if those ids now belong to other rows. */
export async function refuseReplaced(rows: CheckedSource, { sample, position, lastValue }: Cursor): Promise<void> {
  if (!sample || sample.rows.length < SAMPLE_ROWS || position === undefined) return;
  const { found, equal } = await compareSample(rows, sample, [{ upTo: BigInt(position) }]);
  if (found < SAMPLE_ROWS || equal > 0) return;
  throw new DecantError(
    'Refused',
    `The destination has rows up to ${rows.name} ${lastValue}, but the source's rows with those values have ` +
      'all changed. If the table was emptied and filled again, load into a new destination or give ' +
      `\`destination.fullRefresh\`. If they were only updated, give ${lastValue} as \`incremental.lastValue\`.`,
  );
}

/**
 * For a table whose `highest` id is below one that has been delivered. Stops if new rows will get such ids, as they do
 * after TRUNCATE.
 */
export async function refuseReusedIds(
  rows: CheckedSource,
  { sample }: Cursor,
  highest: bigint,
  delivered: bigint,
): Promise<void> {
  const next = await rows.database.readNextId?.();
  if (next === 'hidden') {
    // The ids have started again if those of the sample now belong to other rows.
    const { found, equal } = sample ? await compareSample(rows, sample, [{ upTo: highest }]) : { found: 0, equal: 0 };
    if (found === 0 || equal > 0) return;
  } else if (next === undefined || next > delivered || next <= highest) return;
  const what =
    next === 'hidden'
      ? `ids in ${rows.from} seem to have started again`
      : `next ${rows.name} in ${rows.from} is ${next}`;
  throw new DecantError(
    'Refused',
    `The ${what}, but rows up to ${delivered} have been loaded, so new ` +
      'rows would be passed over. If the table was emptied or restored, load into a new destination from the ' +
      'beginning, or give `destination.fullRefresh`. If this server is a replica, wait until it has caught up.',
  );
}
