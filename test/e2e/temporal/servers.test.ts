import { describe, test } from 'vitest';
import { judgeEarlierRun } from '../../../cli/run/start-run';
import { withFreeSlots } from '../../../workers/activity-slots';
import { importScene } from '../../faults/support/import-scene';
import { startEmptyTemporal } from '../../faults/support/private-servers';
import { client, endWithTest, progressWhen } from '../../faults/support/runs';
import { transferScene } from '../../faults/support/transfer-scene';
import { decant, startDecant, until } from '../../support/decant';
import { startWorker } from '../../support/worker';

const DAY_MS = 86_400_000;

describe.concurrent('a run that Temporal ends', () => {
  test.for(['its own worker', 'a queue'])('is explained by its command on %s, and by its status', async (way, t) => {
    const scene = await importScene(t);
    if (way === 'a queue') await scene.queue.serve();
    const id = scene.db.name;
    const command = startDecant([
      ...`import --connect ${scene.db.url} --username root -m 1 --workflow-id ${id} --delete-target-dir`.split(' '),
      ...['--query', scene.gatedQuery, '--target-dir', `${scene.disk.url}/out`],
      ...(way === 'a queue' ? ['--task-queue', scene.queue.name] : []),
    ]);
    await scene.gate.arrival();
    await client.workflow.getHandle(id).terminate('the wrong table');

    const said = /terminated: the wrong table\..* This run has published nothing\./;
    t.expect(await command.finished).toMatchObject({ code: 1, stderr: t.expect.stringMatching(said) });
    t.expect((await decant(['status', id])).stdout).toMatch(said);
    await scene.expectOld();
  });

  test('at its time limit says so', async (t) => {
    const workflowId = `test-${crypto.randomUUID()}`;
    const options = { workflowId, taskQueue: workflowId, workflowExecutionTimeout: '1 s', args: [{}] };
    await t.expect(client.workflow.execute('ImportWorkflow', options)).rejects.toThrow();
    t.expect((await decant(['status', workflowId])).stdout).toMatch(/timed out, at the limit.* published nothing/);
  });

  test('during its publish is not said to have published nothing', async (t) => {
    const scene = await importScene(t);
    const worker = scene.queue.serveInProcessOfItsOwn(/^after decantPublishImport/);
    const run = await scene.start();
    await worker.frozen();
    await run.terminate();
    const { stdout } = await decant(['status', run.workflowId]);
    t.expect(stdout).toMatch(/was terminated.* The outcome is not known: the rows may be published/);
    await scene.expectNew();
  });

  test('is said to leave its rows in HBase', async (t) => {
    const { queue } = await importScene(t);
    const run = await queue.start('ImportWorkflow', { destination: { hbase: { table: 'item' } } });
    await run.terminate('enough');
    const { stdout } = await decant(['status', run.workflowId]);
    t.expect(stdout).toContain('stay in HBase');
    t.expect(stdout).not.toContain('published nothing');
  });
});

test.concurrent('an account that can keep no ledger exports where Workflow Update is switched off', async (t) => {
  const scene = await transferScene(t, 'export');
  const { name } = scene.db;
  await scene.db.query(`CREATE USER ${name}@localhost; GRANT SELECT, INSERT ON ${name}.* TO ${name}@localhost`);
  t.onTestFinished(async () => void (await scene.db.query(`DROP USER ${name}@localhost`)));
  const off = ['--dynamic-config-value', 'frontend.enableUpdateWorkflowExecution=false'];
  const env = { TEMPORAL_ADDRESS: (await startEmptyTemporal(t, off)).address };
  const { code, stdout } = await decant([...scene.line.map((word) => (word === 'root' ? name : word)), '--json'], env);
  t.expect([code, stdout]).toEqual([0, t.expect.stringContaining('"publishMethod":"direct"')]);
  await scene.expectLoaded(1);
});

test.concurrent.for([
  ['commits by itself is not started over', 'COMMIT;', 'pick up'],
  ['does not commit is started over', '', 'outdated'],
])('a day after a crash, a long run of a procedure that %s', async ([, commit, verdict], t) => {
  const { db, line } = await transferScene(t, 'call');
  const { name } = db;
  await db.query(`DROP PROCEDURE add_one; CREATE PROCEDURE add_one(id INT) BEGIN INSERT copy VALUES (id); ${commit} END;
    CREATE USER ${name}@localhost; GRANT SELECT, INSERT, EXECUTE ON ${name}.* TO ${name}@localhost`);
  t.onTestFinished(async () => void (await db.query(`DROP USER ${name}@localhost`)));
  const flags = ['--workflow-id', name, '--max-rows-per-second', '1'];
  const command = startDecant([...line.map((word) => (word === 'root' ? name : word)), ...flags]);
  t.onTestFinished(() => void command.process.kill('SIGKILL'));
  const run = client.workflow.getHandle(name);
  endWithTest(t, run);
  await progressWhen(run, ({ rows }) => rows > 1);

  // Some minutes of progress reports lengthen the history as much.
  for (let i = 0; i < 30; i++) await run.signal('resume').then(() => run.query('progress'));
  command.process.kill('SIGKILL');
  await command.finished;
  const { digest } = (await run.describe()).memo.decant;
  t.expect((await judgeEarlierRun(client, name, digest, Date.now() + DAY_MS)).verdict).toBe(verdict);
});

test.concurrent('a run that continues as new while it is paused is still known to be paused', async (t) => {
  const scene = await importScene(t);
  const temporal = await startEmptyTemporal(t, [
    '--dynamic-config-value',
    'limit.historyCount.suggestContinueAsNew=50',
  ]);
  const line = `import --connect ${scene.db.url} --username root -m 1 --workflow-id held --delete-target-dir`;
  const command = startDecant(
    [...line.split(' '), '--query', scene.gatedQuery, '--target-dir', `${scene.disk.url}/out`],
    { TEMPORAL_ADDRESS: temporal.address },
  );
  t.onTestFinished(() => void command.process.kill('SIGKILL'));
  await scene.gate.arrival();

  await temporal.connected(async (own) => {
    const run = own.workflow.getHandle('held');
    const { runId, memo } = await run.describe();
    while ((await run.describe()).historyLength < 60) await run.signal('resume');
    await run.signal('pause');
    await until('the next run', async () => (await run.describe()).runId !== runId);
    await progressWhen(run, ({ paused }) => paused);
    command.process.kill('SIGKILL');
    await command.finished;
    t.expect((await judgeEarlierRun(own, 'held', memo.decant.digest, Date.now() + DAY_MS)).verdict).toBe('pick up');
  });
});

test.concurrent("steps that wait take none of a host's activity slots", async (t) => {
  const scene = await importScene(t);
  const config = { ...scene.config, databases: { shop: { ...scene.config.databases.shop, maxConnections: 1 } } };
  const worker = await startWorker(config, { taskQueue: scene.queue.name, maxConcurrentActivityTaskExecutions: 2 });
  t.onTestFinished(() => worker.stop());
  const owner = await scene.start({ gated: true, parallelism: 8 });
  await scene.gate.arrival();
  // These wait for the owner's claim, and the owner needs more steps before it can give that up.
  const waiters = await Promise.all([1, 2, 3].map(() => scene.start()));
  for (const waiter of waiters) await progressWhen(waiter, ({ warnings }) => warnings.length > 0);
  await scene.gate.open();
  await Promise.all([owner, ...waiters].map((run) => run.result()));
  await scene.expectNew();
});

test("a host's own activities keep their limit", async (t) => {
  const { tuner } = withFreeSlots({ taskQueue: 'any', maxConcurrentActivityTaskExecutions: 1 });
  const slots = tuner.activityTaskSlotSupplier;
  const permit = slots.tryReserveSlot();
  slots.markSlotUsed({ permit, slotInfo: { activityType: 'sendMail' } });
  t.expect(slots.tryReserveSlot()).toBeNull();
  const next = slots.reserveSlot({}, t.signal);
  slots.releaseSlot({ permit });
  await next;
  t.expect(slots.tryReserveSlot()).toBeNull();
});
