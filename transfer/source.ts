// An import's source: the connections to it, and the statement that selects its rows.
import type { Connection, ConnectOptions, Dialect, Login } from '../databases/database';
import { driverOf, withConnection } from '../databases/drivers';
import { PLACEHOLDER } from '../databases/shared/sql-tokens';
import { blame, describeSelect, enclose, statementFor, tokeniseOne } from '../databases/shared/statements';
import type { Column } from '../job/columns';
import { DecantError } from '../job/errors';
import type { CheckedImportJob } from '../job/import-job';
import type { Probe } from '../job/import-steps';
import type { Access, ConfiguredDatabase } from '../lake/access';
import { keptFields, maskColumns, withoutQuoted } from './personal-data';

const MAX_CONNECTS = 30;
/** Stands in where the server keeps no statistics, as for a view. */
const TYPICAL_ROW_BYTES = 200;

type Source = CheckedImportJob['source'];
type ReadOptions = ConnectOptions & Pick<Source, 'excludeColumns' | 'mask'>;
/** An import of one table, or of all. */
export type ReadingJob = { source: ReadOptions & Pick<Source, 'database'> };
type Work<T> = (connection: Connection) => Promise<T>;

export function sourceDatabase(access: Access, job: ReadingJob): ConfiguredDatabase {
  return access.database(job.source.database, 'source.database');
}

export function withSource<T>(access: Access, job: ReadingJob, signal: AbortSignal, work: Work<T>): Promise<T> {
  const database = sourceDatabase(access, job);
  return database.withConnectionSlot(signal, () => connect(database.login, job.source, signal, work));
}

async function connect<T>(login: Login, options: ReadOptions, signal: AbortSignal, work: Work<T>): Promise<T> {
  try {
    return await withConnection(login, options, signal, work);
  } catch (error) {
    // A fault in the source's own SQL is found before any row is read, and quotes only that SQL.
    if (error instanceof DecantError && error.code === 'BadSql' && !error.field?.startsWith('source.'))
      error.message = withoutQuoted(options, error.message);
    throw error;
  }
}

/**
 * Behind a load balancer or a list of hosts, each connection may reach another replica, and no two hold quite the same
 * rows. So this connects again until it reaches `server`. If it never does, it takes any.
 */
export async function withConnectionTo<T>(
  server: number | undefined,
  login: Login,
  options: ReadOptions,
  signal: AbortSignal,
  work: Work<T>,
): Promise<T> {
  const hosts = server === undefined ? [] : await listHosts(login);
  for (let connects = 1; hosts.length > 0 && connects < MAX_CONNECTS; connects++) {
    const host = hosts.shift() as Login;
    let isFound = false;
    try {
      const result = await connect(host, options, signal, async (connection) => {
        isFound = (await connection.identifyServer()) === server;
        return isFound ? work(connection) : undefined;
      });
      if (isFound) return result as T;
      hosts.push(host);
    } catch (error) {
      if (isFound || !hasSeveralHosts(login)) throw error;
    }
  }
  return connect(login, options, signal, work);
}

export function hasSeveralHosts({ otherHosts = [], isSrv }: Login): boolean {
  return otherHosts.length > 0 || isSrv === true;
}

async function listHosts(login: Login): Promise<Login[]> {
  const { otherHosts = [], ...first } = login;
  if (!hasSeveralHosts(login)) return [first];
  return driverOf(login).listLiveHosts?.(login) ?? [first, ...otherHosts.map((address) => ({ ...first, ...address }))];
}

/** Checks a job's SQL on the server and learns its columns, without running it. A table's list may end in an `added` expression. */
export async function probeSource(connection: Connection, source: Source, added?: string): Promise<Probe> {
  const { query } = source;
  const statement =
    query === undefined ? await tableStatement(connection, source, added) : queryStatement(connection.dialect, query);
  const sql = statementFor(statement);
  const fields = await describeSelect(connection, sql, query === undefined ? 'source.where' : 'source.query');
  const columns = maskColumns(
    connection,
    source,
    fields.map(({ column }) => column),
  );
  const { quoteName, tokenise } = connection.dialect;
  refuseDuplicates(columns, source, tokenise(quoteName('A'))[0]?.spelling === 'A');
  const { rows, rowBytes } = await connection.catalog.estimate(sql, fields.find(({ origin }) => origin)?.origin);
  return {
    statement,
    columns,
    estimatedRows: rows,
    estimatedRowBytes: rowBytes ?? TYPICAL_ROW_BYTES,
    server: await connection.identifyServer(),
  };
}

/** For `probeSource`: the column that a mirror with soft deletes adds, which is NULL in every row of the source. */
export function deletionColumn({ dialect }: Connection, { incremental }: CheckedImportJob): string | undefined {
  const name = incremental?.softDelete;
  return name && dialect.nullTime && `${dialect.nullTime} AS ${dialect.quoteName(name)}`;
}

export function tableFilter(dialect: Dialect, { where }: Source): string | undefined {
  return where === undefined ? undefined : enclose(dialect, where, 'source.where');
}

async function tableStatement(connection: Connection, source: Source, added?: string): Promise<string[]> {
  const { dialect, catalog } = connection;
  const table = dialect.quoteTable(source.table as string);
  await describeSelect(connection, `SELECT 1 FROM ${table}`, 'source.table');
  const field = source.columns ? 'source.columns' : 'source.table';
  // Hidden columns come last, so that the others keep the places that Sqoop gives them.
  const readHidden = async (): Promise<string[]> => (await catalog.readHiddenColumns?.(source.table as string)) ?? [];
  const named =
    source.columns && ((await catalog.nameColumns?.(source.table as string, source.columns)) ?? source.columns);
  const list = named?.map(dialect.quoteName) ?? ['*', ...(await blame(field, readHidden())).map(dialect.quoteName)];
  // Named one by one, so that a column added during the run cannot reach some splits and miss others.
  const fields = await describeSelect(connection, `SELECT ${list} FROM ${table}`, field);
  const names = keptFields(fields, source).map(({ column, selectAs }) => selectAs ?? dialect.quoteName(column.name));
  const filter = tableFilter(dialect, source);
  return [`SELECT ${names.concat(added ?? []).join(', ')} FROM ${table} WHERE ${filter ? `${filter} AND ` : ''}`, ''];
}

function queryStatement(dialect: Dialect, query: string): string[] {
  const tokens = tokeniseOne(dialect, query, 'source.query');
  const places = tokens.filter(({ text }) => text === PLACEHOLDER);
  if (places.length === 0) {
    const message = `\`source.query\` has ${PLACEHOLDER} only inside quotes or a comment. Put it in the WHERE clause.`;
    throw new DecantError('InvalidJob', message, 'source.query');
  }
  const starts = [0, ...places.map(({ end }) => end)];
  return starts.map((start, i) => query.slice(start, places[i]?.start ?? tokens.at(-1)?.end));
}

export function refuseDuplicates(columns: Column[], { query }: Source, keepsCase: boolean): void {
  const names = columns.map(({ name }) => (keepsCase ? name : name.toLowerCase()));
  const twin = columns.find((_, index) => names.indexOf(names[index] as string) < index);
  if (!twin) return;
  const field = query === undefined ? 'source.columns' : 'source.query';
  const message = `\`${field}\` gives two columns named ${twin.name}. Rename one with AS, or leave it out.`;
  throw new DecantError('InvalidJob', message, field);
}
