import { expect, test } from 'vitest';
import { freshDisk } from '../../faults/support/disks';
import { closeGate } from '../../faults/support/gate';
import { administerHdfs, describeAccess, listHdfs } from '../../support/hdfs';
import { useScene } from './scene';

const scene = useScene('CREATE TABLE item (id INT PRIMARY KEY); INSERT INTO item VALUES (1)');
const THEIRS = { 'sale/part-m-00000': 'theirs' };

test('neither the scratch directory nor an external table may be the parent of other tables', async (t) => {
  const disk = await freshDisk(t, 'hdfs');
  await disk.put('ods/sale/part-m-00000', 'theirs');
  const dir = `${disk.url}/ods/`;
  await expect(scene.load('item', { table: 'a', clearDir: dir })).rejects.toThrow('holds other data');
  await expect(scene.load('item', 'a', { dir, ifExists: 'replace' })).rejects.toThrow('holds other data');
  await expect(scene.load('item', { table: 'a', clearDir: dir }, { dir })).rejects.toThrow('holds other data');
  await scene.hive(`CREATE EXTERNAL TABLE a (id int) LOCATION '${dir}'`);
  await expect(scene.load('item', 'a', { ifExists: 'replace' })).rejects.toThrow('holds other data');
  expect(await disk.files('ods')).toEqual(THEIRS);
});

test.for(['table', 'scratch'])("a table that arrives in the %s's folder during the copy stays", async (kind, t) => {
  const disk = await freshDisk(t, 'hdfs');
  const dir = `${disk.url}/ods`;
  const gate = await closeGate(scene.db);
  const source = { database: 'shop', table: 'item', where: `${gate.sql} = 0` };
  const ended =
    kind === 'table'
      ? expect(scene.load('item', 'b', { source, dir, ifExists: 'replace' })).rejects.toThrow('holds other data')
      : expect(scene.load('item', { table: 'c', clearDir: dir }, { source })).resolves.toMatchObject({ rows: 1 });
  await gate.arrival();
  await disk.put('ods/sale/part-m-00000', 'theirs');
  await gate.open();
  await ended;
  expect(await disk.files('ods')).toEqual(THEIRS);
});

test('files take the group and ACL of their own partition, and a new partition those of the table', async (t) => {
  const disk = await freshDisk(t, 'hdfs');
  const dir = `${disk.root}/sale`;
  await disk.put('sale/day=1/old', '0\n');
  await scene.hive(
    `CREATE EXTERNAL TABLE sale (id int) PARTITIONED BY (day int) LOCATION '${disk.url}/sale'`,
    'ALTER TABLE sale ADD PARTITION (day=1)',
  );
  for (const [path, name] of Object.entries({ [dir]: 'all', [`${dir}/day=1`]: 'few' })) {
    await administerHdfs('PUT', path, { op: 'SETOWNER', group: name });
    await administerHdfs('PUT', path, { op: 'MODIFYACLENTRIES', aclspec: `default:user:${name}:rwx` });
  }
  await scene.load('SELECT id, id AS day FROM item WHERE $CONDITIONS UNION ALL SELECT 2, 2', 'sale');

  expect(await scene.fromHive('SELECT * FROM sale')).toEqual([
    ['0', '1'],
    ['1', '1'],
    ['2', '2'],
  ]);
  expect(await listHdfs(dir)).toEqual(['day=1', 'day=2']);
  for (const [day, name] of Object.entries({ 1: 'few', 2: 'all' })) {
    expect(await describeAccess(`${dir}/day=${day}/part-m-00000`)).toMatchObject({
      group: name,
      permission: '664',
      entries: [`user:${name}:rwx`, 'group::r-x'],
    });
  }
});

test.for(['zstd', 'lzop'])('%s text, which this Hive cannot read, never reaches a table', async (compression) => {
  await expect(scene.load('item', compression, { format: { compression } })).rejects.toThrow(
    `Hive cannot read ${compression} text`,
  );
  expect(await scene.tables()).not.toContain(compression);
});
