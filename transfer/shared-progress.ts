import { setTimeout as sleep } from 'node:timers/promises';
import { quickCrc32 } from '../bytes/crc';

const ROWS = 0;
const BYTES = 1;
const LIMIT = 2;
const HELD = 3;
const LONGEST_WAIT_MS = 200;

/** Shared between an activity and the thread that does its work: progress goes one way, and the speed limit the other. */
export class SharedProgress {
  readonly #cells: Float64Array;
  /** How many rows the limit had let through at `#since`. */
  #allowed = 0;
  #since = performance.now();

  constructor(readonly memory = new SharedArrayBuffer(4 * Float64Array.BYTES_PER_ELEMENT)) {
    this.#cells = new Float64Array(memory);
  }

  get copied(): { rows: number; bytes: number } {
    return { rows: this.#cells[ROWS] as number, bytes: this.#cells[BYTES] as number };
  }

  set copied({ rows, bytes }: { rows: number; bytes: number }) {
    this.#cells[ROWS] = rows;
    this.#cells[BYTES] = bytes;
  }

  /** Zero for no limit. */
  get rowsPerSecond(): number {
    return this.#cells[LIMIT] as number;
  }

  set rowsPerSecond(limit: number) {
    this.#cells[LIMIT] = limit;
  }

  /** While this is set, `pace` does not return. */
  get held(): boolean {
    return this.#cells[HELD] === 1;
  }

  set held(held: boolean) {
    this.#cells[HELD] = Number(held);
  }

  /** Exempts the rows so far from the speed limit: an earlier attempt wrote them, or they came before it was set. */
  waive(): void {
    this.#allowed = this.copied.rows;
  }

  /** Waits until the limit covers the rows so far. Each wait is short, so that a new limit is noticed. */
  async pace(signal: AbortSignal): Promise<void> {
    const { rows } = this.copied;
    for (;;) {
      while (this.held) await sleep(LONGEST_WAIT_MS, undefined, { signal });
      const limit = this.rowsPerSecond;
      const now = performance.now();
      // Time spent below the limit earns no burst later.
      this.#allowed = limit ? Math.min(rows, this.#allowed + ((now - this.#since) / 1000) * limit) : rows;
      this.#since = now;
      if (this.#allowed >= rows) return;
      await sleep(Math.min(LONGEST_WAIT_MS, ((rows - this.#allowed) / limit) * 1000), undefined, { signal });
    }
  }
}

export type Measured = { bytes: number; crc32: number };

/** Passes chunks on, and keeps their size and checksum so far in `total`. */
export async function* measured(chunks: AsyncIterable<Buffer>, total: Measured): AsyncIterable<Buffer> {
  for await (const chunk of chunks) {
    total.bytes += chunk.length;
    total.crc32 = quickCrc32(chunk, total.crc32);
    yield chunk;
  }
}
