import type { ClaimedRun, Publication } from '../../job/import-steps';
import type { Change } from '../../stores/journal/records';
import { cursorsToCommit } from '../../transfer/incremental/commit-cursor';
import type { Access } from '../access';
import { Pages } from '../pages';
import { openHBaseTarget } from './target';

/** The rows are in the table already. The cursor moves only now, so a run that fails is made good by the next. */
export function commitCells(
  access: Access,
  { job, owner, claim }: ClaimedRun,
  { lastPage, cursor }: Publication,
): Promise<void> {
  const { journal } = openHBaseTarget(access, job);
  return journal.commit(owner, claim.number, async (): Promise<Change> => {
    const splits = (await new Pages(journal, claim.number).allFiles(lastPage)).map(({ name }) => name);
    const cursors = await cursorsToCommit(journal, claim.number, splits, cursor);
    // Each row has columns of its own, so this run's do not bind the next.
    return { method: 'files', retire: [], files: [], successFile: false, columns: [], cursors };
  });
}
