import type { BinlogPosition, Snapshot } from '../../job/proof';
import type { Row, TableName } from '../database';
import { LOCK_WAIT_TIMEOUT, ServerError } from './errors';
import type { Session } from './session';
import { lockDefinitions } from './source-tables';
import { qualify } from './table-facts';

/** Writers queue behind a lock that is being waited for. */
const LOCK_WAIT_SECONDS = 3;
/** The server drops an idle connection, and so its lock, if the worker freezes while it holds one. */
const LOCK_HOLD_SECONDS = 10;
const SYNTAX_ERROR = 1064;

export interface Alignment extends Omit<Snapshot, 'connections'> {
  warnings: string[];
}

export async function startSnapshot(session: Session): Promise<void> {
  await session.query('SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ');
  await session.query('START TRANSACTION WITH CONSISTENT SNAPSHOT');
}

/** Starts the transaction of one of several readers, and keeps the tables of `statement` from being replaced. */
export async function startReading(session: Session, isSnapshot = false, statement?: string[]): Promise<void> {
  await (isSnapshot ? startSnapshot(session) : session.query('START TRANSACTION'));
  if (!statement) return;
  // A RENAME that came after the first reader waits for that one, and this one would wait behind the RENAME.
  await session.query(`SET lock_wait_timeout = ${LOCK_WAIT_SECONDS}`);
  await lockDefinitions(session, statement);
}

/**
 * Holds writers back while `startAll` runs, so that all the snapshots that it starts are the same. If no lock can be
 * had, it does not run.
 */
export async function withWritesHeld(
  session: Session,
  tables: TableName[] | undefined,
  startAll: () => Promise<void>,
): Promise<Alignment> {
  await session.query(`SET lock_wait_timeout = ${LOCK_WAIT_SECONDS}, wait_timeout = ${LOCK_HOLD_SECONDS}`);
  const lock = (await lockServer(session)) ? 'global' : (await lockTables(session, tables)) ? 'tables' : 'none';
  if (lock === 'none') {
    return unaligned(
      `no lock could be had within ${LOCK_WAIT_SECONDS} s. That takes the RELOAD or the LOCK TABLES privilege, and no long write`,
    );
  }
  await startAll();
  const binlog = await readPosition(session);
  // That the connection answers proves that its lock held throughout.
  await session.query('UNLOCK TABLES');
  if (typeof binlog === 'object') return { lock, binlog, warnings: [] };
  return { lock, warnings: [`The snapshot has no binlog position, since ${binlog}.`] };
}

export function unaligned(reason: string): Alignment {
  return { lock: 'none', warnings: [`One connection reads the snapshot, with no binlog position, since ${reason}.`] };
}

async function lockServer(session: Session): Promise<boolean> {
  // Even a flush that gives up leaves a table closed to all until the long statement that reads it has ended.
  const slow = await session.query(
    `SELECT 1 FROM information_schema.PROCESSLIST WHERE COMMAND IN ('Query', 'Execute') AND TIME > 1
       AND INFO IS NOT NULL LIMIT 1`,
  );
  return slow.length === 0 && tryLock(session, 'FLUSH NO_WRITE_TO_BINLOG TABLES WITH READ LOCK');
}

async function lockTables(session: Session, tables: TableName[] = []): Promise<boolean> {
  return tables.length > 0 && tryLock(session, `LOCK TABLES ${tables.map((table) => `${qualify(table)} READ`)}`);
}

async function tryLock(session: Session, sql: string): Promise<boolean> {
  try {
    await session.query(sql);
    return true;
  } catch (error) {
    if (error instanceof ServerError && (!error.retryable || error.errno === LOCK_WAIT_TIMEOUT)) return false;
    throw error;
  }
}

/** Or the reason why there is none. */
async function readPosition(session: Session): Promise<BinlogPosition | string> {
  const variables = await session.query("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'gtid_binlog_pos')");
  const { log_bin: log, gtid_binlog_pos: mariaDbGtid } = Object.fromEntries(
    variables.map((row) => [row.Variable_name, row.Value]),
  );
  if (log !== 'ON') return "the server's binary log is off";
  try {
    const [status] = await showStatus(session);
    const gtid = status?.Executed_Gtid_Set?.replaceAll('\n', '') || mariaDbGtid || undefined;
    return { file: status?.File as string, position: Number(status?.Position), gtid };
  } catch (error) {
    if (!(error instanceof ServerError && error.code === 'AccessDenied')) throw error;
    return 'the account lacks the REPLICATION CLIENT privilege';
  }
}

/** MySQL 8.4 knows only the first name, and MariaDB and MySQL 8.0 only the second. */
function showStatus(session: Session): Promise<Row[]> {
  return session.query('SHOW BINARY LOG STATUS').catch((error: unknown) => {
    if (!(error instanceof ServerError && error.errno === SYNTAX_ERROR)) throw error;
    return session.query('SHOW MASTER STATUS');
  });
}
