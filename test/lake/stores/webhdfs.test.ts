import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { resolveLocation } from '../../../stores/location';
import { WebHdfsStore } from '../../../stores/webhdfs/webhdfs-store';
import { administerHdfs, freshHdfsDir, listHdfs, removeHdfs, WEBHDFS } from '../../support/hdfs';
import { HDFS_URL } from '../../support/services';
import { endlessSource, failureOf, MIB } from './sources';

const address = `${WEBHDFS.host}:${WEBHDFS.port}`;
const open = (url = `webhdfs://${address}`) => new WebHdfsStore(resolveLocation(url, {}), {});
const setMode = (path: string, permission: string) => administerHdfs('PUT', path, { op: 'SETPERMISSION', permission });

let dir: string;
beforeEach(async () => {
  dir = await freshHdfsDir();
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await removeHdfs(dir);
});

/** Holds the thread, as an encoder does, so that a refusal arrives while nothing is listening. */
function busySource() {
  return endlessSource(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30));
}

test('writes as HADOOP_USER_NAME, with the chosen replication and block size', async () => {
  await setMode(dir, '777');
  vi.stubEnv('HADOOP_USER_NAME', 'etl');
  await open().write(`${dir}/f`, [Buffer.from('x')], { replication: 2, blockSize: 2 * MIB });
  const { FileStatus } = JSON.parse(await administerHdfs('GET', `${dir}/f`, { op: 'GETFILESTATUS' }));
  expect(FileStatus).toMatchObject({ owner: 'etl', replication: 2, blockSize: 2 * MIB });
});

test('a closed directory is AccessDenied, in one line, while the source is still producing', async () => {
  await open().makeDirectory(`${dir}/d`);
  vi.stubEnv('HADOOP_USER_NAME', 'stranger');
  const store = open();
  expect([await store.canWrite(dir), await store.canMove(`${dir}/d`)]).toEqual([false, false]);
  const errors = [
    await failureOf(store.write(`${dir}/f`, busySource().chunks)),
    await failureOf(store.write(`${dir}/f`, endlessSource().chunks)),
    await failureOf(store.makeDirectory(`${dir}/e`)),
    await failureOf(store.move(`${dir}/d`, `${dir}/e`)),
    await failureOf(store.remove(`${dir}/d`)),
  ];
  for (const error of errors) {
    expect(error).toMatchObject({ code: 'AccessDenied', message: expect.stringMatching(/^Cannot .*user=stranger.*$/) });
  }
  expect(await listHdfs(dir)).toEqual(['d']);
});

test('a path that may not be looked at is not taken for missing', async () => {
  await setMode(dir, '700');
  vi.stubEnv('HADOOP_USER_NAME', 'stranger');
  await expect(open().stat(`${dir}/f`)).rejects.toMatchObject({ code: 'AccessDenied' });
  await expect(open().list(dir)).rejects.toMatchObject({ code: 'AccessDenied' });
});

test("cannot move another's directory under a sticky bit, nor one that takes snapshots", async () => {
  const inner = `${dir}/d`;
  await open().makeDirectory(inner);
  await Promise.all([setMode(dir, '777'), setMode(inner, '777')]);
  vi.stubEnv('HADOOP_USER_NAME', 'stranger');
  expect(await open().canMove(inner)).toBe(true);
  await setMode(dir, '1777');
  expect(await open().canMove(inner)).toBe(false);
  await setMode(dir, '777');
  await administerHdfs('PUT', inner, { op: 'ALLOWSNAPSHOT' });
  expect(await open().canMove(inner)).toBe(false);
});

test('a space quota is DiskFull, at the start of a file or midway', async () => {
  await administerHdfs('PUT', dir, { op: 'SETQUOTA', storagespacequota: String(3 * MIB) });
  const source = busySource();
  await expect(open().write(`${dir}/a`, [Buffer.from('x')])).rejects.toMatchObject({ code: 'DiskFull' });
  await expect(open().write(`${dir}/b`, source.chunks, { blockSize: MIB })).rejects.toMatchObject({ code: 'DiskFull' });
  expect(source.released).toBe(true);
});

test('a name quota is DiskFull', async () => {
  await administerHdfs('PUT', dir, { op: 'SETQUOTA', namespacequota: '1' });
  await expect(open().makeDirectory(`${dir}/d`)).rejects.toMatchObject({ code: 'DiskFull' });
});

test('knows roots and homes', async () => {
  const paths = ['/', '/user', '/user/x', '/user/x/item', '/users'];
  expect(await Promise.all(paths.map((path) => open().isRootOrHome(path)))).toEqual([true, true, true, false, false]);
});

test.each([HDFS_URL.replace('hdfs:', 'webhdfs:'), `swebhdfs://${address}`])(
  'the wrong port in %s fails for good',
  async (url) => {
    await expect(open(url).stat(dir)).rejects.toMatchObject({
      code: 'Refused',
      message: expect.stringContaining('port'),
    });
  },
);
