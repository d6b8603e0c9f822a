// Applies staged rows to the target as the export's mode says, and checks them against its constraints beforehand.
import { DecantError, unless } from '../../../job/errors';
import type { RowChanges } from '../../../job/export-result';
import {
  type ExportDestination,
  type Key,
  NO_CHANGES,
  type TargetColumn,
  type TargetTable,
  writtenColumns,
  writtenNames,
} from '../../../job/export-steps';
import { targetName } from '../../../job/export-target';
import type { Row } from '../../database';
import { inParts, type StagedChunk, type StagedRows } from '../../shared/staged-rows';
import { POSITION } from '../../shared/work-tables';
import type { TargetChanges, Trial } from '../../table-writer';
import { hasErrno } from '../errors';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { qualify } from '../table-facts';
import { addRows, inserter, insertStatement, LOGGED_AS_ROWS, noParent } from './add-rows';
import { type ForeignKey, hasBeforeTriggers, isBit, readKeysFrom, readMySqlTable, showColumns } from './definition';
import { writeDirectly } from './direct';
import { hasAmbiguousClocks, instantsOf, keepingInstants, sameKey, withZeroDates } from './instants';
import { createCopy, KEY_INDEX } from './staging';
import { findTies } from './target';
import { inTransaction, tryCall, writeExactly } from './writer-session';

const POSITIONS_AT_ONCE = 10_000;
const FOUND_AT_ONCE = 200_000;
/** A table that has just been filled has no statistics yet, and the optimiser might scan it for each row. */
const BY_KEY = `FORCE INDEX (${KEY_INDEX})`;

/** The server requires a primary key of a new table, and the target has none. */
const NEEDS_PRIMARY_KEY = [1173, 3750];

export function targetChanges(session: Session, destination: ExportDestination): TargetChanges {
  return {
    async guard({ digest, method }) {
      const table = await readMySqlTable(session, targetName(destination), 'destination.table');
      return table.digest === digest && !(method === 'swap' && (await findTies(session, table)));
    },
    async findRepeatedKey({ table, target }, { zeroIn, differIn } = {}) {
      const key = target.match?.columns ?? [];
      let sql = `SELECT ${key.map(quoteName)} ${repeatedKeys(target, table, key)}`;
      if (zeroIn) sql += ` AND ${quoteName(zeroIn)} = 0`;
      if (differIn) sql += ` AND COUNT(DISTINCT ${[...differIn.map(quoteName), ...instantsOf(target, differIn)]}) > 1`;
      return (await keepingInstants(session, target, () => session.query(`${sql} LIMIT 1`)))[0];
    },
    dropOverridden(staged, most) {
      const { target, table } = staged;
      const key = target.match?.columns ?? [];
      const lastLines = `(SELECT ${key.map(quoteName)}, MAX(${POSITION}) AS ${POSITION} ${repeatedKeys(target, table, key)}) t`;
      const earlier = `${lastLines} STRAIGHT_JOIN ${table} s ${BY_KEY} ON ${sameKey(target, key)} AND s.${POSITION} < t.${POSITION}`;
      return keepingInstants(session, target, () =>
        most ? dropInParts(staged, earlier, most) : staged.writer.session.write(`DELETE s FROM ${earlier}`),
      );
    },
    apply(staged, count) {
      if (staged.target.parameters) return callForEach(session, staged);
      return keepingInstants(session, staged.target, () => changeRows(session, staged, count));
    },
    checkConstraints: (staged, trial) => checkConstraints(session, staged, trial),
    async readParents({ name }) {
      const keys = (await readKeysFrom(session, name)).filter(({ selfReferring }) => !selfReferring);
      return keys.map((key) => ({
        columns: key.pairs.map(([column]) => column),
        parent: key.parent.table,
        hasParent: `(NOT @@foreign_key_checks OR EXISTS (SELECT 1 FROM ${qualify(key.parent)} p WHERE ${refersTo(key, 'p')}))`,
      }));
    },
    directlyByLine: true,
    directly: (target, permit, signal, work) => writeDirectly(session, destination, target, permit, signal, work),
  };
}

async function changeRows(session: Session, staged: StagedRows, count: number): Promise<RowChanges> {
  const { target, writer } = staged;
  const insert = (rows: number): Promise<RowChanges> =>
    addRows(session, writer.destination, target, inserter(session, staged, rows), staged);
  if (!target.match) return insert(count);

  const updates = await updateMatches(session, staged, count);
  if (writer.destination.mode === 'update' || updates.unmatched === 0) return updates;
  return { ...(await insert(updates.unmatched)), updated: updates.updated };
}

function repeatedKeys(target: TargetTable, table: string, key: string[]): string {
  const names = key.map(quoteName);
  return `FROM ${table} WHERE ${names.map((name) => `${name} IS NOT NULL`).join(' AND ')}
    GROUP BY ${[...names, ...instantsOf(target, key)]} HAVING COUNT(*) > 1`;
}

/** Each search for `rows` scans the table, so one search finds enough for many transactions. */
async function dropInParts({ writer: { session }, table }: StagedRows, rows: string, most: number): Promise<number> {
  let dropped = 0;
  let found: Row[] = [];
  return inParts(session, Math.min(most, POSITIONS_AT_ONCE), async (count) => {
    if (found.length === 0)
      found = await session.query(`SELECT s.${POSITION} AS p FROM ${rows} LIMIT ${FOUND_AT_ONCE}`);
    if (found.length === 0) return dropped;
    const positions = found.slice(-count).map(({ p }) => p);
    dropped += await session.write(`DELETE FROM ${table} WHERE ${POSITION} IN (${positions})`);
    found.length -= positions.length;
    return undefined;
  });
}

/** Leaves only the unmatched rows staged. */
async function updateMatches(session: Session, staged: StagedRows, count: number): Promise<RowChanges> {
  const { target } = staged;
  const { columns: key, indexed } = target.match as NonNullable<TargetTable['match']>;
  const table = `${quoteName(target.name)} t`;
  // The side with an index on the key goes second, so that neither is scanned once for each row of the other.
  const join = (rows: string): string =>
    `${indexed ? `${rows} STRAIGHT_JOIN ${table}` : `${table} STRAIGHT_JOIN ${rows} ${staged.numbered ? BY_KEY : ''}`} ON ${sameKey(target, key)}`;
  const others = writtenColumns(target).filter(({ name }) => !key.includes(name));
  const assignments = others.map(({ name }) => `t.${quoteName(name)} = s.${quoteName(name)}`);

  let updated = 0;
  async function update(part: StagedChunk): Promise<void> {
    const sql = `UPDATE ${join(part.table)} SET ${assignments} WHERE ${part.condition} AND ${LOGGED_AS_ROWS}`;
    updated += await writeExactly(session, sql);
  }
  if (others.length > 0) await staged.apply(count, update, !indexed);
  if (target.computes && hasAmbiguousClocks(target)) await refuseOtherHour(staged, others, join(`${staged.table} s`));

  const keysAside = `(SELECT DISTINCT ${key.map(quoteName)} FROM ${table}) t`;
  const matches =
    indexed || staged.numbered
      ? join(`${staged.table} s`)
      : `${staged.table} s STRAIGHT_JOIN ${keysAside} ON ${sameKey(target, key)}`;
  const { rows: matched } = await session.write(
    `DELETE s FROM ${matches} WHERE ${staged.condition} AND ${LOGGED_AS_ROWS}`,
  );
  return { ...NO_CHANGES, updated: others.length > 0 ? updated : matched, unmatched: count - matched };
}

/** MySQL's UPDATE of a join can copy a TIMESTAMP by its wall clock in any mode, and so store the other instant. */
async function refuseOtherHour(rows: StagedRows, assigned: TargetColumn[], joined: string): Promise<void> {
  const { writer, table, condition } = rows;
  for (const { name } of assigned.filter(({ kind }) => kind === 'timestamp')) {
    const [staged, stored] = [`s.${quoteName(name)}`, `t.${quoteName(name)}`];
    const other = `UNIX_TIMESTAMP(CAST(${staged} AS DATETIME(6)))`;
    const atRisk = `${condition} AND ${other} <> UNIX_TIMESTAMP(${staged})`;
    if ((await writer.session.query(`SELECT 1 FROM ${table} s WHERE ${atRisk} LIMIT 1`)).length === 0) continue;
    const [row] = await writer.session.query(
      `SELECT ${staged} AS clock FROM ${joined} WHERE ${atRisk} AND UNIX_TIMESTAMP(${stored}) = ${other} LIMIT 1`,
    );
    if (!row) continue;
    throw new DecantError(
      'BadValue',
      `Column ${name} has ${row.clock}, in an hour that the server repeats, and its UPDATE would store the other ` +
        'instant. Give the import and this export the zone +00:00 (`destination.timeZone`).',
      'destination.timeZone',
    );
  }
}

/** The values go from the staging table to the procedure in variables, and never leave the server. */
async function callForEach(session: Session, staged: StagedRows): Promise<RowChanges> {
  const { target, table } = staged;
  const values = target.columns.map((column) => quoteName(column.name) + (isBit(column) ? ' + 0' : ''));
  const variables = new Map(target.columns.map(({ name }, index) => [name, `@field${index}`]));
  const call = `CALL ${quoteName(target.name)}(${target.parameters?.map((name) => variables.get(name))})`;

  // Once a procedure has ended the transaction, each later call would otherwise commit by itself.
  await session.write('SET autocommit = 0');
  for (let last = staged.range.after; ; ) {
    const positions = await session.query(
      `SELECT ${POSITION} AS p FROM ${table} s WHERE ${staged.condition} AND ${POSITION} > ${last}
       ORDER BY ${POSITION} LIMIT ${POSITIONS_AT_ONCE}`,
    );
    if (positions.length === 0) return NO_CHANGES;
    for (const { p } of positions) {
      last = p as string;
      await session.write(`SELECT ${values} INTO ${[...variables.values()]} FROM ${table} WHERE ${POSITION} = ${last}`);
      const reason = await tryCall(session, call);
      if (reason !== undefined) throw await staged.blamePosition(last, reason);
    }
  }
}

/** A publish in parts cannot roll its first parts back, so what the target's constraints would refuse is found first. */
async function checkConstraints(session: Session, staged: StagedRows, trial: Trial): Promise<void> {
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

/** Whether the staged row `s` refers to the row with this alias. */
function refersTo({ pairs }: ForeignKey, alias: string): string {
  return pairs.map(([from, to]) => `${alias}.${quoteName(to)} = s.${quoteName(from)}`).join(' AND ');
}

async function checkParents(
  staged: StagedRows,
  key: ForeignKey,
  mayBeStaged: boolean,
  isChanged: string,
): Promise<void> {
  const tests = [
    staged.areSet(key.pairs.map(([column]) => column)),
    isChanged,
    `NOT EXISTS (SELECT 1 FROM ${qualify(key.parent)} p WHERE ${refersTo(key, 'p')})`,
  ];
  if (!mayBeStaged) return refuseFirst(staged, '', tests.join(' AND '), 'NULL', () => noParent(key));

  const names = key.pairs.map(([, to]) => quoteName(to));
  const join = `LEFT JOIN (SELECT ${names}, MIN(${POSITION}) AS ${POSITION} FROM ${staged.table} GROUP BY ${names}) e ON ${refersTo(key, 'e')}`;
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
