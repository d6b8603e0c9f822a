// A row of 56 MB takes several times that on its way through a split. So that memory does not grow with the number of
// splits, those of all a worker's threads take turns at such rows.
import { setTimeout as sleep } from 'node:timers/promises';
import { getEnvironmentData, setEnvironmentData, threadId } from 'node:worker_threads';

/** A split that holds no more than this needs no turn. */
export const LARGE_BYTES = 8 * 2 ** 20;
const POLL_MS = 10;
const KEY = 'decant.largeRows';
const NOBODY = 0;

/** The thread whose turn it is, plus one. Threads inherit it from the one that starts them. */
const holder =
  (getEnvironmentData(KEY) as Int32Array | undefined) ??
  new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
setEnvironmentData(KEY, holder);

export class LargeRowTurn {
  isHeld = false;
  #isClosed = false;

  constructor(private readonly signal: AbortSignal) {}

  /** Says how much the split is about to hold. It waits for the turn if that is large, and gives it up if not. */
  async hold(bytes: number): Promise<void> {
    if (bytes <= LARGE_BYTES) {
      if (this.isHeld) endTurnOf(threadId);
      this.isHeld = false;
      return;
    }
    while (!this.isHeld && !this.#isClosed) {
      this.isHeld = Atomics.compareExchange(holder, 0, NOBODY, threadId + 1) === NOBODY;
      if (!this.isHeld) await sleep(POLL_MS, undefined, { signal: this.signal });
    }
  }

  /** For a split that has failed while its reader may still be waiting. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.hold(0);
  }
}

export function endTurnOf(thread: number): void {
  Atomics.compareExchange(holder, 0, thread + 1, NOBODY);
}
