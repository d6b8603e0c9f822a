import type { LedgerObstacle } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import type { ExportActivities, ExportRun } from '../../job/export-steps';
import { targetName } from '../../job/export-target';
import type { Access } from '../../lake/access';
import { claim } from '../ledger/claim';
import { waitForClaim } from '../step-context';
import { withDestination, withLedger } from './destination';
import { patiently } from './lock-waits';

export function findLedgerObstacle(
  access: Access,
  { job }: ExportRun,
  signal: AbortSignal,
): Promise<LedgerObstacle | undefined> {
  return withDestination(access, { job }, signal, async ({ target }) => {
    const obstacle = await target.whyNoLedger();
    // A mistyped name should leave no ledger behind.
    await target.readColumns();
    return obstacle;
  });
}

export async function claimTable(
  access: Access,
  run: ExportRun,
  signal: AbortSignal,
): ReturnType<ExportActivities['decantClaimTable']> {
  const { destination } = run.job;
  const obstacle = await findLedgerObstacle(access, run, signal);
  if (obstacle && run.job.validate) {
    const message = `\`validate\` reads a staging table back, and there can be none, since ${obstacle.reason}. ${obstacle.remedy}, or leave it out.`;
    throw new DecantError('AccessDenied', message, 'validate');
  }
  const claimed = { hasLedger: !obstacle, owner: run.owner };
  if (!claimed.hasLedger) return claimed;

  // No connection is kept between tries, since the holder may need its slot to finish.
  await waitForClaim(targetName(destination), run.owner, signal, (isAlive) =>
    withLedger(access, run, signal, (ledger) => patiently(ledger.writer, signal, () => claim(ledger, isAlive))),
  );
  return claimed;
}
