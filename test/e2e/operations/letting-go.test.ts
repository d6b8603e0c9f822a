import type { WorkflowHandle } from '@temporalio/client';
import { test } from 'vitest';
import { linesIn } from '../../database/mysql/incremental/loads';
import { attemptsOf, endOf, progressWhen } from '../../faults/support/runs';
import { shortLimits, until } from '../../support/decant';
import { CRAWL, LINES, ROWS, replicaScene } from './replica-scene';

Object.assign(process.env, shortLimits({ backOffHold: 8000 }));

test('splits under way stand still, let go of a server whose replica stays behind, and lose no row', async (t) => {
  const scene = await replicaScene(t);
  const { primary, replica, dir, login } = scene;
  const backOff = { maxLagSeconds: 1, replicas: ['standby'] };
  const run = await scene.serve({
    shop: { ...login(primary), backOff },
    scarce: { ...login(primary), maxConnections: 1 },
    withoutCreate: { ...login(primary, 'plain'), backOff },
    standby: login(replica),
  });
  // Shorter than a split stands still for.
  await primary.session.query('SET SESSION wait_timeout = 3600, GLOBAL wait_timeout = 5');
  const slow = { ...CRAWL, parallelism: 1 };
  const item = (database: string) => ({ database, table: 'item' });
  const [exporting, scarce, snapshot] = await Promise.all([
    run.export('shop', slow),
    run.import(item('scarce'), { ...slow, backOff }, 'scarce'),
    run.import({ ...item('shop'), consistent: true }, slow, 'snapshot'),
  ]);
  const runs = [exporting, scarce, snapshot];
  await Promise.all(runs.map((each) => progressWhen(each, ({ rows }) => rows > 0)));

  await scene.fallBehind();
  const heldByLag = (each: WorkflowHandle) => progressWhen(each, ({ backingOff }) => backingOff?.includes('behind'));
  for (const each of runs) await heldByLag(each);
  // Only now is the lag over the limit.
  const direct = await run.export('withoutCreate', {});
  await heldByLag(direct);
  await direct.signal('cancel');
  t.expect(await endOf(direct)).toBe('CANCELLED');

  // From here on, nothing but the back-off holds them.
  for (const each of runs) await each.signal('throttle', { rowsPerSecond: 0 });
  await until('the splits to let go', async () => (await scene.connections()).length === 0);
  // A waiting split leaves the only connection to a job that has no limit.
  await (await run.import(item('scarce'), { parallelism: 1 }, 'free')).result();
  for (const each of runs) {
    const held = await progressWhen(each, ({ backingOff }) => backingOff);
    t.expect(held).toMatchObject({ phase: 'copying', splits: { done: 0 } });
  }
  await snapshot.signal('pause');
  await progressWhen(snapshot, ({ paused, splits, backingOff }) => paused && splits.running === 0 && !backingOff);
  await snapshot.signal('resume');

  await scene.delay(0);
  for (const each of runs) t.expect(await each.result()).toMatchObject({ rows: ROWS });
  t.expect(await attemptsOf(exporting, 'decantLoadSplit')).toEqual([1]);
  t.expect(await scene.copied()).toEqual(LINES);
  for (const out of ['scarce', 'snapshot', 'free']) t.expect(linesIn(`${dir}/${out}`)).toEqual(LINES);
});
