// A publish in parts cannot roll its first parts back, so what the target's constraints would refuse is found first.

import { unless } from '../../../job/errors';
import { type Key, writtenNames } from '../../../job/export-steps';
import type { StagedChunk, StagedRows } from '../../staged-rows';
import type { Trial } from '../../table-writer';
import { POSITION } from '../../work-tables';
import { hasErrno } from '../errors';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { qualify } from '../table-facts';
import { insertStatement, LOGGED_AS_ROWS, noParent } from './add-rows';
import { type ForeignKey, hasBeforeTriggers, readKeysFrom, showColumns } from './definition';
import { keepingInstants, sameKey, withZeroDates } from './instants';
import { createCopy } from './staging';
import { inTransaction, writeExactly } from './writer-session';

/** The server requires a primary key of a new table, and the target has none. */
const NEEDS_PRIMARY_KEY = [1173, 3750];

export async function checkConstraints(session: Session, staged: StagedRows, trial: Trial): Promise<void> {
  const { target, writer } = staged;
  const { mode } = writer.destination;
  const events = { insert: ['INSERT'], update: ['UPDATE'] }[mode as string] ?? ['INSERT', 'UPDATE'];
  // A BEFORE trigger may change a row so that it passes.
  if (mode === 'call' || (await hasBeforeTriggers(session, target.name, events))) return;

  const written = writtenNames(target);
  const areWritten = (columns: string[]): boolean => columns.every((name) => written.includes(name));
  const match = target.match?.columns;
  /** A test of a staged row: it puts new values in these columns. */
  const changes = (columns: string[]): string =>
    match
      ? `NOT ${staged.inTarget(match, columns)} AND ${mode === 'update' ? staged.inTarget(match) : 'TRUE'}`
      : 'TRUE';

  await keepingInstants(session, target, async () => {
    for (const key of target.uniqueKeys.filter(({ columns }) => areWritten(columns))) {
      if (!match?.every((name) => key.columns.includes(name))) await checkUnique(staged, key, changes(key.columns));
    }
    for (const key of await readKeysFrom(session, target.name)) {
      const columns = key.pairs.map(([column]) => column);
      const hasStagedParents = key.selfReferring && mode !== 'update' && areWritten(key.pairs.map(([, to]) => to));
      // The server checks a parent that the account may not read.
      if (areWritten(columns))
        await unless('AccessDenied', checkParents(staged, key, hasStagedParents, changes(columns)));
    }
    await withZeroDates(session, () => tryInCopy(session, staged, trial));
  });
}

async function checkUnique(staged: StagedRows, { name, columns }: Key, isChanged: string): Promise<void> {
  const { target, table, range } = staged;
  // An earlier line may update the row that has the value now.
  const isFreed = target.match
    ? `EXISTS (SELECT 1 FROM ${table} e WHERE ${sameKey(target, target.match.columns, 'e')}
         AND e.${POSITION} > ${range.after} AND e.${POSITION} < s.${POSITION})`
    : 'FALSE';
  const join = `STRAIGHT_JOIN ${quoteName(target.name)} t ON ${sameKey(target, columns)}`;
  const entry = `CONCAT_WS('-', ${columns.map((column) => `s.${quoteName(column)}`)})`;
  const reason = (value?: string | null): string => `Duplicate entry '${value}' for key '${name}'`;
  await refuseFirst(staged, join, `${isChanged} AND NOT ${isFreed}`, entry, reason);
}

async function checkParents(
  staged: StagedRows,
  key: ForeignKey,
  mayBeStaged: boolean,
  isChanged: string,
): Promise<void> {
  const on = (alias: string): string =>
    key.pairs.map(([from, to]) => `${alias}.${quoteName(to)} = s.${quoteName(from)}`).join(' AND ');
  const tests = [
    staged.areSet(key.pairs.map(([column]) => column)),
    isChanged,
    `NOT EXISTS (SELECT 1 FROM ${qualify(key.parent)} p WHERE ${on('p')})`,
  ];
  if (!mayBeStaged) return refuseFirst(staged, '', tests.join(' AND '), 'NULL', () => noParent(key));

  const names = key.pairs.map(([, to]) => quoteName(to));
  const join = `LEFT JOIN (SELECT ${names}, MIN(${POSITION}) AS ${POSITION} FROM ${staged.table} GROUP BY ${names}) e ON ${on('e')}`;
  tests.push(`(e.${POSITION} IS NULL OR e.${POSITION} > s.${POSITION})`);
  await refuseFirst(staged, join, tests.join(' AND '), `e.${POSITION}`, (later) =>
    later ? 'The row comes before its parent, and with `destination.commitEvery` it must come after' : noParent(key),
  );
}

/** `reason` is given the `value` of the first row that passes `test`. */
async function refuseFirst(
  staged: StagedRows,
  join: string,
  test: string,
  value: string,
  reason: (value?: string | null) => string,
): Promise<void> {
  const [row] = await staged.writer.session.query(
    `SELECT s.${POSITION} AS p, ${value} AS value FROM ${staged.table} s ${join}
     WHERE ${staged.condition} AND ${test} ORDER BY s.${POSITION} LIMIT 1`,
  );
  if (row) throw await staged.blamePosition(row.p as string, reason(row.value));
}

/**
 * Writes the rows, as they will be, to an empty copy of the target. There the server judges them by its CHECK
 * constraints, partitions, defaults and generated columns, and against each other by its unique keys.
 */
async function tryInCopy(session: Session, staged: StagedRows, trial: Trial): Promise<void> {
  const { target, writer } = staged;
  const copy = trial.table;
  try {
    await createCopy(session, target.name, copy);
  } catch (error) {
    if (hasErrno(error, ...NEEDS_PRIMARY_KEY)) return;
    throw error;
  }
  const match = target.match?.columns;
  const fill = (write: (part: StagedChunk) => Promise<unknown>): Promise<void> =>
    staged.forEachPart(trial.most, (rows, count) =>
      trial.patiently(() => inTransaction(session, () => rows.apply(count, write))),
    );

  if (match) {
    const assigned = writtenNames(target).filter((name) => !match.includes(name));
    const declared = await showColumns(session, target.name);
    const names = declared.flatMap(({ column }) => (column.generated ? [] : column.name));
    const values = names.map((name) => `${assigned.includes(name) ? 's' : 't'}.${quoteName(name)}`);
    await fill(({ table, condition }) =>
      writeExactly(
        session,
        `INSERT INTO ${quoteName(copy)} (${names.map(quoteName)}) SELECT ${values} FROM ${table}
         STRAIGHT_JOIN ${quoteName(target.name)} t ON ${sameKey(target, match)} WHERE ${condition} AND ${LOGGED_AS_ROWS}`,
      ),
    );
  }
  if (writer.destination.mode !== 'update') {
    // Not a subquery, for which the server might read, and so lock, all of the target.
    const join = match ? `LEFT JOIN ${quoteName(target.name)} t ON ${sameKey(target, match)}` : '';
    const isNew = match ? `t.${quoteName(match[0] as string)} IS NULL` : 'TRUE';
    await fill(async (part) => {
      const [table, condition] = [`${part.table} ${join}`, `${part.condition} AND ${isNew}`];
      // The server objects to a column with no default even where there is no row to insert.
      const hasRows = (await session.query(`SELECT 1 FROM ${table} WHERE ${condition} LIMIT 1`)).length > 0;
      if (hasRows) await writeExactly(session, insertStatement(target, copy, { ...part, table, condition }));
    });
  }
  await session.write(`DROP TABLE ${quoteName(copy)}`);
}
