// Temporal chains cron firings, retries and resets to the first run, just as it does a run that continues as new.
import { randomUUID } from 'node:crypto';
import type { WorkflowHandle, WorkflowOptions } from '@temporalio/client';
import { describe, type TestContext, test } from 'vitest';
import { until } from '../support/decant';
import { importScene } from './support/import-scene';
import { client, endOf, endWithTest, freshQueue, progressWhen } from './support/runs';
import { type Kind, transferScene } from './support/transfer-scene';

const CRON = { cronSchedule: '@every 5s' };

async function chainScene(t: TestContext, kind: Kind) {
  const scene = await transferScene(t, kind);
  const queue = freshQueue(t, scene.config);
  /** Gives the first run alone. */
  async function start(options: Partial<WorkflowOptions> = {}, job: object = {}) {
    const workflowId = `test-${randomUUID()}`;
    const args = [{ ...scene.job, ...job }];
    const chain = await client.workflow.start(scene.type, { taskQueue: queue.name, workflowId, args, ...options });
    endWithTest(t, chain);
    return runOf(chain, chain.firstExecutionRunId);
  }
  return { ...scene, queue, start };
}

function runOf({ workflowId }: WorkflowHandle, runId?: string | null): WorkflowHandle {
  return client.workflow.getHandle(workflowId, runId ?? undefined, { followRuns: false });
}

/** Waits for a firing to complete, and gives the next. */
async function nextFiring(run: WorkflowHandle): Promise<WorkflowHandle> {
  await until('the firing to end', async () => (await run.describe()).closeTime, 240_000);
  const last = (await run.fetchHistory()).events?.at(-1);
  const next = last?.workflowExecutionCompletedEventAttributes?.newExecutionRunId;
  if (!next) throw new Error(`The firing ended with ${JSON.stringify(last)}`);
  return runOf(run, next);
}

/** Resets a run to one of its workflow tasks. A negative `index` counts from the last. */
async function reset(run: WorkflowHandle, index: number): Promise<WorkflowHandle> {
  const tasks = (await run.fetchHistory()).events?.filter((event) => event.workflowTaskCompletedEventAttributes);
  const { runId } = await client.workflowService.resetWorkflowExecution({
    namespace: client.options.namespace,
    workflowExecution: { workflowId: run.workflowId, runId: (await run.describe()).runId },
    workflowTaskFinishEventId: tasks?.at(index)?.eventId,
    requestId: randomUUID(),
  });
  return client.workflow.getHandle(run.workflowId, runId);
}

describe.concurrent('a cron', () => {
  test('exports at each firing', async (t) => {
    const scene = await chainScene(t, 'export');
    await scene.queue.serve();
    const second = await nextFiring(await scene.start(CRON));
    await nextFiring(second);
    // The chain goes on, so the table is read once and judged by its own size.
    const counts = await scene.db.query('SELECT DISTINCT COUNT(*) AS n FROM copy GROUP BY id');
    t.expect(counts).toHaveLength(1);
    t.expect(Number(counts[0].n)).toBeGreaterThanOrEqual(2);
  });

  test('dates an import by when it was due, and outlasts 256 splits', { timeout: 600_000 }, async (t) => {
    const scene = await chainScene(t, 'append');
    await scene.queue.serve();
    const destination = { dir: `${scene.disk.url}/{{date:HHmmss}}` };
    const job = { destination, parallelism: 4, split: { filesPerConnection: 65 } };
    const first = await scene.start(CRON, job);
    const second = await nextFiring(first);
    await nextFiring(second);
    for (const firing of [first, second]) {
      const dir = ((await firing.describe()).executionTime as Date).toISOString().slice(11, 19).replaceAll(':', '');
      await scene.expectLoaded(1, [dir]);
      t.expect((await scene.disk.names(dir)).length).toBeGreaterThan(256);
    }
  });
});

describe.concurrent('a reset', () => {
  test.for(['export', 'append', 'merge', 'all'] as const)('of a finished %s loads all or fails', async (kind, t) => {
    const scene = await chainScene(t, kind);
    await scene.queue.serve();
    const first = await scene.start();
    t.expect(await endOf(first)).toBe('COMPLETED');
    for (const index of [-1, 3]) {
      t.expect(await endOf(await reset(first, index)), `task ${index}`).toBe('FAILED Refused');
      await scene.expectLoaded(1);
    }
    await scene.clear();
    t.expect(await endOf(await reset(first, 0))).toBe('COMPLETED');
    await scene.expectLoaded(1);
  });

  test('in the middle of an import starts it over', async (t) => {
    const scene = await importScene(t);
    await scene.queue.serve();
    const first = await scene.start({ gated: true, ifExists: 'append' });
    await progressWhen(first, ({ splits }) => splits.done === 3);
    const second = await reset(first, -1);
    await scene.gate.open();
    await second.result();
    await scene.expectNew({ besideOld: true });
    await scene.expectNothingStaged();
  });

  test('in the middle of an export starts it over', async (t) => {
    const scene = await chainScene(t, 'export');
    const doomed = scene.queue.serveInProcessOfItsOwn(/^after decantLoadSplit$/);
    const first = await scene.start();
    await doomed.frozen();
    await doomed.kill();
    const second = await reset(first, -1);
    await scene.queue.serve();
    await second.result();
    await scene.expectLoaded(1);
  });
});

describe.concurrent('a retry of the workflow', () => {
  test.for([
    ['export', /^after decantPublishTable$/],
    ['append', /^after decantPublishImport$/],
    ['all', /^after decantPublishImport$/],
  ] as const)('does not repeat the %s that a timed-out attempt committed', async ([kind, point], t) => {
    const scene = await chainScene(t, kind);
    const doomed = scene.queue.serveInProcessOfItsOwn(point);
    const first = await scene.start({ workflowRunTimeout: '25 s', retry: { backoffCoefficient: 1 } });
    await doomed.frozen();
    await doomed.kill();
    const caught = runOf(first, (await runOf(first).describe()).runId);
    await until('the attempt to time out', async () => (await caught.describe()).closeTime);
    await scene.queue.serve();
    await client.workflow.getHandle(first.workflowId).result();
    await scene.expectLoaded(1);
  });
});
