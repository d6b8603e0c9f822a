import type { Session } from '../../databases/mysql/session';
import { allOf } from '../../databases/statements';
import type { Cursor } from '../../job/cursor';
import type { Incremental } from '../../job/incremental';
import type { Interval } from '../../job/spans';
import type { CheckedRows } from './checked-rows';

/** What a run knows when it chooses the window for the next. */
export interface Reading {
  /** The window that it inherits, and reads again. */
  window: Interval[];
  /** From the old cursor to the new. */
  fresh: Interval;
  lowest?: bigint;
  highest?: bigint;
  clock: NonNullable<Cursor['clock']>;
  /** The server's clock as a value of a time column. */
  nowTicks?: bigint;
  lookbackSeconds: number;
  isReplica: boolean;
}

/** Undefined while there is neither a cursor nor a row. */
export async function takeReading(
  session: Session,
  { from, filter, column, scale }: CheckedRows,
  { mode, lookbackSeconds }: Incremental,
  after: bigint | undefined,
  window: Interval[],
  lastClock: Cursor['clock'],
): Promise<Reading | undefined> {
  const ticksOf = (printed: string | null | undefined): bigint | undefined =>
    printed ? scale.toTicks(printed) : undefined;
  const [clock] = await session.query(
    'SELECT UNIX_TIMESTAMP(NOW(6)) AS unix, NOW(6) AS wall, @@read_only AS read_only',
  );
  const nowTicks = scale.isTime ? ticksOf(scale.name === 'timestamp' ? clock?.unix : clock?.wall) : undefined;
  // MAX would compare the wall clocks of a TIMESTAMP, where ORDER BY compares its instants.
  const first = async (order: 'ASC' | 'DESC', limit?: string): Promise<bigint | undefined> => {
    const rows = `FROM ${from} WHERE ${allOf(filter, limit, `${column} IS NOT NULL`)}`;
    const [row] = await session.query(
      `SELECT ${scale.exact(column)} AS value ${rows} ORDER BY ${column} ${order} LIMIT 1`,
    );
    return ticksOf(row?.value);
  };

  const highest = await first('DESC', mode === 'lastmodified' ? scale.atMost(column, nowTicks as bigint) : undefined);
  const reached = mode === 'lastmodified' ? nowTicks : highest;
  const upTo = reached === undefined || (after !== undefined && after > reached) ? after : reached;
  if (upTo === undefined) return undefined;
  const needsLowest = !scale.isTime && upTo !== after;
  const at = Number(clock?.unix);
  const isReplica = !['0', 'OFF'].includes(clock?.read_only ?? '');
  // A replica with nothing new may have stopped, with a late commit still to come. That time counts against no span.
  const mayBeStalled = lastClock !== undefined && isReplica && upTo === after;
  return {
    window,
    fresh: { after, upTo },
    lowest: needsLowest ? await first('ASC', after === undefined ? undefined : scale.above(column, after)) : undefined,
    highest,
    clock: { at, stalled: (lastClock?.stalled ?? 0) + (mayBeStalled ? at - lastClock.at : 0) },
    nowTicks,
    lookbackSeconds,
    isReplica,
  };
}
