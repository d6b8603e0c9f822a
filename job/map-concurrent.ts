/** Enough to hide a store's latency, where a load has thousands of files. */
const DEFAULT_LIMIT = 8;

/**
 * Runs `work` on at most `limit` items at a time, and gives the results in the items' order. The first failure starts
 * no more items and aborts the signal of those under way. It is thrown once they have all ended.
 */
export async function mapConcurrent<Item, Result>(
  items: readonly Item[],
  work: (item: Item, signal: AbortSignal, index: number) => Promise<Result>,
  { limit = DEFAULT_LIMIT, signal }: { limit?: number; signal?: AbortSignal } = {},
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = items.entries();
  const failure = new AbortController();
  async function takeItems(): Promise<void> {
    // A signal for each, since Node warns of more than ten listeners on one.
    const stop = AbortSignal.any(signal ? [signal, failure.signal] : [failure.signal]);
    for (const [index, item] of queue) {
      if (failure.signal.aborted) return;
      results[index] = await work(item, stop, index);
    }
  }
  const length = Math.min(limit, items.length);
  await Promise.all(Array.from({ length }, () => takeItems().catch((error: unknown) => failure.abort(error))));
  failure.signal.throwIfAborted();
  return results;
}
