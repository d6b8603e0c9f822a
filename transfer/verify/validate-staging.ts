import { Splits } from '../../databases/mysql/export/ledger/splits';
import type { PlannedRun } from '../../job/export-steps';
import type { ProofActivities } from '../../job/proof';
import { withLedger, writerDatabase } from '../export/destination';
import { allowPieces, type Piece } from '../export/piece-reader';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';

export async function validateStaging(
  { access, threads }: WorkerContext,
  run: PlannedRun,
  signal: AbortSignal,
): ReturnType<ProofActivities['decantValidateStaging']> {
  const planned = await withLedger(access, run, signal, (ledger) => new Splits<Piece>(ledger, run.plan).allPieces());
  const pieces = await allowPieces(access, planned);
  const { login, withConnectionSlot } = writerDatabase(access, run);
  return withConnectionSlot(signal, () =>
    threads.run('checkStaging', { run, pieces, login }, new SharedProgress(), signal),
  );
}
