import { DAY, floorDivide, SECOND } from '../../databases/mysql/incremental/scale';
import type { Session } from '../../databases/mysql/session';
import { allOf } from '../../databases/statements';
import { type Interval, isEmpty, subtract, union, within } from '../../job/spans';
import type { CheckedRows } from './checked-rows';
import type { Reading } from './reading';

/** Of the rows that one run adds, at most this many are remembered: 32 MB of digests. */
export const MAX_WATCHED_ROWS = 2_000_000;
const BUCKETS = 200n;
/** Past this many, new spans are watched whole, so that they join and the statement stays short. */
const MAX_SPANS = 300;
/** Spans share so many deadlines in each lookback, so that frequent runs do not make the cursor grow. */
const DEADLINES = 16;

export interface NextWindow {
  window: Interval[];
  /** Whether `MAX_WATCHED_ROWS` left gaps out. */
  clipped: boolean;
  /** Ranges of unique integers in which every value is taken. */
  complete?: Interval[];
}

/** Where a row could still appear that the server does not show yet. It lies within what this run reads. */
export async function nextWindow(session: Session, rows: CheckedRows, reading: Reading): Promise<NextWindow> {
  return rows.scale.isTime
    ? { window: recentTimes(rows, reading), clipped: false }
    : recentGaps(session, rows, reading);
}

/** Measured back from the newest row, so that a replica's lag does not count, unless that row lies in the future. */
function recentTimes(
  { scale }: CheckedRows,
  { window, fresh, highest, nowTicks, lookbackSeconds }: Reading,
): Interval[] {
  const read = union([...window, fresh]);
  if (highest === undefined) return read;

  const newest = nowTicks !== undefined && nowTicks < highest ? nowTicks : highest;
  const start = newest - BigInt(Math.round(lookbackSeconds * Number(SECOND)));
  // A DATE stands for the whole of its day.
  const after = (scale.name === 'date' ? floorDivide(start, DAY) * DAY : start) - 1n;
  return subtract(read, [{ upTo: after }]);
}

/** A number says nothing of when it was drawn, so each new span is watched for the lookback from now. */
async function recentGaps(session: Session, rows: CheckedRows, reading: Reading): Promise<NextWindow> {
  const { window, fresh, clock, lookbackSeconds } = reading;
  const now = clock.at - clock.stalled;
  const kept = window.filter(({ until }) => until === undefined || until > now);
  if (isEmpty(fresh)) return { window: kept, clipped: false };

  const isUnique = rows.scale.name === 'fixed-0' && (await hasUniqueIndex(session, rows));
  const parts = isUnique && union(kept).length < MAX_SPANS ? await partsWithGaps(session, rows, reading) : [fresh];
  const watched = await newestRows(session, rows, parts);
  const step = lookbackSeconds / DEADLINES;
  const until = step === 0 ? now : Math.ceil((now + lookbackSeconds) / step) * step;
  // The old cursor's value is among these: a row that shares it may be on its way while the cursor moves on.
  const joins = (span: Interval): boolean => span.until === undefined || span.until === until;
  const recent = union([...kept.filter(joins), ...watched.intervals]).map((each) => ({ ...each, until }));
  // Where values repeat, a row can share the cursor's at any later time.
  const cursorValue = isUnique ? [] : [{ after: fresh.upTo - 1n, upTo: fresh.upTo }];
  return {
    window: [...kept.filter((span) => !joins(span)), ...recent, ...cursorValue],
    clipped: watched.clipped,
    complete: subtract([fresh], parts),
  };
}

async function hasUniqueIndex(session: Session, { indexes, from, field }: CheckedRows): Promise<boolean> {
  const single = indexes.filter(({ columns }) => columns.length === 1 && columns[0] === field.orgName);
  if (single.length === 0) return false;
  const described = await session.query(`SHOW INDEX FROM ${from}`);
  return described.some((row) => row.Non_unique === '0' && single.some(({ name }) => name === row.Key_name));
}

/** No row can commit into a stretch of unique integers that is full. Rows that the filter hides count as there. */
async function partsWithGaps(
  session: Session,
  { from, column }: CheckedRows,
  { fresh, lowest }: Reading,
): Promise<Interval[]> {
  // The new rows may have been deleted since the highest was read.
  if (lowest === undefined || lowest > fresh.upTo) return [fresh];
  const after = lowest - 1n;
  const width = (fresh.upTo - after + BUCKETS - 1n) / BUCKETS;
  const parts: Interval[] = [{ after: fresh.after, upTo: after }];
  const buckets: Required<Omit<Interval, 'until'>>[] = [];
  for (let start = after; start < fresh.upTo; start += width) {
    buckets.push({ after: start, upTo: start + width < fresh.upTo ? start + width : fresh.upTo });
  }
  const counts = buckets.map(
    (each) => `(SELECT COUNT(*) FROM ${from} WHERE ${column} > ${each.after} AND ${column} <= ${each.upTo}) AS n`,
  );
  const { rows } = await session.select(`SELECT ${counts.join(', ')}`);
  const found = rows.flat().map((count) => BigInt(String(count)));
  return [...parts, ...buckets.filter((each, i) => (found[i] as bigint) < each.upTo - each.after)];
}

async function newestRows(
  session: Session,
  rows: CheckedRows,
  intervals: Interval[],
): Promise<{ intervals: Interval[]; clipped: boolean }> {
  const { from, filter, column, scale } = rows;
  const [first] = await session.query(
    `SELECT ${scale.exact(column)} AS value FROM ${from} WHERE ${allOf(filter, within(scale, column, intervals))}
     ORDER BY ${column} DESC LIMIT 1 OFFSET ${MAX_WATCHED_ROWS}`,
  );
  const floor = first?.value ? scale.toTicks(first.value) : undefined;
  if (floor === undefined) return { intervals, clipped: false };
  const raised = intervals.map(({ after, upTo }) => ({
    after: after !== undefined && after > floor ? after : floor,
    upTo,
  }));
  return { intervals: raised, clipped: true };
}
