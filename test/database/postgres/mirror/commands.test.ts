// Mirrors of PostgreSQL, by the command.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { useLogicalPostgres } from '../../../faults/support/private-postgres';
import { decant, startDecant, tempDir, until } from '../../../support/decant';
import { startWorker } from '../../../support/worker';
import { openConsumer } from './consumer';

// Only a session that asks for it waits for the standby, which never comes.
const server = useLogicalPostgres(['--synchronous-standby-names=absent', '--synchronous-commit=local']);

const linesIn = (dir: string) =>
  readdirSync(dir)
    .filter((name) => name.startsWith('part-'))
    .flatMap((name) => readFileSync(`${dir}/${name}`, 'utf8').split('\n').filter(Boolean))
    .sort();

async function setUp() {
  const { schema, sql, session } = await openConsumer(
    server,
    'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2)',
  );
  const url = `${server.url}?currentSchema=${schema}`;
  const name = `mirror-${schema}`;
  onTestFinished(async () => void (await sql('SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots')));
  const kept = async () =>
    (await sql('SELECT slot_name AS name FROM pg_replication_slots UNION ALL SELECT pubname FROM pg_publication'))
      .length;
  const mirror = ['--connect', url, '--username', 'postgres', '--incremental', 'log'];
  return { sql, session, url, name, dir: tempDir(), kept, mirror };
}

async function succeeds(...args: string[]) {
  const { code, stderr } = await decant(args);
  expect(code, stderr).toBe(0);
  return stderr;
}

test('a commit that a standby holds back is not lost, and deleting the job waits for its run', async () => {
  const { sql, session, name, dir, kept, mirror } = await setUp();
  await succeeds('job', '--create', name, '--', 'import', ...mirror, '--table', 't', '--target-dir', `file://${dir}/t`);
  expect(await succeeds('job', '--exec', name)).toMatch(/keeps .* of log for its replication slot decant_\w+/);

  // The slot is there already, so nothing but Decant's own wait keeps the copy from missing this commit.
  await sql('TRUNCATE t; INSERT INTO t VALUES (3, 3), (4, 4)');
  const held = (await session())('SET synchronous_commit = on; UPDATE t SET id = 5 WHERE id = 4');
  const waiting = (event: string) => async () =>
    (await sql(`SELECT pid FROM pg_stat_activity WHERE wait_event = '${event}'`))[0];
  const { pid } = await until('the commit', waiting('SyncRep'));
  const run = startDecant(['job', '--exec', name]);
  await until('the run to wait', waiting('PgSleep'));
  const deleting = startDecant(['job', '--delete', name]);
  await until('the delete to wait', () => deleting.output.stderr.includes('Waiting for job-'));
  expect(await kept()).toBe(2);
  await sql(`SELECT pg_cancel_backend(${pid})`);
  await held;

  expect(await run.finished).toMatchObject({ code: 0, stderr: expect.stringContaining('because it was truncated') });
  expect(linesIn(`${dir}/t`)).toEqual(['3,3', '5,4']);
  expect(await deleting.finished).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/Dropped its replication slot/),
  });
  expect(await kept()).toBe(0);
});

test('a worker drops the slot of all tables, and a delete that cannot gives the statement', async () => {
  const { sql, url, name, dir, kept, mirror } = await setUp();
  const worker = await startWorker({ databases: { shop: { url, username: 'postgres' } }, stores: [`file://${dir}`] });
  onTestFinished(worker.stop);
  const line = ['--', 'import-all-tables', ...mirror, '--warehouse-dir', `file://${dir}`];
  const onQueue = ['--task-queue', worker.taskQueue];
  await Promise.all([name, `${name}-2`].map((each) => succeeds('job', '--create', each, ...line)));
  await succeeds('job', '--exec', name, ...onQueue);
  expect(linesIn(`${dir}/t`)).toEqual(['1,1', '2,2']);

  const failed = await decant(['job', '--delete', `${name}-2`, '--username', 'nobody']);
  expect(failed).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/The job is deleted, but .*refused the login/),
  });
  const [, statement] = /Run this on the server: (.*)/.exec(failed.stderr);
  const [{ slot_name: slot }] = await sql('SELECT slot_name FROM pg_replication_slots');
  expect(statement).toContain(slot);

  expect(await succeeds('job', '--delete', name, ...onQueue)).toContain(`and publication, ${slot}.`);
  expect(await kept()).toBe(0);
  await sql(statement);
});

test('--prune drops the slot of a mirror that has left its file, and not of one that was renamed', async () => {
  const { url, name, dir, kept } = await setUp();
  const worker = await startWorker({ databases: { shop: { url, username: 'postgres' } }, stores: [`file://${dir}`] });
  onTestFinished(worker.stop);
  const mirror = {
    source: { database: 'shop', table: 't' },
    destination: { dir: `file://${dir}/t` },
    incremental: { mode: 'log' },
  };
  function apply(jobs: object, ...flags: string[]) {
    writeFileSync(`${dir}/jobs.yml`, JSON.stringify({ owner: name, defaults: { taskQueue: worker.taskQueue }, jobs }));
    return succeeds('job', '--apply', `${dir}/jobs.yml`, '--prune', ...flags);
  }
  await apply({ [name]: { import: mirror } });
  await succeeds('job', '--exec', name);
  await apply({ [`${name}-2`]: { steps: [{ name: 'mirror', import: mirror }] } });
  expect(await kept()).toBe(2);
  expect(await apply({}, '--force')).toContain('Dropped its replication slot');
  expect(await kept()).toBe(0);
});
