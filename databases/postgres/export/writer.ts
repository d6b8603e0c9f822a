// PostgreSQL as the target of an export.
import type { ExportDestination } from '../../../job/export-steps';
import { targetName } from '../../../job/export-target';
import { type BookkeepingSql, bookkeepingBySql } from '../../shared/sql-bookkeeping';
import { LEDGER, sha256Prefix } from '../../shared/work-tables';
import type { TableWriter } from '../../table-writer';
import type { PostgresSession } from '../session';
import { dialectOf, quoteName, quoteText } from '../sql';
import { PostgresChanges } from './changes';
import { PostgresKeptCopy } from './kept-copy';
import { haveSameKey } from './row-writer';
import { PostgresStaging, TEMPORARY_TABLE } from './staging';
import { findSchema, PostgresTarget } from './target';
import { PostgresWriterSession } from './writer-session';

export interface PostgresWriter extends TableWriter {
  readonly target: PostgresTarget;
  readonly changes: PostgresChanges;
  readonly keptCopy: PostgresKeptCopy;
}

export async function openPostgresWriter(
  server: PostgresSession,
  destination: ExportDestination,
): Promise<PostgresWriter> {
  const schema = await findSchema(server, destination);
  const sql = writerSqlIn(schema);
  const session = new PostgresWriterSession(server, schema, targetName(destination));
  const target = new PostgresTarget(server, destination, schema);
  const staging = new PostgresStaging(session, sql, target);
  const writer = {
    destination,
    ...bookkeepingBySql(session, sql),
    target,
    staging,
    changes: new PostgresChanges(session, target, staging),
  };
  return { ...writer, keptCopy: new PostgresKeptCopy(writer) };
}

function writerSqlIn(schema: string): BookkeepingSql {
  const dialect = dialectOf(schema);
  const ledger = dialect.quoteTable(LEDGER);
  // Not every type has an equality or an order, and each has its text.
  const asText = (name: string, alias = ''): string => `${alias}${quoteName(name)}::text COLLATE "C"`;
  const hash = (values: string[]): string => `sha256(convert_to(ROW(${values})::text, 'UTF8'))`;
  return {
    ...dialect,
    quoteTable: (name) => (name === TEMPORARY_TABLE ? `pg_temp.${name}` : dialect.quoteTable(name)),
    keepsCase: true,
    ledgerText: quoteText,
    now: "date_part('epoch', now())::int8",
    // IF NOT EXISTS does not see a table that another session is creating.
    createLedger: `DO ${quoteText(`BEGIN
      CREATE TABLE ${ledger} (
        target text COLLATE "C", run text COLLATE "C", item text COLLATE "C", format smallint NOT NULL,
        data text NOT NULL, written bigint NOT NULL, PRIMARY KEY (target, run, item));
      COMMENT ON TABLE ${ledger} IS 'Claims, progress and outcomes of exports by Decant';
      EXCEPTION WHEN duplicate_table OR duplicate_object OR unique_violation THEN NULL; END`)}`,
    insertIntoLedger: (rows, newData) =>
      `INSERT INTO ${ledger} VALUES ${rows} ON CONFLICT (target, run, item)
       DO ${newData === undefined ? 'NOTHING' : `UPDATE SET data = ${newData}`}`,
    sameKey: (target, key, alias = 's') => haveSameKey(target, key, 't', alias),
    sameValue: (name) => `(${asText(name, 't.')}) IS NOT DISTINCT FROM (${asText(name, 's.')})`,
    sortable: (name) => asText(name),
    rowDigest: (columns) => `substr(${hash(columns.map(quoteName))}, 1, 16)`,
    rowChecksum(columns: string[]): string {
      const values = columns.toSorted().map((name) => `'${sha256Prefix(name, 8)}', ${quoteName(name)}`);
      return `('x' || left(encode(${hash(values)}, 'hex'), 15))::bit(60)::int8`;
    },
  };
}
