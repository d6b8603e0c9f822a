// MySQL has no way to share a snapshot, so readers start theirs while a lock holds writers back.
import { unless } from '../../job/errors';
import type { BinlogPosition } from '../../job/proof';
import type { Row, TableName } from '../database';
import type { HeldWrites, Reading } from '../reading';
import { LOCK_WAIT_TIMEOUT, ServerError } from './errors';
import type { Session } from './session';
import { findTables, findWatchedTables, lockDefinitions, readVersion, withDefinitionsLocked } from './source-tables';
import { quoteText } from './sql';
import { qualify } from './table-facts';

/** Writers queue behind a lock that is being waited for. */
const LOCK_WAIT_SECONDS = 3;
/** The server drops an idle connection, and so its lock, if the worker freezes while it holds one. */
const LOCK_HOLD_SECONDS = 10;
const SYNTAX_ERROR = 1064;

export function mySqlReading(session: Session): Reading {
  let isInTransaction = false;
  return {
    findTables: (sql) => findWatchedTables(session, sql),
    async readVersion(tables, statement) {
      if (statement && !isInTransaction) await session.query('START TRANSACTION');
      if (statement) await lockDefinitions(session, statement);
      return readVersion(session, tables);
    },
    readPosition: () => readGtids(session),
    hasApplied: async (gtids, isSameServer) => isSameServer || hasApplied(session, gtids),
    readSplit(statement, watched, work) {
      isInTransaction = watched !== undefined;
      // A single statement holds its own locks.
      return watched ? withDefinitionsLocked(session, statement, watched, work) : work();
    },
    async begin(statement, { isSnapshot, isShared }) {
      isInTransaction = true;
      if (isSnapshot) await session.query('SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ');
      await session.query(`START TRANSACTION${isSnapshot ? ' WITH CONSISTENT SNAPSHOT' : ''}`);
      if (!isShared) return;
      // A RENAME that came after the first reader waits for that one, and this one would wait behind the RENAME.
      await session.query(`SET lock_wait_timeout = ${LOCK_WAIT_SECONDS}`);
      await lockDefinitions(session, statement);
    },
    async whyNoSnapshot(sql) {
      const plain = (await findTables(session, sql)).tables.find(({ keepsNoSnapshots }) => keepsNoSnapshots);
      return plain && `${plain.table} is a ${plain.engine} table, which keeps no snapshots. Convert it to InnoDB`;
    },
    holdWrites: (sql, startAll) => holdWrites(session, sql, startAll),
  };
}

async function holdWrites(
  session: Session,
  sql: string,
  startAll: () => Promise<void>,
): Promise<HeldWrites | { failure: string }> {
  const found = await findTables(session, sql);
  const tables = found.callsFunction ? [] : found.tables;
  await session.query(`SET lock_wait_timeout = ${LOCK_WAIT_SECONDS}, wait_timeout = ${LOCK_HOLD_SECONDS}`);
  const lock = (await lockServer(session)) ? 'global' : (await lockTables(session, tables)) ? 'tables' : 'none';
  if (lock === 'none') {
    const needs = 'That takes the RELOAD or the LOCK TABLES privilege, and no long write';
    return { failure: `no lock could be had within ${LOCK_WAIT_SECONDS} s. ${needs}` };
  }
  await startAll();
  const binlog = await readBinlogPosition(session);
  // That the connection answers proves that its lock held throughout.
  await session.query('UNLOCK TABLES');
  if (typeof binlog === 'object') return { lock, binlog, warnings: [] };
  return { lock, warnings: [`The snapshot has no binlog position, since ${binlog}.`] };
}

async function lockServer(session: Session): Promise<boolean> {
  // Even a flush that gives up leaves a table closed to all until the long statement that reads it has ended.
  const slow = await session.query(
    `SELECT 1 FROM information_schema.PROCESSLIST WHERE COMMAND IN ('Query', 'Execute') AND TIME > 1
       AND INFO IS NOT NULL LIMIT 1`,
  );
  return slow.length === 0 && tryLock(session, 'FLUSH NO_WRITE_TO_BINLOG TABLES WITH READ LOCK');
}

async function lockTables(session: Session, tables: TableName[]): Promise<boolean> {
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
async function readBinlogPosition(session: Session): Promise<BinlogPosition | string> {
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

/** The GTIDs of all that the server holds. Undefined if it can take a write that they do not show. */
async function readGtids(session: Session): Promise<string | undefined> {
  const gtids = session.isMariaDb
    ? 'IF(@@log_bin OR @@read_only, @@gtid_current_pos, NULL)'
    : "IF(@@gtid_mode = 'ON' AND (@@log_bin OR @@read_only), @@GLOBAL.gtid_executed, NULL)";
  const [row] = (await unless('BadSql', session.query(`SELECT ${gtids} AS gtids`))) ?? [];
  return row?.gtids || undefined;
}

async function hasApplied(session: Session, gtids: string): Promise<boolean> {
  const test = session.isMariaDb
    ? `MASTER_GTID_WAIT(${quoteText(gtids)}, 0) = 0`
    : `GTID_SUBSET(${quoteText(gtids)}, @@GLOBAL.gtid_executed)`;
  return (await session.query(`SELECT ${test} AS applied`))[0]?.applied === '1';
}
