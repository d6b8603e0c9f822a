import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { tempDir } from '../../support/decant';
import { listHdfs } from '../../support/hdfs';
import { HDFS_URL } from '../../support/services';
import { startWorker } from '../../support/worker';
import { ITEM, useScene } from './scene';

const ODD = ['a/b', '100%', '%2F', 'two words', '中文😀', "it's; -- \\", 'a=b:c', '{[*?]}'];

const scene = useScene(`${ITEM}
  CREATE TABLE many (id int PRIMARY KEY, note text, n int) SELECT seq AS id, REPEAT('x', 6000) AS note, seq % 120 AS n FROM seq_1_to_3000;
  CREATE TABLE log (id int PRIMARY KEY, note text, at datetime);
  CREATE TABLE state LIKE log;`);

describe.concurrent('partitions', { timeout: 600_000 }, () => {
  test.for(['text', 'parquet'])(
    'of %s take odd values and NULL, and an overwrite replaces those written',
    async (type) => {
      const table = `odd_${type}`;
      await scene.db.query(
        `CREATE TABLE ${table} (id int PRIMARY KEY, tag text, day date, at datetime(6), price decimal(5,2))`,
      );
      const rows = [...ODD, 'a/b'].map((tag, id) => [
        id,
        tag,
        id % 2 ? null : '2024-03-05',
        '2024-03-05 01:02:03.000004',
        id / 4,
      ]);
      await scene.db.query(`INSERT INTO ${table} VALUES ?`, [rows]);
      const hive = { table, partition: { src: 'x y' }, partitionBy: ['tag', 'day'] };
      const expectSame = async () =>
        expect(await scene.fromHive(`SELECT * FROM ${table}`)).toEqual(
          await scene.fromMysql(`SELECT id, at, price, 'x y', tag, day FROM ${table}`),
        );
      const result = await scene.load(table, hive, { format: { type }, parallelism: 2, validate: true });
      expect(result).toMatchObject({ validated: { rows: rows.length } });
      await expectSame();

      await scene.db.query(`DELETE FROM ${table} WHERE id = 0; UPDATE ${table} SET price = 9 WHERE id = 1`);
      await scene.load(`SELECT * FROM ${table} WHERE id IN (1, 8) AND $CONDITIONS`, hive, { ifExists: 'replace' });
      await expectSame();
      const empty = scene.load(`SELECT id, '' AS tag, day FROM ${table} WHERE $CONDITIONS`, hive);
      await expect(empty).rejects.toThrow('stands for NULL');
    },
  );

  test('that take two statements to add each get one file, from rows that fill several batches', async () => {
    const result = await scene.load('many', { table: 'many', partitionBy: ['n'] });
    expect(result).toMatchObject({ rows: 3000, files: 120 });
    expect(await listHdfs(`${scene.path}/many`)).toHaveLength(120);
    expect(await scene.hive('SHOW PARTITIONS many')).toHaveLength(120);
    const some = 'SELECT id, length(note), n FROM many WHERE n IN (0, 1, 60, 119)';
    expect(await scene.fromHive(some)).toEqual(await scene.fromMysql(some));
  });

  test('are written where Hive keeps them, unless they would misread the files', async () => {
    await scene.hive(
      'CREATE TABLE moved (id int) PARTITIONED BY (d string)',
      `ALTER TABLE moved ADD PARTITION (d = 'a') LOCATION '${scene.path}/elsewhere' PARTITION (d = 'b') PARTITION (d = 'c')`,
      String.raw`ALTER TABLE moved PARTITION (d = 'a') SET SERDEPROPERTIES ('path' = '/x', 'field.delim' = '\001')`,
      "ALTER TABLE moved PARTITION (d = 'c') SET SERDEPROPERTIES ('field.delim' = ',')",
      "ALTER TABLE moved PARTITION (d = 'b') SET FILEFORMAT ORC",
    );
    const load = (d: string) =>
      scene.load('SELECT id FROM item WHERE $CONDITIONS', { table: 'moved', partition: { d } });
    await load('a');
    expect(await listHdfs(`${scene.path}/elsewhere`)).toEqual(['part-m-00000']);
    await expect(load('b')).rejects.toThrow('another format');
    await expect(load('c')).rejects.toThrow('another format');
  });

  test('on another file system keep their place and their rows', async (context) => {
    const far = tempDir(context);
    writeFileSync(`${far}/old`, '9\n');
    await scene.hive(
      'CREATE TABLE far (id int) PARTITIONED BY (d string)',
      `ALTER TABLE far ADD PARTITION (d = 'a') LOCATION 'file://${far}'`,
    );
    const worker = await startWorker({ ...scene.config(), stores: [`${HDFS_URL}/`, `file://${far}`] });
    context.onTestFinished(() => worker.stop());
    const into = { table: 'far', partition: { d: 'a' } };
    await worker.run('ImportWorkflow', scene.job('SELECT id FROM item WHERE id < 3 AND $CONDITIONS', into));
    expect(readFileSync(`${far}/part-m-00000`, 'utf8')).toBe('1\n2\n');
    expect(await scene.fromHive('SELECT id FROM far')).toEqual([['1'], ['2'], ['9']]);
  });

  test('named by the run date share one cursor', async () => {
    const load = (runDate: string) =>
      scene.load(
        'log',
        { table: 'log', partition: { dt: '{{date:yyyyMMdd}}' } },
        {
          incremental: { mode: 'append', column: 'id' },
          ifExists: 'replace',
          runDate,
        },
      );
    await scene.db.query('INSERT INTO log (id) VALUES (1), (3)');
    await load('2024-03-05');
    await scene.db.query('INSERT INTO log (id) VALUES (2), (4)');
    await load('2024-03-06');
    expect(await load('2024-03-06')).toMatchObject({ rows: 0, files: 0, lastValue: '4' });
    await scene.db.query('INSERT INTO log (id) VALUES (5)');
    expect((await load('2024-03-05')).warnings).toContainEqual(expect.stringContaining('dt=20240305 holds an earlier'));
    expect((await scene.fromHive('SELECT id, dt FROM log')).join(' ')).toBe(
      '1,20240305 2,20240306 3,20240305 4,20240306 5,20240305',
    );
  });

  test('are merged by key', async () => {
    const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['id'] };
    const load = () => scene.load('state', { table: 'state', partition: { dt: 'now' } }, { incremental });
    await scene.db.query("INSERT INTO state VALUES (1, 'a\\nb', '2020-01-01'), (2, 'old', '2020-01-01')");
    await load();
    await scene.db.query("REPLACE INTO state VALUES (2, 'new', '2020-01-02'), (3, NULL, '2020-01-02')");
    await load();
    expect(await scene.fromHive('SELECT * FROM state')).toEqual(await scene.fromMysql("SELECT *, 'now' FROM state"));
  });
});
