import { countSplit, reportBackOff } from '../activities/metrics';
import { RunWatcher } from '../activities/run-watcher';
import type { BackOff } from '../job/back-off';
import type { Totals } from '../job/result';
import { Brake, HeldTooLong } from './back-off/brake';
import { strainFinder } from './back-off/strain';
import type { Gauge } from './gauge';
import type { Access, Database } from './worker-context';

export interface RunningSplit {
  number: number;
  direction: 'import' | 'export';
  database: Database;
  /** The job's own limits. */
  backOff: BackOff | undefined;
  gauge: Gauge;
  /** The most that it can use. One by default. */
  connections?: number;
  /** Whether `work` goes on from where it was stopped. If not, to stop it costs the step one of its attempts. */
  resumes?: boolean;
}

/** Runs a split's `work` within the limits of its database, and keeps its workflow and the metrics up to date. */
export async function runSplit<T extends Totals>(
  access: Access,
  split: RunningSplit,
  signal: AbortSignal,
  work: (stop: AbortSignal, connections: number) => Promise<T>,
): Promise<T> {
  const { database, gauge, connections = 1 } = split;
  const findStrain = strainFinder(access, database, split.direction === 'export', split.backOff);
  const brake: Brake | undefined =
    findStrain &&
    new Brake(findStrain, gauge, split.direction === 'import', (before, now) =>
      reportBackOff(database.name, before, now),
    );
  const stopWatching = RunWatcher.current().addSplit({
    number: split.number,
    gauge,
    whyBackingOff: () => brake?.reason,
  });

  /** Undefined if the split must wait again. It does so without its connections, which other runs may need. */
  async function attempt(granted: number): Promise<T | undefined> {
    if (!brake) return work(signal, granted);
    if (await brake.isStrained(signal)) return undefined;
    try {
      return await brake.over(signal, (stop) => work(stop, granted));
    } catch (error) {
      if (error instanceof HeldTooLong && split.resumes) return undefined;
      throw error;
    }
  }

  try {
    let totals: T | undefined;
    while (!totals) {
      await brake?.waitForCalm(signal);
      totals = await database.withConnectionSlots(connections, signal, attempt);
    }
    countSplit(database.name, split.direction, totals);
    return totals;
  } finally {
    stopWatching();
    brake?.release();
  }
}
