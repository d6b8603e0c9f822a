import type { Database } from './database';

const DUCKDB_TYPES: Record<string, string> = {
  tinyint: 'INT',
  int: 'INT',
  bigint: 'BIGINT',
  double: 'DOUBLE',
  decimal: 'DECIMAL(12,2)',
  varchar: 'TEXT',
  mediumtext: 'TEXT',
  date: 'DATE',
  datetime: 'TIMESTAMP',
  timestamp: 'TIMESTAMP',
};

export interface Column {
  name: string;
  /** As DuckDB reads it. */
  type: string;
}

/** Conditions that divide ids from 1 to `rows` evenly, for the peers that plan no splits. */
export function evenRanges(rows: number, count: number): string[] {
  const cut = (i: number): number => Math.round((rows * i) / count);
  return Array.from({ length: count }, (_, i) => `id > ${cut(i)} AND id <= ${cut(i + 1)}`);
}

/** A table with the primary key `id`. */
export class Table {
  /** By column, in their order. */
  readonly sqlTypes: Map<string, string>;
  readonly columns: Column[];

  constructor(
    readonly database: Database,
    readonly name: string,
    readonly rows: number,
  ) {
    const lines = this.describe('columns', 'column_name, data_type', 'ORDER BY ordinal_position').split('\n');
    this.sqlTypes = new Map(lines.map((line) => line.split('\t') as [string, string]));
    this.columns = [...this.sqlTypes].map(([name, type]) => ({ name, type: DUCKDB_TYPES[type] as string }));
  }

  ranges(count: number): string[] {
    return evenRanges(this.rows, count);
  }

  /** Brings the table into the server's memory if it fits, so that the first contender does not pay for that. */
  warm(): void {
    if (this.describe('tables', 'data_length < @@innodb_buffer_pool_size') === '1') {
      this.database.sql(`CHECKSUM TABLE ${this.name}`);
    }
  }

  /** Computes a digest once, and keeps it in the database until the table is made anew. */
  async remember(subject: string, compute: () => Promise<string> | string): Promise<string> {
    const made = this.describe('tables', 'create_time');
    const key = `X'${Buffer.from(`${this.name}: ${subject}`).toString('hex')}'`;
    const known = this.database.sql(`
      CREATE TABLE IF NOT EXISTS digests (subject VARBINARY(1000) PRIMARY KEY, made DATETIME, digest TEXT);
      SELECT digest FROM digests WHERE subject = ${key} AND made = '${made}'`);
    if (known) return known;
    const digest = await compute();
    this.database.sql(`REPLACE INTO digests VALUES (${key}, '${made}', '${digest}')`);
    return digest;
  }

  private describe(view: 'tables' | 'columns', fields: string, order = ''): string {
    return this.database.sql(
      `SELECT ${fields} FROM information_schema.${view} WHERE table_schema = DATABASE() AND table_name = '${this.name}' ${order}`,
    );
  }
}
