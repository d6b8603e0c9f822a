// What a script or a scheduler relies on: exit codes, failures as JSON, time limits, and passwords that change.

import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { numbers, useSource } from '../database/mysql/import/source';
import { decant, shortLimits, startDecant, tempDir, until } from '../support/decant';
import { startWorker, type TestWorker } from '../support/worker';

const db = useSource();
const NOWHERE = 'jdbc:mysql://127.0.0.1:1/shop';

beforeAll(() =>
  db.query(`CREATE TABLE small (id INT PRIMARY KEY, born DATE, paid DATE, shipped DATETIME);
    INSERT INTO small VALUES (1, '0000-00-00', '2024-01-01', '0000-00-00'), (2, '0000-00-00', NULL, NULL);
    CREATE TABLE large (id INT PRIMARY KEY); INSERT INTO large SELECT n FROM ${numbers(1000)};
    CREATE TABLE target (id INT PRIMARY KEY); INSERT INTO target VALUES (-1)`),
);

const line = (tool: string, ...flags: string[]) => [tool, '--connect', db.url, '--username', 'root', ...flags];

async function asJson(args: string[], env?: NodeJS.ProcessEnv) {
  const { code, stdout, stderr } = await decant([...args, '--json'], env);
  expect(stdout.trimEnd(), stderr).not.toContain('\n');
  return { code, stderr, ...JSON.parse(stdout) };
}

describe.concurrent('a failure', () => {
  test('of the line names its flag, also where the line cannot be parsed', async () => {
    expect(await asJson(line('import', '--table', 't', '--target-dir', '/ods/{{ ds }}'))).toMatchObject({
      code: 1,
      error: { code: 'InvalidJob', flag: '--target-dir', field: 'destination.dir', retryable: false },
    });
    expect(await asJson(['export', '--tabel', 't'])).toMatchObject({ code: 1, error: { code: 'InvalidJob' } });
  });

  test('of a run keeps its code, and names the run', async (t) => {
    const dir = tempDir(t);
    writeFileSync(`${dir}/old`, '');
    const { code, workflowId, error, stderr } = await asJson(
      line('import', '--table', 'small', '--target-dir', `file://${dir}`),
    );
    expect({ code, error }).toMatchObject({ code: 1, error: { code: 'DestinationExists', retryable: false } });
    expect(stderr).toContain(`Workflow ${workflowId} `);
    expect(stderr).toContain(error.message);
  });

  test('of a verify or a scan has an error beside its result', async (t) => {
    const dir = tempDir(t);
    writeFileSync(`${dir}/rows`, 'x\n');
    const exporting = line('export', '--table', 'target', '--export-dir', `file://${dir}`, '--dry-run', '--scan');
    expect(await asJson(exporting)).toMatchObject({ code: 1, scan: { badRows: 1 }, error: { code: 'BadValue' } });
    writeFileSync(`${dir}/rows`, '5\n');
    const verifying = line('verify', '--table', 'target', '--target-dir', `file://${dir}`);
    expect(await asJson(verifying)).toMatchObject({ code: 1, matches: false, error: { code: 'Mismatch' } });
  });

  test('exits with 75 if the database or Temporal is away', async (t) => {
    const flags = ['--table', 'small', '--target-dir', `file://${tempDir(t)}/out`];
    const away = { code: 75, error: { code: 'Unavailable', retryable: true } };
    expect(await asJson(['import', '--connect', NOWHERE, ...flags, '--dry-run'])).toMatchObject(away);
    expect(await asJson(line('import', ...flags), { TEMPORAL_ADDRESS: '127.0.0.1:1' })).toMatchObject(away);
    expect((await decant(['eval', '--connect', NOWHERE, '-e', 'SELECT 1'])).code).toBe(75);
  });

  test('exits with 75, and the result of each table, if all that failed found the database busy', async (t) => {
    const user = `${db.name}_busy`;
    // The one connection lists the tables.
    await db.query(`CREATE USER ${user} WITH MAX_CONNECTIONS_PER_HOUR 1; GRANT SELECT ON ${db.name}.* TO ${user}`);
    t.onTestFinished(async () => void (await db.query(`DROP USER ${user}`)));
    const flags = ['--username', user, '--tables', 'small', '--warehouse-dir', `file://${tempDir(t)}`];
    expect(await asJson(['import-all-tables', '--connect', db.url, ...flags])).toMatchObject({
      code: 75,
      tables: [{ table: 'small', error: expect.any(String) }],
      error: { code: 'TablesFailed', retryable: true },
    });
  });

  test('exits with 1 if a statement was cut off, since it may have taken effect', async () => {
    const { code, stderr } = await decant(line('eval', '-e', 'KILL CONNECTION_ID()'));
    expect(code, stderr).toBe(1);
  });
});

describe.concurrent('--timeout', () => {
  const slowly = ['--max-rows-per-second', '10', '-m', '1'];

  test('stops the statement, and leaves the old directory', async (t) => {
    const dir = `${tempDir(t)}/out`;
    mkdirSync(dir);
    writeFileSync(`${dir}/old`, '');
    const flags = ['--table', 'small', '--where', 'SLEEP(600) = 0', '--target-dir', `file://${dir}`, '-m', '1'];
    const { code, error } = await asJson(line('import', ...flags, '--delete-target-dir', '--timeout', '3s'));
    expect({ code, error }).toMatchObject({ code: 1, error: { code: 'TimedOut', flag: '--timeout' } });
    expect(error.message).toContain('limit of 3 s, which --timeout sets. The destination is as it was.');
    expect(readdirSync(dir)).toEqual(['old']);
    const running = "SELECT 1 FROM information_schema.processlist WHERE db = ? AND state = 'User sleep'";
    expect(await db.query(running, [db.name])).toEqual([]);
  });

  test('leaves the table of an export, with no staging', async (t) => {
    const dir = tempDir(t);
    writeFileSync(`${dir}/rows`, Array.from({ length: 50_000 }, (_, id) => `${id}\n`).join(''));
    const flags = ['--table', 'target', '--export-dir', `file://${dir}`, ...slowly, '--timeout', '3s'];
    expect(await asJson(line('export', ...flags))).toMatchObject({ code: 1, error: { code: 'TimedOut' } });
    expect(await db.query('SELECT id FROM target')).toEqual([{ id: -1 }]);
    expect(await db.query("SHOW TABLES LIKE '\\_decant\\_%\\_%'")).toEqual([]);
  });

  test('holds for the scan of an export on a queue', async (t) => {
    const taskQueue = `scan-${db.name}`;
    const dir = `file://${tempDir(t)}`;
    const flags = ['--table', 'target', '--export-dir', dir, '--dry-run', '--scan', '--task-queue', taskQueue];
    const failed = await asJson(line('export', ...flags, '--timeout', '1s'), shortLimits({ cancel: 500 }));
    const config = { databases: { shop: { url: db.url, username: 'root' } }, stores: [dir] };
    const worker = await startWorker(config, { taskQueue });
    t.onTestFinished(worker.stop);
    const result = worker.client.workflow.getHandle(failed.workflowId).result();
    await expect(result).rejects.toMatchObject({ cause: { type: 'TimedOut' } });
  });

  test('does not pass to the same command, given again with no limit before a worker comes', async (t) => {
    const dir = `file://${tempDir(t)}`;
    const taskQueue = `again-${db.name}`;
    const importing = line('import', '--table', 'small', '--target-dir', `${dir}/out`, '--task-queue', taskQueue);
    const limits = shortLimits({ cancel: 500 });
    expect((await decant([...importing, '--timeout', '1s'], limits)).code).toBe(1);
    const again = startDecant(importing, limits);
    t.onTestFinished(() => void again.process.kill('SIGKILL'));
    await until('the run to be picked up', () => again.output.stderr.includes('Picking up'));
    const config = { databases: { shop: { url: db.url, username: 'root' } }, stores: [dir] };
    t.onTestFinished((await startWorker(config, { taskQueue })).stop);
    expect(await again.finished).toMatchObject({ code: 0, stderr: expect.stringContaining('Retrieved 2 records.') });
  });

  test('ends the wait for a worker, and one that comes later publishes nothing', async (t) => {
    const dir = tempDir(t);
    const taskQueue = `late-${db.name}`;
    const flags = ['--table', 'small', '--target-dir', `file://${dir}/out`, '--task-queue', taskQueue];
    const failed = await asJson(line('import', ...flags, '--timeout', '1s'), shortLimits({ cancel: 500 }));
    expect(failed).toMatchObject({ code: 1, error: { code: 'TimedOut' } });
    expect(failed.error.message).toContain('This run has published nothing.');

    const config = { databases: { shop: { url: db.url, username: 'root' } }, stores: [`file://${dir}`] };
    const worker = await startWorker(config, { taskQueue });
    t.onTestFinished(worker.stop);
    const result = worker.client.workflow.getHandle(failed.workflowId).result();
    await expect(result).rejects.toMatchObject({ cause: { type: 'TimedOut' } });
    expect(existsSync(`${dir}/out`)).toBe(false);
  });
});

test('a changed value is reported with its table and column, and a correct incremental run warns of nothing', async () => {
  const dir = `file://${tempDir()}`;
  const all = await asJson(line('import-all-tables', '--tables', 'small', '--warehouse-dir', `${dir}/@{date:yyyy}`));
  expect(all.alteredColumns).toEqual({ zeroDates: ['small.born', 'small.shipped'] });
  const incremental = line('import', '--table', 'small', '--target-dir', `${dir}/new`, '--incremental', 'append');
  const first = await decant([...incremental, '--check-column', 'id', '-m', '1']);
  expect(first.stderr).toContain('WARN decant: Zero dates replaced: 3, in small.born, small.shipped\n');
  for (const from of [[], ['--last-value', '0']]) {
    const { stderr } = await decant([...incremental, '--check-column', 'id', ...from]);
    expect(stderr).toContain('Retrieved 0 records.');
    expect(stderr).not.toContain('WARN');
  }
});

describe('a standing worker', () => {
  const dir = realpathSync(mkdtempSync(`${tmpdir()}/decant-test-`));
  const passwordFile = `${dir}/password`;
  let worker: TestWorker;

  beforeAll(async () => {
    await db.query(`CREATE USER ${db.name} IDENTIFIED BY 'first'; GRANT SELECT ON ${db.name}.* TO ${db.name}`);
    writeFileSync(passwordFile, 'first\n');
    const shop = { url: db.url, username: db.name, passwordFile };
    worker = await startWorker({ databases: { shop }, stores: [`file://${dir}`] });
  });
  afterAll(async () => {
    await worker.stop();
    rmSync(dir, { recursive: true });
    await db.query(`DROP USER ${db.name}`);
  });

  test('waits for a password file that is being rewritten, and goes on without one that has gone', async () => {
    const job = { source: { database: 'shop', table: 'small' }, parallelism: 1, timeoutSeconds: 600 };
    const run = (name: string) =>
      worker.run('ImportWorkflow', { ...job, destination: { dir: `file://${dir}/${name}` } });
    await db.query(`ALTER USER ${db.name} IDENTIFIED BY 'second'`);
    writeFileSync(passwordFile, '');
    const running = run('rotated');
    await sleep(500);
    writeFileSync(passwordFile, 'second\r\n');
    await running;
    expect(readFileSync(`${dir}/rotated/part-m-00000`, 'utf8')).toBe('1,null,2024-01-01,null\n2,null,null,null\n');
    rmSync(passwordFile);
    expect(await run('gone')).toMatchObject({ rows: 2 });
    writeFileSync(passwordFile, 'second');
  });

  test('holds all tables to one limit, and keeps those that have finished', async () => {
    const source = { database: 'shop', tables: ['small', 'large'] };
    const job = { source, destination: { dir: `file://${dir}/all` }, rowsPerSecond: 20, timeoutSeconds: 3 };
    await expect(worker.run('ImportAllWorkflow', job)).rejects.toMatchObject({
      type: 'TimedOut',
      message: expect.stringContaining('Tables that had finished stay'),
    });
    expect(existsSync(`${dir}/all/large`)).toBe(false);
  });
});
