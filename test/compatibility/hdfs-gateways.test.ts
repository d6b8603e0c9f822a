import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { request as secureRequest } from 'node:https';
import type { AddressInfo } from 'node:net';
import { afterEach, describe, type TestContext, test, vi } from 'vitest';
import { resolveLocation } from '../../stores/location';
import { moveWithoutNesting } from '../../stores/webhdfs/httpfs';
import { WebHdfsStore } from '../../stores/webhdfs/webhdfs-store';
import { decant, tempDir } from '../support/decant';
import { administerHdfs, freshHdfsDir, listHdfs, readHdfs, removeHdfs, WEBHDFS } from '../support/hdfs';
import { historyOf } from '../support/history';
import { required, TEMPORAL_ADDRESS } from '../support/services';
import { checkTransfers, FRAGILE_NAME, hdfsScene } from './hdfs-transfers';

const [KNOX_URL, HTTPFS_URL] = [required('KNOX_URL'), required('HTTPFS_URL')];
const PASSWORD = 'sesame-4711';
const KNOX = { DECANT_KNOX_URL: KNOX_URL, DECANT_KNOX_PASSWORD: PASSWORD, HADOOP_USER_NAME: 'etl' };
const KNOX_FS = `swebhdfs://${new URL(KNOX_URL).host}`;

const open = (url: string) => new WebHdfsStore(resolveLocation(url, {}), {});
afterEach(() => void vi.unstubAllEnvs());

async function openDir(t: TestContext) {
  const dir = await freshHdfsDir();
  t.onTestFinished(() => removeHdfs(dir));
  await administerHdfs('PUT', dir, { op: 'SETPERMISSION', permission: '777' });
  return dir;
}

/** Passes each request on to `origin`, with `extra` added to its query. Gives its own host and port. */
async function startRelay(t: TestContext, origin: string, extra = '') {
  const ca = readFileSync(required('NODE_EXTRA_CA_CERTS'));
  const server = createServer((incoming, response) => {
    const { host: _, ...headers } = incoming.headers;
    const options = { method: incoming.method, path: incoming.url + extra, headers, ca, agent: false };
    const onward = (origin.startsWith('https:') ? secureRequest : request)(origin, options, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode as number, reply.headers)),
    );
    incoming.pipe(onward.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describe('Knox', () => {
  test('carries every transfer to the file system behind it', { timeout: 600_000 }, (t) => {
    // The configuration gives an address that cannot be used, so that only Knox leads there.
    const HADOOP_CONF_DIR = tempDir(t);
    const property = '<name>dfs.namenode.rpc-address.prod</name><value>no address</value>';
    writeFileSync(
      `${HADOOP_CONF_DIR}/hdfs-site.xml`,
      `<configuration><property>${property}</property></configuration>`,
    );
    return checkTransfers(t, 'hdfs://prod', { ...KNOX, DECANT_KNOX_FS: 'hdfs://prod:8020', HADOOP_CONF_DIR });
  });

  test.for([
    [PASSWORD, 0, /Retrieved 3 records/],
    ['wrong-4711', 1, /does not accept the login.*DECANT_KNOX_PASSWORD/],
  ] as const)('keeps the password %s out of the history and the output', async ([password, exit, said], t) => {
    const { db, login, url } = await hdfsScene(t, KNOX_FS);
    const flags = ['--table', 'item', '--target-dir', url('out'), '--verbose', '--workflow-id', db.name];
    const env = { ...KNOX, DECANT_KNOX_PASSWORD: password, TEMPORAL_ADDRESS };
    const { code, stdout, stderr } = await decant(['import', ...login, ...flags], env);
    t.expect([code, stdout + stderr]).toEqual([exit, t.expect.stringMatching(said)]);
    const everything = stdout + stderr + (await historyOf(db.name));
    for (const secret of [password, btoa(`etl:${password}`)]) t.expect(everything).not.toContain(secret);
  });

  test('is reached through a load balancer that its redirects do not name', async (t) => {
    const [dir, balancer] = [await openDir(t), await startRelay(t, new URL(KNOX_URL).origin)];
    const env = { ...KNOX, DECANT_KNOX_URL: `http://${balancer}/gateway/default/webhdfs/v1/` };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    await open(`webhdfs://${balancer}`).write(`${dir}/f`, [Buffer.from('sent')]);
    t.expect(String(await readHdfs(`${dir}/f`))).toBe('sent');
  });

  test('leaves other file systems alone, and refuses addresses that mislead', async (t) => {
    const dir = await openDir(t);
    for (const [name, value] of Object.entries(KNOX)) vi.stubEnv(name, value);
    vi.stubEnv('DECANT_KNOX_PASSWORD', 'wrong');
    t.expect(await open(`webhdfs://${WEBHDFS.host}:${WEBHDFS.port}`).list(dir)).toEqual([]);
    t.expect(() => open(`${KNOX_FS}/gateway/default/webhdfs/v1/ods`)).toThrow('Leave /gateway/default/webhdfs/v1 out');
    vi.stubEnv('DECANT_KNOX_URL', KNOX_URL.replace('//', `//etl:${PASSWORD}@`));
    t.expect(() => open(KNOX_FS)).toThrow(/^DECANT_KNOX_URL must look like(?!.*sesame)/);
  });

  // Knox adds doAs only before a cluster with Kerberos. Any parameter with a capital letter has the same effect.
  test('renames exactly, though a parameter of its own makes the NameNode decode the query twice', async (t) => {
    const dir = await openDir(t);
    const store = open(`webhdfs://${await startRelay(t, `http://${WEBHDFS.host}:${WEBHDFS.port}`, '&asKnox=1')}`);
    await store.makeDirectory(`${dir}/a`);
    t.expect(await store.move(`${dir}/a`, `${dir}/%41${FRAGILE_NAME}`)).toBe('moved');
    t.expect(await listHdfs(dir)).toEqual([`%41${FRAGILE_NAME}`]);
  });
});

describe('the HttpFS of Hadoop 3.1', () => {
  test('carries every transfer', (t) => checkTransfers(t, HTTPFS_URL));

  test('tells where a user may write, and leaves nothing there', async (t) => {
    const dir = await openDir(t);
    vi.stubEnv('HADOOP_USER_NAME', 'stranger');
    t.expect([await open(HTTPFS_URL).canWrite(dir), await listHdfs(dir)]).toEqual([true, []]);
    await administerHdfs('PUT', dir, { op: 'SETPERMISSION', permission: '755' });
    t.expect(await open(HTTPFS_URL).canWrite(dir)).toBe(false);
  });

  test('tells a rename that nested from one of a directory that holds its own name', async (t) => {
    const [dir, store] = [await openDir(t), open(HTTPFS_URL)];
    await store.makeDirectory(`${dir}/d/d`);
    // biome-ignore lint/complexity/useLiteralKeys: the method is private
    const real = (await store['gateway']()) ?? t.expect.fail('HttpFS was not recognised');
    const rename = (from: string, to: string) => store.makeDirectory(`${dir}/rival`).then(() => real.rename(from, to));
    t.expect(await moveWithoutNesting({ ...real, rename }, `${dir}/d`, `${dir}/rival`, 'move')).toBe('taken');
    t.expect(await store.move(`${dir}/d`, `${dir}/free`)).toBe('moved');
    t.expect([await listHdfs(`${dir}/rival`), await listHdfs(`${dir}/free`)]).toEqual([[], ['d']]);
  });
});
