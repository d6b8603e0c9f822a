import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, type TestContext, test } from 'vitest';
import { insertOnce } from '../../../lake/hive/client/load-sql';
import { HiveTimeout, withHive } from '../../../lake/hive/client/session';
import { until } from '../../support/decant';
import { administerHdfs, listHdfs } from '../../support/hdfs';
import { startWorker } from '../../support/worker';
import { HIVE, ITEM, useScene } from './scene';

const scene = useScene(ITEM);
const IDS = 'SELECT id FROM item WHERE $CONDITIONS';
const BY_PARITY = 'SELECT id, id % 2 AS n FROM item WHERE $CONDITIONS';

/** A worker that loses its connection to Hive wherever `cuts` says so of all that it has sent on that connection. */
async function workerBehind(context: TestContext, cuts: (sent: string) => boolean, reword = (reply: string) => reply) {
  const proxy = createServer((client) => {
    const server = connect(HIVE.port, HIVE.host).on('error', () => client.destroy());
    let sent = '';
    server
      .on('data', (bytes) => client.write(reword(bytes.toString('latin1')), 'latin1'))
      .on('end', () => client.end());
    client.on('error', () => undefined).on('close', () => server.destroy());
    client.on('data', (bytes) => {
      sent += bytes.toString('latin1');
      if (cuts(sent)) client.destroy();
      else server.write(bytes);
    });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const worker = await startWorker(scene.config(`jdbc:hive2://127.0.0.1:${(proxy.address() as AddressInfo).port}/`));
  context.onTestFinished(async () => {
    await worker.stop();
    proxy.close();
  });
  return worker;
}

/** Each pattern cuts one connection. A statement has been carried out by the time that its operation is closed. */
function onceEach(...patterns: string[]) {
  const left = new Set(patterns.map((pattern) => new RegExp(pattern, 's')));
  const cuts = (sent: string) => [...left].some((pattern) => pattern.test(sent) && left.delete(pattern));
  return { left, cuts };
}

describe.concurrent('a lost reply doubles nothing', { timeout: 600_000 }, () => {
  test('where Decant moves the files', async (context) => {
    await scene.hive('CREATE TABLE direct (old int)');
    const { left, cuts } = onceEach(
      'DROP TABLE IF EXISTS.*CloseOperation',
      'CREATE (EXTERNAL )?TABLE.*decant.commit.*CloseOperation',
      'ADD IF NOT.*CloseOperation',
    );
    const worker = await workerBehind(context, cuts);
    await worker.run('ImportWorkflow', scene.job(BY_PARITY, { table: 'direct', create: 'afresh', partitionBy: ['n'] }));
    expect(left.size).toBe(0);
    expect(await scene.fromHive('SELECT * FROM direct')).toEqual(await scene.fromMysql('SELECT id, id % 2 FROM item'));
  });

  test('where Hive moves them', async (context) => {
    await scene.hive('CREATE TABLE closed (id int)');
    await administerHdfs('PUT', `${scene.path}/closed`, { op: 'SETPERMISSION', permission: '755' });
    const { left, cuts } = onceEach(
      '(?<!AUTHORIZATION )ALTER TABLE \\S+ ADD COLUMNS.*CloseOperation',
      'for-hive.*CloseOperation',
    );
    const worker = await workerBehind(context, cuts);
    await worker.run('ImportWorkflow', scene.job(BY_PARITY, { table: 'closed', addColumns: true }));
    expect(left.size).toBe(0);
    expect(await scene.fromHive('SELECT * FROM closed')).toEqual(await scene.fromMysql('SELECT id, id % 2 FROM item'));
  });

  test('where Hive may copy them, and was cut short', async (context) => {
    // Nothing shows that a folder which cannot be seen is outside every encryption zone.
    await scene.hive(`CREATE TABLE copied (id int) LOCATION '${scene.path}/vault/copied'`);
    await administerHdfs('PUT', `${scene.path}/vault`, { op: 'SETPERMISSION', permission: '700' });
    const { client, taskQueue } = await workerBehind(context, onceEach('for-hive').cuts);
    const args = [scene.job(IDS, 'copied')];
    const run = await client.workflow.start('ImportWorkflow', { taskQueue, workflowId: randomUUID(), args });
    const owed = await until(
      'the retry to wait',
      async () => {
        const [step] = (await run.describe()).raw.pendingActivities ?? [];
        return /copying the files in (\S+), .* to for-hive\./.exec(step?.lastFailure?.message ?? '')?.[1];
      },
      300_000,
    );
    expect(await scene.fromHive('SELECT id FROM copied')).toEqual([]);
    await administerHdfs('PUT', owed, { op: 'RENAME', destination: owed.replace(/\d+$/, '') });
    await run.result();
    expect(await scene.fromHive('SELECT id FROM copied')).toEqual(await scene.fromMysql('SELECT id FROM item'));
  });

  test('in a transaction, whether it was cut short or had committed', async (context) => {
    await scene.hive(
      "CREATE TABLE acid (id int) PARTITIONED BY (n int) STORED AS ORC TBLPROPERTIES ('transactional' = 'true')",
    );
    const { left, cuts } = onceEach('staged INSERT INTO.*GetOperationStatus', 'staged INSERT INTO.*CloseOperation');
    const worker = await workerBehind(context, cuts);
    await worker.run('ImportWorkflow', scene.job(BY_PARITY, 'acid'));
    expect(left.size).toBe(0);
    expect(await scene.fromHive('SELECT * FROM acid')).toEqual(await scene.fromMysql('SELECT id, id % 2 FROM item'));
    expect((await scene.tables()).filter((name) => /^decant(?!_commit_raced)/.test(name))).toEqual([]);
  });

  test('nor do two attempts at one transaction, at the same time', async () => {
    await scene.load(IDS, 'staged');
    await scene.hive("CREATE TABLE raced (id int) STORED AS ORC TBLPROPERTIES ('transactional' = 'true')");
    const name = { database: scene.db.name, table: 'raced' };
    const load = { name, columns: [{ name: 'id', type: 'int' }], keys: [], added: [], replaces: false };
    let [asked, settled] = [0, 0];
    // Both find the marker empty, and both run their statement before either drops it.
    const debt = {
      id: 'raced',
      isPending() {
        asked++;
        return until('the rival', () => asked >= 2);
      },
      async markDone() {
        settled++;
        await until('its statement', () => settled === 2, 300_000);
      },
    };
    const attempt = () =>
      withHive(HIVE, new AbortController().signal, (hive) => insertOnce(hive, load, `${scene.path}/staged`, debt));
    // Hive 3 aborts the later one, which Temporal would then retry.
    const retried = () => attempt().catch((error) => (error.retryable ? attempt() : Promise.reject(error)));
    const first = retried();
    await until('the marker', () => asked === 1);
    await Promise.all([first, retried()]);
    expect(await scene.fromHive('SELECT * FROM raced')).toEqual(await scene.fromMysql('SELECT id FROM item'));
  });

  test('and the next run finishes a commit whose workflow was terminated', async (context) => {
    let isStuck = false;
    const worker = await workerBehind(context, (sent) => {
      isStuck ||= sent.includes('ADD IF NOT');
      return isStuck;
    });
    const into = (day: string) => ({ table: 'stuck', partition: { day } });
    const { client, taskQueue } = worker;
    const args = [scene.job(IDS, into('first'))];
    const run = await client.workflow.start('ImportWorkflow', { taskQueue, workflowId: randomUUID(), args });
    await until('the commit to reach Hive', () => isStuck, 300_000);
    await run.terminate();
    expect(await scene.fromHive('SELECT * FROM stuck')).toEqual([]);

    await scene.load(IDS, into('second'));
    expect(await scene.fromHive('SELECT * FROM stuck')).toEqual(
      await scene.fromMysql("SELECT id, 'first' FROM item UNION ALL SELECT id, 'second' FROM item"),
    );
  });
});

describe.concurrent('a statement that Hive goes on with', { timeout: 600_000 }, () => {
  test('is stopped at its limit', async () => {
    const slow =
      "SELECT max(reflect('java.lang.Thread', 'sleep', bigint(n))) FROM (SELECT explode(array('30000')) AS n) one";
    const run = withHive(HIVE, new AbortController().signal, (hive) => hive.run(slow, {}, 15));
    await expect(run).rejects.toBeInstanceOf(HiveTimeout);
  });

  test('cannot reach the files that the retry overwrites with', async (context) => {
    await scene.hive('CREATE TABLE late (id int)');
    await administerHdfs('PUT', `${scene.path}/late`, { op: 'SETPERMISSION', permission: '755' });
    await scene.load('SELECT 9 AS id FROM DUAL WHERE $CONDITIONS', 'late');
    let stale: string | undefined;
    let answer: Promise<unknown> | undefined;
    const worker = await workerBehind(context, (sent) => {
      // Hive gets the first attempt's statement only once the retry has begun its own.
      if (stale && sent.includes('OVERWRITE INTO')) answer ??= scene.hive(stale).catch(String);
      if (stale) return false;
      stale = /LOAD DATA INPATH \S+ OVERWRITE INTO TABLE \S+/.exec(sent)?.[0];
      return stale !== undefined;
    });
    const job = scene.job('item', 'late', { ifExists: 'replace', parallelism: 2 });
    await worker.run('ImportWorkflow', { ...job, source: { ...job.source, columns: ['id'] } });
    expect(await answer).toContain('No files matching');
    expect(await listHdfs(`${scene.path}/late`)).toHaveLength(2);
    expect(await scene.fromHive('SELECT * FROM late')).toEqual(await scene.fromMysql('SELECT id FROM item'));
  });

  test('cannot drop the table that the retry creates', async (context) => {
    await scene.hive('CREATE TABLE dropped (old int)');
    let stale: Promise<unknown> | undefined;
    const worker = await workerBehind(context, (sent) => {
      if (stale || !sent.includes('DROP TABLE IF EXISTS')) return false;
      // As if it had waited for a lock.
      stale = sleep(30_000).then(() => scene.hive('DROP TABLE IF EXISTS dropped'));
      return true;
    });
    await worker.run('ImportWorkflow', scene.job(IDS, { table: 'dropped', create: 'afresh' }));
    expect(await stale).toEqual([]);
    expect(await scene.fromHive('SELECT * FROM dropped')).toEqual(await scene.fromMysql('SELECT id FROM item'));
  });
});

test.concurrent('a server that says it is Hive 1 is refused', async (context) => {
  const asHive1 = (reply: string) => (reply.includes('GetInfo') ? reply.replace(/\d\.\d\.\d/, '1.1.0') : reply);
  const worker = await workerBehind(context, () => false, asHive1);
  await expect(worker.run('ImportWorkflow', scene.job(IDS, 'old'))).rejects.toThrow('This is Hive 1.1.0');
});
