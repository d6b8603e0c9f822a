import type { FieldPacket } from 'mysql2';
import { DecantError } from '../../../job/errors';
import type { CheckedImportJob } from '../../../job/import-job';
import type { Probe } from '../../../job/import-steps';
import type { TableName } from '../../database';
import { textOf } from '../../sql-tokens';
import { blame, statementFor } from '../../statements';
import { toColumn } from '../columns';
import { describe, enclose, tableFilter, tableOf, tokeniseStatement } from '../probe';
import { expressionNamed, keepsGroupsWhole, type Outline, outlineQuery } from '../query/outline';
import { canonical, findVolatile, tokenise } from '../query/tokens';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { readIndexes } from '../table-facts';
import { type KeyPart, toKeyPart } from './key-part';
import { findRowKey, isInPrimaryKey, isSameColumn, type Rows, steadyColumns } from './row-key';

/** What a source is split by, and where its values can be read without running the job's own statement. */
export interface SplitKey extends Rows {
  parts: [KeyPart, ...KeyPart[]];
  /** Of the first part. */
  field: FieldPacket;
  nullable: boolean;
  /** Whether a query groups its rows, so that no other key would give the same result. */
  isGrouped?: boolean;
  /** An index that the first part leads. */
  index?: { table: TableName; name: string; column: string };
  warnings: string[];
}

/** Why a source has to be read as one split. */
export interface NoKey {
  obstacle: string;
}

/** The key that the job names, or else the table's primary key. */
export function findKey(session: Session, job: CheckedImportJob, probe: Probe): Promise<SplitKey | NoKey> {
  const { query } = job.source;
  return query === undefined ? findTableKey(session, job) : findQueryKey(session, query, job.split.by, probe);
}

/** A key by which no update can move a row to another split: `named` itself, or one that gives the same rows. */
export async function findSteadyKey(
  session: Session,
  { split }: CheckedImportJob,
  probe: Probe,
  named: SplitKey,
): Promise<SplitKey | NoKey> {
  if (split.by === undefined) return named;
  const columns = await findRowKey(session, named, named.field, statementFor(probe.statement));
  const [first] = columns;
  if (!first) return noRowKey("no primary key identifies the source's rows");
  if (isSameColumn(first.field, named.field)) return named;
  if (named.isGrouped) return noRowKey(`${split.by} is not the primary key of the rows that the query groups`);
  const list = columns.map(({ sql }) => sql);
  return describeKey(session, list, named);
}

function noRowKey(reason: string): NoKey {
  const advice = 'To read it in parallel, give `split.by` and `source.consistent`';
  return { obstacle: `${reason}, so an update could move a row between splits. ${advice}` };
}

async function findTableKey(session: Session, { source, split }: CheckedImportJob): Promise<SplitKey | NoKey> {
  const table = source.table as string;
  const rows = { from: quoteName(table), filter: tableFilter(session, source) };
  if (split.by !== undefined) {
    // A column's name may need quoting, as `order` does, and anything else is an expression.
    const candidates = [quoteName(split.by), enclose(session, split.by, 'split.by')];
    return describeKey(session, [await firstAccepted(session, candidates, rows.from)], rows);
  }

  const [current] = await session.query('SELECT DATABASE() AS name');
  const indexes = await readIndexes(session, { schema: current?.name as string, table });
  const primary = indexes.find(({ name }) => name === 'PRIMARY');
  if (!primary) {
    const advice = "give `split.by`: for a view its table's primary key, or any column with `source.consistent`";
    return { obstacle: `${table} has no primary key. To read it in parallel, ${advice}` };
  }
  const names = primary.columns.map(quoteName);
  const fields = await describe(session, `SELECT ${names} FROM ${rows.from}`, 'split.by');
  const steady = steadyColumns(fields.map((field, i) => ({ sql: names[i] as string, field }))).map(({ sql }) => sql);
  return steady.length > 0 ? describeKey(session, steady, rows) : noRowKey(`each update changes the key of ${table}`);
}

async function findQueryKey(
  session: Session,
  query: string,
  splitBy: string | undefined,
  probe: Probe,
): Promise<SplitKey | NoKey> {
  if (splitBy === undefined) return { obstacle: 'the query has no `split.by`' };
  const outline = outlineQuery(query, tokeniseStatement(session, query));
  const unsplittable = (why: string): NoKey => ({ obstacle: `ranges would change the query's result, as ${why}` });
  if ('obstacle' in outline) return unsplittable(outline.obstacle);

  // Only an aggregate, whatever its function is called, makes a row out of none.
  const { rows } = await blame('source.query', session.select(statementFor(probe.statement, '1 = 0')));
  if (rows.length > 0) return unsplittable('it aggregates all of its rows');

  const candidates = await spellings(session, query, outline, splitBy, probe);
  const key = await firstAccepted(session, candidates, outline.from).catch((error: unknown) => {
    const isResultColumn = candidates.length > 1 && error instanceof DecantError && !error.retryable;
    if (isResultColumn) return undefined;
    throw error;
  });
  if (key === undefined) return unsplittable(`${splitBy} is computed after its WHERE clause`);
  if (!keepsGroupsWhole(outline, tokenise(key, session.backslashEscapes).slice(1, -1))) {
    return unsplittable(`its groups span values of ${splitBy}`);
  }
  const found = await describeKey(session, [key], outline);
  return { ...found, isGrouped: outline.groupings.length > 0 };
}

/** People name a column of the result, but a WHERE clause needs the expression or the table behind it. */
async function spellings(
  session: Session,
  query: string,
  outline: Outline,
  splitBy: string,
  probe: Probe,
): Promise<string[]> {
  const name = canonical(tokenise(splitBy, session.backslashEscapes));
  const expression = expressionNamed(outline, name);
  const fields = await describe(session, statementFor(probe.statement), 'source.query');
  const field = fields.find((each) => each.name.toLowerCase() === name);
  const behind = expression
    ? textOf(query, expression)
    : field?.table && `${quoteName(field.table)}.${quoteName(name)}`;
  return [splitBy, ...(field && behind ? [behind] : [])].map((sql) => enclose(session, sql, 'split.by'));
}

async function firstAccepted(session: Session, [first, ...rest]: string[], from: string): Promise<string> {
  try {
    await describe(session, `SELECT 1 FROM ${from} WHERE ${first} IS NULL`, 'split.by');
    return first as string;
  } catch (error) {
    if (rest.length === 0 || !(error instanceof DecantError) || error.retryable) throw error;
    return firstAccepted(session, rest, from);
  }
}

async function describeKey(session: Session, expressions: string[], { from, filter }: Rows): Promise<SplitKey | NoKey> {
  const list = expressions.join(', ');
  const volatile = findVolatile(tokenise(list, session.backslashEscapes));
  if (volatile) return { obstacle: `\`split.by\` uses ${volatile}, whose value would differ from split to split` };

  const fields = await describe(session, `SELECT ${list} FROM ${from}`, 'split.by');
  const [field] = fields as [FieldPacket];
  const table = tableOf(field);
  const indexes = table ? await readIndexes(session, table) : [];
  const index = indexes.find(({ columns }) => columns[0] === field.orgName);
  return {
    parts: fields.map((each, i) => toKeyPart(expressions[i] as string, each)) as SplitKey['parts'],
    field,
    nullable: index?.name !== 'PRIMARY' && toColumn(field).nullable,
    from,
    filter,
    index: table && index && { table, name: index.name, column: field.orgName },
    warnings: index || isInPrimaryKey(field) ? [] : [noIndexWarning(field)],
  };
}

function noIndexWarning({ name, orgTable: table, orgName: column }: FieldPacket): string {
  const remedy =
    table && column
      ? ` This would help: CREATE INDEX ${quoteName(`by_${column}`.slice(0, 64))} ON ${quoteName(table)} (${quoteName(column)})`
      : '';
  return `No index starts with ${name}, so each split scans all rows.${remedy}`;
}
