import { describe, test, vi } from 'vitest';
import { until } from '../support/decant';
import { importScene, ROWS } from './support/import-scene';
import { copyingProcesses, endOf, progressWhen } from './support/runs';

// Each test waits for a heartbeat to time out.
vi.setConfig({ maxConcurrency: 6, testTimeout: 300_000 });

const BEFORE_COMMIT = /^before createExclusive .*"kind":"commit"/;
const AFTER_COMMIT = /^after createExclusive .*"kind":"commit"/;
/** It takes no head start. */
const FILTERED = { source: { database: 'shop', table: 'item', where: 'id > 0' } };
const BETWEEN_RENAMES = /^before move \S+\/incoming \S+\/out$/;

describe.concurrent('a worker that is killed or frozen', () => {
  test.for([
    ['claim', 'local', /^after createExclusive .*"kind":"claim"/],
    ['head start', 'local', /^after decantClaimDirectory/],
    ['probe', 'local', /^after decantProbeSource/, FILTERED],
    ['boundary', 'local', /^after decantFindBoundaries/, FILTERED],
    ['publish, before the commit record', 'local', BEFORE_COMMIT],
    ['publish, after the commit record', 'hdfs', AFTER_COMMIT],
  ] as const)('kill -9 in %s (%s)', async ([, kind, point, job], t) => {
    const scene = await importScene(t, kind);
    const doomed = scene.queue.serveInProcessOfItsOwn(point);
    const run = await scene.start(job);
    await doomed.frozen();
    await doomed.kill();
    await scene.expectOld();

    await scene.queue.serve();
    t.expect(await run.result()).toMatchObject({ rows: ROWS, files: 4 });
    await scene.expectNew();
    await scene.expectNothingStaged();
  });

  test('kill -9 in copy redoes only the unfinished split', async (t) => {
    const scene = await importScene(t, 'hdfs');
    const doomed = scene.queue.serveInProcessOfItsOwn();
    const run = await scene.start({ gated: true });
    await progressWhen(run, ({ splits }) => splits.done === 3);
    await scene.gate.arrival();
    await doomed.kill();
    await scene.expectOld();

    await scene.gate.open();
    await scene.queue.serve();
    t.expect(await run.result()).toMatchObject({ rows: ROWS });
    t.expect(await copyingProcesses(run)).toEqual([doomed.pid, doomed.pid, doomed.pid, process.pid]);
    await scene.expectNew();
    await scene.expectNothingStaged();
  });

  test('kill -9 half-way through an append, and then a cancel, finishes the append', async (t) => {
    const scene = await importScene(t);
    const doomed = scene.queue.serveInProcessOfItsOwn(/^after move \S+ \S+\/out\/part-m-00002$/);
    const run = await scene.start({ ifExists: 'append' });
    await doomed.frozen();
    await doomed.kill();
    t.expect(await scene.disk.names('out')).toEqual(['part-m-00000', 'part-m-00001', 'part-m-00002']);

    await run.cancel();
    await scene.queue.serve();
    t.expect(await endOf(run)).toBe('COMPLETED');
    await scene.expectNew({ besideOld: true });
    await scene.expectNothingStaged();
  });

  test('kill -9 before the commit record, and then a cancel, ends as cancelled', async (t) => {
    const scene = await importScene(t);
    const doomed = scene.queue.serveInProcessOfItsOwn(BEFORE_COMMIT);
    const run = await scene.start();
    await doomed.frozen();
    await doomed.kill();

    await run.cancel();
    await until('the retry to be queued', async () => (await run.describe()).raw.pendingActivities?.[0]?.attempt === 2);
    await scene.queue.serve();
    t.expect(await endOf(run)).toBe('CANCELLED');
    await scene.expectOld();
    await scene.expectNothingStaged();
  });

  test('kill -9 between the renames of a swap, and then a terminate: the next run finishes it first', async (t) => {
    const scene = await importScene(t);
    const doomed = scene.queue.serveInProcessOfItsOwn(BETWEEN_RENAMES);
    const run = await scene.start();
    await doomed.frozen();
    await doomed.kill();
    await run.terminate();

    await scene.queue.serve();
    await (await scene.start({ ifExists: 'append' })).result();
    await scene.expectNew({ times: 2 });
    await scene.expectNothingStaged();
  });

  test.for([
    ['before its commit record', BEFORE_COMMIT],
    ['before moving the old directory out', /^before move \S+\/out \S+\/retiring/],
  ] as const)('one frozen %s wakes after two runs have finished, and changes nothing', async ([, point], t) => {
    const scene = await importScene(t);
    const sleeper = scene.queue.serveInProcessOfItsOwn(point);
    const run = await scene.start();
    await sleeper.frozen();
    await scene.queue.serve();
    await run.result();
    await (await scene.start({ ifExists: 'append' })).result();

    sleeper.wake();
    await sleeper.stop();
    await scene.expectNew({ times: 2 });
    await scene.expectNothingStaged();
  });

  test('one frozen in copy wakes after another has finished, and changes nothing', async (t) => {
    const scene = await importScene(t);
    const sleeper = scene.queue.serveInProcessOfItsOwn();
    const run = await scene.start({ gated: true });
    await scene.gate.arrival();
    sleeper.freeze();
    await scene.gate.open();
    await until('the rows to be sent', async () => (await scene.gate.waiting()).length === 0);
    await scene.queue.serve();
    t.expect(await run.result()).toMatchObject({ rows: ROWS });

    sleeper.wake();
    await sleeper.stop();
    await scene.expectNew();
    await scene.expectNothingStaged();
  });
});
