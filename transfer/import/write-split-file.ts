import { crc32 } from 'node:zlib';
import { LARGE_BYTES, LargeRowTurn } from '../../bytes/large-rows';
import { recycle } from '../../bytes/spare-buffers';
import type { MySqlLogin } from '../../databases/mysql/jdbc-url';
import { prepareSelect } from '../../databases/mysql/row-stream';
import { requireServer, withSessionOn } from '../../databases/mysql/same-server';
import type { Session } from '../../databases/mysql/session';
import { requireNewestRow, withDefinitionsLocked } from '../../databases/mysql/source-tables';
import { statementFor } from '../../databases/statements';
import { compressFile, openEncoder } from '../../formats/create-encoder';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import { digestColumns, type Split, type StagedFile } from '../../job/import-steps';
import { destinationOf } from '../../lake/registry';
import type { HadoopConfig } from '../../stores/hadoop/config';
import type { Location } from '../../stores/location';
import { openStore } from '../../stores/open-store';
import { DeliveredRows } from '../incremental/delivered-rows';
import type { SharedProgress } from '../shared-progress';
import { SourceTally } from '../verify/source-tally';

const CHUNK_BYTES = 2 ** 20;
/** Parquet holds its bytes back for a whole row group, and progress should not wait for that. */
const PROGRESS_ROWS = 20_000;

export interface SplitTask {
  job: CheckedImportJob;
  split: Split;
  login: MySqlLogin;
  file: Location;
  hadoop: HadoopConfig;
  destinationLogin?: unknown;
}

/**
 * Streams one split from the socket, through the encoder and the compressor, to the destination. It has a
 * connection of its own, unless it is part of a `snapshot`.
 */
export function writeSplitFile(
  task: SplitTask,
  progress: SharedProgress,
  signal: AbortSignal,
  snapshot?: Session,
): Promise<Omit<StagedFile, 'split' | 'name'>> {
  const { job, split, login, file, hadoop } = task;
  const inSession = <T>(work: (session: Session) => Promise<T>): Promise<T> =>
    snapshot
      ? work(snapshot)
      : withSessionOn(split.server, login, job.source, signal, (session) =>
          split.watched
            ? withDefinitionsLocked(session, split.statement, split.watched, () => work(session))
            : work(session),
        );
  return inSession(async (session) => {
    if (job.incremental) await requireServer(session, split.server, split.increment?.gtids, login);
    // All splits read one version, so one can answer for them.
    if (split.number === 0 && split.increment?.newest) {
      if (!snapshot && !split.watched) await session.query('START TRANSACTION');
      await requireNewestRow(session, split.statement, split.increment.newest);
    }
    const store = openStore(file, hadoop);
    const delivered = split.increment && (await DeliveredRows.load(store, split.increment.delivered));
    const sql = statementFor(split.statement, split.condition);
    const select = await prepareSelect(session, sql, login.tinyIntAsBoolean, delivered);
    if (digestColumns(select.columns) !== split.columnsDigest) {
      throw new DecantError('SourceChanged', "The source's columns changed during the run. Run the import again.");
    }
    const { format, columnTypes, destination } = job;
    const options = {
      format,
      columnTypes,
      columns: select.columns,
      zeroDates: login.zeroDates,
      yearAsDate: login.yearAsDate,
      mergeKey: job.incremental?.mergeKey,
      ...split.shape,
    };
    const tally = job.validate ? new SourceTally(options) : undefined;
    const encoder = await openEncoder({ ...options, tap: tally?.tap });
    const stream = select.start(encoder.sink);
    const stored = { bytes: 0, crc32: 0 };
    const turn = new LargeRowTurn(signal);

    async function* encoded(): AsyncIterable<Buffer> {
      const isFull = (): boolean => encoder.pendingBytes >= CHUNK_BYTES;
      const needsTurn = (): boolean => stream.heldBytes > LARGE_BYTES && !turn.isHeld;
      for (let more = true; more; ) {
        await turn.hold(stream.heldBytes);
        const reportAt = stream.rows + PROGRESS_ROWS;
        more = await stream.read(
          () => isFull() || needsTurn() || stream.rows >= reportAt || progress.rowsPerSecond > 0,
        );
        if (!more) encoder.finish();
        if (isFull() || (!more && encoder.pendingBytes > 0)) yield encoder.take();
        progress.copied = { rows: stream.rows, bytes: stored.bytes };
        await progress.pace(signal);
      }
    }

    async function writeFile(path: string, chunks: AsyncIterable<Buffer>): Promise<typeof stored> {
      const before = stored.bytes;
      stored.crc32 = 0;
      async function* measured(): AsyncIterable<Buffer> {
        for await (const chunk of compressFile(chunks, split.shape?.table?.format ?? format)) {
          stored.bytes += chunk.length;
          stored.crc32 = crc32(chunk, stored.crc32);
          yield chunk;
        }
      }
      const { replication, blockSize } = destination;
      await store.write(path, measured(), { signal, replication, blockSize, onWritten: recycle });
      return { bytes: stored.bytes - before, crc32: stored.crc32 };
    }

    const output = { chunks: encoded(), partitioned: encoder.partitioned, store, writeFile, stored };
    await destinationOf(job)
      .writeSplit(task, output, signal)
      .finally(() => turn.close());
    await delivered?.save(store, file.path, split.number, signal);
    const checksum = tally?.total.checksum;
    return { ...stored, rows: stream.rows, checksum, altered: encoder.altered, warning: stream.warning };
  });
}
