import { describe, type TestContext, test } from 'vitest';
import { judgeEarlierRun } from '../../cli/run/start-run';
import { decant, shortLimits, startDecant, until } from '../support/decant';
import { connectionsTo } from './support/gate';
import { importScene, ROWS } from './support/import-scene';
import { client, copyingProcesses, endOf, endWithTest, progressWhen } from './support/runs';
import { ADMIN } from './support/tested-database';

const MINUTE_MS = 60_000;

async function commandScene(t: TestContext, limits = {}) {
  const scene = await importScene(t);
  async function command(...flags: string[]) {
    const line = [
      ...['import', '--connect', scene.db.url, '--username', ADMIN, '--query', scene.gatedQuery],
      ...['--split-by', 'id', '--target-dir', `${scene.disk.url}/out`, ...flags],
    ];
    const running = startDecant(line, shortLimits({ heartbeat: 6000, ...limits }));
    t.onTestFinished(() => void running.process.kill('SIGKILL'));
    const [, id = ''] = await until('the id', () => /Workflow (\S+) has started/.exec(running.output.stderr));
    const run = client.workflow.getHandle(id, (await client.workflow.getHandle(id).describe()).runId);
    endWithTest(t, run);
    return {
      ...running,
      run,
      async atGate() {
        await progressWhen(run, ({ splits }) => splits.done === 3);
        await scene.gate.arrival();
      },
      async crash() {
        running.process.kill('SIGKILL');
        await running.finished;
      },
    };
  }
  return { ...scene, command };
}

describe.concurrent('the command', { timeout: 300_000 }, () => {
  test('picks its run up after kill -9, unless an hour has passed', async (t) => {
    const scene = await commandScene(t);
    const first = await scene.command('--delete-target-dir');
    await first.atGate();
    const { workflowId } = first.run;
    const verdictIn = async (minutes: number) =>
      (await judgeEarlierRun(client, workflowId, workflowId.slice(-12), Date.now() + minutes * MINUTE_MS)).verdict;
    t.expect(await verdictIn(0)).toBe('in use');
    await first.crash();
    t.expect([await verdictIn(55), await verdictIn(61)]).toEqual(['pick up', 'outdated']);
    await scene.expectOld();

    await scene.gate.open();
    const second = await scene.command('--delete-target-dir');
    const { code, stderr } = await second.finished;
    t.expect(stderr).toContain(`Picking up ${workflowId}`);
    t.expect(stderr).toContain(`Retrieved ${ROWS} records.`);
    t.expect(code).toBe(0);
    t.expect(await copyingProcesses(first.run)).toEqual(
      [first, first, first, second].map(({ process }) => process.pid),
    );
    await scene.expectNew();
    await scene.expectNothingStaged();
  });

  test('keeps a paused run however long it stood, but starts over when the job differs', async (t) => {
    const scene = await commandScene(t);
    const first = await scene.command('--append', '--workflow-id', scene.db.name);
    await first.atGate();
    await first.run.signal('pause');
    await progressWhen(first.run, ({ splits }) => splits.running === 0);
    await first.crash();
    const { memo = {} } = await first.run.describe();
    const { digest } = memo.decant as { digest: string };
    const { verdict } = await judgeEarlierRun(client, scene.db.name, digest, Date.now() + 600 * MINUTE_MS);
    t.expect(verdict).toBe('pick up');

    await scene.gate.open();
    const { code, stderr } = await (await scene.command('--delete-target-dir', '--workflow-id', scene.db.name))
      .finished;
    t.expect(stderr).toContain('because its job was different');
    t.expect(code).toBe(0);
    t.expect(await endOf(first.run)).toBe('TERMINATED');
    await scene.expectNew();
    await scene.expectNothingStaged();
  });

  test('takes the directory from a crashed command with another job, after a while', async (t) => {
    const scene = await commandScene(t, { unattended: 30_000 });
    const first = await scene.command('--append');
    await first.atGate();
    await first.crash();

    await scene.gate.open();
    const { code, stderr } = await (await scene.command('--delete-target-dir')).finished;
    t.expect(stderr).not.toContain('Picking up');
    t.expect(stderr).toContain(`${first.run.workflowId} has ${scene.disk.url}/out`);
    t.expect(code).toBe(0);
    await scene.expectNew();
    await scene.expectNothingStaged();
  });

  test.for(['SIGINT', 'SIGTERM'] as const)('cancels its run on %s', async (signal, t) => {
    const scene = await commandScene(t);
    const command = await scene.command('--delete-target-dir');
    await command.atGate();
    command.process.kill(signal);

    const { code, stderr } = await command.finished;
    t.expect(stderr).toContain('The run was cancelled.');
    t.expect(code).toBe(1);
    t.expect(await endOf(command.run)).toBe('CANCELLED');
    await until('the query to stop', async () => (await connectionsTo(scene.db)).length === 0);
    await scene.expectOld();
    await scene.expectNothingStaged();
  });

  test('given twice at once, makes two runs that take turns', async (t) => {
    const scene = await commandScene(t);
    const twins = await Promise.all([scene.command('--append'), scene.command('--append')]);
    await scene.gate.arrival();
    await scene.gate.open();
    for (const { finished } of twins) t.expect(await finished).toMatchObject({ code: 0 });
    await scene.expectNew({ times: 2, besideOld: true });
    await scene.expectNothingStaged();
  });

  test('controls a run by its id', async (t) => {
    const scene = await importScene(t);
    await scene.queue.serve();
    const run = await scene.start({ gated: true });
    const control = (action: string, ...flags: string[]) => decant([action, run.workflowId, ...flags]);
    await progressWhen(run, ({ splits }) => splits.done === 3);

    await Promise.all([control('pause'), control('throttle', '-m', '2', '--max-rows-per-second', '9000')]);
    t.expect(JSON.parse((await control('status', '--json')).stdout)).toMatchObject({
      status: 'RUNNING',
      paused: true,
      splits: { done: 3, total: 4 },
      limits: { parallelism: 2, rowsPerSecond: 9000 },
    });
    await control('resume');
    await progressWhen(run, ({ paused, splits }) => !paused && splits.running === 1);
    t.expect(await control('cancel')).toMatchObject({ code: 0 });
    t.expect(await endOf(run)).toBe('CANCELLED');

    const [status, late, bad, unknown] = await Promise.all([
      control('status'),
      control('pause'),
      control('throttle', '-m', '0'),
      decant(['status', `${run.workflowId}-not`]),
    ]);
    t.expect(status.stdout).toContain('is cancelled');
    t.expect(late).toMatchObject({ code: 1, stderr: t.expect.stringContaining('has already ended') });
    t.expect(bad).toMatchObject({ code: 1, stderr: t.expect.stringContaining('Give -m from 1 to') });
    t.expect(unknown).toMatchObject({ code: 1, stderr: t.expect.stringContaining('knows no run') });
    await scene.expectOld();
  });
});
