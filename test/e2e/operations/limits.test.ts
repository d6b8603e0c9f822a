import type { WorkflowHandle } from '@temporalio/client';
import { tsToMs } from '@temporalio/common/lib/time';
import { describe, test } from 'vitest';
import { importScene, ROWS } from '../../faults/support/import-scene';
import { freshQueue } from '../../faults/support/runs';

/** From the start of the first such activity to the end of the last, by Temporal's clock. */
async function secondsIn(run: WorkflowHandle, activity: string) {
  const events = (await run.fetchHistory()).events ?? [];
  const own = events.filter((event) => event.activityTaskScheduledEventAttributes?.activityType?.name === activity);
  const last = events.findLast(({ activityTaskCompletedEventAttributes: completed }) =>
    own.some(({ eventId }) => `${eventId}` === `${completed?.scheduledEventId}`),
  );
  return (tsToMs(last?.eventTime) - tsToMs(own[0].eventTime)) / 1000;
}

describe.concurrent('a limit is shared', () => {
  test("maxConnections, among a worker's jobs", async (t) => {
    const scene = await importScene(t);
    const { db } = scene;
    const shop = { url: db.url, username: 'root', maxConnections: 1 };
    const queue = freshQueue(t, { ...scene.config, databases: { shop } });
    await queue.serve();
    // Each row takes one lock, and loses its name if another connection has it. Some rows keep it for a while.
    const lock = `'${db.name}-row'`;
    const isAlone = `GET_LOCK(${lock}, 0) AND NOT SLEEP(IF(id % 500 = 0, 0.2, 0)) AND RELEASE_LOCK(${lock})`;
    const query = `SELECT id, IF(${isAlone}, name, '') AS name FROM item WHERE $CONDITIONS`;
    const dirs = ['a', 'b', 'c'];
    const importInto = async (dir: string, database: string) =>
      (await queue.start('ImportWorkflow', scene.job({ source: { database, query }, dir, parallelism: 2 }))).result();
    // By its name or by its URL, it is the same database.
    await Promise.all(dirs.map((dir) => importInto(dir, dir === 'c' ? db.url : 'shop')));
    for (const dir of dirs) await scene.expectNew({ dir });
  });

  test("rowsPerSecond, among a job's splits", async (t) => {
    const scene = await importScene(t);
    await scene.db.query('CREATE TABLE copy LIKE item');
    await scene.queue.serve();
    const seconds = 4;
    const limits = { parallelism: 4, rowsPerSecond: ROWS / seconds };
    const imported = await scene.start(limits);
    await imported.result();
    const exported = await scene.queue.start('ExportWorkflow', {
      source: { dir: `${scene.disk.url}/out` },
      destination: { database: 'shop', table: 'copy' },
      ...limits,
    });
    await exported.result();

    // Only a floor, which a busy machine cannot break. Were the limit for each split, a quarter would do.
    t.expect(await secondsIn(imported, 'decantCopySplit')).toBeGreaterThan(seconds * 0.75);
    t.expect(await secondsIn(exported, 'decantLoadSplit')).toBeGreaterThan(seconds * 0.75);
    const rowsOf = (table: string) => scene.db.query(`SELECT * FROM ${table} ORDER BY id`);
    t.expect(await rowsOf('copy')).toEqual(await rowsOf('item'));
  });
});
