import { driverOf } from '../../databases/drivers';
import { StagedRows } from '../../databases/shared/staged-rows';
import type { DirectExport, DirectInput, TableWriter } from '../../databases/table-writer';
import type { RowChanges } from '../../job/export-result';
import type { ExportRun, PublishedRows, Staging, TargetTable, ThreadAddress } from '../../job/export-steps';
import { addAltered, type Totals, withColumns } from '../../job/result';
import type { Access } from '../../lake/access';
import { refuseRows } from '../ledger/claim';
import { START } from '../ledger/splits';
import { runSplit } from '../run-split';
import type { SharedProgress } from '../shared-progress';
import { stepContext } from '../step-context';
import { describeLockWait, destinationDatabase, withJobWriter, writerDatabase } from './destination';
import { loadPieces, type PieceLoad } from './load-pieces';
import { tryGivenTable } from './load-split';
import { allowPieces, checkInput, PieceReaders } from './piece-reader';
import { survey } from './plan';
import { applyStaged, refuseEmpty } from './publisher';

/** The whole export in one transaction, for an account that can keep neither a staging table nor a ledger. */
export function exportDirectly(
  access: Access,
  run: ExportRun,
  attempt: number,
  rowsPerSecond: number,
  signal: AbortSignal,
): Promise<Totals & PublishedRows> {
  const database = writerDatabase(access, run);
  const split = { number: 0, direction: 'export', database, backOff: run.job.backOff, rowsPerSecond } as const;
  return runSplit(access, split, signal, (stop, progress) => inOneTransaction(access, run, attempt, progress, stop));
}

function inOneTransaction(
  access: Access,
  run: ExportRun,
  attempt: number,
  progress: SharedProgress,
  cancelled: AbortSignal,
): Promise<Totals & PublishedRows> {
  const { job } = run;
  // A cancel stops everything but the commit, which would then have no known outcome.
  const stopper = new AbortController();
  const { signal } = stopper;
  const stop = (): void => stopper.abort(cancelled.reason);
  cancelled.throwIfAborted();
  cancelled.addEventListener('abort', stop);

  return withJobWriter(access, run, signal, async (writer) => {
    const { session } = writer;
    const { target, splits, warnings } = await survey(access, run, writer, signal);
    const pieces = await allowPieces(access, splits.flat());
    const locate = new PieceReaders(job.format, target.columns, signal).locator(access, pieces);
    let totals: Totals = START;

    function inputFor(into: TargetTable): DirectInput {
      const commit: PieceLoad['commit'] = (_, __, write) => write();
      const load: DirectInput['load'] = async (loader, check) => {
        const all = { session, format: job.format, target: into, loader, pieces, check, commit };
        totals = await loadPieces(all, START, progress, signal);
        refuseEmpty(job.destination, totals.rows);
        return totals.rows;
      };
      async function applyThrough(staging: Staging): Promise<RowChanges> {
        const input = { format: job.format, pieces, commit };
        const found =
          staging.kind === 'given' && (await tryGivenTable(writer, { target: into, staging }, input, signal));
        const count = await load(await writer.staging.createLoader(into, staging));
        if (found) totals = { ...totals, altered: addAltered(totals.altered, found) };
        return applyStaged(new StagedRows(writer, into, staging, locate), count);
      }
      return { load, applyThrough };
    }

    const permit = stepContext().commitPermit(attempt, session.address);
    async function work(direct: DirectExport): Promise<Totals & PublishedRows> {
      const changes = await (job.destination.stagingTable
        ? applyThroughGiven(writer, target, job.destination.stagingTable, inputFor)
        : direct.apply(inputFor(target)));
      await checkInput(access, run, pieces);
      cancelled.removeEventListener('abort', stop);
      if (direct.commitsItself)
        warnings.push(`${target.name} commits by itself, so the export was not all or nothing.`);
      else await permit.take();
      return { rows: totals.rows, bytes: totals.bytes, ...withColumns(totals.altered), changes, warnings };
    }
    const announce = async (): Promise<void> => stepContext().notify(await describeLockWait(writer));
    return writer.changes.directly(target, permit, signal, work, announce);
  });
}

/** Leaves the user's staging table empty. */
async function applyThroughGiven(
  writer: TableWriter,
  probed: TargetTable,
  table: string,
  inputFor: (target: TargetTable) => DirectInput,
): Promise<RowChanges> {
  const { target, staging } = await writer.staging.adopt(probed, table);
  const empty = (): Promise<number> => writer.session.write(`DELETE FROM ${writer.sql.quoteTable(table)}`);
  await (writer.destination.clearStagingTable ? empty() : refuseRows(writer, table));
  const changes = await inputFor(target).applyThrough(staging);
  await empty();
  return changes;
}

/** Ends the connection of a lost attempt that holds the commit permit, so that it cannot commit later. */
export function revokePermit(
  access: Access,
  run: ExportRun,
  address: ThreadAddress,
  signal: AbortSignal,
): Promise<void> {
  const { login } = destinationDatabase(access, run.job);
  return (
    driverOf(login).endConnection?.(login, address) ??
    withJobWriter(access, run, signal, ({ session }) => session.endOthers([address]))
  );
}
