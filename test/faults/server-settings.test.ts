// Servers that are set up with less, or with tighter limits, than the shared ones.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, type TestContext, test } from 'vitest';
import type { ConnectOptions } from '../../databases/database';
import { ServerError } from '../../databases/mysql/errors';
import { parseMySqlUrl } from '../../databases/mysql/jdbc-url';
import { withSession } from '../../databases/mysql/session';
import { inTimeZone } from '../../databases/mysql/zone-rules';
import { linesIn } from '../database/contract/imports';
import { numbers, range, useSource } from '../database/mysql/import/source';
import { decant, tempDir } from '../support/decant';
import { startPrivateMariaDb } from './support/private-mariadb';

const db = useSource();

function ask(url: string, sql: string, options: ConnectOptions = {}) {
  const login = parseMySqlUrl(url);
  return withSession(
    { ...login, username: login.username ?? 'root' },
    options,
    new AbortController().signal,
    async (session) => Object.values((await session.query(sql))[0]),
  );
}

/** The shared server, at an address where each login waits first. */
async function delayLogins(t: TestContext, delayMs: number) {
  const { host, port } = parseMySqlUrl(db.url);
  const proxy = createServer(async (client) => {
    client.on('error', () => undefined);
    await sleep(delayMs);
    const upstream = connect(port, host).on('error', () => client.destroy());
    client
      .on('close', () => upstream.destroy())
      .pipe(upstream)
      .pipe(client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.onTestFinished(() => void proxy.close());
  return `127.0.0.1:${proxy.address().port}`;
}

test.concurrent('a silent statement lives on where logins are slow', async (t) => {
  t.expect(await ask(`jdbc:mysql://${await delayLogins(t, 4500)}?connectTimeout=60000`, 'SELECT SLEEP(22)')).toEqual([
    '0',
  ]);
});

test.concurrent('a host whose login times out is passed over, and named if it is the only one', async (t) => {
  const slow = await delayLogins(t, 6000);
  const { port } = parseMySqlUrl(db.url);
  const both = `jdbc:mysql://${slow},127.0.0.1:${port}?connectTimeout=3000`;
  for (const writable of [false, true]) t.expect(await ask(both, 'SELECT @@port', { writable })).toEqual([`${port}`]);
  await t.expect(ask(`jdbc:mysql://${slow}?connectTimeout=100`, 'SELECT 1')).rejects.toThrow('raise connectTimeout');
});

test('connectionCollation says how the text in a query compares', async () => {
  const compare = (name: string) => ask(`${db.url}?connectionCollation=${name}`, "SELECT 'a' = 'A', '😀' AS kept");
  expect([await compare('utf8_bin'), await compare('utf8mb4_unicode_ci')]).toEqual([
    ['0', '😀'],
    ['1', '😀'],
  ]);
  await expect(compare('utf8mb4_none')).rejects.toMatchObject({ field: 'source.database' });
});

test('with no zone tables, a zone that is one offset throughout is that offset', async (t) => {
  const { url } = await startPrivateMariaDb(t, ['--default-time-zone=+02:00']);
  const clockIn = async (timeZone: string) =>
    (await ask(url, 'SELECT TIME(FROM_UNIXTIME(86400 + 43200))', { timeZone }))[0];
  const zones = {
    UTC: '12:00:00',
    'Etc/UTC': '12:00:00',
    'GMT+8': '20:00:00',
    'Etc/GMT+8': '04:00:00',
    'Asia/Kolkata': '17:30:00',
  };
  for (const [zone, clock] of Object.entries(zones)) expect(await clockIn(zone), zone).toBe(clock);
  // Shanghai had summer time until 1991.
  for (const zone of ['Asia/Shanghai', 'IST', 'UTC+20', 'Nowhere/Land']) {
    await expect(clockIn(zone), zone).rejects.toMatchObject({
      field: 'source.timeZone',
      message: expect.stringContaining('mysql_tzinfo_to_sql'),
    });
  }
  const recorded = await withSession({ ...parseMySqlUrl(url), username: 'root' }, {}, t.signal, (session) =>
    inTimeZone(session, 'UTC', () => session.query('SELECT @@time_zone AS zone')),
  );
  expect(recorded).toEqual([{ zone: '+00:00' }]);
});

test("an ed25519 account imports under a server's limits on time and on prepared statements", async (t) => {
  const limits = ['--max-statement-time=1', '--max-prepared-stmt-count=8', '--plugin-load-add=auth_ed25519'];
  const server = await startPrivateMariaDb(t, limits);
  await server.connected('mysql', (sql) =>
    sql(`SET max_statement_time = 0; CREATE TABLE t (id INT PRIMARY KEY, note TEXT); INSERT INTO t SELECT n, 'x' FROM ${numbers(40)};
      CREATE USER etl@localhost IDENTIFIED VIA ed25519 USING PASSWORD('s3crét'); GRANT ALL ON mysql.* TO etl@localhost`),
  );
  const dir = `${tempDir(t)}/out`;
  const { code, stderr } = await decant([
    ...[
      'import',
      '--connect',
      server.url,
      '--username',
      'etl',
      '--password',
      's3crét',
      '--target-dir',
      `file://${dir}`,
    ],
    ...['--table', 't', '--where', 'id <> 7 OR SLEEP(1.5) = 0', '--consistent', '-m', '2', '--split-per-map', '10'],
  ]);
  expect(code, stderr).toBe(0);
  expect(linesIn(dir)).toEqual(range(0, 39).map((id) => `${id},x`));

  await expect(ask(`${server.url}?user=etl&password=wrong`, 'SELECT 1')).rejects.toMatchObject({
    code: 'AccessDenied',
  });
  const limited = ask(`${server.url}?sessionVariables=max_statement_time=0.5`, 'SELECT id FROM t WHERE SLEEP(1)');
  await expect(limited).rejects.toThrow('Raise max_statement_time');
});

test('TiDB is refused by name', async (t) => {
  const { url } = await startPrivateMariaDb(t, ['--version=8.0.11-TiDB-v8.5.0']);
  await expect(ask(url, 'SELECT 1')).rejects.toMatchObject({
    code: 'Refused',
    message: expect.stringContaining('is TiDB'),
  });
});

test.each([
  [9001, 'Max connect timeout reached while reaching hostgroup 0 after 10000ms', true],
  [9002, 'Error while reaching hostgroup 0', true],
  [1836, 'Running in read-only mode', true],
  [1290, 'The MySQL server is running with the --super-read-only option so it cannot execute this statement', true],
  [1290, 'The MySQL server is running with the --secure-file-priv option so it cannot execute this statement', false],
])('error %i, %s: retried is %s', (errno, reason, retryable) => {
  expect(new ServerError(errno, reason).retryable).toBe(retryable);
});
