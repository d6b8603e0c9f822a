import { tmpdir } from 'node:os';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DISKS, freshDisk } from '../../faults/support/disks';
import { closeGate } from '../../faults/support/gate';
import { decant } from '../../support/decant';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { S3_URL, s3, uploadsBelow } from '../../support/s3';
import { HDFS_URL } from '../../support/services';
import { startWorker, type TestWorker } from '../../support/worker';
import { dead, freezing, newOwner, setUp } from './journal-scene';

let db: TestDatabase;
let worker: TestWorker;

beforeAll(async () => {
  db = await createTestDatabase();
  await db.query('CREATE TABLE item (id INT PRIMARY KEY); INSERT INTO item VALUES (1)');
  const stores = [`file://${tmpdir()}`, `${HDFS_URL}/tmp`, `${S3_URL}/`];
  worker = await startWorker({ databases: { db: { url: db.url, username: 'root' } }, stores });
});
afterAll(async () => {
  await worker?.stop();
  await db?.drop();
});

const replace = (dir: string, where?: string) =>
  worker.run('ImportWorkflow', {
    source: { database: 'db', table: 'item', where },
    destination: { dir, ifExists: 'replace' },
    parallelism: 1,
  });

describe.each(DISKS)('on %s', (kind) => {
  test.for([
    ['a table', 'sale/part-m-00000', 'sale'],
    ['a partition', 'year=2024/day=1/000000_0', 'year=2024'],
    ['a cursor', '.decant/sale/0000000002.json', '.decant/sale'],
  ])('the parent of %s is refused before anything is written', async ([, file, nested], t) => {
    const disk = await freshDisk(t, kind);
    await disk.put(`ods/${file}`, 'theirs');
    await expect(replace(`${disk.url}/ods/`)).rejects.toThrow(`such as ${disk.root}/ods/${nested},`);
    expect(await disk.names('')).toEqual([`ods/${file}`]);
  });

  test("a directory's own leftovers are replaced with it", async (t) => {
    const disk = await freshDisk(t, kind);
    const parts = ['data_0.parquet', 'data_1.parquet', 'part-00000-c000.parquet', 'f81d4fae-7dec.parquet'];
    for (const name of ['old', '_temporary/0/part', 'HIVE_UNION_SUBDIR_1/0', ...parts])
      await disk.put(`item/${name}`, 'old');
    await replace(`${disk.url}/item`);
    expect(await disk.files('item')).toEqual({ 'part-m-00000': '1\n', _SUCCESS: '' });
  });
});

test('the parent of tables that are single files is refused', async (t) => {
  const disk = await freshDisk(t, 'local');
  const theirs = ['ods/item.parquet', 'ods/sale_2024.csv.gz'];
  for (const name of theirs) await disk.put(name, 'theirs');
  await expect(replace(`${disk.url}/ods/`)).rejects.toThrow('holds other data in files');
  expect(await disk.names('')).toEqual(theirs);
});

test('a table that arrives during the copy stops the publish', async (t) => {
  const disk = await freshDisk(t, 'local');
  const gate = await closeGate(db);
  const refused = expect(replace(`${disk.url}/ods`, `${gate.sql} = 0`)).rejects.toThrow('holds other data');
  await gate.arrival();
  await disk.put('ods/sale/part-m-00000', 'theirs');
  await gate.open();
  await refused;
  expect(await disk.files('ods')).toEqual({ 'sale/part-m-00000': 'theirs' });
});

test('a table that arrives after a crash stops the next run from finishing the commit', async (t) => {
  const { disk, store, journal, stage } = await setUp(t, 'local');
  const crashed = freezing(store, 2, 'move');
  void (await stage({ a: 'new a' })).commit(crashed.store);
  await crashed.frozen;
  expect(await journal.isApplying()).toBe(true);
  await disk.put('out/sale/part-m-00000', 'theirs');
  await expect(journal.claim(newOwner(), dead)).rejects.toThrow(`Move ${disk.root}/out/sale away`);
  expect(await disk.files('out')).toMatchObject({ 'sale/part-m-00000': 'theirs' });
});

test('on S3 too, once the bucket has aborted the uploads of that commit', async (t) => {
  const { disk, store, journal, stage } = await setUp(t, 's3');
  const crashed = freezing(store, 1, 'finishUpload');
  void (await stage({ a: 'new a' })).commit(crashed.store);
  await crashed.frozen;
  for (const upload of await uploadsBelow(`${disk.root}/out`)) await s3.abortMultipartUpload(upload);
  await disk.put('out/sale/part-m-00000', 'theirs');
  await expect(journal.claim(newOwner(), dead)).rejects.toThrow(`Move ${disk.root}/out/sale away`);
  expect(await disk.files('out')).toMatchObject({ 'sale/part-m-00000': 'theirs' });
});

test('a merge and an import of all tables refuse too, and the command names its flag', async (t) => {
  const disk = await freshDisk(t, 'local');
  const theirs = ['in/part-0', 'ods/item/day=1/part-0'];
  for (const name of theirs) await disk.put(name, '1\n');

  const source = { newer: `${disk.url}/in`, older: `${disk.url}/in`, key: ['1'] };
  const merge = { source, destination: { dir: `${disk.url}/ods`, ifExists: 'replace' } };
  await expect(worker.run('MergeWorkflow', merge)).rejects.toThrow('holds other data');

  const line = `import-all-tables --connect ${db.url} --username root --warehouse-dir ${disk.url}/ods --delete-target-dir`;
  const { code, stderr } = await decant(line.split(' '));
  expect([code, stderr]).toEqual([1, expect.stringMatching(/holds other data.*Check --[\w-]+-dir for an empty/)]);
  expect(await disk.names('')).toEqual(theirs);
});
