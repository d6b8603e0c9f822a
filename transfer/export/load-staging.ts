import { Ledger } from '../../databases/mysql/export/ledger/ledger';
import { Splits } from '../../databases/mysql/export/ledger/splits';
import { createInserter } from '../../databases/mysql/export/load/writers';
import { explainSize } from '../../databases/mysql/export/size-limit';
import { withWriter } from '../../databases/mysql/export/transactions';
import type { MySqlLogin } from '../../databases/mysql/jdbc-url';
import type { PlannedRun } from '../../job/export-steps';
import type { Totals } from '../../job/result';
import type { SharedProgress } from '../shared-progress';
import { type Load, loadPieces } from './load-pieces';
import type { AllowedPiece } from './piece-reader';

interface StagingTask {
  run: PlannedRun;
  split: number;
  pieces: AllowedPiece[];
  login: MySqlLogin;
}

/** Loads one split into the staging table, from wherever the ledger says that it has come to. */
export function loadStaging(
  { run, split, pieces, login }: StagingTask,
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<Totals> {
  const { job, owner, plan } = run;
  const { target } = plan;
  return withWriter(login, { timeZone: job.destination.timeZone ?? target.inputZone }, signal, (session) => {
    const ledger = new Ledger(session, login, target.name, owner);
    const splits = new Splits(ledger, plan);
    return ledger.attempt(String(split), async () => {
      const writer = await createInserter(session, target, plan.staging);
      const commit: Load['commit'] = (from, to, write) => splits.advance(split, from, to, write);
      const load = { session, format: job.format, target, writer, pieces, commit };
      const { rows, bytes, altered } = await loadPieces(load, await splits.cursorOf(split), progress, signal);
      return { rows, bytes, altered };
    });
  }).catch((error: unknown) => Promise.reject(explainSize(error, job.destination, true)));
}
