import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { Client, type QueryResult } from 'pg';
import { POSTGRES_URL } from './services';

/** The cases, if the server is of that release or a later one. */
export function sinceRelease<T>(release: number, ...cases: T[]): T[] {
  const version = String(execFileSync(`${process.env.POSTGRES_PROGRAMS}/postgres`, ['--version']));
  return Number(/\d+/.exec(version)) >= release ? cases : [];
}

export interface PostgresDatabase {
  name: string;
  /** A JDBC URL without credentials. `postgres` has no password. */
  url: string;
  /** Runs one or more statements, always in the same session, and gives the last one's rows as the server prints them. */
  query<Row = Record<string, string | null>>(sql: string, values?: unknown[]): Promise<Row[]>;
  /** Another session, perhaps at a pooler's or a standby's `port`, which `drop` closes. */
  connect(user?: string, password?: string, port?: number): Promise<Pick<PostgresDatabase, 'query'>>;
  /** A role with no rights yet, whose password is its name. `drop` removes it. */
  createRole(): Promise<string>;
  drop(): Promise<void>;
}

/** Creates an empty database, reached through `pg`'s public API and none of Decant's code. */
export async function createPostgresDatabase(url = POSTGRES_URL): Promise<PostgresDatabase> {
  const server = new URL(url.replace(/^jdbc:/, ''));
  const name = `decant_test_${randomBytes(6).toString('hex')}`;
  const clients: Client[] = [];
  const roles: string[] = [];

  async function open(database: string, user = 'postgres', password = user, port = Number(server.port)) {
    const types = { getTypeParser: () => String };
    const client = new Client({ host: server.hostname, port, database, user, password, types });
    // A test may end the session on purpose. Its next query then fails.
    client.on('error', () => undefined);
    await client.connect();
    clients.push(client);
    return {
      query: async (sql: string, values?: unknown[]) =>
        ([await client.query(sql, values)].flat().at(-1) as QueryResult).rows,
    };
  }
  const closeAll = () => Promise.all(clients.splice(0).map((client) => client.end()));

  await (await open('postgres')).query(`CREATE DATABASE ${name}`);
  await closeAll();
  const { query } = await open(name);
  return {
    name,
    url: `jdbc:postgresql://${server.host}/${name}`,
    query,
    connect: (...login) => open(name, ...login),
    async createRole() {
      const role = `${name}_${roles.length}`;
      roles.push(role);
      await query(`CREATE ROLE ${role} LOGIN PASSWORD '${role}'`);
      return role;
    },
    async drop() {
      await closeAll();
      const admin = await open('postgres');
      await admin.query(`ALTER DATABASE ${name} ALLOW_CONNECTIONS false`);
      await admin.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${name}'`);
      await admin.query(`DROP DATABASE ${name}`);
      for (const role of roles) await admin.query(`DROP ROLE ${role}`);
      await closeAll();
    },
  };
}
