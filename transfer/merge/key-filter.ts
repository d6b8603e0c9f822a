const HASH_BITS = 27;

/**
 * One bit for each hash of a new key, shared between threads, so that most old rows are cleared without DuckDB.
 * Its size is fixed: more keys only let more rows through.
 */
export class KeyFilter {
  readonly #words: Int32Array;

  constructor(readonly memory = new SharedArrayBuffer(2 ** HASH_BITS / 8)) {
    this.#words = new Int32Array(memory);
  }

  add(bytes: Buffer, length: number): void {
    const bit = hash(bytes, length);
    Atomics.or(this.#words, bit >>> 5, 1 << (bit & 31));
  }

  mayHold(bytes: Buffer, length: number): boolean {
    const bit = hash(bytes, length);
    return ((this.#words[bit >>> 5] as number) & (1 << (bit & 31))) !== 0;
  }
}

/** FNV-1a. */
function hash(bytes: Buffer, length: number): number {
  let value = 0x811c9dc5;
  for (let at = 0; at < length; at++) value = Math.imul(value ^ (bytes[at] as number), 0x01000193);
  return value >>> (32 - HASH_BITS);
}
