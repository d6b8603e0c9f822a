import { readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { useScene } from '../../lake/hive/scene';
import { startWorker } from '../../support/worker';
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

test('a table that a user made goes on by position only if its source has not been altered since', async (t) => {
  const { job, hive, out } = await restore(scene.db, 'hive-append');
  await scene.hive('DROP TABLE IF EXISTS sale', hive[0].replace(/'decant\.commit'='[^']*',/, ''), hive[1]);
  const worker = await startWorker({ ...scene.config(), stores: [`file://${tmpdir()}`] });
  t.onTestFinished(() => worker.stop());
  const load = () => worker.run('ImportWorkflow', { ...job, incremental: undefined });
  const record = join(out, '../.decant/out/0000000002.json');
  const loadedAt = (time: number) =>
    writeFileSync(record, JSON.stringify({ ...JSON.parse(readFileSync(record, 'utf8')), time: new Date(time) }));

  loadedAt(Date.now());
  await scene.db.query("ALTER TABLE sale DROP note, ADD phone CHAR(3) DEFAULT '555'");
  await expect(load()).rejects.toThrow('the source has been altered since the last load');
  loadedAt(Date.now() + 60_000);
  await load();
  expect(await scene.fromHive("SELECT id FROM sale WHERE note = '555'")).toEqual([['1'], ['2'], ['900']]);
});
