import type { TestContext } from 'vitest';
import { tempDir } from '../../support/decant';
import { startPrivateMariaDb } from '../support/private-mariadb';
import { startPrivatePostgres } from '../support/private-postgres';
import { startEmptyTemporal } from '../support/private-servers';

/** Its clocks go back once a year, so one wall-clock time can be two instants. */
export const SERVER_ZONE = 'Europe/Berlin';
const LOGGING = ['--log-bin=log', '--binlog-format=ROW', '--server-id=1', '--innodb-flush-log-at-trx-commit=2'];

export type Servers = Awaited<ReturnType<typeof startServers>>;

export async function startServers(test: TestContext) {
  const [mysql, postgres, temporal] = await Promise.all([
    startPrivateMariaDb(test, LOGGING, SERVER_ZONE),
    startPrivatePostgres(test, ['--wal-level=logical', `--timezone=${SERVER_ZONE}`]),
    startEmptyTemporal(test, ['--db-filename', `${tempDir(test)}/db`]),
  ]);
  return { mysql, postgres, temporal };
}
