// A publish in parts cannot roll its first parts back, so what the target's constraints would refuse is found first.
import type { Key } from '../../../job/export-steps';
import { POSITION } from '../../shared/work-tables';
import { quoteName, quoteText } from '../sql';
import { applyInOrder, refuseDuplicate, refuseFirst } from './blame';
import { lacksParent, type PostgresForeignKey, readKeysFromTarget, refersTo } from './foreign-keys';
import type { RowWriter } from './row-writer';

/** For a transaction. It locks no row of the target. `trial` is the quoted name for a table of its own. */
export async function checkAhead(writer: RowWriter, trial: string): Promise<void> {
  const { session, relation, staged, target, written } = writer;
  const { mode } = staged.writer.destination;
  const areWritten = (columns: string[]): boolean => columns.every((name) => written.includes(name));
  const match = target.match?.columns;
  /** A test of a staged row: it puts new values in these columns. */
  const changes = (columns: string[]): string =>
    match
      ? `NOT ${staged.inTarget(match, columns)} AND ${mode === 'update' ? staged.inTarget(match) : 'TRUE'}`
      : 'TRUE';

  if (match) await writer.refuseNewIdentities(match);
  for (const key of target.uniqueKeys.filter(({ columns }) => areWritten(columns))) {
    if (!match?.every((name) => key.columns.includes(name))) await checkUnique(writer, key, changes(key.columns));
  }
  for (const key of await readKeysFromTarget(session.server, relation)) {
    const mayBeStaged = key.isSelfReferring && mode !== 'update' && areWritten(key.to);
    if (key.isReadable && areWritten(key.from)) await checkParents(writer, key, mayBeStaged, changes(key.from));
  }
  await tryInCopy(writer, trial);
}

function checkUnique(writer: RowWriter, { columns }: Key, isChanged: string): Promise<void> {
  const { staged, target, relation } = writer;
  // An earlier line may update the row that has the value now.
  const isFreed = target.match
    ? `EXISTS (SELECT FROM ${staged.table} e WHERE ${staged.writer.sql.sameKey(target, target.match.columns, 'e')}
         AND e.${POSITION} > ${staged.range.after} AND e.${POSITION} < s.${POSITION})`
    : 'FALSE';
  const isTaken = `EXISTS (SELECT FROM ${relation.quoted} t WHERE ${writer.sameKey(columns)} AND NOT ${isFreed})`;
  return refuseDuplicate(writer.session, staged, `${isChanged} AND ${isTaken}`, columns);
}

async function checkParents(
  { session, staged }: RowWriter,
  key: PostgresForeignKey,
  mayBeStaged: boolean,
  isChanged: string,
): Promise<void> {
  const hasNoParent = (table: string, test = 'TRUE'): string =>
    `NOT EXISTS (SELECT FROM ${table} p WHERE ${refersTo(key, 's', 'p')} AND ${test})`;
  const test = `${staged.areSet(key.from)} AND ${isChanged} AND ${hasNoParent(key.parent)}`;
  await refuseFirst(session, staged, mayBeStaged ? `${test} AND ${hasNoParent(staged.table)}` : test, lacksParent(key));
  if (!mayBeStaged) return;
  const reason = 'The row comes before its parent, and with `destination.commitEvery` it must come after';
  const isEarly = hasNoParent(staged.table, `p.${POSITION} <= s.${POSITION}`);
  await refuseFirst(session, staged, `${test} AND ${isEarly}`, { reason, columns: [] });
}

/**
 * Writes the rows, as they will be, to an empty copy of the target. There the server judges them by its CHECK
 * constraints, partitions, defaults and generated columns, and against each other by its unique keys.
 */
async function tryInCopy(writer: RowWriter, trial: string): Promise<void> {
  const { session, relation, staged, target, count } = writer;
  await session.write(`CREATE UNLOGGED TABLE ${trial} (LIKE ${relation.quoted} INCLUDING ALL)`);
  await limitToPartitions(writer, trial);
  if (target.counter !== undefined) await numberApart(writer, trial, target.counter);
  const match = target.match?.columns;
  const assigned = match ? writer.assignable(match) : [];
  const names = relation.columns.flatMap(({ column }) => (column.generated ? [] : column.name));
  const values = names.map((name) => `${assigned.includes(name) ? 's' : 't'}.${quoteName(name)}`);
  await applyInOrder(session, staged, count, async (chunk) => {
    if (match) {
      await session.write(
        `INSERT INTO ${trial} (${names.map(quoteName)}) OVERRIDING SYSTEM VALUE SELECT ${values}
         FROM ${chunk.table} JOIN ${relation.quoted} t ON ${writer.sameKey(match)} WHERE ${chunk.condition}`,
      );
    }
    if (staged.writer.destination.mode === 'update') return;
    const isNew = match ? `NOT ${staged.inTarget(match)}` : 'TRUE';
    for (const sql of writer.insertStatements(chunk, isNew, trial)) await session.write(sql);
  });
  await session.write(`DROP TABLE ${trial}`);
}

/** LIKE copies no partitions, so their bounds become a CHECK. A lone default partition has none. */
async function limitToPartitions({ session, relation }: RowWriter, trial: string): Promise<void> {
  const [row] = await session.query(
    `SELECT count(*) AS tables,
       string_agg(coalesce(pg_get_partition_constraintdef(relid), 'TRUE'), ' OR ') FILTER (WHERE isleaf) AS bounds
     FROM pg_partition_tree(${relation.oid})`,
  );
  if (row?.tables === '0') return;
  await session.write(
    `ALTER TABLE ${trial} ADD CONSTRAINT "a partition for the row" CHECK (${row?.bounds ?? 'FALSE'})`,
  );
}

/** The copy must not use up the target's ids, so it counts on from the highest that it could meet. */
async function numberApart(
  { session, relation, staged, written }: RowWriter,
  trial: string,
  counter: string,
): Promise<void> {
  if (relation.columns.find(({ column }) => column.name === counter)?.column.kind !== 'integer') return;
  const name = quoteName(counter);
  const tables = written.includes(counter) ? [relation.quoted, staged.table] : [relation.quoted];
  const [row] = await session.query(
    `SELECT greatest(0, ${tables.map((table) => `(SELECT max(${name}) FROM ${table})`)})::numeric + 1 AS next`,
  );
  const sequence = `${trial.slice(0, -1)}_ids"`;
  await session.write(
    `CREATE SEQUENCE ${sequence} START ${row?.next} OWNED BY ${trial}.${name};
     ALTER TABLE ${trial} ALTER ${name} DROP IDENTITY IF EXISTS;
     ALTER TABLE ${trial} ALTER ${name} SET DEFAULT nextval(${quoteText(sequence)})`,
  );
}
