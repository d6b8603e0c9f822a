import { DecantError } from '../../../../job/errors';
import type { RowChanges } from '../../../../job/export-result';
import {
  type ExportDestination,
  NO_CHANGES,
  type TargetColumn,
  type TargetTable,
  writtenColumns,
} from '../../../../job/export-steps';
import type { Row } from '../../../database';
import { quoteName } from '../../sql';
import { tryCall, writeExactly } from '../faults';
import { hasAmbiguousClocks, keepingInstants } from '../load/input-zone';
import { counterInKey, distinctRows, repeatedPlaceholder, rivalKeys } from '../repeated-keys';
import { LOGGED_AS_ROWS } from '../replicas';
import { inParts } from '../size-limit';
import { KEY_INDEX, POSITION } from '../staging';
import { isBit } from '../target/columns';
import { addRows, type Insert } from './add-rows';
import { describeValues, type Part, type StagedRows } from './staged-rows';

const POSITIONS_AT_ONCE = 10_000;
const FOUND_AT_ONCE = 200_000;
/** The statistics of a table that has just been filled can talk the optimiser into a scan for each row. */
const BY_KEY = `FORCE INDEX (${KEY_INDEX})`;

/** Does to the target what the mode says, with `count` staged rows. For a transaction, which may use them up. */
export function applyStaged(staged: StagedRows, destination: ExportDestination, count: number): Promise<RowChanges> {
  if (destination.mode === 'call') return callForEach(staged);
  return keepingInstants(staged.session, staged.target, () => changeRows(staged, destination, count));
}

async function changeRows(staged: StagedRows, destination: ExportDestination, count: number): Promise<RowChanges> {
  const { session, target } = staged;
  if (!target.match) return addRows(session, destination, target, inserter(staged, count), staged);

  // With parts, that has been done to all rows before the first.
  const overridden = staged.range.last === undefined ? await dropOverridden(staged, destination) : 0;
  const { updated, unmatched } = await updateMatches(staged, target.match, count - overridden);
  if (destination.mode === 'update' || unmatched === 0) return { ...NO_CHANGES, updated, unmatched, overridden };
  return { ...(await addRows(session, destination, target, inserter(staged, unmatched), staged)), updated, overridden };
}

export function insertStatement(
  target: TargetTable,
  into: string,
  { table, condition, order }: Omit<Part, 'rows' | 'end'>,
): string {
  const names = writtenColumns(target).map(({ name }) => quoteName(name));
  const values = names.map((name) => `s.${name}`);
  return `INSERT INTO ${quoteName(into)} (${names}) SELECT ${values} FROM ${table} WHERE ${condition} AND ${LOGGED_AS_ROWS} ${order}`;
}

export function inserter(staged: StagedRows, count: number, into = staged.target.name): Insert {
  return async (check) => {
    await staged.apply(count, async (part) => {
      await writeExactly(staged.session, insertStatement(staged.target, into, part), part.rows);
      await check?.(part.end);
    });
    return count;
  };
}

async function refuseLostRows({ session, table, target }: StagedRows, key: string[]): Promise<void> {
  const findRepeat = async (condition: string): Promise<Record<string, string | null> | undefined> =>
    (
      await session.query(`SELECT ${key.map(quoteName)} ${repeatedKeys(target, table, key)} AND ${condition} LIMIT 1`)
    )[0];

  const counter = counterInKey(target);
  if (counter && (await findRepeat(`${quoteName(counter)} = 0`))) throw repeatedPlaceholder(counter);
  for (const rival of rivalKeys(target)) {
    const shared = await findRepeat(
      `COUNT(DISTINCT ${[...rival.columns.map(quoteName), ...instantsOf(target, rival.columns)]}) > 1`,
    );
    if (shared) throw distinctRows(describeValues(shared), rival);
  }
}

function repeatedKeys(target: TargetTable, table: string, key: string[]): string {
  const names = key.map(quoteName);
  return `FROM ${table} WHERE ${names.map((name) => `${name} IS NOT NULL`).join(' AND ')}
    GROUP BY ${[...names, ...instantsOf(target, key)]} HAVING COUNT(*) > 1`;
}

/** The last line for a key wins. For a transaction, or else it commits for every `most` lines that it drops. */
export async function dropOverridden(staged: StagedRows, { mode }: ExportDestination, most?: number): Promise<number> {
  const { session, target, table, numbered } = staged;
  const key = target.match?.columns ?? [];
  if (mode === 'upsert') await refuseLostRows(staged, key);
  const names = key.map(quoteName);
  const repeated = repeatedKeys(target, table, key);
  if (numbered) {
    const lastLines = `(SELECT ${names}, MAX(${POSITION}) AS ${POSITION} ${repeated}) t`;
    const earlier = `${lastLines} STRAIGHT_JOIN ${table} s ${BY_KEY} ON ${sameKey(target, key)} AND s.${POSITION} < t.${POSITION}`;
    return most ? dropInParts(staged, earlier, most) : (await session.write(`DELETE s FROM ${earlier}`)).rows;
  }
  const [twice] = await session.query(`SELECT ${names} ${repeated} LIMIT 1`);
  if (!twice) return 0;
  throw new DecantError(
    'BadValue',
    `More than one line has ${describeValues(twice)}, and a given staging table does not keep their order. Leave out ` +
      '`destination.stagingTable`, and the last line wins.',
    'destination.stagingTable',
  );
}

/** Each search for `rows` is a scan of the table, so it serves many transactions. */
async function dropInParts({ session, table }: StagedRows, rows: string, most: number): Promise<number> {
  let dropped = 0;
  let found: Row[] = [];
  return inParts(Math.min(most, POSITIONS_AT_ONCE), async (count) => {
    if (found.length === 0)
      found = await session.query(`SELECT s.${POSITION} AS p FROM ${rows} LIMIT ${FOUND_AT_ONCE}`);
    if (found.length === 0) return dropped;
    const positions = found.slice(-count).map(({ p }) => p);
    dropped += (await session.write(`DELETE FROM ${table} WHERE ${POSITION} IN (${positions})`)).rows;
    found.length -= positions.length;
    return undefined;
  });
}

/** Leaves only the unmatched rows staged. */
async function updateMatches(
  staged: StagedRows,
  { columns: key, indexed }: NonNullable<TargetTable['match']>,
  count: number,
): Promise<Pick<RowChanges, 'updated' | 'unmatched'>> {
  const { session, target } = staged;
  const table = `${quoteName(target.name)} t`;
  // The side with an index on the key goes second, so that neither is scanned once for each row of the other.
  const join = (rows: string): string =>
    `${indexed ? `${rows} STRAIGHT_JOIN ${table}` : `${table} STRAIGHT_JOIN ${rows} ${staged.numbered ? BY_KEY : ''}`} ON ${sameKey(target, key)}`;
  const others = writtenColumns(target).filter(({ name }) => !key.includes(name));
  const assignments = others.map(({ name }) => `t.${quoteName(name)} = s.${quoteName(name)}`);

  let updated = 0;
  async function update(part: Part): Promise<void> {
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
  { session, table, condition }: StagedRows,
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

/** Whether a row `t` has the same values in `key` as a staged row. */
export function sameKey(target: TargetTable, key: string[], alias = 's'): string {
  const staged = instantsOf(target, key, `${alias}.`);
  const instants = instantsOf(target, key, 't.').map((instant, index) => `${instant} <=> ${staged[index]}`);
  return [...key.map((name) => `t.${quoteName(name)} = ${alias}.${quoteName(name)}`), ...instants].join(' AND ');
}

/** MySQL compares TIMESTAMP values by their wall clocks, which two instants can share. */
function instantsOf({ columns }: TargetTable, names: string[], alias = ''): string[] {
  const timestamps = columns.filter(({ name, kind }) => kind === 'timestamp' && names.includes(name));
  return timestamps.map(({ name }) => `UNIX_TIMESTAMP(${alias}${quoteName(name)})`);
}

/** The values go from the staging table to the procedure in variables, and never leave the server. */
async function callForEach(staged: StagedRows): Promise<RowChanges> {
  const { session, target, table } = staged;
  const values = target.columns.map((column) => quoteName(column.name) + (isBit(column) ? ' + 0' : ''));
  const variables = new Map(target.columns.map(({ name }, index) => [name, `@field${index}`]));
  const call = `CALL ${quoteName(target.name)}(${target.parameters?.map((name) => variables.get(name))})`;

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
