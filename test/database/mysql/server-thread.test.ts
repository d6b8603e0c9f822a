import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createConnection } from 'mysql2/promise';
import { expect, onTestFinished, test } from 'vitest';
import { parseMySqlUrl } from '../../../databases/mysql/jdbc-url';
import { ServerThread } from '../../../databases/mysql/server-thread';
import { closeGate, connectionsTo } from '../../faults/support/gate';
import { startPrivateMariaDb } from '../../faults/support/private-mariadb';
import { setTrap } from '../../faults/support/statement-trap';
import { until } from '../../support/decant';
import { createTestDatabase } from '../../support/mysql';

const firstRowOf = (connection) => async (sql: string) => (await connection.query({ sql, rowsAsArray: true }))[0][0];

test('a connection that cannot be seen is gone only if its own server says so', async () => {
  const db = await createTestDatabase();
  onTestFinished(() => db.drop());
  const login = { ...parseMySqlUrl(db.url, 'url'), username: 'root' };
  const [self] = await db.query("SELECT CONNECTION_ID() AS id, CONCAT(@@hostname, ':', @@port) AS server");
  const onServer = (server: string) =>
    new ServerThread(login, { id: Number(self?.id), client: 'another-client:1' }, server);

  expect(await onServer(self?.server).isWorking()).toBe(false);
  expect(await onServer('another-replica:3306').isWorking()).toBe(true);

  await onServer(self?.server).kill();
  expect(await db.query('SELECT CONNECTION_ID() AS id')).toEqual([{ id: self?.id }]);
});

test("a connection inside another account's routine is working, and gone once it has closed", async () => {
  const db = await createTestDatabase();
  const [caller, definer] = [`${db.name}@'127.0.0.1'`, `${db.name}_d@'%'`];
  onTestFinished(() => db.query(`DROP USER ${caller}, ${definer}`).then(db.drop));
  const gate = await closeGate(db);
  await db.query(`CREATE USER ${caller}, ${definer}; GRANT EXECUTE ON ${db.name}.* TO ${caller}, ${definer};
    CREATE DEFINER = ${definer} PROCEDURE slow() DO ${gate.sql}`);
  const connection = await createConnection({ uri: db.url.replace('jdbc:', ''), user: db.name });
  const loginOf = (username: string) => ({ ...parseMySqlUrl(db.url, 'url'), username });
  const { address } = await ServerThread.identify(loginOf(db.name), firstRowOf(connection));
  const seenBy = (username: string) => new ServerThread(loginOf(username), address).isWorking();

  const call = connection.query('CALL slow()');
  await gate.arrival();
  expect([await seenBy(db.name), await seenBy('root')]).toEqual([true, true]);
  await gate.open();
  await call;
  await connection.end();
  await until('the connection to go', async () => (await connectionsTo(db)).length === 0);
  expect(await seenBy(db.name)).toBe(false);
});

test.for(['its lock', 'its port'])('a connection is ended by %s', async (proof, t) => {
  const db = await createTestDatabase();
  onTestFinished(() => db.drop());
  // ProxySQL keeps a KILL of a bare number for itself.
  const { port } = await setTrap(t, parseMySqlUrl(db.url).port, ['before', /KILL \d+$/]);
  const login = { ...parseMySqlUrl(`${db.url}?useSSL=false`), port, username: 'root' };
  const connection = await createConnection({ uri: db.url.replace('jdbc:', ''), user: 'root' });
  connection.on('error', () => undefined);
  const { id, client, lock } = (await ServerThread.identify(login, firstRowOf(connection))).address;

  await new ServerThread(login, proof === 'its lock' ? { id, client: 'localhost', lock } : { id, client }).kill();
  await until('the connection to go', async () => (await connectionsTo(db)).length === 0);
  await expect(connection.query('DO 1')).rejects.toThrow();
});

test("behind a proxy to the server's socket, a stranger who has the same id after a restart is left alone", async (t) => {
  const server = await startPrivateMariaDb(t);
  async function open(uri: string) {
    const connection = await createConnection({ uri: uri.replace('jdbc:', ''), user: 'root' });
    connection.on('error', () => undefined);
    t.onTestFinished(() => connection.destroy());
    return connection;
  }
  const [path] = await firstRowOf(await open(server.url))('SELECT CONCAT(@@datadir, @@socket)');
  const proxy = createServer((client) => {
    const upstream = connect(path).on('error', () => client.destroy());
    client.on('error', () => upstream.destroy());
    client.pipe(upstream).pipe(client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.onTestFinished(() => void proxy.close());
  const url = `jdbc:mysql://127.0.0.1:${proxy.address().port}/mysql`;
  const login = { ...parseMySqlUrl(url, 'url'), username: 'root' };
  const ours = await ServerThread.identify(login, firstRowOf(await open(url)));
  const { id, client } = ours.address;

  await server.crash();
  await server.start();
  let stranger = await open(url);
  while (stranger.threadId < id) stranger = await open(url);
  await ours.kill();
  await new ServerThread(login, { id, client }).kill();
  expect([client, ...(await firstRowOf(stranger)('SELECT CONNECTION_ID()'))]).toEqual(['localhost', id]);
});
