import { toColumn } from '../../databases/mysql/columns';
import { DAY } from '../../databases/mysql/incremental/scale';
import { findUncommitted } from '../../databases/mysql/incremental/uncommitted';
import { describe, tableOf } from '../../databases/mysql/probe';
import { PLACEHOLDER } from '../../databases/mysql/query/outline';
import type { Session } from '../../databases/mysql/session';
import { findWatchedTables, readVersion } from '../../databases/mysql/source-tables';
import { quoteName, quoteText } from '../../databases/mysql/sql';
import { estimateRows } from '../../databases/mysql/table-facts';
import { allOf, blame, statementFor } from '../../databases/statements';
import type { Column } from '../../job/columns';
import { type Cursor, type Load, RowRule } from '../../job/cursor';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { Increment, Probe } from '../../job/import-steps';
import type { Incremental } from '../../job/incremental';
import { type Interval, intersect, subtract, toSpan, union, within } from '../../job/spans';
import { formatCount } from '../../job/units';
import { type CheckedRows, findCheckedRows } from './checked-rows';
import { chooseIdentity, digestSql, holdsPrimaryKey, type Identity, keepScales } from './identity';
import { printLastValue } from './last-value';
import { type Reading, takeReading } from './reading';
import { refuseOverlap, refuseReplaced, refuseReusedIds, refuseSharedKeys, takeSample } from './same-source';
import { findStartingPoint, type Start, type StartingPoint } from './starting-point';
import { isUnmarked, planUnmarked } from './unmarked';
import { MAX_WATCHED_ROWS, type NextWindow, nextWindow } from './window';

const FIELD = 'incremental.column';
/** The clock of a program that writes the check column may be this far ahead of the server's. */
const CLOCK_SKEW_SECONDS = 60;
/** Keeping a list hands each digest of a row with no check value on once more, so only this many are worth it. */
const FEW_UNMARKED_ROWS = 10_000;

export interface IncrementPlan extends Probe, Pick<Increment, 'planning' | 'newest' | 'isKeyUnique' | 'warnings'> {
  next: Omit<Cursor, 'name' | 'source' | 'delivered' | 'resetAt' | 'jobCreatedAt'>;
  /** The cursor whose digests apply. */
  continued?: Cursor;
  isRekeyed: boolean;
  /** Whether its digests are handed on: all of them, or as the window needs them. Otherwise those of the rows met. */
  keeps?: 'all' | 'needed';
  /** Its `extra` spans all that the run reads. Absent where rows replace each other, and no list of loads is needed. */
  load?: Pick<Load, 'ranges' | 'extra' | 'at'>;
}

/** A merge and HBase keep one row for each key, so a row that arrives twice does no harm. */
export function replacesByKey({ incremental, destination }: CheckedImportJob): boolean {
  return incremental?.mergeKey !== undefined || destination.hbase !== undefined;
}

/**
 * Narrows a probed source to its new rows and the window below them. The statement gains a last column with a rule and
 * a digest for each row in the old window or the next, by which a split skips and remembers rows.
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
  checkMode(rows, incremental);

  const point = await findStartingPoint(session, rows, incremental, start);
  const { cursor, after, window, missing, goesBack, heldAhead } = point;
  const watchedTables = await findWatchedTables(session, statementFor(probe.statement));
  const tables = { watched: watchedTables, version: await readVersion(session, watchedTables) };
  const reading = await blame(FIELD, takeReading(session, rows, incremental, after, window, cursor?.clock));
  const position = reading?.fresh.upTo;
  const ranges = union(reading ? [...missing, reading.fresh] : []);
  // Rows that were delivered are out of sight, as on a replica that lags. They must not look new when they return.
  const seen = cursor?.highest === undefined || goesBack ? undefined : BigInt(cursor.highest);
  const isBehind = seen !== undefined && (reading?.highest === undefined || reading.highest < seen);
  await checkSource(session, job, rows, start, point, reading, ranges);

  const identity = await chooseIdentity(session, job, probe, rows);
  const recorded = cursor?.identity ?? identity.columns;
  const isRekeyed = JSON.stringify(recorded.toSorted()) !== JSON.stringify(identity.columns.toSorted());
  if (cursor?.isKeyed && !identity.isKeyed && !replacesByKey(job))
    await refuseSharedKeys(session, rows, recorded, window);
  const scales = await keepScales(session, rows, identity.columns, cursor);
  const oldDigest = await digestSql(session, rows, recorded, scales);
  const digest = isRekeyed
    ? `CONCAT(${await digestSql(session, rows, identity.columns, scales)}, ${oldDigest})`
    : oldDigest;
  const next: NextWindow = reading
    ? await blame(FIELD, watchNext(session, job, rows, reading, ranges, identity))
    : { window, clipped: false };
  const unmarked = await planUnmarked(session, rows, oldDigest, cursor, {
    isWanted: ranges.some((range) => range.after === undefined) ? !cursor || goesBack : !cursor && !reading,
    replacesByKey: replacesByKey(job),
  });

  // An update during the run moves a row above the new position, where it has to be read too.
  const now = reading && (await movesOnUpdate(session, rows, incremental)) ? reading.nowTicks : undefined;
  const ahead = now === undefined ? [] : [{ after: position, upTo: now + 365n * DAY }];
  const read = [...window, ...ranges, ...ahead];
  const condition = (name: string): string => {
    if (unmarked.rule) return `(${within(scale, name, read)} OR ${isUnmarked(rows, name)})`;
    // A span with no lower bound would take the zero dates.
    return `(${within(scale, name, read)} AND NOT ${isUnmarked(rows, name)})`;
  };
  const present = scale.name === 'timestamp' ? 'UNIX_TIMESTAMP()' : 'TO_SECONDS(NOW())';
  const notInFuture =
    position === undefined || ahead.length === 0
      ? undefined
      : `(${scale.atMost(column, position)} OR ${isUnmarked(rows, column)} OR ${scale.numeric(column)} <= ${present} + ${CLOCK_SKEW_SECONDS})`;

  const rule = `CASE WHEN ${isUnmarked(rows, column)} THEN '${unmarked.rule ?? RowRule.skip}'
    WHEN ${within(scale, column, subtract(ranges, heldAhead))} THEN '${RowRule.new}'
    WHEN ${within(scale, column, subtract(ahead, heldAhead))} THEN '${RowRule.newExtra}'
    WHEN ${within(scale, column, ranges)} THEN '${RowRule.ifUnknown}' ELSE '${RowRule.extra}' END`;
  const watched = within(scale, column, [...window, ...next.window, ...heldAhead, ...ahead]);
  const isWatched = `IF(${isUnmarked(rows, column)}, ${unmarked.next.watchesUnmarked ? 1 : 0}, ${watched})`;
  const statement = rows.statement(
    [
      ...order.map(({ name }) => quoteName(name)),
      `IF(${isWatched}, CONCAT(${rule}, ${digest}), NULL) AS decant_digest`,
    ].join(', '),
    allOf(condition(column), notInFuture),
  );
  const fields = await describe(session, statementFor(statement), FIELD);

  // A value that no row has passed is printed as it was typed, and not one tick lower.
  const unmoved = point.isSeed ? start.seed : cursor?.position === position?.toString() ? cursor?.lastValue : undefined;
  const isKeyed = cursor?.isKeyed && identity.isKeyed && unmarked.count <= FEW_UNMARKED_ROWS;
  const sample = { table: job.source.table, columns: identity.content };
  const [first] = union(read);
  const reach = first && { after: unmarked.count > 0 ? undefined : first.after, upTo: position ?? first.upTo };
  return {
    ...probe,
    statement,
    columns: fields.slice(0, -1).map((field) => toColumn(field, tinyIntAsBoolean)),
    estimatedRows: await estimateRows(session, statementFor(statement)),
    planning: {
      statement: probe.statement,
      source: await narrowSource(session, job, probe, rows, condition),
      isOneSplit: cursor !== undefined && maySplitEqualRows(job, identity),
    },
    newest:
      reading?.highest === undefined
        ? undefined
        : { sql: `SELECT 1 FROM ${rows.from} WHERE ${scale.above(column, reading.highest - 1n)} LIMIT 1`, ...tables },
    continued: cursor,
    isRekeyed,
    keeps:
      !cursor || isRekeyed || goesBack
        ? undefined
        : isKeyed
          ? 'needed'
          : isBehind && unmarked.count === 0
            ? 'all'
            : undefined,
    isKeyUnique: incremental.mergeKey && holdsPrimaryKey(rows, incremental.mergeKey),
    load: replacesByKey(job)
      ? undefined
      : { ranges: ranges.map(toSpan), extra: reach && toSpan(reach), at: Date.now() },
    next: {
      column: rows.field.name,
      scale: scale.name,
      position: position?.toString(),
      lastValue:
        position === undefined || (position === after && unmoved !== undefined)
          ? unmoved
          : await printLastValue(session, scale, position),
      highest: (isBehind ? seen : reading?.highest)?.toString(),
      window: next.window.map(toSpan),
      ahead: now === undefined ? undefined : { upTo: String(now), plannedAt: Date.now() },
      identity: isRekeyed ? identity.columns : recorded,
      isKeyed: identity.isKeyed,
      scales,
      clock: reading?.clock,
      sample:
        position === undefined || replacesByKey(job) || sample.columns.length === 0
          ? undefined
          : await blame(FIELD, takeSample(session, rows, position, sample)),
      ...unmarked.next,
    },
    warnings: [
      ...unmarked.warnings,
      ...(point.held.length > 0 ? [heldWarning(start)] : []),
      ...(next.clipped && reading?.isReplica && after !== undefined ? [clippedWarning(rows)] : []),
    ],
  };
}

/** The next window: what the lookback covers, and wherever else in the rows read a transaction is still open. */
async function watchNext(
  session: Session,
  { source }: CheckedImportJob,
  rows: CheckedRows,
  reading: Reading,
  ranges: Interval[],
  identity: Identity,
): Promise<NextWindow> {
  const { window, clipped, complete = [] } = await nextWindow(session, rows, reading);
  const closing = subtract(union([...reading.window, ...ranges]), [...window, ...complete]);
  // An update within the same second, or day, changes only a row's content. Older rows need only the index.
  const recent = rows.scale.isTime ? [{ after: (reading.highest ?? 0n) - 2n * DAY, upTo: reading.fresh.upTo }] : [];
  const byContent = intersect(closing, [...reading.window, ...recent]);
  const open = [
    ...(await findUncommitted(session, rows, byContent, identity.columns, source.isolation)),
    ...(await findUncommitted(session, rows, subtract(closing, byContent), [rows.field.name], source.isolation)),
  ];
  // These are due at once, so that the next run looks again whether they are still open.
  return { window: [...window, ...union(open).map((span) => ({ ...span, until: 0 }))], clipped };
}

/** Stops where the source is not the one that the destination's records describe. */
async function checkSource(
  session: Session,
  job: CheckedImportJob,
  rows: CheckedRows,
  { others = [] }: Start,
  { cursor, after, held, goesBack }: StartingPoint,
  reading: Reading | undefined,
  ranges: Interval[],
): Promise<void> {
  if (replacesByKey(job) && rows.scale.isTime) return;
  await refuseOverlap(session, rows, job.source.table, others, ranges);
  if (!cursor || after === undefined) return;
  if (held.length > 0) await refuseReplaced(session, rows, cursor);
  const delivered = goesBack ? held.at(-1)?.upTo : BigInt(cursor.highest ?? cursor.position ?? 0);
  if (delivered !== undefined && (reading?.highest ?? 0n) < delivered) await refuseReusedIds(session, rows, delivered);
}

/** Whether an update gives a row a later check value. */
async function movesOnUpdate(session: Session, { scale, field }: CheckedRows, { mode }: Incremental): Promise<boolean> {
  const stored = tableOf(field);
  if (mode === 'lastmodified' || !scale.isTime || !stored) return mode === 'lastmodified';
  const [found] = await session.query(
    `SELECT EXTRA AS extra FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ${quoteText(stored.schema)}
     AND TABLE_NAME = ${quoteText(stored.table)} AND COLUMN_NAME = ${quoteText(field.orgName)}`,
  );
  return /on update/i.test(found?.extra ?? '');
}

/** Equal rows are told from delivered ones by their number, so one split has to meet them all. */
function maySplitEqualRows({ source }: CheckedImportJob, { hasKey }: Identity): boolean {
  const isWholeTable = source.table !== undefined && source.columns === undefined;
  return !hasKey && !isWholeTable;
}

function checkMode({ scale, field }: CheckedRows, { mode }: Incremental): void {
  if (mode !== 'lastmodified' || scale.isTime) return;
  const message = `\`incremental.mode: lastmodified\` needs a date or a timestamp, and ${field.name} is a number. Use \`incremental.mode: append\`.`;
  throw new DecantError('InvalidJob', message, FIELD);
}

function heldWarning({ seed }: Start): string {
  return `Earlier runs have loaded rows above ${seed} that are still in the destination. They are not loaded again.`;
}

function clippedWarning({ field }: CheckedRows): string {
  return `On a replica, late commits are looked for only among the ${formatCount(MAX_WATCHED_ROWS)} highest new values of ${field.name}. Run more often.`;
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
