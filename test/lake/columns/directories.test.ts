import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import avsc from 'avsc';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parseImportJob } from '../../../job/import-job';
import { verifyImport } from '../../../transfer/verify/verify';
import { ConfiguredAccess } from '../../../workers/config/access';
import { linesIn, partFiles } from '../../database/mysql/incremental/loads';
import { tempDir } from '../../support/decant';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { freshS3Dir, listS3, readS3, removeS3, S3_URL } from '../../support/s3';
import { startWorker, type TestWorker } from '../../support/worker';

let db: TestDatabase;
let worker: TestWorker;
const config = () => ({ databases: { db: { url: db.url, username: 'root' } }, stores: [`file://${tmpdir()}`, S3_URL] });
beforeAll(async () => {
  db = await createTestDatabase();
  worker = await startWorker(config());
});
afterAll(async () => {
  await worker.stop();
  await db.drop();
});

const DAY = "'2024-03-01 10:00:00'";
const BY_ID = { mode: 'append', column: 'id' };
const MERGED = { mode: 'lastmodified', column: 'at', mergeKey: ['id'] };
const REFRESH = { destination: { fullRefresh: true } };

function loadOf(table: string, fields: object = {}) {
  const dir = join(tempDir(), 'out');
  const job = ({ source = {}, destination = {}, ...more } = {}) => ({
    source: 'query' in source ? { database: 'db', ...source } : { database: 'db', table, ...source },
    destination: { dir: `file://${dir}`, ifExists: 'append', ...destination },
    parallelism: 1,
    ...fields,
    ...more,
  });
  return {
    dir,
    run: (changes?: object) => worker.run('ImportWorkflow', job(changes)),
    verify: () => verifyImport(new ConfiguredAccess(config(), {}), parseImportJob(job()), new AbortController().signal),
  };
}

/** As an ordinary reader does, which takes the schema from the first file. */
async function readParquet(dir: string, columns: string) {
  const connection = await (await DuckDBInstance.create()).connect();
  const sql = `SELECT concat_ws('|', ${columns}) FROM read_parquet('${dir}/*.parquet') ORDER BY id`;
  return (await connection.runAndReadAll(sql)).getRowsJS().flat();
}

async function readAvro(dir: string) {
  const schemas = new Set();
  const rows = [];
  for (const name of partFiles(dir)) {
    schemas.add(JSON.stringify(avsc.extractFileHeader(join(dir, name))?.meta['avro.schema']));
    for await (const row of avsc.createFileDecoder(join(dir, name))) rows.push({ ...row });
  }
  return { schemas: schemas.size, rows: rows.sort((a, b) => a.id - b.id) };
}

describe('a merged copy', () => {
  async function mergeAcrossNewColumn(table: string, format: object) {
    await db.query(`CREATE TABLE ${table} (id INT PRIMARY KEY, note TEXT, at DATETIME);
      INSERT INTO ${table} VALUES (1, 'a', ${DAY}), (2, 'gone,\n"x"', ${DAY}), (3, 'c', ${DAY}), (4, 'gone', ${DAY})`);
    const load = loadOf(table, { incremental: MERGED, format });
    await load.run();
    await db.query(`DELETE FROM ${table} WHERE id IN (2, 4);
      ALTER TABLE ${table} ADD ch VARCHAR(9) DEFAULT 'web' AFTER id, MODIFY id BIGINT`);
    expect(await load.run()).toMatchObject({ rows: 2, replaced: 2, addedColumns: ['ch'] });
    expect(await load.run()).toMatchObject({ rows: 0, warnings: [] });
    expect((await load.verify()).differences).toMatchObject({ changed: { count: 0 }, extra: { count: 2 } });
    return load.dir;
  }

  test('of text gets a new column in every row, and keeps the rows that only it has', async () => {
    const dir = await mergeAcrossNewColumn('as_text', { compression: 'gzip' });
    const at = '2024-03-01 10:00:00.0';
    expect(partFiles(dir).map((name) => String(gunzipSync(readFileSync(join(dir, name)))))).toEqual([
      `2,"gone,\n""x""",${at},null\n4,gone,${at},null\n1,a,${at},web\n3,c,${at},web\n`,
    ]);
  });

  test('of Parquet does too', async () => {
    const dir = await mergeAcrossNewColumn('as_parquet', { type: 'parquet' });
    expect(await readParquet(dir, 'id, typeof(id), ch')).toEqual([
      '1|BIGINT|web',
      '2|BIGINT',
      '3|BIGINT|web',
      '4|BIGINT',
    ]);
  });

  test('of Avro does too', async () => {
    const { schemas, rows } = await readAvro(await mergeAcrossNewColumn('as_avro', { type: 'avro' }));
    expect([schemas, ...rows.map(({ ch }) => ch)]).toEqual([1, 'web', null, 'web', null]);
  });

  test("mends another program's narrower files, whatever their lines end in", async () => {
    await db.query(`CREATE TABLE adopted (id INT PRIMARY KEY, at DATE, ch CHAR(3));
      INSERT INTO adopted VALUES (1, '2024-03-01', 'web')`);
    const { run, dir } = loadOf('adopted', { incremental: MERGED });
    await run();
    writeFileSync(join(dir, 'part-m-00009'), '\uFEFF7,2024-01-01\r\n1,2024-01-01\r\n8,2024-01-01');
    await run();
    expect(linesIn(dir)).toEqual(['1,2024-03-01,web', '7,2024-01-01,null', '8,2024-01-01,null']);
  });

  test('of two sources has the new column of each', async () => {
    await db.query(
      `CREATE TABLE shards (id INT PRIMARY KEY, at DATE); INSERT INTO shards VALUES (1, '2024-03-01'), (2, '2024-01-01'), (4, '2024-03-01')`,
    );
    const { run, dir } = loadOf('shards', { incremental: MERGED });
    const runBoth = async () => {
      for (const rest of [0, 1]) await run({ source: { where: `id % 2 = ${rest}` } });
    };
    await db.query("INSERT INTO shards VALUES (3, '2024-01-01')");
    await runBoth();
    await db.query('ALTER TABLE shards ADD n INT DEFAULT 7');
    await runBoth();
    expect(linesIn(dir).map((line) => line.at(-1))).toEqual(['7', '7', '7', '7']);
  });
});

describe('an append load', () => {
  test.each(['text', 'parquet'])('of %s reports a new column, which verify compares where it is', async (type) => {
    const table = `grows_${type}`;
    await db.query(`CREATE TABLE ${table} (id INT PRIMARY KEY, a CHAR(1)); INSERT INTO ${table} VALUES (1, 'a')`);
    const { run, verify } = loadOf(table, { incremental: BY_ID, format: { type } });
    expect((await run()).addedColumns).toBeUndefined();
    await db.query(
      `ALTER TABLE ${table} ADD ch CHAR(3) DEFAULT 'web' FIRST; INSERT INTO ${table} VALUES ('app', 2, 'b')`,
    );
    expect(await run()).toMatchObject({ rows: 1, addedColumns: ['ch'] });
    expect(await verify()).toMatchObject({ matches: true, addedColumns: ['ch'], files: { rows: 2 } });
    await db.query(`UPDATE ${table} SET ch = 'tv' WHERE id = 2`);
    expect(await verify()).toMatchObject({ matches: false, differences: { changed: { keys: ['id=2'] } } });
  });

  test('widens the older Parquet files, which keep their names', async () => {
    await db.query(`CREATE TABLE wide (id INT PRIMARY KEY, u INT, price DECIMAL(4,2), huge DECIMAL(38,0), f FLOAT, s VARCHAR(1));
      INSERT INTO wide VALUES (1, 1, 12.34, 5, 0.1, 'a')`);
    const { run, dir, verify } = loadOf('wide', { incremental: BY_ID, format: { type: 'parquet' }, validate: true });
    await run();
    await db.query(`ALTER TABLE wide MODIFY id BIGINT, MODIFY u BIGINT UNSIGNED, MODIFY price DECIMAL(12,4),
      MODIFY huge DECIMAL(40,0), MODIFY f DOUBLE, MODIFY s TEXT`);
    const result = await run();
    expect([result.rows, result.replaced]).toEqual([0, undefined]);
    await db.query(`INSERT INTO wide VALUES (5000000000, 18446744073709551615, 12345678.0001, 1e39, 0.1, 'long')`);
    await run();
    expect(partFiles(dir)).toEqual(['part-m-00000.parquet', 'part-m-00001.parquet']);
    expect(await readParquet(dir, 'id, u, price, huge, f, s')).toEqual([
      '1|1|12.3400|5|0.10000000149011612|a',
      `5000000000|18446744073709551615|12345678.0001|1${'0'.repeat(39)}|0.1|long`,
    ]);
    expect((await verify()).matches).toBe(true);
  });

  test('that is given an old value again knows its rows in widened and refreshed files', async () => {
    await db.query('CREATE TABLE rerun (id INT PRIMARY KEY); INSERT INTO rerun VALUES (1), (2)');
    const incremental = { ...BY_ID, lastValue: '0', oneOff: true };
    const { run, dir } = loadOf('rerun', { incremental, format: { type: 'parquet' } });
    await run();
    await db.query('ALTER TABLE rerun MODIFY id BIGINT; INSERT INTO rerun VALUES (5000000000)');
    for (const changes of [{}, {}, REFRESH, {}]) {
      await run(changes);
      expect(await readParquet(dir, 'id')).toEqual(['1', '2', '5000000000']);
    }
  });

  test('without a cursor widens Avro', async () => {
    await db.query('CREATE TABLE once (id INT PRIMARY KEY); INSERT INTO once VALUES (1)');
    const { run, dir } = loadOf('once', { format: { type: 'avro' } });
    await run();
    await db.query('ALTER TABLE once MODIFY id BIGINT; UPDATE once SET id = 5000000000');
    await run();
    expect(await readAvro(dir)).toEqual({ schemas: 1, rows: [{ id: 1 }, { id: 5000000000 }] });
  });

  test("keeps Sqoop's milliseconds when a TIME gains digits", async () => {
    await db.query("CREATE TABLE clock (id INT PRIMARY KEY, t TIME); INSERT INTO clock VALUES (1, '00:00:01')");
    const { run, dir, verify } = loadOf('clock', { incremental: BY_ID, format: { type: 'avro', types: 'sqoop' } });
    await run();
    await db.query("ALTER TABLE clock MODIFY t TIME(3); INSERT INTO clock VALUES (2, '00:00:02.5')");
    await run();
    expect((await readAvro(dir)).rows.map(({ t }) => t)).toEqual([1000, 2500]);
    expect((await verify()).matches).toBe(true);
  });

  test('widens a decimal that grew with no record of it', async () => {
    await db.query('CREATE TABLE grown (id INT PRIMARY KEY, price DECIMAL(4,2)); INSERT INTO grown VALUES (1, 12.34)');
    const { run, dir } = loadOf('grown', { format: { type: 'parquet' } });
    await run();
    rmSync(join(dir, '../.decant'), { recursive: true });
    await db.query('ALTER TABLE grown MODIFY price DECIMAL(9,2); UPDATE grown SET id = 2, price = 1234567.89');
    await run();
    expect(await readParquet(dir, 'id, price')).toEqual(['1|12.34', '2|1234567.89']);
  });

  test('does not repeat the rows in its window when columns gain digits', async () => {
    await db.query(`CREATE TABLE digits (n INT, price DECIMAL(4,2), at DATETIME, seen TIMESTAMP(1) NULL);
      INSERT INTO digits VALUES (10, 1.5, ${DAY}, ${DAY})`);
    const { run } = loadOf('digits', { incremental: { mode: 'lastmodified', column: 'at' } });
    await run();
    await db.query(`ALTER TABLE digits MODIFY n DECIMAL(12,1), MODIFY price DECIMAL(8,4), MODIFY at DATETIME(6),
      MODIFY seen TIMESTAMP(3) NULL`);
    expect([(await run()).rows, (await run()).rows]).toEqual([0, 0]);
    await db.query('UPDATE digits SET price = 1.5001');
    expect([(await run()).rows, (await run()).rows]).toEqual([1, 0]);
  });

  test('without a cursor keeps each field in its place, or stops', async () => {
    await db.query("CREATE TABLE people (id INT PRIMARY KEY, old CHAR(1)); INSERT INTO people VALUES (1, 'o')");
    const { run, dir } = loadOf('people');
    await run();
    await db.query("ALTER TABLE people ADD phone CHAR(3) DEFAULT '555' AFTER id");
    expect(await run()).toMatchObject({ addedColumns: ['phone'] });
    const query = 'SELECT * FROM people WHERE $CONDITIONS';
    await expect(run({ source: { query } })).rejects.toThrow('Select them as id, old, phone');
    await db.query('ALTER TABLE people DROP old');
    await expect(run()).rejects.toThrow('old is gone');
    expect(linesIn(dir)).toEqual(['1,o', '1,o,555']);

    rmSync(join(dir, 'part-m-00001'));
    await expect(run()).rejects.toThrow('old is gone');
    rmSync(join(dir, 'part-m-00000'));
    writeFileSync(join(dir, 'part-m-00007'), '2,556\n');
    await run();
    expect(linesIn(dir)).toEqual(['1,555', '2,556']);
  });

  test('of text takes an expression with no alias for the one that was in its place', async () => {
    await db.query('CREATE TABLE daily (id INT PRIMARY KEY, `a 1` INT, `a 2` INT); INSERT INTO daily VALUES (1, 1, 2)');
    const { run, dir } = loadOf('daily');
    const select = (list: string) => run({ source: { query: `SELECT id, ${list} FROM daily WHERE $CONDITIONS` } });
    await select("`a 1`, '2024-03-01'");
    await select("`a 1`, '2024-03-02'");
    await expect(select("`a 2`, '2024-03-03'")).rejects.toThrow('a 1 is gone');
    expect(linesIn(dir)).toEqual(['1,1,2024-03-01', '1,1,2024-03-02']);
  });
});

describe('a full refresh', () => {
  test('replaces the rows or changes nothing, and later runs continue from it', async () => {
    await db.query(`CREATE TABLE again (id INT PRIMARY KEY, old INT, flag TINYINT(1));
      INSERT INTO again VALUES (1, 1, 1), (2, 2, 1)`);
    const { run, dir } = loadOf('again', { incremental: { ...BY_ID, name: 'job', lastValue: '1' } });
    await run();
    await db.query('ALTER TABLE again DROP old; INSERT INTO again VALUES (3, 9)');
    await expect(run()).rejects.toThrow(/old is gone.*`destination.fullRefresh`/);
    await expect(run(REFRESH)).rejects.toThrow('neither true');
    expect(linesIn(dir)).toEqual(['2,2,true']);

    await db.query('UPDATE again SET flag = 0 WHERE id = 3');
    expect(await run(REFRESH)).toMatchObject({ rows: 3, lastValue: '3' });
    await db.query('INSERT INTO again VALUES (4, 1)');
    await run();
    expect(linesIn(dir)).toEqual(['1,true', '2,true', '3,false', '4,true']);
  });

  test('of a merged copy takes the new types, and drops deleted rows', async () => {
    await db.query(
      `CREATE TABLE typed (id INT PRIMARY KEY, v INT, at DATETIME); INSERT INTO typed VALUES (1, 1, ${DAY}), (2, 2, ${DAY})`,
    );
    const { run, dir } = loadOf('typed', { incremental: { ...MERGED, mergeKey: ['v'] }, format: { type: 'parquet' } });
    await run();
    await db.query("DELETE FROM typed WHERE id = 2; ALTER TABLE typed MODIFY v CHAR(1); UPDATE typed SET v = 'x'");
    await run(REFRESH);
    expect(await readParquet(dir, 'id, v')).toEqual(['1|x']);
  });

  test.each([
    ['another cursor', (load) => load.run({ source: { where: 'id = 2' } })],
    ['a plain append', (load) => load.run({ source: { where: 'id = 2' }, incremental: undefined })],
    ['another program', ({ dir }) => writeFileSync(join(dir, 'part-x'), '2\n')],
  ])('deletes the rows of %s only when told to', async (_, addOthers) => {
    await db.query('CREATE TABLE IF NOT EXISTS shared (id INT PRIMARY KEY); REPLACE INTO shared VALUES (1), (2)');
    const load = loadOf('shared', { incremental: BY_ID });
    const source = { where: 'id = 1' };
    await load.run({ source });
    await addOthers(load);
    await load.run({ source });
    await expect(load.run({ source, ...REFRESH })).rejects.toThrow('would delete them');
    expect(linesIn(load.dir)).toEqual(['1', '2']);

    await load.run({ source, destination: { fullRefresh: true, ifExists: 'replace' } });
    await load.run({ source, ...REFRESH });
    expect(linesIn(load.dir)).toEqual(['1']);
    await load.run({ source: { where: 'id = 2' } });
    expect(linesIn(load.dir)).toEqual(['1', '2']);
  });
});

test('on S3, where a file is replaced under its own name, widening and a full refresh work too', async () => {
  await db.query('CREATE TABLE remote (id INT PRIMARY KEY); INSERT INTO remote VALUES (1)');
  const root = freshS3Dir();
  onTestFinished(() => removeS3(root));
  const { run } = loadOf('remote', { incremental: BY_ID, format: { type: 'parquet' } });
  async function load(fullRefresh?: boolean) {
    await run({ destination: { dir: `${S3_URL}${root}/out`, fullRefresh } });
    const copy = tempDir();
    for (const name of await listS3(`${root}/out`))
      writeFileSync(join(copy, name), await readS3(`${root}/out/${name}`));
    return readParquet(copy, 'id');
  }
  await load();
  await db.query('ALTER TABLE remote MODIFY id BIGINT; INSERT INTO remote VALUES (5000000000)');
  expect(await load()).toEqual(['1', '5000000000']);
  await db.query('DELETE FROM remote WHERE id = 1');
  expect(await load(true)).toEqual(['5000000000']);
  await db.query('DELETE FROM remote');
  await run({ destination: { dir: `${S3_URL}${root}/out`, fullRefresh: true } });
  expect(await listS3(`${root}/out`)).toEqual(['_SUCCESS']);
});
