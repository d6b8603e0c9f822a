// The connections over which an export's steps reach its destination.
import type { Login } from '../../databases/database';
import { driverOf, withConnection } from '../../databases/drivers';
import type { TableWriter } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import type { CheckedExportJob } from '../../job/export-job';
import type { ExportDestination, ExportRun } from '../../job/export-steps';
import type { Access, ConfiguredDatabase } from '../../lake/access';
import { Ledger } from '../ledger/ledger';
import { stepContext } from '../step-context';
import { explainSize } from './check-size';
import { describeLockWait } from './lock-waits';

export function destinationDatabase(access: Access, job: CheckedExportJob): ConfiguredDatabase {
  return access.database(job.destination.database, 'destination.database');
}

type Writing = Pick<ExportRun, 'job' | 'hasBegun'>;

/** For every connection that looks for the host which takes the run's writes. */
export function writerDatabase(access: Access, { job, hasBegun }: Writing): ConfiguredDatabase {
  const database = destinationDatabase(access, job);
  return { ...database, login: { ...database.login, hasBegun, allowReadOnly: job.destination.allowReadOnly } };
}

export function withWriter<T>(
  login: Login,
  destination: ExportDestination,
  signal: AbortSignal,
  work: (writer: TableWriter) => Promise<T>,
  timeZone = destination.timeZone,
): Promise<T> {
  return withConnection(login, { schema: destination.schema, timeZone, writable: true }, signal, async (connection) => {
    if (connection.writer) return work(await connection.writer(destination));
    throw new DecantError('Refused', `Decant cannot export to ${driverOf(login).name}.`, 'destination.database');
  });
}

/** Takes no connection slot. A step that gives up on a lock is retried, and would look hung without a notice. */
export function withJobWriter<T>(
  access: Access,
  run: Writing,
  signal: AbortSignal,
  work: (writer: TableWriter) => Promise<T>,
): Promise<T> {
  return withWriter(writerDatabase(access, run).login, run.job.destination, signal, (writer) =>
    work(writer).catch(async (error: unknown) => {
      if (writer.session.asLockFailure(error)?.timedOut) await stepContext().notify(await describeLockWait(writer));
      throw explainSize(writer, error);
    }),
  );
}

export function withDestination<T>(
  access: Access,
  run: Writing,
  signal: AbortSignal,
  work: (writer: TableWriter) => Promise<T>,
): Promise<T> {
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
