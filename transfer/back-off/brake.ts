import { setTimeout as sleep } from 'node:timers/promises';
import { DecantError } from '../../job/errors';
import { timeLimit } from '../../job/time-limits';
import { unlessAborted } from '../../stores/chunk-source';
import type { Gauge } from '../gauge';
import type { FindStrain, Strain } from './strain';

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
  constructor({ reason }: Strain, seconds: number) {
    super('Unavailable', `A split gave up its connection after backing off for ${seconds} s: ${reason}.`);
  }
}

/** Holds one split back while its database is under strain. */
export class Brake {
  #strain?: Strain;

  constructor(
    private readonly findStrain: FindStrain,
    private readonly gauge: Gauge,
    /** A reader keeps no writer from a row, and so can afford to be patient. */
    private readonly isReader: boolean,
    private readonly onChange: (before: Strain | undefined, now: Strain | undefined) => void,
  ) {}

  get reason(): string | undefined {
    return this.#strain?.reason;
  }

  /** Looks now. A server that cannot be asked is an error. */
  async isStrained(signal: AbortSignal): Promise<boolean> {
    this.#set(await unlessAborted(this.findStrain(), signal));
    return this.#strain !== undefined;
  }

  /** For a split that holds nothing, and so can wait for as long as it takes. */
  async waitForCalm(signal: AbortSignal): Promise<void> {
    while (await this.isStrained(signal)) await sleep(TICK_MS, undefined, { signal });
  }

  /** Runs `work`, which stands still at its gauge during a strain, and fails with `HeldTooLong` if that lasts. */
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
    const seconds = { calm: 0, strained: 0 };
    for (;;) {
      const before = performance.now();
      await sleep(TICK_MS, undefined, { signal });
      const strain = await this.findStrain().catch(asStrain);
      signal.throwIfAborted();
      this.#set(strain);
      seconds[strain ? 'strained' : 'calm'] += (performance.now() - before) / 1000;
      const limit = holdSeconds(this.isReader ? seconds.calm : 0);
      if (!strain) seconds.strained = 0;
      else if (seconds.strained >= limit) throw new HeldTooLong(strain, limit);
    }
  }

  #set(strain: Strain | undefined): void {
    const before = this.#strain;
    this.#strain = strain;
    this.gauge.held = strain !== undefined;
    if (before?.cause !== strain?.cause) this.onChange(before, strain);
  }
}

/** A server that cannot be asked may well be overloaded, and a moment's silence should not cost a split its work. */
function asStrain(error: unknown): Strain {
  if (!(error instanceof DecantError) || !error.retryable) throw error;
  return { cause: 'unreachable', reason: error.message.replace(/\.$/, '') };
}
