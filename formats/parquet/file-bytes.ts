import { lendChunk, USUAL_CAPACITY, usualBuffer } from '../../bytes/spare-buffers';

/** Small, since each column has one that is partly empty. */
const BLOCK_BYTES = 16 * 1024;
/** Enough for a row group. The room that one large value needed is not kept. */
const MOST_SPARES = 2560;

/** A thread's next file uses the blocks of its last, which spares it their page faults, unless they have been collected. */
let lastSpares: WeakRef<Buffer[]> | undefined;

/** Bytes in blocks, all of which are full but the last. */
export class Blocks {
  readonly list: Buffer[] = [];
  length = 0;
}

/**
 * A file's bytes until they are taken. A row group is held until it is whole, and then leaves twice as fast as the next one
 * grows. So the two share their memory, and the store writes the one while the other is encoded.
 */
export class FileBytes {
  /** Of the next byte to be added, in the file. */
  offset = 0;
  /** Of the row group that has not ended. */
  heldBytes = 0;
  readonly #spares = lastSpares?.deref() ?? [];
  readonly #added: Blocks[] = [];
  #addedBytes = 0;
  /** Of the first of `#added`. */
  #takenBytes = 0;
  #dueBytes = 0;

  constructor() {
    lastSpares = new WeakRef(this.#spares);
  }

  /** Of the bytes that are due to be taken. */
  get length(): number {
    return Math.min(this.#dueBytes, this.#addedBytes);
  }

  /** Copies bytes to the end of `blocks`. */
  hold(bytes: Uint8Array, blocks: Blocks): void {
    for (let at = 0; at < bytes.length; ) {
      const filled = blocks.length % BLOCK_BYTES;
      if (filled === 0) blocks.list.push(this.#spares.pop() ?? Buffer.allocUnsafeSlow(BLOCK_BYTES));
      const part = bytes.subarray(at, at + BLOCK_BYTES - filled);
      blocks.list.at(-1)?.set(part, filled);
      blocks.length += part.length;
      at += part.length;
    }
    this.heldBytes += bytes.length;
    this.#dueBytes += 2 * bytes.length;
  }

  /** Puts bytes at the end of the file. */
  add(bytes: Blocks | Uint8Array): void {
    const blocks = bytes instanceof Blocks ? bytes : new Blocks();
    if (!(bytes instanceof Blocks)) this.hold(bytes, blocks);
    this.#added.push(blocks);
    this.#addedBytes += blocks.length;
    this.offset += blocks.length;
    this.heldBytes -= blocks.length;
  }

  /** Makes all that was added due, except that of the last `bytes` only one chunk is. */
  release(bytes = 0): void {
    this.#dueBytes = this.#addedBytes - bytes + USUAL_CAPACITY;
  }

  /** The bytes that are due, or the first `most` of them. `recycle` lets their buffer be filled again. */
  take(most = this.length): Buffer {
    const length = Math.min(most, this.length);
    const taken = length <= USUAL_CAPACITY ? lendChunk(usualBuffer(), length) : Buffer.allocUnsafeSlow(length);
    for (let at = 0; at < length; ) {
      const blocks = this.#added[0] as Blocks;
      const block = blocks.list[Math.floor(this.#takenBytes / BLOCK_BYTES)] as Buffer;
      const start = this.#takenBytes % BLOCK_BYTES;
      const end = Math.min(BLOCK_BYTES, start + blocks.length - this.#takenBytes);
      const copied = block.copy(taken, at, start, end);
      at += copied;
      this.#takenBytes += copied;
      if (start + copied === end && this.#spares.length < MOST_SPARES) this.#spares.push(block);
      if (this.#takenBytes < blocks.length) continue;
      this.#added.shift();
      this.#takenBytes = 0;
    }
    this.#addedBytes -= length;
    this.#dueBytes -= length;
    return taken;
  }
}
