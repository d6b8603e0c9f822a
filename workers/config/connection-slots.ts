import type { MetricMeter } from '@temporalio/common';

const GAUGE_INTERVAL_MS = 1000;

interface Pool {
  free: number;
  queue: Set<() => void>;
}

/** Lets a bounded number of tasks run at once, in the order in which they asked. */
export class ConnectionSlots {
  readonly #pool: Pool;
  inUse = 0;
  waiting = 0;

  /** Given other slots, these share their limit and keep counts of their own. */
  constructor(limit: number | ConnectionSlots) {
    this.#pool = typeof limit === 'number' ? { free: limit, queue: new Set() } : limit.#pool;
  }

  async use<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.#pool.free > 0) this.#pool.free--;
    else await this.#waitForSlot(signal);
    this.inUse++;
    try {
      return await work();
    } finally {
      this.inUse--;
      const [next] = this.#pool.queue;
      if (next) next();
      else this.#pool.free++;
    }
  }

  /** Waits for one slot and never for more, so that two tasks cannot each hold what the other needs. */
  useUpTo<T>(wanted: number, signal: AbortSignal, work: (granted: number) => Promise<T>): Promise<T> {
    const take = (held: number): Promise<T> =>
      this.use(signal, () => (held < wanted && this.#pool.free > 0 ? take(held + 1) : work(held)));
    return take(1);
  }

  #waitForSlot(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.waiting--;
        this.#pool.queue.delete(leave);
        signal.removeEventListener('abort', leave);
        if (signal.aborted) reject(signal.reason);
        else resolve();
      };
      this.waiting++;
      this.#pool.queue.add(leave);
      signal.addEventListener('abort', leave);
    });
  }
}

/** Keeps each database's gauges up to date, until the returned function is called. */
export function reportConnections(meter: MetricMeter, slots: Map<string, ConnectionSlots>): () => void {
  const inUse = meter.createGauge('decant_connections', 'int', undefined, 'Connections that steps hold.');
  const waiting = meter.createGauge('decant_connection_waiters', 'int', undefined, 'Steps that wait for one.');
  const timer = setInterval(() => {
    for (const [database, each] of slots) {
      inUse.set(each.inUse, { database });
      waiting.set(each.waiting, { database });
    }
  }, GAUGE_INTERVAL_MS);
  return () => clearInterval(timer);
}
