import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { ROOT } from '../folders';
import type { Column } from './table';

const { hostname, port } = new URL((process.env.POSTGRES_URL as string).replace('jdbc:', ''));

/** As DuckDB reads the table `item`. */
export const ITEM_COLUMNS: Column[] = Object.entries({
  id: 'BIGINT',
  merchant_id: 'INT',
  name: 'TEXT',
  slogan: 'TEXT',
  state: 'INT',
  min_price: 'DECIMAL(12,2)',
  max_price: 'DECIMAL(12,2)',
  score: 'DOUBLE',
  start_date: 'DATE',
  create_time: 'TIMESTAMP',
  modify_time: 'TIMESTAMP',
}).map(([name, type]) => ({ name, type }));

/** One of the benchmark's databases on PostgreSQL, which are kept for later runs. */
export class PostgresDatabase {
  readonly uri: string;
  readonly url: string;

  constructor(name: string) {
    this.uri = `postgresql://postgres@${hostname}:${port}/${name}`;
    this.url = `jdbc:postgresql://${hostname}:${port}/${name}`;
  }

  /** The command line of `psql`. */
  client(...flags: string[]): string[] {
    const quiet = ['--no-psqlrc', '--quiet', '--tuples-only', '--no-align', '--set=ON_ERROR_STOP=1'];
    return [`${process.env.POSTGRES_PROGRAMS}/psql`, ...quiet, ...flags, this.uri];
  }

  /** Each is a transaction of its own. */
  sql(...statements: string[]): string {
    return this.run(...statements.map((statement) => `--command=${statement}`));
  }

  run(...flags: string[]): string {
    const [program, ...args] = this.client(...flags);
    return execFileSync(program as string, args, { encoding: 'utf8' }).trim();
  }
}

export const POSTGRES = new PostgresDatabase('postgres');

export const postmasterId = (): number => Number.parseInt(POSTGRES.sql("SELECT pg_read_file('postmaster.pid')"), 10);

export function postgresItem(rows: number): PostgresDatabase {
  const name = `decant_bench_${rows}`;
  if (!POSTGRES.sql(`SELECT 1 FROM pg_database WHERE datname = '${name}'`)) POSTGRES.sql(`CREATE DATABASE ${name}`);
  const database = new PostgresDatabase(name);
  if (!database.sql("SELECT to_regclass('item')")) {
    console.error(`Filling ${name} on PostgreSQL.`);
    database.run(`--set=rows=${rows}`, `--file=${join(ROOT, 'scripts/sql/item.postgres.sql')}`);
  }
  return database;
}
