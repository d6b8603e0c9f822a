import { constants, type FileHandle, open, statfs } from 'node:fs/promises';

const BLOCK_BYTES = 1024 * 1024;
/** ext4 and XFS. Over a network, each direct write would wait for the server's disk. */
const DIRECT_FILE_SYSTEMS = [0xef53, 0x58465342];

/**
 * Writes a file's whole blocks past the page cache. They must reach the disk before the publish anyway, and filling
 * the cache with them can cost more than encoding them.
 */
export class BlockWriter {
  // A direct write needs aligned memory, and V8 gives a resizable buffer pages of its own.
  readonly #block = Buffer.from(new ArrayBuffer(BLOCK_BYTES, { maxByteLength: BLOCK_BYTES }));
  #length = 0;
  #position = 0;
  #forBlocks?: FileHandle;

  constructor(
    private readonly path: string,
    private readonly file: FileHandle,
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
