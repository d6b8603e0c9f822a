import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { readZoneRules } from '../../../databases/mysql/zone-rules';
import { parseImportJob } from '../../../job/import-job';
import { verifyImport } from '../../../transfer/verify/verify';
import { ConfiguredAccess } from '../../../workers/config/access';
import { env, startReplicaPair } from '../../faults/support/private-servers';
import { readTable, Tables } from '../../lake/hbase/support';
import { tempDir } from '../../support/decant';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { HBASE_URL, MYSQL_URL } from '../../support/services';
import { startWorker, type TestWorker } from '../../support/worker';
import { duck } from '../../unit/formats/typed';
import { linesIn, partFiles } from '../contract/imports';
import { inSession } from './import/source';

/** Every quarter of an hour from 23:00 UTC. At 01:00, Berlin's clocks went back from three to two. */
const INSTANTS = Array.from({ length: 16 }, (_, n) => Date.parse('2024-10-26T23:00Z') / 1000 + n * 900);
const ROWS = INSTANTS.map((instant, n) => [instant, n]);
const COLUMNS = 'at TIMESTAMP(3) NOT NULL PRIMARY KEY, n INT';
const SQOOP_TEXT = { delimiters: { field: ',' } };
const EXACT = [{ type: 'text' }, { type: 'parquet' }, { type: 'avro' }];

const cleanUps = [];
const wholeFile = { onTestFinished: (cleanUp) => cleanUps.unshift(cleanUp) };
let db: TestDatabase;
let worker: TestWorker;
let config: object;
let root: string;

// The server's zone is SYSTEM, and it has no zone tables. The test's own session is in UTC.
beforeAll(async () => {
  root = tempDir(wholeFile);
  env.TZ = 'Europe/Berlin';
  const { primary } = await startReplicaPair(wholeFile, MYSQL_URL);
  db = await createTestDatabase(`jdbc:mysql://127.0.0.1:${primary.port}/mysql`);
  await db.query(`SET time_zone = '+00:00'; DROP USER IF EXISTS ''@localhost, clerk; CREATE USER clerk;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ${db.name}.* TO clerk`);
  await table(COLUMNS, ROWS, 'reading');
  const databases = { owner: { url: db.url, username: 'root' }, clerk: { url: db.url, username: 'clerk' } };
  config = { databases, stores: [`file://${root}`], hbase: { url: HBASE_URL } };
  worker = await startWorker(config);
});

afterAll(async () => {
  await worker?.stop();
  await db?.drop();
  for (const cleanUp of cleanUps) await cleanUp();
});

async function table(columns = COLUMNS, rows = [], name = `t_${randomUUID().slice(0, 8)}`) {
  await db.query(`CREATE TABLE ${name} (${columns})`);
  const values = rows.map(([instant, n]) => `(FROM_UNIXTIME(${instant}), ${n})`);
  if (rows.length > 0) await db.query(`INSERT INTO ${name} (at, n) VALUES ${values}`);
  return name;
}

async function rowsOf(name: string) {
  const rows = await db.query(`SELECT UNIX_TIMESTAMP(at) AS instant, n FROM ${name} ORDER BY n`);
  return rows.map(({ instant, n }) => [Number(instant), n]);
}

function importJob({ source = { table: 'reading' }, dir = join(root, randomUUID()), ifExists, ...rest }) {
  const destination = { dir: `file://${dir}`, ifExists };
  return { source: { database: 'owner', ...source }, destination, parallelism: 1, ...rest };
}

async function load(options = {}) {
  const job = importJob(options);
  return { ...(await worker.run('ImportWorkflow', job)), dir: job.destination.dir.slice('file://'.length) };
}

const loaded = new Map();
/** The directory of the whole table in a format. */
async function filesIn(format: object): Promise<string> {
  const key = JSON.stringify(format);
  if (!loaded.has(key)) loaded.set(key, (await load({ format, validate: true })).dir);
  return loaded.get(key);
}

function send(dir: string, destination: object, rest = {}) {
  const job = { source: { dir: `file://${dir}` }, destination: { database: 'owner', ...destination }, ...rest };
  return worker.run('ExportWorkflow', job);
}

function written(text: string): string {
  const dir = join(root, randomUUID());
  mkdirSync(dir);
  writeFileSync(join(dir, 'part-m-00000'), text);
  return dir;
}

const inParquet = (dir: string) =>
  duck(`SELECT (epoch_us("at") // 1000000)::INT, n FROM '${dir}/*.parquet' ORDER BY n`);

/** A Parquet directory whose TIMESTAMP column holds wall clocks. */
async function wallClocks(): Promise<string> {
  const dir = join(root, randomUUID());
  mkdirSync(dir);
  await duck(`COPY (SELECT TIMESTAMP '2024-01-01 12:00:00' AS "at", -1 AS n) TO '${dir}/part-m-00000.parquet'`);
  return dir;
}

test("the server's rules are learnt without the zone's name", async () => {
  const { changes, offsets } = await inSession(db, readZoneRules);
  const format = new Intl.DateTimeFormat('en', { timeZone: 'Europe/Berlin', timeZoneName: 'longOffset' });
  const offsetAt = (instant) => Number(format.format(instant * 1000).slice(-5, -3)) * 3600;
  expect(changes.filter((instant) => instant < 2 ** 31)).toHaveLength(2 * (2038 - 1980));
  expect(changes.map((instant) => offsetAt(instant - 1))).toEqual(offsets.slice(0, -1));
  expect(changes.map(offsetAt)).toEqual(offsets.slice(1));
});

describe('an import', () => {
  test('adds the offset to default text only where the clock is ambiguous', async () => {
    const lines = linesIn(await filesIn(EXACT[0]));
    expect([3, 4, 7, 8, 11, 12].map((n) => lines[n])).toEqual([
      '2024-10-27 01:45:00.0,3',
      '2024-10-27 02:00:00.0+02:00,4',
      '2024-10-27 02:45:00.0+02:00,7',
      '2024-10-27 02:00:00.0+01:00,8',
      '2024-10-27 02:45:00.0+01:00,11',
      '2024-10-27 03:00:00.0,12',
    ]);
  });

  test('stores instants in Parquet and Avro', async () => {
    const dir = await filesIn(EXACT[1]);
    expect(await inParquet(dir)).toEqual(ROWS);
    expect((await duck(`DESCRIBE FROM '${dir}/*.parquet'`))[0][1]).toBe('TIMESTAMP WITH TIME ZONE');
    const [file] = partFiles(await filesIn(EXACT[2]));
    const records = [];
    for await (const { at, n } of avro.createFileDecoder(file)) records.push([at / 1e6, n]);
    expect(records).toEqual(ROWS);
    expect(JSON.stringify(avro.extractFileHeader(file).meta['avro.schema'])).toContain('"timestamp-micros"');
  });

  test.each([
    'SELECT r.at AS `at`, n FROM reading r WHERE $CONDITIONS ORDER BY 2 DESC',
    'SELECT DISTINCT r.* FROM reading r JOIN reading s USING (n) WHERE $CONDITIONS ORDER BY n DESC -- last',
    'SELECT at, n FROM reading WHERE n < 9 AND $CONDITIONS UNION ALL SELECT * FROM reading WHERE n > 8 ORDER BY n DESC',
    'WITH r AS (SELECT * FROM reading) SELECT * FROM r WHERE $CONDITIONS ORDER BY n DESC LIMIT 20',
  ])('keeps the instants and the order of %s', async (query) => {
    const { dir } = await load({ source: { query } });
    expect(linesIn(dir)).toEqual(linesIn(await filesIn(EXACT[0])).reverse());
  });

  test("reads a condition in the server's zone", async () => {
    const { dir } = await load({ source: { table: 'reading', where: 'HOUR(at) = 2' }, format: EXACT[1] });
    expect(await inParquet(dir)).toEqual(ROWS.slice(4, 12));
  });

  test.each([{ format: SQOOP_TEXT }, { format: { type: 'avro', types: 'sqoop' } }, { columnTypes: { at: 'text' } }])(
    'counts the times that %j cannot tell apart',
    async (options) => {
      expect((await load({ ...options, validate: true })).altered).toEqual({ ambiguousTimes: 8 });
    },
  );

  test('keeps the wall clocks of a directory that it adds to', async () => {
    const dir = await wallClocks();
    const { altered } = await load({ dir, ifExists: 'append', format: EXACT[1], validate: true });
    expect(altered).toEqual({ ambiguousTimes: 8 });
    expect(await duck(`SELECT "at"::TEXT FROM '${dir}/*.parquet' WHERE n IN (6, 10)`)).toEqual(
      Array(2).fill(['2024-10-27 02:30:00']),
    );
  });

  test('is counted by verify in files that hold only its clock', async () => {
    const format = { type: 'text', delimiters: { field: '|' } };
    const job = parseImportJob(importJob({ source: { table: 'reading' }, dir: await filesIn(format), format }));
    const verdict = await verifyImport(new ConfiguredAccess(config, {}), job, new AbortController().signal);
    expect(verdict).toMatchObject({ matches: true, altered: { ambiguousTimes: 8 } });
  });

  test.each(EXACT)('is found by verify to differ from a source whose hours are swapped: $type', async (format) => {
    const swapped = await table(COLUMNS, ROWS.with(6, [INSTANTS[10], 6]).with(10, [INSTANTS[6], 10]));
    const dir = await filesIn(format);
    const verify = (name) =>
      verifyImport(
        new ConfiguredAccess(config, {}),
        parseImportJob(importJob({ source: { table: name }, dir, format })),
        new AbortController().signal,
      );
    expect((await verify('reading')).matches).toBe(true);
    expect((await verify(swapped)).differences.changed).toEqual({
      count: 2,
      keys: ['at=2024-10-27 02:30:00+01:00', 'at=2024-10-27 02:30:00+02:00'],
    });
  });
});

test('HBase counts an ambiguous cell, and takes no row key that a later load could write over', async (context) => {
  const tables = new Tables();
  context.onTestFinished(() => tables.drop());
  const hbase = { table: tables.name('reading'), family: 'd', create: true };
  const put = (where, rowKey) =>
    worker.run('ImportWorkflow', {
      source: { database: 'owner', table: 'reading', where },
      destination: { hbase: { ...hbase, rowKey } },
      parallelism: 1,
    });
  await expect(put('n IN (6, 10)', ['at'])).rejects.toThrow('Several rows have at=2024-10-27 02:30:00');
  await expect(put('n = 6', ['at'])).rejects.toThrow('the key is in an hour that the clocks repeat');
  expect((await put('n IN (6, 10)', ['n'])).altered).toEqual({ ambiguousTimes: 2 });
  const cells = { 'd:at': '2024-10-27 02:30:00.0' };
  expect(await readTable(hbase.table)).toEqual({ 6: cells, 10: cells });
});

describe('a merge', () => {
  const incremental = { mode: 'lastmodified', column: 'changed', mergeKey: ['at'] };
  const tracked = () => table(`${COLUMNS}, changed TIMESTAMP(6) DEFAULT NOW(6) ON UPDATE NOW(6)`, ROWS);

  test.each(EXACT.slice(0, 2))('keeps two instants as two keys: $type', async (format) => {
    const source = { table: await tracked() };
    const { dir } = await load({ source, format, incremental });
    await db.query(`UPDATE ${source.table} SET n = 99 WHERE n = 10`);
    expect(await load({ source, format, incremental, dir })).toMatchObject({ replaced: 1, altered: {} });
    const target = await table(`${COLUMNS}, changed TIMESTAMP(6) NULL`);
    await send(dir, { table: target });
    expect(await rowsOf(target)).toEqual(await rowsOf(source.table));
  });

  test('stops where an older text file has the key with no offset', async () => {
    const source = { table: await tracked() };
    const { dir } = await load({ source, incremental });
    for (const file of partFiles(dir)) writeFileSync(file, readFileSync(file, 'utf8').replace(/\+0\d:00/g, ''));
    await db.query(`UPDATE ${source.table} SET n = 99 WHERE n = 10`);
    await expect(load({ source, incremental, dir })).rejects.toThrow(/merge key is in an hour that the clocks repeat/);
  });

  test('of instants onto wall clocks gives wall clocks, unless one would be ambiguous', async () => {
    const dir = join(root, randomUUID());
    const merge = async (newer) =>
      worker.run('MergeWorkflow', {
        source: { newer: `file://${newer}`, older: `file://${await wallClocks()}`, key: ['n'] },
        destination: { dir: `file://${dir}` },
      });
    await expect(merge(await filesIn(EXACT[1]))).rejects.toThrow('the other files hold only wall clocks');
    await merge((await load({ source: { table: 'reading', where: 'n = 0' }, format: EXACT[1] })).dir);
    expect(await duck(`SELECT "at"::TEXT FROM '${dir}/*.parquet' ORDER BY n`)).toEqual([
      ['2024-01-01 12:00:00'],
      ['2024-10-27 01:00:00'],
    ]);
  });

  test('stops at a key that the files cannot tell from another', async () => {
    await expect(load({ source: { table: await tracked() }, format: SQOOP_TEXT, incremental })).rejects.toThrow(
      /^Row at=2024-10-27 02:00:00\+02:00, column at: the key is in an hour that the clocks repeat/,
    );
  });
});

describe('an export', () => {
  const stale = ROWS.slice(6, 12).map(([instant]) => [instant, -1]);

  test.each(EXACT)('upserts every instant of $type files', async (format) => {
    const name = await table(COLUMNS, stale);
    const result = await send(await filesIn(format), { table: name, mode: 'upsert', key: ['at'] }, { validate: true });
    expect(result).toMatchObject({ inserted: 10, updated: 6, overridden: 0, altered: {} });
    expect(await rowsOf(name)).toEqual(ROWS);
  });

  test.each([
    ['at TIMESTAMP(3) NULL, n INT', { mode: 'upsert', key: ['at'] }],
    [COLUMNS, { mode: 'upsert', key: ['at'], database: 'clerk' }],
    [COLUMNS, { mode: 'replace', database: 'clerk' }],
    [COLUMNS, { mode: 'replace' }],
  ])('keeps every instant in (%s) with %j', async (columns, destination) => {
    const name = await table(columns, stale);
    await send(await filesIn(EXACT[0]), { table: name, ...destination });
    expect(await rowsOf(name)).toEqual(ROWS);
  });

  test('sets a TIMESTAMP that is no key', async () => {
    const name = await table(
      'at TIMESTAMP(3) NULL, n INT PRIMARY KEY',
      ROWS.map(([, n]) => [1, n]),
    );
    await send(await filesIn(EXACT[1]), { table: name, mode: 'update', key: ['n'] });
    expect(await rowsOf(name)).toEqual(ROWS);
  });

  test("computes columns in the server's zone, or stops where it cannot", async () => {
    const name = await table(`${COLUMNS}, lead_hours INT DEFAULT (TIMESTAMPDIFF(HOUR, UTC_TIMESTAMP(), NOW()))`);
    const destination = { table: name, mode: 'replace', columns: ['at', 'n'] };
    await send(await filesIn(EXACT[0]), destination);
    expect(await rowsOf(name)).toEqual(ROWS);
    expect(await db.query(`SELECT 1 FROM ${name} WHERE lead_hours NOT IN (1, 2)`)).toEqual([]);
    await expect(send(await filesIn(EXACT[0]), { ...destination, database: 'clerk' })).rejects.toThrow(
      /line 5, column at: The value is in an hour that the server repeats/,
    );
  });

  test('upserts by an instant while the server computes a column', async () => {
    const name = await table(`${COLUMNS}, seen DATETIME DEFAULT NOW()`, stale);
    await send(await filesIn(EXACT[0]), { table: name, mode: 'upsert', key: ['at'], columns: ['at', 'n'] });
    expect(await rowsOf(name)).toEqual(ROWS);
  });

  test('sets an instant meanwhile, except on MySQL, whose UPDATE cannot', async () => {
    const before = ROWS.map(([, n]) => [1, n]);
    const name = await table('at TIMESTAMP(3) NULL, n INT PRIMARY KEY, seen DATETIME DEFAULT NOW()', before);
    const destination = { table: name, mode: 'update', key: ['n'], columns: ['at', 'n'] };
    const [{ version }] = await db.query('SELECT VERSION() AS version');
    if (!version.includes('MariaDB')) {
      await expect(send(await filesIn(EXACT[1]), destination)).rejects.toThrow('would store the other instant');
      expect(await rowsOf(name)).toEqual(before);
      destination.timeZone = '+00:00';
    }
    await send(await filesIn(EXACT[1]), destination);
    expect(await rowsOf(name)).toEqual(ROWS);
  });

  test('counts a wall clock that two instants share, and refuses it as a key', async () => {
    const dir = await filesIn(SQOOP_TEXT);
    const name = await table('at TIMESTAMP NULL, n INT');
    expect((await send(dir, { table: name }, { validate: true })).altered).toEqual({ ambiguousTimes: 8 });
    await expect(send(dir, { table: await table(), mode: 'upsert', key: ['at'] })).rejects.toThrow(
      /line 5, column at: .* as a key it could stand for two rows/,
    );
  });

  test.each(EXACT.slice(0, 2))(
    "gives a DATETIME the source's wall clock, and a text the offset too: $type",
    async (format) => {
      const [clocks, texts] = [await table('at DATETIME, n INT'), await table('at VARCHAR(40), n INT')];
      expect((await send(await filesIn(format), { table: clocks })).altered).toEqual({ ambiguousTimes: 8 });
      await send(await filesIn(format), { table: texts });
      const shown = await db.query(`SELECT c.at AS clock, t.at AS text FROM ${clocks} c JOIN ${texts} t USING (n)
      WHERE n IN (0, 10) ORDER BY n`);
      expect(shown.map(Object.values)).toEqual([
        ['2024-10-27 01:00:00', '2024-10-27 01:00:00.0'],
        ['2024-10-27 02:30:00', '2024-10-27 02:30:00.0+01:00'],
      ]);
    },
  );

  test('reads files in the zone that their import recorded', async () => {
    const { dir } = await load({ source: { table: 'reading', timeZone: '+00:00' }, format: SQOOP_TEXT });
    const name = await table();
    await send(dir, { table: name, mode: 'upsert', key: ['at'] }, { validate: true });
    expect(await rowsOf(name)).toEqual(ROWS);
  });

  test('takes an offset only if the zone of the other times has it, and no time that the clocks skipped', async () => {
    const name = await table();
    await expect(send(await filesIn(EXACT[0]), { table: name, timeZone: '+00:00' })).rejects.toThrow(
      /line 5, column at: The value's offset is not that of the zone/,
    );
    await expect(send(written('2024-03-31 02:30:00,1\n'), { table: name })).rejects.toThrow(/clocks skipped/);
    await send(written('2024-10-27T00:30:00Z,6\n2024-10-27 01:30:00,10\n'), { table: name, timeZone: '+00:00' });
    expect(await rowsOf(name)).toEqual([ROWS[6], ROWS[10]]);
  });
});
