// The connections over which an export's steps reach its destination, and how they wait for its locks.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Login } from '../../databases/database';
import { driverOf, withConnection } from '../../databases/drivers';
import type { LockFailure, TableWriter } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import type { CheckedExportJob } from '../../job/export-job';
import type { ExportDestination, ExportRun, PlannedRun } from '../../job/export-steps';
import { targetName } from '../../job/export-target';
import type { Access, ConfiguredDatabase } from '../../lake/access';
import type { AllowedPiece } from '../../lake/source';
import { Ledger } from '../ledger/ledger';
import { stepContext } from '../step-context';
import { explainSize } from './check-size';

const GAP_MS = 1000;
/** Keeps the time for which a table's readers are held up below a tenth. */
const GAP_PER_BLOCKED_MS = 12;
const LONGEST_ROW_GAP_MS = 24_000;
const PATIENCE_MINUTES = 10;

export function destinationDatabase(access: Access, job: CheckedExportJob): ConfiguredDatabase {
  return access.database(job.destination.database, 'destination.database');
}

export type Writing = Pick<ExportRun, 'job' | 'hasBegun'>;
type Work<T> = (writer: TableWriter) => Promise<T>;

/** For every connection that looks for the host which takes the run's writes. */
export function writerDatabase(access: Access, { job, hasBegun }: Writing): ConfiguredDatabase {
  const database = destinationDatabase(access, job);
  return { ...database, login: { ...database.login, hasBegun, allowReadOnly: job.destination.allowReadOnly } };
}

export function withWriter<T>(
  login: Login,
  destination: ExportDestination,
  signal: AbortSignal,
  work: Work<T>,
  timeZone = destination.timeZone,
): Promise<T> {
  const { schema, table } = destination;
  return withConnection(login, { schema, table, timeZone, writable: true }, signal, async (connection) => {
    if (connection.writer) return work(await connection.writer(destination));
    throw new DecantError('Refused', `Decant cannot export to ${driverOf(login).name}.`, 'destination.database');
  });
}

/** What a thread needs to load a staging table, or to read it back. */
export interface StagingTask {
  run: PlannedRun;
  pieces: AllowedPiece[];
  login: Login;
}

/** For a thread. Its session is in the time zone of the input. */
export function withStagingWriter<T>({ run, login }: StagingTask, signal: AbortSignal, work: Work<T>): Promise<T> {
  const { destination } = run.job;
  return withWriter(login, destination, signal, work, destination.timeZone ?? run.plan.target.inputZone);
}

/** Takes no connection slot. A step that gives up on a lock is retried, and would look hung without a notice. */
export function withJobWriter<T>(access: Access, run: Writing, signal: AbortSignal, work: Work<T>): Promise<T> {
  return withWriter(writerDatabase(access, run).login, run.job.destination, signal, (writer) =>
    work(writer).catch(async (error: unknown) => {
      if (writer.session.asLockFailure(error)?.timedOut) await stepContext().notify(await describeLockWait(writer));
      throw pointToRelated(writer, explainSize(writer, error));
    }),
  );
}

export function withDestination<T>(access: Access, run: Writing, signal: AbortSignal, work: Work<T>): Promise<T> {
  return destinationDatabase(access, run.job).withConnectionSlot(signal, () =>
    withJobWriter(access, run, signal, work),
  );
}

export function withLedger<T>(
  access: Access,
  run: Writing & Partial<ExportRun>,
  signal: AbortSignal,
  work: (ledger: Ledger) => Promise<T>,
): Promise<T> {
  return withDestination(access, run, signal, (writer) => work(new Ledger(writer, run.owner)));
}

/** Tells the user who holds a lock. */
export type Announce = (notice: string) => void | Promise<void>;

/** Repeats `work` until it gets its locks. Others queue behind a waiter, so it waits briefly and leaves gaps. */
export async function patiently<T>(
  writer: TableWriter,
  signal: AbortSignal,
  work: () => Promise<T>,
  announce: Announce = stepContext().notify,
  /** Of the other tables that `work` changes, on the same connection. */
  others: TableWriter[] = [],
): Promise<T> {
  const { session } = writer;
  let deadline: number | undefined;
  let isAnnounced = false;
  let rowGapMs = GAP_MS / 2;
  for (let tries = 0; ; tries++) {
    for (const each of [writer, ...others]) await each.session.limitLockWaits(tries);
    let failure: LockFailure | undefined;
    try {
      return await work();
    } catch (error) {
      failure = session.asLockFailure(error);
      if (!failure) throw error;
    }
    deadline ??= Date.now() + PATIENCE_MINUTES * 60_000;
    if (Date.now() > deadline) {
      const problem = `A lock on ${namesOf([writer, ...others])} was not released in ${PATIENCE_MINUTES} minutes.`;
      const holders = await describeHolders([writer, ...others]);
      throw new DecantError('Refused', `${problem} ${holders} Run again once that transaction has ended.`);
    }
    if (failure.timedOut) {
      if (!isAnnounced) await announce(await describeLockWait(writer, ...others));
      isAnnounced = true;
      // A transaction that waits for one row keeps other writers from the rows that it already has.
      rowGapMs = Math.min(2 * rowGapMs, LONGEST_ROW_GAP_MS);
    }
    const gapMs = failure.blockedReadersMs === undefined ? rowGapMs : failure.blockedReadersMs * GAP_PER_BLOCKED_MS;
    await sleep(Math.max(GAP_MS, gapMs), undefined, { signal });
  }
}

export async function describeLockWait(...writers: TableWriter[]): Promise<string> {
  return `Waiting for a lock on ${namesOf(writers)}. ${await describeHolders(writers)}`;
}

function namesOf(writers: TableWriter[]): string {
  return writers.map(({ destination }) => targetName(destination)).join(' or ');
}

async function describeHolders(writers: TableWriter[]): Promise<string> {
  const sentences = new Set<string>();
  for (const { session } of writers) sentences.add(await session.describeLockHolders());
  return [...sentences].join(' ');
}

/** Once a parent's keys change, its table and its children's cannot be replaced one after the other in any order. */
export function pointToRelated({ destination }: TableWriter, error: unknown, command = 'export-all-tables'): unknown {
  const isRefusal = error instanceof DecantError && (error.code === 'BadValue' || error.code === 'Refused');
  if (!isRefusal || destination.mode !== 'replace' || !/foreign key/i.test(error.message)) return error;
  const advice = `To change related tables together, use decant ${command}.`;
  return new DecantError(error.code, `${error.message} ${advice}`, error.field);
}
