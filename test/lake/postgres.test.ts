// PostgreSQL's names and types, into Hive and HBase and back.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseImportJob } from '../../job/import-job';
import { createImportTable } from '../../transfer/import/plan';
import { ConfiguredAccess } from '../../workers/config/access';
import { useDatabase } from '../support/databases';
import { HBASE_URL, HDFS_URL, HIVE_URL } from '../support/services';
import { startWorker, type TestWorker } from '../support/worker';
import { put, readTable, Tables } from './hbase/support';
import { hive } from './hive/scene';

const db = useDatabase('postgres');
const tables = new Tables();
const config = () => ({
  databases: { db: { url: db.url, username: db.username } },
  stores: [`${HDFS_URL}/`],
  hive: { url: HIVE_URL.replace(/\w+$/, db.name) },
  hbase: { url: HBASE_URL },
});
let worker: TestWorker;

const SALE = { database: 'db', schema: 'Shop', table: 'Sale' };
const WIDE = '123456789012345678901234567890123456789012.50';
const UUID = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11';
const rowsOf = (table: string) => db.query(`SELECT t::text FROM "Shop"."${table}" t ORDER BY 1`);

beforeAll(async () => {
  await db.query(`CREATE SCHEMA "Shop";
    CREATE TABLE "Shop"."Sale" ("Id" int PRIMARY KEY, "Note" varchar(9), paid boolean, amount numeric,
      price numeric(6,2), tag uuid, sizes int[], at timestamp, raw bytea);
    COMMENT ON TABLE "Shop"."Sale" IS 'Sold'; COMMENT ON COLUMN "Shop"."Sale"."Id" IS 'The sale''s number';
    INSERT INTO "Shop"."Sale" VALUES
      (1, E'a\\nb', true, ${WIDE}, 0.10, '${UUID}', '{1,NULL}', '2024-03-10 02:30:00.000001', '\\x00ff'),
      (2, '', false, 0.5, -1, NULL, '{}', NULL, NULL), (3, 'A', NULL, NULL, NULL, NULL, NULL, NULL, NULL)`);
  await hive(`CREATE DATABASE ${db.name}`);
  worker = await startWorker(config());
});
afterAll(async () => {
  await worker?.stop();
  await Promise.all([tables.drop(), hive(`DROP DATABASE ${db.name} CASCADE`)]);
});

async function exportTo(table: string, source: object, definition = 'LIKE "Shop"."Sale" INCLUDING ALL') {
  await db.query(`CREATE TABLE "Shop"."${table}" (${definition})`);
  await worker.run('ExportWorkflow', { source, destination: { ...SALE, table } });
  return rowsOf(table);
}

test('a table keeps its values and comments in Hive, and comes back the same', async () => {
  const job = { source: SALE, destination: { hive: { table: 'Sale' } }, parallelism: 1 };
  const access = new ConfiguredAccess(config());
  await createImportTable(access, parseImportJob(job), new AbortController().signal);
  const columns = await hive(`DESCRIBE ${db.name}.sale`);
  expect(columns[0]).toEqual(['id', 'int', "The sale's number"]);
  expect(columns.map(([, type]) => type).join(' ')).toBe(
    'int string boolean string decimal(6,2) string string timestamp binary',
  );
  expect(await hive(`SHOW TBLPROPERTIES ${db.name}.sale`)).toContainEqual(['comment', 'Sold']);

  await worker.run('ImportWorkflow', { ...job, validate: true });
  expect((await hive(`SELECT id, note, paid, amount, tag, sizes, hex(raw) FROM ${db.name}.sale`)).sort()).toEqual([
    ['1', 'a\nb', 'true', WIDE, UUID, '{1,NULL}', '00FF'],
    ['2', '', 'false', '0.5', null, '{}', null],
    ['3', 'A', null, null, null, null, null],
  ]);
  expect(await exportTo('FromHive', { hive: { table: 'sale' } })).toEqual(await rowsOf('Sale'));
});

test('a merge into Hive matches a numeric at any scale, and a char(n) at any width', async () => {
  await db.query(`CREATE TABLE "Shop".coded (k numeric, code char(2), at timestamp, PRIMARY KEY (k, code));
    INSERT INTO "Shop".coded VALUES (1.5, 'a', '2024-01-01'), (10, 'b', '2024-01-01'), (1, 'b', '2024-01-01')`);
  const job = {
    source: { ...SALE, table: 'coded' },
    destination: { hive: { table: 'coded' } },
    incremental: { mode: 'lastmodified', column: 'at', mergeKey: ['k', 'code'] },
    parallelism: 1,
  };
  await worker.run('ImportWorkflow', job);
  await db.query('ALTER TABLE "Shop".coded ALTER code TYPE char(3); UPDATE "Shop".coded SET k = k * 1.00 WHERE k > 1');
  await worker.run('ImportWorkflow', job);
  const rows = await hive(`SELECT k, code FROM ${db.name}.coded`);
  expect(rows.map(String).sort()).toEqual(['1,b  ', '1.500,a  ', '10.00,b  ']);
});

test('a table keeps its names and values in HBase, and comes back the same', async () => {
  const hbase = { table: tables.name('sale'), family: 'd' };
  await worker.run('ImportWorkflow', { source: SALE, destination: { hbase: { ...hbase, create: true } } });
  const rows = await readTable(hbase.table);
  expect(rows[1]).toMatchObject({ 'd:Note': 'a\nb', 'd:paid': 'true', 'd:amount': WIDE, 'd:sizes': '{1,NULL}' });
  expect(rows[3]).toEqual({ 'd:Note': 'A' });
  expect(await exportTo('FromHBase', { hbase })).toEqual(await rowsOf('Sale'));
});

test('a row key that no index vouches for is taken only if no two rows spell it alike', async () => {
  await db.query(`CREATE TABLE "Shop".pair ("N" int, doc json, flag boolean, at timestamptz);
    INSERT INTO "Shop".pair VALUES (1, '{}', true, '2024-11-03 05:30Z'), (2, '{ }', true, '2024-11-03 06:30Z')`);
  const load = (rowKey: string[], timeZone = 'UTC') =>
    worker.run('ImportWorkflow', {
      source: { ...SALE, table: 'pair', timeZone },
      destination: { hbase: { table: tables.name('pair'), family: 'd', create: true, rowKey } },
      parallelism: 1,
    });
  await expect(load(['flag'])).rejects.toThrow('Several rows have flag=true');
  await expect(load(['at'], 'America/New_York')).rejects.toThrow('Several rows have at=2024-11-03 01:30:00');
  await load(['doc', 'flag']);
  expect(Object.keys(await readTable(tables.name('pair'))).sort()).toEqual(['{ }_true', '{}_true']);
});

test('a load stops if its row keys would be spelt otherwise than those in the table', async () => {
  await db.query(`CREATE TABLE "Shop".reading (at timestamptz, k numeric(4,1), v int, PRIMARY KEY (at, k));
    INSERT INTO "Shop".reading VALUES ('2024-01-01 12:00Z', 1.5, 1)`);
  const hbase = { table: tables.name('reading'), family: 'd', create: true };
  const load = (timeZone: string) =>
    worker.run('ImportWorkflow', {
      source: { ...SALE, table: 'reading', timeZone },
      destination: { hbase },
      parallelism: 1,
    });
  await load('UTC');
  await expect(load('Asia/Tokyo')).rejects.toThrow('has changed since the last run');
  await load('+00:00');
  await db.query('ALTER TABLE "Shop".reading ALTER k TYPE numeric(5,2)');
  await expect(load('UTC')).rejects.toThrow('has changed since the last run');
  expect(Object.keys(await readTable(hbase.table))).toEqual(['2024-01-01 12:00:00.0_1.5']);
});

test('a column whose name differs from another only in case never gets the cell of that one', async () => {
  const table = await tables.create('twins');
  await put(table, [
    ['1', { 'd:note': 'lower' }],
    ['2', { 'd:Note': 'upper' }],
  ]);
  const rows = await exportTo('twins', { hbase: { table, family: 'd' } }, 'id int PRIMARY KEY, note text, "Note" text');
  expect(rows).toEqual([{ t: '(1,lower,)' }, { t: '(2,,upper)' }]);
});
