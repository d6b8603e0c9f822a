// An idle JVM disturbs a measurement, so only MariaDB and Temporal run throughout.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE, ROOT, remove } from './folders';

const SCRIPT = join(ROOT, 'scripts/services/main.sh');

/** The usual servers keep no log, which would slow the other scenarios' writes. */
const LOGGING = {
  mariadb: {
    MARIADB_PORT: '23316',
    // Commits that do not wait for the disk only shorten the setting up.
    DECANT_SERVER_OPTIONS:
      '--log-bin=binlog --server-id=1 --binlog-format=ROW --binlog-row-metadata=FULL --innodb-flush-log-at-trx-commit=0',
  },
  postgres: { POSTGRES_PORT: '25442', DECANT_SERVER_OPTIONS: '--wal-level=logical' },
};

export interface Service {
  port: number;
  processId: number;
}

const undoings: (() => void)[] = [];

function services(action: string, name: string, settings: NodeJS.ProcessEnv): string {
  return execFileSync(SCRIPT, [action, name], { env: { ...process.env, ...settings }, encoding: 'utf8' });
}

/** Starts a service unless it is running, and puts its addresses in the environment, until `releaseServices`. */
export function useService(name: string, settings: NodeJS.ProcessEnv = {}): Service {
  const before = { ...process.env };
  const wasStopped = services('status', name, settings).includes('stopped');
  undoings.push(() => {
    process.env = before;
    if (wasStopped) services('stop', name, settings);
  });
  services('start', name, settings);

  const exports = services('env', name, settings);
  const print = `${exports} "$0" --print 'JSON.stringify(process.env)'`;
  process.env = JSON.parse(execFileSync('bash', ['-c', print, process.execPath], { encoding: 'utf8' }));
  const folder = settings.DECANT_SERVICES_DIR ?? process.env.DECANT_SERVICES_DIR ?? join(CACHE, '../services');
  return {
    port: Number(/127\.0\.0\.1:(\d+)/.exec(exports)?.[1]),
    processId: Number.parseInt(readFileSync(join(folder, name, 'process'), 'utf8'), 10),
  };
}

/** An empty server that keeps a log, and is otherwise set up as the usual one of its kind is. */
export function useLoggingServer(name: keyof typeof LOGGING): Service {
  const settings = { ...LOGGING[name], DECANT_SERVICES_DIR: join(CACHE, 'servers') };
  const removeData = (): void => remove(join(settings.DECANT_SERVICES_DIR, name));
  // An interrupted benchmark leaves its server running.
  services('stop', name, settings);
  removeData();
  undoings.push(removeData);
  return useService(name, settings);
}

/** Stops the services that the scenario started. */
export function releaseServices(): void {
  for (const undo of undoings.splice(0).reverse()) undo();
}
