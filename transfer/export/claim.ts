import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { ownerJudge } from '../../activities/liveness';
import { announceWait } from '../../activities/own-workflow';
import { claim } from '../../databases/mysql/export/ledger/claim';
import { readPrivileges, STAGING_PRIVILEGES } from '../../databases/mysql/export/target/privileges';
import { readDeclared, targetName } from '../../databases/mysql/export/target/probe-target';
import { patiently } from '../../databases/mysql/export/transactions';
import { DecantError } from '../../job/errors';
import type { ExportActivities, ExportRun } from '../../job/export-steps';
import type { Access } from '../worker-context';
import { lockWait, withDestination, withLedger } from './destination';

const RECHECK_MS = 1000;

/** The privileges that the account lacks to keep a ledger. */
export function lackingForLedger(access: Access, { job }: ExportRun, signal: AbortSignal): Promise<string[]> {
  return withDestination(access, { job }, signal, async (session) => {
    const privileges = await readPrivileges(session);
    // A mistyped name should leave no ledger behind.
    await readDeclared(session, job.destination);
    return privileges(STAGING_PRIVILEGES);
  });
}

export async function claimTable(
  access: Access,
  run: ExportRun,
  signal: AbortSignal,
): ReturnType<ExportActivities['decantClaimTable']> {
  const { destination } = run.job;
  const lacking = await lackingForLedger(access, run, signal);
  if (lacking.length > 0 && run.job.validate) {
    const message = `\`validate\` reads a staging table back, and the account needs more privileges to have one: ${lacking.join(', ')}. Grant them, or leave it out.`;
    throw new DecantError('AccessDenied', message, 'validate');
  }
  const claimed = { hasLedger: lacking.length === 0, owner: run.owner };
  if (!claimed.hasLedger) return claimed;

  const isAlive = ownerJudge(Context.current().client, run.owner);
  for (let announced: string | undefined; ; ) {
    // No connection is kept between tries, since the holder may need its slot to finish.
    const holder = await withLedger(access, run, signal, (ledger) =>
      patiently(ledger.session, signal, lockWait(run.job), () => claim(ledger, isAlive)),
    );
    if (!holder) return claimed;
    if (holder.runId !== announced) await announceWait(targetName(destination), holder);
    announced = holder.runId;
    await sleep(RECHECK_MS, undefined, { signal });
  }
}
