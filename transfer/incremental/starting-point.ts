import type { Session } from '../../databases/mysql/session';
import type { Cursor, Load } from '../../job/cursor';
import { DecantError } from '../../job/errors';
import type { Incremental } from '../../job/incremental';
import { type Interval, intersect, overlap, subtract, toInterval, union } from '../../job/spans';
import type { CheckedRows } from './checked-rows';
import { hasColumns } from './identity';
import { isSameLastValue, parseLastValue } from './last-value';
import { hasSampledRow } from './same-source';

/**
 * What a run is to start from. A cursor alone is continued. With a seed the run delivers the rows above it that
 * `holdings` lacks, and a cursor adds the late rows below it. With neither it starts at the beginning.
 */
export interface Start {
  cursor?: Cursor;
  /** Whether the cursor is of another source, and applies only if this one has its rows. */
  isBorrowed?: boolean;
  seed?: string;
  holdings?: Holdings;
  /** The cursors of other sources whose rows are in the destination. */
  others?: Cursor[];
}

/** What the destination has of the cursor's loads. */
export interface Holdings {
  loads: (Load & { state: 'present' | 'gone' | 'partial' | 'empty' })[];
  /** The newest file that no load accounts for. */
  unknownFile?: { name: string; modified: number };
}

export interface StartingPoint {
  /** Whose window and digests apply. */
  cursor?: Cursor;
  /** Everything above this is new. */
  after?: bigint;
  /** Whether that is the seed. */
  isSeed: boolean;
  /** Above the seed and at or below `after`: what the destination lacks, and what it holds. */
  missing: Interval[];
  held: Interval[];
  window: Interval[];
  /** Whether the run reads rows again that the cursor has passed. */
  goesBack: boolean;
  /** Where the destination may hold rows above the cursor, which changed while the last run was reading. */
  heldAhead: Interval[];
}

export async function findStartingPoint(
  session: Session,
  rows: CheckedRows,
  { mode }: Incremental,
  { cursor, isBorrowed, seed, holdings, others = [] }: Start,
): Promise<StartingPoint> {
  const ticksOf = async (value: string): Promise<bigint | undefined> => {
    const ticks = await parseLastValue(session, rows.scale, value);
    // As in Sqoop, rows that were modified at the very time given are included.
    return ticks !== undefined && mode === 'lastmodified' ? ticks - 1n : ticks;
  };
  const position = cursor?.position === undefined ? undefined : BigInt(cursor.position);
  const window = (cursor?.window ?? []).map(toInterval);
  const isSameScale = cursor?.scale === rows.scale.name;
  if (cursor && !isSameScale && (seed === undefined || holdings?.loads.some(({ state }) => state === 'present'))) {
    const message = `The type of ${rows.field.name} has changed since the cursor was recorded. Load everything again with \`destination.fullRefresh\`.`;
    throw new DecantError('Refused', message, 'incremental.column');
  }
  const heldAhead = cursor?.ahead ? [{ after: position, upTo: BigInt(cursor.ahead.upTo) }] : [];
  const plain = { missing: [], held: [], goesBack: false, heldAhead: [] };
  const continuing = { ...plain, cursor, after: position, isSeed: false, window, heldAhead };
  if (seed === undefined) return continuing;

  const from = await ticksOf(seed);
  // Where the cursor would only add late rows, a column that has been dropped since is no reason to stop.
  const fits = cursor && isSameScale && (holdings || (await hasColumns(session, rows, cursor.identity)));
  const isStranger = fits && isBorrowed && (hasRival(cursor, others) || !(await hasSampledRow(session, rows, cursor)));
  if (!fits || isStranger || position === undefined) return { ...plain, after: from, isSeed: true, window: [] };
  if (isSameLastValue(seed, cursor.lastValue)) return continuing;

  const loads: LocatedLoad[] = [];
  for (const load of holdings?.loads ?? []) {
    const start = load.after === undefined ? undefined : await ticksOf(load.after);
    loads.push({ ...load, spans: subtract(load.ranges.map(toInterval), start === undefined ? [] : [{ upTo: start }]) });
  }
  // A run that found no rows is believed only while nothing says that the destination was cleared to start again.
  const counted = loads.some(({ state }) => state === 'gone') ? ['present'] : ['present', 'empty'];
  const passed = [{ after: from, upTo: position }];
  const held = intersect(union(loads.flatMap(({ state, spans }) => (counted.includes(state) ? spans : []))), passed);
  // A printed time comes back one tick lower, and the run that printed it has delivered that tick.
  if (mode === 'lastmodified' && from !== undefined && held[0]?.after === from + 1n) held[0].after = from;
  const lacking = subtract(passed, held);
  refuseDoubt(loads, lacking, holdings?.unknownFile, seed, cursor);

  const after = held.at(-1)?.upTo ?? from;
  const isUseful = after !== undefined && (held.length > 0 || overlap(window, [{ upTo: after }]));
  const holdsNewest =
    loads.some(({ state }) => state === 'present') && !overlap(lacking, [{ after: position - 1n, upTo: position }]);
  return {
    cursor: isUseful || lacking.length === 0 ? cursor : undefined,
    after,
    isSeed: held.length === 0,
    missing: after === undefined ? [] : intersect(lacking, [{ upTo: after }]),
    held,
    window: subtract(window, lacking),
    goesBack: lacking.length > 0,
    heldAhead: holdsNewest ? heldAhead : [],
  };
}

/** Whether another source has loaded the same check values, whose rows the cursor would take for late ones. */
function hasRival(cursor: Cursor, others: Cursor[]): boolean {
  const rangesOf = ({ loads = [] }: Cursor): Interval[] => loads.flatMap(({ ranges }) => ranges.map(toInterval));
  return others.some((other) => other.source !== cursor.source && overlap(rangesOf(other), rangesOf(cursor)));
}

type LocatedLoad = Holdings['loads'][number] & { spans: Interval[] };

/** Stops unless reading `lacking` again is sure to give exactly the rows that the destination does not have. */
function refuseDoubt(
  loads: LocatedLoad[],
  lacking: Interval[],
  unknownFile: Holdings['unknownFile'],
  seed: string,
  { lastValue }: Cursor,
): void {
  const repeated = loads.filter(({ spans }) => overlap(spans, lacking));
  const present = loads.filter(({ state }) => state === 'present');
  const wasNeverLoaded =
    subtract(
      lacking,
      repeated.flatMap(({ spans }) => spans),
    ).length > 0;
  const doubts = [
    repeated.some(({ state }) => state === 'partial') && "only a part of an earlier run's load is left",
    unknownFile &&
      (wasNeverLoaded || repeated.some(({ at }) => unknownFile.modified >= at)) &&
      `${unknownFile.name} may hold some of them`,
    present.some(({ extra }) => extra && overlap([toInterval(extra)], lacking)) &&
      "some of them arrived late, in a later run's files",
    present.length > 0 &&
      repeated.some(({ state, extra }) => state === 'gone' && extra) &&
      'files that are gone also held rows that arrived late',
  ];
  const doubt = doubts.find(Boolean);
  if (!doubt) return;
  throw new DecantError(
    'Refused',
    `Decant cannot tell which rows above ${seed} the destination holds, since ${doubt}. To add only new rows, give ` +
      `${lastValue} as the last value. To load everything again, give \`destination.fullRefresh\`.`,
  );
}
