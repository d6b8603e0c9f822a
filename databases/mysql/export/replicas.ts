// A replica that filters tables, as with replicate-do-table, has the target and none of Decant's tables. Its primary
// cannot know of the filter, so nothing that changes the target may name another table in the binary log.
import type { Session } from '../session';
import { seesAllConnections } from './target/privileges';
import { readVariables } from './target/table';

/** A condition that is always true. Under MIXED, a statement that mentions UUID() is logged as the rows that it changed. */
export const LOGGED_AS_ROWS = "(TRUE OR UUID() = '')";

/** Why a swap is not safe for replicas, unless the server is seen to have none. A RENAME is always logged as it is. */
export async function findReplicaRisk(session: Session): Promise<string | undefined> {
  if ((await readVariables(session, 'log_bin')).log_bin !== 'ON') return undefined;
  const replicas = await countReplicas(session);
  if (replicas === 0) return undefined;
  const risk = 'a swap would stop a replica that filters tables';
  return replicas
    ? `the server has replicas, and ${risk}`
    : `${risk}, and the account needs PROCESS to see that there is none`;
}

async function countReplicas(session: Session): Promise<number | undefined> {
  // MariaDB tells any account, and also counts those that have connected since it started.
  const counters = await session.query(
    "SHOW GLOBAL STATUS WHERE Variable_name IN ('Slaves_connected', 'Slave_connections')",
  );
  if (counters.length > 0) return Math.max(...counters.map(({ Value }) => Number(Value)));
  if (!(await seesAllConnections(session))) return undefined;
  const dumps = await session.query("SELECT ID FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'");
  return dumps.length;
}
