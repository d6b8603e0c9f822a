import { claim } from '../../databases/mysql/export/ledger/claim';
import { readPrivileges, STAGING_PRIVILEGES } from '../../databases/mysql/export/target/privileges';
import { readDeclared, targetName } from '../../databases/mysql/export/target/probe-target';
import { patiently } from '../../databases/mysql/export/transactions';
import { DecantError } from '../../job/errors';
import type { ExportActivities, ExportRun } from '../../job/export-steps';
import type { Access } from '../../lake/access';
import { waitForClaim } from '../step-context';
import { lockWait, withDestination, withLedger } from './destination';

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

  // No connection is kept between tries, since the holder may need its slot to finish.
  await waitForClaim(targetName(destination), run.owner, signal, (isAlive) =>
    withLedger(access, run, signal, (ledger) =>
      patiently(ledger.session, signal, lockWait(run.job), () => claim(ledger, isAlive)),
    ),
  );
  return claimed;
}
