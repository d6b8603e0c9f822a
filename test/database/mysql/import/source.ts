import { afterAll, beforeAll } from 'vitest';
import { connectionOf } from '../../../../databases/mysql/driver';
import { parseMySqlUrl } from '../../../../databases/mysql/jdbc-url';
import { type Session, withSession } from '../../../../databases/mysql/session';
import { statementFor } from '../../../../databases/statements';
import { parseImportJob } from '../../../../job/import-job';
import { probeSource } from '../../../../transfer/source/probe-source';
import { planSplits } from '../../../../transfer/splits/plan-splits';
import { createTestDatabase, type TestDatabase } from '../../../support/mysql';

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

/** Plans a job, and gives each split's statement. */
export function plan(db: TestDatabase, source: object, parallelism: number, split: object = {}) {
  const destination = { dir: '/unused' };
  const job = parseImportJob({ source: { database: db.url, ...source }, destination, parallelism, split });
  const work = async (session: Session) => {
    const probe = await probeSource(connectionOf(session), job.source);
    const { conditions, warnings } = await planSplits(connectionOf(session), job, probe);
    return { conditions, warnings, statements: conditions.map((each) => statementFor(probe.statement, each)) };
  };
  return inSession(db, work, job.source);
}

/** The `id` column of each split, read through the driver's public API. */
export async function idsBySplit(db: TestDatabase, { statements }: { statements: string[] }): Promise<number[][]> {
  const splits = [];
  for (const sql of statements) splits.push((await db.query(sql)).map(({ id }) => Number(id)));
  return splits;
}

export function sorted(splits: number[][]): number[] {
  return splits.flat().sort((a, b) => a - b);
}

export function range(from: number, to: number): number[] {
  return Array.from({ length: to - from + 1 }, (_, i) => from + i);
}
