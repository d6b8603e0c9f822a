import { posix } from 'node:path';
import { DecantError } from '../../job/errors';
import type { DirectoryJob, Site } from '../../job/import-steps';
import { Journal } from '../../stores/journal/journal';
import {
  checkWritable,
  choosePlacement,
  JOURNALS,
  journalFolder,
  refuseLeavingCursors,
} from '../../stores/journal/placement';
import { locationUrl } from '../../stores/location';
import { isObjectStore } from '../../stores/store';
import type { Access, Place } from '../access';
import { columnsOfFiles, dataFilesIn, listDataFiles } from '../data-files';
import type { DestinationKind } from '../destination';
import type { ImportTarget } from '../target';
import { planLayout } from './layout';
import { chooseApproach, DIR_FIELD, planDirectoryCommit } from './plan-commit';

export const directory: DestinationKind = {
  async open(access, job, site, signal) {
    const target = await openDirectory(access, job, site);
    return {
      ...target,
      check: () => chooseApproach(target, job),
      async plan({ job: whole, columns, added, retyped }) {
        const { ifExists, fullRefresh } = job.destination;
        const joined = ifExists === 'append' && !fullRefresh ? target : undefined;
        const addedColumns = added.length > 0 ? added.map(({ name }) => name) : undefined;
        return { ...(await planLayout(joined, whole, columns, retyped, signal)), addedColumns };
      },
      async preview() {
        const { method } = await chooseApproach(target, job);
        // An object store has no rename.
        return { publishMethod: isObjectStore(target.store) ? 'files' : method };
      },
      planCommit: (load) => planDirectoryCommit(target, load),
      async oldRows(whole, columns) {
        const held = await columnsOfFiles(dataFilesIn(target, await listDataFiles(target)), whole, columns, signal);
        if (held.length === 0) return 'none';
        return held.some(({ length }) => length < columns.length) ? 'fewer columns' : 'all columns';
      },
    };
  },
  writeSplit: ({ file }, { chunks, writeFile }) => writeFile(file.path, chunks),
};

async function openDirectory(access: Access, job: DirectoryJob, site?: Site): Promise<ImportTarget> {
  const placement = site?.placement;
  const place = await access.place(job.destination.dir as string, DIR_FIELD);
  const { store, location } = place;
  const url = locationUrl(location);
  if (location.path.split('/').includes(JOURNALS)) {
    throw new DecantError('InvalidJob', `${JOURNALS} is Decant's own folder. Change \`${DIR_FIELD}\`.`, DIR_FIELD);
  }
  if (!placement && job.destination.ifExists === 'replace' && (await store.isRootOrHome(location.path))) {
    const message = `${url} is a root or home directory, and Decant will not replace it. Check \`${DIR_FIELD}\`.`;
    throw new DecantError('NotAllowed', message, DIR_FIELD);
  }
  const home = await journalHome(access, job, place);
  const chosen = placement ?? (await choosePlacement(store, home.location.path, home.mayUseParent));
  const folder = journalFolder(home.location.path, chosen);
  if (job.incremental && !placement && home.mayUseParent) await refuseLeavingCursors(store, home.location.path, folder);
  const hasSharedJournal = home.location.path !== location.path;
  if (hasSharedJournal && !placement) await checkWritable(store, location.path);
  const checkTarget = (path: string): Promise<Place> => access.place(locationUrl({ ...location, path }), DIR_FIELD);
  const isSwapped = job.destination.ifExists === 'replace' && chosen === 'beside';
  const inheritsFrom = isSwapped ? posix.dirname(location.path) : location.path;
  return {
    ...place,
    url,
    writtenDir: location.path,
    placement: chosen,
    hasSharedJournal,
    journal: new Journal(store, location.path, folder, { checkTarget, inheritsFrom }),
  };
}

async function journalHome(access: Access, { incremental }: DirectoryJob, target: Place): Promise<Place> {
  if (incremental?.journalDir === undefined) return target;
  const home = await access.place(incremental.journalDir, DIR_FIELD);
  if (home.location.scheme === target.location.scheme && home.location.authority === target.location.authority)
    return home;
  const message = `\`${DIR_FIELD}\` must be on the file system that holds the job's cursor, ${locationUrl(home.location)}.`;
  throw new DecantError('InvalidJob', message, DIR_FIELD);
}
