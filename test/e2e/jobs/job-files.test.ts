// On a local server, which no other test's jobs are on, and whose workers serve only what the command has approved.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, type ScheduleOptions } from '@temporalio/client';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { runJob } from '../../../cli/commands/job';
import type { Progress } from '../../../job/control';
import { readCodec } from '../../../workers/local-server/state-files';
import { restore } from '../../histories/released/restore';
import { decant, until } from '../../support/decant';
import { type LocalScene, localScene } from '../local-server/scene';
import { linesIn } from './support';

vi.setConfig({ testTimeout: 300_000 });

let scene: LocalScene;
let client: Client;

beforeAll(async () => {
  scene = await localScene();
  for (const [name, value] of Object.entries(scene.env)) vi.stubEnv(name, value);
  const dataConverter = { payloadCodecs: [readCodec(scene.dataDir)] };
  client = new Client({ connection: scene.keyless.connection, dataConverter });
  await scene.db.query(`
    CREATE TABLE event (id INT PRIMARY KEY); INSERT INTO event VALUES (1), (2), (3);
    CREATE TABLE sale (id INT PRIMARY KEY, day DATE); INSERT INTO sale VALUES (1, '2024-03-01'), (2, '2024-03-02');
    CREATE TABLE report LIKE sale`);
  await scene.startWorker();
}, 120_000);

afterEach(async () => {
  const handles = [];
  for await (const { scheduleId } of client.schedule.list()) handles.push(client.schedule.getHandle(scheduleId));
  await Promise.allSettled(handles.map((handle) => handle.delete()));
});

afterAll(() => scene.end());

/** What `decant job` prints, in this process, which spares the start-up. */
async function job(...args: string[]): Promise<string> {
  const printed: string[] = [];
  const note = (text: unknown) => printed.push(`${text}`.replace(/\n?$/, '\n')) > 0;
  const spies = [vi.spyOn(console, 'log'), vi.spyOn(process.stderr, 'write')].map((spy) =>
    spy.mockImplementation(note),
  );
  await runJob(args).finally(() => spies.map((spy) => spy.mockRestore()));
  return printed.join('');
}

function apply(file: object | string, flags = '', name = 'jobs.yml'): Promise<string> {
  const path = join(scene.root, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof file === 'string' ? file : stringify(file));
  return job('--apply', path, ...flags.split(' ').filter(Boolean));
}

const names = async () => (await job('--list')).split(/\s+/).slice(2, -1);
const describe = (name: string) => client.schedule.getHandle(name).describe();
const copy = (table: string, dir: string, rest = {}) => ({
  source: { database: 'shop', table },
  destination: { dir: `file://${scene.root}/${dir}` },
  parallelism: 1,
  ...rest,
});
const APPEND = { incremental: { mode: 'append', column: 'id' } };
const plain = (...jobs: string[]) => Object.fromEntries(jobs.map((name) => [name, { import: copy('sale', name) }]));

test('an edit keeps the cursor, a pending reset, the history and the last success', async () => {
  const events = { cron: '0 2 1 1 *', overdueAfter: '26h', import: copy('event', 'events', APPEND) };
  expect(await apply({ jobs: { events } }, '--dry-run')).toContain('+ events\n    + cron: "0 2 1 1 *"\n');
  expect(await names()).toEqual([]);
  expect(await apply({ jobs: { events } })).toContain('1 created, 0 changed');
  await scene.run('job', '--exec', 'events');
  await scene.db.query('INSERT INTO event VALUES (4), (5)');
  await job('events', '--set-last-value', '4');
  const before = await describe('events');
  expect(await apply({ jobs: { events } })).toBe('0 created, 0 changed, 0 deleted, 1 unchanged.\n');
  expect((await describe('events')).info.lastUpdatedAt).toEqual(before.info.lastUpdatedAt);

  const edited = { ...events, cron: '0 3 * * MON', timeZone: 'Europe/Berlin', paused: true, timeout: '2h' };
  expect(await apply({ jobs: { events: edited } })).toContain('~ cron: "0 2 1 1 *" -> "0 3 * * MON"');
  const { action, state } = await describe('events');
  expect([action.workflowId, state.paused]).toEqual([before.action.workflowId, true]);
  expect(action.args).toEqual([{ ...before.action.args[0], runDateZone: 'Europe/Berlin', timeoutSeconds: 7200 }]);
  expect(await job('--show', 'events')).toMatch(/last.value = 4\n.*overdue.after = 26h\n.*manual.*completed, 3 rows/s);
  expect((await scene.run('status', '--json')).stdout).toMatch(/"lastSuccess":.*"rows":3/);

  const filtered = { ...edited, import: { ...edited.import, source: { ...edited.import.source, where: 'id > 0' } } };
  await expect(apply({ jobs: { events: filtered } })).rejects.toThrow(
    /jobs.yml:\d+: events: `source.where` has changed/,
  );
  // As a step, it is the same load.
  const steps = [{ name: 'load', import: events.import }];
  await apply({ jobs: { events: { steps } } });
  await scene.run('job', '--exec', 'events');
  expect(linesIn(`${scene.root}/events`)).toEqual(['1', '2', '3', '5']);
});

test('a fault that only Temporal finds changes no job, and leaves no Schedule', async () => {
  await apply({ jobs: plain('a') });
  const jobs = {
    a: { ...plain('a').a, paused: true },
    never: { cron: '0 0 30 2 *', ...plain('b').b },
    refused: { cron: '0 0 * * XYZ', ...plain('c').c },
    zone: { cron: '@daily', timeZone: 'asia/tokyo', ...plain('d').d },
  };
  await expect(apply({ jobs })).rejects.toThrow(
    /3 faults.*\n.*: never: `cron` matches no date.*\n.*: refused: `cron` is not.*\n.*: zone: Temporal does not know that `timeZone`/,
  );
  expect((await describe('a')).state.paused).toBe(false);
  await until('the list', async () => {
    const { schedules } = await client.workflowService.listSchedules({ namespace: 'default' });
    return schedules.length === 1;
  });
});

test('neither new times nor the end of a pause fire a time that has passed', async () => {
  const dated = { taskQueue: 'unserved', import: copy('sale', '{{date:HHmmss}}') };
  await apply({ jobs: { paused: { ...dated, every: '1s', paused: true }, rare: { ...dated, cron: '0 0 29 2 *' } } });
  await sleep(2500);
  const changedAt = Date.now();
  const printed = await apply({ jobs: { paused: { ...dated, every: '1s' }, rare: { ...dated, every: '1s' } } });
  expect(printed).toContain('paused: The dates of its pause are not made up');
  for (const name of ['paused', 'rare']) {
    const { scheduledAt } = await until('a run', async () => (await describe(name)).info.recentActions[0]);
    expect(scheduledAt.getTime()).toBeGreaterThan(changedAt - 1000);
  }
});

test('runs that wait for a worker outlast new times and a new queue, and no date goes unmentioned', async () => {
  const dated = { every: '2s', taskQueue: 'late', import: copy('sale', 'late/{{date:HHmmss}}') };
  await apply({ jobs: { late: dated } });
  await until('a queued run', async () => Number((await describe('late')).raw.info.bufferSize) > 0);
  expect(await apply({ jobs: { late: { ...dated, paused: true } } }, '--dry-run')).toMatch(/queued runs.*are dropped/);
  const rare = { ...dated, every: undefined, cron: '0 0 29 2 *', taskQueue: 'decant' };
  await expect(apply({ jobs: { late: rare } })).rejects.toThrow(
    /jobs.yml:\d+: late: Its new times would skip the run of/,
  );
  await apply({ jobs: { late: rare } }, '--force');

  await scene.startUntil('is serving', 'worker', '--config', join(scene.root, 'worker.json'), '--task-queue', 'late');
  const runs = await until('the queued runs', async () => {
    const { info, raw } = await describe('late');
    return !Number(raw.info.bufferSize) && info.recentActions.slice(0, 2);
  });
  const results = runs.map(({ action }) => client.workflow.getHandle(action.workflow.workflowId).result());
  expect(await Promise.all(results)).toMatchObject([{ rows: 2 }, { rows: 2 }]);
});

test("--prune deletes only its own file's jobs", async () => {
  await job('--create', 'by-hand', '--', ...scene.importLine('by-hand', '--table', 'sale'));
  await apply({ jobs: plain('a1', 'a2', 'a3', 'a4') }, '', 'a/jobs.yml');
  await apply({ jobs: plain('b1') }, '--prune', 'b/jobs.yml');
  await apply({ owner: 'c', jobs: plain('c1') }, '--prune', 'c/jobs.yml');

  await expect(apply('', '--prune', 'a/jobs.yml')).rejects.toThrow('`jobs` must be a mapping');
  await expect(apply({ jobs: plain('a1') }, '--prune', 'a/jobs.yml')).rejects.toThrow('cut short: a2, a3, a4.');
  await expect(apply({ owner: 'c', jobs: {} }, '--prune')).rejects.toThrow('cut short: c1.');
  await expect(apply({ owner: 'c', jobs: plain('c1', 'a1') })).rejects.toThrow('a1: It belongs to another file');
  expect(await apply({ jobs: plain('a1', 'a2', 'a3') }, '', 'a/jobs.yml')).toContain('stay until --prune: a4.');
  expect(await apply({ jobs: plain('a1', 'a2', 'a3') }, '--prune --dry-run', 'a/jobs.yml')).toContain('- a4\n');
  expect(await names()).toEqual(['a1', 'a2', 'a3', 'a4', 'b1', 'by-hand', 'c1']);

  await apply({ jobs: plain('a1', 'a2', 'a3') }, '--prune', 'a/jobs.yml');
  await apply({ owner: 'c', jobs: {} }, '--prune --force');
  expect(await names()).toEqual(['a1', 'a2', 'a3', 'b1', 'by-hand']);
});

test('a new name does not leave the old job running beside it', async () => {
  const nightly = { cron: '0 2 1 1 *', import: copy('sale', 'twice') };
  await apply({ owner: 'o', jobs: { old: nightly } });
  await expect(apply({ owner: 'p', jobs: { new: nightly } }, '--prune')).rejects.toThrow('decant job --delete old.');
  await expect(apply({ owner: 'o', jobs: { new: nightly } })).rejects.toThrow(/new: old would go on .* --prune\./);
  expect(await apply({ owner: 'o', jobs: { new: nightly } }, '--prune')).toContain('1 created, 0 changed, 1 deleted');
});

test('what --dump prints applies with no change, however each job was made', async () => {
  const line = scene.importLine('{{date}}', '--table', 'event', '--password', 'hunter2', '--timeout', '90m');
  const incremental = ['--incremental', 'append', '--check-column', 'id', '--last-value', '007'];
  const times = ['--cron', '30 2 1 * MON', '--schedule-time-zone', 'Europe/Berlin', '--overdue-after', '48h'];
  await job('--create', 'created', ...times, '--', ...line, ...incremental);
  await job('--create', '010', '--every', '60m', '--task-queue', 'q', '--', 'verify', ...line.slice(1), ...incremental);
  await job('--create', 'zoned', '--schedule-time-zone', 'Asia/Tokyo', '--', ...line);
  await apply({
    owner: 'o',
    jobs: { steps: { paused: true, steps: [{ name: 's', import: copy('event', 's', APPEND) }] } },
  });

  const oneOff = copy('event', 'other', { incremental: { ...APPEND.incremental, oneOff: true } });
  const byTemporal = (scheduleId: string, spec: ScheduleOptions['spec'], job: object = oneOff) =>
    client.schedule.create({
      scheduleId,
      spec,
      action: { type: 'startWorkflow', workflowType: 'ImportWorkflow', taskQueue: 'unserved', args: [job] },
    });
  await byTemporal('cron', { cronExpressions: ['*/15 1-5,20 * JAN-MAR MON-FRI'], timezone: 'Asia/Tokyo' });
  await byTemporal('jitter', { intervals: [{ every: '1h' }], jitter: '1m' });
  await byTemporal('leaky', {}, { ...oneOff, source: { database: 'jdbc:mysql://u:hunter2@db/shop', table: 't' } });
  await client.schedule.create({ ...(await restore(scene.db, 'saved-job')).schedule, scheduleId: 'released' });
  await until('the list', async () => (await names()).length === 8);

  const { stdout, stderr } = await scene.run('job', '--dump');
  expect(stdout + stderr + (await job('--show', 'leaky'))).not.toContain('hunter2');
  expect(stderr).toContain('leaky is left out');
  expect(parse(stdout).jobs).toMatchObject({
    '010': { every: '1h', taskQueue: 'q', verify: {} },
    created: { cron: '30 2 1 * MON', timeZone: 'Europe/Berlin', overdueAfter: '2d', timeout: '90m' },
    cron: { cron: '*/15 1-5,20 * 1-3 1-5', timeZone: 'Asia/Tokyo', import: { runDateZone: 'UTC' } },
    jitter: { keepTimes: true },
  });
  expect(await apply(stdout, '', 'dumped.yml')).toBe('0 created, 0 changed, 0 deleted, 7 unchanged.\n');

  // A job that is only paused keeps its command line, and one whose fields change loses it.
  const { created } = parse(stdout).jobs;
  await apply({ jobs: { created: { ...created, paused: true } } });
  expect(await job('--show', 'created')).toContain('db.username = root');
  expect(await apply({ jobs: { created: { ...created, import: { ...created.import, parallelism: 2 } } } })).toContain(
    'saved flags no longer apply',
  );
  expect(await job('--show', 'created')).toContain('Saved flags:\n  none');
});

test('steps run in order with one date and their own cursors, and stop at a failure', async () => {
  const day = { source: { database: 'shop', table: 'sale', where: "day = '{{date}}'" } };
  const sales = copy('sale', 'sales/{{date}}', day);
  const steps = [
    { name: 'first', import: copy('event', 'first', APPEND) },
    { name: 'second', import: copy('sale', 'second', APPEND) },
    { name: 'sales', import: sales },
    { export: { source: sales.destination, destination: { database: 'shop', table: 'report' } } },
    { verify: sales },
  ];
  await apply({ jobs: { night: { steps } } });
  expect((await describe('night')).policies.overlap).toBe('BUFFER_ALL');
  await expect(job('night', '--set-last-value', '1')).rejects.toThrow('one of the incremental steps: first, second.');
  await job('night', '--set-last-value', '1', '--step', 'second');

  await scene.run('job', 'night', '--backfill', '2024-03-01', '2024-03-02');
  expect(await scene.db.query('SELECT id FROM report ORDER BY id')).toEqual([{ id: 1 }, { id: 2 }]);
  expect(linesIn(`${scene.root}/second`)).toEqual(['2,2024-03-02']);
  expect(linesIn(`${scene.root}/first`)).toEqual(
    (await scene.db.query('SELECT id FROM event')).map(({ id }) => `${id}`),
  );
  expect(await job('--show', 'night')).toContain('step.second.incremental.last.value = 2\n');

  const again = await decant(['job', '--exec', 'night', '--json', '--', '--run-date', '2024-03-02'], scene.env);
  expect([again.code, JSON.parse(again.stdout).error]).toMatchObject([
    1,
    {
      code: 'DestinationExists',
      message: expect.stringMatching(/Step sales failed: .*stay: first, second. These have not run: 4, 5.$/),
    },
  ]);
});

test('a scheduled run after an edit is served, and a verify on a worker fails where the rows differ', async () => {
  const load = copy('sale', 'checked', { destination: { dir: `file://${scene.root}/checked`, ifExists: 'replace' } });
  await apply({ jobs: { load: { import: load } } });
  await apply({ jobs: { load: { every: '2s', import: load } } });
  await until('a run', async () => /scheduled .* completed, 2 rows/.test(await job('--show', 'load')));
  await job('--delete', 'load');
  await until(
    'its runs to end',
    async () =>
      (await client.workflow.count("WorkflowId STARTS_WITH 'job-load' AND ExecutionStatus = 'Running'")).count === 0,
  );

  const flags = scene.importLine('checked', '--table', 'sale').slice(1);
  await job('--create', 'check', '--', 'verify', ...flags);
  expect((await scene.run('job', '--exec', 'check')).stdout).toContain('matches its source: 2 rows');
  const { code, stdout, stderr } = await decant(
    ['verify', ...flags, '--where', 'id = 1', '--task-queue', 'decant'],
    scene.env,
  );
  expect([code, stdout]).toEqual([1, expect.stringContaining('Keys extra: 1\n  ')]);
  expect(stderr).toContain('differs from its source. Keys extra: 1.');
});

test('progress, a pause and a cancel reach the running step, and no later step starts', async () => {
  await scene.db.query("CREATE TABLE big (id INT PRIMARY KEY) SELECT seq AS id, REPEAT('x', 1000) FROM seq_1_to_2000");
  const steps = [{ import: copy('big', 'big', { rowsPerSecond: 2 }) }, { import: copy('sale', 'later') }];
  const run = await client.workflow.start('StepsWorkflow', {
    taskQueue: 'decant',
    workflowId: 'steered',
    args: [{ steps }],
  });
  await until('rows', async () => (await run.query<Progress>('progress')).rows > 0);
  const [{ workflowId }] = (await run.describe()).raw.pendingChildren;
  const step = client.workflow.getHandle(workflowId);
  await run.signal('pause');
  await until('the step to pause', async () => (await step.query<Progress>('progress')).paused);
  await run.signal('cancel');
  await expect(run.result()).rejects.toMatchObject({ cause: { name: 'CancelledFailure' } });
  expect((await step.describe()).status.name).toBe('CANCELLED');
  expect(['big', 'later'].filter((dir) => existsSync(join(scene.root, dir)))).toEqual([]);
});
