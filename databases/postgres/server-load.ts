import { DecantError } from '../../job/errors';
import type { ServerLoad } from '../database';
import type { PostgresSession } from './session';

export function postgresLoad(session: PostgresSession): ServerLoad {
  return {
    async countRunning() {
      const [row] = await session.query(
        `SELECT pg_has_role('pg_read_all_stats', 'USAGE') AS "maySee", count(*) AS running FROM pg_stat_activity
         WHERE state = 'active' AND backend_type = 'client backend' AND application_name NOT LIKE 'decant%'`,
      );
      if (row?.maySee === 't') return Number(row.running);
      // It would see only its own sessions, and take a busy server for an idle one.
      const message = `${session.login.username} may not see the other sessions of ${session.serverName}, which \`backOff.maxThreadsRunning\` needs. Grant it pg_read_all_stats.`;
      throw new DecantError('AccessDenied', message, 'backOff.maxThreadsRunning');
    },

    async readLag() {
      if (!session.isStandby) return 'not a replica';
      // The last replayed commit grows old on an idle primary too, so it counts only while there is more to replay.
      const [row] = await session.query(
        `SELECT CASE WHEN pg_last_wal_receive_lsn() <= pg_last_wal_replay_lsn() THEN 0 ELSE
           floor(extract(epoch FROM now() - coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time())))
         END AS seconds FROM pg_stat_wal_receiver WHERE NOT pg_is_wal_replay_paused()`,
      );
      return row ? Number(row.seconds) : 'stopped';
    },
  };
}
