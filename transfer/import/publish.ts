// An import claims its destination first, and gives the claim up by publishing or aborting.
import type { Claim, ClaimedRun, DirectoryJob, ImportRun, Publication, PublishedFiles } from '../../job/import-steps';
import type { Access } from '../../lake/access';
import type { Destination } from '../../lake/destination';
import { Pages } from '../../lake/pages';
import { openTarget } from '../../lake/registry';
import type { Change } from '../../stores/journal/records';
import { cursorsToCommit } from '../incremental/recorded-cursors';
import { loadOutcome } from '../merge/merge-files';
import { waitForClaim } from '../step-context';
import { inspectDestination, originToCommit, refuseOthersRows } from './full-refresh';
import { describeCommit, findUnreported, leaveReceipt, ReceiptFile } from './receipts';

export async function claimDirectory(
  access: Access,
  run: ImportRun<DirectoryJob>,
  signal: AbortSignal,
): Promise<Claim> {
  const { job, owner } = run;
  const target = await openTarget(access, job, undefined, signal);
  const { journal, journalDir, placement, store } = target;
  // With no journal there is no run to wait for, and a refusal should not leave one behind.
  if (!(await store.stat(journal.folder))) await target.check?.();

  const number = await waitForClaim(target.url, owner, signal, (isAlive) => journal.claim(owner, isAlive));
  const unreported = await findUnreported(access, target, run, signal);
  await (unreported ? journal.abort(owner, number) : target.check?.());
  return { number, placement, dir: target.url, journalDir, owner, unreported };
}

export async function publishImport(
  access: Access,
  run: ClaimedRun,
  publication: Publication,
  signal: AbortSignal,
): Promise<PublishedFiles> {
  await leaveReceipt(access, run, signal);
  const { job, owner, claim } = run;
  const destination = await openTarget(access, job, claim, signal);
  const { journal } = destination;
  await journal.commit(owner, claim.number, () => planCommit(access, destination, run, publication));
  return describeCommit(journal, await journal.commitOf(claim.number));
}

/** The destination's change, with the cursors that move with it and the source that its rows are from. */
async function planCommit(
  access: Access,
  destination: Destination,
  { job, claim }: ClaimedRun,
  { lastPage, columns, shape, cursor, merged }: Publication,
): Promise<Change> {
  const { journal } = destination;
  const files = await new Pages(journal, claim.number).allFiles(lastPage);
  const merge = merged && (await loadOutcome(destination, claim.number, merged));
  const work = journal.workFolder(claim.number);
  const planned = await destination.planCommit({ job, work, columns, shape, files, merge });
  const before = await inspectDestination(access, job, destination);
  refuseOthersRows(job, destination, before);

  const splits = files.map(({ name }) => name);
  const own = cursor && { ...cursor, partitions: planned.partitions ?? cursor.partitions };
  const cursors = await cursorsToCommit(journal, claim.number, splits, own);
  // A source whose rows a full refresh deletes starts again. The run's own cursor is the last.
  const deletesOthers = job.destination.fullRefresh && !before.isOwn;
  const isOwn = before.isOwn || planned.replacesAll === true;
  return {
    ...planned.change,
    cursors: cursors?.filter((each) => !deletesOthers || each === cursors.at(-1) || planned.keepsRowsOf?.(each)),
    origin: originToCommit(access, job, isOwn, planned.filesAfter?.(before.entries)),
  };
}

export async function abortImport(
  access: Access,
  { job, owner, receiptKey }: ImportRun<DirectoryJob>,
  claim: Claim | undefined,
  signal: AbortSignal,
): Promise<PublishedFiles | null> {
  const { journal } = await openTarget(access, job, claim, signal);
  const hasCommitted = await journal.abort(owner, claim?.number);
  if (hasCommitted && claim) return describeCommit(journal, await journal.commitOf(claim.number));
  const file = receiptKey === undefined ? undefined : new ReceiptFile(journal, receiptKey);
  if (file && claim && (await file.read())?.claim === claim.number) await file.remove();
  return null;
}
