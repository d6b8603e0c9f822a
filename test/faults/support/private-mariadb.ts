import { execFile } from 'node:child_process';
import { userInfo } from 'node:os';
import { promisify } from 'node:util';
import { createConnection } from 'mysql2/promise';
import type { TestContext } from 'vitest';
import { tempDir } from '../../support/decant';
import { env, freePort, serve } from './private-servers';

/** A small server that a test may crash. */
export async function startPrivateMariaDb(test: TestContext, settings: string[] = [], timeZone?: string) {
  const [port, dataDir] = [await freePort(), tempDir(test)];
  const options = ['--no-defaults', `--datadir=${dataDir}`, `--tmpdir=${tempDir(test)}`, '--innodb-log-file-size=16M'];
  const install = [...options, '--auth-root-authentication-method=normal', '--skip-test-db'];
  await promisify(execFile)('mariadb-install-db', install, { env });
  options.push(`--user=${userInfo().username}`, '--socket=socket', '--bind-address=127.0.0.1', `--port=${port}`);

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
  const answers = () => connected(undefined, (sql) => sql('DO 1'));
  const server = await serve(test, ['mariadbd', ...options, ...settings], answers, timeZone);
  return { ...server, url: `jdbc:mysql://127.0.0.1:${port}/mysql`, port, dataDir, connected };
}
