import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { tempDir } from '../../../support/decant';
import { startWorker, type TestWorker } from '../../../support/worker';
import { linesIn } from '../incremental/loads';
import { numbers, range, useSource } from './source';

const db = useSource();
let worker: TestWorker;

beforeAll(async () => {
  await db.query(`CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9));
    INSERT INTO t SELECT n, NULLIF(CONCAT('it''s', n), 'it''s3') FROM ${numbers(300)}`);
  worker = await startWorker({ databases: { shop: { url: db.url, username: 'root' } }, stores: ['file:///'] });
});
afterAll(() => worker.stop());

function run(dir: string, { source = {}, ...rest }: Record<string, unknown>) {
  const job = { source: { database: 'shop', table: 't', ...(source as object) }, destination: { dir }, parallelism: 2 };
  return worker.run('ImportWorkflow', { ...job, ...rest });
}

test("an import of all tables finds the server's tables and views", async () => {
  await db.query('CREATE VIEW few AS SELECT id FROM t WHERE id < 2');
  const dir = tempDir();
  const job = { source: { database: 'shop', exclude: ['v'] }, destination: { dir: `file://${dir}` } };
  expect((await worker.run('ImportAllWorkflow', job)).tables).toMatchObject([
    { table: 'few' },
    { table: 't', rows: 300 },
  ]);
  expect(linesIn(`${dir}/few`)).toEqual(['0', '1']);
});

test('a query split by text with quotes and a NULL', async () => {
  const dir = `${tempDir()}/out`;
  const source = { table: undefined, query: 'SELECT * FROM t WHERE $CONDITIONS' };
  expect(await run(`file://${dir}`, { source, split: { by: 'name' }, parallelism: 5 })).toMatchObject({ files: 5 });
  const lines = range(0, 299).map((id) => `${id},${id === 3 ? 'null' : `it's${id}`}`);
  expect(linesIn(dir)).toEqual(lines.sort());
});

test.each([
  ['', { y: 'text' }, 'true,2024-01-01,null,2024-07-01 08:00:00.0'],
  ['?yearIsDateType=false', { y: 'text' }, 'true,2024,null,2024-07-01 08:00:00.0'],
  ['?tinyInt1isBit=false&zeroDateTimeBehavior=round', {}, '1,2024,0001-01-01,2024-07-01 08:00:00.0'],
])('the URL parameters "%s" and the time zone say how values are read', async (parameters, columnTypes, line) => {
  await db.query(`DROP TABLE IF EXISTS v; CREATE TABLE v (b BOOLEAN, y YEAR, d DATE, at TIMESTAMP NULL);
    INSERT INTO v VALUES (1, 2024, '0000-00-00', FROM_UNIXTIME(${Date.parse('2024-07-01T12:00Z') / 1000}))`);
  const dir = `${tempDir()}/out`;
  const source = { database: db.url + parameters, table: 'v', timeZone: 'America/New_York' };
  await run(`file://${dir}`, { source, columnTypes });
  expect(linesIn(dir)).toEqual([line]);
});

test.each([
  [{ source: { table: 'nope' } }, 'NotFound', /nope.*Check `source.table`/],
  [{ source: { columns: ['id', 'nope'] } }, 'NotFound', /nope.*Check `source.columns`/],
  [{ source: { where: 'id >' } }, 'BadSql', /syntax.*Check `source.where`/],
  [{ source: { timeZone: 'Mars/Olympus' } }, 'BadSql', /know the time zone Mars.*`source.timeZone`/],
  [{ split: { by: 'nope' } }, 'NotFound', /nope.*Check `split.by`/],
  [{ source: { where: 'id = (SELECT id FROM t)' }, parallelism: 1 }, 'BadSql', /more than 1 row/],
  [{ paralelism: 2 }, 'InvalidJob', /paralelism/],
])('%j fails for good, and leaves no directory', async (job, type, message) => {
  const parent = tempDir();
  await expect(run(`file://${parent}/out`, job)).rejects.toMatchObject({
    type,
    nonRetryable: true,
    message: expect.stringMatching(message),
  });
  expect(readdirSync(parent)).not.toContain('out');
});
