import { DecantError } from '../../job/errors';
import type { Row } from '../database';
import { addressOf } from '../jdbc-url';
import { markAsCopying } from '../statements';
import { ServerError } from './errors';
import type { MySqlLogin } from './jdbc-url';
import { type Session, withSession } from './session';

const LOOK_TIMEOUT_MS = 15_000;
/** It is marked too, and so counts the thread that asks. */
const COUNT_OWN = markAsCopying(`SELECT COUNT(*) AS own FROM information_schema.PROCESSLIST
  WHERE COMMAND <> 'Sleep' AND INFO LIKE '${markAsCopying('%')}'`);

/**
 * Threads_running without the threads that copy rows for Decant. A reader that is held still counts as running, so
 * with them a run could wait for itself.
 */
export function readThreadsRunning(login: MySqlLogin, writable: boolean): Promise<number> {
  return look(login, writable, async (session) => {
    const countOwn = async (): Promise<number> => Number((await session.query(COUNT_OWN))[0]?.own);
    const before = await countOwn();
    const [status] = await session.query("SHOW GLOBAL STATUS LIKE 'Threads_running'");
    // A statement may start or end between the looks.
    return Number(status?.Value) - Math.max(before, await countOwn());
  });
}

/** Of the channel that is furthest behind. Undefined while one is not replicating, since its lag is then unknown. */
export async function readLagSeconds(login: MySqlLogin): Promise<number | undefined> {
  const channels = await look(login, false, (session) => readChannels(session, login));
  if (channels.length === 0) {
    const message = `MySQL at ${addressOf(login)} is not a replica, so it has no lag to limit. Name the replicas to watch in \`backOff.replicas\`.`;
    throw new DecantError('InvalidJob', message, 'backOff.replicas');
  }
  const lags = channels.map((channel) => channel.Seconds_Behind_Source ?? channel.Seconds_Behind_Master);
  return lags.every(Boolean) ? Math.max(...lags.map(Number)) : undefined;
}

async function readChannels(session: Session, login: MySqlLogin): Promise<Row[]> {
  const version = (await session.query('SELECT VERSION() AS version'))[0]?.version ?? '';
  const isMariaDb = version.includes('MariaDB');
  const ofMySql = version.localeCompare('8.0.22', 'en', { numeric: true }) < 0 ? 'SLAVE' : 'REPLICA';
  try {
    return await session.query(`SHOW ${isMariaDb ? 'ALL SLAVES' : ofMySql} STATUS`);
  } catch (error) {
    if (!(error instanceof ServerError) || error.code !== 'AccessDenied') throw error;
    const privilege = isMariaDb ? 'REPLICA MONITOR' : 'REPLICATION CLIENT';
    const message = `${login.username} may not read the lag of MySQL at ${addressOf(login)}, which \`backOff.maxLagSeconds\` needs. Grant it ${privilege} ON *.*.`;
    throw new DecantError('AccessDenied', message, 'backOff.maxLagSeconds');
  }
}

/** With no database, so that an account which may only monitor will do. `writable` chooses the host as an export does. */
async function look<T>(login: MySqlLogin, writable: boolean, read: (session: Session) => Promise<T>): Promise<T> {
  const deadline = AbortSignal.timeout(LOOK_TIMEOUT_MS);
  try {
    return await withSession({ ...login, database: undefined }, { writable }, deadline, read);
  } catch (error) {
    if (!deadline.aborted) throw error;
    throw new DecantError('Unavailable', `MySQL at ${addressOf(login)} is too slow to say how busy it is.`);
  }
}
