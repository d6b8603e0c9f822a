import { randomUUID } from 'node:crypto';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { Progress } from '../../../job/control';
import { badRowsOf } from '../../support/bad-rows';
import { decant, until } from '../../support/decant';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { HBASE_URL } from '../../support/services';
import { startWorker, type TestWorker } from '../../support/worker';
import { isScannerRead, put, rest, startProxy, Tables } from './support';

const ROWS = 3000;
const badDir = `file://${realpathSync(mkdtempSync(join(tmpdir(), 'decant-bad-')))}`;
const tables = new Tables();
let db: TestDatabase;
let proxy: Awaited<ReturnType<typeof startProxy>>;
let worker: TestWorker;
let small: string;

beforeAll(async () => {
  [db, proxy, small] = await Promise.all([
    createTestDatabase(),
    startProxy(),
    tables.create('small', [{ name: 'd' }, { name: 'bad' }]),
  ]);
  worker = await startWorker({
    databases: { db: { url: db.url, username: 'root' } },
    hbase: { url: proxy.url },
    stores: [badDir],
  });
  await put(small, [
    ['eu_west_1', { 'd:QTY': '10', 'd:spare': 'x', 'bad:qty': '1' }],
    ['us_2', { 'd:note': 'new', 'bad:qty': '300' }],
  ]);
});
afterAll(async () => {
  await worker.stop();
  proxy.close();
  rmSync(new URL(badDir), { recursive: true });
  await Promise.all([tables.drop(), db.drop()]);
});

const jobFor = (table: string, destination: object, hbase = {}) => ({
  source: { hbase: { table, family: 'd', ...hbase } },
  destination: { database: 'db', ...destination },
});

async function createStock(name: string) {
  await db.query(`CREATE TABLE ${name} (region VARCHAR(9), id INT, qty TINYINT, note TEXT, PRIMARY KEY (region, id));
    INSERT INTO ${name} VALUES ('asia', 9, 9, 'old')`);
}

async function readStock(name: string) {
  return (await db.query(`SELECT * FROM ${name} ORDER BY region`)).map((row) => Object.values(row).join());
}

describe.concurrent('an export from HBase', () => {
  const [OLD, EU, US] = ['asia,9,9,old', 'eu_west,1,10,', 'us,2,,new'];

  test.for([
    [{ mode: 'insert' }, '', [OLD, EU, US]],
    [{ mode: 'update', key: ['region', 'id'] }, "('us', 2, 5, 'old')", [OLD, US]],
    [{ mode: 'upsert', key: ['region', 'id'] }, "('us', 2, 5, 'old')", [OLD, EU, US]],
    [{ mode: 'replace' }, '', [EU, US]],
    [{ mode: 'replace-where', where: 'id < 5' }, "('us', 3, 5, 'old')", [OLD, EU, US]],
  ] as const)('works as %j', async ([destination, held, expected]) => {
    const table = `stock_${destination.mode.replace('-', '_')}`;
    await createStock(table);
    if (held) await db.query(`INSERT INTO ${table} VALUES ${held}`);
    const result = await worker.run('ExportWorkflow', jobFor(small, { table, ...destination }));
    expect(await readStock(table)).toEqual(expected);
    expect(result).toMatchObject({
      rows: 2,
      warnings: expect.arrayContaining([expect.stringContaining('left out: spare')]),
    });
  });

  test('calls a procedure', async () => {
    await createStock('called');
    await db.query(
      `CREATE PROCEDURE take(region TEXT, id INT, qty INT, note TEXT) INSERT INTO called VALUES (region, id, qty, note)`,
    );
    const destination = { mode: 'call', procedure: 'take' };
    await expect(worker.run('ExportWorkflow', jobFor(small, destination))).rejects.toThrow(/take has no primary key/);
    await worker.run('ExportWorkflow', jobFor(small, destination, { rowKey: ['region', 'id'] }));
    expect(await readStock('called')).toEqual([OLD, EU, US]);
  });

  test.for([
    ['value', { family: 'bad' }, /row "us_2".*qty/],
    ['key', { family: 'bad', rowKey: ['region', 'note'] }, /row "eu_west_1": the key cannot be read/],
    ['family', { family: 'nope' }, /has no column family nope, only bad, d/],
  ] as const)('names a bad %s, and leaves the table as it was', async ([name, hbase, message]) => {
    const table = `bad_${name}`;
    await createStock(table);
    await expect(worker.run('ExportWorkflow', jobFor(small, { table, mode: 'replace' }, hbase))).rejects.toThrow(
      message,
    );
    expect(await readStock(table)).toEqual([OLD]);
  });

  test('sets a bad row aside, with its key', async () => {
    await createStock('aside');
    const job = jobFor(small, { table: 'aside', mode: 'replace' }, { family: 'bad' });
    const result = await worker.run('ExportWorkflow', { ...job, badRows: { max: 1, dir: badDir }, validate: true });
    expect(await readStock('aside')).toEqual(['eu_west,1,1,']);
    expect(badRowsOf(result)).toMatchObject([
      { key: { rowKey: 'us_2' }, column: 'qty', value: '300', row: { region: 'us', id: '2', qty: '300', note: null } },
    ]);
  });

  test('stops where a column has no cell and a cell has no column, as after a rename', async () => {
    const table = 'renamed';
    await createStock(table);
    await db.query('ALTER TABLE renamed CHANGE note remark TEXT');
    const job = jobFor(small, { table, mode: 'replace' });
    await expect(worker.run('ExportWorkflow', job)).rejects.toThrow(/no cell for remark.*no column for spare, note/);
    expect(await readStock(table)).toEqual([OLD]);
  });

  test("brings back what the command imported, from Sqoop's flags", async () => {
    await db.query(`CREATE TABLE there (a VARCHAR(9), b VARCHAR(9), flag TINYINT(1), price DECIMAL(30,10), f FLOAT, y YEAR,
        seen DATETIME(6), span TIME, bits BIT(9), note TEXT, raw BLOB, PRIMARY KEY (a, b));
      INSERT INTO there VALUES ('x_y', 'z\\\\', 1, 1e-10, 1.2345678, 2024, '2024-03-05 07:08:09.000001', '-100:00:01', 257, 'null', x'00ff'),
        ('x', 'y_z\\\\', 0, NULL, NULL, NULL, NULL, NULL, NULL, '', '');
      INSERT INTO there (a, b) VALUES ('', '雪'); CREATE TABLE back LIKE there`);
    const line = [
      '--connect',
      db.url,
      '--username',
      'root',
      '--hbase-table',
      tables.name('there'),
      '--column-family',
      'd',
    ];
    const imported = await decant([
      'import',
      ...line,
      '--table',
      'there',
      '--hbase-create-table',
      '--hbase-bulkload',
      '--hbase-url',
      HBASE_URL,
    ]);
    expect(imported, imported.stderr).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Row keys with an escaped underscore: 2'),
    });
    const exported = await decant(['export', ...line, '--table', 'back', '--validate'], {
      DECANT_HBASE_URL: HBASE_URL,
    });
    expect(exported, exported.stderr).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Exported 3 records.'),
    });
    const read = (table: string) => db.query(`SELECT *, f + 0e0 AS exact FROM ${table} ORDER BY a, b`);
    expect(await read('back')).toEqual(await read('there'));
  });
});

test('every row of several regions arrives once, through a split, a pause and lost scanners', async () => {
  const table = await tables.create('wide', [{ name: 'd' }], {
    MAX_FILESIZE: '2097152',
    MEMSTORE_FLUSHSIZE: '1048576',
  });
  const pad = (id: number) => `${id}`.padEnd(2500, '.');
  const ids = Array.from({ length: ROWS }, (_, id) => id);
  for (let at = 0; at < ROWS; at += 500)
    await put(
      table,
      ids.slice(at, at + 500).map((id) => [`${id}`, { 'd:pad': pad(id) }]),
    );
  await until('a split', async () => (await rest('GET', `${table}/regions`)).Region.length > 1);
  await db.query('CREATE TABLE wide (id INT, pad TEXT)');

  // The gateway's answer while a region is between servers.
  let listings = 0;
  proxy.fault = ({ url }) => (url?.endsWith('/regions') && ++listings < 3 ? 500 : undefined);
  const job = { ...jobFor(table, { table: 'wide' }, { rowKey: ['id'] }), rowsPerSecond: 10 };
  const run = await worker.client.workflow.start('ExportWorkflow', {
    taskQueue: worker.taskQueue,
    workflowId: `test-${randomUUID()}`,
    args: [job],
  });
  const progress = () => run.query<Progress>('progress');
  await until('some rows', async () => (await progress()).rows > 0);
  await run.signal('pause');
  await until('the pause', async () => !(await run.describe()).raw.pendingActivities?.length);
  expect((await progress()).rows).toBeLessThan(ROWS);

  let reads = 0;
  proxy.fault = (request) => (isScannerRead(request) && ++reads > 2 && reads < 9 ? 204 : undefined);
  await run.signal('throttle', { rowsPerSecond: 1e6 });
  await run.signal('resume');
  expect(await run.result()).toMatchObject({ rows: ROWS, inserted: ROWS });
  expect((await progress()).splits.total).toBeGreaterThan(1);
  expect(listings).toBeGreaterThan(2);
  expect(reads).toBeGreaterThan(8);
  expect(await db.query('SELECT * FROM wide ORDER BY id')).toEqual(ids.map((id) => ({ id, pad: pad(id) })));
});
