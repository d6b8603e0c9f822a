import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { userInfo } from 'node:os';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { createConnection } from 'mysql2/promise';
import type { TestContext } from 'vitest';
import { env, freePort } from '../faults/support/private-servers';
import { tempDir, until } from '../support/decant';

/** Its clocks go back once a year, so one wall-clock time can be two instants. */
export const SERVER_ZONE = 'Europe/Berlin';

export type Servers = Awaited<ReturnType<typeof startServers>>;

/** A program that can be killed, and started again on the same data. */
async function keep(test: TestContext, program: string, args: string[], answers: () => Promise<unknown>) {
  let child: ChildProcess;
  let exited: Promise<unknown>;
  const server = {
    async start() {
      child = spawn(program, args, { env: { ...env, TZ: SERVER_ZONE }, stdio: 'ignore' });
      exited = once(child, 'exit');
      await until(program, () => answers().then(() => true));
    },
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
  };
  test.onTestFinished(server.kill);
  await server.start();
  return server;
}

async function startMariaDb(test: TestContext) {
  const [port, dataDir] = [await freePort(), tempDir(test)];
  const options = ['--no-defaults', `--datadir=${dataDir}`, `--tmpdir=${tempDir(test)}`, '--innodb-log-file-size=16M'];
  const install = [...options, '--auth-root-authentication-method=normal', '--skip-test-db'];
  await promisify(execFile)('mariadb-install-db', install, { env });
  options.push(`--user=${userInfo().username}`, '--socket=socket', '--bind-address=127.0.0.1', `--port=${port}`);
  options.push('--log-bin=log', '--binlog-format=ROW', '--server-id=1', '--innodb-flush-log-at-trx-commit=2');

  /** One connection for each call, since any of them may be lost. */
  async function connected<T>(database: string | undefined, work: (sql: (text: string) => Promise<unknown[]>) => T) {
    const login = { host: '127.0.0.1', port, user: 'root', database };
    const connection = await createConnection({ ...login, multipleStatements: true });
    connection.on('error', () => undefined);
    try {
      return await work(async (text) => (await connection.query(text))[0] as unknown[]);
    } finally {
      connection.destroy();
    }
  }
  const server = await keep(test, 'mariadbd', options, () => connected(undefined, (sql) => sql('DO 1')));
  return { ...server, port, dataDir, connected };
}

async function startTemporal(test: TestContext) {
  const port = String(await freePort());
  const address = `127.0.0.1:${port}`;
  const args = ['server', 'start-dev', '--headless', '--ip', '127.0.0.1', '--port', port];
  async function connected<T>(work: (client: Client) => Promise<T>) {
    const connection = await Connection.connect({ address, connectTimeout: '1 s' });
    return work(new Client({ connection })).finally(() => connection.close());
  }
  const answers = () => connected((client) => client.workflow.count());
  const server = await keep(test, 'temporal', [...args, '--db-filename', `${tempDir(test)}/db`], answers);
  return { ...server, address, connected };
}

export async function startServers(test: TestContext) {
  const [database, temporal] = await Promise.all([startMariaDb(test), startTemporal(test)]);
  return { database, temporal };
}
