import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { type TestContext, test } from 'vitest';
import { WebHdfsStore } from '../../stores/webhdfs/webhdfs-store';
import { decant } from '../support/decant';
import { freshHdfsDir, listHdfs, readHdfs, removeHdfs, WEBHDFS } from '../support/hdfs';
import { HADOOP_CONF_DIR, HDFS_URL } from '../support/services';
import { checkTransfers, FRAGILE_NAME, hdfsScene } from './hdfs-transfers';

/** As for a NameNode whose port is not configured: nothing answers on the first that is tried. */
async function scene(t: TestContext) {
  const dir = await freshHdfsDir();
  t.onTestFinished(() => removeHdfs(dir));
  const deaf = createServer((socket) => socket.destroy());
  await once(deaf.listen(0, '127.0.0.1'), 'listening');
  t.onTestFinished(() => void deaf.close());
  const hadoop = {
    'dfs.ha.namenodes.old': 'a,b',
    'dfs.namenode.http-address.old.a': `127.0.0.1:${(deaf.address() as AddressInfo).port}`,
    'dfs.namenode.http-address.old.b': `${WEBHDFS.host}:${WEBHDFS.port}`,
  };
  return { dir, store: new WebHdfsStore({ scheme: 'hdfs', authority: 'old', path: '/' }, hadoop) };
}

test('imports, appends, loads increments, merges and exports', (t) => checkTransfers(t, HDFS_URL));

test('a file that its writer holds open stops an export', async (t) => {
  const { db, root, login } = await hdfsScene(t, HDFS_URL);
  const store = new WebHdfsStore({ scheme: 'webhdfs', authority: `${WEBHDFS.host}:${WEBHDFS.port}`, path: '/' }, {});
  const rows = new PassThrough();
  rows.write('1,a,null\n');
  const writing = store.write(`${root}/rows.csv`, rows);
  await t.expect.poll(() => listHdfs(root)).toEqual(['rows.csv']);
  const load = () => decant(['export', ...login, '--table', 'copy', '--export-dir', HDFS_URL + root]);
  t.expect(await load()).toMatchObject({ code: 1, stderr: t.expect.stringContaining('still being written') });

  rows.end('2,b,null\n');
  await writing;
  t.expect(await load()).toMatchObject({ code: 0 });
  t.expect(await db.query('SELECT name FROM copy ORDER BY id')).toEqual([{ name: 'a' }, { name: 'b' }]);
});

test('keeps apart names that a second decoding would make alike', async (t) => {
  const { dir, store } = await scene(t);
  const names = ['%2541', '%41', 'A', 'a b', 'a%2Bb', 'a+b', FRAGILE_NAME];
  for (const name of names) await store.write(`${dir}/${name}`, [Buffer.from(name)]);
  t.expect(await listHdfs(dir)).toEqual(names);
  for (const name of names) {
    const contents = [await readHdfs(`${dir}/${name}`), await buffer(store.read(`${dir}/${name}`))];
    t.expect(contents.map(String)).toEqual([name, name]);
  }
});

test('a write does not bring back a directory that has gone', async (t) => {
  const { dir, store } = await scene(t);
  await t.expect(store.write(`${dir}/gone/f`, [])).rejects.toMatchObject({ code: 'NotFound' });
  t.expect(await listHdfs(dir)).toEqual([]);
});

test('knows that a directory which takes snapshots cannot be replaced by a rename', async (t) => {
  const { dir, store } = await scene(t);
  await store.makeDirectory(`${dir}/d`);
  t.expect(await store.canMove(`${dir}/d`)).toBe(true);
  // Hadoop 2.7 has no such operation in WebHDFS.
  const admin = ['-cp', `${HADOOP_CONF_DIR}:${HADOOP_CONF_DIR}/../lib/*`, 'org.apache.hadoop.hdfs.tools.DFSAdmin'];
  await promisify(execFile)('java', [
    '-DHADOOP_USER_NAME=hdfs',
    '-XX:TieredStopAtLevel=1',
    ...admin,
    '-allowSnapshot',
    `${dir}/d`,
  ]);
  t.expect(await store.canMove(`${dir}/d`)).toBe(false);
});
