import { afterAll, beforeAll } from 'vitest';
import { parseMySqlUrl } from '../../../../databases/mysql/jdbc-url';
import { type Session, withSession } from '../../../../databases/mysql/session';
import { createTestDatabase, type TestDatabase } from '../../../support/mysql';
import { plan as planAs } from '../../contract/imports';

export interface Source extends TestDatabase {
  isMariaDb: boolean;
}

/** A database for one test file. Its own session accepts any date. */
export function useSource(): Source {
  const source = {} as Source;
  beforeAll(async () => {
    Object.assign(source, await createTestDatabase());
    await source.query("SET sql_mode = 'ALLOW_INVALID_DATES'");
    const [row] = await source.query('SELECT VERSION() AS version');
    source.isMariaDb = row?.version.includes('MariaDB');
  });
  afterAll(() => source.drop());
  return source;
}

/** A derived table whose column `n` counts from 0. */
export function numbers(count: number): string {
  const digit = `(${Array.from({ length: 10 }, (_, d) => `SELECT ${d} AS d`).join(' UNION ALL ')})`;
  const places = Array.from(String(count - 1), (_, place) => place);
  const sum = places.map((place) => `p${place}.d * ${10 ** place}`).join(' + ');
  const from = places.map((place) => `${digit} AS p${place}`).join(', ');
  return `(SELECT ${sum} AS n FROM ${from} WHERE ${sum} < ${count}) AS numbers`;
}

export function inSession<T>(db: TestDatabase, work: (session: Session) => Promise<T>, options = {}): Promise<T> {
  return withSession({ ...parseMySqlUrl(db.url), username: 'root' }, options, new AbortController().signal, work);
}

export const plan = (db: TestDatabase, source: object, parallelism: number, split?: object) =>
  planAs({ url: db.url, username: 'root' }, source, parallelism, split);

export { idsBySplit, range, sorted } from '../../contract/imports';
