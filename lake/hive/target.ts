import { posix } from 'node:path';
import type { DirectoryJob, Site } from '../../job/import-steps';
import { Journal } from '../../stores/journal/journal';
import { journalFolder, refuseLeavingCursors } from '../../stores/journal/placement';
import { locationUrl } from '../../stores/location';
import type { Access } from '../access';
import type { ImportTarget } from '../target';
import { applyTableChange } from './apply';
import { hiveOf, locateTable, TABLE_FIELD } from './locate';

/** A table's folder and journal. A run asks Hive where they are once, and passes the `known` site from then on. */
export async function openTableTarget(
  access: Access,
  job: DirectoryJob,
  known: Site | undefined,
  signal: AbortSignal,
): Promise<ImportTarget> {
  const { dir, journalDir, placement } = known?.dir
    ? (known as Required<Site>)
    : await locateTable(access, job, signal);
  const place = await access.place(dir, TABLE_FIELD);
  const home = await access.place(journalDir, TABLE_FIELD);
  const { store, location } = place;
  const folder = journalFolder(home.location.path, placement);
  if (job.incremental && !known?.dir && place.mayUseParent) await refuseLeavingCursors(store, location.path, folder);
  const inheritsFrom = hiveOf(job).create === 'afresh' ? posix.dirname(location.path) : location.path;
  const journal = new Journal(store, location.path, folder, {
    // With the journal elsewhere, Hive puts the files in place.
    inheritsFrom: journalDir === dir ? inheritsFrom : undefined,
    checkTarget: (path) => access.place(locationUrl({ ...location, path }), TABLE_FIELD),
    applyTableChange: (change, work, folder) => applyTableChange(access, job, place, change, work, folder, signal),
  });
  return { ...place, url: dir, placement, journalDir, journal, hasSharedJournal: false };
}
