import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';
import type { Owner } from '../job/owner';
import { timeLimit } from '../job/time-limits';

/** A poll lasts up to a minute, so a worker that is merely idle can look that old, and a little more. */
const POLL_MARGIN_MS = 5000;
const WORKFLOW_TASKS = 1;

export interface Poller {
  identity: string;
  lastSeen: number;
}

/** The newest run of that id, if Temporal knows one. */
export async function findRun(client: Client, workflowId: string): Promise<WorkflowExecutionDescription | undefined> {
  try {
    return await client.workflow.getHandle(workflowId).describe();
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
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

/**
 * Judges the owners of a destination. One is dead if it is closed, unknown to Temporal, or unpaused with no worker for
 * a minute. A wrong verdict costs that run its claim and never any data, since a takeover fences it out.
 */
export function ownerJudge(client: Client): (owner: Owner) => Promise<boolean> {
  const firstAsked = Date.now();
  return async ({ namespace, workflowId, runId }) => {
    if (namespace !== client.options.namespace) return false;
    const run = await findRun(client, workflowId);
    if (run?.status.name !== 'RUNNING' || (run.raw.workflowExecutionInfo?.firstRunId || runId) !== runId) return false;
    if (run.memo?.paused === true) return true;

    const pollers = await listPollers(client, run.taskQueue);
    // Temporal forgets its pollers when it restarts, so an empty list proves nothing until a minute has passed.
    return pollers.length === 0 ? Date.now() - firstAsked < timeLimit('unattended') : pollers.some(isPolling);
  };
}
