import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { type Cast, exportScene, type Lane } from './support/export-scene';
import { startPrivateMariaDb } from './support/private-mariadb';
import { startPrivatePostgres } from './support/private-postgres';
import { byDatabase } from './support/tested-database';

/** With no ledger, a run that loses touch during its commit can only say so. It never tries a second time. */
function endAfterLostContact({ mode, moment }: Lane): string {
  if (mode.method === 'direct' && moment === 'beforePublish') return 'FAILED OutcomeUnknown: old';
  if (mode.method === 'direct' && moment === 'afterPublish') return 'FAILED OutcomeUnknown: old, new';
  return 'COMPLETED: old, new';
}

const AROUND_THE_PUBLISH: Cast = {
  beforePublish: ['upsert', 'replace', 'givenReplace', 'call', 'withoutCreate', 'largeInsert'],
  afterPublish: ['insert', 'replace', 'call', 'withoutCreate'],
};

test('kill -9, in every phase', async (t) => {
  const scene = await exportScene(t, {
    claimed: ['update'],
    planned: ['replace', 'givenInsert'],
    inBatch: ['replaceWhere', 'withoutCreate', 'setAside', 'largeInsert'],
    afterBatchCommit: ['insert', 'replace', 'givenInsert', 'setAside'],
    beforePublish: ['replaceWithTrigger', 'replace', 'call', 'withoutCreate', 'largeReplace'],
    afterPublish: ['insert', 'upsert', 'replace', 'givenReplace', 'call', 'withoutCreate', 'setAside', 'largeInsert'],
    cleaningUp: ['insert', 'replace'],
  });
  const worker = scene.queue.serveInProcessOfItsOwn();
  // A claim has few retries, so it must not be held while the others get to their moments.
  for (const lanes of [scene.lanes.slice(1), scene.lanes.slice(0, 1)]) {
    await Promise.all(lanes.map((lane) => lane.start().then(lane.trap.sprung)));
  }
  await worker.kill();
  for (const { trap } of scene.lanes) trap.cut();

  await scene.queue.serve();
  await scene.expectEnds(endAfterLostContact);
});

test('a frozen worker keeps its locks from nobody, and changes nothing when it wakes', async (t) => {
  const scene = await exportScene(t, {
    planned: ['replaceWhere'],
    inBatch: ['withoutCreate'],
    beforeBatchCommit: ['update', 'replace', 'givenInsert', 'setAside'],
    afterBatchCommit: ['replaceWithTrigger'],
    ...AROUND_THE_PUBLISH,
    releasing: ['givenInsert'],
  });
  const frozen = scene.queue.serveInProcessOfItsOwn();
  await scene.start();
  await scene.caught();
  frozen.freeze();
  for (const { trap } of scene.lanes) trap.admit();

  await scene.queue.serve();
  await scene.ended();
  for (const { trap } of scene.lanes) trap.release();
  frozen.wake();
  await frozen.stop();
  await scene.expectEnds(endAfterLostContact);
}, 240_000);

test('the next export writes the bad rows of a terminated run, if that had committed', async (t) => {
  const scene = await exportScene(t, { beforePublish: ['setAside'], afterPublish: ['setAside'] });
  const worker = scene.queue.serveInProcessOfItsOwn();
  await scene.start();
  await scene.caught();
  await worker.kill();
  for (const { run, trap } of scene.lanes) await run.terminate().then(() => trap.cut());
  t.expect(scene.lanes.map((lane) => lane.readBad())).toEqual([[], []]);

  await scene.queue.serve();
  for (const { dir } of scene.lanes) for (const name of ['a', 'b']) writeFileSync(join(dir, name), '');
  await scene.start({ badRows: undefined });
  const [lost, committed] = scene.lanes;
  t.expect((await committed.run.result()).warnings).toEqual([
    t.expect.stringMatching(/earlier run set aside are now in/),
  ]);
  await lost.run.result();
  t.expect([await lost.read(), lost.readBad()]).toEqual(['old', []]);
  t.expect([await committed.read(), committed.readBad()]).toEqual(['new', [committed.mode.bad]]);
  t.expect(await scene.leftovers()).toEqual([]);
});

test('the database crashes and comes back', async (t) => {
  const server = await byDatabase(startPrivateMariaDb, startPrivatePostgres)(t);
  const cast: Cast = {
    inBatch: ['update', 'withoutCreate'],
    afterBatchCommit: ['replaceWhere', 'replace'],
    ...AROUND_THE_PUBLISH,
    cleaningUp: ['replaceWithTrigger'],
  };
  const scene = await exportScene(t, cast, server.url);
  await scene.queue.serve();
  await scene.start();
  await scene.caught();
  await server.crash();
  for (const { trap } of scene.lanes) trap.cut();

  await server.start();
  await scene.expectEnds(endAfterLostContact);
}, 240_000);
