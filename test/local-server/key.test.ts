import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { linesIn } from '../jobs/support';
import { decant, type Running, until } from '../support/decant';
import { endOf, type LocalScene, localScene, startWithPayloads } from './scene';

let scene: LocalScene;
let worker: Running;
const ROWS = ['secret-key-a,1', 'secret-key-b,2', 'secret-key-c,3'];
const QUERY = ['--query', "SELECT * FROM item WHERE 'secret-sql' <> '' AND $CONDITIONS", '--split-by', 'id', '-m', '2'];

beforeAll(async () => {
  scene = await localScene();
  await scene.db.query(`CREATE TABLE item (id VARCHAR(20) PRIMARY KEY, n INT);
    INSERT INTO item VALUES ('secret-key-a', 1), ('secret-key-b', 2), ('secret-key-c', 3)`);
  worker = await scene.startWorker();
});
afterAll(() => scene?.end());

const refusal = (reason: string) => ({ status: 'FAILED', error: expect.stringContaining(reason) });
const jobInto = (dir: string) => ({
  source: { database: 'shop', table: 'item' },
  destination: { dir: `file://${scene.root}/${dir}` },
});

test("the server stores nothing readable of a run, its error or a saved job, and the owner's commands read it all", async () => {
  await scene.run(...scene.importLine('own', ...QUERY, '--workflow-id', 'visible-id'));
  expect(linesIn(join(scene.root, 'own'))).toEqual(ROWS);

  const bad = scene.importLine('bad', '--table', 'item', '--where', 'secret_column = 1', '--task-queue', 'decant');
  expect(await decant(bad, scene.env)).toMatchObject({ code: 1, stderr: expect.stringContaining('secret_column') });

  await scene.run('job', '--create', 'nightly', '--cron', '0 2 29 2 *', '--', ...scene.importLine('saved', ...QUERY));
  const schedule = { namespace: 'default', scheduleId: 'nightly' };
  const { workflowService } = scene.keyless;
  await workflowService.patchSchedule({ ...schedule, patch: { triggerImmediately: {} }, requestId: randomUUID() });
  const action = await until(
    'a run',
    async () => (await workflowService.describeSchedule(schedule)).info.recentActions[0],
  );
  expect(await endOf(scene, action.startWorkflowResult.workflowId)).toMatchObject({ status: 'COMPLETED', rows: 3 });
  // Naming the local server by its address changes nothing.
  const shown = await decant(['job', '--show', 'nightly'], { ...scene.env, TEMPORAL_ADDRESS: scene.address });
  expect(shown.stdout).toMatch(/secret-sql.*completed, 3 rows/s);

  expect(scene.storedBytes()).toContain('visible-id');
  expect(scene.storedBytes().match(/secret.{0,40}/g)).toBeNull();
  expect(scene.storedBytes()).not.toContain(scene.db.name);
  expect(statSync(join(scene.dataDir, 'key')).mode & 0o777).toBe(0o600);
});

test('a worker refuses a job that was not made with the key, and so does --exec', async () => {
  const action = { taskQueue: 'decant', args: [jobInto('keyless')] };
  await scene.keyless.workflow.start('ImportWorkflow', { ...action, workflowId: 'keyless' });
  expect(await endOf(scene, 'keyless')).toMatchObject(refusal('not made with your key'));

  await scene.keyless.schedule.create({
    scheduleId: 'keyless',
    spec: {},
    action: { ...action, type: 'startWorkflow', workflowType: 'ImportWorkflow' },
    memo: { decant: { version: 1, flags: { connect: [scene.db.url], username: ['root'], table: ['item'] } } },
  });
  expect((await decant(['job', '--exec', 'keyless'], scene.env)).stderr).toContain(
    'no job that was saved with your key',
  );
  expect(existsSync(join(scene.root, 'keyless'))).toBe(false);
});

test("a worker does not run the owner's job again from a copy or a reset", async () => {
  const { keyless } = scene;
  await scene.run(...scene.importLine('once', '--table', 'item', '--task-queue', 'decant', '--workflow-id', 'once'));
  rmSync(join(scene.root, 'once'), { recursive: true });
  const { events } = await keyless.workflow.getHandle('once').fetchHistory();
  const { input, originalExecutionRunId: runId } = events[0].workflowExecutionStartedEventAttributes;

  for (const [workflowId, reason] of [
    ['other', 'not made with your key for this workflow'],
    ['once-2030-01-01T00:00:00Z', 'not made with your key for this workflow'],
    ['once', 'a copy from another run'],
  ]) {
    await startWithPayloads(keyless, workflowId, input);
    expect(await endOf(scene, workflowId)).toMatchObject(refusal(reason));
  }
  await keyless.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: 'once', runId },
    workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
    requestId: randomUUID(),
  });
  expect(await endOf(scene, 'once')).toMatchObject(refusal('was reset'));
  expect(existsSync(join(scene.root, 'once'))).toBe(false);
});

test('the children of import-all-tables run, and a signal without the key does not stop a run', async () => {
  const line = ['import-all-tables', '--connect', scene.db.url, '--warehouse-dir', `file://${scene.root}/all`];
  await scene.db.query('LOCK TABLES item WRITE');
  try {
    await scene.run(...line, '--task-queue', 'decant', '--workflow-id', 'all', '--detach');
    await scene.keyless.workflow.getHandle('all').signal('throttle', { parallelism: 1 });
  } finally {
    await scene.db.query('UNLOCK TABLES');
  }
  expect(await endOf(scene, 'all')).toMatchObject({ status: 'COMPLETED', rows: 3 });
  expect(linesIn(join(scene.root, 'all/item'))).toEqual(ROWS);
});

test("`decant server codec` lets Temporal's CLI start a job and read its result", async () => {
  const { output } = await scene.startUntil('Web UI', 'server', 'codec');
  const settings = Object.fromEntries([...output.stdout.matchAll(/export (\w+)=(.*)/g)].map((found) => found.slice(1)));
  const { stdout } = await promisify(execFile)(
    'temporal',
    ['workflow', 'execute', '--type', 'ImportWorkflow', '-t', 'decant', '-i', JSON.stringify(jobInto('cli'))],
    { env: { ...process.env, ...settings } },
  );
  expect(stdout).toContain('"rows":3');
  expect(linesIn(join(scene.root, 'cli'))).toEqual(ROWS);

  const wrong = settings.TEMPORAL_CODEC_ENDPOINT.replace(/\w+$/, '0'.repeat(48));
  expect((await fetch(`${wrong}/encode`, { method: 'POST', body: '{}' })).status).toBe(404);
});

test('a lost key is not replaced', async () => {
  const key = join(scene.dataDir, 'key');
  renameSync(key, `${key}.away`);
  const { code, stderr } = await decant(['job', '--list'], scene.env);
  renameSync(`${key}.away`, key);
  expect([code, stderr]).toEqual([1, expect.stringContaining(`${key}, is missing or damaged`)]);
});

test('a running worker starts a dead server again, and its run finishes', async () => {
  const serverPid = async () => Number(/Process: (\d+)/.exec((await scene.run('server', 'status')).stdout)[1]);
  const first = await serverPid();
  await scene.db.query('LOCK TABLES item WRITE');
  try {
    await scene.run(
      ...scene.importLine('on', '--table', 'item', '--task-queue', 'decant', '--workflow-id', 'on', '--detach'),
    );
    process.kill(first, 'SIGKILL');
  } finally {
    await scene.db.query('UNLOCK TABLES');
  }
  // Until the run has ended, this starts no command that could start the server.
  expect(await endOf(scene, 'on')).toMatchObject({ status: 'COMPLETED', rows: 3 });
  expect(await serverPid()).not.toBe(first);
  expect(worker.process.exitCode).toBeNull();
});
