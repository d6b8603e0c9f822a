// Behind a load balancer or a list of hosts, each connection may reach another replica, and no two replicas hold quite the same rows.

import { DecantError, unless } from '../../job/errors';
import type { ConnectOptions } from '../database';
import { addressOf } from '../jdbc-url';
import { fingerprint } from '../statements';
import { hostsOf, isSilent } from './hosts';
import type { MySqlLogin } from './jdbc-url';
import { type Session, withSession } from './session';
import { quoteText } from './sql';

const MAX_CONNECTS = 30;

/** A number that tells the servers behind one address apart. */
export async function identifyServer(session: Session): Promise<number> {
  const [row] = await session.query("SELECT CONCAT_WS(':', @@hostname, @@port, @@server_id, @@datadir) AS server");
  return fingerprint(row?.server);
}

/** As `withSession`, but connects again until it reaches `server`. If it never does, it takes any. */
export async function withSessionOn<T>(
  server: number | undefined,
  login: MySqlLogin,
  options: ConnectOptions,
  signal: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const all = server === undefined ? [] : await hostsOf(login);
  const hosts = all.filter((host) => all.length === 1 || !isSilent(host));
  for (let connects = 1; hosts.length > 0 && connects < MAX_CONNECTS; connects++) {
    const host = hosts.shift() as MySqlLogin;
    let isFound = false;
    try {
      const result = await withSession(host, options, signal, async (session) => {
        isFound = (await identifyServer(session)) === server;
        return isFound ? work(session) : undefined;
      });
      if (isFound) return result as T;
      hosts.push(host);
    } catch (error) {
      if (isFound || all.length === 1) throw error;
    }
  }
  return withSession(login, options, signal, work);
}

/** The GTIDs of all that the server holds. Undefined if it can take a write that they do not show. */
export async function readGtids(session: Session): Promise<string | undefined> {
  const gtids = session.isMariaDb
    ? 'IF(@@log_bin OR @@read_only, @@gtid_current_pos, NULL)'
    : "IF(@@gtid_mode = 'ON' AND (@@log_bin OR @@read_only), @@GLOBAL.gtid_executed, NULL)";
  const [row] = (await unless('BadSql', session.query(`SELECT ${gtids} AS gtids`))) ?? [];
  return row?.gtids || undefined;
}

/**
 * For an incremental load. A replica that lags would lack rows that the new cursor has already passed, so another server
 * will do only if it has all of `gtids`.
 */
export async function requireServer(
  session: Session,
  server: number | undefined,
  gtids: string | undefined,
  login: MySqlLogin,
): Promise<void> {
  if (server === undefined || (await identifyServer(session)) === server) return;
  if (gtids !== undefined && (await hasApplied(session, quoteText(gtids)))) return;
  const mayPass = gtids !== undefined || login.otherHosts || login.isSrv;
  const message = `${addressOf(login)} no longer leads to the server on which this load found its new rows, or to one that is known to have them all. Run it again, or connect to one server.`;
  throw new DecantError(mayPass ? 'Unavailable' : 'SourceChanged', message);
}

async function hasApplied(session: Session, gtids: string): Promise<boolean> {
  const test = session.isMariaDb
    ? `MASTER_GTID_WAIT(${gtids}, 0) = 0`
    : `GTID_SUBSET(${gtids}, @@GLOBAL.gtid_executed)`;
  return (await session.query(`SELECT ${test} AS applied`))[0]?.applied === '1';
}
