import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance, version } from '@duckdb/node-api';
import { remove } from '../folders';
import { clientText, type Reader } from './readers';
import type { Column, Table } from './table';

// A digest is the number of rows and a sum of their hashes, which no order of the rows changes.

export async function inDuckDb(statement: string): Promise<unknown[][]> {
  const instance = await DuckDBInstance.create(undefined, { autoinstall_known_extensions: 'false' });
  const connection = await instance.connect();
  try {
    await connection.run("SET TimeZone = 'UTC'");
    return (await connection.runAndReadAll(statement)).getRows();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

/** DuckDB reads the files, and shares no code with Decant's writers. */
export async function digestFiles(dir: string, reader: Reader, columns: Column[]): Promise<string> {
  const names = columns.map(({ name }) => name);
  const rows = await inDuckDb(`SELECT count(*), sum(hash(${names})) FROM (${reader(dir, columns)})`);
  return rows.flat().join(' rows, hash ');
}

export function compare(found: string, expected: string): void {
  if (found !== expected) throw new Error(`Found ${found}; expected ${expected}.`);
}

/** Fails unless the files in `dir` hold exactly the expected rows. */
export type FilesCheck = (dir: string, reader: Reader) => Promise<void>;

/** Expects the rows as the server itself prints them. */
export async function expectFiles(table: Table, work: string, where = 'TRUE'): Promise<FilesCheck> {
  const expected = await table.remember(`DuckDB ${version()} where ${where}`, async () => {
    const dir = mkdtempSync(join(work, 'dump-'));
    await table.database.dump(`SELECT * FROM ${table.name} WHERE ${where}`, join(dir, 'rows'));
    return digestFiles(dir, clientText, table.columns).finally(() => remove(dir));
  });
  return async (dir, reader) => compare(await digestFiles(dir, reader, table.columns), expected);
}

/** Gives a check that the table `copy` holds exactly the rows of `query`, which reads `table`, and has kept its indexes. */
export async function expectTable(table: Table, query: string, copy: string): Promise<() => void> {
  const hash = `CRC32(CONCAT_WS('|', ${table.columns.map(({ name }) => name)}))`;
  const digest = (from: string): string =>
    table.database.sql(`SELECT CONCAT(COUNT(*), ' rows, hash ', COALESCE(SUM(${hash}), 0)) FROM ${from}`);
  const expected = await table.remember(query, () => digest(`(${query}) source`));
  const definition = (): string => table.database.sql(`SHOW CREATE TABLE ${copy}`);
  const before = definition();
  return () => {
    compare(digest(copy), expected);
    compare(definition(), before);
  };
}
