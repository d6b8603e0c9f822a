// Every kind of database behind one face, for the tests that must pass on each.
import { createConnection } from 'mysql2/promise';
import { afterAll, beforeAll } from 'vitest';
import { createTestDatabase } from './mysql';
import { createPostgresDatabase } from './postgres';

export type DatabaseKind = 'mysql' | 'postgres';
/** Just one where test/support/matrix.mts has put another server in its place. */
export const DATABASE_KINDS = (process.env.DECANT_TEST_DATABASE?.split(' ') ?? ['mysql', 'postgres']) as DatabaseKind[];

/** Runs standard SQL, with "names" and ||, and gives the last statement's rows as the server prints them. */
export type Query = (sql: string) => Promise<Record<string, string | null>[]>;

export interface AnyDatabase {
  kind: DatabaseKind;
  name: string;
  /** A JDBC URL without credentials. */
  url: string;
  /** An administrator, who has no password. */
  username: string;
  /** Always in the same session. */
  query: Query;
  /** Another session, which `drop` closes. */
  connect(): Promise<{ query: Query }>;
  drop(): Promise<void>;
}

export async function createDatabase(kind: DatabaseKind, url?: string): Promise<AnyDatabase> {
  if (kind === 'postgres') return { ...(await createPostgresDatabase(url)), kind, username: 'postgres' };
  const database = await createTestDatabase(url);
  const sessions: { destroy(): void }[] = [];
  async function connect() {
    const uri = database.url.replace('jdbc:mysql://', 'mysql://root@');
    const session = await createConnection({
      uri,
      multipleStatements: true,
      typeCast: (field) => field.string('utf8'),
    });
    sessions.push(session.on('error', () => undefined));
    await session.query("SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'");
    const query: Query = async (sql) => {
      const [results] = await session.query(`DO 0; ${sql}`);
      const last = (results as unknown[]).at(-1);
      return Array.isArray(last) ? last : [];
    };
    return { query };
  }
  async function drop() {
    for (const session of sessions) session.destroy();
    await database.drop();
  }
  return { ...database, ...(await connect()), kind, username: 'root', connect, drop };
}

/** A database for one file or `describe`. It is filled in before the first test. */
export function useDatabase(kind: DatabaseKind): AnyDatabase {
  const database = { kind } as AnyDatabase;
  beforeAll(async () => void Object.assign(database, await createDatabase(kind)));
  afterAll(() => database.drop());
  return database;
}

/** A derived table whose column `n` counts from 1. */
export function series(count: number): string {
  const digit = `(${Array.from({ length: 10 }, (_, d) => `SELECT ${d} AS d`).join(' UNION ALL ')})`;
  const places = Array.from(String(count - 1), (_, place) => place);
  const sum = places.map((place) => `p${place}.d * ${10 ** place}`).join(' + ');
  const from = places.map((place) => `${digit} AS p${place}`).join(', ');
  return `(SELECT 1 + ${sum} AS n FROM ${from} WHERE ${sum} < ${count}) AS series`;
}
