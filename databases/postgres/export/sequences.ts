// A row with an explicit id does not advance its column's sequence, which would later hand the same id out.
import { DecantError } from '../../../job/errors';
import type { Row } from '../../database';
import type { StagedRows } from '../../shared/staged-rows';
import { unlessRefused } from '../../shared/statements';
import type { PostgresSession } from '../session';
import { quoteName, quoteText } from '../sql';
import type { Relation } from './relation';

/** An account with only USAGE advances a sequence by drawing from it, at a few million values a second. */
const MOST_DRAWN = 100_000_000n;

/**
 * Call it before the rows are written, and what it returns afterwards: no rollback moves a sequence back. `columns`
 * are those that get the staged values.
 */
export async function planSequences(
  session: PostgresSession,
  relation: Relation,
  staged: StagedRows,
  columns: string[],
): Promise<() => Promise<void>> {
  const statements: string[] = [];
  for (const sequence of await readSequences(session, relation.oid, relation.kind === 'v', columns)) {
    const statement = await planAdvance(session, relation, staged, sequence);
    if (statement) statements.push(statement);
  }
  return async () => {
    for (const statement of statements.splice(0)) await session.query(statement);
  };
}

async function planAdvance(
  session: PostgresSession,
  relation: Relation,
  staged: StagedRows,
  { column, name, step, low, high, last, may_set, may_draw }: Row,
): Promise<string | undefined> {
  const [furthest, reaches] = Number(step) > 0 ? ['max', '>='] : ['min', '<='];
  const quoted = quoteName(column as string);
  const inRange = `${quoted} BETWEEN ${low} AND ${high}`;
  const [found] = await session.query(
    `SELECT trunc(${furthest}(${quoted})::numeric) AS id FROM ${staged.table} s WHERE ${staged.condition} AND ${inRange}`,
  );
  if (!found?.id) return undefined;
  const { id } = found;
  const from = BigInt(last ?? ((Number(step) > 0 ? low : high) as string));
  if (last && (BigInt(id) - from) * BigInt(step as string) <= 0n) return undefined;

  const sequence = quoteText(name as string);
  // Others may have drawn from it meanwhile, and it must never go back. Whole steps keep one of odd ids odd.
  if (may_set === 't') {
    return `SELECT setval(${sequence}, (drawn + div(${id}::numeric - drawn, ${step}) * ${step})::int8)
      FROM nextval(${sequence}) drawn WHERE ${id} ${reaches} drawn`;
  }
  if (may_draw === 't' && (BigInt(id) - from) / BigInt(step as string) <= MOST_DRAWN) {
    return `SELECT count(nextval(${sequence})) FROM (
      SELECT generate_series(1, ceil((${id}::numeric - nextval(${sequence})) / ${step})::int8)) steps`;
  }
  const probe = `SELECT FROM ${relation.quoted} WHERE ${quoted} ${reaches} ${id} AND ${inRange} LIMIT 1`;
  if ((await unlessRefused(session.atomically(() => session.query(probe))))?.length) return undefined;
  throw new DecantError(
    'AccessDenied',
    `The input has ${column}=${id}, which the sequence ${name} may hand out again, and this account cannot advance it. ` +
      `Run GRANT USAGE, UPDATE ON SEQUENCE ${name} for the account, or leave ${column} out with \`destination.columns\`.`,
  );
}

/** A partition's identity may be declared only in a table above it. */
async function readSequences(
  session: PostgresSession,
  oid: string,
  isView: boolean,
  columns: string[],
): Promise<Row[]> {
  if (columns.length === 0) return [];
  const own = await session.query(
    `SELECT DISTINCT attname AS column, seqrelid::regclass AS name, seqincrement AS step, seqmin AS low, seqmax AS high,
       has_sequence_privilege(seqrelid, 'UPDATE') AS may_set, has_sequence_privilege(seqrelid, 'USAGE') AS may_draw,
       CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN pg_sequence_last_value(seqrelid) END AS last
     FROM pg_attribute, pg_sequence
     WHERE attrelid IN (SELECT ${oid}::oid UNION SELECT relid FROM pg_partition_ancestors(${oid}))
       AND attname IN (${columns.map(quoteText)}) AND NOT seqcycle AND seqrelid IN (
         SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid
           AND refobjid = attrelid AND refobjsubid = attnum
         UNION SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON classid = d.tableoid AND objid = d.oid
         WHERE adrelid = attrelid AND adnum = attnum AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%')`,
  );
  return isView ? [...own, ...(await readSequencesBelow(session, oid, columns))] : own;
}

/** The server says which column of which table each column of a view's statement shows. */
async function readSequencesBelow(session: PostgresSession, view: string, columns: string[]): Promise<Row[]> {
  const [definition] = await session.query(`SELECT pg_get_viewdef(${view}) AS sql`);
  const described = await unlessRefused(session.describe(definition?.sql as string));
  const found: Row[] = [];
  for (const { name, tableID, columnID } of described?.fields ?? []) {
    if (!columns.includes(name) || columnID <= 0) continue;
    const oid = String(tableID >>> 0);
    const [shown] = await session.query(
      `SELECT attname, relkind FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
       WHERE attrelid = ${oid} AND attnum = ${columnID}`,
    );
    const sequences = await readSequences(session, oid, shown?.relkind === 'v', [shown?.attname as string]);
    found.push(...sequences.map((sequence) => ({ ...sequence, column: name })));
  }
  return found;
}
