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
  beforePublish: ['upsert', 'replace', 'givenReplace', 'call', 'withoutCreate'],
  afterPublish: ['insert', 'replace', 'call', 'withoutCreate'],
};

test('kill -9, in every phase', async (t) => {
  const scene = await exportScene(t, {
    claimed: ['update'],
    planned: ['replace', 'givenInsert'],
    inBatch: ['replaceWhere', 'withoutCreate'],
    afterBatchCommit: ['insert', 'replace', 'givenInsert'],
    beforePublish: ['replaceWithTrigger', 'replace', 'call', 'withoutCreate'],
    afterPublish: ['insert', 'upsert', 'replace', 'givenReplace', 'call', 'withoutCreate'],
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
    beforeBatchCommit: ['update', 'replace', 'givenInsert'],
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
