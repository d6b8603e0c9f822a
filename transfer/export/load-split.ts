import type { TableWriter } from '../../databases/table-writer';
import type { LoadPlan, PlannedRun } from '../../job/export-steps';
import { type Altered, addAltered, type Totals, withColumns } from '../../job/result';
import type { Piece } from '../../lake/source';
import { DIRECT_TASK } from '../ledger/claim';
import { Ledger } from '../ledger/ledger';
import { recordBadRows } from '../ledger/set-aside';
import { Splits, START } from '../ledger/splits';
import { runSplit } from '../run-split';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { explainSize } from './check-size';
import { type StagingTask, withLedger, withStagingWriter, writerDatabase } from './destination';
import { loadPieces, type PieceLoad } from './load-pieces';
import { allowPieces } from './piece-reader';
import type { SetAside } from './send-batch';

type SplitToLoad = StagingTask & { split: number };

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
  const { backOff } = run.job;
  const number = (run.firstSplit ?? 0) + split;
  const running = { number, direction: 'export', database, backOff, rowsPerSecond, resumes: true } as const;
  return runSplit(access, running, signal, (stop, progress) =>
    threads.run('loadStaging', { run, split, pieces, login: database.login }, progress, stop),
  );
}

/** On a thread: loads one split into the staging table, from wherever the ledger says that it has come to. */
export function loadStaging(task: SplitToLoad, progress: SharedProgress, signal: AbortSignal): Promise<Totals> {
  const { run, split, pieces } = task;
  const { job, owner, plan } = run;
  const { target } = plan;
  async function loadFromCursor(ledger: Ledger): Promise<Totals> {
    const splits = new Splits(ledger, plan);
    const loader = await ledger.writer.staging.createLoader(target, plan.staging);
    const commit: PieceLoad['commit'] = (from, to, write) => splits.advance(split, from, to, write);
    const aside: SetAside = {
      max: job.badRows?.max ?? 0,
      record: (before, rows) => recordBadRows(ledger, run, split, before, rows),
      countAll: async () => (await splits.totals()).badRows ?? 0,
    };
    const load = {
      session: ledger.session,
      format: job.format,
      target,
      loader,
      pieces,
      commit,
      aside: aside.max ? aside : undefined,
    };
    const { rows, bytes, altered, badRows } = await loadPieces(load, await splits.cursorOf(split), progress, signal);
    return {
      rows,
      bytes,
      badRows,
      ...withColumns(split === 0 && plan.altered ? addAltered(altered, plan.altered) : altered),
    };
  }
  return withStagingWriter(task, signal, async (writer) => {
    const ledger = new Ledger(writer, owner);
    // If that is frozen, it still has locks on the target and the ledger.
    if (plan.triesDirect) await ledger.endAttempts(`${DIRECT_TASK}/`);
    return ledger
      .attempt(String(split), () => loadFromCursor(ledger))
      .catch((error: unknown) => Promise.reject(explainSize(writer, error, true)));
  });
}

/** Passes the input through a user's empty staging table, if its database checks values in that way. Gives the counts that the load itself cannot. */
export async function tryGivenTable(
  writer: TableWriter,
  { target, staging }: Pick<LoadPlan, 'target' | 'staging'>,
  input: Pick<PieceLoad, 'format' | 'pieces' | 'commit'>,
  signal: AbortSignal,
): Promise<Altered | undefined> {
  const trial = await writer.staging.createTrial?.(target, staging);
  if (!trial) return undefined;
  const loader = { sink: trial.sink, batchBytes: trial.batchBytes, write: trial.write.bind(trial) };
  await loadPieces({ ...input, session: writer.session, target, loader }, START, new SharedProgress(), signal);
  return trial.takeAltered?.();
}
