import { randomUUID } from 'node:crypto';
import { open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import type { Partitioned } from '../../formats/create-encoder';
import { DecantError } from '../../job/errors';
import { nameSchema } from '../../stores/journal/records';
import { readJsonFile, toJsonFile } from '../../stores/json-file';
import type { Store } from '../../stores/store';

const manifestSchema = z.array(
  z.object({ values: z.array(z.string()), staged: nameSchema, rows: z.number(), bytes: z.number(), crc32: z.number() }),
);

/** The files of one split, by the partition values that its rows gave. */
type Manifest = z.output<typeof manifestSchema>;

/**
 * Keeps a split's sorted batches on the local disk, and then writes one partition's file at a time, beside `path`.
 * At `path` itself goes the manifest, so that no payload grows with the number of partitions.
 */
export async function writePartitions(
  batches: AsyncIterable<Buffer>,
  { partitions, toFile }: Partitioned,
  store: Store,
  path: string,
  writeFile: (path: string, chunks: AsyncIterable<Buffer>) => Promise<{ bytes: number; crc32: number }>,
): Promise<void> {
  const spoolPath = join(tmpdir(), `decant-partitions-${randomUUID()}`);
  const spool = await open(spoolPath, 'wx+', 0o600);
  try {
    // With no name, it goes even if the process is killed.
    await unlink(spoolPath);
    for await (const batch of batches) await spool.appendFile(batch).catch(explainFullDisk);

    async function* read(ranges: [number, number][]): AsyncIterable<Buffer> {
      for (const [start, length] of ranges) {
        const { buffer, bytesRead } = await spool.read(Buffer.allocUnsafe(length), 0, length, start);
        if (bytesRead !== length) throw new Error('The spool of partitions was cut short.');
        yield buffer;
      }
    }
    const manifest: Manifest = [];
    for (const { values, rows, ranges } of partitions()) {
      const file = `${path}.${manifest.length}`;
      const staged = file.slice(file.lastIndexOf('/') + 1);
      manifest.push({ values, rows, staged, ...(await writeFile(file, toFile(read(ranges)))) });
    }
    await store.write(path, [toJsonFile(manifest)]);
  } finally {
    await spool.close();
  }
}

export function readManifest(store: Store, path: string): Promise<Manifest> {
  return readJsonFile(store, path, manifestSchema, 'Run the import again.');
}

function explainFullDisk(error: NodeJS.ErrnoException): never {
  if (error.code !== 'ENOSPC') throw error;
  const message = `${tmpdir()} has no room to sort a split into partitions. Point the worker's TMPDIR at a larger disk.`;
  throw new DecantError('DiskFull', message);
}
