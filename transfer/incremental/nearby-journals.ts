import { posix } from 'node:path';
import { mapConcurrent } from '../../job/map-concurrent';
import type { Access } from '../../lake/access';
import type { ImportTarget } from '../../lake/target';
import { JOURNALS, journalFolder } from '../../stores/journal/placement';
import { RecordLog } from '../../stores/journal/record-log';
import type { CommitRecord } from '../../stores/journal/records';
import { locationUrl } from '../../stores/location';
import { newestFoldersFirst } from '../../stores/newest-folders';

/** For each name in the path that may differ. */
const JOURNALS_SEARCHED = 20;

export interface NearbyCommit {
  folder: string;
  commit: CommitRecord;
}

/**
 * A script may write each run to a new directory. This gives the last commits of the directories whose path differs
 * from the target's in one name, and below that only in names with a digit, as dates have. The nearest come first.
 */
export async function* nearbyCommits(access: Access, target: ImportTarget): AsyncIterable<NearbyCommit[]> {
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
      return commit ? [{ folder, commit }] : [];
    });
    yield commits.flat();
  }
}
