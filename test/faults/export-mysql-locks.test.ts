import { escape as quote } from 'mysql2';
import { test } from 'vitest';
import { shortLimits, until } from '../support/decant';
import { exportScene, type Scene } from './support/export-scene';
import { closeGate, connectionsTo } from './support/gate';
import { attemptsOf } from './support/runs';

const { ConfiguredAccess } = require('../../dist/workers/config/access');
const { settleRun } = require('../../dist/transfer/receipts');

Object.assign(process.env, shortLimits({ slowInput: 300_000 }));

/** A transaction that holds one lock and waits for another. It has done so much that the server will spare it. */
async function rival({ db, pool }: Scene, holds: string, wants: string) {
  const connection = await pool.getConnection();
  await connection.query(`BEGIN; INSERT INTO ballast VALUES ${Array(5000).fill('(0)')}; ${holds} FOR UPDATE`);
  const won = connection.query(`${wants} FOR UPDATE; ROLLBACK`).finally(() => connection.release());
  await until('the rival to wait', async () => {
    const waiting = await connectionsTo(db, `INFO LIKE ${quote(`${wants}%`)}`);
    return waiting.length > 0;
  });
  return { won };
}

test.concurrent('a publish that loses a deadlock starts over', async (t) => {
  const scene = await exportScene(t, { free: ['insert', 'upsert', 'replaceWithTrigger', 'call', 'withoutCreate'] });
  const { db, lanes } = scene;
  const gate = await closeGate(db);
  const latch = (n: number) => `SELECT n FROM latch WHERE n = ${n}`;
  await db.query('CREATE TABLE ballast (n INT); CREATE TABLE latch (n INT PRIMARY KEY)');
  for (const [n, { table }] of lanes.entries()) {
    await db.query(`INSERT INTO latch VALUES (${n}), (${n + 100});
      CREATE TRIGGER ${table}_latch AFTER INSERT ON ${table} FOR EACH ROW IF NEW.id = 250 THEN
        SET @n = (${latch(n)} FOR UPDATE); SET @n = ${gate.sql}; SET @n = (${latch(n + 100)} FOR UPDATE);
      END IF`);
  }
  await scene.queue.serve();
  await scene.start();
  await until('every export at the gate', async () => (await gate.waiting()).length === lanes.length);
  const rivals = await Promise.all(lanes.map((_, n) => rival(scene, latch(n + 100), latch(n))));
  await gate.open();
  await Promise.all(rivals.map(({ won }) => won));
  await scene.expectEnds();
});

test.concurrent('a batch that loses a deadlock is loaded again', async (t) => {
  const scene = await exportScene(t, { beforeBatch: ['replace'] });
  await scene.db.query('CREATE TABLE ballast (n INT)');
  await scene.queue.serve();
  await scene.start({ parallelism: 1 });
  await scene.caught();
  const staging = (await scene.leftovers()).find((name) => name.startsWith('_decant_'));
  const { won } = await rival(scene, `SELECT * FROM ${staging}`, 'SELECT item FROM _decant_ledger');
  const [{ trap, run }] = scene.lanes;
  trap.release();
  await won;
  await scene.expectEnds();
  t.expect(await attemptsOf(run, 'decantLoadSplit')).toEqual([2]);
});

test.concurrent('a long transaction delays a swap, and readers get through meanwhile', async (t) => {
  const scene = await exportScene(t, { free: ['replace'] });
  const [lane] = scene.lanes;
  await scene.db.query(`BEGIN; SELECT COUNT(*) FROM ${lane.table}`);
  await scene.queue.serve();
  await scene.start();

  await until('the swap to wait', async () => (await connectionsTo(scene.db, "INFO LIKE 'RENAME%'")).length > 0);
  t.expect(await lane.read()).toBe('old');
  const notice = await until('the notice', async () => (await lane.run.query('progress')).warnings[0]);
  t.expect(notice).toContain(`for a lock on ${lane.table}`);
  await scene.db.query('COMMIT');
  await scene.expectEnds();
});

test.concurrent('a procedure that quietly rolls back publishes nothing', async (t) => {
  const scene = await exportScene(t, { free: ['call'] });
  await scene.db.query(`DROP PROCEDURE call_free_add; CREATE PROCEDURE call_free_add(a INT, b VARCHAR(20))
    IF a = 250 THEN ROLLBACK; ELSE INSERT INTO call_free VALUES (a, b); END IF`);
  await scene.queue.serve();
  await scene.start();
  await scene.expectEnds(() => 'FAILED Refused: old');
});

test.concurrent('an insert without staging cannot commit once a command has found nothing published', async (t) => {
  const scene = await exportScene(t, { beforePublish: ['largeInsert'] });
  await scene.queue.serve();
  await scene.start();
  await scene.caught();
  const [{ run, table, dir, trap }] = scene.lanes;
  const access = new ConfiguredAccess({ databases: { shop: { url: scene.db.url, username: 'root' } } });
  const job = { source: { dir }, destination: { database: 'shop', table } };
  const place = { workflowType: 'ExportWorkflow', job, receiptKey: 'key' };
  const owner = { namespace: 'default', workflowId: run.workflowId, runId: (await run.describe()).runId };
  t.expect(await settleRun(access, place, owner, false, t.signal)).toBeUndefined();
  trap.release();
  await scene.expectEnds(() => 'FAILED Superseded: old');
});
