import { Splits } from '../../databases/mysql/export/ledger/splits';
import type { PlannedRun } from '../../job/export-steps';
import type { Totals } from '../../job/result';
import { runSplit } from '../run-split';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { withLedger, writerDatabase } from './destination';
import { allowPieces, type Piece } from './piece-reader';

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
