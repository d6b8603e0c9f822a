import { LARGE_BYTES } from '../../bytes/large-rows';
import {
  applyAllBut,
  applyOrTrace,
  badRow,
  badValue,
  type Change,
  ChangedValue,
} from '../../databases/shared/bad-rows';
import { Batch } from '../../databases/shared/row-batch';
import type { Loader, WriterSession } from '../../databases/table-writer';
import type { BadRecords } from '../../formats/bad-records';
import type { ReadPosition, RecordStream } from '../../formats/decoder';
import { DecantError } from '../../job/errors';
import type { TargetTable } from '../../job/export-steps';
import type { InputFormat } from '../../job/format';
import { type Altered, addAltered } from '../../job/result';
import type { AllowedPiece, PieceReader } from '../../lake/source';
import type { SplitCursor } from '../ledger/splits';
import type { SharedProgress } from '../shared-progress';
import {
  type BadRecord,
  type BadRowAt,
  BatchSifter,
  describeBadRow,
  faultIn,
  overLimit,
  readBadRow,
  type Sifted,
} from './bad-rows';
import { PieceReaders } from './piece-reader';
import { withRounding } from './rounding-sink';

/** Under a speed limit, so that rows flow evenly and a pause loses little. */
const BATCHES_PER_SECOND = 4;
/** Small files on a slow store would otherwise show no progress, and leave the connection idle. */
const LONGEST_BATCH_MS = 1000;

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
  /** Without it, the first bad row fails the load. */
  aside?: SetAside;
}

export interface SetAside {
  /** For the whole run. */
  max: number;
  /** Within a batch's transaction. This load has set aside so many rows `before` these. */
  record(before: number, rows: BadRowAt[]): Promise<void>;
  /** Of all the run's loads, as far as they have committed. */
  countAll(): Promise<number>;
}

/** A piece that a batch has rows of. */
interface Origin {
  piece: AllowedPiece;
  stream: RecordStream;
  bad?: BadRecords;
  firstRow: number;
}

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
  const sifter = load.aside && new BatchSifter(sink);
  const isFull = (): boolean =>
    sifter?.isFull ||
    sink.batch.length >= loader.batchBytes ||
    sink.batch.rows >= (progress.rowsPerSecond || Infinity) / BATCHES_PER_SECOND;
  let cursor = start;
  let { piecesDone, bytes } = start;
  let origins: Origin[] = [];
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
    const sifted = sifter?.take();
    cursor = {
      rows: from.rows + batch.rows,
      bytes,
      altered: sifted ? from.altered : addAltered(from.altered, takeCounts(sink.altered)),
      badRows: from.badRows,
      piecesDone,
      ...(within ? { within: { ...within } } : { done: piecesDone === pieces.length }),
    };
    const full = { batch, origins, from, to: cursor };
    const bytesRead = bytes + bytesWithin;
    [sink.batch, spare] = [spare, batch];
    sending = (sifted ? sendAllBut(load, full, sifted) : send(load, readers, full)).then(() => {
      progress.copied = { rows: full.to.rows, bytes: bytesRead };
      if (batch.rows > Math.max(1, progress.rowsPerSecond)) progress.waive();
      batch.clear();
      return progress.pace(signal);
    });
    // It is awaited once the next batch is ready.
    sending.catch(() => undefined);
    origins = within ? origins.slice(-1).map((origin) => ({ ...origin, firstRow: 0 })) : [];
    sentAt = performance.now();
    // Only one reader at a time may hold a large row, and reading on would let the next in before this one is freed.
    if (batch.length > LARGE_BYTES) await sending;
  }

  async function loadPiece(piece: AllowedPiece, reader: PieceReader): Promise<void> {
    const from = piecesDone === start.piecesDone ? start.within : undefined;
    const stream = reader.open(withRounding(sink, target, sink.altered), from);
    sink.origin = { piece: piece.number, stream };
    const bad = sifter?.watch(piece.number, stream);
    origins.push({ piece, stream, bad, firstRow: sink.batch.rows });
    try {
      while (await stream.read(isFull, bad)) await flush(stream.cursor, reader.bytesRead(false));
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

/** Leaves none behind. */
function takeCounts(altered: Altered): Altered {
  const taken = addAltered(altered, {});
  for (const rule in altered) delete altered[rule as keyof Altered];
  return taken;
}

interface FullBatch {
  batch: Batch;
  origins: Origin[];
  from: LoadCursor;
  to: LoadCursor;
}

function originOf({ origins }: FullBatch, row: number): Origin {
  return origins.findLast(({ firstRow }) => firstRow <= row) as Origin;
}

function send(
  { session, target, loader, commit, check }: PieceLoad,
  readers: PieceReaders,
  full: FullBatch,
): Promise<void> {
  const { batch, from, to } = full;
  async function apply(first: number, last: number): Promise<void> {
    await loader.write(batch, first, last);
    await check?.(from.rows + last);
  }
  const locate = (row: number): Promise<string> => readers.of(originOf(full, row).piece).locate(batch.lineOf(row));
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
    to.altered = addAltered(to.altered, loader.takeAltered?.() ?? {});
  });
}

/** As `send`, and it sets aside the rows that were sifted out and those that the server refuses. */
async function sendAllBut(load: PieceLoad, full: FullBatch, { records, alteredWithout }: Sifted): Promise<void> {
  const { session, target, loader, commit } = load;
  const { batch, origins, from, to } = full;
  const aside = load.aside as SetAside;
  const before = from.badRows ?? 0;
  const found: BadRowAt[] = [];
  async function add(record: BadRecord): Promise<void> {
    const bad = await readBadRow(record, target.columns);
    if (bad.doubt) throw new DecantError('BadValue', describeBadRow(bad), bad.row.field);
    if (before + found.push({ ...record, ...bad }) > aside.max) throw overLimit(aside.max, found[0]);
  }
  for (const record of records) await add(record);

  const refused = new Set<number>();
  function onRefusal({ row, columns, message: reason }: Change): Promise<void> {
    const { piece, stream } = originOf(full, row);
    refused.add(row);
    return add({ piece: piece.number, stream, line: batch.lineOf(row), faults: [faultIn(target, columns, reason)] });
  }
  await commit(from, to, async () => {
    const apply = (first: number, last: number): Promise<void> => loader.write(batch, first, last);
    if (batch.rows > 0) await applyAllBut(session, target, apply, [0, batch.rows], onRefusal);
    found.sort((one, other) => one.piece - other.piece || one.line - other.line);
    if (found.length > 0) await aside.record(before, found);
    to.altered = addAltered(addAltered(to.altered, alteredWithout(refused)), loader.takeAltered?.() ?? {});
    to.rows -= refused.size;
    to.badRows = before + found.length;
  });
  const bad = origins.at(-1)?.bad;
  if (bad && to.within) bad.keepsFrom = to.within.line;
  if (found.length > 0 && (await aside.countAll()) > aside.max) throw overLimit(aside.max, found[0]);
}
