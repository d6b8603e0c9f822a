import type { PostgresSession } from '../session';
import { quoteName } from '../sql';
import type { Relation } from './relation';

export interface PostgresForeignKey {
  name: string;
  /** Both as SQL names them. */
  child: string;
  parent: string;
  /** The child's columns, and the parent's that they refer to. */
  from: string[];
  to: string[];
  /** How the server compares each pair. A plain `=` may choose another operator, as for `char` beside `text`. */
  equalities: { operator: string; parentType: string; childType: string }[];
  /** Whether the server only asks that each child has a parent when a statement ends, as under NO ACTION. */
  isPassive: boolean;
  /** Whether a change to a parent changes its children, as under CASCADE or SET NULL. */
  cascades: boolean;
  /** Whether an update does so. One that only respells the key, as 1.0 to 1.00, counts. */
  cascadesUpdates: boolean;
  /** Whether its parent is the target itself, rather than a table under it. */
  isToTarget: boolean;
  isSelfReferring: boolean;
  /** Whether the account sees every row of the other table. */
  isReadable: boolean;
}

/** The keys that refer to the target's rows, first those to a primary key. A partition has copies of its table's. */
export function readKeysToTarget(session: PostgresSession, relation: Relation): Promise<PostgresForeignKey[]> {
  return readKeys(session, relation, 'confrelid', 'conrelid', relation.family);
}

/** The keys by which the target refers to its parents. */
export function readKeysFromTarget(session: PostgresSession, relation: Relation): Promise<PostgresForeignKey[]> {
  return readKeys(session, relation, 'conrelid', 'confrelid', [relation.oid]);
}

async function readKeys(
  session: PostgresSession,
  { oid }: Relation,
  near: string,
  far: string,
  tables: string[],
): Promise<PostgresForeignKey[]> {
  const names = (table: string, numbers: string): string =>
    `(SELECT json_agg(attname ORDER BY place) FROM unnest(${numbers}) WITH ORDINALITY k (number, place)
      JOIN pg_attribute ON attrelid = ${table} AND attnum = number)`;
  const rows = await session.query(
    `SELECT json_build_object('name', conname, 'child', conrelid::regclass, 'parent', confrelid::regclass,
       'from', ${names('conrelid', 'conkey')}, 'to', ${names('confrelid', 'confkey')},
       'equalities', (SELECT json_agg(json_build_object('operator', oprnamespace::regnamespace || '.' || oprname,
           'parentType', format_type(oprleft, -1), 'childType', format_type(oprright, -1)) ORDER BY place)
         FROM unnest(conpfeqop) WITH ORDINALITY k (equality, place) JOIN pg_operator o ON o.oid = equality),
       'isPassive', confdeltype = 'a', 'cascades', confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'),
       'cascadesUpdates', confupdtype NOT IN ('a', 'r'), 'isToTarget', confrelid = ${oid},
       'isSelfReferring', coalesce(pg_partition_root(conrelid), conrelid) = coalesce(pg_partition_root(confrelid), confrelid),
       'isReadable', has_table_privilege(${far}, 'SELECT') AND NOT row_security_active(${far})
         AND has_schema_privilege((SELECT relnamespace FROM pg_class WHERE oid = ${far}), 'USAGE')) AS key
     FROM pg_constraint c WHERE contype = 'f' AND ${near} IN (${tables})
       AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = c.conparentid AND p.${near} IN (${tables}))
     ORDER BY (SELECT indisprimary FROM pg_index WHERE indexrelid = conindid) DESC, conname`,
  );
  return rows.map(({ key }) => JSON.parse(key as string));
}

export function keyId({ child, name }: PostgresForeignKey): string {
  return JSON.stringify([child, name]);
}

/** Whether the row `child` refers to the row `parent`, by their aliases. */
export function refersTo({ from, to, equalities }: PostgresForeignKey, child: string, parent: string): string {
  return equalities
    .map(({ operator, parentType, childType }, place) => {
      const [referred, referring] = [to, from].map((names) => quoteName(names[place] as string));
      return `${parent}.${referred}::${parentType} OPERATOR(${operator}) ${child}.${referring}::${childType}`;
    })
    .join(' AND ');
}

export function lacksParent({ name, parent, from }: PostgresForeignKey): { reason: string; columns: string[] } {
  return { reason: `The row has no parent in ${parent}, by the foreign key ${name}`, columns: from };
}
