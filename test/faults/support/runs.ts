import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection, type WorkflowHandle } from '@temporalio/client';
import type { TestContext } from 'vitest';
import type { Progress } from '../../../job/control';
import { until } from '../../support/decant';
import { TEMPORAL_ADDRESS } from '../../support/services';
import { startWorker } from '../../support/worker';
import { startWorkerProcess } from './worker-process';

/** Many tests poll at once, and a query costs Temporal about as much as a step. */
const QUERY_GAP_MS = 400;

export const client = new Client({ connection: Connection.lazy({ address: TEMPORAL_ADDRESS }) });

/** A task queue of a test's own, with no worker yet. Its workers and runs end with the test. */
export function freshQueue(test: TestContext, config: object) {
  const name = `test-${randomUUID()}`;
  return {
    name,
    async start(workflowType: string, job: unknown) {
      const workflowId = `test-${randomUUID()}`;
      const run = await client.workflow.start(workflowType, { taskQueue: name, workflowId, args: [job] });
      endWithTest(test, run);
      return run;
    },
    /** In this process. */
    async serve() {
      const worker = await startWorker(config, { taskQueue: name, stickyQueueScheduleToStartTimeout: '3 s' });
      let stopping: Promise<void> | undefined;
      const stop = () => (stopping ??= worker.stop());
      test.onTestFinished(stop);
      return { stop };
    },
    serveInProcessOfItsOwn: (freezeAt?: RegExp) => startWorkerProcess(test, name, config, freezeAt),
  };
}

export function endWithTest(test: TestContext, run: WorkflowHandle): void {
  test.onTestFinished(() => run.terminate().then(ignore, ignore));
}

export function progressWhen(run: WorkflowHandle, holds: (progress: Progress) => unknown): Promise<Progress> {
  return until(`progress where ${holds}`, async () => {
    await sleep(QUERY_GAP_MS);
    const progress = await run.query<Progress>('progress').catch(ignore);
    return progress && holds(progress) ? progress : undefined;
  });
}

/** Waits for the end. Gives the status and, for a failure, the error's code. */
export async function endOf(run: WorkflowHandle): Promise<string> {
  const code = await run.result().then(ignore, (error) => error.cause?.type);
  return [(await run.describe()).status.name, code].filter(Boolean).join(' ');
}

/** For each time that an activity was scheduled and ran, the number of its last attempt, in the order that they ended. */
export async function attemptsOf(run: WorkflowHandle, activity: string): Promise<number[]> {
  return (await lastAttempts(run, activity)).map((started) => Number(started?.attempt));
}

/**
 * The process that finished each copied split, in the order that they ended. A count of attempts would not show what a
 * crash cost: a busy Temporal can lose one of several splits that start together, and then tries it again.
 */
export async function copyingProcesses(run: WorkflowHandle): Promise<number[]> {
  return (await lastAttempts(run, 'decantCopySplit')).map((started) => Number.parseInt(`${started?.identity}`, 10));
}

async function lastAttempts(run: WorkflowHandle, activity: string) {
  const events = (await run.fetchHistory()).events ?? [];
  const scheduled = events
    .filter((event) => event.activityTaskScheduledEventAttributes?.activityType?.name === activity)
    .map(({ eventId }) => String(eventId));
  return events
    .map((event) => event.activityTaskStartedEventAttributes)
    .filter((started) => scheduled.includes(String(started?.scheduledEventId)));
}

function ignore(): undefined {}
