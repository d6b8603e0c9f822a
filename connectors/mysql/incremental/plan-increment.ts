import type { Column } from '../../../job/columns';
import type { Cursor } from '../../../job/cursor';
import { DecantError } from '../../../job/errors';
import type { CheckedImportJob } from '../../../job/import-job';
import type { Increment, Probe } from '../../../job/import-steps';
import type { Incremental } from '../../../job/incremental';
import { formatCount } from '../../../job/units';
import { toColumn } from '../columns';
import { blame } from '../errors';
import { describe, statementFor } from '../probe';
import { PLACEHOLDER } from '../query/outline';
import type { Session } from '../session';
import { allOf, quoteName } from '../sql';
import { estimateRows } from '../table-facts';
import { type CheckedRows, findCheckedRows } from './checked-rows';
import { chooseIdentity, digestSql, holdsPrimaryKey, type Identity, keepScales } from './identity';
import { parseLastValue, printLastValue } from './last-value';
import { takeReading } from './reading';
import { toInterval, toSpan, within } from './spans';
import { countUnmarked, isUnmarked, unmarkedWarning } from './unmarked';
import { MAX_WATCHED_ROWS, nextWindow } from './window';

const FIELD = 'incremental.column';

/** Where a run starts: from a recorded cursor, after a value that the user gave, or with neither at the beginning. */
export interface Start {
  cursor?: Cursor;
  seed?: string;
}

export interface IncrementPlan extends Probe, Pick<Increment, 'planning' | 'isKeyUnique' | 'warnings'> {
  next: Omit<Cursor, 'name' | 'source' | 'delivered' | 'resetAt' | 'jobCreatedAt'>;
  isRekeyed: boolean;
}

/**
 * Narrows a probed source to its new rows and the window below them. The statement gains a last column with the digest
 * of each row in the old window or the next, by which a split skips and remembers rows.
 */
export async function planIncrement(
  session: Session,
  job: CheckedImportJob,
  probe: Probe,
  start: Start,
  order: Column[],
  tinyIntAsBoolean?: boolean,
): Promise<IncrementPlan> {
  const incremental = job.incremental as Incremental;
  const rows = await findCheckedRows(session, job, probe);
  const { scale, column } = rows;
  checkScale(rows, incremental, start.cursor);

  const after = await startingPosition(session, rows, incremental, start);
  const isFirstLoad = !start.cursor && after === undefined;
  const window = (start.cursor?.window ?? []).map(toInterval);
  const reading = await blame(FIELD, takeReading(session, rows, incremental, after, window, start.cursor?.clock));
  const next = reading ? await blame(FIELD, nextWindow(session, rows, reading)) : { window, clipped: false };
  const read = reading ? [...window, reading.fresh] : window;
  const condition = (name: string): string => {
    if (isFirstLoad) return `(${within(scale, name, read)} OR ${isUnmarked(rows, name)})`;
    // A span with no lower bound would take the zero dates again.
    const isOpen = scale.isTime && read.some((span) => span.after === undefined);
    return isOpen ? `(${within(scale, name, read)} AND NOT ${isUnmarked(rows, name)})` : within(scale, name, read);
  };

  const identity = await chooseIdentity(session, job, probe, rows);
  const recorded = start.cursor?.identity ?? identity.columns;
  const isRekeyed = JSON.stringify(recorded.toSorted()) !== JSON.stringify(identity.columns.toSorted());
  const scales = await keepScales(session, rows, identity.columns, start.cursor);
  const oldDigest = await digestSql(session, rows, recorded, scales);
  const digest = isRekeyed
    ? `CONCAT(${await digestSql(session, rows, identity.columns, scales)}, ${oldDigest})`
    : oldDigest;
  const watched = `IF(${within(scale, column, [...window, ...next.window])}, ${digest}, NULL) AS decant_digest`;
  const statement = rows.statement(
    [...order.map(({ name }) => quoteName(name)), watched].join(', '),
    condition(column),
  );
  const fields = await describe(session, statementFor(statement), FIELD);

  const unmarked = await countUnmarked(session, rows, oldDigest);
  const position = reading?.fresh.upTo;
  // A seed that no row has passed is printed as it was typed, and not one tick lower.
  const hasMoved = position !== undefined && position !== after;
  return {
    ...probe,
    statement,
    columns: fields.slice(0, -1).map((field) => toColumn(field, tinyIntAsBoolean)),
    estimatedRows: await estimateRows(session, statementFor(statement)),
    planning: {
      statement: probe.statement,
      source: await narrowSource(session, job, probe, rows, condition),
      isOneSplit: window.length > 0 && maySplitEqualRows(job, identity),
    },
    isRekeyed,
    isKeyUnique: incremental.mergeKey && holdsPrimaryKey(rows, incremental.mergeKey),
    next: {
      column: rows.field.name,
      scale: scale.name,
      position: position?.toString(),
      lastValue: hasMoved ? await printLastValue(session, scale, position) : (start.cursor?.lastValue ?? start.seed),
      window: next.window.map(toSpan),
      identity: isRekeyed ? identity.columns : recorded,
      isKeyed: identity.isKeyed,
      scales,
      clock: reading?.clock,
      unmarked: isFirstLoad ? unmarked : start.cursor?.unmarked,
    },
    warnings: [
      ...(isFirstLoad ? [] : unmarkedWarning(rows, unmarked, start.cursor)),
      ...(next.clipped && !isFirstLoad ? [clippedWarning(rows)] : []),
      ...(reading?.isBehind ? [behindWarning(rows)] : []),
    ],
  };
}

/** Equal rows are told from delivered ones by their number, so one split has to meet them all. */
function maySplitEqualRows({ source }: CheckedImportJob, { hasKey }: Identity): boolean {
  const isWholeTable = source.table !== undefined && source.columns === undefined;
  return !hasKey && !isWholeTable;
}

function checkScale({ scale, field }: CheckedRows, { mode }: Incremental, cursor?: Cursor): void {
  if (mode === 'lastmodified' && !scale.isTime) {
    const message = `\`incremental.mode: lastmodified\` needs a date or a timestamp, and ${field.name} is a number. Use \`incremental.mode: append\`.`;
    throw new DecantError('InvalidJob', message, FIELD);
  }
  if (cursor && cursor.scale !== scale.name) {
    const message = `The type of ${field.name} has changed since the cursor was recorded. Set the last value again.`;
    throw new DecantError('Refused', message, FIELD);
  }
}

async function startingPosition(
  session: Session,
  { scale }: CheckedRows,
  { mode }: Incremental,
  { cursor, seed }: Start,
): Promise<bigint | undefined> {
  if (cursor) return cursor.position === undefined ? undefined : BigInt(cursor.position);
  const ticks = seed === undefined ? undefined : await parseLastValue(session, scale, seed);
  // As in Sqoop, rows that were modified at the very time given are included.
  return ticks !== undefined && mode === 'lastmodified' ? ticks - 1n : ticks;
}

function clippedWarning({ field }: CheckedRows): string {
  return `Late commits are looked for only among the ${formatCount(MAX_WATCHED_ROWS)} highest new values of ${field.name}. Run more often.`;
}

function behindWarning({ field }: CheckedRows): string {
  return `No row's ${field.name} is as high as the cursor, which stays. If the table was emptied or restored, set the last value again.`;
}

/** The source as the split planner should see it, so that it divides the new rows and not the whole table. */
async function narrowSource(
  session: Session,
  { source }: CheckedImportJob,
  probe: Probe,
  rows: CheckedRows,
  condition: (column: string) => string,
): Promise<CheckedImportJob['source']> {
  if (source.query === undefined) return { ...source, where: allOf(rows.filter, condition(rows.column)) };

  const fields = await describe(session, statementFor(probe.statement), 'source.query');
  const inner = fields.find(({ name }) => name === rows.field.name);
  if (!inner?.table) return source;
  const narrowing = condition(`${quoteName(inner.table)}.${quoteName(inner.orgName)}`);
  const isAccepted = await describe(session, statementFor(probe.statement, narrowing), FIELD).then(
    Boolean,
    () => false,
  );
  return isAccepted ? { ...source, query: probe.statement.join(`${PLACEHOLDER} AND ${narrowing}`) } : source;
}
