import { DecantError, unless } from '../../job/errors';
import type { Row, ServerLoad } from '../database';
import { markAsCopying } from '../shared/statements';
import type { Session } from './session';

/** It has Decant's mark itself, so the thread that asks is counted too. */
const COUNT_OWN = markAsCopying(`SELECT COUNT(*) AS own FROM information_schema.PROCESSLIST
  WHERE COMMAND <> 'Sleep' AND INFO LIKE '${markAsCopying('%')}'`);

export function mySqlLoad(session: Session): ServerLoad {
  const countOwn = async (): Promise<number> => Number((await session.query(COUNT_OWN))[0]?.own);
  return {
    async countRunning() {
      const before = await countOwn();
      const [status] = await session.query("SHOW GLOBAL STATUS LIKE 'Threads_running'");
      // A statement may start or end between the looks.
      return Number(status?.Value) - Math.max(before, await countOwn());
    },

    /** Of the channel that is furthest behind. */
    async readLag() {
      const channels = await readChannels(session);
      if (channels.length === 0) return 'not a replica';
      const lags = channels.map((channel) => channel.Seconds_Behind_Source ?? channel.Seconds_Behind_Master);
      return lags.every(Boolean) ? Math.max(...lags.map(Number)) : 'stopped';
    },
  };
}

async function readChannels(session: Session): Promise<Row[]> {
  const version = (await session.query('SELECT VERSION() AS version'))[0]?.version ?? '';
  const isMariaDb = version.includes('MariaDB');
  const ofMySql = version.localeCompare('8.0.22', 'en', { numeric: true }) < 0 ? 'SLAVE' : 'REPLICA';
  const channels = await unless('AccessDenied', session.query(`SHOW ${isMariaDb ? 'ALL SLAVES' : ofMySql} STATUS`));
  if (channels) return channels;
  const privilege = isMariaDb ? 'REPLICA MONITOR' : 'REPLICATION CLIENT';
  const message = `${session.login.username} may not read the lag of ${session.serverName}, which \`backOff.maxLagSeconds\` needs. Grant it ${privilege} ON *.*.`;
  throw new DecantError('AccessDenied', message, 'backOff.maxLagSeconds');
}
