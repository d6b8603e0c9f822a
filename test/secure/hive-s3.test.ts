import { describe, test } from 'vitest';
import { useS3Scene } from '../lake/hive/s3-scene';
import { decant } from '../support/decant';
import { listS3 } from '../support/s3';
import { HDFS_URL, HIVE_URL } from '../support/services';
import { discard, fresh, KEYTAB } from './cluster';

process.env.KRB5CCNAME = 'MEMORY:hive';
process.env.KRB5_CLIENT_KTNAME = KEYTAB;

const scene = useS3Scene();
const ALL = 'SELECT * FROM item WHERE TRUE';

describe.concurrent('a Hive table on S3', () => {
  test('is created, added to, overwritten and exported, and a failed run changes nothing', async ({ expect }) => {
    await scene.load('SELECT * FROM item WHERE id = 1', { table: 'plain' });
    await scene.load('SELECT * FROM item WHERE id > 1', { table: 'plain' });
    expect(String(await scene.hive('SHOW CREATE TABLE plain'))).toContain(`${scene.url}/db/plain`);
    const failing = ALL.replace('*', 'IF(id = 5, (SELECT id FROM item), id) AS id');
    await expect(scene.load(failing, { table: 'plain' }, { ifExists: 'replace' })).rejects.toThrow('more than 1 row');
    await scene.db.query('CREATE TABLE copy LIKE item');
    await scene.export({ table: 'plain' }, 'copy');
    expect(await scene.fromMysql('SELECT * FROM copy')).toEqual(await scene.fromMysql(ALL));

    await scene.load('SELECT * FROM item WHERE id = 2', { table: 'plain' }, { ifExists: 'replace' });
    expect(await scene.fromHive('SELECT id FROM plain')).toEqual([['2']]);
    expect(await listS3(`${scene.root}/db/plain`)).toEqual(['part-m-00000']);
    expect(await scene.leftovers('plain')).toEqual([]);
  });

  test('is dropped and made again with partitions, once, though replies are lost', async ({ expect }) => {
    await scene.load(ALL, { table: 'again' });
    for (const cut of ['DROP TABLE', 'CREATE EXTERNAL TABLE IF NOT EXISTS', 'ALTER TABLE']) {
      scene.cuts.add(new RegExp(`${cut}[^(]*again.*CloseOperation`, 's'));
    }
    const query = "SELECT id, CONCAT('a:', id % 2) AS n FROM item WHERE TRUE";
    await scene.load(query, { table: 'again', create: 'afresh', partitionBy: ['n'] }, { format: { type: 'parquet' } });
    expect([...scene.cuts].filter(({ source }) => source.includes('again'))).toEqual([]);
    expect(await scene.fromHive('SELECT * FROM again')).toEqual(await scene.fromMysql(query));
  });

  test('may be one partition of a table on HDFS', async ({ expect, onTestFinished }) => {
    const dir = await fresh();
    onTestFinished(async () => void (await discard(dir)));
    await scene.hive(
      `CREATE EXTERNAL TABLE mixed (id int) PARTITIONED BY (n int) LOCATION '${HDFS_URL}${dir}/mixed'`,
      `ALTER TABLE mixed ADD PARTITION (n = 1) LOCATION '${scene.url}/mixed/1'`,
    );
    const query = 'SELECT id, id % 2 AS n FROM item WHERE';
    scene.cuts.add(/ALTER TABLE[^(]*mixed.*CloseOperation/s);
    await scene.load(`${query} id < 3`, { table: 'mixed' });
    const { code, stderr } = await decant([
      ...['import', '--connect', scene.db.url, '--username', 'root', '--query', `${query} id >= 3 AND $CONDITIONS`],
      ...['-m', '1', '--hcatalog-database', scene.db.name, '--hcatalog-table', 'mixed', '--hs2-url', HIVE_URL],
    ]);
    expect(code, stderr).toBe(0);
    expect(await scene.fromHive('SELECT * FROM mixed')).toEqual(await scene.fromMysql(`${query} TRUE`));
    expect(await listS3(`${scene.root}/mixed/1`)).toEqual(['part-m-00000', 'part-m-00001']);
    expect(await scene.leftovers('mixed')).toEqual([]);
  });
});
