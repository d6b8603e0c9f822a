import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { test } from 'vitest';
import { lines, useExports } from '../database/mysql/export/harness';
import { tempDir } from '../support/decant';
import { startWorker } from '../support/worker';
import { startPrivateMariaDb } from './support/private-mariadb';

const e = useExports();

test('with innodb_snapshot_isolation, exports and imports go on beside a writer', async (t) => {
  const server = await startPrivateMariaDb(t, ['--innodb-snapshot-isolation=ON']);
  const sql = (text: string) => server.connected('shop', (query) => query(text));
  await server.connected(undefined, (query) =>
    query(`CREATE DATABASE shop; USE shop;
      CREATE TABLE item (id INT PRIMARY KEY, s TEXT, hits INT DEFAULT 0);
      INSERT INTO item (id, s) SELECT seq, 'old' FROM seq_1_to_200;
      CREATE USER direct@localhost; GRANT SELECT, UPDATE ON shop.* TO direct@localhost`),
  );
  const dir = tempDir(t);
  const url = `jdbc:mysql://127.0.0.1:${server.port}/shop`;
  const databases = { shop: { url, username: 'root' }, direct: { url, username: 'direct' } };
  const worker = await startWorker({ databases, stores: [`file://${dir}`] });
  t.onTestFinished(() => worker.stop());
  function run(word: string, destination: object) {
    writeFileSync(
      `${dir}/in`,
      lines(200, (n) => `${n},${word}`),
    );
    return worker.run('ExportWorkflow', {
      source: { dir: `file://${dir}/in` },
      destination: { database: 'shop', ...destination },
    });
  }

  let hits = 0;
  let isWriting = true;
  const writer = server.connected('shop', async (query) => {
    for (; isWriting; hits++) await query('UPDATE item SET hits = hits + 1 WHERE id = 200; DO SLEEP(0.001)');
  });
  const update = { table: 'item', mode: 'update', key: ['id'], columns: ['id', 's'] };
  for (const [word, more] of Object.entries({
    update: {},
    parts: { mode: 'upsert', commitEvery: 70 },
    direct: { database: 'direct' },
  })) {
    t.expect(await run(word, { ...update, ...more })).toMatchObject({ updated: 200 });
    t.expect(await sql('SELECT DISTINCT s FROM item')).toEqual([{ s: word }]);
  }
  for (const consistent of [false, true]) {
    const out = `${dir}/out-${consistent}`;
    await worker.run('ImportWorkflow', {
      source: { database: 'shop', table: 'item', columns: ['id', 's'], consistent },
      destination: { dir: `file://${out}` },
    });
    const parts = readdirSync(out).filter((name) => name.startsWith('part-'));
    t.expect(parts.map((name) => readFileSync(`${out}/${name}`, 'utf8')).join('')).toBe(
      lines(200, (n) => `${n},direct`),
    );
  }
  isWriting = false;
  await writer;
  t.expect(await sql('SELECT hits FROM item WHERE id = 200')).toEqual([{ hits }]);

  // A procedure keeps the server's setting. Its first try waits for a row to change, and so meets error 1020.
  await sql(`CREATE PROCEDURE append(a INT, b TEXT) BEGIN
    IF a = 5 AND GET_LOCK('waiting', 0) AND GET_LOCK('changed', 60) THEN SET @tries = COALESCE(@tries, 0) + 1; END IF;
    UPDATE item SET s = CONCAT(s, b, @tries) WHERE id = a AND a >= 5;
  END`);
  const { calls } = await server.connected('shop', async (query) => {
    await query("DO GET_LOCK('changed', 0)");
    const calls = run('+', { mode: 'call', procedure: 'append' });
    await t.expect.poll(() => query("SELECT 1 FROM DUAL WHERE IS_USED_LOCK('waiting')")).toHaveLength(1);
    await query('UPDATE item SET hits = 1 WHERE id = 9');
    return { calls };
  });
  await calls;
  t.expect(await sql('SELECT DISTINCT s FROM item WHERE id >= 5')).toEqual([{ s: 'direct+2' }]);
});

test('behind a proxy that has no LOAD DATA LOCAL, rows go by INSERT', async (t) => {
  const { port } = new URL(e.db.url.replace('jdbc:', ''));
  const seen = new Set<string>();
  // As ProxySQL does, it answers the statement itself, and only if nothing comes before its first words.
  const proxy = createServer((client) => {
    const upstream = connect(Number(port), '127.0.0.1');
    upstream.pipe(client);
    client.on('data', (chunk: Buffer) => {
      const at = chunk.indexOf('LOAD DATA LOCAL INFILE');
      if (at >= 0) seen.add(chunk.includes('/*') ? 'passed on' : 'refused');
      if (at < 0 || chunk.includes('/*')) return void upstream.write(chunk);
      const error = Buffer.from('\xff\x17\x04#08S01Unsupported command', 'latin1');
      client.write(Buffer.concat([Buffer.from([error.length, 0, 0, 1]), error]));
    });
    client.on('error', () => undefined).on('close', () => upstream.destroy());
    upstream.on('error', () => client.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.onTestFinished(() => void proxy.close());
  const url = `jdbc:mysql://127.0.0.1:${(proxy.address() as AddressInfo).port}/${e.db.name}?useSSL=false`;
  const worker = await startWorker({ databases: { staged: { url, username: 'root' } }, stores: [`file://${e.root}`] });
  t.onTestFinished(() => worker.stop());

  const table = await e.table('id INT, s TEXT');
  await worker.run('ExportWorkflow', e.job(e.write("1,it's\n2,b\n"), { table }));
  t.expect(await e.rows(table)).toEqual(["1|it's", '2|b']);
  t.expect([...seen]).toEqual(['refused']);
});
