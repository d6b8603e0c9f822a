import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { decant, until } from '../support/decant';
import { exportScene, type Scene } from './support/export-scene';
import { progressWhen } from './support/runs';

type Send = (
  action: string,
  workflowId: string,
  limits?: { parallelism: number; rowsPerSecond: number },
) => Promise<unknown>;

const SENDERS: Record<string, Send> = {
  async decant(action, workflowId, limits) {
    const flags = limits ? ['-m', `${limits.parallelism}`, '--max-rows-per-second', `${limits.rowsPerSecond}`] : [];
    expect(await decant([action, workflowId, ...flags])).toMatchObject({ code: 0 });
  },
  'temporal workflow signal'(action, workflowId, limits) {
    const input = limits ? ['--input', JSON.stringify(limits)] : [];
    return promisify(execFile)('temporal', ['workflow', 'signal', '-w', workflowId, '--name', action, ...input]);
  },
};

/** So slow that the run would outlast the test. */
const CRAWL = { rowsPerSecond: 1 };
/** Less than the minute after which the server would close an idle connection by itself. */
const CLOSE_MS = 40_000;

async function loadedRows({ db }: Scene): Promise<number[]> {
  const cursors = await db.query("SELECT data FROM _decant_ledger WHERE item LIKE 'cursor/%' ORDER BY item");
  return cursors.map(({ data }) => JSON.parse(data).rows);
}

describe.for(Object.entries(SENDERS))('from %s', { concurrent: true }, ([, send]) => {
  test('a pause holds no connection, a resume goes on mid-split, and a throttle reaches a running split', async (t) => {
    const scene = await exportScene(t, { free: ['insert'] });
    const [lane] = scene.lanes;
    const first = await scene.queue.serve();
    await scene.start(CRAWL);
    const { run } = lane;
    await progressWhen(run, ({ rows }) => rows >= 4);

    await send('pause', run.workflowId);
    await progressWhen(run, ({ paused, splits }) => paused && splits.running === 0);
    await until('the connections to close', () => lane.trap.connections() === 0, CLOSE_MS);
    const loaded = await loadedRows(scene);
    t.expect(loaded.map((rows) => rows > 0 && rows < 200)).toEqual([true, true]);
    // A row that was loaded again would lose this mark.
    const [staging] = (await scene.leftovers()).filter((name) => name.startsWith('_decant_'));
    await scene.db.query(`UPDATE ${staging} SET name = UPPER(name)`);
    const count = async () =>
      (await scene.db.query(`SELECT name FROM ${staging}`)).filter(({ name }) => name.startsWith('NEW')).length;

    await first.stop();
    await scene.queue.serve();
    t.expect(await loadedRows(scene)).toEqual(loaded);
    await send('resume', run.workflowId);
    await until('both splits to go on', async () => (await loadedRows(scene)).every((rows, i) => rows > loaded[i]));
    t.expect(await count()).toBe(loaded[0] + loaded[1]);
    await scene.db.query(`UPDATE ${staging} SET name = LOWER(name)`);

    await send('throttle', run.workflowId, { parallelism: 1, rowsPerSecond: 0 });
    await scene.expectEnds();
    t.expect((await progressWhen(run, Boolean)).limits).toEqual({ parallelism: 1, rowsPerSecond: 0 });
  });

  test('a cancel stops the load, and leaves nothing', async (t) => {
    const scene = await exportScene(t, { free: ['replace'] });
    const [lane] = scene.lanes;
    await scene.queue.serve();
    await scene.start(CRAWL);
    await progressWhen(lane.run, ({ rows }) => rows > 0);
    await send('cancel', lane.run.workflowId);
    await scene.expectEnds(() => 'CANCELLED: old');
    await until('the connections to close', () => lane.trap.connections() === 0, CLOSE_MS);
  });
});

test.concurrent('without CREATE, a pause rolls back and a resume starts over', async (t) => {
  const scene = await exportScene(t, { free: ['withoutCreate'] });
  await scene.queue.serve();
  await scene.start(CRAWL);
  const [{ run, trap }] = scene.lanes;
  await progressWhen(run, ({ rows }) => rows > 0);
  await run.signal('pause');
  await until('the connection to close', () => trap.connections() === 0);

  await run.signal('throttle', { rowsPerSecond: 0 });
  await run.signal('resume');
  await scene.expectEnds();
});

test.concurrent('without CREATE, a cancel during the commit comes too late', async (t) => {
  const scene = await exportScene(t, { beforePublish: ['withoutCreate'] });
  await scene.queue.serve();
  await scene.start();
  await scene.caught();
  const [{ run, trap }] = scene.lanes;
  await run.cancel();
  await until('the activity to be told', async () =>
    (await run.fetchHistory()).events?.some((event) => event.activityTaskCancelRequestedEventAttributes),
  );
  trap.release();
  await scene.expectEnds();
});
