// Imports into directories that set rows aside, and the scan.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { parseImportJob } from '../../job/import-job';
import { splitOf } from '../../job/import-steps';
import { LocalStore } from '../../stores/local/local-store';
import { copySplit, writeSplitFile } from '../../transfer/import/copy-split';
import { findBoundaries, probe } from '../../transfer/import/plan';
import { abortImport, claimDirectory, publishImport } from '../../transfer/import/publish';
import { ConfiguredAccess } from '../../workers/config/access';
import { badRowsOf } from '../support/bad-rows';
import { bridgeOf, series, traitsOf, useDatabase } from '../support/databases';
import { decant, tempDir } from '../support/decant';
import { historyOf } from '../support/history';
import { startWorker, type TestWorker } from '../support/worker';

const [mysql, postgres] = [useDatabase('mysql'), useDatabase('postgres')];
const root = tempDir({ onTestFinished: afterAll });
const config = () => ({
  databases: { mysql: mysql.config, postgres: postgres.config, jdbc: { ...postgres.config, ...bridge } },
  stores: [`file://${root}`],
  mask: { key: 'k'.repeat(64) },
});
const bridge = bridgeOf(traitsOf('postgres-jdbc'));
let worker: TestWorker;

beforeAll(async () => {
  // Every hundredth row has a day that the calendar lacks, and row 500 has two.
  await mysql.query(`SET sql_mode = 'ALLOW_INVALID_DATES';
    CREATE TABLE item (id INT PRIMARY KEY, zero DATE, day DATE, paid DATE, note TEXT);
    INSERT INTO item SELECT n, '0000-00-00', IF(n % 100, '2024-02-01', '2024-02-30'), IF(n = 500, '2024-00-00', NULL), CONCAT('note-', n)
      FROM ${series(1000)};
    CREATE TABLE clean (id INT PRIMARY KEY); INSERT INTO clean VALUES (1)`);
  await postgres.query(`CREATE TABLE odd (at timestamp, price numeric(6,2), id int PRIMARY KEY, note text);
    INSERT INTO odd VALUES ('infinity', 'NaN', 1, 'a'), ('2024-01-01', 1.5, 2, 'b'), ('2024-01-02', 'NaN', 3, NULL);
    CREATE VIEW keyless AS SELECT price + 0 AS price, concat(note, '!') AS note FROM odd WHERE id < 3`);
  worker = await startWorker(config());
});
afterAll(() => worker?.stop());

function jobFor(name: string, max: number, more: object = {}) {
  return {
    source: { database: 'mysql', table: 'item' },
    destination: { dir: `file://${root}/${name}/rows` },
    format: { type: 'parquet' },
    badRows: { max, dir: `file://${root}/${name}/bad` },
    ...more,
  };
}

const run = (job: object) => worker.run('ImportWorkflow', job);
const badFiles = (name: string) => (existsSync(`${root}/${name}/bad`) ? readdirSync(`${root}/${name}/bad`) : []);

function linesOf(name: string) {
  const parts = readdirSync(`${root}/${name}/rows`).filter((file) => file.startsWith('part'));
  return parts.flatMap((file) => readFileSync(`${root}/${name}/rows/${file}`, 'utf8').split('\n').slice(0, -1)).sort();
}

async function duck(sql: string) {
  const connection = await (await DuckDBInstance.create()).connect();
  return (await connection.runAndReadAll(sql)).getRowsJson();
}

test.each([
  ['in splits', {}],
  ['from one snapshot', { consistent: true }],
])('%s, the limit is for the whole run, and one more changes nothing', async (name, how) => {
  const more = { source: { database: 'mysql', table: 'item', ...how }, validate: true, split: { maxKeyRange: 300 } };
  await expect(run(jobFor(name, 9, more))).rejects.toThrow('More rows are bad than `badRows.max: 9` allows');
  expect(readdirSync(`${root}/${name}`)).toEqual(['.decant']);

  const result = await run(jobFor(name, 10, more));
  expect(result).toMatchObject({ rows: 990, badRows: 10, altered: { zeroDates: 990 }, validated: { rows: 990 } });
  expect(await duck(`SELECT count(*), sum(id), max(id) FROM '${root}/${name}/rows/*.parquet'`)).toEqual([
    ['990', String(500_500 - 5500), 999],
  ]);
  const bad = badRowsOf(result);
  expect(bad.map(({ key }) => Number(key?.id))).toEqual([100, 200, 300, 400, 500, 600, 700, 800, 900, 1000]);
  expect(bad[4]).toMatchObject({ table: 'item', column: 'day', value: '2024-02-30', also: [{ column: 'paid' }] });
  expect(badFiles(name)).toEqual([expect.stringMatching(/^item-\d{8}T\d{6}Z-\w{12}\.jsonl$/)]);
  expect(await historyOf(result.workflowId as string)).not.toMatch(/2024-02-30|note-500/);
});

test.each(['postgres', 'jdbc'])('values that the %s decoder refuses are set aside too', async (database) => {
  const job = jobFor(database, 2, { source: { database, table: 'odd' }, format: {}, parallelism: 1 });
  expect(badRowsOf(await run(job))).toMatchObject([
    { key: { id: '1' }, column: 'at', value: 'infinity', also: [{ column: 'price', value: 'NaN' }] },
    { key: { id: '3' }, column: 'price', value: 'NaN', row: { at: '2024-01-02', note: null } },
  ]);
  expect(linesOf(database)).toEqual(['2024-01-01 00:00:00.0,1.50,2,b']);
});

test('a masked column is masked in the file too, even where the decoder refuses it', async () => {
  const source = { database: 'postgres', table: 'odd', mask: { price: 'hmac', note: 'hmac' } };
  const bad = badRowsOf(await run(jobFor('masked', 2, { source, parallelism: 1 })));
  const row = { note: expect.stringMatching(/^\w{64}$/) };
  expect(bad[0]).toMatchObject({ key: { id: '1' }, also: [{ value: '(masked)' }], row });
  expect(JSON.stringify(bad)).not.toContain('NaN');
});

test('a row with no key is recorded whole, in a directory that may hold the run date', async () => {
  const badRows = { max: 1, dir: `file://${root}/dated/{{date-1d:yyyyMMdd}}` };
  const source = { database: 'postgres', table: 'keyless' };
  const result = await run(jobFor('dated', 1, { source, badRows, format: {}, runDate: '2024-03-01' }));
  expect(result.badRowsFile).toContain('/dated/20240229/keyless-');
  const [{ key, row }] = badRowsOf(result);
  expect([key, row]).toEqual([undefined, { price: 'NaN', note: 'a!' }]);
});

test('an incremental load sets a row aside once, and a merge keeps its old version until it is corrected', async () => {
  await mysql.query(`CREATE TABLE live (id INT PRIMARY KEY, paid TINYINT(1), at DATETIME(6));
    INSERT INTO live VALUES (1, 1, NOW(6)), (2, 7, NOW(6))`);
  const modes = {
    append: { mode: 'append', column: 'id' },
    merge: { mode: 'lastmodified', column: 'at', mergeKey: ['id'] },
  };
  async function night(mode: keyof typeof modes) {
    const source = { database: 'mysql', table: 'live' };
    const { badRows } = await run(jobFor(mode, 1, { source, format: {}, incremental: modes[mode], parallelism: 1 }));
    return [badRows, linesOf(mode).map((line) => line.replace(/,[^,]*$/, ''))];
  }
  const both = () => Promise.all([night('append'), night('merge')]);
  expect(await both()).toEqual([
    [1, ['1,true']],
    [1, ['1,true']],
  ]);

  await mysql.query('UPDATE live SET paid = 9, at = NOW(6) WHERE id = 1');
  expect(await both()).toEqual([
    [0, ['1,true']],
    [1, ['1,true']],
  ]);
  expect(await night('merge')).toEqual([0, ['1,true']]);

  await mysql.query('UPDATE live SET paid = 0, at = NOW(6)');
  expect(await both()).toEqual([
    [0, ['1,true']],
    [0, ['1,false', '2,false']],
  ]);
  expect([badFiles('append').length, badFiles('merge').length]).toEqual([1, 2]);
});

test('a directory or a mode that cannot be right is refused before any row is read', async () => {
  const at = (dir: string, rows = 'rows') =>
    run({ ...jobFor('refused', 1), destination: { dir: `file://${root}/${rows}` }, badRows: { max: 1, dir } });
  writeFileSync(`${root}/file`, '');
  await Promise.all([
    expect(at(`file://${root}/rows/bad`)).rejects.toThrow(`\`badRows.dir\` is inside file://${root}/rows,`),
    expect(at(`file://${root}/t/bad`, 't/day=1')).rejects.toThrow(`is inside file://${root}/t,`),
    expect(at(`file://${root}-other`, 'a')).rejects.toThrow("`badRows.dir` leads outside this worker's stores"),
    expect(at(`file://${root}/file/bad`, 'b')).rejects.toThrow('no directory that this user can write'),
  ]);
  const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['id'], deleteMissing: true };
  expect(() => parseImportJob(jobFor('', 1, { incremental }))).toThrow(/badRows.max.*incremental.deleteMissing/);
  expect(() => parseImportJob(jobFor('', 1, { incremental: { mode: 'log' } }))).toThrow(/badRows.max.*mode: log/);
});

test('only the attempt that won counts, and the next run publishes the file of a run that died after its commit', async () => {
  const { signal } = new AbortController();
  const access = new ConfiguredAccess(config());
  const destination = { dir: `file://${root}/died/rows`, ifExists: 'replace' };
  const job = parseImportJob(jobFor('died', 10, { destination, parallelism: 1 }));
  async function stage(runId: string) {
    const owner = { namespace: 'default', workflowId: 'died', runId };
    const claimed = { job, owner, claim: await claimDirectory(access, { job, owner }, signal) };
    const found = await probe(access, job, signal, claimed.claim);
    const { firstPage } = await findBoundaries(access, claimed, found, signal);
    const split = { ...splitOf(found), number: 0, condition: firstPage.conditions[0] };
    const attempts = await Promise.all([1, 2].map(() => copySplit(access, writeSplitFile, claimed, split, signal)));
    const publication = { ...found, lastPage: { ...firstPage, files: [attempts[1]] } };
    return { claimed, publish: () => publishImport(access, claimed, publication, signal) };
  }

  const first = await stage('first');
  const { makeDirectory } = LocalStore.prototype;
  const spy = vi.spyOn(LocalStore.prototype, 'makeDirectory').mockImplementation(function (this: LocalStore, path) {
    return path.endsWith('/bad') ? Promise.reject(new Error('killed')) : makeDirectory.call(this, path);
  });
  await expect(first.publish()).rejects.toThrow('killed');
  spy.mockRestore();
  expect([existsSync(`${root}/died/rows/_SUCCESS`), badFiles('died')]).toEqual([true, []]);

  // This one is cancelled once its rows are staged.
  const { claimed } = await stage('second');
  await abortImport(access, claimed, claimed.claim, signal);
  expect(badFiles('died')).toEqual([expect.stringContaining('-first.jsonl')]);
  expect(badRowsOf({ badRowsFile: `${root}/died/bad/${badFiles('died')[0]}` })).toHaveLength(10);
});

test.each([false, true])('each of all tables has its own limit and file, with consistent: %s', async (consistent) => {
  const job = jobFor(`all-${consistent}`, 10, { source: { database: 'mysql', tables: ['item', 'clean'], consistent } });
  const result = await worker.run('ImportAllWorkflow', job);
  expect(result).toMatchObject({ rows: 991, badRows: 10, tables: [{ rows: 1 }, { rows: 990, badRows: 10 }] });
  expect(badRowsOf((result.tables as object[])[1])).toHaveLength(10);
});

test('the command names the scan, which lists every bad column and writes nothing', async () => {
  const flags = (tool: string, ...more: string[]) => [tool, ...mysql.flags, '--as-parquetfile', ...more];
  const item = ['--table', 'item', '--target-dir', `file://${root}/command/rows`];
  const aside = ['--max-bad-rows', '10', '--bad-rows-dir', `file://${root}/command/bad`];
  const all = ['--tables', 'item,clean', '--warehouse-dir', `file://${root}/command`, '--task-queue', worker.taskQueue];
  const [scan, allowed, ofAll] = await Promise.all([
    decant(flags('import', ...item, '--dry-run', '--scan', '--split-limit', '300')),
    decant(flags('import', ...item, ...aside, '--dry-run', '--scan', '--task-queue', worker.taskQueue)),
    decant(flags('import-all-tables', ...all, '--dry-run', '--scan', '--json')),
  ]);
  expect([scan.code, allowed.code, ofAll.code]).toEqual([1, 0, 1]);
  expect(scan.stdout).toContain('Scan: 1,000 rows read, 10 bad\n  day: 10 rows, such as id=100: "2024-02-30"\n');
  expect(scan.stdout).toMatch(/--map-column-java\.\n {2}paid: 1 row, such as id=500: "2024-00-00"/);
  expect(allowed.stdout).toContain('The run would set these rows aside.');
  expect(JSON.parse(ofAll.stdout).scan).toMatchObject({
    rows: 1001,
    findings: [{ table: 'item', column: 'day', count: 10, flag: '--map-column-java' }, { column: 'paid' }],
  });
  expect(existsSync(`${root}/command`)).toBe(false);

  const failed = await decant(flags('import', ...item, '--task-queue', worker.taskQueue));
  expect(failed.stderr).toContain('--dry-run --scan lists every such column, and --max-bad-rows sets such rows aside.');
  const loaded = await decant(flags('import', ...item, ...aside));
  expect(loaded.stderr).toContain(`Bad rows set aside: 10, in file://${root}/command/bad/item-`);
  const verified = await decant(flags('verify', ...item, ...aside, '--json'));
  expect(JSON.parse(verified.stdout)).toMatchObject({ matches: true, badRows: 10, source: { rows: 990 } });
});
