import { promises as dns } from 'node:dns';
import { mkdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import { createConnection } from 'mysql2/promise';
import { expect, type TestContext, test, vi } from 'vitest';
import { connectToWriter, hangUp } from '../../databases/mysql/hosts';
import { parseMySqlUrl } from '../../databases/mysql/jdbc-url';
import { linesIn } from '../database/contract/imports';
import { numbers, range } from '../database/mysql/import/source';
import { decant, tempDir, until } from '../support/decant';
import { MYSQL_URL } from '../support/services';
import { type Cast, exportScene } from './support/export-scene';
import { startPrivateMariaDb } from './support/private-mariadb';
import { freePort, startReplicaPair } from './support/private-servers';
import { freshQueue, progressWhen } from './support/runs';
import { setTrap } from './support/statement-trap';

const ROWS = 2000;

test('a primary that is read-only for some seconds, at every step of an export', async (t) => {
  const server = await startPrivateMariaDb(t);
  await server.connected(undefined, (sql) =>
    sql(`CREATE USER admin@localhost; GRANT ALL ON *.* TO admin@localhost;
      REVOKE READ_ONLY ADMIN ON *.* FROM root@localhost, root@'127.0.0.1'`),
  );
  const cast: Cast = {
    claimed: ['update'],
    planned: ['replace', 'givenInsert'],
    beforeBatch: ['upsert'],
    inBatch: ['replaceWhere', 'withoutCreate'],
    beforeBatchCommit: ['insert'],
    afterBatchCommit: ['replaceWithTrigger'],
    beforePublish: ['insert', 'replace', 'call', 'withoutCreate'],
    afterPublish: ['upsert', 'replace'],
    cleaningUp: ['replace'],
    releasing: ['givenInsert'],
  };
  const scene = await exportScene(t, cast, server.url);
  await scene.queue.serve();
  // A claim has few retries and a commit with no ledger has none, so neither may be held until its link counts as dead.
  const last = scene.lanes.filter(({ table }) => ['update_claimed', 'withoutCreate_beforePublish'].includes(table));
  for (const lanes of [scene.lanes.filter((lane) => !last.includes(lane)), ...last.map((lane) => [lane])]) {
    await Promise.all(lanes.map((lane) => lane.start().then(lane.trap.sprung)));
  }
  const admin = await createConnection({ host: '127.0.0.1', port: server.port, user: 'admin' });
  t.onTestFinished(() => admin.destroy());
  const demotion = admin.query('SET GLOBAL read_only = 1');
  // It waits for the statements that are under way.
  await sleep(200);
  for (const { trap, moment } of scene.lanes) if (moment === 'inBatch') trap.release();
  // Any other trap may have caught its lane's second split within a statement.
  await Promise.race([demotion, sleep(2000)]);
  for (const lane of scene.lanes) if (!last.includes(lane)) lane.trap.release();
  await demotion;
  // Any sooner, the commit could get in just before the demotion, as in the next test.
  for (const { trap } of last) trap.release();
  await sleep(2000);
  await admin.query('SET GLOBAL read_only = 0');
  await scene.expectEnds();
});

test('a commit with no ledger has an unknown outcome if a demotion comes just after it', async (t) => {
  const server = await startPrivateMariaDb(t);
  const scene = await exportScene(t, { afterPublish: ['withoutCreate'] }, server.url);
  await scene.queue.serve();
  await scene.start();
  await scene.caught();
  await server.connected(undefined, (sql) => sql('SET GLOBAL read_only = 1'));
  scene.lanes[0].trap.release();
  await scene.expectEnds(() => 'FAILED OutcomeUnknown: old, new');
});

test('an account that can write to a read-only server waits there, whenever the demotion came', async (t) => {
  const server = await startPrivateMariaDb(t);
  const setReadOnly = (value: number) => server.connected(undefined, (sql) => sql(`SET GLOBAL read_only = ${value}`));
  const scene = await exportScene(
    t,
    { beforeBatch: ['insert', 'replace'], planned: ['upsert'], free: ['update'] },
    server.url,
  );
  await scene.queue.serve();
  const [begun, late] = [scene.lanes.slice(0, 3), scene.lanes[3]];
  await Promise.all(begun.map((lane) => lane.start().then(lane.trap.sprung)));
  await setReadOnly(1);
  for (const { trap } of begun) trap.release();
  for (const { run } of begun) await stepFailsWith(run, 'The server is read-only');
  // Last, since a claim waits for only 21 s.
  await late.start();
  await stepFailsWith(late.run, 'The server is read-only');
  for (const { read } of scene.lanes) expect(await read()).toBe('old');
  await setReadOnly(0);
  await scene.expectEnds();
});

test('an administrator writes to a read-only server only with --allow-read-only', async (t) => {
  const server = await startPrivateMariaDb(t);
  const query = (statement: string) => server.connected(undefined, (sql) => sql(statement));
  await query(`CREATE DATABASE shop; CREATE TABLE shop.target (id INT); INSERT INTO shop.target VALUES (1);
    SET GLOBAL read_only = 1`);
  const input = `${tempDir(t)}/in`;
  writeFileSync(input, '2\n');
  const table = ['--connect', `jdbc:mysql://127.0.0.1:${server.port}/shop`, '--username', 'root', '--table', 'target'];
  // That limit has the export watch the server over connections of another kind.
  const flags = ['--replace', '--keep-previous', '--max-threads-running', '100'];
  const replace = ['export', ...table, '--export-dir', `file://${input}`, ...flags];

  for (const [line, before, after] of [
    [replace, 1, 2],
    [['rollback', ...table], 2, 1],
  ] as const) {
    const tables = await query('SHOW TABLES IN shop');
    const refused = { code: 75, stderr: expect.stringContaining('read-only, and --allow-read-only is not given') };
    expect(await decant([...line])).toMatchObject(refused);
    expect(await query('SHOW TABLES IN shop')).toEqual(tables);
    expect(await query('SELECT id FROM shop.target')).toEqual([{ id: before }]);
    expect(await decant([...line, '--allow-read-only'])).toMatchObject({ code: 0 });
    expect(await query('SELECT id FROM shop.target')).toEqual([{ id: after }]);
  }
});

test('a command outlasts a failover that comes as it removes its receipt', async (t) => {
  const server = await startPrivateMariaDb(t);
  const query = (statement: string) => server.connected(undefined, (sql) => sql(statement));
  await query('CREATE DATABASE shop; CREATE TABLE shop.target (id INT)');
  const input = `${tempDir(t)}/in`;
  writeFileSync(input, '1\n');
  // Only that connection reads the receipt and deletes it, with no statement between the two.
  const receipt = Buffer.from('receipt').toString('hex');
  let previous = '';
  const moment = new RegExp(`SELECT item[^\\n]*${receipt}[^\\n]*\\n[^\\n]*DELETE FROM _decant_ledger[^\\n]*${receipt}`);
  const trap = await setTrap(t, server.port, ['after', moment], (chunk) => {
    const before = previous;
    previous = chunk.toString('latin1').replaceAll('\n', ' ');
    return `${before}\n${previous}`;
  });
  const url = `jdbc:mysql://127.0.0.1:${trap.port}/shop?useSSL=false`;
  const line = `export --connect ${url} --username root --table target --export-dir file://${input}`.split(' ');

  const finished = decant(line);
  await trap.sprung();
  expect(await query('SELECT id FROM shop.target')).toEqual([{ id: 1 }]);
  await query('SET GLOBAL read_only = 1');
  trap.cut();
  await sleep(3000);
  await query('SET GLOBAL read_only = 0');
  expect(await finished).toMatchObject({ code: 0 });
  expect(await query('SELECT id FROM shop.target')).toEqual([{ id: 1 }]);
});

test('the first step of a run outlasts a failover', async (t) => {
  const server = await startPrivateMariaDb(t);
  const scene = await exportScene(t, { free: ['insert'] }, server.url);
  await scene.queue.serve();
  await server.crash();
  await scene.start();
  await stepFailsWith(scene.lanes[0].run, 'The connection to MySQL');
  // Without the longer waits for a failover, a claim would give up after 7 s.
  await sleep(7500);
  await server.start();
  await scene.expectEnds();
});

function stepFailsWith(run: WorkflowHandle, words: string) {
  return until(`a step to fail with "${words}"`, async () => {
    const steps = (await run.describe()).raw.pendingActivities ?? [];
    return steps.some(({ lastFailure }) => lastFailure?.message?.includes(words));
  });
}

/** A primary and its replica, both in one URL. `order` names them, and a host that is not there. */
async function pairScene(t: TestContext, order: ('primary' | 'replica' | 'nobody')[]) {
  const pair = await startReplicaPair(t, MYSQL_URL);
  await pair.primary.session.query(`CREATE DATABASE shop; CREATE TABLE shop.target (id INT);
    CREATE TABLE shop.source (id INT PRIMARY KEY); INSERT INTO shop.source SELECT n FROM ${numbers(ROWS)};
    CREATE USER etl@localhost; GRANT ALL ON shop.* TO etl@localhost`);
  await pair.catchUp();
  const ports = { primary: pair.primary.port, replica: pair.replica.port, nobody: await freePort() };
  const url = `jdbc:mysql:loadbalance://${order.map((name) => `127.0.0.1:${ports[name]}`)}/shop`;
  const root = tempDir(t);
  const queue = freshQueue(t, { databases: { shop: { url, username: 'etl' } }, stores: [`file://${root}`] });
  await queue.serve();
  return { ...pair, url, root, queue };
}

test('an export finds the host that takes writes, and follows it through a switchover', async (t) => {
  const scene = await pairScene(t, ['nobody', 'replica', 'primary']);
  const { primary, replica, catchUp, url, root, queue } = scene;
  await primary.session.query(`GRANT ${scene.monitorPrivilege} ON *.* TO etl@localhost`);
  mkdirSync(`${root}/in`);
  writeFileSync(`${root}/in/part`, `${range(1, ROWS).join('\n')}\n`);
  const job = { source: { dir: `file://${root}/in` }, destination: { database: url, table: 'target' } };
  const run = await queue.start('ExportWorkflow', { ...job, rowsPerSecond: 200 });
  await progressWhen(run, ({ rows }) => rows > 0);

  await primary.session.query('SET GLOBAL read_only = 1');
  await catchUp();
  await replica.session.query('STOP REPLICA; SET GLOBAL read_only = 0');
  await run.result();
  const idsOn = async ({ session }) =>
    (await session.query('SELECT id FROM shop.target ORDER BY id'))[0].map(({ id }) => id);
  expect([await idsOn(primary), await idsOn(replica)]).toEqual([[], range(1, ROWS)]);
});

test.for([
  ['the commit', ['after', /INSERT INTO `target`/, /COMMIT$/, /DELETE FROM _decant_ledger/], 'OutcomeUnknown'],
  ['the staged rows', ['before', /INSERT INTO `target`/], 'Refused'],
] as const)('an export fails if the new primary lacks %s', async ([, moment, type], t) => {
  const { primary, replica, catchUp, root } = await pairScene(t, ['primary']);
  const trap = await setTrap(t, primary.port, [...moment]);
  const url = `jdbc:mysql://127.0.0.1:${trap.port},127.0.0.1:${replica.port}/shop?useSSL=false`;
  const queue = freshQueue(t, { databases: { shop: { url, username: 'etl' } }, stores: [`file://${root}`] });
  await queue.serve();
  writeFileSync(`${root}/in`, `${range(1, ROWS).join('\n')}\n`);
  const job = { source: { dir: `file://${root}/in` }, destination: { database: 'shop', table: 'target' } };
  const run = await queue.start('ExportWorkflow', { ...job, rowsPerSecond: 20 });
  await progressWhen(run, ({ rows }) => rows > 0);
  await catchUp();
  await replica.session.query('STOP REPLICA');
  await run.signal('throttle', { rowsPerSecond: 0 });

  await trap.sprung();
  await primary.session.query('SET GLOBAL read_only = 1');
  await replica.session.query('SET GLOBAL read_only = 0');
  trap.release();
  const message = expect.stringContaining('a failover loses the last commits');
  await expect(run.result()).rejects.toMatchObject({ cause: { type, message } });
  expect((await replica.session.query('SELECT id FROM shop.target'))[0]).toEqual([]);
});

test('of several hosts, only one that alone takes writes is written to', async (t) => {
  const { primary, replica, url, root, queue } = await pairScene(t, ['replica', 'primary']);
  async function writerOf(each: string, user = 'root') {
    const { connection, login } = await connectToWriter(
      parseMySqlUrl(`${each}?user=${user}`),
      new AbortController().signal,
    );
    hangUp(connection);
    return login.port;
  }
  const records = [replica, primary, primary].map(({ port }) => ({ name: '127.0.0.1', port, priority: 0, weight: 0 }));
  const lookUp = vi.spyOn(dns, 'resolveSrv').mockResolvedValue(records);
  t.onTestFinished(() => lookUp.mockRestore());
  expect(await writerOf('jdbc:mysql+srv://_mysql._tcp.example.com/shop')).toBe(primary.port);

  await decant(['eval', '--connect', url, '--username', 'root', '-e', 'INSERT INTO target VALUES (1)']);
  expect((await primary.session.query('SELECT id FROM shop.target'))[0]).toEqual([{ id: 1 }]);

  await replica.session.query('SET GLOBAL read_only = 0');
  await expect(writerOf(url)).rejects.toThrow(/Both .* take writes/);

  const withoutPrimary = url.replace(`:${primary.port}`, `:${await freePort()}`);
  await expect(writerOf(withoutPrimary)).rejects.toThrow(/it is a replica/);
  await expect(writerOf(withoutPrimary, 'etl')).rejects.toThrow(/it is a replica|grant REPLICATION CLIENT/);
  await primary.session.query('SET GLOBAL read_only = 1');
  await expect(writerOf(url)).rejects.toThrow(/it is a replica/);
  await replica.session.query('STOP REPLICA');
  expect(await writerOf(withoutPrimary)).toBe(replica.port);

  for (const { session } of [primary, replica]) await session.query('SET GLOBAL read_only = 1');
  await expect(writerOf(url)).rejects.toThrow(/No host takes writes.* is read-only/);
  const destination = { database: `jdbc:mysql://127.0.0.1:${primary.port}/shop`, table: 'target' };
  const run = await queue.start('ExportWorkflow', { source: { dir: `file://${root}` }, destination });
  const message = expect.stringMatching(/read-only.*connect to the primary/);
  await expect(run.result()).rejects.toMatchObject({ cause: { type: 'Unavailable', message } });
});

test('imports that lose their server go on with the next, and an increment waits until that has its rows', async (t) => {
  const { primary, replica, root, queue } = await pairScene(t, ['primary', 'replica']);
  const start = async (name: string, rest: object) => {
    const job = { source: { database: 'shop', table: 'source' }, destination: { dir: `file://${root}/${name}` } };
    const run = await queue.start('ImportWorkflow', { ...job, parallelism: 2, rowsPerSecond: 10, ...rest });
    await progressWhen(run, ({ rows }) => rows > 0);
    return run;
  };
  await replica.session.query('STOP REPLICA SQL_THREAD');
  await primary.session.query(`INSERT INTO shop.source VALUES (${ROWS})`);
  const incremental = { mode: 'append', column: 'id' };
  const [full, increment] = await Promise.all([start('full', {}), start('new', { incremental })]);

  await primary.session.query('SHUTDOWN');
  await until('the primary to stop', () => primary.session.ping().then(() => false, Boolean));
  for (const run of [full, increment]) await run.signal('throttle', { rowsPerSecond: 0 });
  await full.result();
  await stepFailsWith(increment, 'no longer leads');
  await replica.session.query('START REPLICA SQL_THREAD');
  await increment.result();
  expect(['full', 'new'].map((name) => linesIn(`${root}/${name}`).map(Number))).toEqual([
    range(0, ROWS - 1),
    range(0, ROWS),
  ]);
});
