import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { ownerJudge } from '../../activities/liveness';
import { announceWait } from '../../activities/own-workflow';
import type { Claim, DirectoryJob, ImportRun } from '../../job/import-steps';
import { destinationOf, openTarget } from '../../lake/destinations';
import type { Access } from '../worker-context';
import { findUnreported } from './receipts';

const RECHECK_MS = 1000;

export async function claimDirectory(
  access: Access,
  run: ImportRun<DirectoryJob>,
  signal: AbortSignal,
): Promise<Claim> {
  const { job, owner } = run;
  const target = await openTarget(access, job, undefined, signal);
  const { journal, journalDir, placement, store } = target;
  const checkTarget = async (): Promise<unknown> => destinationOf(job).checkTarget?.(target, job);
  // With no journal there is no run to wait for, and a refusal should not leave one behind.
  if (!(await store.stat(journal.folder))) await checkTarget();

  const isAlive = ownerJudge(Context.current().client, owner);
  for (let announced: string | undefined; ; ) {
    const claim = await journal.claim(owner, isAlive);
    if (typeof claim === 'number') {
      const unreported = await findUnreported(access, target, run, signal);
      await (unreported ? journal.abort(owner, claim) : checkTarget());
      return { number: claim, placement, dir: target.url, journalDir, owner, unreported };
    }
    if (claim.runId !== announced) await announceWait(target.url, claim);
    announced = claim.runId;
    await sleep(RECHECK_MS, undefined, { signal });
  }
}
