import { describe, test } from 'vitest';
import { useS3Scene } from '../lake/hive/s3-scene';
import { administerHdfs, freshHdfsDir, listHdfs, removeHdfs } from '../support/hdfs';
import { HDFS_URL } from '../support/services';

const scene = useS3Scene();
const BY_PARITY = 'SELECT id, id % 2 AS n FROM item WHERE';

describe.concurrent('a Hive table on S3', { timeout: 600_000 }, () => {
  test('takes ORC files that Hive writes', async ({ expect }) => {
    await scene.hive('CREATE EXTERNAL TABLE orc (id int) PARTITIONED BY (n int) STORED AS ORC');
    await scene.load(`${BY_PARITY} id < 3`, { table: 'orc' });
    await scene.load(`${BY_PARITY} id >= 3`, { table: 'orc' });
    expect(await scene.fromHive('SELECT * FROM orc')).toEqual(await scene.fromMysql(`${BY_PARITY} TRUE`));
    expect(await scene.leftovers('orc')).toEqual([]);
  });

  test('is merged into from a cursor', async ({ expect }) => {
    await scene.db.query('CREATE TABLE live (PRIMARY KEY (id)) SELECT id, min_price, modify_time FROM item');
    const incremental = { mode: 'lastmodified', column: 'modify_time', mergeKey: ['id'] };
    const load = () => scene.load('SELECT * FROM live WHERE TRUE', { table: 'merged' }, { incremental });
    await load();
    await scene.db.query('UPDATE live SET min_price = 9, modify_time = NOW() - INTERVAL 1 SECOND WHERE id = 2');
    await load();
    expect(await scene.fromHive('SELECT * FROM merged')).toEqual(await scene.fromMysql('SELECT * FROM live'));
  });

  test('takes a transaction once, though its reply is lost', async ({ expect }) => {
    await scene.hive("CREATE TABLE acid (id int, n int) STORED AS ORC TBLPROPERTIES ('transactional' = 'true')");
    scene.cuts.add(/staged INSERT INTO.*CloseOperation/s).add(/DROP TABLE[^(]*decant_commit.*CloseOperation/s);
    await scene.load(`${BY_PARITY} TRUE`, { table: 'acid' });
    expect(scene.cuts.size).toBe(0);
    expect(await scene.fromHive('SELECT * FROM acid')).toEqual(await scene.fromMysql(`${BY_PARITY} TRUE`));
  });

  test('is emptied by an overwrite with no rows', async ({ expect }) => {
    const dir = `${scene.url}/elsewhere`;
    await scene.load(`${BY_PARITY} TRUE`, { table: 'emptied' }, { dir });
    await scene.load(`${BY_PARITY} FALSE`, { table: 'emptied', clearDir: dir });
    expect(await scene.fromHive('SELECT * FROM emptied')).toEqual([]);
  });

  test('may have a partition on HDFS', async ({ expect, onTestFinished }) => {
    const dir = await freshHdfsDir();
    onTestFinished(() => removeHdfs(dir));
    await scene.hive(
      'CREATE EXTERNAL TABLE mixed (id int) PARTITIONED BY (n int)',
      `ALTER TABLE mixed ADD PARTITION (n = 1) LOCATION '${HDFS_URL}${dir}/1'`,
    );
    await scene.load(`${BY_PARITY} TRUE`, { table: 'mixed' });
    await scene.load(`${BY_PARITY} id > 2`, { table: 'mixed' }, { ifExists: 'replace' });
    expect(await scene.fromHive('SELECT * FROM mixed')).toEqual(await scene.fromMysql(`${BY_PARITY} id > 2`));
    expect(await listHdfs(`${dir}/.decant/1`)).toEqual([]);
  });

  test('is left as it was if only Hive could fill one of its partitions', async ({ expect, onTestFinished }) => {
    const dir = await freshHdfsDir();
    onTestFinished(() => removeHdfs(dir));
    await scene.hive(
      'CREATE EXTERNAL TABLE closed (id int) PARTITIONED BY (n int)',
      `ALTER TABLE closed ADD PARTITION (n = 1) LOCATION '${HDFS_URL}${dir}/1'`,
    );
    await administerHdfs('PUT', `${dir}/1`, { op: 'SETPERMISSION', permission: '555' });
    const refusal = /^(?!.*committed).*Only Hive could put files/s;
    const unreadable = 'SELECT (SELECT id FROM item WHERE id >= i.id) AS id FROM item i WHERE TRUE';
    await expect(scene.load(unreadable, { table: 'closed', partition: { n: '1' } })).rejects.toThrow(refusal);
    await expect(scene.load(`${BY_PARITY} TRUE`, { table: 'closed' })).rejects.toThrow(refusal);
    expect(await scene.fromHive('SHOW PARTITIONS closed')).toEqual([['n=1']]);
    expect(await scene.fromHive('SELECT * FROM closed')).toEqual([]);
    expect(await scene.leftovers('closed')).toEqual([]);
  });

  test('is refused before a row is copied, by a scheme for which Hive has no driver', async ({ expect }) => {
    const dir = `${scene.url.replace('s3a', 's3')}/unknown`;
    await expect(scene.load(`${BY_PARITY} TRUE`, { table: 'unknown' }, { dir })).rejects.toThrow(
      /^(?!.*committed).*No FileSystem for scheme/s,
    );
  });
});
