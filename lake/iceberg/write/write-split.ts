// Writes a split's data files into the table's folder, where no reader sees them until a snapshot lists them.
import { posix } from 'node:path';
import { z } from 'zod';
import { takeAll } from '../../../bytes/spare-buffers';
import { encodeSpool } from '../../../formats/typed/value-spool';
import { mapConcurrent } from '../../../job/map-concurrent';
import { readJsonFile, toJsonFile } from '../../../stores/json-file';
import type { Location } from '../../../stores/location';
import { openStore } from '../../../stores/open-store';
import type { Store } from '../../../stores/store';
import type { SplitInput, SplitOutput } from '../../destination';
import { type TableFile, tableFileSchema } from '../table/files';
import type { EncodedRows } from './encoding';
import type { SplitPlan } from './plan-rows';

type WrittenFile = TableFile & { crc32: number };

/** The list of the files goes at `split.file`, so that no payload grows with their number. Their names start with its name. */
export async function writeSplit(split: SplitInput, output: SplitOutput, signal: AbortSignal): Promise<void> {
  const plan = (split.shape as { iceberg: SplitPlan }).iceberg;
  const { encoder, sorter, partitionOf } = output.handover as EncodedRows;
  const started: Location[] = [];
  const files: WrittenFile[] = [];

  /** `chunks` are the encoder's bytes, and it is between rows whenever one has been taken. */
  async function writeFiles(chunks: AsyncIterable<Buffer>, partition: TableFile['partition']): Promise<void> {
    const source = chunks[Symbol.asyncIterator]();
    async function* untilFull(first: Buffer): AsyncIterable<Buffer> {
      yield first;
      while (!encoder.isFinished && encoder.pending.offset < plan.targetFileBytes) yield (await source.next()).value;
      if (!encoder.isFinished) encoder.finish();
      yield* takeAll(encoder.pending);
    }
    for (let next = await source.next(); !next.done; next = await source.next()) {
      signal.throwIfAborted();
      if (encoder.rows > 0) {
        const name = `${posix.basename(split.file.path)}-${started.length}.parquet`;
        const location = { ...plan.location, path: posix.join(plan.location.path, name) };
        started.push(location);
        const { crc32 } = await output.writeFile(location, untilFull(next.value));
        const place = { path: `${plan.folder}/${name}`, specId: plan.spec['spec-id'], partition };
        files.push({ content: 'data', format: 'PARQUET', ...place, ...encoder.describe(), crc32 });
      }
      encoder.restart();
    }
  }

  try {
    if (!sorter) await writeFiles(output.chunks, partitionOf([]));
    else
      await sorter.eachPartition(output.chunks, ({ keys }, rows) =>
        writeFiles(encodeSpool(rows, encoder), partitionOf(keys)),
      );
    await output.store.write(split.file.path, [toJsonFile(files)], { signal });
  } catch (error) {
    // No commit can list them. On a full disk, this is what makes room for the record of the abort.
    const store = openStore(plan.location, split.hadoop);
    await mapConcurrent(started, ({ path }) => store.remove(path)).catch(() => undefined);
    throw error;
  }
}

export function readSplitFiles(store: Store, path: string): Promise<WrittenFile[]> {
  // Made here, since every thread loads this module and few need zod.
  const listSchema = z.array(tableFileSchema.extend({ crc32: z.number() }));
  return readJsonFile(store, path, listSchema, 'Run the import again.');
}
