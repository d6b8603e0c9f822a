import { LARGE_BYTES } from '../../bytes/large-rows';
import { applyOrTrace, badRow, badValue, ChangedValue } from '../../databases/shared/bad-rows';
import { Batch } from '../../databases/shared/row-batch';
import type { Loader, TableWriter, WriterSession } from '../../databases/table-writer';
import type { ReadPosition } from '../../formats/decoder';
import type { DecantError } from '../../job/errors';
import type { LoadPlan, PlannedRun, TargetTable } from '../../job/export-steps';
import type { InputFormat } from '../../job/format';
import { type Altered, addAltered, type Totals } from '../../job/result';
import type { AllowedPiece, Piece, PieceReader } from '../../lake/source';
import { Ledger } from '../ledger/ledger';
import { type SplitCursor, Splits, START } from '../ledger/splits';
import { runSplit } from '../run-split';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { explainSize } from './check-size';
import { type StagingTask, withLedger, withStagingWriter, writerDatabase } from './destination';
import { allowPieces, PieceReaders } from './piece-reader';
import { withRounding } from './rounding-sink';

/** Under a speed limit, so that rows flow evenly and a pause loses little. */
const BATCHES_PER_SECOND = 4;
/** Small files on a slow store would otherwise show no progress, and leave the connection idle. */
const LONGEST_BATCH_MS = 1000;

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
    const load = { session: ledger.session, format: job.format, target, loader, pieces, commit };
    const { rows, bytes, altered } = await loadPieces(load, await splits.cursorOf(split), progress, signal);
    return { rows, bytes, altered: split === 0 && plan.altered ? addAltered(altered, plan.altered) : altered };
  }
  return withStagingWriter(task, signal, (writer) => {
    const ledger = new Ledger(writer, owner);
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

type LoadCursor = SplitCursor<ReadPosition>;

export interface PieceLoad {
  session: WriterSession;
  format: InputFormat;
  target: TargetTable;
  loader: Loader;
  pieces: AllowedPiece[];
  /** Has `write` run inside a transaction, for the rows between two cursors. It may add to the counts in `to`. */
  commit(from: LoadCursor, to: LoadCursor, write: () => Promise<void>): Promise<void>;
  /** Called after each statement, with the number of rows so far. */
  check?(rows: number): Promise<void>;
}

/** The pieces that a batch has rows of, each with the index of its first. */
type Origins = { piece: AllowedPiece; firstRow: number }[];

/**
 * Takes pieces from a cursor to their end. Each batch is decoded while the server loads the one before it, and may hold
 * many small files.
 */
export async function loadPieces(
  load: PieceLoad,
  start: LoadCursor,
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<LoadCursor> {
  const { target, loader, pieces } = load;
  const { sink } = loader;
  const readers = new PieceReaders(load.format, target.columns, signal);
  const isFull = (): boolean =>
    sink.batch.length >= loader.batchBytes ||
    sink.batch.rows >= (progress.rowsPerSecond || Infinity) / BATCHES_PER_SECOND;
  let cursor = start;
  let { piecesDone, bytes } = start;
  let origins: Origins = [];
  let spare = new Batch();
  let sending = Promise.resolve();
  let sentAt = performance.now();
  progress.copied = start;
  progress.waive();

  /** `within` is the place in a piece that has more, of which `bytesWithin` have been read. */
  async function flush(within?: ReadPosition, bytesWithin = 0): Promise<void> {
    const { batch } = sink;
    // The batch before may add to the counts.
    await sending;
    const from = cursor;
    cursor = {
      rows: from.rows + batch.rows,
      bytes,
      altered: addAltered(start.altered, sink.altered),
      piecesDone,
      ...(within ? { within: { ...within } } : { done: piecesDone === pieces.length }),
    };
    const copied = { rows: cursor.rows, bytes: bytes + bytesWithin };
    [sink.batch, spare] = [spare, batch];
    sending = send(load, readers, batch, origins, from, cursor).then(() => {
      progress.copied = copied;
      if (batch.rows > Math.max(1, progress.rowsPerSecond)) progress.waive();
      batch.clear();
      return progress.pace(signal);
    });
    // It is awaited once the next batch is ready.
    sending.catch(() => undefined);
    origins = within ? origins.slice(-1).map(({ piece }) => ({ piece, firstRow: 0 })) : [];
    sentAt = performance.now();
    // Only one reader at a time may hold a large row, and reading on would let the next in before this one is freed.
    if (batch.length > LARGE_BYTES) await sending;
  }

  async function loadPiece(piece: AllowedPiece, reader: PieceReader): Promise<void> {
    const from = piecesDone === start.piecesDone ? start.within : undefined;
    const stream = reader.open(withRounding(sink, target, sink.altered), from);
    sink.origin = { piece: piece.number, stream };
    origins.push({ piece, firstRow: sink.batch.rows });
    try {
      while (await stream.read(isFull)) await flush(stream.cursor, reader.bytesRead(false));
    } finally {
      await stream.close();
    }
    piecesDone++;
    bytes += reader.bytesRead(true);
    if (piecesDone < pieces.length && performance.now() - sentAt < LONGEST_BATCH_MS) return;
    // The publish checks every file too, but a long run should fail as soon as it can.
    await reader.check();
    await flush();
  }

  try {
    for (const [piece, reader] of readers.each(pieces.slice(start.piecesDone))) {
      await loadPiece(piece, reader);
    }
  } catch (error) {
    // An earlier line's fault comes first, and a file that is being rewritten explains any fault.
    const first = await sending.then(
      () => error,
      (earlier: unknown) => earlier,
    );
    const piece = pieces[piecesDone];
    if (piece && !signal.aborted) await readers.of(piece).check();
    throw first;
  }
  await sending;
  return cursor;
}

function send(
  { session, target, loader, commit, check }: PieceLoad,
  readers: PieceReaders,
  batch: Batch,
  origins: Origins,
  from: LoadCursor,
  to: LoadCursor,
): Promise<void> {
  async function apply(first: number, last: number): Promise<void> {
    await loader.write(batch, first, last);
    await check?.(from.rows + last);
  }
  function locate(row: number): Promise<string> {
    const { piece } = origins.findLast(({ firstRow }) => firstRow <= row) as Origins[number];
    return readers.of(piece).locate(batch.lineOf(row));
  }
  async function blame(row: number, reason: string): Promise<DecantError> {
    return badRow(session, target, await locate(row), reason);
  }
  return commit(from, to, async () => {
    try {
      if (batch.rows > 0) await applyOrTrace(session, batch.rows, apply, blame);
    } catch (error) {
      if (!(error instanceof ChangedValue)) throw error;
      throw badValue(await locate(error.change.row), error.change.columns, error.message);
    }
    const found = loader.takeAltered?.() ?? {};
    to.altered = addAltered(to.altered, found);
    Object.assign(loader.sink.altered, addAltered(loader.sink.altered, found));
  });
}
