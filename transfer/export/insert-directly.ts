// A shortcut for an insert: the rows are written once, in the transaction that records the outcome.
// It is tried once. Whatever interrupts it, the run goes on by staging, and the ledger keeps the two from both committing.
import type { TableWriter } from '../../databases/table-writer';
import type { CheckedExportJob } from '../../job/export-job';
import { NO_CHANGES, type PlannedRun, type PublishedRows, type TargetTable } from '../../job/export-steps';
import { sumTotals, type Totals, withColumns } from '../../job/result';
import type { Access } from '../../lake/access';
import type { Piece } from '../../lake/source';
import { checkHeld, DIRECT_TASK, recordCommit } from '../ledger/claim';
import { leaveReceipt } from '../ledger/earlier-runs';
import { Ledger } from '../ledger/ledger';
import { Splits, START } from '../ledger/splits';
import { runSplit } from '../run-split';
import type { SharedProgress } from '../shared-progress';
import { withJobWriter, writerDatabase } from './destination';
import { IdleWatch } from './idle-watch';
import { loadPieces, type PieceLoad } from './load-pieces';
import { allowPieces, checkInput } from './piece-reader';
import { guardTarget } from './publisher';

/** Staging less takes no time worth saving. */
const LEAST_BYTES = 8 * 2 ** 20;
/** Bounds the work that an interruption loses. */
const MOST_BYTES = 2 ** 30;

export async function suitsDirectInsert(
  writer: TableWriter,
  { destination, validate, badRows, rowsPerSecond }: CheckedExportJob,
  target: TargetTable,
  bytes = 0,
): Promise<boolean> {
  const needsStaging = destination.stagingTable || destination.commitEvery || validate || badRows?.max || rowsPerSecond;
  if (destination.mode !== 'insert' || target.method !== 'transaction' || needsStaging) return false;
  if (bytes < LEAST_BYTES || bytes > MOST_BYTES) return false;
  return (await writer.staging.canSkip?.(target)) ?? false;
}

/** Gives no result if the table no longer suits. */
export async function insertDirectly(
  access: Access,
  run: PlannedRun,
  signal: AbortSignal,
): Promise<PublishedRows | undefined> {
  const database = writerDatabase(access, run);
  const split = { number: 0, direction: 'export', database, backOff: run.job.backOff, rowsPerSecond: 0 } as const;
  let published: PublishedRows | undefined;
  await runSplit(access, split, signal, (cancelled, progress) => {
    // Staged rows would be copied with no such waits, so the target's locks are not held much longer than for those.
    const watch = new IdleWatch();
    const stop = AbortSignal.any([cancelled, watch.signal]);
    return withJobWriter(access, run, stop, async (writer) => {
      const ledger = new Ledger(writer, run.owner);
      await writer.session.limitLockWaits(0);
      published = await ledger.attempt(DIRECT_TASK, () =>
        writer.session.transaction(() => insert(access, run, ledger, progress, watch, stop)),
      );
      return published?.direct ?? sumTotals([]);
    });
  });
  return published;
}

async function insert(
  access: Access,
  run: PlannedRun,
  ledger: Ledger,
  progress: SharedProgress,
  watch: IdleWatch,
  signal: AbortSignal,
): Promise<PublishedRows | undefined> {
  const { writer, session } = ledger;
  const { target } = run.plan;
  if (!(await writer.staging.canSkip?.(target))) return undefined;
  await guardTarget({ writer, target });

  const planned = (await new Splits<Piece>(ledger, run.plan).allPieces()).sort((a, b) => a.number - b.number);
  const loader = await writer.staging.createLoader(target, { table: target.name, kind: 'copy' });
  const commit: PieceLoad['commit'] = (_, __, write) => watch.whileWriting(write);
  const load = { session, format: run.job.format, target, loader, pieces: await allowPieces(access, planned), commit };
  const { rows, bytes, altered } = await loadPieces(load, START, progress, signal);
  await checkInput(access, run, planned);
  watch.stop();

  const direct: Totals = { rows, bytes, ...withColumns(altered) };
  const published = { changes: { ...NO_CHANGES, inserted: rows, overridden: 0 }, direct };
  await checkHeld(ledger, 'FOR UPDATE');
  const result = run.result && { ...run.result, ...direct, publishMethod: 'direct' };
  await leaveReceipt(ledger, { ...run, result });
  await recordCommit(ledger, published);
  return published;
}
