import { constants, type FileHandle, open, stat, statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { hasCode } from '../../job/errors';
import { ChunkSource, type Chunks } from '../chunk-source';
import type { WriteOptions } from '../store';
import { diskError, onDisk } from './errors';

/** Flushing as the file grows keeps the last flush, which the caller waits for, short. */
const FLUSH_EVERY_BYTES = 32 * 1024 * 1024;
const BLOCK_BYTES = 1024 * 1024;
/** ext4 and XFS. Over a network, each direct write would wait for the server's disk. */
const DIRECT_FILE_SYSTEMS = [0xef53, 0x58465342];

export async function writeDurably(path: string, chunks: Chunks, options: WriteOptions): Promise<void> {
  const action = `write ${path}`;
  const source = new ChunkSource(chunks);
  try {
    options.signal?.throwIfAborted();
    const file = await onDisk(action, () => open(path, 'wx'));
    const blocks = new BlockWriter(path, file);
    const close = (): Promise<unknown> => Promise.all([blocks.close(), file.close()]);
    try {
      await copy(source, blocks, action, options);
    } catch (error) {
      await close().catch(() => {});
      throw error;
    }
    await onDisk(action, async () => {
      await close();
      await syncDirectory(dirname(path));
      // Writing to a file that has been removed raises no error by itself.
      await stat(path);
    });
  } finally {
    await source.release();
  }
}

/** Writes each chunk while the source produces the next. */
async function copy(source: ChunkSource, blocks: BlockWriter, action: string, options: WriteOptions): Promise<void> {
  const { file } = blocks;
  const { signal, onWritten } = options;
  const failure = new AbortController();
  const stop = signal ? AbortSignal.any([signal, failure.signal]) : failure.signal;
  const fail = (error: unknown): void => failure.abort(diskError(action, error));
  const write = (chunk: Buffer): Promise<void> => blocks.write(chunk).then(() => onWritten?.(chunk));
  let writing: Promise<void> | undefined;
  let flushing: Promise<void> | undefined;
  let unflushed = 0;
  try {
    for (let chunk = await source.next(stop); chunk; chunk = await source.next(stop)) {
      await writing;
      stop.throwIfAborted();
      if (unflushed >= FLUSH_EVERY_BYTES && !flushing) {
        unflushed = 0;
        flushing = file.datasync().then(() => {
          flushing = undefined;
        }, fail);
      }
      writing = write(chunk).catch(fail);
      unflushed += chunk.length;
    }
  } finally {
    await writing;
  }
  stop.throwIfAborted();
  await blocks.finish().catch(fail);
  // The kernel reports a failed flush only once, so the one in the background counts too.
  await Promise.all([flushing, file.datasync().catch(fail)]);
  stop.throwIfAborted();
}

/** Makes the names in a directory durable. */
export async function syncDirectory(dir: string): Promise<void> {
  try {
    const handle = await open(dir, 'r');
    await handle.sync().finally(() => handle.close());
  } catch (error) {
    // It may have gone since, be writable but not readable, or lie on a file system that syncs only files.
    if (!hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'EINVAL')) throw error;
  }
}

/**
 * Writes a file's whole blocks past the page cache. They must reach the disk before the publish anyway, and filling
 * the cache with them can cost more than encoding them.
 */
class BlockWriter {
  // A direct write needs aligned memory, and V8 gives a resizable buffer pages of its own.
  readonly #block = Buffer.from(new ArrayBuffer(BLOCK_BYTES, { maxByteLength: BLOCK_BYTES }));
  #length = 0;
  #position = 0;
  #forBlocks?: FileHandle;

  constructor(
    private readonly path: string,
    readonly file: FileHandle,
  ) {}

  async write(chunk: Buffer): Promise<void> {
    for (let at = 0; at < chunk.length; ) {
      const copied = chunk.copy(this.#block, this.#length, at);
      at += copied;
      this.#length += copied;
      if (this.#length < BLOCK_BYTES) return;
      this.#forBlocks ??= await this.#openForBlocks();
      await this.#empty(this.#forBlocks);
    }
  }

  /** Writes what is left, which is less than a block. */
  finish(): Promise<void> {
    return this.#empty(this.file);
  }

  async close(): Promise<void> {
    await this.#forBlocks?.close();
  }

  async #openForBlocks(): Promise<FileHandle> {
    const { type } = await statfs(this.path);
    return open(this.path, constants.O_WRONLY | (DIRECT_FILE_SYSTEMS.includes(type) ? constants.O_DIRECT : 0));
  }

  async #empty(into: FileHandle): Promise<void> {
    for (let at = 0; at < this.#length; ) {
      at += (await into.write(this.#block, at, this.#length - at, this.#position + at)).bytesWritten;
    }
    this.#position += this.#length;
    this.#length = 0;
  }
}
