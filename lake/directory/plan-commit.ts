import { posix } from 'node:path';
import { DecantError } from '../../job/errors';
import type { DirectoryJob } from '../../job/import-steps';
import { JOURNALS } from '../../stores/journal/placement';
import type { FileMoves } from '../../stores/journal/records';
import { SUCCESS_FILE } from '../../stores/journal/work-folder';
import { refuseOtherDatasets } from '../../stores/nested-datasets';
import type { Entry } from '../../stores/store';
import type { PlannedCommit, SplitFile, StagedLoad } from '../destination';
import { checkStaged, type ImportTarget, nextFileNumber, partName } from '../target';

export const DIR_FIELD = 'destination.dir';

interface Approach extends Pick<FileMoves, 'method' | 'retire'> {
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

  switch (destination.fullRefresh ? 'replace' : destination.ifExists) {
    case 'append':
      return { method: 'files', retire: marker, firstFileNumber: nextFileNumber(names, destination.filePrefix) };
    case 'replace':
      await refuseOtherDatasets(store, location.path, DIR_FIELD);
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
        DIR_FIELD,
      );
    }
  }
}

export async function planDirectoryCommit(
  target: ImportTarget,
  { job, work, files, merge, columns }: StagedLoad,
): Promise<PlannedCommit> {
  const { store, location, hasSharedJournal } = target;
  const { fullRefresh, ifExists, filePrefix, successFile } = job.destination;
  const published: (SplitFile & { inTarget?: string })[] =
    merge?.files ?? (job.incremental ? files.filter(({ rows }) => rows > 0) : files);
  await checkStaged(store, work.staged, published);

  const { firstFileNumber, method, retire: outgoing } = await chooseApproach(target, job);
  if (hasSharedJournal) await store.makeDirectory(posix.dirname(location.path));
  // With nothing to add, even _SUCCESS stays as it is.
  const isIdle = published.length === 0 && method === 'files' && outgoing.length > 0 && !fullRefresh;
  const retire = isIdle ? [] : [...outgoing, ...(merge?.retire ?? [])];
  let number = firstFileNumber;
  const change = {
    method,
    retire,
    files: published.map(({ name, rows, bytes, crc32, inTarget }) => ({
      staged: name,
      name: inTarget ?? partName(filePrefix, number++, job.format),
      rows,
      bytes,
      crc32,
      bytesBefore: merge?.found?.find((each) => each.name === inTarget)?.bytes,
    })),
    successFile: successFile && !isIdle,
    target: hasSharedJournal ? location.path : undefined,
    format: job.format,
    timeZone: job.source.timeZone,
    columns: columns.map((column) => ({ ...column })),
  };
  const replacesAll = ifExists !== 'append' || fullRefresh;
  const staying = (before: Entry[]): Entry[] =>
    replacesAll ? [] : before.filter(({ name }) => !retire.includes(name));
  return { change, replacesAll, filesAfter: (before = []) => [...staying(before), ...published] };
}
