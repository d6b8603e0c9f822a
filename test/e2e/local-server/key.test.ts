import { execFile } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { decant, type Running, until } from '../../support/decant';
import { createTestDatabase } from '../../support/mysql';
import { linesIn } from '../jobs/support';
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

const reset = (workflowId: string, runId: string, to: { eventId: unknown }) =>
  scene.keyless.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId, runId },
    workflowTaskFinishEventId: to.eventId,
    requestId: randomUUID(),
  });

/** How the run that `start` makes the Schedule start has ended. */
async function nextRunOf(scheduleId: string, start: () => Promise<unknown>) {
  const actions = async () =>
    (await scene.keyless.workflowService.describeSchedule({ namespace: 'default', scheduleId })).info.recentActions;
  const before = (await actions()).length;
  await start();
  return endOf(scene, (await until('a run', async () => (await actions())[before])).startWorkflowResult.workflowId);
}

test("the server stores nothing readable of a run, its error or a saved job, and the owner's commands read it all", async () => {
  await scene.run(...scene.importLine('own', ...QUERY, '--workflow-id', 'visible-id'));
  expect(linesIn(join(scene.root, 'own'))).toEqual(ROWS);
  expect((await scene.run('status', 'visible-id')).stdout).toContain('3 rows');

  const bad = scene.importLine('bad', '--table', 'item', '--where', 'secret_column = 1', '--task-queue', 'decant');
  expect(await decant(bad, scene.env)).toMatchObject({ code: 1, stderr: expect.stringContaining('secret_column') });

  await scene.run('job', '--create', 'nightly', '--every', '1h', '--', ...scene.importLine('saved', ...QUERY));
  await scene.run('job', '--exec', 'nightly');
  // Naming the local server by its address changes nothing.
  const shown = await decant(['job', '--show', 'nightly'], { ...scene.env, TEMPORAL_ADDRESS: scene.address });
  expect(shown.stdout).toMatch(/secret-sql.*completed, 3 rows/s);

  expect(scene.storedBytes()).toContain('visible-id');
  expect(scene.storedBytes().match(/secret.{0,40}/g)).toBeNull();
  expect(scene.storedBytes()).not.toContain(scene.db.name);
  expect(statSync(join(scene.dataDir, 'key')).mode & 0o777).toBe(0o600);
});

test.concurrent("neither a command's process nor its workflow's id gives its job away", async () => {
  const line = scene.importLine('hidden', ...QUERY, '--task-queue', 'unserved');
  const command = await scene.startUntil('No worker serves', ...line);
  expect(readFileSync(`/proc/${command.process.pid}/cmdline`, 'utf8')).toMatch(/^decant import\0*$/);

  const [, workflowId] = /Workflow (\S+) is at/.exec(command.output.stderr);
  const job = JSON.parse((await scene.run(...line, '--print-job')).stdout);
  const guess = createHash('sha256').update(JSON.stringify(['ImportWorkflow', job, 'root', 'unserved']));
  expect(workflowId).toMatch(/^import-query-[0-9a-f]{12}$/);
  expect(workflowId).not.toContain(guess.digest('hex').slice(0, 12));
});

test.concurrent('a worker refuses a job that was not made with the key, and so does --exec', async () => {
  const action = { taskQueue: 'decant', args: [jobInto('keyless')] };
  await scene.keyless.workflow.start('ImportWorkflow', { ...action, workflowId: 'keyless' });
  await endOf(scene, 'keyless');
  const { stdout } = await scene.run('status', 'keyless', '--json');
  expect(JSON.parse(stdout)).toMatchObject(refusal('not made with your key'));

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

test.concurrent("a worker does not run the owner's job again from a copy or a reset", async () => {
  const { keyless } = scene;
  await scene.run(...scene.importLine('once', '--table', 'item', '--task-queue', 'decant', '--workflow-id', 'once'));
  rmSync(join(scene.root, 'once'), { recursive: true });
  const { events } = await keyless.workflow.getHandle('once').fetchHistory();
  const { input, originalExecutionRunId: runId } = events[0].workflowExecutionStartedEventAttributes;

  for (const [workflowId, reason] of [
    ['other', 'not made with your key'],
    ['once-2030-01-01T00:00:00Z', 'repeats another'],
    ['once', 'repeats another'],
  ]) {
    await startWithPayloads(keyless, workflowId, input);
    expect(await endOf(scene, workflowId)).toMatchObject(refusal(reason));
  }
  await reset(
    'once',
    runId,
    events.find((event) => event.workflowTaskCompletedEventAttributes),
  );
  expect(await endOf(scene, 'once')).toMatchObject(refusal('repeats another'));
  expect(existsSync(join(scene.root, 'once'))).toBe(false);
});

test.concurrent('a saved job runs only at its own times, and not once it is changed or deleted', async () => {
  const { workflowService, schedule } = scene.keyless;
  const name = { namespace: 'default', scheduleId: 'rare' };
  await scene.run('job', '--create', 'rare', '--cron', '0 2 29 2 *', '--', ...scene.importLine('rare', ...QUERY));
  const rare = schedule.getHandle('rare');
  const leapDay = { start: new Date('2024-02-29T00:00Z'), end: new Date('2024-03-01T00:00Z'), overlap: 'ALLOW_ALL' };
  expect(await nextRunOf('rare', () => rare.trigger())).toMatchObject(refusal('was not due'));
  expect(await nextRunOf('rare', () => rare.backfill(leapDay))).toMatchObject(refusal('was not due'));

  const saved = (await workflowService.describeSchedule(name)).schedule;
  const often = { ...saved, spec: { interval: [{ interval: { seconds: 1 } }] } };
  const once = () =>
    workflowService.updateSchedule({
      ...name,
      schedule: { ...often, state: { limitedActions: true, remainingActions: 1 } },
      requestId: randomUUID(),
    });
  expect(await nextRunOf('rare', once)).toMatchObject(refusal('decant server approve rare'));
  expect((await decant(['job', '--exec', 'rare'], scene.env)).stderr).toContain('decant server approve rare');
  expect(existsSync(join(scene.root, 'rare'))).toBe(false);

  await scene.run('server', 'approve', 'rare');
  expect(await nextRunOf('rare', once)).toMatchObject({ status: 'COMPLETED', rows: 3 });
  expect(linesIn(join(scene.root, 'rare'))).toEqual(ROWS);

  await scene.run('job', '--delete', 'rare');
  const { workflowId, input } = saved.action.startWorkflow;
  await startWithPayloads(scene.keyless, workflowId, input);
  expect(await endOf(scene, workflowId)).toMatchObject(refusal('repeats another'));
});

test.concurrent('a run that continues as new is served to its end', async (t) => {
  const db = await createTestDatabase();
  t.onTestFinished(() => db.drop());
  // These are refused for their names, which is the cheapest way to fill a history.
  const views = Array.from({ length: 50 }, (_, n) => `CREATE VIEW \`m/${n}\` AS SELECT 1 AS id;`);
  await db.query(`${views.join('')} CREATE VIEW z AS SELECT 7 AS id`);
  const line = `import-all-tables --connect ${db.url} --username root --warehouse-dir file://${scene.root}/many`;
  const { stderr } = await decant([...line.split(' '), '--workflow-id', 'many'], scene.env);
  expect(stderr).toContain('50 of 51 tables failed');
  const { events } = await scene.keyless.workflow.getHandle('many').fetchHistory();
  expect(events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId).toBeTruthy();
  expect(events.filter((event) => event.childWorkflowExecutionCompletedEventAttributes)).toHaveLength(1);
  expect(linesIn(join(scene.root, 'many/z'))).toEqual(['7']);
});

test('the children of import-all-tables run, despite a signal without the key, and not again after a reset', async () => {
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

  // A reset to just before the child starts gives it a job that is freshly encrypted.
  rmSync(join(scene.root, 'all'), { recursive: true });
  const { events } = await scene.keyless.workflow.getHandle('all').fetchHistory();
  const child = events.findIndex((event) => event.startChildWorkflowExecutionInitiatedEventAttributes);
  const task = events.slice(0, child).findLast((event) => event.workflowTaskCompletedEventAttributes);
  await reset('all', events[0].workflowExecutionStartedEventAttributes.originalExecutionRunId, task);
  expect(await endOf(scene, 'all')).toMatchObject({ status: 'FAILED' });
  expect(existsSync(join(scene.root, 'all/item'))).toBe(false);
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
