// A job's `timeoutSeconds`. Running out of time cancels the run's scope, so it stops and cleans up as a cancel does.
import { type ApplicationFailure, CancellationScope, isCancellation, workflowInfo } from '@temporalio/workflow';
import { describeTimeout, isTimeout } from '../../job/time-limits';
import { type Continued, isContinuation, runLimit } from './execution';
import { runFailure } from './steps';

/**
 * Runs a whole workflow within its job's limit, which counts from the workflow's start, queued and paused time included.
 * `left` says what a run that is stopped leaves behind.
 */
export async function withTimeLimit<Result>(
  job: unknown,
  checkpoint: Continued | undefined,
  work: () => Promise<Result>,
  left = 'The destination is as it was.',
): Promise<Result> {
  // The job is not checked yet. Its first step refuses a faulty limit.
  const seconds = (job as { timeoutSeconds?: unknown } | null | undefined)?.timeoutSeconds;
  if (!isTimeout(seconds)) return work();
  const endsAt = (checkpoint && isContinuation() ? checkpoint.endsAt : undefined) ?? startOfRun() + seconds * 1000;
  Object.assign(runLimit, { seconds, endsAt });

  const outer = CancellationScope.current();
  const leftMs = endsAt - Date.now();
  const scope = new CancellationScope({ cancellable: true, timeout: leftMs > 0 ? leftMs : undefined });
  if (leftMs <= 0) scope.cancel();
  try {
    return await scope.run(work);
  } catch (error) {
    // A cron that fails goes on, so one that was cancelled must end as that.
    const endsCron = outer.consideredCancelled && Boolean(workflowInfo().cronSchedule);
    throw (isCancellation(error) && !endsCron && timedOut(left)) || error;
  }
}

/** The failure of a run that is past its limit. */
export function timedOut(left?: string): ApplicationFailure | undefined {
  const { seconds, endsAt } = runLimit;
  if (!seconds || Date.now() < (endsAt as number)) return undefined;
  return runFailure('TimedOut', [describeTimeout(seconds), left].filter(Boolean).join(' '), 'timeoutSeconds');
}

function startOfRun(): number {
  const { runId, originalExecutionRunId, startTime, cronScheduleToScheduleInterval } = workflowInfo();
  // A reset run has the start of the run that it copies. A cron run is created early, and then waits for its time.
  const isReset = runId !== (originalExecutionRunId || runId);
  return isReset ? Date.now() : startTime.getTime() + (cronScheduleToScheduleInterval ?? 0);
}
