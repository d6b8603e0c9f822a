import { describe, expect, test } from 'vitest';
import { listHdfs } from '../../support/hdfs';
import { ITEM, useScene } from './scene';

const scene = useScene(ITEM);

describe.concurrent('Hive writes', { timeout: 600_000 }, () => {
  test('a new ORC table with dynamic partitions, and no time that its writer would change', async () => {
    const columns = "item.*, IF(id = 3, NULL, IF(id = 1, 'a/b %', 'c')) AS part";
    const table = {
      table: 'orc',
      storage: "stored as orc tblproperties ('orc.compress'='SNAPPY')",
      partitionBy: ['part'],
    };
    await scene.load(`SELECT ${columns} FROM item WHERE $CONDITIONS`, table);
    expect(await scene.fromHive('SELECT * FROM orc')).toEqual(
      await scene.fromMysql(`SELECT ${columns.replace('NULL', "'__HIVE_DEFAULT_PARTITION__'")} FROM item`),
    );
    const late = "SELECT TIMESTAMP '1969-12-31 23:59:59.5' AS modify_time, 'c' AS part FROM item WHERE $CONDITIONS";
    await expect(scene.load(late, 'orc')).rejects.toThrow("would be changed by Hive's orc writer");
  });

  test('buckets, beside those that are there', async () => {
    await scene.hive(
      'CREATE TABLE buckets (id int, name string) CLUSTERED BY (id) INTO 2 BUCKETS STORED AS ORC',
      "INSERT INTO buckets VALUES (1, 'by Hive'), (2, 'by Hive'), (3, 'by Hive'), (4, 'by Hive'), (5, 'by Hive')",
    );
    await scene.load('SELECT id, name FROM item WHERE $CONDITIONS', 'buckets');
    expect(await listHdfs(`${scene.path}/buckets`)).toEqual([
      '000000_0',
      '000000_0_copy_1',
      '000001_0',
      '000001_0_copy_1',
    ]);
    const rows = await scene.fromHive("SELECT id, regexp_extract(INPUT__FILE__NAME, '/(\\\\d+)_0', 1) FROM buckets");
    expect(rows).toHaveLength(10);
    expect(new Set(rows.map(String)).size).toBe(5);
  });

  test('nothing, if its serde would change a value', async () => {
    await scene.hive("CREATE TABLE latin (name string) TBLPROPERTIES ('serialization.encoding' = 'ISO-8859-1')");
    const load = scene.load('SELECT slogan AS name FROM item WHERE id = 2 AND $CONDITIONS', 'latin');
    await expect(load).rejects.toThrow('Hive changes values of name');
    expect(await listHdfs(`${scene.path}/latin`)).toEqual([]);
  });

  test.for([
    ['inserted', 'MANAGED', undefined],
    ['merged', 'EXTERNAL', { mode: 'lastmodified', column: 'modify_time', mergeKey: ['id'] }],
  ] as const)("%s text by the table's delimiters and null marker", async ([table, kind, incremental]) => {
    await scene.hive(`CREATE ${kind} TABLE ${table} (id int, name string, slogan string, modify_time timestamp)
      ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t' NULL DEFINED AS 'null' STORED AS TEXTFILE`);
    const query = 'SELECT id, name, slogan, modify_time FROM item WHERE id <> 4 AND $CONDITIONS';
    const load = (format: object) => scene.load(query, table, { format, incremental });

    await expect(load({ nullText: 'null' })).rejects.toThrow(/the value holds a/);
    await expect(load({ replaceDelimiters: '' })).rejects.toThrow("the table's marker for NULL");
    await load({ replaceDelimiters: '', nullText: 'null' });
    expect(await scene.fromHive(`SELECT id, name, slogan FROM ${table}`)).toEqual([
      ['1', 'plain', 'twolines'],
      ['2', 'tabhere', 'back\\slash \\N 😀 中文'],
      ['3', null, null],
      ['5', '\\N', null],
    ]);
  });

  test.for(['MANAGED', 'EXTERNAL'])('no number or date that holds the delimiter of %s text', async (kind) => {
    const table = `dashed_${kind}`;
    await scene.hive(`CREATE ${kind} TABLE ${table} (n decimal(5,2), d date, f double, s string)
      ROW FORMAT DELIMITED FIELDS TERMINATED BY '-' ESCAPED BY '\\\\' NULL DEFINED AS '7.00' STORED AS TEXTFILE`);
    const load = (values: string) => scene.load(`SELECT ${values} FROM DUAL WHERE $CONDITIONS`, table);
    await expect(load('-1.5 AS n')).rejects.toThrow(/column n: the value holds .*another delimiter/);
    await expect(load("DATE '2024-03-05' AS d")).rejects.toThrow(/column d: the value holds/);
    await expect(load('7.00 AS n')).rejects.toThrow("the table's marker for NULL");
    await load("1.5 AS n, 2e10 AS f, 'a-b' AS s");
    expect(await scene.fromHive(`SELECT * FROM ${table}`)).toEqual([['1.5', null, '20000000000', 'a-b']]);
  });

  test('a transactional table, new and then overwritten', async () => {
    const storage = "stored as orc tblproperties ('transactional'='true')";
    await scene.load('item', { table: 'acid', storage });
    expect(await scene.fromHive('SELECT * FROM acid')).toEqual(await scene.fromMysql('SELECT * FROM item'));
    await scene.load('SELECT * FROM item WHERE id = 1 AND $CONDITIONS', 'acid', { ifExists: 'replace' });
    expect(await scene.fromHive('SELECT count(*) FROM acid')).toEqual([['1']]);
    expect((await scene.tables()).filter((name) => name.startsWith('decant'))).toEqual([]);
  });
});
