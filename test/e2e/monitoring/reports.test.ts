// What a run reports of its end, and what is known of one that cannot.
import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, expect, type TestContext, test } from 'vitest';
import { findSchedule, readRuns, recordRun } from '../../../activities/run-record';
import { readStatus } from '../../../workers/monitoring/job-status';
import { decant, tempDir, until } from '../../support/decant';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { startWorker, type TestWorker } from '../../support/worker';
import { jobName } from '../jobs/support';
import { SECRET, startWebhook } from './webhook-server';

let db: TestDatabase;
let worker: TestWorker;
let webhook: Awaited<ReturnType<typeof startWebhook>>;

const callsFor = (id: string) => webhook.calls.filter(({ workflowId }) => workflowId.startsWith(id));
const cleanUps: (() => unknown)[] = [];

beforeAll(async () => {
  db = await createTestDatabase();
  await db.query(`CREATE TABLE item (id INT PRIMARY KEY); INSERT INTO item VALUES (1);
    CREATE TABLE bad1 (flag TINYINT(1)) SELECT 5 AS flag; CREATE TABLE bad2 (flag TINYINT(1)) SELECT 5 AS flag`);
  webhook = await startWebhook({ onTestFinished: (cleanUp) => void cleanUps.push(cleanUp as () => void) }, (call) => {
    if (call.workflowId.startsWith('gone')) return 404;
    return call.workflowId.startsWith('busy') && callsFor(call.workflowId).length === 1 ? 503 : 200;
  });
  worker = await startWorker({
    databases: { shop: { url: db.url, username: 'root' } },
    stores: [`file://${tmpdir()}`],
    webhook: { url: webhook.url.replace('//', '//etl:p%40ss@') },
  });
});

afterAll(async () => {
  await worker.stop();
  await db.drop();
  for (const cleanUp of cleanUps) cleanUp();
});

const itemJob = (t: TestContext, table = 'item') => ({
  source: { database: 'shop', table },
  destination: { dir: `file://${tempDir(t)}/out` },
  parallelism: 1,
});

function start(prefix: string, job: unknown, options: object = {}, type = 'ImportWorkflow') {
  const workflowId = `${prefix}-${randomUUID()}`;
  return worker.client.workflow.start(type, { taskQueue: worker.taskQueue, workflowId, args: [job], ...options });
}

/** As the released version saved one, or else as Temporal's own tools would. */
async function save(t: TestContext, job: object, action: object = {}, memo?: Record<string, unknown>) {
  const name = jobName(worker.client, t);
  const workflowId = `job-${name}`;
  const { taskQueue } = worker;
  const handle = await worker.client.schedule.create({
    scheduleId: name,
    spec: {},
    action: { type: 'startWorkflow', workflowType: 'ImportWorkflow', workflowId, taskQueue, args: [job], ...action },
    memo,
  });
  return { name, workflowId, handle, status: () => readStatus(worker.client, name) };
}

test.concurrent.for([
  ['busy', 2],
  ['gone', 1],
] as const)('a webhook that is %s is called %i times, and the failure stays as it was', async ([prefix, count], t) => {
  const run = await start(prefix, { source: { database: 'shop', table: '<!channel>' } });
  const error = await run.result().catch(({ cause }) => cause);
  t.expect(error.type).toBe('InvalidJob');
  const call = {
    text: `Decant run ${run.workflowId} failed (shop &lt;!channel&gt;): ${error.message}`,
    code: 'InvalidJob',
    login: `Basic ${btoa('etl:p@ss')}`,
  };
  t.expect(callsFor(run.workflowId)).toMatchObject(Array(count).fill(call));
  t.expect(JSON.stringify(await run.fetchHistory())).not.toContain(SECRET);
});

test.concurrent('an import of all tables calls it once, and each table says what it copies', async (t) => {
  const { destination } = itemJob(t);
  const run = await start('all', { source: { database: 'shop' }, destination }, {}, 'ImportAllWorkflow');
  await t.expect(run.result()).rejects.toThrow();
  t.expect(callsFor(run.workflowId)).toMatchObject([
    { code: 'TablesFailed', error: expect.stringContaining('bad1, bad2') },
  ]);

  const started = (await run.fetchHistory()).events.map((each) => each.childWorkflowExecutionStartedEventAttributes);
  const childId = started.map((each) => each?.workflowExecution.workflowId).find((id) => id?.endsWith('/item'));
  const child = await worker.client.workflow.getHandle(childId).describe();
  t.expect(await child.staticDetails()).toMatch(/^- Source: `shop item`\n- Destination: `file:.*\/out\/item`$/);
  const { currentDetails } = await run.query<{ currentDetails: string }>('__temporal_workflow_metadata');
  t.expect(currentDetails).toContain(`- Destination: \`${destination.dir}\``);
});

test.concurrent('a success or a cancel calls no webhook, and an unsaved success takes no further step', async (t) => {
  const done = await start('done', itemJob(t));
  await done.result();
  t.expect(JSON.stringify(await done.fetchHistory())).not.toMatch(/decantRecordRun|decantCallWebhook/);
  const cancelled = await start('cancelled', itemJob(t), { startDelay: '1 s' });
  await cancelled.cancel();
  await t.expect(cancelled.result()).rejects.toThrow();
  t.expect([...callsFor(done.workflowId), ...callsFor(cancelled.workflowId)]).toEqual([]);
});

test.concurrent("a run that Temporal times out, or that is older than the record, is still the job's last", async (t) => {
  const timed = await save(t, itemJob(t), { taskQueue: randomUUID(), workflowExecutionTimeout: '1 s' });
  await timed.handle.trigger();
  t.expect(await until('the end', async () => (await timed.status()).lastRun)).toMatchObject({ result: 'timed out' });

  const released = await save(t, itemJob(t), {}, { decant: { version: 1, flags: {} } });
  await (await start(released.workflowId, itemJob(t))).result();
  await (await start(released.workflowId, itemJob(t), {}, 'PreviewImportWorkflow')).result();
  await (await start(released.workflowId, itemJob(t, 'missing'))).result().catch(() => undefined);
  const both = await until('both runs', async () =>
    released.status().then((job) => job.lastSuccess && job.failed && job),
  );
  t.expect(both).toMatchObject({ trend: [1], lastRun: { code: 'NotFound' } });
});

test.concurrent('a run that Temporal could time out and repeat takes no step once its receipts are gone', async (t) => {
  const { handle, status } = await save(t, itemJob(t), { retry: { maximumAttempts: 2 }, workflowRunTimeout: '1 h' });
  await handle.trigger();
  const { workflowId, rows } = await until('a success', async () => (await status()).lastSuccess);
  t.expect(rows).toBe(1);
  const history = JSON.stringify(await worker.client.workflow.getHandle(workflowId).fetchHistory());
  t.expect(history.match(/decant(RemoveReceipts|RecordRun)/g)).toEqual(['decantRemoveReceipts']);
});

test.concurrent('a run that holds up the next ones makes its job overdue', async (t) => {
  const { name, handle, status } = await save(t, {
    ...itemJob(t),
    source: { database: 'shop', query: 'SELECT SLEEP(50) AS a FROM item WHERE $CONDITIONS' },
  });
  await handle.update((old) => ({ ...old, spec: { intervals: [{ every: 1000 }] } }));
  const { workflowId } = await until('a run', async () => (await status()).openRun);
  t.onTestFinished(() =>
    handle
      .pause()
      .then(() => worker.client.workflow.getHandle(workflowId).cancel())
      .then(),
  );
  t.expect((await status()).overdue).toBe(false);
  const stateWithin = async (overdue: number) =>
    JSON.parse(
      (await decant(['status', name, '--json'], { DECANT_TEST_TIME_LIMITS: JSON.stringify({ overdue }) })).stdout,
    ).state;
  await until('it to be overdue', async () => (await stateWithin(1)) === 'overdue, running');
});

test.concurrent('runs that end at once are all recorded, and none of a deleted job of the name', async (t) => {
  const { name, workflowId } = await save(t, itemJob(t), {}, { decant: { version: 1, flags: {} } });
  const record = (rows: number, jobId: string) =>
    recordRun(worker.client, name, { workflowId, runId: `${rows}`, result: 'succeeded', rows, startedAt: rows }, jobId);
  await Promise.all([...[1, 2, 3, 4].map((rows) => record(rows, workflowId)), record(5, 'job-deleted')]);
  const runs = await readRuns(worker.client, name, await findSchedule(worker.client, name));
  t.expect(runs.map(({ rows }) => rows)).toEqual([4, 3, 2, 1]);
});

test.concurrent('a job that was saved with no times is given a far one when it is run, and shows none', async (t) => {
  const job = { ...itemJob(t), source: { database: db.url, table: 'item' } };
  const flags = { connect: [db.url], table: ['item'], 'target-dir': [job.destination.dir] };
  const { name, handle, status } = await save(t, job, {}, { decant: { version: 1, flags } });
  t.expect((await decant(['job', '--exec', name, '--', '--task-queue', worker.taskQueue])).code).toBe(0);
  t.expect((await handle.describe()).info.nextActionTimes).toEqual([new Date('2099-07-01')]);
  t.expect(await status()).toMatchObject({ trend: [1], nextRunAt: undefined });
});

test.concurrent("a cron's run that waits for its time is not taken for one with no worker", async (t) => {
  const run = await start('cron', itemJob(t), { cronSchedule: '0 0 29 2 *' });
  t.onTestFinished(() => run.terminate().then());
  t.expect((await decant(['status', run.workflowId])).stdout).toMatch(/It waits for its time, \d{4}-02-29T00:00/);
});
