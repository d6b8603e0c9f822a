// A night of saved jobs on the encrypted local server, as `decant status`, the metrics and the webhook tell it.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { Client } from '@temporalio/client';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { findSchedule, recordIdOf } from '../../../activities/run-record';
import { readCodec } from '../../../workers/local-server/state-files';
import { readStatus } from '../../../workers/monitoring/job-status';
import { freePort } from '../../faults/support/private-servers';
import { decant, shortLimits, until } from '../../support/decant';
import { createTestDatabase } from '../../support/mysql';
import { type LocalScene, localScene } from '../local-server/scene';
import { startWorkerCommand } from '../operations/worker-command';
import { SECRET, startWebhook } from './webhook-server';

const bin = mkdtempSync(`${tmpdir()}/decant-test-`);
let scene: LocalScene;
let client: Client;

beforeAll(async () => {
  // By default the server takes up to a minute to delete a run.
  const program = execFileSync('sh', ['-c', 'command -v temporal'], { encoding: 'utf8' }).trim();
  const setting = '--dynamic-config-value history.transferProcessorEnsureCloseBeforeDelete=false';
  writeFileSync(`${bin}/temporal`, `#!/bin/sh\nexec '${program}' "$@" ${setting}\n`, { mode: 0o755 });
  process.env.PATH = `${bin}:${process.env.PATH}`;
  scene = await localScene();
  await scene.db.query('CREATE TABLE sale (id INT PRIMARY KEY); INSERT INTO sale VALUES (1), (2)');
  const dataConverter = { payloadCodecs: [readCodec(scene.dataDir)] };
  client = new Client({ connection: scene.keyless.connection, dataConverter });
});

afterAll(() => scene.end().finally(() => rmSync(bin, { recursive: true })));

const create = (name: string, table: string, ...flags: string[]) =>
  scene.run(
    ...['job', '--create', name, ...flags, '--'],
    ...scene.importLine(`${name}/{{date}}`, '--table', table, '--delete-target-dir', '-m', '1'),
  );

async function status(...args: string[]) {
  const { code, stdout, stderr } = await decant(['status', '--json', ...args], scene.env);
  expect(stderr).toBe('');
  const { jobs, ...one } = JSON.parse(stdout);
  return { code, ...(jobs ? Object.fromEntries(jobs.map((job) => [job.name, job])) : one) };
}

/** As the retention does. */
async function deleteRuns() {
  await until('Temporal to have no runs', async () => {
    const { executions } = await client.workflowService.listWorkflowExecutions({ namespace: 'default' });
    for (const { execution } of executions) {
      await client.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution: execution });
    }
    return executions.length === 0;
  });
}

test('tells how each job stands, with no worker and after Temporal has forgotten the runs', async (t) => {
  await Promise.all([
    create('orders', 'sale', '--overdue-after', '26h'),
    create('tick', 'sale', '--every', '1s'),
    create('broken', 'private_name', '--every', '1s'),
    create('stopped', 'sale', '--every', '1s'),
    create('late', 'sale', '--overdue-after', '1s'),
  ]);
  const scheduled = ['tick', 'broken', 'stopped'];
  for (const name of scheduled) await until(`${name} to start`, async () => (await readStatus(client, name)).openRun);
  expect(await status()).toMatchObject({
    code: 1,
    orders: { state: 'never run', overdueSeconds: 93_600 },
    tick: { state: 'waiting for a worker', overdue: false },
    late: { state: 'overdue' },
  });
  // Temporal removes a Schedule that has had no time to come for a week.
  expect((await client.schedule.getHandle('orders').describe()).info.nextActionTimes).toHaveLength(1);
  expect((await readStatus(client, 'orders')).nextRunAt).toBeUndefined();
  vi.stubEnv('DECANT_TEST_TIME_LIMITS', '{"overdue":1}');
  expect((await readStatus(client, 'tick')).overdue).toBe(true);
  vi.unstubAllEnvs();
  for (const name of scheduled) await client.schedule.getHandle(name).pause();
  const { workflowId } = (await readStatus(client, 'stopped')).openRun;
  expect(
    await client.workflow
      .getHandle(workflowId)
      .describe()
      .then((run) => run.staticSummary()),
  ).toMatch(/^`stopped: jdbc:mysql:\S+ sale → file:/);
  await client.workflow.getHandle(workflowId).terminate('by hand');

  const [webhook, port] = [await startWebhook(t), await freePort()];
  writeFileSync(`${scene.root}/hook`, `${webhook.url}\r\n`);
  const config = { ...scene.config, webhook: { urlFile: `${scene.root}/hook` } };
  const env = { ...scene.env, ...shortLimits({ jobMetrics: 300 }) };
  const serve = () => startWorkerCommand(t, 'decant', config, ['--metrics', `${port}`, '--verbose'], env);
  const scrape = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  const metric = async (name: string, job: string) =>
    new RegExp(`^${name}\\{.*job_name="${job}".*\\} (.*)`, 'm').exec(await scrape())?.[1];
  const worker = await serve();

  const exec = (...flags: string[]) => scene.run('job', '--exec', 'orders', '--', ...flags);
  await exec('--run-date', '2024-03-05');
  await scene.db.query('INSERT INTO sale VALUES (3)');
  await exec('--run-date', '2024-03-06', '--task-queue', 'decant');
  await scene.db.query('INSERT INTO sale VALUES (4)');
  await Promise.all([
    exec('--run-date', '2024-01-01', '--task-queue', 'decant'),
    scene.run('job', '--exec', 'stopped', '--', '--where', 'id = 1'),
    scene.run('job', '--exec', 'late', '--', '--dry-run', '--task-queue', 'decant'),
  ]);
  for (const name of scheduled) await until(`${name} to end`, async () => !(await readStatus(client, name)).openRun);
  expect(await metric('decant_rows_total', 'orders')).toBe('7');
  expect(await metric('decant_rows_total', 'tick')).toBe('2');

  const before = await status();
  expect(before).toMatchObject({
    orders: { state: 'ok', trend: [2, 3], lastRun: { rows: 3 }, lastSuccess: { rows: 3 } },
    tick: { state: 'paused', trend: [2] },
    broken: {
      state: 'failed, paused',
      missedAt: [before.broken.lastFailure.dueAt],
      lastFailure: { code: 'NotFound', error: expect.stringMatching(/private_name.*--table/) },
    },
    stopped: { state: 'terminated, paused', lastRun: { error: 'Terminated: by hand' } },
    late: { state: 'overdue', trend: [] },
  });
  expect(webhook.calls).toMatchObject([
    { job: 'broken', path: `/${SECRET}`, text: expect.stringMatching(/^Decant job broken failed \(.*private_name/) },
  ]);
  worker.process.kill('SIGKILL');
  expect((await worker.finished).stderr).not.toContain(SECRET);

  await deleteRuns();
  const after = await status();
  expect({ ...after, stopped: undefined }).toEqual({ ...before, stopped: undefined });
  expect(after.stopped.failed).toBe(true);
  for (const secret of ['private_name', SECRET]) expect(scene.storedBytes()).not.toContain(secret);

  await serve();
  const lastSuccess = await until('a gauge', () => metric('decant_job_last_success_timestamp_seconds', 'orders'));
  expect(Number(lastSuccess)).toBe(Date.parse(before.orders.lastSuccess.endedAt) / 1000);
  await until('a failed job', async () => (await metric('decant_job_failed', 'broken')) === '1');

  // Two sessions are over a limit of one, so this run backs off until it is terminated.
  const lock = `GET_LOCK('${scene.db.name}', 300)`;
  await scene.db.query(`DO ${lock}`);
  const rivals = await Promise.all([createTestDatabase(), createTestDatabase()]);
  const rivalsDone = Promise.all(rivals.map((rival) => rival.query(`DO ${lock}`).finally(rival.drop)));
  const held = (await exec('--task-queue', 'decant', '--detach', '--max-threads-running', '1')).stdout.trim();
  await until('a back-off', () => metric('decant_splits_backing_off', 'orders'));
  const page = await scrape();
  const named = readFileSync(require.resolve('../../../dist/alerts.yml'), 'utf8').match(/\bdecant_\w+/g);
  expect(named.filter((name) => !page.includes(`\n${name}{`))).toEqual([]);
  expect(await status('orders')).toMatchObject({ code: 0, state: 'ok, running', openRun: { workflowId: held } });
  await client.workflow.getHandle(held).terminate();
  await scene.db.query(`DO RELEASE_LOCK('${scene.db.name}')`);
  await rivalsDone;
  await deleteRuns();
  expect(await status('orders')).toMatchObject({ code: 1, state: 'lost', lastSuccess: { rows: 3 } });

  await scene.run('job', '--delete', 'orders');
  expect(await findSchedule(client, recordIdOf('orders'))).toBeUndefined();
  await until('its alerts to end', async () => (await metric('decant_job_failed', 'orders')) === 'NaN');
  // Temporal's own tools leave the record behind.
  await client.schedule.getHandle('broken').delete();
  await create('broken', 'sale');
  expect(await readStatus(client, 'broken')).toMatchObject({ failed: false, lastRun: undefined });
  await decant(['job', '--exec', 'broken', '--', '--password-file', `file://${scene.root}/gone`], scene.env);
  expect(await readStatus(client, 'broken')).toMatchObject({ failed: true, lastRun: { workflowId: '' } });
});
