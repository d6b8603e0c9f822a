import { LARGE_BYTES } from '../../bytes/large-rows';
import { Batch } from '../../databases/shared/row-batch';
import type { ReadPosition } from '../../formats/decoder';
import type { InputFormat } from '../../job/format';
import { type Altered, addAltered } from '../../job/result';
import type { AllowedPiece, PieceReader } from '../../lake/source';
import type { SharedProgress } from '../shared-progress';
import { BatchSifter } from './bad-rows';
import { LimitSink } from './limit-sink';
import { PieceReaders } from './piece-reader';
import { withPlainLines } from './plain-lines';
import { withRounding } from './rounding-sink';
import { type BatchLoad, type LoadCursor, type Origin, send, sendAllBut } from './send-batch';

/** Under a speed limit, so that rows flow evenly and a pause loses little. */
const BATCHES_PER_SECOND = 4;
/** Small files on a slow store would otherwise show no progress, and leave the connection idle. */
const LONGEST_BATCH_MS = 1000;

export interface PieceLoad extends BatchLoad {
  format: InputFormat;
  pieces: AllowedPiece[];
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
  const limited = sifter && new LimitSink(sink, target.columns);
  const mostRows = (): number => (progress.rowsPerSecond || Infinity) / BATCHES_PER_SECOND;
  const isFull = (): boolean =>
    sifter?.isFull || sink.batch.length >= loader.batchBytes || sink.batch.rows >= mostRows();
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
    loader.prepare?.(batch);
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
    const sent = loader.whenSent?.();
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
    // Decoding would hold up the statements that come before the batch, and the server would idle meanwhile.
    if (sent) await Promise.race([sent, sending]);
    // Only one reader at a time may hold a large row, and reading on would let the next in before this one is freed.
    if (batch.length > LARGE_BYTES) await sending;
  }

  async function loadPiece(piece: AllowedPiece, reader: PieceReader): Promise<void> {
    const from = piecesDone === start.piecesDone ? start.within : undefined;
    const checked = limited || withPlainLines(loader, piece.number, mostRows);
    const stream = reader.open(withRounding(checked, target, sink.altered), from);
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
