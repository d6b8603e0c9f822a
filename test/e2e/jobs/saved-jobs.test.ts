import { execFile } from 'node:child_process';
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { decant, startDecant, tempDir, until } from '../../support/decant';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { startWorker, type TestWorker } from '../../support/worker';
import { job, jobName, linesIn, refusal } from './support';

// A test here starts up to ten commands in turn, beside those of the others.
vi.setConfig({ testTimeout: 300_000 });

const temporal = (...args: string[]) => promisify(execFile)('temporal', args);

let db: TestDatabase;
let worker: TestWorker;
let login: string[];

beforeAll(async () => {
  db = await createTestDatabase();
  await db.query(`
    CREATE TABLE sale (id INT PRIMARY KEY, day DATE);
    INSERT INTO sale VALUES (1, '2024-02-28'), (2, '2024-02-29'), (3, '2024-03-01'), (4, '2024-03-02')`);
  worker = await startWorker({
    databases: { shop: { url: db.url, username: 'root' } },
    stores: [`file://${tmpdir()}`],
  });
  login = ['--connect', db.url, '--username', 'root', '-m', '1'];
});

afterAll(async () => {
  await worker.stop();
  await db.drop();
});

const daily = (dir: string, date = 'date') => [
  ...['import', ...login, '--table', 'sale', '--where', `day = '{{${date}}}'`],
  ...['--target-dir', `file://${dir}/{{${date}:yyyyMMdd}}`],
];
const days = (dir: string) => readdirSync(dir).filter((name) => !name.startsWith('.'));

test.concurrent('an incremental job keeps its cursor from creation to deletion', async (context) => {
  const [name, dir] = [jobName(worker.client, context), tempDir(context)];
  await db.query('CREATE TABLE event (id INT PRIMARY KEY); INSERT INTO event VALUES (1), (2), (3)');
  const incremental = ['--table', 'event', '--incremental', 'append', '--check-column', 'id', '--last-value', '1'];
  await job('--create', name, '--', 'import', ...login, ...incremental, '--target-dir', `file://${dir}/a`);
  expect((await job('--list')).stdout).toMatch(new RegExp(`^Available jobs:\n(  .*\n)*  ${name}\n`));

  const { stderr } = await job('--exec', name);
  expect(stderr).toContain(`Updated data for job: ${name}`);
  expect(stderr).not.toContain('--last-value');
  await db.query('INSERT INTO event VALUES (4)');
  await job('--exec', name, '--', '--target-dir', `file://${dir}/b`, '--task-queue', worker.taskQueue);
  expect([linesIn(`${dir}/a`), linesIn(`${dir}/b`)]).toEqual([['2', '3'], ['4']]);

  const shown = (await job('--show', name)).stdout;
  expect(shown).toContain(`Job: ${name}\nTool: import\nOptions:\n${'-'.repeat(28)}\n`);
  expect(shown).toContain('incremental.mode = AppendRows\nincremental.col = id\n');
  expect(shown).toContain('incremental.last.value = 4\n');
  expect(shown).toMatch(/Last runs:\n.*manual.*completed, 1 row\n.*manual.*completed, 2 rows\n\nNext runs:\n {2}none/);

  expect((await job('--show', name, '--set-last-value', '2')).stdout).toMatch(
    /last.value = 2\nincremental.reset = to 2 at/,
  );
  await job('--exec', name, '--task-queue', worker.taskQueue, '--', '--target-dir', `file://${dir}/c`);
  expect(linesIn(`${dir}/c`)).toEqual(['3', '4']);

  await job('--delete', name);
  expect((await job('--list')).stdout).not.toContain(name);
  expect(await refusal('--exec', name)).toContain(`There is no job ${name}`);
});

test.concurrent('a job that is created again starts over once its directory is gone', async (context) => {
  const [name, dir] = [jobName(worker.client, context), `${tempDir(context)}/out`];
  await db.query('CREATE TABLE again (id INT PRIMARY KEY); INSERT INTO again VALUES (1), (2)');
  const incremental = ['--table', 'again', '--incremental', 'append', '--check-column', 'id', '--last-value', '0'];
  const create = () => job('--create', name, '--', 'import', ...login, ...incremental, '--target-dir', `file://${dir}`);
  const exec = async () => (await job('--exec', name, '--task-queue', worker.taskQueue)).stderr;
  await create();
  await exec();
  rmSync(dir, { recursive: true });
  expect(await exec()).toContain('--set-last-value');

  await job('--delete', name);
  await create();
  expect(await exec()).toContain('the run starts from 0');
  expect(linesIn(dir)).toEqual(['1', '2']);
});

test.concurrent('a password stays out of Temporal, and a backfill with no worker asks for it once', async (context) => {
  const [name, dir] = [jobName(worker.client, context), tempDir(context)];
  await db.query(`CREATE USER ${db.name} IDENTIFIED BY 'hunter2'; GRANT SELECT ON ${db.name}.* TO ${db.name}`);
  context.onTestFinished(async () => void (await db.query(`DROP USER ${db.name}`)));
  const line = daily(dir).map((word) => (word === 'root' ? db.name : word));
  expect((await job('--create', name, '--', ...line, '--password', 'hunter2')).stderr).toContain(
    'password is not saved',
  );
  const { memo, action } = await worker.client.schedule.getHandle(name).describe();
  expect(JSON.stringify([memo, action])).toContain(db.name);
  expect(JSON.stringify([memo, action])).not.toContain('hunter2');

  const running = startDecant(['job', name, '--backfill', '2024-02-29', '2024-03-01'], { TZ: 'Pacific/Kiritimati' });
  running.process.stdin?.end('hunter2\n');
  const { code, stderr } = await running.finished;
  expect(code, stderr).toBe(0);
  expect(days(dir).map((day) => linesIn(join(dir, day)))).toEqual([['2,2024-02-29'], ['3,2024-03-01']]);
});

test.concurrent("a cron job's backfill runs its firings in its zone, and stops at a failure", async (context) => {
  const [name, dir] = [jobName(worker.client, context), tempDir(context)];
  const cron = ['--cron', '0 0 1,29 * *', '--schedule-time-zone', 'Asia/Shanghai'];
  await job('--create', name, ...cron, '--', ...daily(dir, 'date-1d'));
  expect(await refusal('--create', name, '--', ...daily(dir))).toContain('already exists');

  const backfill = (from: string) => ['job', name, '--backfill', from, '2024-03-01', '--task-queue', worker.taskQueue];
  expect((await decant(backfill('2024-02-29'))).code).toBe(0);
  expect(days(dir).map((day) => linesIn(join(dir, day)))).toEqual([['1,2024-02-28'], ['2,2024-02-29']]);

  const { code, stderr } = await decant(backfill('2024-02-02'));
  expect([code, stderr]).toEqual([1, expect.stringContaining('stopped at 2024-02-29T00:00:00+08:00')]);
  expect(stderr).not.toContain('run 2 of 2');
  expect((await job('--show', name)).stdout).toMatch(/failed: .* already exists.*Next runs:\n {2}\S+T16:00:00Z\n/s);
});

test.concurrent('a recurring job runs on a worker', async (context) => {
  const [name, dir] = [jobName(worker.client, context), tempDir(context)];
  const line = ['import', ...login, '--table', 'sale', '--target-dir', `file://${dir}/t`, '--delete-target-dir'];
  await job('--create', name, '--task-queue', worker.taskQueue, '--', ...line, '--every', '2s');
  await until('a scheduled run', () => existsSync(`${dir}/t/_SUCCESS`));
  await worker.client.schedule.getHandle(name).pause();
  await until('--show', async () => /scheduled .* completed, 4 rows/.test((await job('--show', name)).stdout));
});

test.concurrent("a Schedule made by Temporal's own command gets its nominal date, in the job's zone", async (context) => {
  const [name, dir] = [jobName(worker.client, context), tempDir(context)];
  const printed = await decant([...daily(dir), '--run-date-zone', 'Asia/Tokyo', '--print-job']);
  const workflow = ['--type', 'ImportWorkflow', '--task-queue', worker.taskQueue, '--input', printed.stdout];
  await temporal('schedule', 'create', '--schedule-id', name, '--cron', '0 20 * * *', '--paused', ...workflow);
  const range = ['--start-time', '2024-02-28T00:00:00Z', '--end-time', '2024-03-01T00:00:00Z'];
  await temporal('schedule', 'backfill', '--schedule-id', name, ...range, '--overlap-policy', 'BufferAll');

  await until('both days', () => days(dir).length === 2);
  expect(days(dir).map((day) => linesIn(join(dir, day)))).toEqual([['2,2024-02-29'], ['3,2024-03-01']]);
  expect((await job('--show', name)).stdout).toMatch(/db.table = sale.*scheduled .*completed, 1 row/s);
});

test.concurrent("a Schedule around a line's printed job takes its last value only as a seed", async (context) => {
  const [name, dir] = [jobName(worker.client, context), `${tempDir(context)}/out`];
  await db.query('CREATE TABLE printed (id INT PRIMARY KEY); INSERT INTO printed VALUES (1), (2)');
  const incremental = ['--table', 'printed', '--incremental', 'append', '--check-column', 'id', '--last-value', '0'];
  const { stdout } = await decant(['import', ...login, ...incremental, '--target-dir', `file://${dir}`, '--print-job']);
  const workflow = ['--type', 'ImportWorkflow', '--task-queue', worker.taskQueue, '--input', stdout];
  await temporal('schedule', 'create', '--schedule-id', name, '--cron', '0 20 * * *', '--paused', ...workflow);
  const schedule = worker.client.schedule.getHandle(name);
  async function fire(count: number) {
    await schedule.trigger('ALLOW_ALL');
    const { action } = await until('a run', async () => (await schedule.describe()).info.recentActions[count - 1]);
    await worker.client.workflow.getHandle(action.workflow.workflowId).result();
  }

  await fire(1);
  await db.query('INSERT INTO printed VALUES (3)');
  await fire(2);
  expect(linesIn(dir)).toEqual(['1', '2', '3']);
  // As when a consumer has taken the files.
  rmSync(dir, { recursive: true });
  await db.query('INSERT INTO printed VALUES (4)');
  await fire(3);
  expect(linesIn(dir)).toEqual(['4']);
});

test.concurrent('a saved export is dated by hand and by its Schedule', async (context) => {
  const [name, dir] = [jobName(worker.client, context), tempDir(context)];
  await db.query(
    "CREATE TABLE report (day DATE, n INT); INSERT INTO report VALUES ('2024-03-01', 0), ('2024-03-03', 3)",
  );
  for (const n of [1, 2]) writeFileSync(`${dir}/030${n}`, `2024-03-0${n},${n}\n`);
  const line = ['export', ...login, '--table', 'report', '--export-dir', `file://${dir}/{{date:MMdd}}`];
  await job(
    '--create',
    name,
    '--cron',
    '0 0 2 3 *',
    '--task-queue',
    worker.taskQueue,
    '--',
    ...line,
    '--replace-where',
    "day = '{{date}}'",
  );
  await job('--exec', name, '--', '--run-date', '2024-03-01');
  await worker.client.schedule.getHandle(name).backfill({ start: new Date('2024-03-01'), end: new Date('2024-03-03') });

  const numbers = async () => (await db.query('SELECT n FROM report ORDER BY day')).map(({ n }) => n);
  await until('the scheduled run', async () => (await numbers()).length === 3);
  expect(await numbers()).toEqual([1, 2, 3]);
});

test.concurrent("a plain command takes its machine's date", async (context) => {
  const [dir, TZ] = [tempDir(context), 'Pacific/Kiritimati'];
  const hour = () => new Date().toLocaleString('sv', { timeZone: TZ }).slice(0, 13);
  const before = hour();
  await decant(['import', ...login, '--table', 'sale', '--target-dir', `file://${dir}/{{date:yyyy-MM-dd HH}}`], { TZ });
  expect([[before], [hour()]]).toContainEqual(days(dir));
});

test.concurrent.for([
  [['--cron', '61 * * * *'], '--cron is not a cron expression'],
  [['--cron', '0 0 30 2 *'], 'would never run'],
  [['--cron', '@daily', '--schedule-time-zone', 'asia/tokyo'], 'does not know that --schedule-time-zone'],
] as const)('%j saves nothing', async ([trigger, message], context) => {
  const name = jobName(worker.client, context);
  expect(await refusal('--create', name, ...trigger, '--', ...daily('/t'))).toContain(message);
  await expect(worker.client.schedule.getHandle(name).describe()).rejects.toMatchObject({
    name: 'ScheduleNotFoundError',
  });
});

test.concurrent('--full-refresh reloads a job in place, for that run alone', async (context) => {
  const [name, dir] = [jobName(worker.client, context), `${tempDir(context)}/out`];
  await db.query('CREATE TABLE fresh (id INT PRIMARY KEY, old INT); INSERT INTO fresh VALUES (1, 1), (2, 2)');
  const incremental = ['--table', 'fresh', '--incremental', 'append', '--check-column', 'id', '--last-value', '0'];
  const create = ['--create', name, '--', 'import', ...login, ...incremental, '--target-dir', `file://${dir}`];
  const exec = ['--exec', name, '--task-queue', worker.taskQueue];
  expect(await refusal(...create, '--full-refresh')).toContain('Give it to --exec');
  await job(...create);
  await job(...exec);
  await db.query('ALTER TABLE fresh DROP old');
  expect((await decant(['job', ...exec])).stderr).toMatch(/old is gone.*--full-refresh/);

  await job(...exec, '--', '--full-refresh');
  await db.query('DELETE FROM fresh WHERE id = 1; INSERT INTO fresh VALUES (3)');
  await job(...exec);
  expect(linesIn(dir)).toEqual(['1', '2', '3']);
});
