import { ServerError, saysReadOnly } from '../../databases/mysql/errors';
import { START } from '../../databases/mysql/export/ledger/splits';
import { DirectCalls } from '../../databases/mysql/export/load/direct-calls';
import { createCaller, createInserter, createRowWriter, type Writer } from '../../databases/mysql/export/load/writers';
import { addRows } from '../../databases/mysql/export/publish/add-rows';
import { applyStaged } from '../../databases/mysql/export/publish/apply-staged';
import { StagedRows } from '../../databases/mysql/export/publish/staged-rows';
import { adoptStaging, requireEmpty } from '../../databases/mysql/export/staging';
import { inTransaction } from '../../databases/mysql/export/transactions';
import { ServerThread } from '../../databases/mysql/server-thread';
import type { Session } from '../../databases/mysql/session';
import { quoteName } from '../../databases/mysql/sql';
import { DecantError } from '../../job/errors';
import type { CheckedExportJob } from '../../job/export-job';
import type { RowChanges } from '../../job/export-result';
import {
  type ExportRun,
  NO_CHANGES,
  type PublishedRows,
  type TargetTable,
  type ThreadAddress,
} from '../../job/export-steps';
import { ROLLED_BACK } from '../../job/receipts';
import type { Totals } from '../../job/result';
import type { Access } from '../../lake/access';
import { runSplit } from '../run-split';
import { SharedProgress } from '../shared-progress';
import { stepContext } from '../step-context';
import { checkSize } from './check-size';
import { destinationDatabase, withJobWriter, writerDatabase } from './destination';
import { checkInput } from './input';
import { type Load, loadPieces } from './load-pieces';
import { allowPieces } from './piece-reader';
import { survey } from './survey';

/** No ledger names a frozen attempt's thread for another to kill, so the server is told to drop it. */
const IDLE_SECONDS = 60;

/** Sends the whole input through a writer, and returns how many rows that was. */
type Feed = (target: TargetTable, writer: Writer, check?: Load['check']) => Promise<number>;

/** The whole export in one transaction, for an account that can keep neither a staging table nor a ledger. */
export function exportDirectly(
  access: Access,
  run: ExportRun,
  attempt: number,
  rowsPerSecond: number,
  signal: AbortSignal,
): Promise<Totals & PublishedRows> {
  const progress = new SharedProgress();
  progress.rowsPerSecond = rowsPerSecond;
  const database = writerDatabase(access, run);
  return runSplit(
    access,
    { number: 0, direction: 'export', database, backOff: run.job.backOff, progress },
    signal,
    (stop) => inOneTransaction(access, run, attempt, progress, stop),
  );
}

function inOneTransaction(
  access: Access,
  run: ExportRun,
  attempt: number,
  progress: SharedProgress,
  cancelled: AbortSignal,
): Promise<Totals & PublishedRows> {
  const { job, scratchDir } = run;
  // A cancel stops everything but the commit, which would then have no known outcome.
  const stopper = new AbortController();
  const { signal } = stopper;
  const stop = (): void => stopper.abort(cancelled.reason);
  cancelled.throwIfAborted();
  cancelled.addEventListener('abort', stop);

  return withJobWriter(access, run, signal, async (session) => {
    const { target, splits, warnings } = await survey(access, { job, scratchDir }, session, signal);
    await checkSize(access, job, session, { target, splits }, signal);
    const pieces = await allowPieces(access, splits.flat());
    let totals: Totals = START;
    const feed: Feed = async (into, writer, check) => {
      const load: Load = {
        session,
        format: job.format,
        target: into,
        writer,
        pieces,
        check,
        commit: (_, __, write) => write(),
      };
      totals = await loadPieces(load, START, progress, signal);
      return totals.rows;
    };

    await session.write(`SET wait_timeout = ${IDLE_SECONDS}`);
    const permit = stepContext().commitPermit(attempt, session.thread.address);
    const calls = new DirectCalls(session, target.name, permit);
    const result = await inTransaction(session, async () => {
      const changes = await change(session, job, target, feed, calls);
      await checkInput(access, { job, scratchDir }, pieces);
      cancelled.removeEventListener('abort', stop);
      if (calls.commitsItself) warnings.push(`${target.name} commits by itself, so the export was not all or nothing.`);
      else await permit.take();
      return { rows: totals.rows, bytes: totals.bytes, altered: totals.altered, changes, warnings };
    }).catch((error: unknown) => {
      if (!calls.commitsItself && error instanceof ServerError && saysReadOnly(error)) {
        throw new DecantError('Unavailable', `${error.message} ${ROLLED_BACK}.`);
      }
      throw signal.aborted ? error : calls.explain(error);
    });
    // No later step asks the new primary for a commit that came just after a demotion.
    await session
      .refuseReadOnly()
      .catch((error: unknown) => (error instanceof ServerError ? Promise.reject(error) : undefined));
    return result;
  });
}

async function change(
  session: Session,
  { destination }: CheckedExportJob,
  probed: TargetTable,
  feed: Feed,
  calls: DirectCalls,
): Promise<RowChanges> {
  if (destination.stagingTable) {
    const { target, staging } = await adoptStaging(session, probed, destination.stagingTable);
    await requireEmpty(session, staging.table, destination);
    const count = await feed(target, await createInserter(session, target, staging));
    const changes = await applyStaged(new StagedRows(session, target, staging), destination, count);
    await session.write(`DELETE FROM ${quoteName(staging.table)}`);
    return changes;
  }
  if (probed.parameters) {
    await feed(probed, await createCaller(session, probed, calls));
    return NO_CHANGES;
  }
  if (probed.match) {
    const changes = { ...NO_CHANGES };
    await feed(probed, await createRowWriter(session, probed, destination.mode === 'upsert', changes));
    return changes;
  }
  return addRows(session, destination, probed, async (check) =>
    feed(probed, await createInserter(session, probed), check),
  );
}

export function revokeLeave(access: Access, { job }: ExportRun, thread: ThreadAddress): Promise<void> {
  return new ServerThread(destinationDatabase(access, job).login, { ...thread, id: Number(thread.id) }).kill();
}
