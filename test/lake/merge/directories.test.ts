import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { linesIn } from '../../database/mysql/incremental/loads';
import { freshDisk } from '../../faults/support/disks';
import { endOf, freshQueue, progressWhen } from '../../faults/support/runs';
import { decant, tempDir } from '../../support/decant';
import { createTestDatabase } from '../../support/mysql';
import { HDFS_URL } from '../../support/services';
import { startWorker, type TestWorker } from '../../support/worker';

let worker: TestWorker;
beforeAll(async () => {
  worker = await startWorker({ stores: [`file://${tmpdir()}`, `${HDFS_URL}/tmp`] });
});
afterAll(() => worker.stop());

/** The name of the older directory starts with that of the newer, which makes Sqoop take both for new. */
function scene(files: Record<string, string | Buffer>) {
  const root = tempDir();
  for (const [path, content] of Object.entries({ 't/_SUCCESS': '', 't_old/_SUCCESS': '', ...files })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  const job = (source: object = {}, rest: object = {}) => ({
    source: { newer: `file://${root}/t`, older: `file://${root}/t_old`, key: ['id'], columns: ['id', 'v'], ...source },
    destination: { dir: `file://${root}/out` },
    ...rest,
  });
  return {
    root,
    job,
    out: `${root}/out`,
    merge: (...changes: object[]) => worker.run('MergeWorkflow', job(...changes)),
  };
}

test('the last new row for a key wins, and old duplicates stay unless their key has a new row', async () => {
  const { merge, out } = scene({
    't_old/part-m-00000': '\uFEFF1,old\r\n2,twin\r\n\r\n1,old\r\n2,twin',
    't_old/part-m-00001.gz': gzipSync('3,old\n4,old\n'),
    't/part-m-00000': '\uFEFF5,first\n1,new\n"3",new\n',
    't/part-m-00001': '5,last',
  });
  expect(await merge()).toMatchObject({ rows: 6, replaced: 3, files: 1 });
  expect(readdirSync(out)).toEqual(['_SUCCESS', 'part-r-00000']);
  expect(readFileSync(`${out}/part-r-00000`, 'utf8')).toBe('2,twin\r\n2,twin\n4,old\n1,new\n"3",new\n5,last\n');
});

test.each([
  ['no names', {}, { columns: undefined }, {}, 'give the names in `source.columns`'],
  ['a missing directory', {}, { newer: `file://${tmpdir()}/decant-absent` }, {}, 'There is no directory'],
  ['a partition', { 't_old/day=1/part-0': '1,a\n' }, {}, {}, 'holds the directory day=1'],
  ['a broken record', { 't_old/a': '1,a\n2,b,c\n' }, {}, {}, /a, line 2: the record has 3 fields.*holds a comma\.$/],
  ['a file with no key', { 't_old/a': '1\n' }, { key: ['v'] }, {}, 't_old/a has no column v'],
  [
    'a NULL key',
    { 't_old/a': '1,a\n\\N,b\n' },
    {},
    { format: { nullOther: '\\N' } },
    'line 2, column id: the merge key is NULL',
  ],
])('%s stops the merge, and leaves no directory', async (_, files, source, rest, message) => {
  const { merge, out } = scene({ 't/part-0': '1,new\n', ...files });
  await expect(merge(source, rest)).rejects.toThrow(message);
  expect(existsSync(out)).toBe(false);
});

test('the target may be the older directory, and may not hold either', async () => {
  const { merge, root } = scene({ 't/a': '1,new\n', 't_old/a': '1,old\n2,old\n' });
  const into = (dir: string, ifExists?: string) => merge({}, { destination: { dir: `file://${dir}`, ifExists } });
  await expect(into(root, 'replace')).rejects.toThrow('lies inside the other');
  await expect(into(`${root}/t_old`)).rejects.toThrow('already exists');
  await into(`${root}/t_old`, 'replace');
  expect(linesIn(`${root}/t_old`)).toEqual(['1,new', '2,old']);
});

test("Parquet from another writer is merged by value, whatever the key's width", async () => {
  const { merge, root, out } = scene({});
  const duck = await (await DuckDBInstance.create()).connect();
  const rows = (type: string, v: string, range: string) =>
    `(SELECT range::${type} AS id, '${v}' AS v, TIMESTAMPTZ '2024-11-03 06:10:00.123456Z' AS at FROM range(${range}))`;
  await duck.run(`COPY ${rows('INT', 'old', '5000')} TO '${root}/t_old/a' (FORMAT parquet, ROW_GROUP_SIZE 2048);
    COPY ${rows('BIGINT', 'new', '0, 6000, 1000')} TO '${root}/t/a' (FORMAT parquet)`);
  await merge({ columns: undefined });
  const found = await duck.runAndReadAll(`SELECT v, count(*)::INT, count(DISTINCT id)::INT, sum(id % 1000 = 0)::INT,
    max(epoch_us("at"))::TEXT FROM read_parquet('${out}/*.parquet', union_by_name = true) GROUP BY v ORDER BY v`);
  expect(found.getRowsJS()).toEqual([
    ['new', 6, 6, 6, '1730614200123456'],
    ['old', 4995, 4995, 0, '1730614200123456'],
  ]);
});

test("Sqoop's milliseconds are not merged with dates", async () => {
  const { merge, root, out } = scene({});
  const duck = await (await DuckDBInstance.create()).connect();
  await duck.run(`COPY (SELECT 1 AS id, 86400000::BIGINT AS v) TO '${root}/t_old/a.parquet';
    COPY (SELECT 2 AS id, DATE '2024-03-01' AS v) TO '${root}/t/a.parquet'`);
  await expect(merge({ columns: undefined })).rejects.toThrow(/v is stored as integer in .* and as date in/);
  expect(existsSync(out)).toBe(false);
});

test('on HDFS', async (t) => {
  const disk = await freshDisk(t, 'hdfs');
  await disk.put('old/part-m-00000', '1,old\n2,old\n');
  await disk.put('new/part-m-00000', '2,new\n');
  const source = { newer: `${disk.url}/new`, older: `${disk.url}/old`, key: ['id'], columns: ['id', 'v'] };
  await worker.run('MergeWorkflow', { source, destination: { dir: `${disk.url}/out` } });
  expect(await disk.files('out')).toEqual({ _SUCCESS: '', 'part-r-00000': '1,old\n2,new\n' });
});

test('a merge that is paused and then cancelled publishes nothing, and leaves nothing staged', async (t) => {
  const { job, root, out } = scene({ 't/a': '1,new\n', 't_old/a': '1,old\n' });
  const queue = freshQueue(t, { stores: [`file://${root}`] });
  const host = queue.serveInProcessOfItsOwn(/^before decantMergeDirectories$/);
  const run = await queue.start('MergeWorkflow', job());
  await host.frozen();
  await run.signal('pause');
  host.wake();
  await progressWhen(run, ({ paused, phase }) => paused && phase === 'merging');
  await run.signal('cancel');
  expect(await endOf(run)).toBe('CANCELLED');
  expect(existsSync(out)).toBe(false);
  expect(readdirSync(`${root}/.decant/out`).filter((name) => !name.endsWith('.json'))).toEqual([]);
});

test("Sqoop's command line needs no flag for what Decant wrote, and names the flags for what it did not", async (t) => {
  const db = await createTestDatabase();
  t.onTestFinished(() => db.drop());
  await db.query("CREATE TABLE item (v TEXT, id INT PRIMARY KEY); INSERT INTO item VALUES ('a|b', 1), ('old', 2)");
  const root = tempDir();
  const importer = await startWorker({
    databases: { db: { url: db.url, username: 'root' } },
    stores: [`file://${root}`],
  });
  t.onTestFinished(() => importer.stop());
  const load = (dir: string, where: string) =>
    importer.run('ImportWorkflow', {
      source: { database: 'db', table: 'item', where },
      destination: { dir: `file://${root}/${dir}` },
      format: { delimiters: { field: '|', escape: '\\' }, compression: 'gzip' },
      parallelism: 1,
    });
  await load('old', 'TRUE');
  await db.query("UPDATE item SET v = 'new' WHERE id = 2");
  await load('new', 'id = 2');

  const line = ['merge', '-fs', 'local', '--new-data', `${root}/new`, '--onto', `${root}/old`, '--merge-key', 'id'];
  const merge = (...flags: string[]) => decant([...line, '--class-name', 'item', '--jar-file', 'item.jar', ...flags]);
  expect(JSON.parse((await merge('--target-dir', `${root}/out`, '--json')).stdout)).toMatchObject({
    rows: 2,
    replaced: 1,
  });
  expect(String(gunzipSync(readFileSync(`${root}/out/part-r-00000.gz`)))).toBe('a\\|b|1\nnew|2\n');

  for (const dir of ['old', 'new']) writeFileSync(`${root}/${dir}/part-m-00000.gz`, gzipSync('from elsewhere\t1\n'));
  expect(await merge('--target-dir', `${root}/other`, '--dry-run')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(
      /give the names in --columns, and any delimiters, such as --input-fields-terminated-by/,
    ),
  });
});
