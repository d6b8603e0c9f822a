import type { Connection } from '../../databases/database';
import { canonical, findVolatile, textOf, withoutEndingSemicolons } from '../../databases/shared/sql-tokens';
import {
  allOf,
  blame,
  describeSelect,
  enclose,
  indexOfName,
  statementFor,
  unlessRefused,
} from '../../databases/shared/statements';
import type { Rows, SplitKey } from '../../databases/splitting';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import { findHiddenPart } from '../personal-data';
import { tableFilter } from '../source';
import { expressionNamed, keepsGroupsWhole, type Outline, outlineQuery } from './outline';

/** The rows that are to be divided. */
export interface PlannedSource extends Pick<CheckedImportJob, 'source' | 'split'> {
  connection: Connection;
  statement: string[];
  /** Narrows the job's own rows, as to the new ones of an incremental load. */
  filter?: string;
}

/** Why a source cannot be split by a key. */
export interface NoKey {
  obstacle: string;
}

/** The key that the job names, or else the table's primary key. */
export function findKey(planned: PlannedSource): Promise<SplitKey | NoKey> {
  const { query } = planned.source;
  return query === undefined ? findTableKey(planned) : findQueryKey(planned, query);
}

/**
 * Splits that share no snapshot need a key by which no update can move a row from one to another: `named` itself, or one
 * that gives the same rows. That is the primary key, since to change it is to delete one row and insert another.
 */
export async function findSteadyKey(planned: PlannedSource, named: SplitKey): Promise<SplitKey | NoKey> {
  const { connection, split, statement } = planned;
  if (await connection.splitting.missesReplace?.(named)) {
    return { obstacle: 'the account may read only some columns, which hides a replace between two splits' };
  }
  if (split.by === undefined) return named;
  const columns = await connection.splitting.findRowKey(named, statementFor(statement));
  if (columns.length === 0) return noRowKey("no primary key identifies the source's rows");
  if (columns[0] === named.parts[0].written) return named;
  if (named.isGrouped) return noRowKey(`${split.by} is not the primary key of the rows that the query groups`);
  return describeKey(connection, columns, named);
}

/** `named`, unless the server finds that its values could differ from split to split. */
export async function keepIfRepeatable(planned: PlannedSource, named: SplitKey | NoKey): Promise<SplitKey | NoKey> {
  if ('obstacle' in named) return named;
  const varying = await planned.connection.splitting.findVarying?.(named);
  return varying
    ? { obstacle: `\`split.by\` is read through ${varying}, whose result could differ from split to split` }
    : named;
}

/** For a key that the job has not named. The cuts between splits are values of it, which Temporal's history keeps. */
export async function unlessHidden(planned: PlannedSource, key: SplitKey | NoKey): Promise<SplitKey | NoKey> {
  if ('obstacle' in key) return key;
  const hidden = await findHiddenPart(planned.connection, planned.source, planned.statement, key);
  if (hidden === undefined) return key;
  const advice = 'To allow that, give it as `split.by`';
  return { obstacle: `splits would leave a few values of ${hidden} in the run's history, unmasked. ${advice}` };
}

function noRowKey(reason: string): NoKey {
  const advice = 'To read it in parallel, give `split.by` and `source.consistent`';
  return { obstacle: `${reason}, so an update could move a row between splits. ${advice}` };
}

function narrow({ from, filter }: Rows, planned: PlannedSource): Rows {
  return { from, filter: planned.filter === undefined ? filter : allOf(filter, planned.filter) };
}

async function findTableKey(planned: PlannedSource): Promise<SplitKey | NoKey> {
  const { connection, source, split } = planned;
  const { dialect, splitting } = connection;
  const table = source.table as string;
  const rows = narrow({ from: dialect.quoteTable(table), filter: tableFilter(dialect, source) }, planned);
  if (split.by !== undefined) {
    // A column's name may need quoting, as `order` does, and anything else is an expression.
    const candidates = [...(await columnNamed(connection, split.by, rows)), enclose(dialect, split.by, 'split.by')];
    return describeKey(connection, [await firstAccepted(connection, candidates, rows)], rows);
  }

  const primary = await splitting.readPrimaryKey(table);
  if (!primary) {
    const advice = "give `split.by`: for a view its table's primary key, or any column with `source.consistent`";
    return { obstacle: `${table} has no primary key. To read it in parallel, ${advice}` };
  }
  if (primary.length === 0) return noRowKey(`each update changes the key of ${table}`);
  return describeKey(connection, primary, rows);
}

async function findQueryKey(planned: PlannedSource, query: string): Promise<SplitKey | NoKey> {
  const { connection } = planned;
  const { tokenise } = connection.dialect;
  const { by } = planned.split;
  if (by === undefined) return { obstacle: 'the query has no `split.by`' };
  const outline = outlineQuery(query, withoutEndingSemicolons(tokenise(query)));
  const unsplittable = (why: string): NoKey => ({ obstacle: `ranges would change the query's result, as ${why}` });
  if ('obstacle' in outline) return unsplittable(outline.obstacle);

  // A query that gives a row even when no row matches is an aggregate, whatever its function is called.
  const rows = await blame('source.query', connection.query(statementFor(planned.statement, '1 = 0')));
  if (rows.length > 0) return unsplittable('it aggregates all of its rows');

  const behind = await behindResultColumn(planned, query, outline);
  const candidates = [by, ...behind].map((sql) => enclose(connection.dialect, sql, 'split.by'));
  const key = await firstAccepted(connection, candidates, outline).catch(async (error: unknown) => {
    if (!(error instanceof DecantError) || error.retryable) throw error;
    if (behind.length > 0) return undefined;
    const quoted = (await columnNamed(connection, by, outline)).map((name) => `(${name})`);
    return firstAccepted(connection, [...quoted, ...candidates], outline);
  });
  if (key === undefined) return unsplittable(`${by} is computed after its WHERE clause`);
  if (!keepsGroupsWhole(outline, tokenise(key).slice(1, -1))) return unsplittable(`its groups span values of ${by}`);
  const found = await describeKey(connection, [key], narrow(outline, planned));
  return { ...found, isGrouped: outline.groupings.length > 0 };
}

/** People name a column of the result, but a WHERE clause needs the expression or the table behind it. */
async function behindResultColumn(planned: PlannedSource, query: string, outline: Outline): Promise<string[]> {
  const { connection, split, statement } = planned;
  const { quoteName, tokenise } = connection.dialect;
  const fields = await describeSelect(connection, statementFor(statement), 'source.query');
  const names = fields.map(({ column }) => column.name);
  const field = fields[indexOfName(connection.dialect, names, split.by as string)];
  if (!field) return [];
  const name = quoteName(field.column.name);
  const expression = expressionNamed(outline, canonical(tokenise(name)));
  if (expression) return [textOf(query, expression)];
  // It comes from a `*`, or from one such as `o.*`.
  const stars = outline.items
    .filter((item) => item.at(-1)?.text === '*')
    .map((item) => textOf(query, item.slice(0, -1)));
  return (field.qualifier ? [`${quoteName(field.qualifier)}.`] : stars).map((prefix) => prefix + name);
}

/** The column that `written` may mean, in quotes. `*` leaves out hidden columns, and an account may not be allowed it. */
async function columnNamed(connection: Connection, written: string, { from }: Rows): Promise<string[]> {
  const all = await unlessRefused(connection.describe(`SELECT * FROM ${from}`));
  const names = all?.fields.map(({ column }) => column.name) ?? [];
  try {
    return [connection.dialect.quoteName(names[indexOfName(connection.dialect, names, written)] ?? written)];
  } catch {
    // It is too long for a name.
    return [];
  }
}

async function firstAccepted(connection: Connection, [first, ...rest]: string[], rows: Rows): Promise<string> {
  try {
    await describeSelect(connection, `SELECT 1 FROM ${rows.from} WHERE ${first} IS NULL`, 'split.by');
    return first as string;
  } catch (error) {
    if (rest.length === 0 || !(error instanceof DecantError) || error.retryable) throw error;
    return firstAccepted(connection, rest, rows);
  }
}

async function describeKey(connection: Connection, parts: string[], { from, filter }: Rows): Promise<SplitKey | NoKey> {
  const volatile = findVolatile(connection.dialect.tokenise(parts.join()));
  if (volatile) return { obstacle: `\`split.by\` uses ${volatile}, whose value would differ from split to split` };
  return connection.splitting.describeKey(parts, { from, filter });
}
