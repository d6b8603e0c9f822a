import { DecantError } from '../../job/errors';
import type { Catalog, Comments, Index, TableName, TableSize } from '../database';
import { qualifiedName, unlessRefused } from '../shared/statements';
import type { PostgresSession } from './session';
import { quoteText } from './sql';

export class PostgresCatalog implements Catalog {
  constructor(private readonly session: PostgresSession) {}

  async listDatabases(): Promise<string[]> {
    return (await this.session.query('SELECT datname FROM pg_database')).map(({ datname }) => datname as string).sort();
  }

  /** As in Sqoop: tables and partitions, and no views. */
  async listTables(): Promise<string[]> {
    const rows = await this.session.query(`SELECT relname ${await this.#tables()}`);
    return rows.map(({ relname }) => relname as string).sort();
  }

  async surveyTables(): Promise<TableSize[]> {
    const family = `WITH RECURSIVE family (member) AS (
      SELECT t.oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)`;
    const rows = await this.session.query(
      `SELECT relname, greatest(reltuples, 0)::int8 AS rows,
         (${family} SELECT sum(pg_relation_size(member)) FROM family) AS bytes,
         (${family} SELECT json_agg(c.relname) FROM family JOIN pg_class c ON c.oid = member
          WHERE c.oid <> t.oid AND c.relnamespace = t.relnamespace) AS children
       ${await this.#tables()}`,
    );
    return rows.map(({ relname, rows, bytes, children }) => ({
      name: relname as string,
      rows: Number(rows),
      bytes: Number(bytes),
      canSplit: true,
      ...(children && { children: JSON.parse(children) }),
    }));
  }

  async locate(table: string): Promise<TableName> {
    const [row] = await this.session.query(
      `SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
       WHERE pg_class.oid = ${quoteText(this.session.dialect.quoteTable(table))}::regclass`,
    );
    return { schema: row?.nspname as string, table };
  }

  async readIndexes(table: TableName): Promise<Index[]> {
    // A parent's index says nothing of the rows of the tables that inherit from it.
    const rows = await this.session.query(
      `SELECT i.relname AS name, indisunique AS "unique", indisprimary AS "primary",
         (SELECT json_agg(coalesce(attname, '') ORDER BY place)
          FROM unnest(indkey) WITH ORDINALITY k (number, place)
            LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
          WHERE place <= indnkeyatts) AS columns,
         t.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = indrelid) AS inherited
       FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_class t ON t.oid = indrelid
         JOIN pg_am am ON am.oid = i.relam
       WHERE indrelid = to_regclass(${quoteText(qualifiedName(this.session.dialect, table))})
         AND amname = 'btree' AND indisvalid AND indpred IS NULL
       ORDER BY indisprimary DESC, i.relname`,
    );
    return rows.map(({ name, columns, unique, primary, inherited }) => ({
      name: name as string,
      columns: JSON.parse(columns as string),
      unique: unique === 't' && inherited === 'f',
      isPrimary: primary === 't' && inherited === 'f',
    }));
  }

  async readComments(table: string): Promise<Comments> {
    const rows = await this.session.query(
      `SELECT attname AS name, description FROM pg_description
         LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid
       WHERE classoid = 'pg_class'::regclass AND objoid = to_regclass(${quoteText(this.session.dialect.quoteTable(table))})`,
    );
    return {
      table: rows.find(({ name }) => name === null)?.description ?? undefined,
      columns: new Map(
        rows.flatMap(({ name, description }) => (name ? [[name.toLowerCase(), description ?? '']] : [])),
      ),
    };
  }

  async estimate(sql: string): ReturnType<Catalog['estimate']> {
    const { session } = this;
    const [row] = (await unlessRefused(session.atomically(() => session.query(`EXPLAIN (FORMAT JSON) ${sql}`)))) ?? [];
    const plan = JSON.parse(row?.['QUERY PLAN'] ?? '[]')[0]?.Plan;
    return { rows: plan?.['Plan Rows'] ?? 0, rowBytes: plan?.['Plan Width'] || undefined };
  }

  async #tables(): Promise<string> {
    const [own] = await this.session.query("SELECT current_schema() AS name, current_setting('search_path') AS path");
    const schema = this.session.options.schema ?? own?.name;
    if (!schema) {
      const message = `No schema in the search path (${own?.path}) exists and is open to the account. Check the URL's currentSchema, or give \`source.schema\`.`;
      throw new DecantError('NotFound', message, 'source.schema');
    }
    return `FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace
      WHERE relkind IN ('r', 'p') AND nspname = ${quoteText(schema)}`;
  }
}
