import type { Throttle } from '../../job/control';

/** What one table may use. With no connection, it is paused. */
export type Share = Required<Throttle>;

/**
 * Divides a run's limits among its running tables, which ask for `wanted` connections. The oldest come first, having
 * the most work to lose. Rows go with connections, and only the last tables take over the rate of idle ones, so that
 * shares seldom change.
 */
export function divideBudget(wanted: number[], limits: Share, areMoreWaiting: boolean): Share[] {
  let free = limits.parallelism;
  const granted = wanted.map((connections) => {
    const given = Math.min(connections, free);
    free -= given;
    return given;
  });
  const sharing = limits.parallelism - (areMoreWaiting ? 0 : free);
  return granted.map((parallelism) => ({
    parallelism,
    rowsPerSecond: parallelism && (limits.rowsPerSecond * parallelism) / sharing,
  }));
}
