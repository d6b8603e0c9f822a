// Applies staged rows to the target, as the export's mode says.

import { DecantError } from '../../../job/errors';
import type { RowChanges } from '../../../job/export-result';
import {
  type ExportDestination,
  NO_CHANGES,
  type TargetColumn,
  type TargetTable,
  writtenColumns,
} from '../../../job/export-steps';
import { targetName } from '../../../job/export-target';
import type { Row } from '../../database';
import { inParts, type StagedChunk, type StagedRows } from '../../staged-rows';
import type { TargetChanges } from '../../table-writer';
import { POSITION } from '../../work-tables';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { addRows, inserter, LOGGED_AS_ROWS } from './add-rows';
import { checkConstraints } from './constraints';
import { isBit, readMySqlTable } from './definition';
import { writeDirectly } from './direct';
import { hasAmbiguousClocks, instantsOf, keepingInstants, sameKey } from './instants';
import { KEY_INDEX } from './staging';
import { findTies } from './target';
import { tryCall, writeExactly } from './writer-session';

const POSITIONS_AT_ONCE = 10_000;
const FOUND_AT_ONCE = 200_000;
/** A table that has just been filled has no statistics yet, and the optimiser might scan it for each row. */
const BY_KEY = `FORCE INDEX (${KEY_INDEX})`;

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
    directlyByLine: true,
    directly: (target, permit, signal, work) => writeDirectly(session, destination, target, permit, signal, work),
  };
}

async function changeRows(session: Session, staged: StagedRows, count: number): Promise<RowChanges> {
  const { target, writer } = staged;
  const insert = (rows: number): Promise<RowChanges> =>
    addRows(session, writer.destination, target, inserter(session, staged, rows), staged);
  if (!target.match) return insert(count);

  const { updated, unmatched } = await updateMatches(session, staged, target.match, count);
  if (writer.destination.mode === 'update' || unmatched === 0) return { ...NO_CHANGES, updated, unmatched };
  return { ...(await insert(unmatched)), updated };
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
async function updateMatches(
  session: Session,
  staged: StagedRows,
  { columns: key, indexed }: NonNullable<TargetTable['match']>,
  count: number,
): Promise<Pick<RowChanges, 'updated' | 'unmatched'>> {
  const { target } = staged;
  const table = `${quoteName(target.name)} t`;
  // The side with an index on the key goes second, so that neither is scanned once for each row of the other.
  const join = (rows: string): string =>
    `${indexed ? `${rows} STRAIGHT_JOIN ${table}` : `${table} STRAIGHT_JOIN ${rows} ${staged.numbered ? BY_KEY : ''}`} ON ${sameKey(target, key)}`;
  const others = writtenColumns(target).filter(({ name }) => !key.includes(name));
  const assignments = others.map(({ name }) => `t.${quoteName(name)} = s.${quoteName(name)}`);

  let updated = 0;
  async function update(part: StagedChunk): Promise<void> {
    updated += await writeExactly(
      session,
      `UPDATE ${join(part.table)} SET ${assignments} WHERE ${part.condition} AND ${LOGGED_AS_ROWS}`,
    );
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
  return { updated: others.length > 0 ? updated : matched, unmatched: count - matched };
}

/** MySQL's UPDATE of a join can copy a TIMESTAMP by its wall clock in any mode, and so store the other instant. */
async function refuseOtherHour(
  { writer: { session }, table, condition }: StagedRows,
  assigned: TargetColumn[],
  joined: string,
): Promise<void> {
  for (const { name } of assigned.filter(({ kind }) => kind === 'timestamp')) {
    const [staged, stored] = [`s.${quoteName(name)}`, `t.${quoteName(name)}`];
    const other = `UNIX_TIMESTAMP(CAST(${staged} AS DATETIME(6)))`;
    const atRisk = `${condition} AND ${other} <> UNIX_TIMESTAMP(${staged})`;
    if ((await session.query(`SELECT 1 FROM ${table} s WHERE ${atRisk} LIMIT 1`)).length === 0) continue;
    const [row] = await session.query(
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
