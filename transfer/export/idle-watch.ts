import { DecantError } from '../../job/errors';
import { timeLimit } from '../../job/time-limits';

/** Aborts its signal once a transaction has waited for its input for longer than it has spent writing, plus a grace. */
export class IdleWatch {
  readonly #stopper = new AbortController();
  readonly signal: AbortSignal = this.#stopper.signal;
  #deadline = performance.now() + timeLimit('slowInput');
  #timer?: NodeJS.Timeout;

  constructor() {
    this.#start();
  }

  async whileWriting(write: () => Promise<void>): Promise<void> {
    this.stop();
    const start = performance.now();
    await write();
    // That time was no wait, and it earns as much again.
    this.#deadline += 2 * (performance.now() - start);
    this.#start();
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #start(): void {
    const abort = (): void => this.#stopper.abort(new DecantError('Unavailable', 'The input arrives too slowly.'));
    this.#timer = setTimeout(abort, Math.max(0, this.#deadline - performance.now())).unref();
  }
}
