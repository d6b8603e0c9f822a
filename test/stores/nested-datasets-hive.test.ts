import { expect, test } from 'vitest';
import { freshDisk } from '../faults/support/disks';
import { closeGate } from '../faults/support/gate';
import { useScene } from '../hive/scene';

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
