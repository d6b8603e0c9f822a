import { setTimeout as sleep } from 'node:timers/promises';
import type { LockFailure, TableWriter } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import { targetName } from '../../job/export-target';
import { stepContext } from '../step-context';

const GAP_MS = 1000;
/** Keeps the time for which a table's readers are held up below a tenth. */
const GAP_PER_BLOCKED_MS = 12;
const LONGEST_ROW_GAP_MS = 24_000;
const PATIENCE_MINUTES = 10;

/** Tells the user who holds a lock. */
export type Announce = (notice: string) => void | Promise<void>;

/** Repeats `work` until it gets its locks. Others queue behind a waiter, so it waits briefly and leaves gaps. */
export async function patiently<T>(
  writer: TableWriter,
  signal: AbortSignal,
  work: () => Promise<T>,
  announce: Announce = stepContext().notify,
): Promise<T> {
  const { session } = writer;
  let deadline: number | undefined;
  let isAnnounced = false;
  let rowGapMs = GAP_MS / 2;
  for (let tries = 0; ; tries++) {
    await session.limitLockWaits(tries);
    let failure: LockFailure | undefined;
    try {
      return await work();
    } catch (error) {
      failure = session.asLockFailure(error);
      if (!failure) throw error;
    }
    deadline ??= Date.now() + PATIENCE_MINUTES * 60_000;
    if (Date.now() > deadline) {
      const problem = `A lock on ${targetName(writer.destination)} was not released in ${PATIENCE_MINUTES} minutes.`;
      const holders = await session.describeLockHolders();
      throw new DecantError('Refused', `${problem} ${holders} Run again once that transaction has ended.`);
    }
    if (failure.timedOut) {
      if (!isAnnounced) await announce(await describeLockWait(writer));
      isAnnounced = true;
      // A transaction that waits for one row keeps other writers from the rows that it already has.
      rowGapMs = Math.min(2 * rowGapMs, LONGEST_ROW_GAP_MS);
    }
    const gapMs = failure.blockedReadersMs === undefined ? rowGapMs : failure.blockedReadersMs * GAP_PER_BLOCKED_MS;
    await sleep(Math.max(GAP_MS, gapMs), undefined, { signal });
  }
}

export async function describeLockWait({ destination, session }: TableWriter): Promise<string> {
  return `Waiting for a lock on ${targetName(destination)}. ${await session.describeLockHolders()}`;
}
