import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { createConnection } from 'mysql2/promise';
import { withHive } from '../../lake/hive/client/session';
import { parseHiveUrl } from '../../lake/hive/client/url';
import { DecantPlugin } from '../../workers/plugin';
import { releaseServices, useLoggingServer } from '../bench/services';
import { TABLES } from './scenarios';

export const TASK_QUEUE = 'decant';
/** In place of a process id and the host's name. */
const IDENTITY = 'recorder';
const TEMPORAL_PORT = 27240;
/** So that a run continues as new after a few splits. */
const LONG_HISTORY_EVENTS = 60;

export interface Stage {
  client: Client;
  /** The URL of an empty folder. */
  lake: string;
  /** Runs SQL in the database `logged`. */
  write(sql: string): Promise<unknown>;
  /** What to write in place of this machine's names. */
  standIns: Record<string, string>;
}

type CleanUp = () => unknown;

/**
 * Lends `work` a Temporal server and a worker, which knows a new database as `shop`, and as `direct` without CREATE.
 * `logged` is another, on a server that keeps a binary log.
 */
export async function withStage(work: (stage: Stage) => Promise<void>): Promise<void> {
  const { MYSQL_URL = '', HDFS_URL = '', HIVE_URL = '' } = process.env;
  const name = `decant_${randomBytes(6).toString('hex')}`;
  const [url, hiveUrl] = [MYSQL_URL, HIVE_URL].map((each) => each.replace(/\w+$/, name)) as [string, string];
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'decant-histories-')));
  const cleanUps: CleanUp[] = [() => rmSync(root, { recursive: true })];
  try {
    await createDatabase(MYSQL_URL, name, cleanUps);
    await createHiveDatabase(HIVE_URL, name, cleanUps);
    const logging = useLoggingServer('mariadb');
    cleanUps.push(releaseServices);
    const logged = { url: `jdbc:mysql://127.0.0.1:${logging.port}/${name}`, username: 'root' };
    const write = await createDatabase(logged.url.replace(name, 'mysql'), name, cleanUps);
    const connection = await startTemporal(cleanUps);
    const plugin = new DecantPlugin({
      databases: { shop: { url, username: 'root' }, direct: { url, username: name }, logged },
      hive: { url: hiveUrl },
      stores: [`file://${root}`, `${HDFS_URL}/`],
    });
    const worker = await Worker.create({ connection, taskQueue: TASK_QUEUE, identity: IDENTITY, plugins: [plugin] });
    const standIns = { [root]: '/lake', [name]: 'shop', [HDFS_URL]: 'hdfs://cluster', localhost: 'worker' };
    await worker.runUntil(
      work({ client: new Client({ connection, identity: IDENTITY }), lake: `file://${root}`, write, standIns }),
    );
  } finally {
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  }
}

async function createDatabase(serverUrl: string, name: string, cleanUps: CleanUp[]): Promise<Stage['write']> {
  const db = await createConnection({ uri: serverUrl.replace('jdbc:', ''), user: 'root', multipleStatements: true });
  cleanUps.push(() => db.query(`DROP USER ${name}; DROP DATABASE ${name}`).finally(() => db.end()));
  await db.query(`CREATE DATABASE ${name}; USE ${name};
    CREATE USER ${name}; GRANT SELECT, INSERT ON ${name}.* TO ${name}; ${TABLES}`);
  return (sql) => db.query(sql);
}

async function createHiveDatabase(serverUrl: string, name: string, cleanUps: CleanUp[]): Promise<void> {
  const run = (statement: string): Promise<unknown> =>
    withHive(parseHiveUrl(serverUrl, 'HIVE_URL'), new AbortController().signal, (hive) => hive.run(statement));
  await run(`CREATE DATABASE ${name}`);
  cleanUps.push(() => run(`DROP DATABASE ${name} CASCADE`));
}

async function startTemporal(cleanUps: CleanUp[]): Promise<NativeConnection> {
  const options = [
    ...['--headless', '--ip', '127.0.0.1', '--port', String(TEMPORAL_PORT), '--log-level', 'never'],
    ...['--dynamic-config-value', `limit.historyCount.suggestContinueAsNew=${LONG_HISTORY_EVENTS}`],
  ];
  const server = spawn('temporal', ['server', 'start-dev', ...options], { stdio: ['ignore', 'pipe', 'inherit'] });
  cleanUps.push(() => server.kill('SIGKILL'));
  // It prints its address once it is ready.
  await once(server.stdout, 'readable');
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const connection = await NativeConnection.connect({ address: `127.0.0.1:${TEMPORAL_PORT}` });
  cleanUps.push(() => connection.close());
  return connection;
}
