import type { BackOffLimits } from '../job/back-off';
import type { Totals } from '../job/result';
import type { Access, ConfiguredDatabase } from '../lake/access';
import { BackOff, HeldTooLong, type OnChange } from './back-off/back-off';
import { overloadFinder } from './back-off/overload';
import { SharedProgress } from './shared-progress';
import { stepContext } from './step-context';

interface RunningSplit {
  number: number;
  direction: 'import' | 'export';
  database: ConfiguredDatabase;
  /** The job's own limits. */
  backOff: BackOffLimits | undefined;
  /** The speed limit at the start. */
  rowsPerSecond: number | undefined;
  /** The most connections that it can use. One by default. */
  connections?: number;
  /** Whether `work` goes on from where it was stopped. If not, to stop it costs the step one of its attempts. */
  resumes?: boolean;
}

/** Runs a split's `work` within the limits of its database, and keeps its workflow and the metrics up to date. */
export async function runSplit<T extends Totals>(
  access: Access,
  split: RunningSplit,
  signal: AbortSignal,
  work: (stop: AbortSignal, progress: SharedProgress, connections: number) => Promise<T>,
): Promise<T> {
  const { database, connections = 1 } = split;
  const progress = new SharedProgress();
  progress.rowsPerSecond = split.rowsPerSecond ?? 0;
  const { watchSplit, countSplit, countBackOff } = stepContext();
  const findOverload = overloadFinder(access, database, split.direction === 'export', split.backOff);
  const onChange: OnChange = (before, now) => countBackOff(database.name, before, now);
  const backOff = findOverload && new BackOff(findOverload, progress, split.direction === 'import', onChange);
  const stopWatching = watchSplit({ number: split.number, progress, whyBackingOff: () => backOff?.reason });

  /** Undefined if the split must wait again. It does so without its connections, which other runs may need. */
  async function attempt(granted: number): Promise<T | undefined> {
    if (!backOff) return work(signal, progress, granted);
    if (await backOff.isOverloaded(signal)) return undefined;
    try {
      return await backOff.over(signal, (stop) => work(stop, progress, granted));
    } catch (error) {
      if (error instanceof HeldTooLong && split.resumes) return undefined;
      throw error;
    }
  }

  try {
    let totals: T | undefined;
    while (!totals) {
      await backOff?.waitUntilClear(signal);
      totals = await database.withConnectionSlots(connections, signal, attempt);
    }
    countSplit(database.name, split.direction, totals);
    return totals;
  } finally {
    stopWatching();
    backOff?.release();
  }
}
