import type { CheckedImportAllJob } from '../../job/import-all-job';
import { type EarlierImport, tableJob } from '../../job/import-all-steps';
import { parseImportJob } from '../../job/import-job';
import type { Access } from '../../lake/access';
import { openTarget } from '../../lake/registry';
import { claimDirectory } from './claim';
import { isStillThere } from './receipts';

/** Whether an unfinished run has added a table's rows, and they are still there. */
export async function wasImported(
  access: Access,
  all: CheckedImportAllJob,
  { table, idPrefix, owner }: EarlierImport,
  signal: AbortSignal,
): Promise<boolean> {
  const job = parseImportJob(tableJob(all, table));
  if (job.destination.ifExists !== 'append' || job.destination.hive?.create === 'afresh') return false;

  // A claim finishes a publish that was cut short, and fences out one that is still to come.
  const claim = await claimDirectory(access, { job, owner }, signal);
  const target = await openTarget(access, job, claim, signal);
  await target.journal.abort(owner, claim.number);
  const commit = await target.journal.lastCommit();
  if (!commit?.writer.workflowId.startsWith(idPrefix)) return false;

  return isStillThere(access, target, commit, signal);
}
