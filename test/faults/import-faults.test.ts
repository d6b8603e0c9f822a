import { describe, test } from 'vitest';
import { shortLimits, until } from '../support/decant';
import { administerHdfs } from '../support/hdfs';
import { startProxy } from '../support/tcp-proxy';
import { connectionsTo } from './support/gate';
import { importScene, ROWS } from './support/import-scene';
import { attemptsOf, endOf, progressWhen } from './support/runs';
import { byDatabase, portOf, throughPort } from './support/tested-database';

const MIB = 2 ** 20;
const LINK_CHECK_MS = 1000;
const KILLS = byDatabase(
  ['KILL CONNECTION', 'KILL QUERY'],
  ['SELECT pg_terminate_backend', 'SELECT pg_cancel_backend'],
);
Object.assign(process.env, shortLimits({ linkCheck: LINK_CHECK_MS }));

describe.concurrent('faults around a live worker', () => {
  test('a small table that is slow to read gives up its head start, and is copied in steps of its own', async (t) => {
    const scene = await importScene(t);
    await scene.db.query(`CREATE VIEW slow AS ${scene.gatedQuery.replace('WHERE $CONDITIONS', '')}`);
    await scene.queue.serve();
    const run = await scene.start({ source: { database: 'shop', table: 'slow' } });
    await progressWhen(run, ({ phase }) => phase === 'copying');
    await scene.gate.open();

    t.expect(await run.result()).toMatchObject({ rows: ROWS });
    // Only the step after the claim, since a view whose splits did not overlap is probed and read again.
    const events = (await run.fetchHistory()).events ?? [];
    const steps = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType?.name ?? []);
    t.expect(steps[2]).toMatch(/^decant(FindBoundaries|CopySplit|CopySnapshot)$/);
    await scene.expectNew();
    await scene.expectNothingStaged();
  });

  test('a link that goes silent is given up, and its statement is stopped', async (t) => {
    const scene = await importScene(t);
    const proxy = await startProxy('127.0.0.1', portOf(scene.db.url));
    t.onTestFinished(proxy.close);
    scene.config.databases.shop.url = throughPort(scene.db.url, proxy.port);
    await scene.queue.serve();
    const run = await scene.start({ gated: true, parallelism: 1 });
    const reader = await scene.gate.arrival();
    proxy.silence();
    await scene.gate.open();

    t.expect(await run.result()).toMatchObject({ rows: ROWS });
    t.expect(await attemptsOf(run, 'decantCopySplit')).toEqual([2]);
    t.expect(await connectionsTo(scene.db)).not.toContain(reader);
    await scene.expectNew();
  });

  test('a query that is silent for as long, but at work, is left alone', async (t) => {
    const scene = await importScene(t);
    await scene.queue.serve();
    const seconds = (6 * LINK_CHECK_MS) / 1000;
    const sleep = byDatabase(`SLEEP(${seconds})`, `length(pg_sleep(${seconds})::text)`);
    const query = scene.gatedQuery.replace(scene.gate.sql, sleep);
    const run = await scene.start({ source: { database: 'shop', query }, parallelism: 1 });
    await run.result();
    t.expect(await attemptsOf(run, 'decantCopySplit')).toEqual([1]);
    await scene.expectNew();
  });

  test.for(KILLS)('%s of a reader in mid-result redoes its split', async (kill, t) => {
    const scene = await importScene(t, 'local', 1000);
    await scene.queue.serve();
    const run = await scene.start({ gated: true, parallelism: 1 });
    const reader = await scene.gate.arrival();
    await scene.db.query(`${kill}(${reader})`);
    await scene.gate.arrival(reader);
    await scene.expectOld();
    await scene.gate.open();

    t.expect(await run.result()).toMatchObject({ rows: ROWS });
    await scene.expectNew();
    await scene.expectNothingStaged();
  });

  test('a quota that fills up fails the run, which gives the space back', async (t) => {
    const scene = await importScene(t, 'hdfs', 2000);
    // HDFS wants room for a whole block before it takes any file, a journal's record included.
    const quota = (bytes: number) =>
      administerHdfs('PUT', scene.disk.root, { op: 'SETQUOTA', storagespacequota: String(bytes) });
    const { FileStatus } = JSON.parse(
      await administerHdfs('GET', `${scene.disk.root}/out/part-m-00000`, { op: 'GETFILESTATUS' }),
    );
    await quota((FileStatus.blockSize + 1.5 * MIB) * FileStatus.replication);
    await scene.queue.serve();
    const job = { parallelism: 1, split: { filesPerConnection: 4 } };

    t.expect(await endOf(await scene.start(job))).toBe('FAILED DiskFull');
    await scene.expectOld();
    await scene.expectNothingStaged();

    await quota(10_000 * MIB);
    await (await scene.start(job)).result();
    await scene.expectNew();
  });

  test('a terminated run stops its query, and the next run sweeps up', async (t) => {
    const scene = await importScene(t);
    await scene.queue.serve();
    const run = await scene.start({ gated: true });
    await progressWhen(run, ({ splits }) => splits.done === 3);
    await scene.gate.arrival();
    await run.terminate();
    await until('the query to stop', async () => (await scene.gate.waiting()).length === 0);
    await scene.expectOld();

    await (await scene.start()).result();
    await scene.expectNew();
    await scene.expectNothingStaged();
  });

  test.for([
    ['fail', ['COMPLETED', 'FAILED DestinationExists'], 1],
    ['replace', ['COMPLETED', 'COMPLETED'], 1],
    ['append', ['COMPLETED', 'COMPLETED'], 2],
  ] as const)('two runs race for one directory with ifExists: %s', async ([ifExists, ends, times], t) => {
    const scene = await importScene(t, ifExists === 'append' ? 'hdfs' : 'local');
    const runs = await Promise.all([1, 2].map(() => scene.start({ gated: true, ifExists, dir: 'fresh' })));
    await scene.queue.serve();
    await scene.gate.arrival();
    await scene.gate.open();

    t.expect((await Promise.all(runs.map(endOf))).sort()).toEqual(ends);
    await scene.expectNew({ dir: 'fresh', times });
    await scene.expectNothingStaged();
  });
});
