// What the catalog says about a table or view that an export writes.
import { DecantError } from '../../../job/errors';
import type { DeclaredColumn } from '../../../job/export-target';
import type { Row } from '../../database';
import { blame } from '../../shared/statements';
import { sha256Prefix } from '../../shared/work-tables';
import type { PostgresSession } from '../session';
import { quoteText } from '../sql';
import { type NestedType, readTypes, type TypeReference, toWrittenColumn } from './types';

export interface TypedColumn extends DeclaredColumn {
  type: NestedType;
  /** Its type and collation, as CREATE TABLE takes them. A domain keeps its name here. */
  definition: string;
  /** An identity that is GENERATED ALWAYS, which no UPDATE may set. */
  isFixed?: boolean;
  /** A view computes it from a column that it does not show, so its value has nowhere to go. */
  isUnwritable?: boolean;
}

export interface Relation {
  oid: string;
  name: string;
  quoted: string;
  /** As in `pg_class.relkind`: `r` for a table, `p` for a partitioned one, `v` for a view. */
  kind: string;
  columns: TypedColumn[];
  /** Itself, the tables and views under it if it is a view, and the partitions and inheriting tables of all those. */
  family: string[];
  /** Whether other tables inherit from it, so that its unique keys do not hold for all its rows. */
  isInherited: boolean;
  /** Any in the family, other than those of foreign keys. */
  hasTriggers: boolean;
  hasRules: boolean;
  /** Whether a rule or trigger may put a row in another table, so that the server's count of rows misses it. */
  reroutes: boolean;
  /** A member of the family that a crash of the server empties. */
  unlogged?: string;
  /** A member of the family whose rows are outside the database. */
  foreign?: string;
  /** Changes with whatever the checks of values relied on. */
  digest: string;
}

/** `quoted` has the schema, and `field` is the job field that names the table. */
export async function readRelation(session: PostgresSession, quoted: string, field: string): Promise<Relation> {
  const member = (test: string): string =>
    `(SELECT min(relname::text) FROM pg_class WHERE oid IN (TABLE family) AND ${test})`;
  const [row] = await blame(
    field,
    session.query(
      `WITH RECURSIVE family (member) AS (
         SELECT ${quoteText(quoted)}::regclass::oid
         UNION SELECT below FROM family, LATERAL (
           SELECT inhrelid FROM pg_inherits WHERE inhparent = member
           UNION ALL SELECT refobjid FROM pg_rewrite r JOIN pg_depend ON classid = r.tableoid AND objid = r.oid
           WHERE ev_class = member AND ev_type = '1' AND refclassid = 'pg_class'::regclass) found (below))
       SELECT oid, relname, relkind, (SELECT json_agg(member) FROM family) AS family,
         relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS inherited,
         EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN (TABLE family) AND tgenabled <> 'D' AND tgconstrrelid = 0
           AND tgconstrindid = 0) AS triggers,
         EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled <> 'D' AND tgtype & 7 = 7) AS before_insert,
         EXISTS (SELECT FROM pg_rewrite WHERE ev_class IN (TABLE family) AND ev_type <> '1') AS rules,
         EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '3' AND is_instead) AS instead,
         ${member("relpersistence = 'u' AND relkind = 'r'")} AS unlogged, ${member("relkind = 'f'")} AS "foreign"
       FROM pg_class c WHERE oid = ${quoteText(quoted)}::regclass`,
    ),
  );
  const facts = row as Record<string, string>;
  const { oid, relname: name, relkind: kind } = facts as Record<'oid' | 'relname' | 'relkind', string>;
  if (!'rpvf'.includes(kind)) {
    throw new DecantError('Refused', `${name} is not a table or a plain view. Name one in \`${field}\`.`, field);
  }
  const columns = await readColumns(session, oid, kind === 'v');
  const isInherited = facts.inherited === 't';
  return {
    oid,
    name,
    quoted,
    kind,
    columns,
    family: JSON.parse(facts.family as string),
    isInherited,
    hasTriggers: facts.triggers === 't',
    hasRules: facts.rules === 't',
    reroutes: kind !== 'v' && (facts.instead === 't' || (isInherited && facts.before_insert === 't')),
    unlogged: facts.unlogged ?? undefined,
    foreign: facts.foreign ?? undefined,
    digest: sha256Prefix(JSON.stringify([kind, columns]), 16),
  };
}

async function readColumns(session: PostgresSession, oid: string, isView: boolean): Promise<TypedColumn[]> {
  // A view that the server can write may still compute some of its columns. An INSTEAD OF trigger or a rule gets them all.
  const isComputed = isView
    ? `pg_relation_is_updatable(attrelid, true) = 28 AND NOT pg_column_is_updatable(attrelid, attnum, true)
       AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = attrelid AND tgtype & 64 <> 0 AND tgtype & 20 <> 0)
       AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = attrelid AND ev_type IN ('2', '3') AND is_instead)`
    : "attgenerated <> ''";
  const hidesColumns = `(SELECT count(*) FROM pg_rewrite r JOIN pg_depend ON classid = r.tableoid AND objid = r.oid
      WHERE ev_class = ${oid} AND ev_type = '1' AND refobjsubid > 0)
    > (SELECT count(*) FROM pg_attribute WHERE attrelid = ${oid} AND pg_column_is_updatable(attrelid, attnum, true))`;
  const rows = await session.query(
    `SELECT attname, atttypid, atttypmod, attnotnull, attidentity, ${isComputed} AS computed,
       ${isView ? hidesColumns : 'FALSE'} AS hides,
       atthasdef OR typdefaultbin IS NOT NULL AS has_default, pg_get_expr(adbin, adrelid) LIKE 'nextval(%' AS is_serial,
       format_type(atttypid, atttypmod) || coalesce((SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname)
         FROM pg_collation WHERE oid = attcollation AND attcollation <> typcollation), '') AS definition
     FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
     WHERE attrelid = ${oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
  );
  const types = await readTypes(
    session,
    rows.map(({ atttypid, atttypmod }) => [atttypid, atttypmod] as TypeReference),
  );
  const counter = rows.find((row) => row.attnotnull === 't' && (row.attidentity !== '' || row.is_serial === 't'));
  return rows.map((row, place) => toTypedColumn(row, types[place] as NestedType, row === counter));
}

function toTypedColumn(row: Row, type: NestedType, autoIncrement: boolean): TypedColumn {
  const generated = row.computed === 't' && row.hides !== 't';
  const nullable = row.attnotnull !== 't' || autoIncrement || generated;
  return {
    column: { ...toWrittenColumn(row.attname as string, type, nullable), generated },
    type,
    definition: row.definition as string,
    autoIncrement,
    isFixed: row.attidentity === 'a',
    isUnwritable: row.computed === 't' && !generated,
    required: !nullable && row.has_default !== 't' && row.attidentity === '',
  };
}

/** The columns of these names, which the probe found. */
export function columnsNamed(columns: TypedColumn[], names: string[], owner: string): TypedColumn[] {
  return names.map((name) => {
    const found = columns.find(({ column }) => column.name === name);
    if (!found) throw definitionChanged(owner);
    if (!found.isUnwritable) return found;
    const message = `The view ${owner} computes ${name}, and uses columns that it does not show, so the input's values for it would be lost. Export to the view's table, or leave ${name} out of \`destination.columns\`.`;
    throw new DecantError('Refused', message, 'destination.columns');
  });
}

export function definitionChanged(name: string): DecantError {
  return new DecantError('Refused', `The definition of ${name} changed during the run. Run the export again.`);
}
