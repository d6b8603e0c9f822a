import { hostname } from 'node:os';
import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';
import type { History } from '@temporalio/common/lib/proto-utils';
import { CONTROL } from '../job/control';
import type { IsAlive, Owner } from '../job/owner';
import { timeLimit } from '../job/time-limits';

/** A poll lasts up to a minute, so a worker that is merely idle can look that old, and a little more. */
const POLL_MARGIN_MS = 5000;
const WORKFLOW_TASKS = 1;
export const DEADLINE_MS = 3000;

type RunAddress = Pick<Owner, 'workflowId' | 'runId'>;
type Events = NonNullable<History['events']>;

export interface Poller {
  identity: string;
  lastSeen: number;
}

/** For calls that only keep a display or a running step up to date, and so must not hang. */
export function withDeadline<T>(client: Client, calls: () => Promise<T>): Promise<T> {
  return client.withDeadline(Date.now() + DEADLINE_MS, calls);
}

/** That run, or else the newest of the id, if Temporal knows it. */
export async function findRun(
  client: Client,
  workflowId: string,
  runId?: string,
): Promise<WorkflowExecutionDescription | undefined> {
  try {
    return await client.workflow.getHandle(workflowId, runId).describe();
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

/** Newest first. */
export async function recentEvents(client: Client, { workflowId, runId }: RunAddress, count: number): Promise<Events> {
  const { history } = await client.workflowService.getWorkflowExecutionHistoryReverse({
    namespace: client.options.namespace,
    execution: { workflowId, runId },
    maximumPageSize: count,
  });
  return history?.events ?? [];
}

/**
 * Whether an export with no ledger may have committed. A procedure that commits by itself takes the permit before its
 * first call, so the whole history is read. Older histories hold an Update in place of the signal.
 */
export async function hadCommitPermit(client: Client, { workflowId, runId }: RunAddress): Promise<boolean> {
  const names = ((await client.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? []).map((event) =>
    event.workflowExecutionUpdateAcceptedEventAttributes
      ? CONTROL.askPermit
      : event.workflowExecutionSignaledEventAttributes?.signalName,
  );
  const count = (signal: string): number => names.filter((name) => name === signal).length;
  return count(CONTROL.askPermit) > count(CONTROL.returnPermit);
}

export async function listPollers(client: Client, taskQueue: string): Promise<Poller[]> {
  const { pollers } = await client.workflowService.describeTaskQueue({
    namespace: client.options.namespace,
    taskQueue: { name: taskQueue },
    taskQueueType: WORKFLOW_TASKS,
  });
  return pollers.map((each) => ({
    identity: each.identity ?? '',
    lastSeen: Number(each.lastAccessTime?.seconds) * 1000,
  }));
}

export function isPolling({ lastSeen }: Poller): boolean {
  return Date.now() - lastSeen < timeLimit('unattended') + POLL_MARGIN_MS;
}

/** How Temporal's SDK names a process by default, which is what the Web UI shows. */
export function processIdentity(): string {
  return `${process.pid}@${hostname()}`;
}

/** Undefined for a process on another machine. */
export function isRunningHere(identity: string): boolean | undefined {
  const [, pid, host] = /^(\d+)@(.*)$/.exec(identity) ?? [];
  if (host !== hostname()) return undefined;
  try {
    // In a container, a command can have the same id as the one that crashed before it.
    return Number(pid) !== process.pid && process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

export async function isServed(client: Client, taskQueue: string): Promise<boolean> {
  return (await listPollers(client, taskQueue)).some((poller) =>
    poller.identity === processIdentity() ? isPolling(poller) : (isRunningHere(poller.identity) ?? isPolling(poller)),
  );
}

/**
 * Judges the owners of a destination. One is dead if it is closed, unknown to Temporal, or unpaused with no worker for
 * a minute. A wrong verdict costs that run its claim and never any data, since a takeover fences it out.
 */
export function ownerJudge(client: Client, asker?: Owner): IsAlive {
  const firstAsked = Date.now();
  const latestRunIds = new Map<string, string>();

  /** The newest run of the id may be a later cron firing, a retry or a reset, so only continue-as-new is followed. */
  async function latestRunOf({ workflowId, runId }: RunAddress): Promise<WorkflowExecutionDescription | undefined> {
    const run = await findRun(client, workflowId, latestRunIds.get(runId) ?? runId);
    if (!run) {
      // A long transfer outlasts the retention of its first run.
      const newest = await findRun(client, workflowId);
      const isChained = newest?.raw.workflowExecutionInfo?.firstRunId === runId;
      // An id has one open run at a time, and the asker is not that owner.
      return isChained && workflowId !== asker?.workflowId ? newest : undefined;
    }
    if (run.status.name !== 'CONTINUED_AS_NEW') return run;
    const [last] = await recentEvents(client, run, 1);
    latestRunIds.set(runId, last?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId as string);
    return latestRunOf({ workflowId, runId });
  }

  return async (owner) => {
    if (owner.namespace !== client.options.namespace) return false;
    const run = await latestRunOf(owner);
    if (run?.status.name !== 'RUNNING') return false;
    if (run.memo?.paused === true) return true;

    const pollers = await listPollers(client, run.taskQueue);
    // Temporal forgets its pollers when it restarts, so an empty list proves nothing until a minute has passed.
    return pollers.length === 0 ? Date.now() - firstAsked < timeLimit('unattended') : pollers.some(isPolling);
  };
}
