import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { decant, tempDir } from '../support/decant';
import { createTestDatabase, type TestDatabase } from '../support/mysql';
import { startWorker, type TestWorker } from '../support/worker';
import { column, decodeFile, duck, inputFile } from '../unit/formats/typed';

/** A column's definition, a value, its type in DuckDB, and what DuckDB's text adds to the value. */
const TYPES = [
  ['TINYINT(1)', '2', 'TINYINT'],
  ['TINYINT UNSIGNED', '255', 'SMALLINT'],
  ['MEDIUMINT UNSIGNED', '16777215', 'INTEGER'],
  ['INT UNSIGNED', '4294967295', 'BIGINT'],
  ['BIGINT UNSIGNED', '18446744073709551615', 'DECIMAL(20,0)'],
  ['BIT(1)', 'true', 'BOOLEAN'],
  ['BIT(32)', '4294967295', 'BIGINT'],
  ['BIT(64)', '18446744073709551615', 'DECIMAL(20,0)'],
  ['DECIMAL(5,2)', '-999.99', 'DECIMAL(5,2)'],
  ['DECIMAL(6,0) ZEROFILL', '42', 'DECIMAL(6,0)'],
  ['DECIMAL(38,30) UNSIGNED', `99999999.${'9'.repeat(30)}`, 'DECIMAL(38,30)'],
  ['DECIMAL(39,0)', '9'.repeat(39), 'VARCHAR'],
  ['FLOAT', '1.2345678', 'FLOAT'],
  ['YEAR', '2024', 'INTEGER'],
  ['DATE', "'1000-01-01'", 'DATE'],
  ['DATETIME(6)', "'9999-12-31 23:59:59.999999'", 'TIMESTAMP'],
  ['TIMESTAMP(3) NULL', "'2024-03-31 02:30:00.123'", 'TIMESTAMP WITH TIME ZONE', '+00'],
  ['TIME(6)', "'-838:59:58.000001'", 'VARCHAR'],
  ['TEXT', "'a,\n😀'", 'VARCHAR'],
  ['BLOB', "'bytes'", 'BLOB'],
];

let database: TestDatabase;
let worker: TestWorker;

beforeAll(async () => {
  database = await createTestDatabase();
  await database.query(`
    CREATE TABLE every (id INT PRIMARY KEY, ${TYPES.map(([type], index) => `c${index} ${type}`)});
    INSERT INTO every VALUES (1, ${TYPES.map(([, value]) => value)}), (2, ${TYPES.map(() => 'NULL')});
    CREATE TABLE sale (id INT PRIMARY KEY, \`unit price\` DECIMAL(6,2), sold DATETIME(6));
    INSERT INTO sale VALUES (300, 12.5, '2024-03-05 01:02:03.456789')`);
  worker = await startWorker({
    databases: { db: { url: database.url, username: 'root' } },
    stores: [`file://${tmpdir()}`],
  });
});

afterAll(async () => {
  await worker?.stop();
  await database?.drop();
});

function run(source: object, dir: string, format: object) {
  const job = { source: { database: 'db', ...source }, destination: { dir: `file://${dir}`, ifExists: 'append' } };
  return worker.run('ImportWorkflow', { ...job, format, parallelism: 1 });
}

test("the command writes MySQL's types to Parquet exactly", async () => {
  const dir = join(tempDir(), 'every');
  const flags =
    '--username root --table every -m 2 --as-parquetfile --compression-codec org.apache.hadoop.io.compress.ZStandardCodec';
  const finished = await decant([
    'import',
    '--connect',
    database.url,
    '--target-dir',
    `file://${dir}`,
    ...flags.split(' '),
  ]);
  expect(finished.code, finished.stderr).toBe(0);
  expect(readdirSync(dir)).toContain('part-m-00000.parquet');
  const files = `'${dir}/*.parquet'`;
  expect((await duck(`SELECT column_type FROM (DESCRIBE FROM ${files})`)).flat()).toEqual([
    'INTEGER',
    ...TYPES.map(([, , type]) => type),
  ]);
  expect(await duck(`SET TimeZone = 'UTC'; SELECT COLUMNS(*)::VARCHAR FROM ${files} ORDER BY id`)).toEqual([
    ['1', ...TYPES.map(([, value, , suffix = '']) => value.replaceAll("'", '') + suffix)],
    ['2', ...TYPES.map(() => null)],
  ]);
});

test.each(['parquet', 'avro'])('no rows make a valid %s file', async (type) => {
  const dir = join(tempDir(), 'none');
  await run({ table: 'sale', where: 'id < 0' }, dir, { type });
  expect((await decodeFile(inputFile(join(dir, `part-m-00000.${type}`)), [column('sold', 'datetime')])).rows).toEqual(
    [],
  );
});

test.each(['parquet', 'avro'])('every type returns from %s to MySQL unchanged', async (type) => {
  const dir = join(tempDir(), 'every');
  await run({ table: 'every' }, dir, { type });
  await database.query(`CREATE TABLE from_${type} LIKE every`);
  const destination = { database: 'db', table: `from_${type}` };
  await worker.run('ExportWorkflow', { source: { dir: `file://${dir}` }, destination });
  const rowsOf = (table: string) => database.query(`SELECT *, c12 + 0e0 AS whole_float FROM ${table} ORDER BY id`);
  expect(await rowsOf(`from_${type}`)).toEqual(await rowsOf('every'));
});

test('text goes through lzop', async () => {
  const dir = join(tempDir(), 'sale');
  await run({ table: 'sale' }, dir, { compression: 'lzop' });
  expect(String(execFileSync('lzop', ['-dc', join(dir, 'part-m-00000.lzo')]))).toBe(
    '300,12.50,2024-03-05 01:02:03.456789\n',
  );
});

async function directoryOf(select: string) {
  const dir = join(tempDir(), 'sale');
  mkdirSync(dir);
  await duck(`COPY (${select}) TO '${dir}/57f9c2e2.parquet'`);
  return dir;
}

test("an append keeps the directory's names and types, and counts what they lose", async () => {
  const dir = await directoryOf("SELECT 1::INT AS id, '1.00' AS unitprice, 0::BIGINT AS sold");
  await expect(run({ table: 'sale' }, dir, { type: 'parquet' })).rejects.toThrow(/^sold .*`format.epochZone`/);
  const { altered } = await run({ table: 'sale' }, dir, { type: 'parquet', epochZone: '+01:00' });
  expect(altered).toEqual({ microseconds: 1 });
  expect(await duck(`SELECT id, unitprice, sold FROM '${dir}/part*.parquet'`)).toEqual([
    [300, '12.50', '1709596923456'],
  ]);
});

test("a value that the directory's type cannot hold stops the append", async () => {
  const dir = await directoryOf('SELECT 1::TINYINT AS id');
  await expect(run({ table: 'sale' }, dir, { type: 'parquet' })).rejects.toThrow(/id=300, column id: .*stored as int8/);
  expect(readdirSync(dir)).toEqual(['57f9c2e2.parquet']);
});

test('Avro is not added to a directory of text', async () => {
  const dir = tempDir();
  writeFileSync(join(dir, 'part-m-00000'), '1,2\n');
  await expect(run({ table: 'sale' }, dir, { type: 'avro' })).rejects.toThrow('is text');
});
