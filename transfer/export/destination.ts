import { Ledger } from '../../databases/mysql/export/ledger/ledger';
import { explainSize } from '../../databases/mysql/export/size-limit';
import { targetName } from '../../databases/mysql/export/target/probe-target';
import { announceHolders, type LockWait, withWriter } from '../../databases/mysql/export/transactions';
import type { Session } from '../../databases/mysql/session';
import type { CheckedExportJob } from '../../job/export-job';
import type { ExportRun } from '../../job/export-steps';
import type { Access, ConfiguredDatabase } from '../../lake/access';
import { stepContext } from '../step-context';

export function destinationDatabase(access: Access, job: CheckedExportJob): ConfiguredDatabase {
  return access.database(job.destination.database, 'destination.database');
}

type Writing = Pick<ExportRun, 'job' | 'hasBegun'>;

/** For every connection that looks for the host which takes the run's writes. */
export function writerDatabase(access: Access, { job, hasBegun }: Writing): ConfiguredDatabase {
  const database = destinationDatabase(access, job);
  return { ...database, login: { ...database.login, hasBegun, allowReadOnly: job.destination.allowReadOnly } };
}

export function withDestination<T>(
  access: Access,
  run: Writing,
  signal: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return destinationDatabase(access, run.job).withConnectionSlot(signal, () =>
    withJobWriter(access, run, signal, work),
  );
}

/** Takes no connection slot. A step that gives up on a lock is retried, and would look hung without a notice. */
export function withJobWriter<T>(
  access: Access,
  run: Writing,
  signal: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const { job } = run;
  return withWriter(writerDatabase(access, run).login, job.destination, signal, (session) =>
    work(session).catch(async (error: unknown) => {
      await announceHolders(session, lockWait(job), error);
      throw explainSize(error, job.destination);
    }),
  );
}

export function lockWait({ destination }: CheckedExportJob): LockWait {
  return { target: targetName(destination), announce: stepContext().notify };
}

export function withLedger<T>(
  access: Access,
  run: Writing & Partial<ExportRun>,
  signal: AbortSignal,
  work: (ledger: Ledger) => Promise<T>,
): Promise<T> {
  return withDestination(access, run, signal, (session) =>
    work(new Ledger(session, writerDatabase(access, run).login, targetName(run.job.destination), run.owner)),
  );
}
