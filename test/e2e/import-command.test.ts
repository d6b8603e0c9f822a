import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { useSource } from '../database/mysql/import/source';
import { decant, startDecant, tempDir, until } from '../support/decant';
import { freshHdfsDir, readHdfs, removeHdfs } from '../support/hdfs';
import { historyOf } from '../support/history';
import { TEMPORAL_ADDRESS } from '../support/services';

const PASSWORD = 'c0rrect-h0rse';
const ROWS = '1,Ana\n2,null\n';
const db = useSource();
const client = new Client({ connection: Connection.lazy({ address: TEMPORAL_ADDRESS }) });

beforeAll(() =>
  db.query(`CREATE TABLE t (id INT PRIMARY KEY, name TEXT); INSERT INTO t VALUES (1, 'Ana'), (2, NULL);
    CREATE USER ${db.name} IDENTIFIED BY '${PASSWORD}'; GRANT SELECT ON t TO ${db.name}`),
);
afterAll(async () => {
  await client.connection.close();
  await db.query(`DROP USER ${db.name}`);
});

const login = (password = PASSWORD) => ['--connect', `${db.url}?user=${db.name}&password=${password}`];
const into = (dir: string) => ['--table', 't', '--target-dir', `file://${dir}/out`];

test('an options file and a password file, into a warehouse on the default file system', async () => {
  const [dir, warehouse] = [tempDir(), await freshHdfsDir()];
  onTestFinished(() => removeHdfs(warehouse));
  writeFileSync(`${dir}/password`, `${PASSWORD}\n`);
  writeFileSync(
    `${dir}/options`,
    `\uFEFFimport\r\n# shop\r\n--connect\r\n${db.url}\r\n\r\n--username\r\n${db.name}\r\n`,
  );
  const flags = ['--password-file', `${dir}/password`, '--table', 't', '--warehouse-dir', warehouse, '-m', '1'];

  const { code, stdout, stderr } = await decant(['--options-file', `${dir}/options`, ...flags]);
  expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: '' });
  expect(stderr).toContain('Retrieved 2 records.');
  expect(String(await readHdfs(`${warehouse}/t/part-m-00000`))).toBe(ROWS);
});

test("a command's own worker is given the first task in the answer to the start", async () => {
  const { stdout } = await decant(['import', ...login(), ...into(tempDir()), '--json']);
  const { events } = await client.workflow.getHandle(JSON.parse(stdout).workflowId).fetchHistory();
  expect(events?.[0]?.workflowExecutionStartedEventAttributes?.eagerExecutionAccepted).toBe(true);
});

test('a namespace that does not exist is named, though no worker can be made for it', async () => {
  const { stdout } = await decant(['import', ...login(), ...into(tempDir()), '--json'], { TEMPORAL_NAMESPACE: 'nope' });
  expect(JSON.parse(stdout).error).toMatchObject({ code: 'NotFound', message: expect.stringContaining("'nope'") });
});

test('a password in the URL reaches neither the verbose log nor the history', async () => {
  const { code, stdout, stderr } = await decant(['import', ...login(), ...into(tempDir()), '--verbose', '--json']);
  expect(code, stderr).toBe(0);
  const result = JSON.parse(stdout);
  expect(result).toMatchObject({ rows: 2, bytes: ROWS.length, altered: {} });
  const history = await historyOf(result.workflowId);
  expect(history).toContain(db.url);
  expect(history + stdout + stderr).not.toContain(PASSWORD);
});

test('a wrong password is one message, tried once, and stays out of it', async () => {
  const id = `${db.name}-wrong`;
  const { code, stderr } = await decant(['import', ...login('m1staken'), ...into(tempDir()), '--workflow-id', id]);
  expect(code).toBe(1);
  expect(stderr.split('\n').filter((line) => line && !line.includes('INFO'))).toEqual([
    expect.stringMatching(/ERROR.*refused the login: Access denied/),
  ]);
  expect(stderr + (await historyOf(id))).not.toContain('m1staken');
  const { events } = await client.workflow.getHandle(id).fetchHistory();
  expect(Math.max(...(events ?? []).map((event) => event.activityTaskStartedEventAttributes?.attempt ?? 0))).toBe(1);
});

test('--dry-run plans, names flags in its errors, and changes nothing', async () => {
  const dir = tempDir();
  const { stdout } = await decant(['import', ...login(), ...into(dir), '--dry-run']);
  expect(stdout).toMatch(/id +int not null\n +name +text\nSplits: 2.*`id` > 1\nPublish: /s);
  const { code, stderr } = await decant(['import', ...login(), ...into(dir), '--dry-run', '--columns', 'nope']);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/nope.*Check --columns/)]);
  expect(readdirSync(dir)).toEqual([]);
});

test('`decant worker` serves a detached command, a waiting one and a printed job', async () => {
  const [dir, taskQueue] = [tempDir(), db.name];
  const databases = { shop: { url: db.url, username: db.name, passwordEnv: 'SHOP_PASSWORD' } };
  writeFileSync(`${dir}/worker.yml`, JSON.stringify({ databases, stores: [`file://${dir}`] }));
  const worker = startDecant(['worker', '--task-queue', taskQueue, '--config', `${dir}/worker.yml`, '--verbose'], {
    SHOP_PASSWORD: PASSWORD,
  });
  onTestFinished(() => void worker.process.kill('SIGKILL'));
  const line = ['import', '--connect', db.url, ...into(dir), '-m', '1', '--append'];
  const id = `${db.name}-detached`;

  expect((await decant([...line, '--task-queue', taskQueue, '--workflow-id', id, '--detach'])).stdout).toBe(`${id}\n`);
  await client.workflow.getHandle(id).result();
  expect((await decant([...line, '--task-queue', taskQueue])).code).toBe(0);
  const job = JSON.parse((await decant([...line, '--print-job'])).stdout);
  await client.workflow.execute('ImportWorkflow', { taskQueue, workflowId: `${db.name}-printed`, args: [job] });

  expect([0, 1, 2].map((n) => readFileSync(`${dir}/out/part-m-0000${n}`, 'utf8'))).toEqual([ROWS, ROWS, ROWS]);
  worker.process.kill();
  const { code, stdout, stderr } = await worker.finished;
  expect(code).toBe(0);
  expect(stdout + stderr + (await historyOf(id))).not.toContain(PASSWORD);
});

test("a command's own worker refuses another job", async () => {
  const [dir, id] = [tempDir(), `${db.name}-own`];
  await db.query('LOCK TABLES t WRITE');
  const command = startDecant(['import', ...login(), ...into(dir), '--workflow-id', id]);
  try {
    await until('the run', () => command.output.stderr.includes(id));
    const { taskQueue } = await client.workflow.getHandle(id).describe();
    const job = { source: { database: db.url, table: 't' }, destination: { dir: `file://${dir}/other` } };
    const other = client.workflow.execute('ImportWorkflow', { taskQueue, workflowId: `${id}-other`, args: [job] });
    await expect(other).rejects.toMatchObject({ cause: { type: 'NotAllowed' } });
  } finally {
    await db.query('UNLOCK TABLES');
  }
  expect((await command.finished).code).toBe(0);
  expect(readdirSync(dir).sort()).toEqual(['.decant', 'out']);
});
