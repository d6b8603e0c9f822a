import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'vitest';
import { linesIn } from '../database/mysql/incremental/loads';
import { tempDir } from '../support/decant';
import { startWorker } from '../support/worker';
import { startReplicaPair } from './support/private-servers';

test('a late commit arrives once from a replica, also one that stands still for longer than the lookback', {
  timeout: 300_000,
}, async (t) => {
  const { primary, replica, catchUp } = await startReplicaPair(t);
  await primary.session.query(`CREATE DATABASE shop; USE shop;
    CREATE USER reader@localhost; GRANT SELECT ON shop.* TO reader@localhost;
    CREATE TABLE item (id INT AUTO_INCREMENT PRIMARY KEY, at TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6))`);
  const dir = tempDir(t);
  const worker = await startWorker({
    databases: { shop: { url: `jdbc:mysql://127.0.0.1:${replica.port}/shop`, username: 'reader' } },
    stores: [`file://${dir}`],
  });
  t.onTestFinished(() => worker.stop());

  const loads = {
    id: { mode: 'append', column: 'id', lookbackSeconds: 1 },
    time: { mode: 'lastmodified', column: 'at' },
  };
  async function runAll() {
    const runs = Object.entries(loads).map(async ([name, incremental]) => {
      const source = { database: 'shop', table: 'item', columns: ['id'] };
      const destination = { dir: `file://${dir}/${name}`, ifExists: 'append' };
      await worker.run('ImportWorkflow', { source, destination, incremental, parallelism: 1 });
      return linesIn(`${dir}/${name}`).join();
    });
    return Promise.all(runs);
  }

  const slow = await primary.connect();
  await slow.query('BEGIN; INSERT INTO shop.item () VALUES ()');
  await primary.session.query('INSERT INTO item () VALUES ()');
  await catchUp();
  await replica.session.query('STOP SLAVE');
  await slow.query('COMMIT');
  t.expect(await runAll()).toEqual(['2', '2']);

  await sleep(2 * loads.id.lookbackSeconds * 1000);
  t.expect(await runAll()).toEqual(['2', '2']);
  await replica.session.query('START SLAVE');
  await catchUp();
  t.expect(await runAll()).toEqual(['1,2', '1,2']);
  t.expect(await runAll()).toEqual(['1,2', '1,2']);
});
