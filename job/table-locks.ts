// How a run knows that all its splits read one version of each table, and not one before a RENAME or TRUNCATE and one
// after. These types are stored in histories.

/** Every table that a source reads. Empty if they are not all known, as behind a view. */
export type WatchedTables = { schema: string; table: string }[];

/** A time for which one split kept its tables from being replaced. Times are microseconds on the server's clock. */
export interface TableLock {
  server: number;
  /** When the server had started at the latest. Its counts of statements, which `version` holds, began then. */
  serverStart: number;
  from: number;
  to: number;
  /** Changes if a table is replaced or emptied, and at times if another is. Absent where nothing can tell. */
  version?: number;
}

/**
 * Joins locks into one, if no table can have been replaced between them: each was taken while an earlier one was still
 * held, or found the version that the one before it had found.
 */
export function joinLocks(locks: TableLock[]): TableLock | undefined {
  let [joined, ...later] = locks.toSorted((a, b) => a.from - b.from);
  for (const lock of later) {
    if (lock.server !== joined?.server) return undefined;
    const isUnchanged = lock.version !== undefined && lock.version === joined.version && lock.serverStart < joined.from;
    if (lock.from >= joined.to && !isUnchanged) return undefined;
    joined = { ...lock, to: Math.max(joined.to, lock.to) };
  }
  return joined;
}
