import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { numbers, range, useSource } from '../database/mysql/import/source';
import { tempDir } from '../support/decant';
import { administerHdfs, freshHdfsDir, listHdfs, readHdfs, removeHdfs } from '../support/hdfs';
import { HDFS_URL } from '../support/services';
import { startWorker, type TestWorker } from '../support/worker';

const db = useSource();
let worker: TestWorker;

beforeAll(async () => {
  await db.query(`CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9));
    INSERT INTO t SELECT n, NULLIF(CONCAT('it''s', n), 'it''s3') FROM ${numbers(300)}`);
  worker = await startWorker({
    databases: { shop: { url: db.url, username: 'root' } },
    stores: ['file:///', `${HDFS_URL}/`],
  });
});
afterAll(() => worker.stop());

const lines = (from: number, to: number) =>
  range(from, to)
    .map((id) => `${id},${id === 3 ? 'null' : `it's${id}`}\n`)
    .join('');

function run(dir: string, { source = {}, destination = {}, ...rest }: Record<string, unknown> = {}) {
  return worker.run('ImportWorkflow', {
    source: { database: 'shop', table: 't', ...(source as object) },
    destination: { dir, ...(destination as object) },
    parallelism: 2,
    ...rest,
  });
}

const local = {
  name: 'the local disk',
  url: 'file://',
  fresh: async () => tempDir(),
  list: async (dir: string) => readdirSync(dir).sort(),
  read: async (path: string) => readFileSync(path),
};

const hdfs = {
  name: 'HDFS',
  url: HDFS_URL,
  async fresh() {
    const dir = await freshHdfsDir();
    onTestFinished(() => removeHdfs(dir));
    return dir;
  },
  list: listHdfs,
  read: readHdfs,
};

async function contentOf(store: typeof hdfs, dir: string) {
  const parts = (await store.list(dir)).filter((name) => name.startsWith('part-'));
  const files = await Promise.all(parts.map((name) => store.read(`${dir}/${name}`)));
  return files.map((file, i) => (parts[i]?.endsWith('.gz') ? gunzipSync(file) : file)).join('');
}

describe.each([local, hdfs])('on $name', (store) => {
  test('a directory is made, refused, added to and replaced', async () => {
    const dir = `${await store.fresh()}/new parent/dt=50%+東 #?&'"`;
    const url = store.url + dir;

    expect(await run(url)).toMatchObject({ dir: url, rows: 300, bytes: lines(0, 299).length, files: 2, altered: {} });
    expect(await store.list(dir)).toEqual(['_SUCCESS', 'part-m-00000', 'part-m-00001']);

    await expect(run(url)).rejects.toMatchObject({ type: 'DestinationExists' });
    const failing = { destination: { ifExists: 'replace' }, columnTypes: { name: 'int32' } };
    await expect(run(url, failing)).rejects.toThrow(/^Row id=\d+, column name/);
    expect(await contentOf(store, dir)).toBe(lines(0, 299));

    const few = { source: { where: 'id < 10' } };
    await run(url, { ...few, destination: { ifExists: 'append' }, format: { compression: 'gzip' } });
    expect((await store.list(dir)).slice(3)).toEqual(['part-m-00002.gz', 'part-m-00003.gz']);
    expect(await contentOf(store, dir)).toBe(lines(0, 299) + lines(0, 9));

    await run(url, { ...few, destination: { ifExists: 'replace' }, parallelism: 1 });
    expect(await store.list(dir)).toEqual(['_SUCCESS', 'part-m-00000']);
    expect(await contentOf(store, dir)).toBe(lines(0, 9));
  });

  test('no rows give one empty file', async () => {
    const dir = `${await store.fresh()}/out`;
    expect(await run(store.url + dir, { source: { where: 'FALSE' } })).toMatchObject({ rows: 0, files: 1 });
    expect(await store.read(`${dir}/part-m-00000`)).toHaveLength(0);
  });
});

test("appended files are numbered after a map's and a reducer's alike", async () => {
  const dir = `${tempDir()}/out`;
  mkdirSync(dir);
  for (const name of ['part-m-00000', 'part-r-00006']) writeFileSync(`${dir}/${name}`, '');
  await run(`file://${dir}`, { destination: { ifExists: 'append' }, format: { compression: 'gzip' } });
  expect(await local.list(dir)).toEqual([
    '_SUCCESS',
    'part-m-00000',
    'part-m-00007.gz',
    'part-m-00008.gz',
    'part-r-00006',
  ]);
});

test('a root or home directory is not replaced, under any name', async () => {
  const home = tempDir();
  vi.stubEnv('HOME', home);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(homedir()).toBe(home);
  const link = `${tempDir()}/link`;
  symlinkSync(home, link);
  // A preview changes nothing, whatever becomes of the check.
  for (const dir of ['file:///', `file://${home}/`, `file://${link}`, `${HDFS_URL}/`, `${HDFS_URL}/user/etl`]) {
    const job = { source: { database: 'shop', table: 't' }, destination: { dir, ifExists: 'replace' } };
    await expect(worker.run('PreviewImportWorkflow', job), dir).rejects.toThrow('root or home directory');
  }
});

test('under a closed parent the journal goes inside, and a closed target is refused', async () => {
  const parent = await hdfs.fresh();
  const dir = `${parent}/mine`;
  await administerHdfs('PUT', dir, { op: 'MKDIRS' });
  await administerHdfs('PUT', dir, { op: 'SETOWNER', owner: 'etl' });
  vi.stubEnv('HADOOP_USER_NAME', 'etl');
  onTestFinished(() => void vi.unstubAllEnvs());
  // Its threads take the user's name when they start.
  const etl = await startWorker({ databases: { shop: { url: db.url, username: 'root' } }, stores: [`${HDFS_URL}/`] });
  onTestFinished(() => etl.stop());
  const replace = (path: string, parallelism: number) =>
    etl.run('ImportWorkflow', {
      source: { database: 'shop', table: 't' },
      destination: { dir: HDFS_URL + path, ifExists: 'replace' },
      parallelism,
    });

  await replace(dir, 2);
  await replace(dir, 1);
  expect(await listHdfs(dir)).toEqual(['.decant', '_SUCCESS', 'part-m-00000']);
  expect(await contentOf(hdfs, dir)).toBe(lines(0, 299));
  await expect(replace(`${parent}/other`, 1)).rejects.toMatchObject({ type: 'AccessDenied' });
  expect(await listHdfs(parent)).toEqual(['mine']);
});

test('more splits than one page holds', async () => {
  const dir = `${tempDir()}/out`;
  const job = { parallelism: 10, split: { filesPerConnection: 26 } };
  expect(await run(`file://${dir}`, job)).toMatchObject({ rows: 300, files: 260 });
  expect(await contentOf(local, dir)).toBe(lines(0, 299));
});
