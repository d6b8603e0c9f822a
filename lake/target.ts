import { posix } from 'node:path';
import { DecantError } from '../job/errors';
import type { DirectoryJob, Site } from '../job/import-steps';
import { Journal } from '../stores/journal/journal';
import {
  checkWritable,
  choosePlacement,
  JOURNALS,
  journalFolder,
  type Placement,
  refuseLeavingCursors,
} from '../stores/journal/placement';
import type { Change } from '../stores/journal/records';
import { SUCCESS_FILE } from '../stores/journal/work-folder';
import { locationUrl } from '../stores/location';
import { refuseOtherDatasets } from '../stores/nested-datasets';
import type { Access, Place } from './access';
import { nextFileNumber } from './file-numbers';

const FIELD = 'destination.dir';

export interface ImportTarget extends Place {
  url: string;
  placement: Placement;
  journal: Journal;
  journalDir?: string;
  /** Whether the journal is that of another directory, which stays the same from run to run. */
  hasSharedJournal: boolean;
}

export async function openDirectory(access: Access, job: DirectoryJob, site?: Site): Promise<ImportTarget> {
  const placement = site?.placement;
  const place = await access.place(job.destination.dir as string, FIELD);
  const { store, location } = place;
  const url = locationUrl(location);
  if (location.path.split('/').includes(JOURNALS)) {
    throw new DecantError('InvalidJob', `${JOURNALS} is Decant's own folder. Change \`${FIELD}\`.`, FIELD);
  }
  if (!placement && job.destination.ifExists === 'replace' && (await store.isRootOrHome(location.path))) {
    const message = `${url} is a root or home directory, and Decant will not replace it. Check \`${FIELD}\`.`;
    throw new DecantError('NotAllowed', message, FIELD);
  }
  const home = await journalHome(access, job, place);
  const chosen = placement ?? (await choosePlacement(store, home.location.path, home.mayUseParent));
  const folder = journalFolder(home.location.path, chosen);
  if (job.incremental && !placement && home.mayUseParent) await refuseLeavingCursors(store, home.location.path, folder);
  const hasSharedJournal = home.location.path !== location.path;
  if (hasSharedJournal && !placement) await checkWritable(store, location.path);
  const checkTarget = (path: string): Promise<Place> => access.place(locationUrl({ ...location, path }), FIELD);
  const isSwapped = job.destination.ifExists === 'replace' && chosen === 'beside';
  const inheritsFrom = isSwapped ? posix.dirname(location.path) : location.path;
  return {
    ...place,
    url,
    placement: chosen,
    hasSharedJournal,
    journal: new Journal(store, location.path, folder, { checkTarget, inheritsFrom }),
  };
}

async function journalHome(access: Access, { incremental }: DirectoryJob, target: Place): Promise<Place> {
  if (incremental?.journalDir === undefined) return target;
  const home = await access.place(incremental.journalDir, FIELD);
  if (home.location.scheme === target.location.scheme && home.location.authority === target.location.authority)
    return home;
  const message = `\`${FIELD}\` must be on the file system that holds the job's cursor, ${locationUrl(home.location)}.`;
  throw new DecantError('InvalidJob', message, FIELD);
}

export interface Approach extends Pick<Change, 'method' | 'retire'> {
  firstFileNumber: number;
}

/** How new files would reach the target as it stands now. Fails if the job may not touch what is there. */
export async function chooseApproach(target: ImportTarget, { destination }: DirectoryJob): Promise<Approach> {
  const { store, location, placement, hasSharedJournal } = target;
  if (!(await store.stat(location.path))) {
    return { method: placement === 'beside' || hasSharedJournal ? 'create' : 'files', retire: [], firstFileNumber: 0 };
  }
  const all = (await store.list(location.path)).map(({ name }) => name);
  const names = all.filter((name) => name !== JOURNALS);
  // _SUCCESS goes first, so that readers never take a half-changed directory for a whole one.
  const marker = names.filter((name) => name === SUCCESS_FILE);

  switch (destination.ifExists) {
    case 'append':
      return { method: 'files', retire: marker, firstFileNumber: nextFileNumber(names, destination.filePrefix) };
    case 'replace':
      await refuseOtherDatasets(store, location.path, FIELD);
      return placement === 'beside'
        ? { method: 'swap', retire: [], firstFileNumber: 0 }
        : { method: 'files', retire: [...new Set([...marker, ...names])], firstFileNumber: 0 };
    case 'fail': {
      const madeForJournal = all.length > 0 && names.length === 0;
      if (madeForJournal) return { method: 'files', retire: [], firstFileNumber: 0 };
      throw new DecantError(
        'DestinationExists',
        `${target.url} already exists. Give \`destination.ifExists: replace\` to replace it, or ` +
          '`destination.ifExists: append` to add to it.',
        FIELD,
      );
    }
  }
}
