import { allOf, blame, describeSelect, statementFor, unlessRefused } from '../../databases/shared/statements';
import { dayOf, within } from '../../databases/shared/ticks';
import { type Column, columnNamed } from '../../job/columns';
import { type Cursor, type Load, RowRule } from '../../job/cursor';
import type { Increment, Probe } from '../../job/import-steps';
import { replacesByKey } from '../../job/incremental';
import { type Interval, subtract, toSpan, union } from '../../job/spans';
import { formatCount } from '../../job/units';
import { maskColumns, maskKeyIdOf, otherMasks } from '../personal-data';
import { CHECK_FIELD, type CheckedSource } from './checked-rows';
import type { LoadStart } from './choose-start';
import { keepDigests } from './delivered-rows';
import {
  type DigestPlan,
  holdsPrimaryKey,
  planDigests,
  refuseOverlap,
  refuseReplaced,
  refuseReusedIds,
  takeSample,
} from './identity';
import { printLastValue } from './last-value';
import { planKeys } from './plan-keys';
import { findStartingPoint, type StartingPoint } from './starting-point';
import { planUnmarked, type UnmarkedPlan } from './unmarked';
import { MAX_WATCHED_ROWS, type NextWindow, nextWindow, readSourceState, type SourceState } from './window';

/** The clock of a program that writes the check column may be this far ahead of the server's. */
const CLOCK_SKEW_SECONDS = 60;
/** Keeping the old list of digests stores those of unmarked rows once more in each run, so there must be few. */
const FEW_UNMARKED_ROWS = 10_000;

interface IncrementPlan extends Pick<Probe, 'statement' | 'columns' | 'estimatedRows'> {
  increment: Omit<Increment, 'cursor'>;
  cursor: Omit<Cursor, 'source'>;
  /** Its `extra` spans all that the run reads. Absent where rows replace each other, and no list of loads is needed. */
  load?: Pick<Load, 'ranges' | 'extra' | 'at'>;
  usesCursor: boolean;
}

/** What a run has decided to read. */
interface Run {
  start: LoadStart;
  rows: CheckedSource;
  point: StartingPoint;
  source?: SourceState;
  /** The check values that are new to the destination. */
  ranges: Interval[];
  /** Above the new position, where an update during the run moves a row. */
  ahead: Interval[];
  digests: DigestPlan;
  next: NextWindow;
  unmarked: UnmarkedPlan;
}

/** Narrows a probed source to its new rows and the window below them, with its columns in `order`. */
export async function planIncrement(rows: CheckedSource, start: LoadStart, order: Column[]): Promise<IncrementPlan> {
  const { connection, job, probe } = rows;
  const watched = await connection.reading.findTables(statementFor(probe.statement));
  const version = await connection.reading.readVersion(watched);
  const run = await planRun(rows, start);
  const { point, source, digests } = run;
  const { statement, layout } = await selectRows(run, order);
  const fields = await describeSelect(connection, statementFor(statement), CHECK_FIELD);
  const { keepFrom, marks } = digestsToKeep(run);
  const reuse = { keepFrom, isRekeyed: digests.newDigest !== undefined };
  const delivered = point.cursor?.delivered;
  const filter = await planningFilter(run);
  const mergeKey = job.incremental?.mergeKey;
  const comparesKeys = job.incremental?.deleteMissing && !job.destination.fullRefresh;
  const isNewest = source?.highest === undefined ? undefined : rows.scale.above(rows.column, source.highest - 1n);
  return {
    statement,
    columns: maskColumns(
      connection,
      job.source,
      fields.slice(0, order.length).map(({ column }) => column),
    ),
    estimatedRows: (await connection.catalog.estimate(statementFor(statement), undefined)).rows,
    increment: {
      delivered: delivered && { path: `${start.folder}/${delivered.file}`, crc32: delivered.crc32, ...reuse },
      layout,
      planning: { statement: probe.statement, filter, isOneSplit: needsOneSplit(run) },
      newest: isNewest ? { sql: `SELECT 1 AS n FROM ${rows.from} WHERE ${isNewest}`, watched, version } : undefined,
      isKeyUnique: mergeKey && holdsPrimaryKey(rows, mergeKey),
      keys: comparesKeys ? planKeys(rows, order, point.after) : undefined,
      warnings: warningsOf(run),
    },
    cursor: { ...(await nextCursor(run)), marks },
    load: replacesByKey(job) ? undefined : loadOf(run),
    usesCursor: point.cursor !== undefined,
  };
}

async function planRun(rows: CheckedSource, start: LoadStart): Promise<Run> {
  const point = await findStartingPoint(rows, start);
  const { cursor, goesBack } = point;
  const source = await blame(CHECK_FIELD, readSourceState(rows, point));
  const ranges = union(source ? [...point.missing, source.fresh] : []);
  await checkSource({ start, rows, point, source, ranges });

  const digests = await planDigests(rows, point);
  const next = source
    ? await blame(CHECK_FIELD, nextWindow(rows, point, source, ranges, digests.columns))
    : { window: point.window, clipped: false };
  const isWanted = ranges.some(({ after }) => after === undefined) ? !cursor || goesBack : !cursor && !source;
  const unmarked = await planUnmarked(rows, digests.oldDigest, cursor, isWanted);
  const movesOnUpdate =
    source?.now !== undefined && (rows.incremental.mode === 'lastmodified' || (await rows.database.isSetOnUpdate?.()));
  const ahead = movesOnUpdate
    ? [{ after: source.fresh.upTo, upTo: (source.now as bigint) + 365n * dayOf(rows.scale.name) }]
    : [];
  return { start, rows, point, source, ranges, ahead, digests, next, unmarked };
}

/** Stops where the source is not the one that the destination's records describe. */
async function checkSource(run: Pick<Run, 'start' | 'rows' | 'point' | 'source' | 'ranges'>): Promise<void> {
  const { rows } = run;
  const { cursor, after, held, goesBack } = run.point;
  if (cursor && cursor.maskKeyId !== maskKeyIdOf(rows.probe.columns)) throw otherMasks(rows.job, 'this source');
  if (replacesByKey(rows.job) && rows.scale.isTime) return;
  await refuseOverlap(rows, run.start.others ?? [], run.ranges);
  if (!cursor || after === undefined) return;
  if (held.length > 0) await refuseReplaced(rows, cursor);
  const delivered = goesBack ? held.at(-1)?.upTo : BigInt(cursor.highest ?? cursor.position ?? 0);
  const highest = run.source?.highest ?? 0n;
  if (rows.job.source.table !== undefined && delivered !== undefined && highest < delivered) {
    await refuseReusedIds(rows, cursor, highest, delivered);
  }
}

const allRead = ({ point, ranges, ahead }: Run): Interval[] => union([...point.window, ...ranges, ...ahead]);

function isRead(run: Run, column: string): string {
  const { scale, database } = run.rows;
  // A span with no lower bound would take the zero dates.
  return `(${within(scale, column, allRead(run))} ${run.unmarked.rule ? 'OR' : 'AND NOT'} ${database.isUnmarked(column)})`;
}

/** Each row in the old window or the next ends in a `RowRule` and a digest, by which a split skips and remembers it. */
async function selectRows(run: Run, order: Column[]): Promise<Pick<Probe, 'statement'> & Pick<Increment, 'layout'>> {
  const { rows, point, ranges, ahead, digests, next, unmarked } = run;
  const { database, column, scale } = rows;
  const isUnmarked = database.isUnmarked(column);
  const isIn = (intervals: Interval[]): string => within(scale, column, intervals);
  const rule = `CASE WHEN ${isUnmarked} THEN '${unmarked.rule ?? RowRule.skip}'
    WHEN ${isIn(subtract(ranges, point.heldAhead))} THEN '${RowRule.new}'
    WHEN ${isIn(subtract(ahead, point.heldAhead))} THEN '${RowRule.newExtra}'
    WHEN ${isIn(ranges)} THEN '${RowRule.ifUnknown}' ELSE '${RowRule.extra}' END`;
  const watched = isIn([...point.window, ...next.window, ...point.heldAhead, ...ahead]);
  const isWatched = `${watched} ${unmarked.next.watchesUnmarked ? 'OR' : 'AND NOT'} ${isUnmarked}`;
  const notInFuture = ahead.map(
    ({ after }) =>
      `(${scale.atMost(column, after as bigint)} OR ${isUnmarked} OR ${database.atMostNow(CLOCK_SKEW_SECONDS)})`,
  );
  const request = { isWatched, rule, digests: [...(digests.newDigest ? [digests.newDigest] : []), digests.oldDigest] };
  const { list, layout } = await database.listForGate(
    order.map(({ name }) => name),
    request,
  );
  return { statement: rows.statement(list, allOf(isRead(run, column), ...notInFuture)), layout };
}

/** Lets the planner divide the new rows, and not the whole table. Inside a query, the check column has another name. */
async function planningFilter(run: Run): Promise<string | undefined> {
  const { job, probe, connection, column, name } = run.rows;
  const { statement } = probe;
  if (job.source.query === undefined) return isRead(run, column);
  const { fields } = await connection.describe(statementFor(statement));
  const { origin, qualifier } = fields.find((field) => field.column.name === name) ?? {};
  if (!origin) return undefined;
  // In a join, `id` alone may be ambiguous, and not every server says what the query calls its table.
  const tables = qualifier ? [qualifier] : [undefined, job.incremental?.column?.split('.').at(-2), origin.table];
  for (const table of new Set(tables)) {
    const filter = isRead(run, [...(table ? [table] : []), origin.column].map(connection.dialect.quoteName).join('.'));
    if (await unlessRefused(connection.describe(statementFor(statement, filter)))) return filter;
  }
  return undefined;
}

/** With no key, two equal rows of which one was delivered are told apart by counting, so one split has to meet both. */
function needsOneSplit({ rows: { job }, point, digests }: Run): boolean {
  const isWholeTable = job.source.table !== undefined && !job.source.columns && !job.source.excludeColumns;
  return point.cursor !== undefined && !digests.hasKey && !isWholeTable;
}

/** The highest value that an earlier run saw, if this server does not show it, as a replica that lags does not. */
function unseenHighest({ point: { cursor, goesBack }, source }: Run): bigint | undefined {
  const seen = cursor?.highest === undefined || goesBack ? undefined : BigInt(cursor.highest);
  return seen !== undefined && (source?.highest === undefined || source.highest < seen) ? seen : undefined;
}

/** Which of the last run's digests go into the next list, even if this run does not meet their rows. */
function digestsToKeep(run: Run): Partial<ReturnType<typeof keepDigests>> {
  const { digests, unmarked } = run;
  const { cursor, goesBack } = run.point;
  if (!cursor || digests.newDigest || goesBack) return {};
  if (cursor.isKeyed && digests.isKeyed && unmarked.count <= FEW_UNMARKED_ROWS) {
    return keepDigests(cursor, run.next.window.map(toSpan));
  }
  // Rows that a lagging replica lacks must not look new when they return.
  return unseenHighest(run) !== undefined && unmarked.count === 0 ? { keepFrom: 0 } : {};
}

async function nextCursor(run: Run): Promise<IncrementPlan['cursor']> {
  const { rows, source, digests, next } = run;
  const position = source?.fresh.upTo;
  // The server makes a sample's digests, and has no key to mask them with.
  const sampled = digests.content.filter((name) => !columnNamed(rows.probe.columns, name)?.maskKeyId);
  const isSampled = position !== undefined && !replacesByKey(rows.job) && sampled.length > 0;
  return {
    column: rows.name,
    scale: rows.scale.name,
    position: position?.toString(),
    lastValue: await nextLastValue(run, position),
    highest: (unseenHighest(run) ?? source?.highest)?.toString(),
    window: next.window.map(toSpan),
    openWrites: next.openWrites,
    ahead: run.ahead.length === 0 ? undefined : { upTo: String(source?.now), plannedAt: Date.now() },
    identity: digests.columns,
    isKeyed: digests.isKeyed,
    hashesValues: rows.database.hashesValues,
    maskKeyId: maskKeyIdOf(rows.probe.columns),
    scales: digests.scales,
    clock: source?.clock,
    sample: isSampled ? await blame(CHECK_FIELD, takeSample(rows, position, sampled)) : undefined,
    ...run.unmarked.next,
  };
}

/** A value that no row has passed is printed as it was typed, and not one tick lower. */
async function nextLastValue({ rows, point, start }: Run, position: bigint | undefined): Promise<string | undefined> {
  const { cursor, after, isSeed } = point;
  const unmoved = isSeed ? start.seed : cursor?.position === position?.toString() ? cursor?.lastValue : undefined;
  return position === undefined || (position === after && unmoved !== undefined)
    ? unmoved
    : printLastValue(rows, position);
}

function loadOf(run: Run): IncrementPlan['load'] {
  const [first] = allRead(run);
  const after = run.unmarked.count > 0 ? undefined : first?.after;
  const extra = first && toSpan({ after, upTo: run.source?.fresh.upTo ?? first.upTo });
  return { ranges: run.ranges.map(toSpan), extra, at: Date.now() };
}

function warningsOf({ start, rows, point, source, next, unmarked }: Run): string[] {
  const held = `Earlier runs have loaded rows above ${start.seed} that are still in the destination. They are not loaded again.`;
  const clipped = `On a replica, late commits are looked for only among the ${formatCount(MAX_WATCHED_ROWS)} highest new values of ${rows.name}. Run more often.`;
  return [
    ...start.warnings,
    ...unmarked.warnings,
    // A script may well give the same last value every night, whereas a reset is meant to load something again.
    ...(point.held.length > 0 && start.seed !== rows.job.incremental?.lastValue ? [held] : []),
    ...(next.clipped && source?.isReplica && point.after !== undefined ? [clipped] : []),
  ];
}
