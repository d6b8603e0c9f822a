// A script may load into /ods/2026-11-30, and pass the printed value to a run into /ods/2026-12-01. Only the first run's
// cursor knows where a row may still commit below that value. Finding it adds such late rows, and never moves a start.
import { posix } from 'node:path';
import type { Cursor } from '../../job/cursor';
import { mapConcurrent } from '../../job/map-concurrent';
import type { Access } from '../../lake/access';
import type { ImportTarget } from '../../lake/target';
import { JOURNALS, journalFolder } from '../../stores/journal/placement';
import { RecordLog } from '../../stores/journal/records';
import { locationUrl } from '../../stores/location';
import { newestFoldersFirst } from '../../stores/store';
import type { LoadStart, StartRequest } from './choose-start';
import { isSameLastValue } from './last-value';
import { findCursor, isOnSameColumn } from './recorded-cursors';

/** For each name in the path that may differ. */
const JOURNALS_SEARCHED = 20;

type PreviousRun = Pick<LoadStart, 'cursor' | 'folder' | 'isBorrowed'>;
/** A journal's folder, and the cursors of its last commit. */
type LastCommit = { folder: string; cursors?: Cursor[] };

/**
 * The cursor of the run that printed `value`, or else of the same source's latest run. Undefined if that is the
 * destination's `own`, or if there is none. A destination that `keepsRows` of its own yields only to a later run.
 */
export async function findPreviousRun(
  request: StartRequest,
  value: string,
  own: Cursor | undefined,
  keepsRows: boolean,
): Promise<PreviousRun | undefined> {
  const { access, job, target, key } = request;
  let latest: PreviousRun | undefined;
  let borrowed = borrow(request, value, { folder: target.journal.folder, cursors: request.cursors });
  for await (const commit of target.writtenDir === undefined ? [] : nearbyCommits(access, target)) {
    const { folder } = commit;
    const cursor = findCursor(commit.cursors, key);
    if (keepsRows && !isFurther(cursor, own)) continue;
    if (isSameLastValue(value, cursor?.lastValue)) return { cursor, folder };
    if (!job.incremental?.mergeKey) borrowed ??= borrow(request, value, commit);
    if ((cursor?.clock?.at ?? 0) > ((latest?.cursor ?? own)?.clock?.at ?? 0)) latest = { cursor, folder };
  }
  return keepsRows ? undefined : (latest ?? (own ? undefined : borrowed));
}

/** The cursor that printed `value` under other SQL or another address, as when a script writes a date into its filter. */
function borrow({ job, key }: StartRequest, value: string, { folder, cursors }: LastCommit): PreviousRun | undefined {
  const cursor = cursors?.findLast(
    (each) =>
      isOnSameColumn(each, key) &&
      isSameLastValue(value, each.lastValue) &&
      // A merge keeps no sample, and takes no harm from the wrong window.
      (each.sample ? each.sample.table === job.source.table : job.incremental?.mergeKey),
  );
  return cursor && { cursor, folder, isBorrowed: true };
}

/** As when a script takes turns among a few directories, and has been to another since it was last in this one. */
function isFurther(other: Cursor | undefined, own: Cursor | undefined): boolean {
  return (
    other?.position !== undefined && other.scale === own?.scale && BigInt(other.position) > BigInt(own.position ?? 0)
  );
}

/**
 * The last commits of the directories whose path differs from the target's in one name, and below that only in names
 * with a digit: /ods/monday/item for /ods/tuesday/item, or /ods/2026/11/30 for /ods/2026/12/01. The nearest come first.
 */
async function* nearbyCommits(access: Access, target: ImportTarget): AsyncIterable<LastCommit> {
  const { store, location, journal, placement } = target;
  const holder = posix.dirname(posix.dirname(journal.folder));
  const home = placement === 'beside' ? posix.join(holder, posix.basename(journal.folder)) : holder;
  const names = home.split('/').slice(1);
  const hasDigit = (name: string): boolean => /\d/.test(name);

  /** Another job's folder may be closed to this worker, or damaged, and neither is this run's concern. */
  const ifOpen = <T>(path: string, read: () => Promise<T>): Promise<T | undefined> =>
    access
      .place(locationUrl({ ...location, path }), 'destination.dir')
      .then(read)
      .catch((error: { retryable?: boolean }) => (error.retryable ? Promise.reject(error) : undefined));

  async function foldersIn(dir: string, depth: number): Promise<string[]> {
    const journals = posix.join(dir, JOURNALS);
    // A journal outlasts its directory.
    if (placement === 'beside' && depth === names.length - 1) {
      return (await ifOpen(journals, () => newestFoldersFirst(store, journals))) ?? [];
    }
    return ((await ifOpen(dir, () => store.list(dir))) ?? [])
      .filter(({ isDirectory, name }) => isDirectory && name !== JOURNALS)
      .sort((a, b) => b.modified - a.modified || b.name.localeCompare(a.name, 'en', { numeric: true }))
      .map(({ name }) => name);
  }

  /** The newest directories below `parents` that are named as the target is from `depth` on. */
  async function descend(parents: string[], depth: number): Promise<string[]> {
    const name = names[depth];
    if (name === undefined) return parents;
    const found: string[] = [];
    for (const parent of parents) {
      if (found.length >= JOURNALS_SEARCHED) break;
      const children = hasDigit(name) ? (await foldersIn(parent, depth)).filter(hasDigit) : [name];
      found.push(...children.map((child) => posix.join(parent, child)));
    }
    return descend(found.slice(0, JOURNALS_SEARCHED), depth + 1);
  }

  for (let depth = names.length - 1; depth >= 0; depth--) {
    const own = names[depth] as string;
    // The root's other folders are the system's, or mounts that may not answer.
    if (depth === 0 && names.length > 1 && !hasDigit(own)) return;
    const parent = `/${names.slice(0, depth).join('/')}`;
    const others = (await foldersIn(parent, depth)).filter(
      (name) => name !== own && (depth === names.length - 1 || hasDigit(name) === hasDigit(own)),
    );
    const dirs = await descend(
      others.slice(0, JOURNALS_SEARCHED).map((name) => posix.join(parent, name)),
      depth + 1,
    );
    const commits = await mapConcurrent(dirs, async (dir) => {
      const folder = journalFolder(dir, placement);
      const commit = await ifOpen(folder, () => new RecordLog(store, folder).lastCommit());
      return commit ? [{ folder, cursors: commit.cursors }] : [];
    });
    yield* commits.flat();
  }
}
