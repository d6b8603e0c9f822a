// Tables refuse values of their own, and their commits are applied by a server.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { badRowsOf, parseBadRows } from '../support/bad-rows';
import { useDatabase } from '../support/databases';
import { tempDir } from '../support/decant';
import { readHdfs } from '../support/hdfs';
import { newNamespace, readTable } from '../support/iceberg';
import { freshS3Dir, readS3, removeS3, S3_URL } from '../support/s3';
import { HBASE_URL, HDFS_URL, HIVE_URL, ICEBERG_URL } from '../support/services';
import { startWorker, type TestWorker } from '../support/worker';
import { readTable as readCells, Tables } from './hbase/support';
import { hive } from './hive/scene';

const db = useDatabase('mysql');
const [root, s3Dir, tables] = [tempDir({ onTestFinished: afterAll }), freshS3Dir(), new Tables()];
let worker: TestWorker;

beforeAll(async () => {
  await db.query(`SET sql_mode = 'ALLOW_INVALID_DATES';
    CREATE TABLE sale (id INT PRIMARY KEY, shop VARCHAR(9), day DATE, amount INT, at DATETIME DEFAULT '2024-01-01');
    INSERT INTO sale (id, shop, day, amount) VALUES (1, 'gone', '2024-02-30', 1), (2, 'a', '2024-02-01', 2),
      (3, '', '2024-02-02', 3), (4, 'b', '2024-02-03', -4), (5, NULL, '2024-02-04', 5)`);
  await hive(`CREATE DATABASE ${db.name}`);
  worker = await startWorker({
    databases: { db: db.config },
    stores: [`${HDFS_URL}/`, `file://${root}`, `${S3_URL}/`],
    hive: { url: HIVE_URL.replace(/\w+$/, db.name) },
    hbase: { url: HBASE_URL },
    iceberg: { url: ICEBERG_URL, journalDir: `file://${root}/journals` },
  });
});
afterAll(async () => {
  await worker?.stop();
  await Promise.all([tables.drop(), removeS3(s3Dir), hive(`DROP DATABASE ${db.name} CASCADE`)]);
});

function load(
  destination: object,
  dir: string,
  { source = {}, type = 'ImportWorkflow', ...more }: Record<string, unknown> = {},
) {
  const job = { source: { database: 'db', table: 'sale', ...(source as object) }, destination, parallelism: 1 };
  return worker.run(type as string, { ...job, badRows: { max: 3, dir }, ...more });
}

const faultsOf = (rows: ReturnType<typeof badRowsOf>) => rows.map(({ key, column }) => `${key?.id} ${column}`);

test("Hive gets neither a bad row nor its partition, and the file cannot go in the table's folder", async () => {
  // With this delimiter, Hive could not read a negative number or a date back.
  await hive(`CREATE TABLE ${db.name}.sale (amount int, id int) PARTITIONED BY (shop string, day date)
    ROW FORMAT DELIMITED FIELDS TERMINATED BY '-'`);
  const folder = `/user/hive/warehouse/${db.name}.db`;
  const into = (dir: string) =>
    load({ hive: { table: 'sale' } }, HDFS_URL + dir, { source: { columns: ['id', 'shop', 'amount', 'day'] } });
  await expect(into(`${folder}/sale/bad`)).rejects.toThrow('`badRows.dir` is inside');

  const { badRowsFile } = await into(`${folder}/bad`);
  const bad = parseBadRows(await readHdfs(String(badRowsFile).slice(HDFS_URL.length)));
  expect(faultsOf(bad)).toEqual(['1 day', '3 shop', '4 amount']);
  expect((await hive(`SELECT id, amount FROM ${db.name}.sale`)).sort()).toEqual([
    ['2', '2'],
    ['5', '5'],
  ]);
  expect(await hive(`SHOW PARTITIONS ${db.name}.sale`)).toHaveLength(2);
});

test('Iceberg merges the good rows, and sets aside one whose merge key is NULL', async () => {
  const table = `${newNamespace()}.sale`;
  const destination = { dir: `file://${root}/sale`, iceberg: { table, partitionBy: ['shop'] } };
  await expect(load(destination, `file://${root}/sale/data`)).rejects.toThrow('`badRows.dir` is inside');

  const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['shop'] };
  const { scan } = await load(destination, S3_URL + s3Dir, { incremental, type: 'ScanImportWorkflow' });
  expect(scan).toMatchObject({ rows: 5, findings: [{ column: 'day' }, { column: 'shop' }], wouldStop: false });
  const { badRowsFile } = await load(destination, S3_URL + s3Dir, { incremental, validate: true });
  expect(faultsOf(parseBadRows(await readS3(String(badRowsFile).slice(S3_URL.length))))).toEqual(['1 day', '5 shop']);
  expect((await readTable(table)).map(({ id }) => id)).toEqual(['2', '3', '4']);
});

test('HBase gets no row whose key it cannot take', async () => {
  const table = await tables.create('sale');
  const result = await load({ hbase: { table, family: 'd', rowKey: ['shop'] } }, `file://${root}/bad`);
  expect(faultsOf(badRowsOf(result))).toEqual(['3 shop', '5 shop']);
  expect(Object.keys(await readCells(table))).toEqual(['a', 'b', 'gone']);
});
