import { randomUUID } from 'node:crypto';
import { LARGE_BYTES, LargeRowTurn } from '../../bytes/large-rows';
import { recycle } from '../../bytes/spare-buffers';
import type { Connection, Login, PreparedSelect, RowStream } from '../../databases/database';
import { addressOf } from '../../databases/shared/jdbc-url';
import { RefusedRow } from '../../databases/shared/row-summary';
import { statementFor } from '../../databases/shared/statements';
import { FileValues } from '../../formats/checksum/file-values';
import { RowHasher, RunningTally } from '../../formats/checksum/row-hasher';
import { TeeSink } from '../../formats/checksum/tee-sink';
import {
  compressFile,
  type Encoder,
  type EncoderOptions,
  openEncoder,
  shapeOf,
  type Tap,
} from '../../formats/create-encoder';
import type { Column } from '../../job/columns';
import { BAD_VALUE_HINT, DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import { type ClaimedRun, digestColumns, type Split, type StagedFile } from '../../job/import-steps';
import { withColumns } from '../../job/result';
import type { RowSink } from '../../job/row-sink';
import type { Access } from '../../lake/access';
import { destinationOf, encoderOptions, openTarget } from '../../lake/registry';
import type { HadoopConfig } from '../../stores/hadoop/config';
import type { Location } from '../../stores/location';
import { openStore } from '../../stores/open-store';
import { BadRowFilter } from '../bad-rows/filter';
import { SplitBadRows } from '../bad-rows/staging';
import { DeliveredRows } from '../incremental/delivered-rows';
import { keyOf, masksAny, prepareMasked, withoutQuoted } from '../personal-data';
import { runSplit } from '../run-split';
import { type Measured, measured, type SharedProgress } from '../shared-progress';
import { hasSeveralHosts, sourceDatabase, withConnectionTo } from '../source';

const CHUNK_BYTES = 2 ** 20;
/** Parquet holds its bytes back for a whole row group, and progress should not wait for that. */
const PROGRESS_ROWS = 20_000;

/** Each attempt writes a file of its own, and the workflow records the winner's, so a stale one publishes nothing. */
export async function copySplit(
  access: Access,
  write: typeof writeSplitFile,
  { job, claim }: ClaimedRun,
  split: Split,
  signal: AbortSignal,
): Promise<StagedFile> {
  const database = sourceDatabase(access, job);
  const { journal, store, location, hadoop } = await openTarget(access, job, claim);
  const name = `${Number(split.number)}-${randomUUID()}`;
  const file = { ...location, path: `${journal.workFolder(claim.number).staged}/${name}` };
  const destinationLogin = destinationOf(job).loginForSplits?.(access);
  const task = { job, split, login: database.login, file, hadoop, destinationLogin };

  const { number, rowsPerSecond } = split;
  const running = { number, direction: 'import', database, backOff: job.backOff, rowsPerSecond } as const;
  try {
    const written = await runSplit(access, running, signal, (stop, progress) => write(task, progress, stop));
    return { ...written, split: number, name };
  } catch (error) {
    // On a full disk, this is what makes room for the record of the abort.
    await store.remove(file.path).catch(() => undefined);
    await journal.checkHeld(claim.number);
    throw error;
  }
}

export interface SplitTask {
  job: CheckedImportJob;
  split: Split;
  login: Login;
  file: Location;
  hadoop: HadoopConfig;
  destinationLogin?: unknown;
}

export type StagingTask = Omit<SplitTask, 'login'>;

type Written = Omit<StagedFile, 'split' | 'name'>;

/** Copies one split on a connection of its own. */
export function writeSplitFile(task: SplitTask, progress: SharedProgress, signal: AbortSignal): Promise<Written> {
  const { job, split, login } = task;
  return withConnectionTo(split.server, login, job.source, signal, async (connection) => {
    await requireServer(connection, task);
    return connection.reading.readSplit(split.statement, split.watched, () =>
      copyRows(connection, task, progress, signal),
    );
  });
}

export async function copyRows(
  connection: Connection,
  task: SplitTask,
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<Written> {
  const { job, split, file, hadoop } = task;
  const { select, delivered } = await selectSplit(connection, task);
  const { columns, key } = select;
  const bad = job.badRows?.max ? new SplitBadRows(job, split.badRowsBefore) : undefined;
  const start = (sink: RowSink): RowStream =>
    select.start(bad ? new BadRowFilter(sink, encoderOptions(job, columns, split.shape), key, bad.add) : sink);
  const written = await stageRows(task, columns, start, progress, signal).catch((error: unknown) => {
    if (!(error instanceof RefusedRow) || job.incremental?.mode === 'log' || job.incremental?.deleteMissing)
      throw error;
    throw new DecantError(error.code, `${error.message} ${BAD_VALUE_HINT}`, error.field);
  });
  const store = openStore(file, hadoop);
  // A row that is set aside counts as delivered, so that an incremental load's next run passes over it.
  await delivered?.save(store, file.path, split.number, signal);
  await bad?.save(store, file.path, signal);
  return bad ? { ...written, rows: written.rows - bad.count, badRows: bad.count } : written;
}

/** Prepares a split's statement, with the gate that keeps out the rows which earlier runs delivered. */
export async function selectSplit(
  connection: Connection,
  task: SplitTask,
): Promise<{ select: PreparedSelect; delivered?: DeliveredRows }> {
  const { job, split, file, hadoop } = task;
  await requireServer(connection, task);
  // All splits read the same version of the table, so only the first checks it.
  if (split.number === 0) await requireNewestRow(connection, split);
  const store = openStore(file, hadoop);
  const key = masksAny(job.source) ? keyOf(connection) : undefined;
  const delivered = split.increment && (await DeliveredRows.load(store, split.increment, key));
  const sql = statementFor(split.statement, split.condition);
  const select = await prepareMasked(connection, job.source, sql, delivered);
  if (digestColumns(select.columns) !== split.columnsDigest) {
    throw new DecantError('SourceChanged', "The source's columns changed during the run. Run the import again.");
  }
  return { select, delivered };
}

/** Streams rows through the encoder and the compressor to the destination. */
export async function stageRows(
  task: StagingTask,
  columns: Column[],
  start: (sink: RowSink) => RowStream,
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<Written> {
  const { job, split, file, hadoop } = task;
  const options = encoderOptions(job, columns, split.shape);
  const tally = job.validate ? new RunningTally() : undefined;
  const encoder = await openEncoder({ ...options, tap: tally && tapInto(tally, options) });
  const stream = start(encoder.sink);
  const stored = { bytes: 0, crc32: 0 };
  const turn = new LargeRowTurn(signal);

  async function writeFile(to: Location, chunks: AsyncIterable<Buffer>): Promise<Measured> {
    const before = stored.bytes;
    stored.crc32 = 0;
    const content = measured(compressFile(chunks, (options.table ?? job).format), stored);
    const { replication, blockSize } = job.destination;
    await openStore(to, hadoop).write(to.path, content, { signal, replication, blockSize, onWritten: recycle });
    return { bytes: stored.bytes - before, crc32: stored.crc32 };
  }

  const chunks = encodeRows(stream, encoder, turn, progress, stored, signal);
  const output = { chunks, handover: encoder.handover, store: openStore(file, hadoop), writeFile, stored };
  await destinationOf(job)
    .writeSplit({ ...task, shape: split.shape }, output, signal)
    .finally(() => turn.close());
  const checksum = tally?.total.checksum;
  const warning = stream.warning && withoutQuoted(job.source, stream.warning);
  return { ...stored, rows: stream.rows, checksum, ...withColumns(encoder.altered), warning };
}

/** Reads at the pace of the speed limit. `stored` is kept up to date by whoever takes the chunks. */
export async function* encodeRows(
  stream: RowStream,
  encoder: Encoder,
  turn: LargeRowTurn,
  progress: SharedProgress,
  stored: { bytes: number },
  signal: AbortSignal,
): AsyncIterable<Buffer> {
  const isFull = (): boolean => encoder.pendingBytes >= CHUNK_BYTES;
  const needsTurn = (): boolean => stream.heldBytes > LARGE_BYTES && !turn.isHeld;
  for (let more = true; more; ) {
    await turn.hold(stream.heldBytes);
    const reportAt = stream.rows + PROGRESS_ROWS;
    more = await stream.read(() => isFull() || needsTurn() || stream.rows >= reportAt || progress.rowsPerSecond > 0);
    if (!more) encoder.finish();
    if (isFull() || !more) yield* encoder.takeAll();
    progress.copied = { rows: stream.rows, bytes: stored.bytes };
    await progress.pace(signal);
  }
}

/** Tallies the values that an encoder writes. */
function tapInto(tally: RunningTally, options: EncoderOptions): Tap {
  const values = new FileValues(shapeOf(options));
  return (file) => new TeeSink(file, values.expect(new RowHasher(values.columns, tally.add)));
}

/**
 * In an incremental load, a replica that lags would lack rows that the new cursor has already passed. This is asked before
 * a transaction, which may fix what it sees, and again inside it, since a proxy may choose a server for each.
 */
export async function requireServer(
  connection: Connection,
  { job, split, login }: Pick<SplitTask, 'job' | 'login'> & { split: Pick<Split, 'server' | 'increment'> },
): Promise<void> {
  if (!job.incremental || split.server === undefined) return;
  const isSame = (await connection.identifyServer()) === split.server;
  // A consistent snapshot may have started before another server had caught up.
  const position = job.source.consistent && !isSame ? undefined : split.increment?.gtids;
  if (position === undefined ? isSame : await connection.reading.hasApplied(position, isSame)) return;
  const mayPass = position !== undefined || hasSeveralHosts(login);
  const message = `${addressOf(login)} no longer leads to the server on which this load found its new rows, or to one that is known to have them all. Run it again, or connect to one server.`;
  throw new DecantError(mayPass ? 'Unavailable' : 'SourceChanged', message);
}

/** An incremental load's cursor would pass the rows of a table that is being filled again. A deleted row does no harm. */
export async function requireNewestRow(connection: Connection, { statement, increment }: Split): Promise<void> {
  const newest = increment?.newest;
  if (!newest || (await connection.reading.readVersion(newest.watched, statement)) === newest.version) return;
  // A statement from an older history has its own limit.
  if ((await connection.query(newest.sql, /LIMIT 1$/.test(newest.sql) ? undefined : 1)).length > 0) return;
  const message =
    'The source was emptied or replaced after this load had found its new rows. Run it again once the table is whole.';
  throw new DecantError('SourceChanged', message);
}
