import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'vitest';
import { startCountingProxy } from '../../faults/support/counting-proxy';
import { importScene } from '../../faults/support/import-scene';
import { client, endWithTest } from '../../faults/support/runs';
import { startDecant, until } from '../../support/decant';

const BILLED_CALL = /^(RecordActivityTaskHeartbeat|QueryWorkflow|SignalWorkflowExecution|UpdateWorkflowExecution)/;
const WARM_UP_MS = 10_000;
const WINDOW_MS = 30_000;

const LINES = {
  import: 'import --table item --target-dir URL/new',
  export: 'export --table copy --export-dir URL/in',
  'import-all-tables': 'import-all-tables --exclude-tables copy --warehouse-dir URL/all',
};

// A slow machine can only make fewer calls in the time, so this cannot fail by being slow.
test.concurrent.for(Object.entries(LINES))(
  'a long %s on four connections makes at most two billable calls a second and few others, and shows its progress',
  async ([tool, line], t) => {
    const { db, disk } = await importScene(t);
    await db.query('CREATE TABLE copy (id INT)');
    for (const name of ['a', 'b', 'c']) await db.query(`CREATE VIEW ${name} AS SELECT * FROM item`);
    for (const name of ['a', 'b', 'c', 'd']) await disk.put(`in/${name}`, '1234567\n'.repeat(200_000));
    const proxy = await startCountingProxy(t);
    const args = `${line.replace('URL', disk.url)} --connect ${db.url} --username root -m 4 --max-rows-per-second 8`;
    const command = startDecant([...args.split(' '), '--workflow-id', db.name], { TEMPORAL_ADDRESS: proxy.address });
    t.onTestFinished(async () => {
      command.process.kill('SIGKILL');
      await command.finished;
    });
    const run = client.workflow.getHandle(db.name);
    endWithTest(t, run);

    async function billed(): Promise<number> {
      const started = (await run.fetchHistory()).events?.filter(
        (event) => event.activityTaskScheduledEventAttributes || event.timerStartedEventAttributes,
      );
      return (started?.length ?? 0) + proxy.calls.filter((name) => BILLED_CALL.test(name)).length;
    }

    await until('rows to show', () => /copying: [1-9]/.test(command.output.stderr), 200_000);
    await sleep(WARM_UP_MS);
    const [since, before, earlierCalls] = [Date.now(), await billed(), proxy.calls.length];
    await sleep(WINDOW_MS);
    const calls = (await billed()) - before;
    const seconds = (Date.now() - since) / 1000;
    const rateOf = (name: string) => proxy.calls.slice(earlierCalls).filter((each) => each === name).length / seconds;
    t.expect(calls).toBeGreaterThan(0);
    t.expect(calls / seconds).toBeLessThanOrEqual(2);
    // The command describes its run every 2 s, and the worker each run that it serves every 3 s.
    const runs = tool === 'import-all-tables' ? 4 : 1;
    t.expect(rateOf('DescribeWorkflowExecution')).toBeLessThanOrEqual(1 / 2 + runs / 2);
    t.expect(rateOf('QueryWorkflow')).toBeLessThanOrEqual(1 / 2);
    t.expect((await run.describe()).status.name).toBe('RUNNING');
    // Progress is still being reported.
    t.expect(proxy.calls.slice(earlierCalls)).toContain('SignalWorkflowExecution');
  },
);
