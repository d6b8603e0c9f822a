import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { expect, type TestContext, test } from 'vitest';
import { linesIn } from '../database/contract/imports';
import { numbers, range } from '../database/mysql/import/source';
import { tempDir } from '../support/decant';
import { createTestDatabase } from '../support/mysql';
import { startWorker } from '../support/worker';
import { startPrivateMariaDb } from './support/private-mariadb';
import { attemptsOf } from './support/runs';

const SERVERS = ['a', 'b'];
const linesOf = (server: string) => range(0, 99).map((id) => `${id},${server}`);

/** Two servers whose rows name them, behind one address. `choose` picks one for each connection of a run. */
async function balancerScene(t: TestContext) {
  const servers = await Promise.all(SERVERS.map(() => startPrivateMariaDb(t)));
  for (const [i, { url }] of servers.entries()) {
    const db = await createTestDatabase(url);
    await db.query(`CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, server TEXT);
      INSERT INTO shop.t SELECT n, '${SERVERS[i]}' FROM ${numbers(100)}`);
    await db.drop();
  }
  let next = () => 0;
  const balancer = createServer({ noDelay: true }, (client) => {
    const port = Number(new URL(servers[next()].url.replace('jdbc:', '')).port);
    const upstream = connect({ host: '127.0.0.1', port, noDelay: true });
    client.on('error', () => upstream.destroy()).pipe(upstream);
    upstream.on('error', () => client.destroy()).pipe(client);
  });
  await once(balancer.listen(0, '127.0.0.1'), 'listening');
  t.onTestFinished(() => void balancer.close());
  const url = `jdbc:mysql://127.0.0.1:${(balancer.address() as AddressInfo).port}/shop?sslMode=DISABLED`;
  const root = tempDir(t);
  const worker = await startWorker({ databases: { shop: { url, username: 'root' } }, stores: [`file://${root}`] });
  t.onTestFinished(() => worker.stop());

  let runs = 0;
  return async (choose: (connection: number) => number, source: object, rest: object = {}) => {
    let connections = 0;
    next = () => choose(connections++);
    const dir = `${root}/${runs++}/out`;
    const job = { source: { database: 'shop', table: 't', ...source }, destination: { dir: `file://${dir}` } };
    const result = await worker.run('ImportWorkflow', { ...job, parallelism: 4, ...rest });
    const copies = await attemptsOf(
      worker.client.workflow.getHandle(result.workflowId as string),
      'decantCopySnapshot',
    );
    return { snapshot: result.snapshot, isOneStep: copies.length > 0, lines: linesIn(dir) };
  };
}

test('an import behind a load balancer reads one server, or fails', async (t) => {
  const run = await balancerScene(t);
  const incremental = { incremental: { mode: 'append', column: 'id' } };
  const inTurn = (connection: number) => connection % 2;
  expect(await run(inTurn, { consistent: true })).toMatchObject({ lines: linesOf('a'), snapshot: { connections: 4 } });
  expect((await run(inTurn, {}, incremental)).lines).toEqual(linesOf('a'));
  // Nothing else happens on these servers, so splits that follow each other are read only once.
  const oneByOne = { parallelism: 1, split: { filesPerConnection: 3 } };
  expect(await run(inTurn, {}, oneByOne)).toMatchObject({ lines: linesOf('a'), isOneStep: false });

  // The server that was probed takes few further connections, or none.
  for (const last of [0, 3, 4]) {
    for (const consistent of [true, false]) {
      const { lines } = await run((connection) => Number(connection > last), { consistent });
      expect(SERVERS.map(linesOf)).toContainEqual(lines);
    }
  }
  await expect(run((connection) => Number(connection > 0), {}, incremental)).rejects.toMatchObject({
    type: 'SourceChanged',
    message: expect.stringContaining('no longer leads to the server'),
  });
});
