import { tmpdir } from 'node:os';
import { expect, test } from 'vitest';
import { useScene } from '../hive/scene';
import { startWorker } from '../support/worker';
import { restore } from './restore';

const scene = useScene('DO 0');

test("a Hive table's cursor delivers a late row once, into the next partition", async (t) => {
  const { job, hive } = await restore(scene.db, 'hive-append');
  await scene.hive(...hive);
  const worker = await startWorker({ ...scene.config(), stores: [`file://${tmpdir()}`] });
  t.onTestFinished(() => worker.stop());

  await scene.db.query("INSERT INTO sale VALUES (3, 'late'), (901, 'new')");
  job.destination.hive.partition.day = '2';
  await worker.run('ImportWorkflow', job);
  const rows = (await scene.fromHive('SELECT * FROM sale')).map(String);
  expect(rows).toEqual(['1,row 1,1', '2,row 2,1', '3,late,2', '900,row 900,1', '901,new,2']);
});
