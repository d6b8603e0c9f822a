import { writeFileSync } from 'node:fs';
import type { WorkflowHandle } from '@temporalio/client';
import { type TestContext, test } from 'vitest';
import { lines } from '../database/mysql/export/harness';
import { tempDir, until } from '../support/decant';
import { createTestDatabase } from '../support/mysql';
import { endOf, freshQueue, progressWhen } from './support/runs';
import { type Moment, setTrap } from './support/statement-trap';

const PART = new RegExp(`INSERT INTO _decant_ledger .*'${Buffer.from('parts').toString('hex')}'`);
const COMMIT = /COMMIT$/;
/** The commit of a part. There are three, of ten rows each. */
const commitOf = (when: Moment[0], part: number): Moment => [when, ...Array(part).fill(PART), COMMIT];
const MODES = {
  insert: { table: 'item' },
  upsert: { table: 'item', mode: 'upsert', key: ['id'] },
  call: { procedure: 'add_item', mode: 'call' },
};

/** Exports on one queue, each into a database of its own, through a trap. A trigger logs every write. */
async function partsScene(t: TestContext, cast: [keyof typeof MODES, Moment][]) {
  const dir = tempDir(t);
  writeFileSync(
    `${dir}/in`,
    lines(30, (n) => `${n},new`),
  );
  const config = { databases: {} as Record<string, object>, stores: [`file://${dir}`] };
  const queue = freshQueue(t, config);

  async function prepareLane([mode, moment]: (typeof cast)[number]) {
    const db = await createTestDatabase();
    t.onTestFinished(db.drop);
    await db.query(`CREATE TABLE item (id INT, s TEXT, KEY (id)); CREATE TABLE log (id INT);
      ${mode === 'upsert' ? "INSERT INTO item VALUES (1, 'old'), (11, 'old'), (21, 'old');" : ''}
      CREATE TRIGGER i AFTER INSERT ON item FOR EACH ROW INSERT INTO log VALUES (NEW.id);
      CREATE TRIGGER u AFTER UPDATE ON item FOR EACH ROW INSERT INTO log VALUES (NEW.id);
      CREATE PROCEDURE add_item(a INT, b TEXT) INSERT INTO item VALUES (a, b)`);
    const trap = await setTrap(t, Number(new URL(db.url.replace('jdbc:', '')).port), moment);
    config.databases[db.name] = {
      url: `jdbc:mysql://127.0.0.1:${trap.port}/${db.name}?useSSL=false`,
      username: 'root',
    };
    const start = (more: object = {}) =>
      queue.start('ExportWorkflow', {
        source: { dir: `file://${dir}/in` },
        destination: { database: db.name, ...MODES[mode], commitEvery: 10 },
        ...more,
      });

    /** The first so many rows have been written, each once, and no others. */
    async function expectRows(count: number) {
      const ids = Array.from({ length: count }, (_, index) => ({ id: index + 1 }));
      const read = async (from: string) =>
        (await db.query(`SELECT id FROM ${from} ORDER BY id`)).map(({ id }) => ({ id: Number(id) }));
      t.expect([await read('log'), await read("item WHERE s = 'new'")], mode).toEqual([ids, ids]);
    }

    async function expectDone(run: WorkflowHandle) {
      const counts = { insert: { inserted: 30 }, upsert: { inserted: 27, updated: 3 }, call: {} }[mode];
      t.expect(await run.result()).toMatchObject({ rows: 30, ...counts });
      await expectRows(30);
      t.expect(
        await db.query(
          "SELECT item FROM _decant_ledger WHERE CONVERT(item USING utf8mb4) NOT REGEXP '^(outcome|thread/)'",
        ),
      ).toEqual([]);
    }
    return { db, trap, start, expectRows, expectDone };
  }

  const lanes: Awaited<ReturnType<typeof prepareLane>>[] = [];
  for (const each of cast) lanes.push(await prepareLane(each));
  const startAll = () =>
    Promise.all(
      lanes.map(async (lane) => {
        const run = await lane.start();
        await lane.trap.sprung();
        return { ...lane, run };
      }),
    );
  return { queue, dir, startAll };
}

const messageOf = (run: WorkflowHandle) => run.result().catch((error) => error.cause.message);

test('a killed worker, and a lost commit or reply, repeat no part', async (t) => {
  const scene = await partsScene(t, [
    ['insert', commitOf('before', 2)],
    ['insert', commitOf('after', 2)],
    ['upsert', commitOf('after', 1)],
    ['call', commitOf('after', 2)],
    ['insert', commitOf('after', 3)],
  ]);
  const worker = scene.queue.serveInProcessOfItsOwn();
  const lanes = await scene.startAll();
  await worker.kill();
  for (const { trap } of lanes) trap.cut();
  // The rest is staged already.
  writeFileSync(`${scene.dir}/in`, '');

  await scene.queue.serve();
  for (const { run, expectDone } of lanes) await expectDone(run);
});

test('no lock outlasts its part, a pause holds the rest back, and a cancel counts what is in', async (t) => {
  const scene = await partsScene(t, [
    ['upsert', commitOf('after', 1)],
    ['insert', commitOf('after', 2)],
  ]);
  await scene.queue.serve();
  const [paused, cancelled] = await scene.startAll();
  await paused.db.query('SET innodb_lock_wait_timeout = 1; SELECT * FROM item FOR UPDATE');

  await paused.run.signal('pause');
  await progressWhen(paused.run, (progress) => progress.paused);
  paused.trap.cut();
  await until('the step to stop', async () => (await paused.run.describe()).raw.pendingActivities?.length === 0);
  await paused.expectRows(10);
  await paused.run.signal('resume');
  await paused.expectDone(paused.run);

  await cancelled.run.cancel();
  cancelled.trap.cut();
  t.expect(await endOf(cancelled.run)).toBe('FAILED PartlyPublished');
  t.expect(await messageOf(cancelled.run)).toMatch(/^The run was cancelled. The first 20 of 30 rows are published/);
  await cancelled.expectRows(20);
  await cancelled.expectDone(await cancelled.start());
});

test('a run that takes over goes on after the parts that are in, and the frozen one adds none', async (t) => {
  const scene = await partsScene(t, [
    ['insert', commitOf('before', 2)],
    ['call', commitOf('after', 2)],
  ]);
  const frozen = scene.queue.serveInProcessOfItsOwn();
  const lanes = await scene.startAll();
  frozen.freeze();
  for (const { run, trap } of lanes) {
    await run.terminate();
    trap.admit();
  }

  await scene.queue.serve();
  for (const { start, expectDone } of lanes) await expectDone(await start({ parallelism: 1 }));
  for (const { trap } of lanes) trap.release();
  frozen.wake();
  await frozen.stop();
  for (const { expectRows } of lanes) await expectRows(30);
});
