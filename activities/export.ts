import type { ExportActivities } from '../job/export-steps';
import type { HiveExportActivities } from '../job/hive';
import type { ProofActivities } from '../job/proof';
import { claimTable } from '../transfer/export/claim';
import { exportDirectly, revokePermit } from '../transfer/export/export-directly';
import { loadSplit } from '../transfer/export/load-split';
import { planExport, previewExport } from '../transfer/export/plan';
import { publishTable, settleExport } from '../transfer/export/publish';
import { checkExport, releaseSnapshot, selectSnapshot, takeSnapshot } from '../transfer/export/survey';
import { validateStaging } from '../transfer/verify/validate-staging';
import type { WorkerContext } from '../transfer/worker-context';
import { activity, openingActivity, publishActivity } from './activity';

export function createExportActivities(
  context: WorkerContext,
): ExportActivities & HiveExportActivities & Pick<ProofActivities, 'decantValidateStaging'> {
  const { access } = context;
  return {
    decantCheckExport: activity((_, job, nominalTime) => checkExport(access, job, nominalTime)),
    decantPreviewExport: openingActivity((signal, job) => previewExport(access, job, signal)),
    decantClaimTable: openingActivity((signal, run) => claimTable(access, run, signal)),
    decantPlanExport: activity((signal, run) => planExport(access, run, signal)),
    decantLoadSplit: activity((signal, run, split, rate) => loadSplit(context, run, split, rate, signal)),
    decantValidateStaging: activity((signal, run) => validateStaging(context, run, signal)),
    decantPublishTable: publishActivity((signal, run) => publishTable(access, run, signal)),
    decantSettleExport: activity((signal, run) => settleExport(access, run, signal)),
    decantExportDirectly: publishActivity((signal, run, attempt, rate) =>
      exportDirectly(access, run, attempt, rate, signal),
    ),
    decantRevokeLeave: activity((signal, run, thread) => revokePermit(access, run, thread, signal)),

    decantProbeHiveSource: openingActivity(async (signal, run) => {
      const { selection, warnings } = await selectSnapshot(access, run, signal);
      return { selection, warnings };
    }),
    decantFillScratch: activity((signal, run, selection) => takeSnapshot(access, run, selection, signal)),
    decantDropScratch: activity((signal, run, selection) => releaseSnapshot(access, run, selection, signal)),
  };
}
