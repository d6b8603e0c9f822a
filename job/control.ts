import { formatBytes, formatCount, formatDuration } from './units';

/** The names by which any Temporal client reaches a running transfer. */
export const CONTROL = {
  pause: 'pause',
  resume: 'resume',
  cancel: 'cancel',
  throttle: 'throttle',
  progress: 'progress',
  /** Sent by a worker to the workflow whose splits it runs. */
  splitReport: 'decantSplitReport',
  /** A query, by which a step gets a value that it was passed by reference. */
  value: 'decantValue',
  /** A signal, by which an export that has no ledger asks its own workflow for the permit to commit. */
  askPermit: 'decantAskLeave',
  /** The query that gives the answer. */
  hasPermit: 'decantHasLeave',
  /** A signal, by which it gives the permit back, having committed nothing after all. */
  returnPermit: 'decantReturnLeave',
  /** An Update that asks and answers. Older histories hold it. */
  permitUpdate: 'decantLeaveToCommit',
  /** Sent by a step that has something to tell the user while it runs. */
  notice: 'decantNotice',
} as const;

export const MAX_PARALLELISM = 256;

export interface Throttle {
  parallelism?: number;
  /** For the whole run. Zero lifts the limit. */
  rowsPerSecond?: number;
}

/** By hand, so that the schema library stays out of the workflow bundle. */
export function isValidThrottle(value: unknown): value is Throttle {
  if (typeof value !== 'object' || value === null) return false;
  const { parallelism = 1, rowsPerSecond = 0, ...others } = value as Throttle;
  const isParallelism = Number.isInteger(parallelism) && parallelism >= 1 && parallelism <= MAX_PARALLELISM;
  return isParallelism && Number.isFinite(rowsPerSecond) && rowsPerSecond >= 0 && Object.keys(others).length === 0;
}

export type Phase =
  'claiming' | 'probing' | 'planning' | 'copying' | 'merging' | 'validating' | 'publishing' | 'cleaning up' | 'done';

export interface Progress {
  phase: Phase;
  paused: boolean;
  /** Why splits are waiting for the database's sake, while they are. */
  backingOff?: string;
  rows: number;
  bytes: number;
  /** A guess, from statistics or a sample. */
  estimatedRows?: number;
  splits: { done: number; running: number; total: number };
  /** What `splits` counts, where that is not splits. */
  unit?: 'tables' | 'steps';
  rowsPerSecond: number;
  secondsLeft?: number;
  limits: Throttle;
  warnings: string[];
}

export interface SplitReport {
  split: number;
  rows: number;
  bytes: number;
  backingOff?: string;
}

/** What a workflow keeps in its memo, which can be read with no query and no worker. */
export interface ControlMemo {
  paused?: boolean;
  /** Zero once the limit is lifted, and absent if there never was one. */
  rateOfEachSplit?: number;
}

/**
 * How long to wait before the next report of progress. Temporal Cloud bills each, so the wait grows with the run's age
 * until it is `steadyMs`. Reports also stay in the history, so it is at least a tenth of the newest split's age.
 */
export function reportGap(runAgeMs: number, splitAgeMs: number, steadyMs: number): number {
  return Math.max(Math.min(2 * runAgeMs, steadyMs), Math.round(splitAgeMs / 10));
}

/** One line, such as `copying: 1,200,000 rows, 214.3 MB, 2 of 4 splits, 610,000 rows/s, 2 s left`. */
export function describeProgress(progress: Progress): string {
  const { phase, paused, backingOff, rows, bytes, splits, unit = 'splits', rowsPerSecond, secondsLeft } = progress;
  const state = paused ? `paused while ${phase}` : phase;
  if (splits.total === 0) return state;
  const facts = [`${formatCount(rows)} rows`, formatBytes(bytes), `${splits.done} of ${splits.total} ${unit}`];
  if (backingOff && !paused) return `backing off, since ${backingOff}: ${facts.join(', ')}`;
  if (phase === 'copying' && rowsPerSecond > 0) facts.push(`${formatCount(rowsPerSecond)} rows/s`);
  if (secondsLeft !== undefined) facts.push(`${formatDuration(secondsLeft)} left`);
  return `${state}: ${facts.join(', ')}`;
}
