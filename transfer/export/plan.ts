import { randomBytes } from 'node:crypto';
import type { ExportPlan } from '../../job/export-result';
import type { ExportRun, LoadPlan } from '../../job/export-steps';
import type { ProbedTarget } from '../../job/export-target';
import type { Access } from '../../lake/access';
import { sourceOf } from '../../lake/registry';
import type { Survey } from '../../lake/source';
import { checkHeld, refuseRows, takeStaging } from '../ledger/claim';
import { Splits } from '../ledger/splits';
import { withDestination, withLedger } from './destination';
import { checkExport, selectSnapshot, survey } from './survey';

/** Makes the staging table, and keeps the splits in the ledger, so that no payload grows with the number of files. */
export function planExport(
  access: Access,
  run: ExportRun,
  signal: AbortSignal,
): Promise<{ plan: LoadPlan; warnings: string[] }> {
  const { stagingTable } = run.job.destination;
  return withLedger(access, run, signal, (ledger) =>
    ledger.attempt('plan', async () => {
      const { writer } = ledger;
      const { target, splits, bytes, warnings } = await survey(access, run, writer, signal);
      await checkHeld(ledger);
      const tables = stagingTable
        ? await writer.staging.adopt(target, stagingTable)
        : { target, staging: await writer.staging.create(target, ledger.newTableName(), bytes) };
      if (stagingTable) await takeStaging(ledger, stagingTable);

      const plan = { ...tables, id: randomBytes(4).toString('hex'), splitCount: splits.length, bytes };
      await new Splits(ledger, plan).write(splits);
      await checkHeld(ledger);
      return { plan, warnings };
    }),
  );
}

/** Probes and plans, and changes nothing. */
export async function previewExport(access: Access, input: unknown, signal: AbortSignal): Promise<ExportPlan> {
  const job = await checkExport(access, input);
  const { stagingTable, clearStagingTable } = job.destination;
  // A preview takes no snapshot, and so cannot count its pieces.
  const selected = sourceOf(job).snapshots && (await selectSnapshot(access, { job }, signal));
  return withDestination(access, { job }, signal, async (writer) => {
    const found: ProbedTarget & Partial<Survey> = selected ?? (await survey(access, { job }, writer, signal));
    const { target, splits, files, bytes, warnings } = found;
    if (stagingTable) await writer.staging.adopt(target, stagingTable);
    if (stagingTable && !clearStagingTable) await refuseRows(writer, stagingTable);
    return {
      files,
      bytes,
      warnings,
      columns: target.columns,
      splitCount: splits?.length,
      publishMethod: target.method,
    };
  });
}
