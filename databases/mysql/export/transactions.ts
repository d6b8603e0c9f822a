import { setTimeout as sleep } from 'node:timers/promises';
import { DecantError, messageOf } from '../../../job/errors';
import type { ExportDestination } from '../../../job/export-steps';
import { NOT_KNOWN } from '../../../job/receipts';
import { LOCK_WAIT_TIMEOUT, ServerError } from '../errors';
import type { MySqlLogin } from '../jdbc-url';
import { type Session, withSession } from '../session';
import { describeLockHolders } from './lock-holders';

/** A row that changed after the snapshot, a deadlock, and a conflict with another member of a group. */
const CONFLICTS = [1020, 1213, 3101];
const INCOMPLETE_ROLLBACK = '1196';
const ROW_LOCK_WAIT_SECONDS = 2;
/** The shortest that MySQL allows comes first. Longer ones outlast slower readers. */
const TABLE_LOCK_WAIT_SECONDS = [1, 1, 1, 1, 1, 2, 2, 2, 3];
const GAP_MS = 1000;
/** Keeps the time for which a table's readers are held up below a tenth. */
const GAP_PER_BLOCKED_MS = 12;
const LONGEST_ROW_GAP_MS = ROW_LOCK_WAIT_SECONDS * 1000 * GAP_PER_BLOCKED_MS;
const PATIENCE_MINUTES = 10;

/** The target that a session writes to, and where to say who holds a lock that the session waits for. */
export interface LockWait {
  target: string;
  announce(notice: string): void | Promise<void>;
}

/** A statement gave up on a table's exclusive lock. Every reader of the table queued behind it meanwhile. */
class BlockedReaders extends ServerError {
  constructor(
    { errno, reason }: ServerError,
    readonly blockedMs: number,
  ) {
    super(errno, reason);
  }
}

export function withWriter<T>(
  login: MySqlLogin,
  { timeZone, procedure }: Pick<ExportDestination, 'timeZone' | 'procedure'>,
  signal: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return withSession(login, { timeZone, writable: true }, signal, async (session) => {
    // With this on, MariaDB ends a transaction at each row that others have changed since it began, and a publish to a
    // busy table would never finish. Decant writes nothing from its snapshot, but a procedure may.
    if (!procedure) {
      await session.write('/*M! SET innodb_snapshot_isolation = OFF */').catch((error: unknown) => {
        if (!(error instanceof ServerError) || error.retryable) throw error;
      });
    }
    return work(session);
  });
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

/** Repeats `work` until it gets its locks. Others queue behind a waiter, so it waits briefly and leaves gaps. */
export async function patiently<T>(
  session: Session,
  signal: AbortSignal,
  wait: LockWait,
  work: () => Promise<T>,
): Promise<T> {
  let deadline: number | undefined;
  let isAnnounced = false;
  let rowGapMs = GAP_MS / 2;
  for (let tries = 0; ; tries++) {
    const seconds = TABLE_LOCK_WAIT_SECONDS[tries] ?? TABLE_LOCK_WAIT_SECONDS.at(-1);
    await session.write(`SET lock_wait_timeout = ${seconds}, innodb_lock_wait_timeout = ${ROW_LOCK_WAIT_SECONDS}`);
    let failure: ServerError;
    try {
      return await work();
    } catch (error) {
      if (!isLockFailure(error)) throw error;
      failure = error;
    }
    deadline ??= Date.now() + PATIENCE_MINUTES * 60_000;
    if (Date.now() > deadline) {
      const holders = await describeLockHolders(session, wait.target);
      const message = `A lock on ${wait.target} was not released in ${PATIENCE_MINUTES} minutes. ${holders} Run again once that transaction has ended.`;
      throw new DecantError('Refused', message);
    }
    if (!isAnnounced) isAnnounced = await announceHolders(session, wait, failure);
    // A transaction that waits for one row keeps other writers from the rows that it already has.
    if (failure.errno === LOCK_WAIT_TIMEOUT) rowGapMs = Math.min(2 * rowGapMs, LONGEST_ROW_GAP_MS);
    const gapMs = failure instanceof BlockedReaders ? failure.blockedMs * GAP_PER_BLOCKED_MS : rowGapMs;
    await sleep(Math.max(GAP_MS, gapMs), undefined, { signal });
  }
}

/** If `error` ended a wait for a lock, says whom the wait was for, and returns true. */
export async function announceHolders(session: Session, wait: LockWait, error: unknown): Promise<boolean> {
  if (!(error instanceof ServerError && error.errno === LOCK_WAIT_TIMEOUT)) return false;
  await wait.announce(`Waiting for a lock on ${wait.target}. ${await describeLockHolders(session, wait.target)}`);
  return true;
}

export function isLockFailure(error: unknown): error is ServerError {
  return error instanceof ServerError && [LOCK_WAIT_TIMEOUT, ...CONFLICTS].includes(error.errno);
}
