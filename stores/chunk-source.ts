export type Chunks = AsyncIterable<Buffer> | Iterable<Buffer>;

/** Settles as `promise` does, or rejects as soon as `signal` aborts. */
export function unlessAborted<T>(promise: Promise<T> | T, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    signal.addEventListener('abort', onAbort);
    Promise.resolve(promise)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', onAbort));
  });
}

/** The source of a write. Unlike `for await`, it lets a write that has failed stop waiting for an idle source. */
export class ChunkSource {
  private readonly iterator: AsyncIterator<Buffer> | Iterator<Buffer>;
  private first: Promise<IteratorResult<Buffer>> | undefined;
  private isBusy = false;
  private isDone = false;

  constructor(chunks: Chunks) {
    this.iterator = Symbol.asyncIterator in chunks ? chunks[Symbol.asyncIterator]() : chunks[Symbol.iterator]();
    // Generators and streams skip their clean-up when they are ended before they have started.
    this.first = this.pull();
    this.first.catch(() => {});
  }

  /** Undefined at the end. */
  async next(signal: AbortSignal): Promise<Buffer | undefined> {
    const step = this.first ?? this.pull();
    this.first = undefined;
    const { done, value } = await unlessAborted(step, signal);
    return done ? undefined : value;
  }

  /** Ends an unfinished source. The write's own error is the one to report, so this raises none. */
  async release(): Promise<void> {
    if (this.isDone) return;
    const ended = (async () => this.iterator.return?.())().catch(() => {});
    // A busy generator only ends at its next yield, which may be minutes away.
    if (!this.isBusy) await ended;
  }

  private async pull(): Promise<IteratorResult<Buffer>> {
    this.isBusy = true;
    try {
      const step = await this.iterator.next();
      this.isDone = step.done === true;
      return step;
    } finally {
      this.isBusy = false;
    }
  }
}
