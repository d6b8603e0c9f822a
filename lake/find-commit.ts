import { DecantError } from '../job/errors';
import { Journal } from '../stores/journal/journal';
import { journalFolder } from '../stores/journal/placement';
import type { CommitRecord } from '../stores/journal/records';
import { SUCCESS_FILE } from '../stores/journal/work-folder';
import { locationUrl } from '../stores/location';
import { type Entry, isObjectStore } from '../stores/store';
import type { Place } from './access';

/** The last commit to the directory, unless another program has since put its own files there. */
export async function findCommit(
  { store, location, mayUseParent }: Place,
  listing: Pick<Entry, 'name' | 'bytes'>[],
): Promise<CommitRecord | undefined> {
  for (const placement of mayUseParent ? (['inside', 'beside'] as const) : (['inside'] as const)) {
    const journal = new Journal(store, location.path, journalFolder(location.path, placement));
    const commit = await journal.lastCommit().catch((error: unknown) => {
      // The journal of somebody else's directory may be closed to this user.
      if (!(error instanceof DecantError && error.code === 'AccessDenied')) throw error;
    });
    if (!commit || commit.target !== undefined) continue;
    // In an object store, a replacement too is under way file by file.
    const mayBePartial = commit.successFile || isObjectStore(store);
    if (mayBePartial && (await journal.isApplying()) && !(await store.stat(`${location.path}/${SUCCESS_FILE}`))) {
      const message = `${commit.writer.workflowId} has not finished publishing ${locationUrl(location)}. Wait for it, or run its job again.`;
      throw new DecantError('Refused', message);
    }
    const sizes = new Map(listing.map(({ name, bytes }) => [name, bytes]));
    return commit.files.every(({ name, bytes }) => sizes.get(name) === bytes) ? commit : undefined;
  }
  return undefined;
}
