import type { Claim, ClaimedRun, DirectoryJob, ImportRun, Publication, PublishedFiles } from '../../job/import-steps';
import type { Access } from '../../lake/access';
import { destinationOf, openTarget } from '../../lake/registry';
import { describeCommit, leaveReceipt, ReceiptFile } from './receipts';

export async function publishImport(
  access: Access,
  run: ClaimedRun,
  publication: Publication,
  signal: AbortSignal,
): Promise<PublishedFiles> {
  await leaveReceipt(access, run, signal);
  await destinationOf(run.job).publish(access, run, publication, signal);
  const { journal } = await openTarget(access, run.job, run.claim, signal);
  return describeCommit(await journal.commitOf(run.claim.number));
}

export async function abortImport(
  access: Access,
  { job, owner, receiptKey }: ImportRun<DirectoryJob>,
  claim: Claim | undefined,
  signal: AbortSignal,
): Promise<PublishedFiles | null> {
  const { journal } = await openTarget(access, job, claim, signal);
  const hasCommitted = await journal.abort(owner, claim?.number);
  if (hasCommitted && claim) return describeCommit(await journal.commitOf(claim.number));
  const file = receiptKey === undefined ? undefined : new ReceiptFile(journal, receiptKey);
  if (file && claim && (await file.read())?.claim === claim.number) await file.remove();
  return null;
}
