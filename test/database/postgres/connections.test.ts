import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { Connection, ConnectOptions } from '../../../databases/database';
import { parseJdbcUrl, withConnection } from '../../../databases/drivers';
import { closeGate } from '../../faults/support/gate';
import { startPgBouncer, startPrivatePostgres } from '../../faults/support/private-postgres';
import { freePort } from '../../faults/support/private-servers';
import { tempDir, until } from '../../support/decant';
import { createPostgresDatabase } from '../../support/postgres';

const never = new AbortController().signal;

function on<T>(
  url: string,
  work: (connection: Connection) => Promise<T>,
  options: ConnectOptions = {},
  signal = never,
) {
  const login = parseJdbcUrl(url);
  return withConnection({ ...login, username: login.username ?? 'postgres' }, options, signal, work);
}

const ask = (url: string, expression: string, options?: ConnectOptions) =>
  on(url, async ({ query }) => (await query(`SELECT ${expression} AS answer`))[0].answer, options).catch(
    ({ code, message }) => `${code}: ${message}`,
  );

test.each([
  ['jdbc:postgresql:shop', { host: 'localhost', port: 5432, database: 'shop', ssl: { mode: 'prefer' } }],
  [
    'jdbc:postgresql://[::1]:6432,b/my%20db',
    { host: '::1', otherHosts: [{ host: 'b', port: 5432 }], database: 'my db' },
  ],
  ['jdbc:postgresql://db/shop?ssl', { ssl: { mode: 'verify-full' } }],
  [
    'jdbc:postgresql://db/shop?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory',
    { ssl: { mode: 'require' } },
  ],
  ['jdbc:postgresql://db/shop?connectTimeout=3&socketTimeout=60', { connectTimeoutMs: 3000, socketTimeoutMs: 60_000 }],
  [
    'jdbc:postgresql://db/shop?user=u&password=p%26&sslpassword=k&currentSchema=s&other=x',
    { username: 'u', password: 'p&', withoutCredentials: 'jdbc:postgresql://db/shop?currentSchema=s' },
  ],
])('%s is read', (url, login) => {
  expect(parseJdbcUrl(url)).toMatchObject(login);
});

test.each([
  ['jdbc:postgresql://u:secret@db/shop', 'must look like jdbc:postgresql://'],
  ['jdbc:postgresql://db/shop?sslmode=secret', 'bad sslmode'],
  ['jdbc:postgresql://db/shop?socketFactory=secret', 'runs Java code'],
  ['jdbc:postgresql://db/shop?options=secret', 'bad options'],
])('%s is refused without its values', (url, reason) => {
  expect(() => parseJdbcUrl(url)).toThrow(reason);
  expect(() => parseJdbcUrl(url)).not.toThrow('secret');
});

test("a role's own settings change no value, and the URL's take effect", async (t) => {
  const db = await createPostgresDatabase();
  t.onTestFinished(() => db.drop());
  const role = await db.createRole();
  const settings = [
    'extra_float_digits = -9',
    "DateStyle = 'SQL, DMY'",
    'IntervalStyle = iso_8601',
    'bytea_output = escape',
  ];
  for (const setting of [...settings, "client_encoding = 'LATIN1'"])
    await db.query(`ALTER ROLE ${role} SET ${setting}`);
  await db.query(`CREATE SCHEMA "Mixed"; CREATE SCHEMA plain; GRANT USAGE ON SCHEMA "Mixed", plain TO ${role}`);
  const url = `${db.url}?user=${role}&password=${role}`;

  const values = "concat_ws('|', 1 / 3::float8, date '05/03/2024', interval '1 day', 'é'::bytea, '商')";
  expect(await ask(url, values)).toBe('0.3333333333333333|2024-03-05|1 day|\\xc3a9|商');
  expect(await ask(`${url}&currentSchema=PLAIN,%22Mixed%22`, 'current_schemas(false)')).toBe('{plain,Mixed}');
  expect(await ask(`${url}&options=-c%20statement_timeout=5min`, "current_setting('statement_timeout')")).toBe('5min');
  expect(await ask(url, 'to_timestamp(0)', { timeZone: '+05:30' })).toBe('1970-01-01 05:30:00+05:30');
  expect(await ask(url, 'to_timestamp(0)', { timeZone: 'GMT-8' })).toBe('1969-12-31 16:00:00-08');

  expect(await ask(url, '1', { timeZone: 'Nowhere' })).toContain('Check `source.timeZone`');
  expect(await ask(url, '1', { schema: 'mixed' })).toMatch(
    /^NotFound: .*"mixed" does not exist\. Check `source.schema`/,
  );
  expect(await ask(`${url}x`, '1')).toMatch(/^AccessDenied: .* refused the login/);
  expect(await ask(`${db.url}x`, '1')).toMatch(/^NotFound: .* Check the database's name/);
  expect(await ask(`${db.url}?sslmode=require`, '1')).toMatch(/^Refused: The URL asks for TLS/);
  await expect(on(db.url, ({ query }) => query('CREATE TABLE t ()'))).rejects.toThrow('read-only transaction');
  await expect(on(url, ({ load }) => load.countRunning())).rejects.toThrow('Grant it pg_read_all_stats');
});

test('TLS is used where offered, and checked as far as sslmode asks', async (t) => {
  const dir = tempDir(t);
  const openssl = (line: string) => execFileSync('openssl', line.split(' '), { cwd: dir, stdio: 'ignore' });
  for (const name of ['server', 'client']) {
    const subject = `-subj /CN=${name} -addext subjectAltName=DNS:localhost`;
    openssl(`req -x509 -newkey rsa:2048 -nodes ${subject} -keyout ${name}.key -out ${name}.crt`);
  }
  openssl('pkcs8 -topk8 -in client.key -outform DER -out client.pk8 -passout pass:word');
  const files = {
    ...Object.fromEntries(
      ['server.key', 'server.crt', 'client.crt'].map((name) => [name, readFileSync(`${dir}/${name}`)]),
    ),
    'pg_hba.conf': 'host all postgres all trust\nhostssl all client all cert\nhostnossl all plain all trust\n',
  };
  const server = await startPrivatePostgres(t, ['--ssl=on', '--ssl-ca-file=client.crt'], { files });
  await server.connected(undefined, (sql) => sql('CREATE USER client; CREATE USER plain'));
  const usesTls = (parameters: string, host = '127.0.0.1') =>
    ask(
      `jdbc:postgresql://${host}:${server.port}/postgres?${parameters}`,
      '(SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid())',
    );

  const root = `sslrootcert=${dir}/server.crt`;
  const identity = `user=client&sslcert=${dir}/client.crt&sslkey=${dir}/client.pk8&sslpassword=word`;
  for (const parameters of [
    '',
    'sslmode=require',
    `sslmode=verify-ca&${root}`,
    identity,
    `sslmode=allow&${identity}`,
  ]) {
    expect(await usesTls(parameters), parameters).toBe('t');
  }
  expect(await usesTls(`ssl=true&${root}`, 'localhost')).toBe('t');
  for (const parameters of ['sslmode=disable', 'user=plain']) expect(await usesTls(parameters), parameters).toBe('f');
  for (const parameters of [`ssl=true&${root}`, 'ssl=true', `sslmode=verify-ca&sslrootcert=${dir}/client.crt`]) {
    expect(await usesTls(parameters), parameters).toMatch(/^Refused: TLS with PostgreSQL at/);
  }
  expect(await usesTls('user=plain&sslmode=require')).toMatch(/^AccessDenied/);
  expect(await usesTls(`sslmode=verify-ca&sslrootcert=${dir}/none`)).toMatch(/^NotFound: A TLS file/);
});

test.for(['directly', 'through PgBouncer'])('a cancelled statement stops on the server, %s', async (way, t) => {
  const db = await createPostgresDatabase();
  t.onTestFinished(() => db.drop());
  const url = way === 'directly' ? db.url : db.url.replace(/:\d+/, `:${await startPgBouncer(t)}`);
  const gate = await closeGate(db);
  const cancel = new AbortController();
  const running = on(url, ({ query }) => query(`SELECT ${gate.sql}`), {}, cancel.signal).catch((error) => error);
  await gate.arrival();
  cancel.abort('cancelled');
  expect(await running).toBe('cancelled');
  await until('the statement to stop', async () => (await gate.waiting()).length === 0, 30_000);
});

test('among several hosts, a writer finds the primary, and a standby shows its lag', async (t) => {
  const primary = await startPrivatePostgres(t);
  const standby = await startPrivatePostgres(t, ['--recovery-min-apply-delay=1h'], { primary: primary.port });
  const urlOf = (...ports: number[]) => `jdbc:postgresql://${ports.map((port) => `127.0.0.1:${port}`)}/postgres`;
  const reached = async (url: string, options?: ConnectOptions) =>
    Number(await ask(url, 'inet_server_port()', options));
  const all = urlOf(await freePort(), standby.port, primary.port);

  expect(await reached(all)).toBe(standby.port);
  expect(await reached(all, { writable: true })).toBe(primary.port);
  expect(await reached(`${all}?targetServerType=primary`)).toBe(primary.port);
  expect(await reached(`${primary.url}?targetServerType=preferSecondary`)).toBe(primary.port);
  expect(await ask(`${primary.url}?targetServerType=secondary`, '1')).toMatch(/^Unavailable: .* is a primary/);
  expect(await ask(standby.url, '1', { writable: true })).toMatch(/^Unavailable: .* connect to the primary/);

  const lagOf = ({ url }: typeof primary) => on(url, ({ load }) => load.readLag());
  expect(await lagOf(primary)).toBe('not a replica');
  await expect.poll(() => lagOf(standby)).toBe(0);
  await primary.connected(undefined, (sql) => sql('CREATE TABLE t ()'));
  await until('a lag', async () => Number(await lagOf(standby)) >= 1);

  const running = () => on(primary.url, ({ load }) => load.countRunning());
  expect(await running()).toBe(0);
  const sleeper = primary.connected(undefined, (sql) => sql('SELECT pg_sleep(600)')).catch(() => undefined);
  await expect.poll(running).toBe(1);
  await primary.crash();
  await sleeper;
  await expect.poll(() => lagOf(standby)).toBe('stopped');
});
