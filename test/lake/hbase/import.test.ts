import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { closeGate } from '../../faults/support/gate';
import { startDecant } from '../../support/decant';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { HBASE_URL } from '../../support/services';
import { startWorker, type TestWorker } from '../../support/worker';
import { put, readTable, rest, startProxy, Tables } from './support';

const tables = new Tables();
let db: TestDatabase;
let proxy: Awaited<ReturnType<typeof startProxy>>;
let worker: TestWorker;

beforeAll(async () => {
  [db, proxy] = await Promise.all([createTestDatabase(), startProxy()]);
  worker = await startWorker({ databases: { db: { url: db.url, username: 'root' } }, hbase: { url: proxy.url } });
});
afterAll(async () => {
  await worker.stop();
  proxy.close();
  await Promise.all([tables.drop(), db.drop()]);
});

/** Into the HBase table of the source's name, unless `hbase` says otherwise. */
function load(table: string, hbase = {}, job = {}) {
  const destination = { hbase: { table: tables.name(table), family: 'd', create: true, ...hbase } };
  return worker.run('ImportWorkflow', { source: { database: 'db', table }, destination, parallelism: 2, ...job });
}

describe.concurrent('an import into HBase', () => {
  test('reads a view again, since its splits followed each other, and counts each row once', async () => {
    await db.query(`CREATE TABLE hidden (id INT PRIMARY KEY, v TEXT); INSERT INTO hidden VALUES (1, 'a'), (2, 'b');
      CREATE VIEW shown AS SELECT * FROM hidden`);
    const job = { parallelism: 1, split: { by: 'id', filesPerConnection: 2 } };
    expect(await load('shown', {}, job)).toMatchObject({ rows: 2 });
    expect(await readTable(tables.name('shown'))).toEqual({ 1: { 'd:v': 'a' }, 2: { 'd:v': 'b' } });
  });

  test("writes Sqoop's cells, adds a family beside the others, and deletes the cell of a NULL", async () => {
    await db.query(`CREATE TABLE kinds (id INT PRIMARY KEY, flag TINYINT(1), price DECIMAL(8,2), ratio DOUBLE, f FLOAT,
        day DATE, seen DATETIME(3), span TIME, note TEXT, raw BLOB);
      INSERT INTO kinds VALUES (1, 1, 12.50, 1e10, 0.1, '2024-03-05', '2024-03-05 07:08:09', '01:02:03', 'a,"b"\\n雪😀', x'00ff1a'),
        (2, 0, NULL, NULL, NULL, '2024-01-01', NULL, NULL, '', '')`);
    const table = await tables.create('kinds', [{ name: 'other', VERSIONS: '5' }]);
    await put(table, [['1', { 'other:x': 'kept' }]]);

    expect(await load('kinds')).toMatchObject({ rows: 2, files: 0, dir: `hbase:${table}`, altered: {}, warnings: [] });
    const first = {
      'd:flag': 'true',
      'd:price': '12.50',
      'd:ratio': '1.0E10',
      'd:f': '0.1',
      'd:day': '2024-03-05',
      'd:seen': '2024-03-05 07:08:09.0',
      'd:span': '01:02:03',
      'd:note': 'a,"b"\n雪😀',
      'd:raw': '00 ff 1a',
      'other:x': 'kept',
    };
    expect(await readTable(table)).toEqual({
      1: first,
      2: { 'd:flag': 'false', 'd:day': '2024-01-01', 'd:note': '', 'd:raw': '' },
    });
    expect((await rest('GET', `${table}/schema`)).ColumnSchema).toMatchObject([
      { name: 'd' },
      { name: 'other', VERSIONS: '5' },
    ]);

    await db.query('UPDATE kinds SET day = NULL, note = NULL, raw = NULL WHERE id = 2');
    await load('kinds', { keyCells: true });
    expect(await readTable(table)).toEqual({ 1: { ...first, 'd:id': '1' }, 2: { 'd:id': '2', 'd:flag': 'false' } });
  });

  test('keeps every row of a composite key apart, and one that has only its key', async () => {
    await db.query(`CREATE TABLE pairs (a VARCHAR(9), b VARCHAR(9), n INT, PRIMARY KEY (a, b));
      INSERT INTO pairs VALUES ('x_y', 'z', 1), ('x', 'y_z', 2), ('x', 'y', 3), ('bare', 'key', NULL)`);
    const { altered, warnings } = await load('pairs');
    expect(await readTable(tables.name('pairs'))).toEqual({
      'x\\_y_z': { 'd:n': '1' },
      'x_y\\_z': { 'd:n': '2' },
      x_y: { 'd:n': '3' },
      bare_key: { 'd:a': 'bare', 'd:b': 'key' },
    });
    expect(altered).toEqual({ escapedKeys: 2, keyCells: 1 });
    expect(warnings).toEqual([expect.stringContaining('the whole primary key, a, b')]);
  });

  test('takes a key that no index vouches for only if no two rows share it', async () => {
    await db.query(`CREATE TABLE sales (id INT PRIMARY KEY, region VARCHAR(9), qty INT, note VARCHAR(9));
      INSERT INTO sales VALUES (12, 'eu_west', 3, NULL), (13, 'EU_west', 3, 'n')`);
    const refusals = [
      [{ rowKey: ['qty'] }, {}, /Several rows have qty=3/],
      [{ rowKey: ['nope'] }, {}, /needs nope/],
      [{ create: false }, {}, /HBase has no table/],
      [{ table: 'nowhere:sales' }, {}, /no namespace nowhere/],
      [{}, { columnTypes: { id: 'float' } }, /id is part of the row key/],
    ] as const;
    await Promise.all(
      refusals.map(([hbase, job, message]) => expect(load('sales', hbase, job)).rejects.toThrow(message)),
    );
    expect(await tables.existing()).not.toContain(tables.name('sales'));

    await expect(load('sales', { rowKey: ['note'], family: 'e' })).rejects.toThrow(
      /Row id=12, column note: a row key cannot hold NULL/,
    );
    await load(
      'sales',
      { rowKey: ['region', 'qty'] },
      { source: { database: 'db', table: 'sales', columns: ['id', 'region', 'qty'] } },
    );
    expect(await readTable(tables.name('sales'))).toMatchObject({
      eu_west_3: { 'd:id': '12' },
      EU_west_3: { 'd:id': '13' },
    });
  });
});

test('an incremental load moves its cursor only once every row is in, and retries converge', async () => {
  await db.query(`CREATE TABLE events (id INT PRIMARY KEY, note VARCHAR(9), changed DATETIME NOT NULL);
    INSERT INTO events VALUES (1, 'one', '2024-01-01 00:00:00'), (2, 'two', '2024-01-02 00:00:00')`);
  const next = () => load('events', {}, { incremental: { mode: 'lastmodified', column: 'changed', name: 'nightly' } });
  expect(await next()).toMatchObject({ rows: 2 });

  await db.query('UPDATE events SET note = NULL, changed = NOW() - INTERVAL 1 MINUTE WHERE id = 1');
  const isDelete = ({ url }) => url.endsWith('check=delete');
  proxy.fault = (request) => (isDelete(request) ? 403 : undefined);
  await expect(next()).rejects.toMatchObject({ type: 'AccessDenied' });
  let deletes = 0;
  proxy.fault = (request) => (isDelete(request) && ++deletes === 1 ? 503 : undefined);
  expect(await next()).toMatchObject({ rows: 1 });
  expect(deletes).toBe(2);
  expect(await next()).toMatchObject({ rows: 0 });
  expect(await readTable(tables.name('events'))).toEqual({
    1: { 'd:changed': expect.not.stringMatching(/^2024/) },
    2: { 'd:note': 'two', 'd:changed': '2024-01-02 00:00:00.0' },
  });
});

test('a command that is cancelled says that the rows it wrote stay', async (t) => {
  await db.query("CREATE TABLE halted (id INT PRIMARY KEY, note TEXT); INSERT INTO halted VALUES (1, 'a'), (2, 'b')");
  const gate = await closeGate(db);
  const table = await tables.create('halted', [{ name: 'd' }]);
  const line = `import --connect ${db.url} --username root --table halted --hbase-table ${table} --column-family d -m 1`;
  const run = startDecant([...line.split(' '), '--where', `${gate.sql} = 0`], { DECANT_HBASE_URL: HBASE_URL });
  t.onTestFinished(() => void run.process.kill('SIGKILL'));
  await gate.arrival();
  run.process.kill('SIGTERM');
  const { stderr } = await run.finished;
  await gate.open();
  expect(stderr).toContain('The run was cancelled.\nAny rows that the run wrote stay in HBase.');
});
