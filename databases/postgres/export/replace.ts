// A replace deletes and inserts in one transaction. A swap would leave views, grants and foreign keys with the old
// table, and after a TRUNCATE a reader with an older snapshot sees no rows at all.
import { DecantError } from '../../../job/errors';
import type { Row } from '../../database';
import { describeValues, OUTSIDE_SLICE, orphanedRows } from '../../shared/bad-rows';
import { markAsCopying, unlessRefused } from '../../shared/statements';
import { POSITION } from '../../shared/work-tables';
import { quoteName, quoteText } from '../sql';
import {
  applyInOrder,
  asChunk,
  blamedOf,
  refuseByKey,
  refuseByKeyIn,
  refuseDuplicate,
  refuseFirst,
  swallowed,
} from './blame';
import { lacksParent, type PostgresForeignKey, readKeysToTarget, refersTo } from './foreign-keys';
import { haveSameKey, type RowWriter } from './row-writer';
import type { RowFault } from './writer-session';

/** Returns how many rows were deleted. Nobody else may write to the target meanwhile. */
export async function replaceRows(writer: RowWriter): Promise<number> {
  const { session, relation, staged } = writer;
  if (relation.isInherited && !relation.reroutes) await refuseInheritedRows(writer);
  if (relation.kind === 'v') await refuseViewOfParent(writer);
  const keys = await readKeysToTarget(session.server, relation);
  if (keys.length > 0) return (await replaceParents([{ writer, keys }]))[0] as number;

  const deleted = await writer.blameWhere(
    session.write(markAsCopying(`DELETE FROM ${relation.quoted} WHERE ${writer.where}`)),
  );
  if (!writer.isPlain && (await writer.countSlice()) > 0) throw keptRows(relation.name);
  await writer.insert(undefined, staged.writer.destination.where || relation.kind === 'v' ? 0 : undefined);
  return deleted;
}

/** The new rows would all go to the table itself. */
async function refuseInheritedRows({ session, relation, where }: RowWriter): Promise<void> {
  const [row] = await session.query(
    `SELECT tableoid::regclass AS child FROM ${relation.quoted} WHERE tableoid <> ${relation.oid} AND ${where} LIMIT 1`,
  );
  if (!row) return;
  throw new DecantError(
    'Refused',
    `${row.child} inherits from ${relation.name}, so a replace would delete its rows too. Export to each table by ` +
      `itself, and give ${relation.name} \`destination.where\` as tableoid = ${quoteText(relation.quoted).slice(1)}::regclass.`,
    'destination.table',
  );
}

/** A view does not say which of its rows are in a table that inherits. Its own trigger or rule decides for itself. */
async function refuseViewOfParent({ session, relation }: RowWriter): Promise<void> {
  const [row] = await session.query(
    `SELECT inhrelid::regclass AS child, inhparent::regclass AS parent FROM pg_inherits JOIN pg_class p ON p.oid = inhparent
     WHERE inhparent IN (${relation.family}) AND relkind = 'r' AND pg_relation_size(inhrelid) > 0
       AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ${relation.oid} AND tgtype & 72 = 72)
       AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = ${relation.oid} AND ev_type = '4' AND is_instead) LIMIT 1`,
  );
  if (!row) return;
  const message = `${row.child} inherits from ${row.parent}, which is under ${relation.name}, so a replace could delete its rows too. Export to ${row.parent} itself.`;
  throw new DecantError('Refused', message, 'destination.table');
}

/** A table, and the keys that refer to it. */
export interface Parent {
  writer: RowWriter;
  keys: PostgresForeignKey[];
}

/** The child of a key, if the same statement replaces its rows too. */
type ReplacedChild = (key: PostgresForeignKey) => RowWriter | undefined;

/**
 * Replaces rows that foreign keys refer to, in one statement, since the server checks them when each one ends. A key
 * such as CASCADE acts on every delete, so for its sake a row that comes back is updated in place. Returns how many rows
 * each table had.
 */
export async function replaceParents(parents: Parent[], childOf?: ReplacedChild): Promise<number[]> {
  const plans: { writer: RowWriter; kept?: string[]; deleted: number }[] = [];
  for (const parent of parents) {
    const { writer } = parent;
    plans.push({ writer, kept: await chooseKept(parent, childOf), deleted: await writer.countSlice() });
  }
  const steps: string[] = [];
  const counts = plans.map(({ writer, kept }, place) => `${addSteps(steps, writer, kept)} AS changed_${place}`);
  const statement = `WITH ${steps.map((step, place) => `_decant_${place} AS (${step} RETURNING 1)`)} SELECT ${counts}`;

  const writers = plans.map(({ writer }) => writer);
  const { session } = writers[0] as RowWriter;
  let row: Row | undefined;
  const fault = await session.findFault(async () => {
    [row] = await session.query(markAsCopying(statement));
  });
  if (fault) await blameFault(writers, fault);
  for (const [place, { writer, kept }] of plans.entries()) {
    const { relation, count } = writer;
    const changed = Number(row?.[`changed_${place}`]);
    const found = await writer.countSlice();
    if (kept && changed !== count) await explainShortUpdate(writer, kept);
    if (found > count) throw keptRows(relation.name);
    if (found < count) await explainShortSlice(writer);
    if (!kept && changed !== count && !relation.reroutes) throw keptRows(relation.name);
  }
  return plans.map(({ deleted }) => deleted);
}

/** The columns by which rows are updated in place, if any are. Refuses a replace that would leave orphans. */
async function chooseKept({ writer, keys }: Parent, childOf?: ReplacedChild): Promise<string[] | undefined> {
  const { session, relation, staged, written } = writer;
  const active = keys.filter(({ isPassive }) => !isPassive);
  const indirect = active.find(({ isToTarget, cascades }) => !isToTarget && cascades);
  if (indirect) {
    const message = `The foreign key ${indirect.name} of ${indirect.child} would cascade a delete from ${indirect.parent}, which is under ${relation.name}. Export to ${indirect.parent} itself.`;
    throw new DecantError('Refused', message, 'destination.table');
  }
  // The planner knows nothing of a table that has just been filled.
  if (staged.numbered) await session.write(`ANALYZE ${staged.table}`);
  const own = keys.filter(({ isToTarget }) => isToTarget);
  const kept = own.find(({ isPassive, to }) => !isPassive && to.every((name) => written.includes(name)))?.to;
  for (const key of own) await refuseOrphans(writer, key, key.isPassive && !key.cascades ? [] : kept, childOf?.(key));
  if (kept) await writer.refuseNewIdentities(kept);
  return kept;
}

/** Adds one table's steps to a statement. Gives the SQL that counts the rows which they write. */
function addSteps(steps: string[], writer: RowWriter, kept?: string[]): string {
  const { relation, staged, where, written } = writer;
  const table = relation.quoted;
  const chunk = asChunk(staged, writer.count);
  const sameKey = (row: string): string => haveSameKey(staged.target, kept ?? [], row, 's');
  const isGone = kept ? `NOT EXISTS (SELECT FROM ${chunk.table} WHERE ${sameKey(table)})` : 'TRUE';
  // The table gets no alias, since the job's condition may call it by its name.
  const firstWrite = steps.push(`DELETE FROM ${table} WHERE ${where} AND ${isGone}`);
  // The server runs a step when its result is first needed.
  const afterLast = (): string => `(SELECT count(*) FROM _decant_${steps.length - 1}) >= 0`;
  let isNew = 'TRUE';
  if (kept) {
    // The key too, since an equal one may be spelt otherwise, as in citext.
    const copied = writer.assignable([]).map((name) => `${quoteName(name)} = s.${quoteName(name)}`);
    const unwritten = relation.columns.filter(({ column }) => !written.includes(column.name));
    const assignments = [...copied, ...unwritten.map(({ column }) => `${quoteName(column.name)} = DEFAULT`)];
    const old = `(SELECT ${kept.map(quoteName)} FROM ${table} WHERE ${where}) o`;
    const isOld = `EXISTS (SELECT FROM ${old} WHERE ${sameKey('o')})`;
    const matches = `FROM ${chunk.table} WHERE ${isOld} AND ${afterLast()}`;
    if (assignments.length > 0) steps.push(`UPDATE ${table} t SET ${assignments} ${matches} AND ${sameKey('t')}`);
    isNew = `NOT ${isOld}`;
  }
  steps.push(...writer.insertStatements(chunk, `${isNew} AND ${afterLast()}`));
  return steps
    .slice(firstWrite)
    .map((_, place) => `(SELECT count(*) FROM _decant_${firstWrite + place})`)
    .join(' + ');
}

/** A row with children must come back with the values that they refer to, and with the `kept` ones that find it. */
async function refuseOrphans(
  writer: RowWriter,
  key: PostgresForeignKey,
  kept: string[] = [],
  replaced?: RowWriter,
): Promise<void> {
  const { session, relation, staged, where, written } = writer;
  // The server refuses an orphan by itself.
  if (!key.isReadable && !key.cascades) return;
  const names = [...new Set([...key.to, ...kept])];
  const old = (list: unknown): string => `(SELECT ${list} FROM ${relation.quoted} WHERE ${where})`;
  const alike = key.cascadesUpdates && kept.length > 0 ? key.to.map((name) => staged.writer.sql.sameValue(name)) : [];
  const comesBack = names.every((name) => written.includes(name))
    ? `EXISTS (SELECT FROM ${staged.table} s WHERE ${[writer.sameKey(names), ...alike].join(' AND ')})`
    : 'FALSE';
  const stays = key.isSelfReferring
    ? `NOT EXISTS (SELECT FROM ${old('tableoid AS part, ctid AS place')} o WHERE part = c.tableoid AND place = c.ctid)`
    : 'TRUE';
  const hasChild = key.isReadable
    ? `EXISTS (SELECT FROM ${key.child} c WHERE ${refersTo(key, 'c', 't')} AND ${stays})`
    : 'TRUE';
  const lost = `${old(names.map(quoteName))} t WHERE NOT ${comesBack}`;
  const [row] = replaced
    ? []
    : await writer.blameWhere(session.query(`SELECT ${key.to.map(quoteName)} FROM ${lost} AND ${hasChild} LIMIT 1`));
  if (row) {
    const values = Object.fromEntries(key.from.map((name, at) => [name, row[key.to[at] as string] ?? null]));
    const advice = `Add the parent to the input, or let this account read all of ${key.child}, so that it can see whether there are any`;
    throw orphanedRows(key, describeValues(values), key.isReadable ? undefined : advice);
  }
  // The cascade from a lost row would reach the new children too.
  const child = key.isSelfReferring ? writer : replaced;
  if (
    child &&
    key.cascades &&
    (kept.length > 0 || !key.isPassive) &&
    key.from.every((name) => child.written.includes(name))
  ) {
    const test = `EXISTS (SELECT FROM (SELECT * FROM ${lost}) p WHERE ${refersTo(key, 's', 'p')})`;
    await refuseFirst(child.session, child.staged, test, lacksParent(key));
  }
}

/** The server checks a row's own values before it looks for a conflict, so a trial of inserts finds a bad one. */
async function blameFault(writers: RowWriter[], fault: RowFault): Promise<never> {
  const writer = blamedOf(writers, fault);
  if (writer && !fault.fields?.detail?.includes(')=(')) {
    const { session, staged, count } = writer;
    await applyInOrder(session, staged, count, async (chunk) => {
      for (const sql of writer.insertStatements(chunk, 'TRUE')) await session.write(`${sql} ON CONFLICT DO NOTHING`);
    });
  }
  return refuseByKeyIn(writers, fault);
}

async function explainShortUpdate(writer: RowWriter, kept: string[]): Promise<void> {
  const { session, staged } = writer;
  const names = kept.map(quoteName);
  const isRepeat = staged.numbered
    ? `EXISTS (SELECT FROM ${staged.table} t WHERE ${writer.sameKey(kept)} AND t.${POSITION} < s.${POSITION})`
    : `(${names}) IN (SELECT ${names} FROM ${staged.table} GROUP BY ${names} HAVING count(*) > 1)`;
  await refuseDuplicate(session, staged, isRepeat, kept);
  await writer.refuseSkippedUpdates(kept);
}

/** The condition may name columns that the staged rows lack. */
async function explainShortSlice({ session, staged, relation, where }: RowWriter): Promise<never> {
  const isOutside = `${where} IS NOT TRUE`;
  const fault = {
    reason: staged.writer.destination.where ? OUTSIDE_SLICE : swallowed(relation.name).message,
    columns: [],
  };
  await unlessRefused(session.server.atomically(() => refuseFirst(session, staged, isOutside, fault)));
  return refuseByKey(session, staged, fault);
}

export function keptRows(table: string): DecantError {
  const message = `A trigger or rule of ${table} keeps rows that the export deletes, so old and new rows would be mixed. Disable it, or export in another mode.`;
  return new DecantError('Refused', message, 'destination.table');
}
