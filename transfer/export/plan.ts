import { randomBytes } from 'node:crypto';
import { checkHeld, takeStaging } from '../../databases/mysql/export/ledger/claim';
import { Splits } from '../../databases/mysql/export/ledger/splits';
import { adoptStaging, createStaging } from '../../databases/mysql/export/staging';
import type { ExportRun, LoadPlan } from '../../job/export-steps';
import type { Access } from '../../lake/access';
import { checkSize } from './check-size';
import { withLedger } from './destination';
import { survey } from './survey';

/** Makes the staging table, and keeps the splits in the ledger, so that no payload grows with the number of files. */
export function planExport(
  access: Access,
  run: ExportRun,
  signal: AbortSignal,
): Promise<{ plan: LoadPlan; warnings: string[] }> {
  const { destination } = run.job;
  return withLedger(access, run, signal, (ledger) =>
    ledger.attempt('plan', async () => {
      const { session } = ledger;
      const { target, splits, bytes, warnings } = await survey(access, run, session, signal);
      await checkSize(access, run.job, session, { target, splits }, signal);
      await checkHeld(ledger);
      const tables = destination.stagingTable
        ? await adoptStaging(session, target, destination.stagingTable)
        : { target, staging: await createStaging(session, target, ledger.newTableName()) };
      if (destination.stagingTable) await takeStaging(ledger, destination.stagingTable, destination);

      const plan = { ...tables, id: randomBytes(4).toString('hex'), splitCount: splits.length, bytes };
      await new Splits(ledger, plan).write(splits);
      await checkHeld(ledger);
      return { plan, warnings };
    }),
  );
}
