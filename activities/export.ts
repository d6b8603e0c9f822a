import type { ExportActivities } from '../job/export-steps';
import { claimTable } from '../transfer/export/claim';
import { exportDirectly, revokeLeave } from '../transfer/export/export-directly';
import { loadSplit } from '../transfer/export/load-split';
import { planExport } from '../transfer/export/plan';
import { previewExport } from '../transfer/export/preview';
import { publishTable, settleExport } from '../transfer/export/publish';
import { checkExport } from '../transfer/export/survey';
import type { WorkerContext } from '../transfer/worker-context';
import { activity, openingActivity } from './activity';
import { publishActivity } from './publish-activity';

export function createExportActivities(context: WorkerContext): ExportActivities {
  const { access } = context;
  return {
    decantCheckExport: activity((_, job, nominalTime) => checkExport(access, job, nominalTime)),
    decantPreviewExport: openingActivity((signal, job) => previewExport(access, job, signal)),
    decantClaimTable: openingActivity((signal, run) => claimTable(access, run, signal)),
    decantPlanExport: activity((signal, run) => planExport(access, run, signal)),
    decantLoadSplit: activity((signal, run, split, rate) => loadSplit(context, run, split, rate, signal)),
    decantPublishTable: publishActivity((signal, run) => publishTable(access, run, signal)),
    decantSettleExport: activity((signal, run) => settleExport(access, run, signal)),
    decantExportDirectly: publishActivity((signal, run, attempt, rate) =>
      exportDirectly(access, run, attempt, rate, signal),
    ),
    decantRevokeLeave: activity((_, run, thread) => revokeLeave(access, run, thread)),
  };
}
