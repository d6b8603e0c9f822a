import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import { type AddressInfo, connect, createServer, type Server } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { describe, expect, type TestContext, test } from 'vitest';
import { withHive } from '../../lake/hive/client/session';
import { parseHiveUrl } from '../../lake/hive/client/url';
import { client } from '../faults/support/runs';
import { tempDir } from '../support/decant';
import { HIVE_URL, required } from '../support/services';
import { KEYTAB, lines } from './cluster';
import { asLines, secureScene } from './scene';

process.env.KRB5CCNAME = 'MEMORY:hive';
process.env.KRB5_CLIENT_KTNAME = KEYTAB;

// The ports are those of SecureHive.java.
const { port } = parseHiveUrl(HIVE_URL, 'url');
const at = (offset: number, rest = '') => `jdbc:hive2://localhost:${port + offset}/default${rest}`;
const KERBEROS = ';principal=hive/_HOST@DECANT.TEST';
const PASSWORD = ';user=ann;password=open sesame';
const DISCOVERY = ';serviceDiscoveryMode=zooKeeper';
const TLS = at(1, `${KERBEROS};ssl=true`);
const HTTP = at(6, `${KERBEROS};transportMode=http;httpPath=cliservice`);
const GATEWAY = at(7, `;ssl=true;transportMode=http;httpPath=gateway/default/hive${PASSWORD}`);
const never = new AbortController().signal;

const ask = (url: string, statement = 'SELECT 1') =>
  withHive(parseHiveUrl(url, 'url'), never, (hive) => hive.run(statement));

async function listen(t: TestContext, server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** Gives `url` with a relay in between, which may change each piece of a reply. */
async function relayed(t: TestContext, url: string, change: (bytes: Buffer) => Buffer) {
  const real = parseHiveUrl(url, 'url').port;
  const relay = createServer((near) => {
    const far = connect(real, '127.0.0.1').on('error', () => near.destroy());
    near.on('error', () => far.destroy()).pipe(far);
    far.on('data', (bytes) => near.write(change(bytes))).on('close', () => near.end());
  });
  return url.replace(`:${real}/`, `:${await listen(t, relay)}/`);
}

describe.concurrent('a session', () => {
  test.for<[string, string]>([
    ['auth-int', at(2, KERBEROS)],
    ['auth-conf', at(3, KERBEROS)],
    ['auth-conf by name', at(3, `${KERBEROS};saslQop=auth-conf`)],
    ['NOSASL', at(4, ';auth=noSasl')],
    ['a password', at(5, PASSWORD)],
    ['HTTP with Kerberos', HTTP],
    ['HTTPS with a password', GATEWAY],
    ['ZooKeeper', at(8, DISCOVERY)],
    ['ZooKeeper over TLS', at(9, `${DISCOVERY};zooKeeperSSLEnable=true`)],
    ...['tls', 'nosasl', 'http', 'all', 'stale'].map((name): [string, string] => [
      `ZooKeeper's /${name}`,
      at(8, `${DISCOVERY};zooKeeperNamespace=${name}`),
    ]),
    ["ZooKeeper's /all by HTTP", at(8, `${DISCOVERY};zooKeeperNamespace=all;transportMode=http`)],
    ["ZooKeeper's /old", at(8, `${DISCOVERY};zooKeeperNamespace=old${KERBEROS}`)],
  ])('carries more than a buffer each way by %s', async ([, url], { expect }) => {
    const text = 'név 😀'.repeat(20_000);
    expect(await ask(url, `SELECT '${text}'`)).toEqual([[text]]);
  });

  test('passes over a host that hangs up, and does not start with it again', async (t) => {
    for (const url of [at(0, KERBEROS), at(8, DISCOVERY), HTTP]) {
      let calls = 0;
      const dead = await listen(
        t,
        createServer((socket) => socket.destroy(void calls++)),
      );
      const both = (await relayed(t, url, (bytes) => bytes)).replace('//', `//localhost:${dead},`);
      t.expect([await ask(both), await ask(both), calls]).toEqual([[['1']], [['1']], 1]);
    }
  });

  test("has the URL's settings and variables", async ({ expect }) => {
    const url = `${HTTP}?mapreduce.job.queuename=etl#day=5`;
    expect(await ask(url, 'SET mapreduce.job.queuename')).toEqual([['mapreduce.job.queuename=etl']]);
    expect(await ask(url, 'SET hivevar:day')).toEqual([['hivevar:day=5']]);
  });

  test('cannot be read under auth-conf, nor changed under auth-int', async (t) => {
    const seen: Buffer[] = [];
    const secret = await relayed(t, at(3, KERBEROS), (bytes) => seen[seen.push(bytes) - 1] as Buffer);
    t.expect(await ask(secret, "SELECT 'my text'")).toEqual([['my text']]);
    t.expect(Buffer.concat(seen).includes('my text')).toBe(false);

    const alter = (bytes: Buffer) => Buffer.from(bytes.toString('latin1').replace('my text', 'no text'), 'latin1');
    t.expect(await ask(await relayed(t, at(0, KERBEROS), alter), "SELECT 'my text'")).toEqual([['no text']]);
    await t.expect(ask(await relayed(t, at(2, KERBEROS), alter), "SELECT 'my text'")).rejects.toThrow('be reached');
  });

  test("returns a load balancer's cookie, and sends the URL's headers", async (t) => {
    const seen: http.IncomingHttpHeaders[] = [];
    const balancer = http.createServer((request, response) => {
      const { method, url: path, headers } = request;
      const first = seen.push(headers) === 1;
      const onward = http.request({ host: '127.0.0.1', port: port + 6, method, path, headers }, (reply) => {
        const cookies = [...(reply.headers['set-cookie'] ?? []), ...(first ? ['server=b; Path=/'] : [])];
        reply.pipe(response.writeHead(reply.statusCode ?? 502, { 'set-cookie': cookies }));
      });
      request.pipe(onward);
    });
    await ask(`${HTTP.replace(`${port + 6}`, `${await listen(t, balancer)}`)};http.header.X-Team=etl;http.cookie.a=1`);
    t.expect(seen.at(-1)).toMatchObject({ 'x-team': 'etl', cookie: expect.stringContaining('server=b') });
    t.expect(seen.at(-1)?.cookie).toMatch(/^a=1; hive\.server2\.auth=/);
  });

  test('is closed after a gateway has failed a request', async (t) => {
    const sent: string[] = [];
    const gateway = http.createServer(async (request, response) => {
      const { method, url: path, headers } = request;
      const body = await buffer(request);
      sent.push(String(body));
      if (body.includes('GetOperationStatus')) return response.writeHead(502).end();
      http
        .request({ host: '127.0.0.1', port: port + 6, method, path, headers }, (reply) => reply.pipe(response))
        .end(body);
    });
    const url = HTTP.replace(`${port + 6}`, `${await listen(t, gateway)}`);
    await t.expect(ask(url)).rejects.toMatchObject({ code: 'Unavailable', message: expect.stringContaining('502') });
    await t.expect.poll(() => sent.at(-1)).toContain('CloseSession');
  });

  test.for<[string, string, RegExp]>([
    [at(0, `${KERBEROS};saslQop=auth-conf`), 'Refused', /offers only the SASL protection auth,/],
    [at(5, `${PASSWORD};saslQop=auth-conf`), 'Refused', /nothing would protect/],
    [at(5, ';user=ann;password=wrong'), 'AccessDenied', /Check its user and password/],
    [GATEWAY.replace('open sesame', 'wrong'), 'AccessDenied', /Check its user and password/],
    [HTTP.replace('cliservice', 'other'), 'Refused', /does not serve Hive at \/other.*httpPath/],
    [at(6, KERBEROS), 'Unavailable', /transportMode/],
    [at(0, `${KERBEROS};transportMode=http`), 'Unavailable', /transportMode/],
    [at(0, ';auth=noSasl'), 'Unavailable', /auth in its URL/],
    [at(8, `${DISCOVERY};zooKeeperNamespace=other`), 'Unavailable', /no HiveServer2 in \/other/],
    [`${GATEWAY};sslTrustStore=${KEYTAB}`, 'NotAllowed', /neither JKS nor PEM/],
  ])('is not opened by %s', async ([url, code, advice], { expect }) => {
    await expect(ask(url)).rejects.toMatchObject({ code, message: expect.stringMatching(advice) });
  });
});

describe.concurrent('the command', () => {
  test('imports through ZooKeeper and auth-conf, and exports over HTTPS with no secret in the history', async (t) => {
    const scene = await secureScene(t);
    const { name } = scene.db;
    const flags = ['--hive-import', '--hive-table', name, '--external-table-dir', `${scene.dir}/table`];
    const found = at(8, `${DISCOVERY};zooKeeperNamespace=stale`);
    await scene.succeeds(scene.start('import', [...scene.table, ...flags, '--hs2-url', found]));
    t.expect(await lines(`${scene.dir}/table`)).toEqual(asLines('\x01'));

    const store = `${tempDir(t)}/trusted.jks`;
    const options = ['-keystore', store, '-storetype', 'JKS', '-storepass', 'open sesame'];
    const input = readFileSync(required('NODE_EXTRA_CA_CERTS'));
    execFileSync('keytool', ['-importcert', '-noprompt', ...options], { input, stdio: 'pipe' });
    const url = `${GATEWAY};sslTrustStore=${store};trustStorePassword=open sesame`;
    const line = ['--table', 'copy', '--hcatalog-table', name, '--verbose', '--workflow-id', name, '--hs2-url', url];
    const output = await scene.succeeds(scene.start('export', line));
    await scene.expectExported();
    const history = await client.workflow.getHandle(name).fetchHistory();
    const text = JSON.stringify(history, (_, value) =>
      typeof value === 'string' ? Buffer.from(value, 'base64').toString() + value : value,
    );
    t.expect(text).toContain('decant_export_');
    t.expect(output + text).not.toContain('sesame');

    // The store alone makes Hive trusted: the run gets as far as looking for the table.
    const missing = ['--table', 'copy', '--hcatalog-table', 'none.none', '--hs2-url', url];
    const stderr = await scene.fails(scene.start('export', missing, { NODE_EXTRA_CA_CERTS: '' }));
    t.expect(stderr).toContain('Hive has no database none');
  });

  test('says what is wrong with a login', async (t) => {
    const scene = await secureScene(t);
    const cases: [string, NodeJS.ProcessEnv, RegExp][] = [
      [HIVE_URL, { KRB5CCNAME: `${scene.cache}.none` }, /log in to Hive.*Run kinit/],
      [at(0), {}, /refused the login.*add ;principal=/],
      [HIVE_URL.replace('=hive/', '=hdfs/'), {}, /refused the login. Check the principal/],
      [TLS, { NODE_EXTRA_CA_CERTS: '' }, /is not trusted.*NODE_EXTRA_CA_CERTS/],
    ];
    for (const [url, env, advice] of cases) {
      const flags = [...scene.table, '--hive-import', '--hs2-url', url];
      t.expect(await scene.fails(scene.start('import', flags, { KRB5_CLIENT_KTNAME: '', ...env }))).toMatch(advice);
    }
  });
});
