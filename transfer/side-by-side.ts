/** Runs tasks at once. The first failure stops the others, and is thrown when all have ended. */
export async function sideBySide<T>(outer: AbortSignal, tasks: ((signal: AbortSignal) => Promise<T>)[]): Promise<T[]> {
  const failure = new AbortController();
  const outcomes = await Promise.all(
    // A signal for each, since Node warns of more than ten listeners on one.
    tasks.map((task) => task(AbortSignal.any([outer, failure.signal])).catch((error: unknown) => failure.abort(error))),
  );
  failure.signal.throwIfAborted();
  return outcomes as T[];
}

/** As `sideBySide`, for at most `limit` items at a time. Results are in the items' order. */
export async function inLanes<Item, Result>(
  items: Item[],
  limit: number,
  signal: AbortSignal,
  work: (item: Item, signal: AbortSignal) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = items.entries();
  async function lane(stop: AbortSignal): Promise<void> {
    for (const [index, item] of queue) results[index] = await work(item, stop);
  }
  await sideBySide(signal, Array(limit).fill(lane));
  return results;
}
