import type { Connection, ConnectOptions, Login } from '../../databases/database';
import { driverOf, withConnection } from '../../databases/drivers';
import type { CheckedImportJob } from '../../job/import-job';
import type { Access, ConfiguredDatabase } from '../../lake/access';

const MAX_CONNECTS = 30;

export function sourceDatabase(access: Access, job: CheckedImportJob): ConfiguredDatabase {
  return access.database(job.source.database, 'source.database');
}

export function withSource<T>(
  access: Access,
  job: CheckedImportJob,
  signal: AbortSignal,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const database = sourceDatabase(access, job);
  return database.withConnectionSlot(signal, () => withConnection(database.login, job.source, signal, work));
}

/**
 * Behind a load balancer or a list of hosts, each connection may reach another replica, and no two hold quite the same
 * rows. So this connects again until it reaches `server`. If it never does, it takes any.
 */
export async function withConnectionTo<T>(
  server: number | undefined,
  login: Login,
  options: ConnectOptions,
  signal: AbortSignal,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const hosts = server === undefined ? [] : await listHosts(login);
  for (let connects = 1; hosts.length > 0 && connects < MAX_CONNECTS; connects++) {
    const host = hosts.shift() as Login;
    let isFound = false;
    try {
      const result = await withConnection(host, options, signal, async (connection) => {
        isFound = (await connection.identifyServer()) === server;
        return isFound ? work(connection) : undefined;
      });
      if (isFound) return result as T;
      hosts.push(host);
    } catch (error) {
      if (isFound || !hasSeveralHosts(login)) throw error;
    }
  }
  return withConnection(login, options, signal, work);
}

export function hasSeveralHosts({ otherHosts = [], isSrv }: Login): boolean {
  return otherHosts.length > 0 || isSrv === true;
}

async function listHosts(login: Login): Promise<Login[]> {
  const { otherHosts = [], ...first } = login;
  if (!hasSeveralHosts(login)) return [first];
  return driverOf(login).listLiveHosts?.(login) ?? [first, ...otherHosts.map((address) => ({ ...first, ...address }))];
}
