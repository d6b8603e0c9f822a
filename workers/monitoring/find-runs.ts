// Finds a saved job's runs. Its record lacks those that are open, were terminated, or are older than the record itself,
// so Temporal is asked about the rest, for as long as it knows them.

import { type Client, TimeoutFailure, WorkflowFailedError, WorkflowNotFoundError } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common/lib/time';
import { findRun } from '../../activities/liveness';
import { type RawSchedule, readRuns } from '../../activities/run-record';
import type { ControlMemo } from '../../job/control';
import {
  type JobRun,
  KEPT_RUNS,
  lastEnded,
  mergeRuns,
  outcomeOfFailure,
  outcomeOfResult,
  type RunOutcome,
  type RunResult,
  successesOf,
} from '../../job/job-runs';

/** By Temporal's WorkflowExecutionStatus. With any other, the run itself has to be asked. */
const RESULTS: Record<number, RunResult> = {
  2: 'succeeded',
  3: 'failed',
  4: 'cancelled',
  5: 'terminated',
  7: 'timed out',
};
const RUNNING = 1;
const LISTED_RUNS = 1000;
/** A task that keeps failing, as on a worker too old for the job, is no better than one that no worker takes. */
const STUCK_ATTEMPT = 3;
const FORGOTTEN = 'The run did not report its end, and Temporal no longer has it.';

export interface FoundRun extends JobRun {
  /** These three are of an open run. */
  taskQueue?: string;
  paused?: boolean;
  isStuck?: boolean;
}

export type ListedRun = JobRun & { workflowType: string };

/** The newest runs that commands have started for saved jobs. One call serves all jobs, since Temporal allows few. */
export async function listManualRuns({ workflowService, options }: Client, idPrefix: string): Promise<ListedRun[]> {
  const query = [
    `WorkflowId STARTS_WITH '${idPrefix}'`,
    "ExecutionStatus != 'ContinuedAsNew'",
    'TemporalScheduledById IS NULL',
    'ParentWorkflowId IS NULL',
  ].join(' AND ');
  const request = { namespace: options.namespace, query, pageSize: LISTED_RUNS };
  return (await workflowService.listWorkflowExecutions(request)).executions.map((run) => ({
    workflowType: run.type?.name ?? '',
    workflowId: run.execution?.workflowId ?? '',
    runId: run.execution?.runId ?? '',
    result: RESULTS[run.status ?? 0] ?? 'running',
    startedAt: optionalTsToMs(run.startTime) ?? 0,
    endedAt: optionalTsToMs(run.closeTime),
  }));
}

/** Newest first. */
export async function findRuns(
  client: Client,
  name: string,
  job: RawSchedule,
  listed: ListedRun[],
): Promise<FoundRun[]> {
  const recorded = await readRuns(client, name, job);
  const action = job.schedule?.action?.startWorkflow;
  const manual = listed.flatMap(({ workflowType, ...run }) =>
    workflowType === action?.workflowType?.name && run.workflowId.startsWith(`${action.workflowId}-`) ? [run] : [],
  );
  const droppedBefore = recorded[KEPT_RUNS - 1]?.startedAt ?? 0;
  const open = new Set(job.info?.runningWorkflows?.map(({ runId }) => runId));
  const unrecorded = [...scheduledRuns(job), ...manual].filter(
    (run) => (run.startedAt > droppedBefore || open.has(run.runId)) && !recorded.some((each) => covers(each, run)),
  );

  // Of the runs that have ended, only the two that a status shows are worth the calls.
  const sketch = mergeRuns(...unrecorded, ...recorded);
  const shown = [lastEnded(sketch)?.runId, successesOf(sketch)[0]?.runId];
  const isWanted = (run: JobRun): boolean =>
    run.result === 'running' || (shown.includes(run.runId) && unrecorded.includes(run));
  const all = [...unrecorded, ...recorded];
  return mergeRuns(...(await Promise.all(all.map((run) => (isWanted(run) ? lookUp(client, run) : run)))));
}

/** A Schedule keeps its last ten runs, and how they ended, whatever the retention. */
function scheduledRuns({ info }: RawSchedule): JobRun[] {
  return (info?.recentActions ?? []).map(({ startWorkflowResult, startWorkflowStatus, scheduleTime, actualTime }) => ({
    workflowId: startWorkflowResult?.workflowId ?? '',
    runId: startWorkflowResult?.runId ?? '',
    result: RESULTS[startWorkflowStatus ?? 0] ?? 'running',
    startedAt: optionalTsToMs(actualTime) ?? 0,
    dueAt: optionalTsToMs(scheduleTime),
  }));
}

/** A listing names a run that has continued as new by its last part. */
function covers(recorded: JobRun, { workflowId, runId, startedAt }: JobRun): boolean {
  const isWithin = startedAt >= recorded.startedAt && startedAt <= (recorded.endedAt ?? 0);
  return recorded.runId === runId || (recorded.workflowId === workflowId && isWithin);
}

async function lookUp(client: Client, known: JobRun): Promise<FoundRun> {
  const { workflowId } = known;
  const newest = await findRun(client, workflowId);
  const isNewest = [newest?.runId, newest?.raw.workflowExecutionInfo?.firstRunId].includes(known.runId);
  const run = isNewest ? newest : newest && (await findRun(client, workflowId, known.runId));
  const forgotten: JobRun = known.result === 'running' ? { ...known, result: 'lost', error: FORGOTTEN } : known;
  if (!run) return forgotten;

  const found = { ...known, runId: run.raw.workflowExecutionInfo?.firstRunId || run.runId };
  if (run.status.code === RUNNING) {
    const isStuck = (run.raw.pendingWorkflowTask?.attempt ?? 0) >= STUCK_ATTEMPT;
    const { paused } = (run.memo ?? {}) as ControlMemo;
    return { ...found, result: 'running', taskQueue: run.taskQueue, paused, isStuck };
  }
  try {
    const outcome = await outcomeOf(client.workflow.getHandle(workflowId, run.runId).result());
    return { ...found, ...outcome, endedAt: run.closeTime?.getTime() };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return forgotten;
    throw error;
  }
}

function outcomeOf(result: Promise<unknown>): Promise<RunOutcome> {
  return result.then(outcomeOfResult, (error: unknown) => {
    if (!(error instanceof WorkflowFailedError)) throw error;
    if (!(error.cause instanceof TimeoutFailure)) return outcomeOfFailure(error);
    return { result: 'timed out', error: 'Temporal ended the run, at the limit that it was started with.' };
  });
}
