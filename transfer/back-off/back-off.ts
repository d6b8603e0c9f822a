import { setTimeout as sleep } from 'node:timers/promises';
import { DecantError } from '../../job/errors';
import { timeLimit } from '../../job/time-limits';
import { unlessAborted } from '../../stores/chunk-source';
import type { SharedProgress } from '../shared-progress';
import type { FindOverload, Overload } from './overload';

const TICK_MS = 500;
/** Below the `wait_timeout` of a session. */
const LONGEST_HOLD_SECONDS = 600;

/**
 * How long a split stands still before it gives up its connection. It must in the end, since what it holds may be the
 * very cause: a replica cannot apply an ALTER TABLE past an open read. It waits for as long as redoing its work would take.
 */
export function holdSeconds(secondsAtStake: number): number {
  return Math.min(LONGEST_HOLD_SECONDS, Math.max(timeLimit('backOffHold') / 1000, Math.round(secondsAtStake)));
}

export class HeldTooLong extends DecantError {
  constructor({ reason }: Overload, seconds: number) {
    super('Unavailable', `A split gave up its connection after backing off for ${seconds} s: ${reason}.`);
  }
}

export type OnChange = (before: Overload | undefined, now: Overload | undefined) => void;

/** Holds one split back while its database is overloaded. */
export class BackOff {
  #overload?: Overload;

  constructor(
    private readonly findOverload: FindOverload,
    /** Of the split that `over` holds back, if there is one. */
    private readonly progress: SharedProgress | undefined,
    /** An import holds no row locks, so it may stand still for longer than an export. */
    private readonly isReader: boolean,
    private readonly onChange: OnChange,
  ) {}

  get reason(): string | undefined {
    return this.#overload?.reason;
  }

  /** Looks now. A server that cannot be asked is an error. */
  async isOverloaded(signal: AbortSignal): Promise<boolean> {
    this.#set(await unlessAborted(this.findOverload(), signal));
    return this.#overload !== undefined;
  }

  /** For a split that holds nothing, and so can wait for as long as it takes. */
  async waitUntilClear(signal: AbortSignal): Promise<void> {
    while (await this.isOverloaded(signal)) await sleep(TICK_MS, undefined, { signal });
  }

  /** Runs `work`, which stands still while the database is overloaded, and fails with `HeldTooLong` if that lasts. */
  async over<T>(signal: AbortSignal, work: (stop: AbortSignal) => Promise<T>): Promise<T> {
    const ended = new AbortController();
    const stop = AbortSignal.any([signal, ended.signal]);
    this.#watch(stop).catch((error: unknown) => ended.abort(error));
    try {
      return await work(stop);
    } catch (error) {
      throw stop.aborted ? stop.reason : error;
    } finally {
      ended.abort();
    }
  }

  release(): void {
    this.#set(undefined);
  }

  async #watch(signal: AbortSignal): Promise<never> {
    const seconds = { clear: 0, overloaded: 0 };
    for (;;) {
      const before = performance.now();
      await sleep(TICK_MS, undefined, { signal });
      const overload = await this.findOverload().catch(asOverload);
      signal.throwIfAborted();
      this.#set(overload);
      seconds[overload ? 'overloaded' : 'clear'] += (performance.now() - before) / 1000;
      const limit = holdSeconds(this.isReader ? seconds.clear : 0);
      if (!overload) seconds.overloaded = 0;
      else if (seconds.overloaded >= limit) throw new HeldTooLong(overload, limit);
    }
  }

  #set(overload: Overload | undefined): void {
    const before = this.#overload;
    this.#overload = overload;
    if (this.progress) this.progress.held = overload !== undefined;
    if (before?.cause !== overload?.cause) this.onChange(before, overload);
  }
}

/** A server that cannot be asked may well be overloaded, and a moment's silence should not cost a split its work. */
function asOverload(error: unknown): Overload {
  if (!(error instanceof DecantError) || !error.retryable) throw error;
  return { cause: 'unreachable', reason: error.message.replace(/\.$/, '') };
}
