import type { CheckedImportJob } from '../../job/import-job';
import type { Access } from '../../lake/access';
import { openTarget } from '../../lake/registry';
import { findCursor, isPending, startsOver } from './recorded-cursors';

/** Where a named job's next run starts. It reads the journal, and needs no database. */
export async function readLastValue(access: Access, job: CheckedImportJob): Promise<string | undefined> {
  if (!job.incremental) return undefined;
  const { name, column, reset, lastValue } = job.incremental;
  // A reader may lack the rights that chose the journal's place, and one inside the target wins once it exists.
  const target = await openTarget(access, job, { placement: 'inside' });
  let commit = await target.journal.lastCommit();
  commit ??= await (await openTarget(access, job, { placement: 'beside' })).journal.lastCommit();
  const cursor = findCursor(commit?.cursors, { name, column });
  if (reset && isPending(reset, cursor)) return reset.to;
  return cursor && !(await startsOver(target, job, cursor)) ? cursor.lastValue : lastValue;
}
