const LANES = 8;

/** Keeps a few requests to the store in flight, since a load may have thousands of partitions. Results are in order. */
export async function inParallel<Item, Result>(
  items: readonly Item[],
  work: (item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = [...items.entries()].reverse();
  async function lane(): Promise<void> {
    for (let next = queue.pop(); next; next = queue.pop()) results[next[0]] = await work(next[1], next[0]);
  }
  const lanes = Array.from({ length: LANES }, () => lane().finally(() => queue.splice(0)));
  // No lane is left working when a failure is reported.
  await Promise.allSettled(lanes);
  await Promise.all(lanes);
  return results;
}
