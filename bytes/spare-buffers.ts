// A fresh buffer for each chunk of a file costs page faults, and a full garbage collection every 64 MB.

/** A little over the 1 MiB at which callers take the bytes, so that ordinary rows never make a buffer grow. */
export const USUAL_CAPACITY = 1280 * 1024;
/** One that has grown for rows of a megabyte is likely to need that room again. */
const LARGEST_SPARE = 4 * USUAL_CAPACITY;
const MOST_SPARES = 4;

const spares: Buffer[] = [];
const loans = new WeakMap<Buffer, { home: Buffer; pool: Buffer[] }>();

export function usualBuffer(): Buffer {
  return spares.pop() ?? Buffer.allocUnsafeSlow(USUAL_CAPACITY);
}

/** Hands out a buffer's first bytes. `recycle` later returns the buffer to `ownPool`, or to the shared one. */
export function lendChunk(home: Buffer, length: number, ownPool?: Buffer[]): Buffer {
  const chunk = home.subarray(0, length);
  const pool = ownPool ?? (home.length >= USUAL_CAPACITY && home.length <= LARGEST_SPARE ? spares : undefined);
  if (pool) loans.set(chunk, { home, pool });
  return chunk;
}

/** For a message that is put together from several reads, and then given to `recycle`. */
export function messageBuffer(length: number): Buffer {
  const isSpare = length >= Buffer.poolSize / 2 && length <= USUAL_CAPACITY;
  return isSpare ? lendChunk(usualBuffer(), length) : Buffer.allocUnsafe(length);
}

/** Lets a chunk's buffer be reused. It ignores any object that `lendChunk` did not return. */
export function recycle(chunk: Buffer): void {
  const loan = loans.get(chunk);
  if (loan && loans.delete(chunk) && loan.pool.length < MOST_SPARES) loan.pool.push(loan.home);
}

/** Takes all that is pending. Where that is a whole row group, it comes in chunks of the usual size. */
export function* takeAll(pending: { readonly length: number; take(most: number): Buffer }): Iterable<Buffer> {
  while (pending.length > 0) yield pending.take(USUAL_CAPACITY);
}

const EMPTY = Buffer.alloc(0);
/** A buffer that is less full than this is not used again, or it would keep the room that one large value needed. */
const LEAST_FILL = 1 / 4;

/**
 * Finished parts of a file, waiting to be taken. They are copied in, since compressed blocks that lived as long as a
 * row group would each need a full garbage collection to free them.
 */
export class PendingBytes {
  readonly #spares: Buffer[] = [];
  #bytes: Buffer = EMPTY;
  length = 0;

  add(part: Uint8Array): void {
    if (this.#bytes === EMPTY) this.#bytes = this.#spares.pop() ?? EMPTY;
    if (this.length + part.length > this.#bytes.length) {
      const grown = Buffer.allocUnsafeSlow(2 * this.length + part.length);
      this.#bytes.copy(grown, 0, 0, this.length);
      this.#bytes = grown;
    }
    this.#bytes.set(part, this.length);
    this.length += part.length;
  }

  /** `recycle` lets its buffer be filled again. */
  take(): Buffer {
    const isWorthKeeping = this.length > this.#bytes.length * LEAST_FILL;
    const taken = lendChunk(this.#bytes, this.length, isWorthKeeping ? this.#spares : undefined);
    this.#bytes = EMPTY;
    this.length = 0;
    return taken;
  }
}
