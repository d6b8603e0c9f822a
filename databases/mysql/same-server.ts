// Behind a load balancer or a list of hosts, each connection may reach another replica, and no two replicas hold quite the same rows.

import { unless } from '../../job/errors';
import { fingerprint } from '../statements';
import type { Session } from './session';
import { quoteText } from './sql';

/** A number that tells the servers behind one address apart. */
export async function identifyServer(session: Session): Promise<number> {
  const [row] = await session.query("SELECT CONCAT_WS(':', @@hostname, @@port, @@server_id, @@datadir) AS server");
  return fingerprint(row?.server);
}

/** The GTIDs of all that the server holds. Undefined if it can take a write that they do not show. */
export async function readGtids(session: Session): Promise<string | undefined> {
  const gtids = session.isMariaDb
    ? 'IF(@@log_bin OR @@read_only, @@gtid_current_pos, NULL)'
    : "IF(@@gtid_mode = 'ON' AND (@@log_bin OR @@read_only), @@GLOBAL.gtid_executed, NULL)";
  const [row] = (await unless('BadSql', session.query(`SELECT ${gtids} AS gtids`))) ?? [];
  return row?.gtids || undefined;
}

export async function hasApplied(session: Session, gtids: string): Promise<boolean> {
  const test = session.isMariaDb
    ? `MASTER_GTID_WAIT(${quoteText(gtids)}, 0) = 0`
    : `GTID_SUBSET(${quoteText(gtids)}, @@GLOBAL.gtid_executed)`;
  return (await session.query(`SELECT ${test} AS applied`))[0]?.applied === '1';
}
