import { posix } from 'node:path';
import { fileSuffix } from '../../formats/create-encoder';
import { DecantError } from '../../job/errors';
import type { ClaimedRun, Publication } from '../../job/import-steps';
import type { Change } from '../../stores/journal/records';
import type { Store } from '../../stores/store';
import {
  type Contents,
  dropCursors,
  originToCommit,
  readContents,
  refuseOthersRows,
  withRefresh,
} from '../../transfer/import/full-refresh';
import { cursorsToCommit } from '../../transfer/incremental/commit-cursor';
import { loadOutcome, type MergedFile } from '../../transfer/merge/outcome';
import type { Access } from '../access';
import { Pages } from '../pages';
import { chooseApproach, openDirectory } from '../target';

export async function publishDirectory(
  access: Access,
  { job, owner, claim }: ClaimedRun,
  { lastPage, columns, cursor, merged }: Publication,
): Promise<void> {
  const target = await openDirectory(access, job, claim);
  const { journal, store } = target;

  await journal.commit(owner, claim.number, async (): Promise<Change> => {
    const files = await new Pages(journal, claim.number).allFiles(lastPage);
    const merge = merged && (await loadOutcome(target, claim.number, merged));
    const published: MergedFile[] = merge?.files ?? (cursor ? files.filter(({ rows }) => rows > 0) : files);
    await checkStaged(journal.store, journal.workFolder(claim.number).staged, published);

    const { fullRefresh, ifExists } = job.destination;
    const keepsFiles = ifExists === 'append' && !fullRefresh;
    const before: Contents = keepsFiles || fullRefresh ? await readContents(access, job, target) : { isOwn: true };
    refuseOthersRows(job, target, before);
    const { firstFileNumber, ...approach } = await chooseApproach(target, withRefresh(job));
    if (target.hasSharedJournal) await store.makeDirectory(posix.dirname(target.location.path));
    const { filePrefix, successFile } = job.destination;
    const finalName = (number: number): string =>
      `${filePrefix}-m-${String(firstFileNumber + number).padStart(5, '0')}${fileSuffix(job.format)}`;
    // With nothing to add, even _SUCCESS stays as it is.
    const isIdle = published.length === 0 && approach.method === 'files' && approach.retire.length > 0 && !fullRefresh;
    const retire = isIdle ? [] : [...approach.retire, ...(merge?.retire ?? [])];
    const staying = keepsFiles ? (before.entries ?? []).filter(({ name }) => !retire.includes(name)) : [];
    const splits = files.map(({ name }) => name);
    const cursors = await cursorsToCommit(journal, claim.number, splits, cursor);
    let added = 0;
    return {
      ...approach,
      retire,
      files: published.map(({ name, rows, bytes, crc32, inTarget }) => ({
        staged: name,
        name: inTarget ?? finalName(added++),
        rows,
        bytes,
        crc32,
        bytesBefore: merge?.found?.find((each) => each.name === inTarget)?.bytes,
      })),
      successFile: successFile && !isIdle,
      cursors: fullRefresh && !before.isOwn ? dropCursors(cursors, () => true) : cursors,
      origin: originToCommit(access, job, before.isOwn || !keepsFiles, [...staying, ...published]),
      target: target.hasSharedJournal ? target.location.path : undefined,
      format: job.format,
      timeZone: job.source.timeZone,
      columns: columns.map((column) => ({ ...column })),
    };
  });
}

export async function checkStaged(
  store: Store,
  staged: string,
  files: { name: string; bytes: number }[],
): Promise<void> {
  const lengths = new Map((await store.list(staged)).map(({ name, bytes }) => [name, bytes]));
  const damaged = files.find(({ name, bytes }) => lengths.get(name) !== bytes);
  if (damaged) {
    throw new DecantError(
      'SourceChanged',
      `The staged file ${staged}/${damaged.name} is missing or has changed. Run the job again; for a file:// ` +
        'destination, all workers on the task queue must share the disk.',
    );
  }
}
