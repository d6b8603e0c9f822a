import type { Client, WorkflowExecutionDescription, WorkflowHandle } from '@temporalio/client';
import { findRun, hadCommitPermit, isPolling, listPollers, recentEvents } from '../../activities/liveness';
import { runSuffix } from '../../job/import-all-steps';
import { timeLimit } from '../../job/time-limits';
import { isRunningHere } from '../../workers/command/temporal-target';

const MAX_UNATTENDED_MS = 60 * 60 * 1000;
const RECENT_EVENTS = 50;

/** The memo that a command puts on its workflow, from which a later command decides whether to pick the run up. */
export interface CommandMemo {
  digest: string;
  /** The process that waits for the run. */
  command?: string;
  ownWorker: boolean;
  /** Identifies an earlier import of all tables that failed or was stopped, whose finished tables this run skips. */
  finishes?: string;
  /** The key of the run's receipts: records in the destination that it has published, kept until the command has the result. */
  receiptKey?: string;
}

export type EarlierRun =
  | { verdict: 'closed' | 'in use' | 'started elsewhere' }
  | {
      verdict: 'pick up';
      handle: WorkflowHandle;
      taskQueue: string;
      runId: string;
      receiptKey?: string;
      isBeingCancelled?: true;
    }
  | { verdict: 'outdated'; handle: WorkflowHandle; reason: string };

export async function judgeEarlierRun(
  client: Client,
  workflowId: string,
  digest: string,
  now = Date.now(),
): Promise<EarlierRun> {
  const run = await client.workflow.getHandle(workflowId).describe();
  if (run.status.name !== 'RUNNING') return { verdict: 'closed' };
  const memo = run.memo?.decant as CommandMemo | undefined;
  if (!memo) return { verdict: 'in use' };
  const attended = await isAttended(client, run, memo);
  if (attended !== false) return { verdict: attended ? 'in use' : 'started elsewhere' };

  const firstExecutionRunId = run.raw.workflowExecutionInfo?.firstRunId || undefined;
  const handle = client.workflow.getHandle(workflowId, undefined, { firstExecutionRunId });
  const outdated = (reason: string): EarlierRun => ({ verdict: 'outdated', handle, reason });
  if (memo.digest !== digest) return memo.ownWorker ? outdated('its job was different') : { verdict: 'in use' };
  const pickUp = {
    verdict: 'pick up',
    handle,
    taskQueue: run.taskQueue,
    runId: firstExecutionRunId ?? run.runId,
    // A run that was reset writes no receipts.
    receiptKey: run.raw.workflowExtendedInfo?.lastResetTime ? undefined : memo.receiptKey,
  } as const;
  // With no ledger, only the run itself knows that its rows may have arrived.
  if (await hadCommitPermit(client, run)) return pickUp;
  // A queue's workers will carry the cancel out, and only then is it known whether it came before the commit.
  if (run.raw.workflowExtendedInfo?.cancelRequested)
    return memo.ownWorker ? outdated('it was being cancelled') : { ...pickUp, isBeingCancelled: true };
  // Rows that were staged so long ago are stale, and must not be published beside fresh ones.
  if (run.memo?.paused !== true && now - (await lastWorkedOn(client, run)) > MAX_UNATTENDED_MS) {
    return outdated('it has had no worker for over an hour');
  }
  return pickUp;
}

/** The `finishes` of a new run: the last run of this id and job unless that completed, or the one that it continued. */
export async function findUnfinished(client: Client, workflowId: string, digest: string): Promise<string | undefined> {
  const run = await findRun(client, workflowId);
  const memo = run?.memo?.decant as CommandMemo | undefined;
  if (!run || memo?.digest !== digest || run.status.name === 'COMPLETED') return undefined;
  return memo.finishes ?? runSuffix(run.raw.workflowExecutionInfo?.firstRunId || run.runId);
}

/**
 * Whether a command still waits for the run. Undefined if one on another machine may, since a poller can be listed for
 * minutes after it was killed.
 */
async function isAttended(
  client: Client,
  run: WorkflowExecutionDescription,
  memo: CommandMemo,
): Promise<boolean | undefined> {
  if (memo.command === undefined) return true;
  const starterRuns = isRunningHere(memo.command);
  if (starterRuns || !memo.ownWorker) return starterRuns;
  // A command that has just started may not have begun to poll.
  if (starterRuns === undefined && Date.now() - run.startTime.getTime() < timeLimit('unattended')) return undefined;
  const pollers = await listPollers(client, run.taskQueue);
  if (pollers.some(({ identity }) => isRunningHere(identity))) return true;
  return pollers.some((poller) => isRunningHere(poller.identity) === undefined && isPolling(poller))
    ? undefined
    : false;
}

async function lastWorkedOn(client: Client, run: WorkflowExecutionDescription): Promise<number> {
  const events = await recentEvents(client, run, RECENT_EVENTS);
  const lastTask = events.find((event) => event.workflowTaskCompletedEventAttributes);
  const times = [lastTask?.eventTime, ...(run.raw.pendingActivities ?? []).map((each) => each.lastHeartbeatTime)];
  return Math.max(run.startTime.getTime(), ...times.map((time) => Number(time?.seconds ?? 0) * 1000));
}
