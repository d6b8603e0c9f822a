import { activityInfo } from '@temporalio/activity';
import type { ControlActivities } from '../job/import-steps';
import type { ReceiptActivities } from '../job/receipts';
import { removeReceipts } from '../transfer/receipts';
import type { WorkerContext } from '../transfer/worker-context';
import { activity, openingActivity } from './activity';
import { createExportActivities } from './export';
import { createImportActivities } from './import';
import { cancelOwnWorkflow, findFirstAttempt } from './own-workflow';

/** The names start with `decant` because a plugin's activities silently replace a host's of the same name. */
export function createActivities(
  context: WorkerContext,
): ControlActivities &
  ReceiptActivities &
  ReturnType<typeof createImportActivities> &
  ReturnType<typeof createExportActivities> {
  return {
    decantCancelRun: activity(cancelOwnWorkflow),
    decantFindFirstAttempt: activity(findFirstAttempt),
    // An earlier attempt may have removed them.
    decantRemoveReceipts: openingActivity(
      async (signal, place) => (await removeReceipts(context.access, place, signal)) || activityInfo().attempt > 1,
    ),
    ...createImportActivities(context),
    ...createExportActivities(context),
  };
}
