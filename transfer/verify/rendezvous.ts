import { setTimeout as sleep } from 'node:timers/promises';

const COUNTERS = [
  'connected',
  'admitted',
  'server',
  'joined',
  'started',
  'released',
  'splitsTaken',
  'rowsDone',
  'bytesDone',
] as const;
const POLL_MS = 5;

type Counter = (typeof COUNTERS)[number];

/** Counters that a snapshot's readers share with their activity. A connection cannot leave its thread. */
export class Rendezvous {
  readonly #cells: BigInt64Array;

  constructor(readonly memory = new SharedArrayBuffer(COUNTERS.length * BigInt64Array.BYTES_PER_ELEMENT)) {
    this.#cells = new BigInt64Array(memory);
  }

  get(counter: Counter): number {
    return Number(Atomics.load(this.#cells, COUNTERS.indexOf(counter)));
  }

  /** Returns the count from before. */
  add(counter: Counter, amount = 1): number {
    return Number(Atomics.add(this.#cells, COUNTERS.indexOf(counter), BigInt(amount)));
  }

  /** The first connection to ask decides on the server. A load balancer may have sent the others elsewhere. */
  isChosenServer(server: number): boolean {
    const chosen = Atomics.compareExchange(this.#cells, COUNTERS.indexOf('server'), 0n, BigInt(server));
    return chosen === 0n || chosen === BigInt(server);
  }

  async reach(counter: Counter, count: number, signal: AbortSignal): Promise<void> {
    while (this.get(counter) < count) await sleep(POLL_MS, undefined, { signal });
  }
}
