import { activityInfo } from '@temporalio/activity';
import type { ExportActivities } from '../job/export-steps';
import type { HiveExportActivities } from '../job/hive-source';
import type { CatalogActivities } from '../job/import-all-steps';
import type { ControlActivities, ImportActivities } from '../job/import-steps';
import type { MergeActivities } from '../job/merge-steps';
import type { ProofActivities } from '../job/proof';
import type { ReceiptActivities } from '../job/receipts';
import { removeReceipts } from '../transfer/receipts';
import type { WorkerContext } from '../transfer/worker-context';
import { activity, openingActivity } from './activity';
import { createCatalogActivities } from './catalog';
import { createExportActivities } from './export';
import { createHiveExportActivities } from './hive-export';
import { createImportActivities } from './import';
import { createMergeActivities } from './merge';
import { cancelOwnWorkflow, findFirstAttempt } from './own-workflow';
import { createProofActivities } from './validate';

/** The names start with `decant` because a plugin's activities silently replace a host's of the same name. */
export function createActivities(
  context: WorkerContext,
): ControlActivities &
  ReceiptActivities &
  ImportActivities &
  ExportActivities &
  HiveExportActivities &
  MergeActivities &
  ProofActivities &
  CatalogActivities {
  return {
    decantCancelRun: activity(cancelOwnWorkflow),
    decantFindFirstAttempt: activity(findFirstAttempt),
    // An earlier attempt may have removed them.
    decantRemoveReceipts: openingActivity(
      async (signal, place) => (await removeReceipts(context.access, place, signal)) || activityInfo().attempt > 1,
    ),
    ...createImportActivities(context),
    ...createExportActivities(context),
    ...createHiveExportActivities(context),
    ...createCatalogActivities(context),
    ...createMergeActivities(context),
    ...createProofActivities(context),
  };
}
