import type { FieldPacket } from 'mysql2';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { Probe } from '../../job/import-steps';
import { isStoredBit, toColumn } from './columns';
import { blame } from './errors';
import { invisibleData, readColumns } from './export/target/columns';
import { PLACEHOLDER } from './query/outline';
import { type Token, tokenise } from './query/tokens';
import { identifyServer } from './same-server';
import type { Session } from './session';
import { parenthesise, quoteName } from './sql';
import { estimateRowBytes, estimateRows, type TableName } from './table-facts';

type Source = CheckedImportJob['source'];

export function statementFor(statement: string[], condition = '1 = 1'): string {
  return statement.join(`(${condition})`);
}

/** Checks a job's SQL on the server and learns its columns, without running it. */
export async function probeSource(session: Session, source: Source, tinyIntAsBoolean?: boolean): Promise<Probe> {
  const statement =
    source.query === undefined ? await tableStatement(session, source) : queryStatement(session, source.query);
  const sql = statementFor(statement);
  const fields = await describe(session, sql, source.query === undefined ? 'source.where' : 'source.query');
  refuseDuplicates(fields, source.query === undefined ? 'source.columns' : 'source.query');
  return {
    statement,
    columns: fields.map((field) => toColumn(field, tinyIntAsBoolean)),
    estimatedRows: await estimateRows(session, sql),
    estimatedRowBytes: await estimateRowBytes(session, fields.map(tableOf).find(Boolean)),
    server: await identifyServer(session),
  };
}

export async function describe(session: Session, sql: string, field: string): Promise<FieldPacket[]> {
  const { columns, parameterCount } = await blame(field, session.describe(sql));
  if (parameterCount > 0) throw new DecantError('BadSql', `\`${field}\` has a ? where a value belongs.`, field);
  if (columns.length === 0) throw new DecantError('BadSql', `\`${field}\` must be a SELECT that returns rows.`, field);
  return columns;
}

export function tableOf({ schema, orgTable }: FieldPacket): TableName | undefined {
  return schema && orgTable ? { schema, table: orgTable } : undefined;
}

/** A statement's tokens, less the semicolons that people end it with. */
export function tokeniseStatement(session: Session, sql: string): Token[] {
  const tokens = tokenise(sql, session.backslashEscapes);
  return tokens.slice(0, tokens.findLastIndex(({ text }) => text !== ';') + 1);
}

/** Wraps a fragment of a user's SQL. One like `a) OR (b` would otherwise escape a split's range and repeat rows. */
export function enclose(session: Session, sql: string, field: string): string {
  if (tokenise(sql, session.backslashEscapes).some(({ depth }) => depth < 0)) {
    throw new DecantError('BadSql', `\`${field}\` closes a parenthesis that it did not open.`, field);
  }
  return parenthesise(sql);
}

export function tableFilter(session: Session, { where }: Source): string | undefined {
  return where === undefined ? undefined : enclose(session, where, 'source.where');
}

async function tableStatement(session: Session, source: Source): Promise<string[]> {
  const table = quoteName(source.table as string);
  await describe(session, `SELECT 1 FROM ${table}`, 'source.table');
  const field = source.columns ? 'source.columns' : 'source.table';
  const list = source.columns?.map(quoteName) ?? (await blame(field, everyColumn(session, source.table as string)));
  // Named one by one, so that a column added during the run cannot reach some splits and miss others.
  const names = (await describe(session, `SELECT ${list} FROM ${table}`, field)).map(selectItem);
  const filter = tableFilter(session, source);
  return [`SELECT ${names.join(', ')} FROM ${table} WHERE ${filter ? `${filter} AND ` : ''}`, ''];
}

/** Invisible columns come last, so that the others keep the places that Sqoop gives them. */
async function everyColumn(session: Session, table: string): Promise<string[]> {
  return ['*', ...invisibleData(await readColumns(session, table)).map(({ column }) => quoteName(column.name))];
}

/** A BIT that a view computes arrives in no certain form, and a number does. One bit cannot be mistaken. */
function selectItem(field: FieldPacket): string {
  const name = quoteName(field.name);
  return toColumn(field).kind === 'bits' && !isStoredBit(field) ? `CAST(${name} AS UNSIGNED) AS ${name}` : name;
}

function queryStatement(session: Session, query: string): string[] {
  const tokens = tokeniseStatement(session, query);
  const places = tokens.filter(({ text }) => text === PLACEHOLDER);
  if (places.length === 0) {
    const message = `\`source.query\` has ${PLACEHOLDER} only inside quotes or a comment. Put it in the WHERE clause.`;
    throw new DecantError('InvalidJob', message, 'source.query');
  }
  const starts = [0, ...places.map(({ end }) => end)];
  return starts.map((start, i) => query.slice(start, places[i]?.start ?? tokens.at(-1)?.end));
}

function refuseDuplicates(fields: FieldPacket[], field: string): void {
  const seen = new Set<string>();
  for (const { name } of fields) {
    if (seen.has(name.toLowerCase())) {
      const message = `\`${field}\` gives two columns named ${name}. Rename one with AS, or leave it out.`;
      throw new DecantError('InvalidJob', message, field);
    }
    seen.add(name.toLowerCase());
  }
}
