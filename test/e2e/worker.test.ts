import { spawnSync } from 'node:child_process';
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { readConfigFile } from '../../workers/config/config';
import { numbers, useSource } from '../database/mysql/import/source';
import { tempDir } from '../support/decant';
import { HDFS_URL } from '../support/services';
import { startWorker, type TestWorker } from '../support/worker';

const db = useSource();
const root = realpathSync(mkdtempSync(`${tmpdir()}/decant-test-`));
const store = `${root}/store`;
let worker: TestWorker;

beforeAll(async () => {
  // An account for each test file, which may read two of the three columns.
  await db.query(`CREATE TABLE t (id INT PRIMARY KEY, n INT, secret INT);
    INSERT INTO t SELECT n, n, n FROM ${numbers(8)};
    CREATE USER ${db.name} IDENTIFIED BY 'right'; GRANT SELECT (id, n) ON t TO ${db.name}`);
  for (const name of ['store', 'outside']) mkdirSync(`${root}/${name}`);
  symlinkSync(`${root}/outside`, `${store}/link`);
  symlinkSync(`${root}/outside/missing`, `${store}/dangling`);
  writeFileSync(`${root}/password`, 'right\r\n');
  const databases = {
    shop: { url: db.url, username: 'root' },
    narrow: { url: db.url, username: db.name, passwordFile: `${root}/password` },
    wrong: { url: db.url, username: db.name, password: 'mistaken' },
    single: { url: db.url, username: 'root', maxConnections: 1 },
    ...Object.fromEntries(
      ['DISABLED', 'PREFERRED', 'REQUIRED', 'VERIFY_CA'].map((mode) => [
        mode,
        { url: `${db.url}?sslMode=${mode}`, username: 'root' },
      ]),
    ),
  };
  const workflowsPath = `${__dirname}/worker-host/workflows.ts`;
  worker = await startWorker({ databases, stores: [`file://${store}`] }, { workflowsPath });
});

afterAll(async () => {
  await worker.stop();
  await db.query(`DROP USER ${db.name}`);
  rmSync(root, { recursive: true });
});

let targets = 0;
function job(source: object = {}, rest: object = {}) {
  const table = 'query' in source ? undefined : 't';
  const destination = { dir: `file://${store}/out${++targets}` };
  return { source: { database: 'shop', table, ...source }, destination, parallelism: 1, ...rest };
}
const firstFile = (result: Record<string, unknown>) => readFileSync(new URL(`${result.dir}/part-m-00000`), 'utf8');

test("a host's workflow runs an import as its child", async () => {
  expect(await worker.run('Nightly', job())).toBe('8 rows');
});

test('the Temporal CLI runs a job, and shows an invalid one in one message', async () => {
  async function start(input: object) {
    const workflowId = `test-${db.name}-${targets}`;
    const names = ['--type', 'ImportWorkflow', '--task-queue', worker.taskQueue, '--workflow-id', workflowId];
    spawnSync('temporal', ['workflow', 'start', ...names, '--input', JSON.stringify(input)]);
    await Promise.allSettled([worker.client.workflow.getHandle(workflowId).result()]);
    return spawnSync('temporal', ['workflow', 'result', '--workflow-id', workflowId], { encoding: 'utf8' }).stdout;
  }
  expect(await start(job())).toMatch(/COMPLETED.*"rows":8/s);
  const failure = await start(job({}, { parallelism: 'four' }));
  expect(failure.match(/Invalid job: `job.parallelism`/g)).toHaveLength(1);
  expect(failure).not.toMatch(/^\s+at /m);
});

describe('a worker refuses', () => {
  test.each([
    ['another key', () => ({ source: { database: 'other', table: 't' } })],
    ['another database on its server', () => ({ source: { database: `${db.url}x`, table: 't' } })],
    ['session variables', () => ({ source: { database: `${db.url}?sessionVariables=sql_mode=''`, table: 't' } })],
    ['another file system', () => ({ destination: { dir: `${HDFS_URL}${store}/out` } })],
    ...['/../outside/out', '-next/out', '/link/out', '/link', '/dangling', '/dangling/out'].map(
      (path) => [`store${path}`, () => ({ destination: { dir: `file://${store}${path}` } })] as const,
    ),
  ])('%s', async (_, change) => {
    await expect(worker.run('ImportWorkflow', job({}, change()))).rejects.toMatchObject({ type: 'NotAllowed' });
    expect(readdirSync(`${root}/outside`)).toEqual([]);
    expect(readdirSync(root).sort()).toEqual(['outside', 'password', 'store']);
  });
});

test('an account with grants on columns alone imports those, in parallel', async () => {
  const result = await worker.run(
    'ImportWorkflow',
    job({ database: 'narrow', columns: ['n', 'id'] }, { parallelism: 4 }),
  );
  expect(result).toMatchObject({ rows: 8, files: 4 });
  await expect(worker.run('ImportWorkflow', job({ database: 'narrow' }))).rejects.toMatchObject({
    type: 'AccessDenied',
  });
});

test('a wrong password fails for good', async () => {
  await expect(worker.run('ImportWorkflow', job({ database: 'wrong' }))).rejects.toMatchObject({
    type: 'AccessDenied',
    nonRetryable: true,
    message: expect.stringContaining('refused the login'),
  });
});

test('maxConnections holds back a job that asks for more', async () => {
  // Each row tries for one lock, which a second connection would find taken.
  const lock = `'${db.name}'`;
  const query = `SELECT GET_LOCK(${lock}, 0), SLEEP(0.1), RELEASE_LOCK(${lock}) FROM t WHERE $CONDITIONS`;
  const result = await worker.run(
    'ImportWorkflow',
    job({ database: 'single', query }, { parallelism: 4, split: { by: 'id' } }),
  );
  const files = [0, 1, 2, 3].map((n) => readFileSync(new URL(`${result.dir}/part-m-0000${n}`), 'utf8'));
  expect(files.join('')).toBe('1,0,1\n'.repeat(8));
});

test("TLS follows the URL's mode and what the server offers", async () => {
  const [variable] = await db.query("SHOW VARIABLES LIKE 'ssl_cert'");
  const offered = Boolean(variable?.Value);
  const status = `${db.isMariaDb ? 'information' : 'performance'}_schema.session_status`;
  const query = `SELECT VARIABLE_VALUE <> '' FROM ${status} WHERE VARIABLE_NAME = 'Ssl_cipher' AND $CONDITIONS`;
  const encrypted = (database: string) =>
    worker.run('ImportWorkflow', job({ database, query })).then(
      (result) => firstFile(result) === '1\n',
      (error) => error.type,
    );

  expect(await encrypted('DISABLED')).toBe(false);
  expect(await encrypted('PREFERRED')).toBe(offered);
  expect(await encrypted('REQUIRED')).toBe(offered || 'Refused');
  // A server's own certificate is signed by no authority that Node knows.
  expect(await encrypted('VERIFY_CA')).toBe('Refused');
});

test('a configuration is read as editors save it, and its faults never quote a password', () => {
  const path = `${tempDir({ onTestFinished })}/worker.yml`;
  const read = (text: string) => {
    writeFileSync(path, text);
    return readConfigFile(path);
  };
  expect(read('\uFEFFstores:\r\n  - file:///srv\r\n\r\ndatabases:\r\n')).toEqual({
    stores: ['file:///srv'],
    databases: null,
  });
  for (const password of ['"hunter2', '*hunter2', '[hunter2]', 'a, hunter2', '{hunter2']) {
    const faulty = () => read(`databases:\n  shop: { url: u, password: ${password} }\n`);
    expect(faulty).toThrow(/configuration/);
    expect(faulty).not.toThrow(/hunter2/);
  }
});
