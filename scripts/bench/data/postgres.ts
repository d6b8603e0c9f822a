import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, remove } from '../folders';
import { compare, digestFiles, type FilesCheck } from './digests';
import { psqlCsv } from './readers';
import type { Column } from './table';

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

  constructor(name: string, port: number) {
    this.uri = `postgresql://postgres@127.0.0.1:${port}/${name}`;
    this.url = `jdbc:postgresql://127.0.0.1:${port}/${name}`;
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

export function postgresItem(rows: number, port: number): PostgresDatabase {
  const name = `decant_bench_${rows}`;
  const server = new PostgresDatabase('postgres', port);
  if (!server.sql(`SELECT 1 FROM pg_database WHERE datname = '${name}'`)) server.sql(`CREATE DATABASE ${name}`);
  const database = new PostgresDatabase(name, port);
  if (!database.sql("SELECT to_regclass('item')")) {
    console.error(`Filling ${name} on PostgreSQL.`);
    database.run(`--set=rows=${rows}`, `--file=${join(ROOT, 'scripts/sql/item.postgres.sql')}`);
  }
  return database;
}

/** Expects the rows of `item` as `psql` prints them. */
export async function expectPostgresItem(database: PostgresDatabase, work: string): Promise<FilesCheck> {
  mkdirSync(`${work}/dump`);
  database.sql(`\\copy item TO '${work}/dump/rows' (FORMAT csv)`);
  const expected = await digestFiles(`${work}/dump`, psqlCsv, ITEM_COLUMNS);
  remove(`${work}/dump`);
  return async (dir, reader) => compare(await digestFiles(dir, reader, ITEM_COLUMNS), expected);
}
