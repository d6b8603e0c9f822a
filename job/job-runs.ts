// What is remembered of a saved job's runs, and which of them say how the job stands.

import type { ErrorCode } from './errors';
import { cutAfter } from './units';

/** A run is `lost` if Temporal has forgotten it and nothing recorded its end. */
export type RunResult = 'running' | 'succeeded' | 'failed' | 'cancelled' | 'terminated' | 'timed out' | 'lost';

export interface RunOutcome {
  result: RunResult;
  rows?: number;
  badRows?: number;
  error?: string;
  code?: ErrorCode;
}

/** A stored format. Times are in milliseconds. */
export interface JobRun extends RunOutcome {
  /** Empty if its command failed before it could start one. */
  workflowId: string;
  /** Of the first run, where it has continued as new. */
  runId: string;
  startedAt: number;
  endedAt?: number;
  /** Of a scheduled run. */
  dueAt?: number;
  /** Of a run that was given its date: the last moment that the date stands for. */
  runDate?: number;
  /** It loaded an older date than a run before it, or other rows than the Schedule would. So its success says nothing of how fresh the job is. */
  backfill?: boolean;
}

/** How a run that a command starts names its saved job, in its memo. */
export interface JobReference extends Pick<JobRun, 'runDate' | 'backfill'> {
  name: string;
  /** The workflow id in the Schedule's action, which tells the job from a deleted one of its name. */
  id: string;
}

/** What a run says of itself in its last step. */
export interface RunReport extends RunOutcome, Pick<JobRun, 'dueAt' | 'runDate' | 'backfill'> {
  /** As the workflow was given it, so it may be invalid. */
  job: unknown;
  jobName?: string;
  jobId?: string;
}

export interface ReportActivities {
  decantRecordRun(report: RunReport): Promise<void>;
  decantCallWebhook(report: RunReport): Promise<void>;
}

/** Temporal removes a Schedule with no times after a week, so a job that has none is given one in this year. */
export const FAR_YEAR = 2099;
export const KEPT_RUNS = 10;
const LONGEST_ERROR = 1000;

export const WORKERS_KEPT_STOPPING = "The run's workers kept stopping in the middle of a step.";

/** Whether Decant made up a Schedule's workflow id. One that is made by other means may repeat a deleted one's. */
export function isOwnJobId(workflowId: string): boolean {
  return /^job-[\w.-]+-[\da-f]{6}$/.test(workflowId);
}

export function outcomeOfResult(result: unknown): RunOutcome {
  const { rows, badRows } = (result ?? {}) as RunOutcome;
  return { result: 'succeeded', rows, badRows };
}

/** Takes what a workflow throws, or what Temporal's client throws for it. */
export function outcomeOfFailure(error: unknown): RunOutcome {
  let root = error as Error & { type?: ErrorCode };
  while (root.cause instanceof Error) root = root.cause;
  if (root.name === 'CancelledFailure') return { result: 'cancelled', error: 'The run was cancelled.' };
  if (root.name === 'TerminatedFailure') return { result: 'terminated', error: `Terminated: ${root.message}` };
  if (root.name === 'TimeoutFailure') return { result: 'failed', error: WORKERS_KEPT_STOPPING, code: 'Unavailable' };
  const shown = cutAfter(root.message, LONGEST_ERROR);
  return { result: root.type === 'TimedOut' ? 'timed out' : 'failed', error: shown, code: root.type ?? undefined };
}

export function hasFailed({ result }: RunOutcome): boolean {
  return result !== 'running' && result !== 'succeeded';
}

/** A run that never reported its end has only its start. */
export function endOf(run: JobRun): number {
  return run.endedAt ?? run.startedAt;
}

/** Newest first. Of two accounts of one run the later is taken, unless only the earlier knows its end. */
export function mergeRuns(...accounts: JobRun[]): JobRun[] {
  const byId = new Map<string, JobRun>();
  for (const run of accounts) {
    const known = byId.get(run.runId);
    if (!known || known.result === 'running' || run.result !== 'running') byId.set(run.runId, run);
    if (known?.backfill) byId.set(run.runId, { ...(byId.get(run.runId) as JobRun), backfill: true });
  }
  let newestDate = 0;
  return [...byId.values()]
    .sort((a, b) => a.startedAt - b.startedAt)
    .map((run) => {
      const backfill = run.backfill || (run.runDate !== undefined && run.runDate < newestDate);
      if (!backfill)
        newestDate = Math.max(newestDate, run.dueAt ?? Math.min(run.runDate ?? run.startedAt, run.startedAt));
      return backfill ? { ...run, backfill } : run;
    })
    .sort((a, b) => endOf(b) - endOf(a));
}

/** The successes that brought the job up to date, newest first. */
export function successesOf(runs: JobRun[]): JobRun[] {
  return runs.filter(({ result, backfill }) => result === 'succeeded' && !backfill);
}

/** The run by which a job is judged. A backfill that fails counts until the next run ends. */
export function lastEnded(runs: JobRun[]): JobRun | undefined {
  const ended = runs.filter(({ result }) => result !== 'running');
  return ended.find((run, index) => !run.backfill || (index === 0 && hasFailed(run)));
}

/**
 * When the scheduled runs were due that have failed, and whose dates no later run has loaded. Oldest first. `datesAt` is
 * equal for two times of one date. It looks only as far back as every run is kept, or it would miss a repair.
 */
export function missedTimes(runs: JobRun[], datesAt: (time: number) => string): number[] {
  const recent = runs.slice(0, KEPT_RUNS);
  const isLoaded = (dueAt: number, later: JobRun[]): boolean =>
    later.some((run) => {
      // A backfill with no date is a run that was given other rows.
      const time = run.runDate ?? (run.backfill ? undefined : (run.dueAt ?? run.startedAt));
      return run.result === 'succeeded' && time !== undefined && datesAt(time) === datesAt(dueAt);
    });
  return recent
    .flatMap(({ dueAt, ...run }, index) =>
      dueAt !== undefined && hasFailed(run) && !isLoaded(dueAt, recent.slice(0, index)) ? [dueAt] : [],
    )
    .reverse();
}

/** Bounds a record, so that no number of failures or backfills pushes out the last successes or the last failure. */
export function runsToKeep(runs: JobRun[]): JobRun[] {
  const kept = new Set([
    ...runs.slice(0, KEPT_RUNS),
    ...successesOf(runs).slice(0, KEPT_RUNS),
    runs.find(hasFailed),
    runs.find(({ backfill }) => !backfill),
    runs.find(({ backfill, result }) => !backfill && result !== 'running'),
  ]);
  return runs.filter((run) => kept.has(run));
}
