import type { ZoneRules } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import type { ExportDestination } from '../../../job/export-steps';
import { targetName } from '../../../job/export-target';
import { blame, qualifiedName } from '../../shared/statements';
import { LEDGER, sha256Prefix } from '../../shared/work-tables';
import type { LedgerObstacle, TargetDefinition, TargetFacts } from '../../table-writer';
import { PostgresCatalog } from '../catalog';
import { hasState } from '../errors';
import { asPostgresZone, type PostgresSession } from '../session';
import { quoteName, quoteText } from '../sql';
import { readSessionZone } from '../zone-rules';
import { type Routine, readRoutine } from './calls';
import { type Relation, readRelation, type TypedColumn } from './relation';

const FIELD = 'destination.table';
const NOT_ALLOWED = '42501';
/** Bits of `pg_trigger.tgtype`. */
const TRIGGER_BITS = { INSERT: 4, UPDATE: 16, beforeOrInstead: 2 | 64 };

/** Where the job's name leads. Without such a table, the schema in which a ledger may still be. */
export async function findSchema(session: PostgresSession, destination: ExportDestination): Promise<string> {
  if (destination.schema !== undefined) return destination.schema;
  const name = targetName(destination);
  const found = destination.procedure
    ? `SELECT min(pronamespace) FROM pg_proc
       WHERE proname::text IN (${quoteText(name)}, ${quoteText(name.toLowerCase())}) AND pg_function_is_visible(oid)`
    : `SELECT relnamespace FROM pg_class WHERE oid = to_regclass(${quoteText(quoteName(name))})`;
  const [row] = await session.query(
    `SELECT coalesce((SELECT nspname FROM pg_namespace WHERE oid = (${found})), current_schema(), 'public') AS schema`,
  );
  return row?.schema as string;
}

export class PostgresTarget implements TargetFacts {
  readonly quoted: string;
  readonly replaces: boolean;

  constructor(
    private readonly session: PostgresSession,
    readonly destination: ExportDestination,
    private readonly schema: string,
  ) {
    this.quoted = qualifiedName(session.dialect, { schema, table: targetName(destination) });
    this.replaces = destination.mode === 'replace' || destination.mode === 'replace-where';
  }

  readRelation(): Promise<Relation> {
    return readRelation(this.session, this.quoted, FIELD);
  }

  readRoutine(): Promise<Routine> {
    return readRoutine(this.session, targetName(this.destination), this.destination.columns);
  }

  async readColumns(): Promise<TypedColumn[]> {
    return (await (this.destination.procedure ? this.readRoutine() : this.readRelation())).columns;
  }

  async whyNoLedger(): Promise<LedgerObstacle | undefined> {
    const { session, schema } = this;
    const lacks = (privilege: string): string => `NOT has_table_privilege(oid, '${privilege}')`;
    // Release 15 brought publications of whole schemas.
    const ofSchema =
      session.version < 150_000 ? '' : 'OR oid IN (SELECT pnpubid FROM pg_publication_namespace WHERE pnnspid = n.oid)';
    const [row] = await session.query(
      `SELECT has_schema_privilege(n.oid, 'CREATE') AS may_create,
         (SELECT ${['SELECT', 'INSERT', 'UPDATE', 'DELETE'].map(lacks).join(' OR ')} FROM pg_class
          WHERE relnamespace = n.oid AND relname = '${LEDGER}') AS is_locked_out,
         (SELECT min(pubname::text) FROM pg_publication WHERE puballtables ${ofSchema}) AS publication
       FROM pg_namespace n WHERE nspname = ${quoteText(schema)}`,
    );
    if (row?.may_create !== 't')
      return { reason: `the account lacks CREATE on the schema ${schema}`, remedy: 'Grant it' };
    if (row.is_locked_out === 't') {
      return {
        reason: `the account lacks SELECT, INSERT, UPDATE or DELETE on ${schema}.${LEDGER}`,
        remedy: 'Grant them',
      };
    }
    if (row.publication) {
      const reason = `the publication ${row.publication} would send ${LEDGER} to subscribers that lack it`;
      return { reason, remedy: 'Have the publication list its tables' };
    }
    const unlogged = this.destination.procedure ? undefined : (await this.readRelation()).unlogged;
    if (!unlogged) return undefined;
    const reason = `a ledger would count the rows that ${unlogged}, being UNLOGGED, loses in a crash`;
    return { reason, remedy: 'Make the table LOGGED' };
  }

  async inspect(): Promise<TargetDefinition> {
    const relation = await this.readRelation();
    const { name, columns, foreign } = relation;
    if (foreign) {
      const message = `${foreign} is a foreign table, whose rows a failed export may not roll back. Export to its own database, or name another table in \`${FIELD}\`.`;
      throw new DecantError('Refused', message, FIELD);
    }
    await this.refuseHiddenRows(relation);
    // These check the privilege, that a view can be written, and that a published table has a replica identity.
    const explain = (sql: string): Promise<unknown> => blame(FIELD, this.session.query(`EXPLAIN ${sql}`));
    if (this.replaces) await explain(`DELETE FROM ${this.quoted}`);
    if (this.destination.mode !== 'update') await explain(`INSERT INTO ${this.quoted} SELECT WHERE FALSE`);
    const indexes = await new PostgresCatalog(this.session).readIndexes({ schema: this.schema, table: name });
    const digest = await this.digestOf(relation);
    return { columns, indexes, hasTriggers: relation.hasTriggers || relation.hasRules, transactional: true, digest };
  }

  /** The unique keys decide how lines are matched to rows. Other exports can let them change. */
  async digestOf({ name, digest }: Relation): Promise<string> {
    if (!this.destination.key) return digest;
    const indexes = await new PostgresCatalog(this.session).readIndexes({ schema: this.schema, table: name });
    const keys = new Set(indexes.flatMap(({ unique, columns }) => (unique ? JSON.stringify(columns) : [])));
    return sha256Prefix(digest + [...keys].sort(), 16);
  }

  /** An insert needs to see no rows, and a policy refuses a new one with an error. */
  async refuseHiddenRows({ name, reroutes }: Relation): Promise<void> {
    if (this.destination.mode === 'insert' && !reroutes) return;
    const { session } = this;
    // Under this setting a policy fails the statement, on a table under a view too.
    const probe = `SET LOCAL row_security = off; SELECT FROM ${this.quoted} LIMIT 0; SET LOCAL row_security = on`;
    try {
      await session.atomically(() => session.query(probe));
    } catch (error) {
      if (!hasState(error, NOT_ALLOWED)) throw error;
      await blame(FIELD, session.query(`SELECT FROM ${this.quoted} LIMIT 0`));
      throw new DecantError(
        'AccessDenied',
        `Row security on ${name} may hide rows from this account, and the export would leave them as they are. Export as the table's owner, or as a role with BYPASSRLS.`,
        FIELD,
      );
    }
  }

  async mayHideRows(): Promise<boolean> {
    const { oid, kind } = await this.readRelation();
    return kind === 'v' || (await this.session.query(`SELECT WHERE row_security_active(${oid}::oid)`)).length > 0;
  }

  /** A rule counts as one, since it too can change a row on its way. */
  async hasBeforeTriggers(...events: ('INSERT' | 'UPDATE')[]): Promise<boolean> {
    const { family, hasRules } = await this.readRelation();
    const found = await this.session.query(
      `SELECT FROM pg_trigger WHERE tgrelid IN (${family}) AND tgenabled <> 'D' AND tgtype & 1 = 1
         AND tgtype & ${TRIGGER_BITS.beforeOrInstead} <> 0
         AND tgtype & (${events.map((event) => TRIGGER_BITS[event]).join(' | ')}) <> 0`,
    );
    return hasRules || found.length > 0;
  }

  readZoneRules(zone?: string): Promise<ZoneRules> {
    const { session } = this;
    if (zone === undefined) return readSessionZone(session);
    return session.atomically(async () => {
      const [own] = await session.query('SHOW TimeZone');
      const use = (name: string): Promise<unknown> => session.query(`SET LOCAL TimeZone = ${quoteText(name)}`);
      await use(asPostgresZone(zone));
      const rules = await readSessionZone(session);
      await use(own?.TimeZone as string);
      return rules;
    });
  }
}
