export const MIB = 1024 * 1024;

/** A source that never ends by itself, and records how it is used. `between` runs after each chunk. */
export function endlessSource(between: (produced: number) => unknown = () => {}) {
  const source = { produced: 0, released: false, chunks: generate() };
  async function* generate() {
    try {
      while (true) {
        source.produced++;
        yield Buffer.alloc(MIB, 'x');
        await between(source.produced);
      }
    } finally {
      source.released = true;
    }
  }
  return source;
}

/** Yields `before`, waits for `resume()`, then yields `after`. */
export function pausedSource() {
  let resume = () => {};
  let isPaused = false;
  const resumed = new Promise<void>((resolve) => {
    resume = resolve;
  });
  async function* generate() {
    yield Buffer.from('before ');
    isPaused = true;
    await resumed;
    yield Buffer.from('after');
  }
  return { resume, isPaused: () => isPaused, chunks: generate() };
}

/** The error of a call that has to fail. */
export function failureOf(call: Promise<unknown>) {
  return call.then(
    () => Promise.reject(new Error('The call succeeded')),
    (error) => error,
  );
}
