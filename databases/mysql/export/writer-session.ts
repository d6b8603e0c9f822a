// Transactions and locks, as an export uses them.
import { DecantError, messageOf } from '../../../job/errors';
import { NOT_KNOWN } from '../../../job/receipts';
import type { WriterSession } from '../../table-writer';
import { LOCK_WAIT_TIMEOUT, ServerError } from '../errors';
import { ServerThread } from '../server-thread';
import type { Session } from '../session';
import { explainRejection, tryRows } from './faults';
import { describeLockHolders } from './lock-holders';
import { isTooLarge } from './size-limit';
import { listTablesLike } from './target/table';

/** A row that changed after the snapshot, a deadlock, and a conflict with another member of a group. */
const CONFLICTS = [1020, 1213, 3101];
const INCOMPLETE_ROLLBACK = '1196';
const ROW_LOCK_WAIT_SECONDS = 2;
/** The shortest that MySQL allows comes first. Longer ones outlast slower readers. */
const TABLE_LOCK_WAIT_SECONDS = [1, 1, 1, 1, 1, 2, 2, 2, 3];

/** A statement gave up on a table's exclusive lock. Every reader of the table queued behind it meanwhile. */
class BlockedReaders extends ServerError {
  constructor(
    { errno, reason }: ServerError,
    readonly blockedMs: number,
  ) {
    super(errno, reason);
  }
}

export function writerSession(session: Session, target: string): WriterSession {
  return {
    query: (sql) => session.query(sql),
    write: async (sql) => (await session.write(sql)).rows,
    transaction: (work) => inTransaction(session, work),
    tryRows: (work) => tryRows(session, work),
    explainRejection,
    isTooLarge,
    async limitLockWaits(tries) {
      const seconds = TABLE_LOCK_WAIT_SECONDS[tries] ?? TABLE_LOCK_WAIT_SECONDS.at(-1);
      await session.write(`SET lock_wait_timeout = ${seconds}, innodb_lock_wait_timeout = ${ROW_LOCK_WAIT_SECONDS}`);
    },
    asLockFailure(error) {
      if (!isLockFailure(error)) return undefined;
      const blockedReadersMs = error instanceof BlockedReaders ? error.blockedMs : undefined;
      return { timedOut: error.errno === LOCK_WAIT_TIMEOUT, blockedReadersMs };
    },
    describeLockHolders: () => describeLockHolders(session, target),
    address: session.thread.address,
    async endOthers(addresses) {
      const others = await session.query('SELECT ID FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID()');
      for (const address of addresses.filter(({ id }) => others.some(({ ID }) => Number(ID) === id))) {
        await new ServerThread(session.login, address).kill();
      }
    },
    listTables: (prefix) => listTablesLike(session, prefix),
  };
}

export async function inTransaction<T>(session: Session, work: () => Promise<T>): Promise<T> {
  await session.write('START TRANSACTION');
  try {
    const result = await work();
    await session.refuseReadOnly();
    await session.write('COMMIT');
    return result;
  } catch (error) {
    // A session that cannot roll back is lost, and the server then does it.
    const rollback = await session.write('ROLLBACK').catch(() => undefined);
    const warnings = rollback?.hasWarnings ? await session.query('SHOW WARNINGS') : [];
    if (!warnings.some(({ Code }) => Code === INCOMPLETE_ROLLBACK)) throw error;
    throw new DecantError(
      'OutcomeUnknown',
      `${messageOf(error)} But a trigger or procedure has written to a table that cannot roll back, such as a MyISAM ` +
        `one. ${NOT_KNOWN}: check what it wrote before running the export again.`,
    );
  }
}

/** Runs a RENAME or ALTER of a table that others may read. For work that is done `patiently`. */
export async function writeExclusively(session: Session, sql: string): Promise<void> {
  await session.refuseReadOnly();
  const start = performance.now();
  await session.write(sql).catch((error: unknown) => {
    throw isLockFailure(error) ? new BlockedReaders(error, performance.now() - start) : error;
  });
}

export function isLockFailure(error: unknown): error is ServerError {
  return error instanceof ServerError && [LOCK_WAIT_TIMEOUT, ...CONFLICTS].includes(error.errno);
}
