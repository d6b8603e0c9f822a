import type { Login } from '../../databases/database';
import type { TableWriter } from '../../databases/table-writer';
import type { PlannedRun } from '../../job/export-steps';
import type { Totals } from '../../job/result';
import type { AllowedPiece, Piece } from '../../lake/source';
import { Ledger } from '../ledger/ledger';
import { Splits } from '../ledger/splits';
import { runSplit } from '../run-split';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { explainSize } from './check-size';
import { withLedger, withWriter, writerDatabase } from './destination';
import { loadPieces, type PieceLoad } from './load-pieces';
import { allowPieces } from './piece-reader';

interface StagingTask {
  run: PlannedRun;
  split: number;
  pieces: AllowedPiece[];
  login: Login;
}

export async function loadSplit(
  { access, threads }: WorkerContext,
  run: PlannedRun,
  split: number,
  rowsPerSecond: number,
  signal: AbortSignal,
): Promise<Totals> {
  const planned = await withLedger(access, run, signal, (ledger) =>
    new Splits<Piece>(ledger, run.plan).piecesOf(split),
  );
  const pieces = await allowPieces(access, planned);
  const database = writerDatabase(access, run);
  const progress = new SharedProgress();
  progress.rowsPerSecond = rowsPerSecond;
  const { backOff } = run.job;
  return runSplit(
    access,
    { number: split, direction: 'export', database, backOff, progress, resumes: true },
    signal,
    (stop) => threads.run('loadStaging', { run, split, pieces, login: database.login }, progress, stop),
  );
}

/** On a thread: loads one split into the staging table, from wherever the ledger says that it has come to. */
export function loadStaging(
  { run, split, pieces, login }: StagingTask,
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<Totals> {
  const { job, owner, plan } = run;
  const { target } = plan;
  async function loadFromCursor(ledger: Ledger): Promise<Totals> {
    const splits = new Splits(ledger, plan);
    const loader = await ledger.writer.staging.createLoader(target, plan.staging);
    const commit: PieceLoad['commit'] = (from, to, write) => splits.advance(split, from, to, write);
    const load = { session: ledger.session, format: job.format, target, loader, pieces, commit };
    const { rows, bytes, altered } = await loadPieces(load, await splits.cursorOf(split), progress, signal);
    return { rows, bytes, altered };
  }
  function attempt(writer: TableWriter): Promise<Totals> {
    const ledger = new Ledger(writer, owner);
    return ledger
      .attempt(String(split), () => loadFromCursor(ledger))
      .catch((error: unknown) => Promise.reject(explainSize(writer, error, true)));
  }
  return withWriter(login, job.destination, signal, attempt, job.destination.timeZone ?? target.inputZone);
}
