import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { WebHdfsStore } from '../../../stores/webhdfs/webhdfs-store';
import { freshHdfsDir, listHdfs, readHdfs, removeHdfs, WEBHDFS } from '../../support/hdfs';
import { startProxy, type TcpProxy } from '../../support/tcp-proxy';
import { endlessSource, failureOf, MIB, pausedSource } from './sources';

/** For the tests of silence alone, since a busy server can be as slow. */
const SILENCE_MS = 5000;
const unavailable = { code: 'Unavailable' };

interface Reply {
  status: number;
  body?: string;
  location?: string;
}

/** Decides a NameNode's reply. `real` passes the request on to HDFS. No reply hangs up. */
type Tamper = (op: string | null, real: () => Promise<Reply>) => Reply | undefined | Promise<Reply | undefined>;

let dir: string;
beforeEach(async () => {
  dir = await freshHdfsDir();
});
afterEach(() => removeHdfs(dir));

async function startNameNode(tamper: Tamper) {
  async function handle({ method, url = '' }: IncomingMessage, response: ServerResponse) {
    const reply = await tamper(new URLSearchParams(url.split('?')[1]).get('op'), async () => {
      const [real] = await once(request({ ...WEBHDFS, method, path: url }).end(), 'response');
      return { status: real.statusCode, location: real.headers.location, body: await text(real) };
    });
    if (reply) response.writeHead(reply.status, { location: reply.location ?? '' }).end(reply.body);
    else response.destroy();
  }
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

function storeAt(ports: number[], silenceMs?: number) {
  const addresses = ports.map((port, id) => [`dfs.namenode.http-address.ha.${id}`, `127.0.0.1:${port}`]);
  const hadoop = { 'dfs.ha.namenodes.ha': [...ports.keys()].join(), ...Object.fromEntries(addresses) };
  return new WebHdfsStore({ scheme: 'hdfs', authority: 'ha', path: '/' }, hadoop, { silenceMs });
}

/** A store that reaches the DataNode through a proxy. */
async function proxiedDataNode(fault: 'cut' | 'silence') {
  let proxy: TcpProxy | undefined;
  onTestFinished(() => proxy?.close());
  const port = await startNameNode(async (_, real) => {
    const reply = await real();
    if (!reply.location) return reply;
    const url = new URL(reply.location);
    proxy ??= await startProxy(WEBHDFS.host, Number(url.port));
    url.host = `127.0.0.1:${proxy.port}`;
    return { ...reply, location: url.href };
  });
  return { store: storeAt([port], fault === 'silence' ? SILENCE_MS : undefined), fail: () => proxy?.[fault]() };
}

function refusal(exception: string, message: string): Reply {
  return {
    status: 403,
    body: JSON.stringify({ RemoteException: { exception, message: `${message}\n\tat org.apache.X` } }),
  };
}

const standby = () => refusal('StandbyException', 'Operation category READ is not supported in state standby');
const appears = (name: string) => expect.poll(() => listHdfs(dir), { timeout: 30_000 }).toContain(name);

test.each(['cut', 'silence'] as const)(
  '%s during an upload: Unavailable, with the source held back and released',
  async (fault) => {
    const { store, fail } = await proxiedDataNode(fault);
    const source = endlessSource((produced) => produced === 3 && fail());
    await expect(store.write(`${dir}/a`, source.chunks)).rejects.toMatchObject(unavailable);
    expect(source.produced).toBeLessThan(64);
    await expect.poll(() => source.released).toBe(true);
    await store.write(`${dir}/b`, [Buffer.from('again')]);
    expect(String(await readHdfs(`${dir}/b`))).toBe('again');
  },
);

test.each(['cut', 'silence'] as const)("%s before an upload's last bytes: Unavailable", async (fault) => {
  const { store, fail } = await proxiedDataNode(fault);
  const source = pausedSource();
  const failure = failureOf(store.write(`${dir}/f`, source.chunks));
  await appears('f');
  fail();
  // A cut has to be noticed while the source is still idle.
  if (fault === 'silence') source.resume();
  expect(await failure).toMatchObject(unavailable);
});

test.each(['cut', 'silence'] as const)('%s during a read: Unavailable', async (fault) => {
  const { store, fail } = await proxiedDataNode(fault);
  await storeAt([WEBHDFS.port]).write(`${dir}/f`, [Buffer.alloc(48 * MIB)]);
  const reader = store.read(`${dir}/f`);
  await reader[Symbol.asyncIterator]().next();
  fail();
  await expect(buffer(reader)).rejects.toMatchObject(unavailable);
});

test('an idle source and a slow reader are not a silent link', async () => {
  const store = storeAt([WEBHDFS.port], SILENCE_MS);
  await storeAt([WEBHDFS.port]).write(`${dir}/big`, [Buffer.alloc(8 * MIB)]);
  const reader = store.read(`${dir}/big`);
  const first = await reader[Symbol.asyncIterator]().next();
  const source = pausedSource();
  await Promise.all([store.write(`${dir}/f`, source.chunks), sleep(1.5 * SILENCE_MS).then(source.resume)]);
  expect(String(await readHdfs(`${dir}/f`))).toBe('before after');
  expect(first.value.length + (await buffer(reader)).length).toBe(8 * MIB);
});

test('a silent NameNode is Unavailable', async () => {
  const proxy: TcpProxy = await startProxy('127.0.0.1', await startNameNode(() => void proxy.silence()));
  onTestFinished(proxy.close);
  await expect(storeAt([proxy.port], SILENCE_MS).stat(dir)).rejects.toMatchObject({
    ...unavailable,
    message: expect.stringContaining('no answer'),
  });
});

test('a rename whose reply is lost is Unavailable, and is not sent again', async () => {
  const lossy = await startNameNode(async (op, real) => real().then((reply) => (op === 'RENAME' ? undefined : reply)));
  const store = storeAt([lossy, WEBHDFS.port]);
  await expect(store.createExclusive(`${dir}/r`, Buffer.from('x'))).rejects.toMatchObject(unavailable);
  expect(await listHdfs(dir)).toEqual(['r']);
});

test('passes NameNodes that are down or standing by, and follows a failover', async () => {
  let active = 'second';
  const member = (name: string) => startNameNode((_, real) => (active === name ? real() : standby()));
  const store = storeAt([await startNameNode(() => undefined), await member('first'), await member('second')]);
  await store.write(`${dir}/a`, [Buffer.from('x')]);
  active = 'first';
  expect(await store.move(`${dir}/a`, `${dir}/b`)).toBe('moved');
  active = 'neither';
  await expect(store.stat(dir)).rejects.toMatchObject(unavailable);
  expect(await listHdfs(dir)).toEqual(['b']);
});

test('a length that differs from the bytes moved fails a write and a read', async () => {
  const port = await startNameNode(async (_, real) => {
    const reply = await real();
    return { ...reply, body: reply.body?.replace('"length":4', '"length":5') };
  });
  await expect(storeAt([port]).write(`${dir}/f`, [Buffer.from('four')])).rejects.toThrow('kept 5 of 4 bytes');
  await expect(buffer(storeAt([port]).read(`${dir}/f`))).rejects.toThrow('4 of 5 bytes arrived');
});

const noTaker = (running: number, excluded: number) =>
  refusal(
    'IOException',
    `File /f could only be written to 0 of the 1 minReplication nodes. There are ${running} datanode(s) running and ${excluded} node(s) are excluded in this operation.`,
  );

test.each([
  ['a rename answered false', { status: 200, body: '{"boolean":false}' }, 'Refused'],
  ['a rename that may have nested', { status: 200, body: '{"boolean":true}' }, 'Refused'],
  ['a login page', { status: 302, location: '/login' }, 'Refused'],
  ["a gateway's 404", { status: 404, body: '<html>' }, 'Refused'],
  ["a gateway's 503", { status: 503 }, 'Unavailable'],
  ['a demand for a login', { status: 401 }, 'AccessDenied'],
  ['safe mode', refusal('SafeModeException', 'Name node is in safe mode.'), 'Unavailable'],
  [
    'a token that is not known yet',
    refusal('SecurityException', 'Failed: SecretManager$InvalidToken: x'),
    'Unavailable',
  ],
  ['full DataNodes', noTaker(3, 0), 'DiskFull'],
  ['unreachable DataNodes', noTaker(3, 3), 'Unavailable'],
  ['no DataNodes', noTaker(0, 0), 'Unavailable'],
])('%s fails each operation, in one line', async (_, reply, code) => {
  const store = storeAt([await startNameNode(() => reply)]);
  const calls = [store.move(`${dir}/a`, `${dir}/b`), store.stat(dir), store.list(dir), store.write(`${dir}/f`, [])];
  for (const error of await Promise.all(calls.map(failureOf))) {
    expect(error).toMatchObject({ code, message: expect.stringMatching(/^Cannot .*\.$/) });
  }
});
