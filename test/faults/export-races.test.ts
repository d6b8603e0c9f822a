import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { MODES } from './support/export-modes';
import { exportScene } from './support/export-scene';
import { endOf } from './support/runs';
import { byDatabase } from './support/tested-database';

test.concurrent('a cancel leaves the old rows, unless it comes after the commit', async (t) => {
  const scene = await exportScene(t, {
    claimed: ['update'],
    planned: ['replaceWhere'],
    inBatch: ['withoutCreate'],
    afterBatchCommit: ['givenInsert', 'replace'],
    beforePublish: ['upsert', 'replace', 'givenReplace', 'call'],
    afterPublish: ['replaceWithTrigger', 'replace', 'call'],
  });
  await scene.queue.serve();
  await scene.start();
  await Promise.all(
    scene.lanes.map(async ({ trap, run, mode }, index) => {
      await trap.sprung();
      await (index % 2 ? run.cancel() : run.signal('cancel'));
      trap.admit();
      await endOf(run);
      // What was held arrives late, as over a bad network.
      if (mode.method === 'direct') trap.cut();
      else trap.release();
    }),
  );
  await scene.expectEnds(({ moment }) => (moment === 'afterPublish' ? 'COMPLETED: old, new' : 'CANCELLED: old'));
});

test.concurrent('the next run removes what a terminated one left', async (t) => {
  const scene = await exportScene(t, {
    afterBatchCommit: ['insert', 'replace', 'givenInsert'],
    beforePublish: ['upsert', 'givenReplace'],
    afterPublish: ['replace'],
  });
  await scene.queue.serve();
  await scene.start();
  await scene.caught();
  for (const { run } of scene.lanes) await run.terminate();
  t.expect((await scene.leftovers()).filter((name) => name.startsWith('_decant_'))).toHaveLength(byDatabase(5, 4));

  for (const { trap } of scene.lanes) trap.admit();
  // It replaces the rows that the terminated run had published.
  const last = scene.lanes[5];
  last.mode = { ...last.mode, counts: { inserted: 400, deleted: 400 } };
  await scene.start();
  await scene.ended();
  for (const { trap } of scene.lanes) trap.release();
  await scene.expectEnds();
});

test.concurrent('a file that changes or goes during the run is an error', async (t) => {
  const scene = await exportScene(t, { afterBatchCommit: ['insert', 'replace'], inBatch: ['withoutCreate'] });
  await scene.queue.serve();
  await scene.start({ parallelism: 1, rowsPerSecond: 400 });
  // Each goes on at once: a direct export that is held for long starts over, and lists the files again.
  await Promise.all(
    scene.lanes.map(async ({ trap, dir, mode }) => {
      await trap.sprung();
      if (mode === MODES.replace) rmSync(join(dir, 'b'));
      else appendFileSync(join(dir, 'a'), '999,late\n');
      trap.release();
    }),
  );
  await scene.expectEnds(() => 'FAILED SourceChanged: old');
});
