import { optionalTsToMs, tsToMs } from '@temporalio/common/lib/time';
import { describe, test } from 'vitest';
import { importScene } from './support/import-scene';
import { client, endOf } from './support/runs';

describe.concurrent('a time limit', () => {
  test('ends a paused run', async (t) => {
    const scene = await importScene(t);
    await scene.queue.serve();
    const run = await scene.start({ gated: true, timeoutSeconds: 3 });
    await run.signal('pause');
    t.expect(await endOf(run)).toBe('FAILED TimedOut');
    await scene.expectOld();
    await scene.expectNothingStaged();
  });

  test('does not start anew when the run continues as new', async (t) => {
    const scene = await importScene(t);
    await scene.queue.serve();
    const run = await scene.start({ split: { by: 'id', filesPerConnection: 65 }, timeoutSeconds: 3600 });
    t.expect(await endOf(run)).toBe('COMPLETED');

    const eventsOf = async (runId?: string) =>
      (await client.workflow.getHandle(run.workflowId, runId).fetchHistory()).events ?? [];
    const [[first], last] = await Promise.all([eventsOf(run.firstExecutionRunId), eventsOf()]);
    const usedMs = tsToMs(last[0]?.eventTime) - tsToMs(first?.eventTime);
    const timer = last.find((event) => event.timerStartedEventAttributes)?.timerStartedEventAttributes;
    t.expect(last[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId).toBeTruthy();
    t.expect(optionalTsToMs(timer?.startToFireTimeout)).toBeLessThanOrEqual(3_600_000 - usedMs + 2);
  });
});
