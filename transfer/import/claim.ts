import type { Claim, DirectoryJob, ImportRun } from '../../job/import-steps';
import type { Access } from '../../lake/access';
import { openTarget } from '../../lake/registry';
import { waitForClaim } from '../step-context';
import { findUnreported } from './receipts';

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
