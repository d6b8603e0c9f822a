import { activityInfo } from '@temporalio/activity';
import type { ScanActivities } from '../job/bad-rows';
import type { Throttle } from '../job/control';
import type { ExportAllActivities } from '../job/export-all-steps';
import type { ExportActivities } from '../job/export-steps';
import type { HiveExportActivities } from '../job/hive';
import type { CatalogActivities, SharedLogActivities } from '../job/import-all-steps';
import type { ClaimedRun, ControlActivities, ImportActivities } from '../job/import-steps';
import type { JobKindActivities } from '../job/job-kinds';
import type { ReportActivities } from '../job/job-runs';
import type { MergeActivities } from '../job/merge-job';
import type { MirrorActivities } from '../job/mirror';
import type { ProofActivities } from '../job/proof';
import type { ReceiptActivities } from '../job/receipts';
import type { SnapshotActivities } from '../job/snapshot-steps';
import { Pages } from '../lake/pages';
import { openTarget } from '../lake/registry';
import { checkSteps, checkVerify } from '../transfer/check-job';
import { exportDirectly, revokePermit } from '../transfer/export/export-directly';
import { insertDirectly } from '../transfer/export/insert-directly';
import { loadSplit } from '../transfer/export/load-split';
import {
  checkExport,
  claimTable,
  planExport,
  previewExport,
  releaseSnapshot,
  selectSnapshot,
  takeSnapshot,
} from '../transfer/export/plan';
import { checkExportAll, chooseRelated, previewExportAll } from '../transfer/export/plan-related';
import { publishTable, settleExport } from '../transfer/export/publish';
import { publishRelated } from '../transfer/export/publish-related';
import { scanExport, scanExportAll } from '../transfer/export/scan';
import { screenKeys } from '../transfer/export/screen-keys';
import { copySnapshot } from '../transfer/import/copy-snapshot';
import { copySplit } from '../transfer/import/copy-split';
import { takeHeadStart } from '../transfer/import/head-start';
import { checkImport, findBoundaries } from '../transfer/import/plan';
import { checkImportAll, wasImported } from '../transfer/import/plan-tables';
import { abortImport, claimDirectory, leaveReceipt, publishImport } from '../transfer/import/publish';
import { publishFirstTable, settleTables } from '../transfer/import/publish-tables';
import { copyTables, prepareTables, validateTables } from '../transfer/import/snapshot-tables';
import { checkMergeJob, mergeDirectories, mergeIncrement, previewMerge, publishMerge } from '../transfer/merge/steps';
import { dropLog } from '../transfer/mirror/drop-log';
import { planImportAll, releaseSharedLog } from '../transfer/mirror/mirror-tables';
import { planRound } from '../transfer/mirror/plan-round';
import { stageRemainingKeys } from '../transfer/mirror/remaining-keys';
import { stageChanges } from '../transfer/mirror/stage-changes';
import { previewAnyImport, probeImport, releaseOwnLog } from '../transfer/mirror/steps';
import { removeReceipts } from '../transfer/receipts';
import { scanImport, scanImportAll } from '../transfer/scan-import';
import { validateFiles, validateStaging } from '../transfer/verify/validate';
import { verifyImport } from '../transfer/verify/verify';
import type { WorkerContext } from '../transfer/worker-context';
import { activity, openingActivity, publishActivity } from './activity';
import { cancelOwnWorkflow, findFirstAttempt, readChildrenProgress } from './own-workflow';
import { packProbe } from './payloads';
import { recordOwnRun } from './run-record';
import { callWebhook } from './webhook';

type ImportSteps = ImportActivities &
  MirrorActivities &
  MergeActivities &
  CatalogActivities &
  SharedLogActivities &
  ScanActivities &
  SnapshotActivities;
type ExportSteps = ExportActivities & ExportAllActivities & HiveExportActivities;
type SharedSteps = ReportActivities & ControlActivities & ReceiptActivities & ProofActivities & JobKindActivities;

/** The names start with `decant` because a plugin's activities silently replace a host's of the same name. */
export function createActivities(
  context: WorkerContext,
  webhookUrl?: () => string,
): ImportSteps & ExportSteps & SharedSteps {
  const { access, threads } = context;
  const warmUp = ({ parallelism = 1 }: Throttle, database: string, field: string): void =>
    threads.warmUp(parallelism, access.database(database, field).login.driver);
  return {
    decantCancelRun: activity(cancelOwnWorkflow),
    decantFindFirstAttempt: activity(findFirstAttempt),
    decantRecordRun: activity((_, report) => recordOwnRun(report)),
    decantCallWebhook: activity(async (signal, report) => webhookUrl && callWebhook(webhookUrl(), report, signal)),
    // An earlier attempt may have removed them.
    decantRemoveReceipts: openingActivity(
      async (signal, place) => (await removeReceipts(access, place, signal)) || activityInfo().attempt > 1,
    ),

    decantCheckImport: activity((_, job, nominalTime) => checkImport(access, job, nominalTime)),
    decantPreviewImport: openingActivity((signal, job) => previewAnyImport(access, job, signal)),
    decantScanImport: openingActivity((signal, job) => scanImport(context, job, signal)),
    decantScanImportAll: openingActivity((signal, job) => scanImportAll(context, job, signal)),
    decantClaimDirectory: activity(async (signal, run, limits) => {
      const claim = await claimDirectory(access, run, signal);
      if (!limits || claim.unreported) return claim;
      const claimed = { ...run, claim } as ClaimedRun;
      const { probe, ...later } = await takeHeadStart(access, claimed, limits, signal);
      if (!later.files) warmUp(limits, claimed.job.source.database, 'source.database');
      return { ...claim, headStart: probe && { probe: packProbe(probe, claimed.job), ...later } };
    }),
    decantProbeSource: openingActivity(async (signal, { job, claim, ...run }) =>
      packProbe(await probeImport(access, job, signal, claim, run), job),
    ),
    decantFindBoundaries: activity((signal, run, found) => findBoundaries(access, run, found, signal)),
    decantCopySplit: activity((signal, run, split) =>
      copySplit(access, (...args) => threads.run('writeSplitFile', ...args), run, split, signal),
    ),
    decantStageKeys: activity((signal, ...args) => stageRemainingKeys(context, ...args, signal)),
    decantTurnPage: activity(async (_, { job, claim }, page) => {
      const { journal } = await openTarget(access, job, claim);
      return new Pages(journal, claim.number).turn(page);
    }),
    decantStageChanges: activity((signal, ...args) => stageChanges(context, ...args, signal)),
    decantDropLog: openingActivity((signal, ended) => dropLog(access, ended, signal)),
    decantPublishImport: publishActivity(async (signal, run, publication) => ({
      ...(await publishImport(access, run, publication, signal)),
      held: await releaseOwnLog(access, run, publication.cursor?.log, signal),
    })),
    decantAbortImport: activity((signal, run, claim) => abortImport(access, run, claim, signal)),

    decantCheckMerge: activity((_, job) => checkMergeJob(access, job)),
    decantPreviewMerge: activity((signal, job) => previewMerge(access, job, signal)),
    decantMergeDirectories: activity((signal, run, parallelism) => mergeDirectories(context, run, parallelism, signal)),
    decantPublishMerge: publishActivity(async (signal, run, merged) => {
      await leaveReceipt(access, run, signal);
      await publishMerge(access, run, merged);
      return { files: merged.files };
    }),
    decantMergeIncrement: activity((signal, run, page, source, parallelism) =>
      mergeIncrement(context, run, page, source, parallelism, signal),
    ),

    decantCheckImportAll: activity((_, job, nominalTime) => checkImportAll(access, job, nominalTime)),
    decantPlanTables: openingActivity(async (signal, job, owner) => ({
      ...(await planImportAll(access, job, signal)),
      owner,
    })),
    decantWasImported: activity((signal, job, earlier) => wasImported(access, job, earlier, signal)),
    decantPlanRound: activity((signal, job, request) => planRound(context, job, request, signal)),
    decantReleaseSharedLog: activity((signal, job, tables) => releaseSharedLog(access, job, tables, signal)),
    decantReadTableProgress: activity((_, _job, children) => readChildrenProgress(children)),

    decantPrepareTables: activity((signal, ...args) => prepareTables(access, ...args, signal)),
    decantCopyTables: activity((signal, ...args) => copyTables(context, ...args, signal)),
    decantValidateTables: activity((signal, ...args) => validateTables(context, ...args, signal)),
    decantPublishFirstTable: publishActivity((signal, ...args) => publishFirstTable(access, ...args, signal)),
    decantSettleTables: activity((signal, ...args) => settleTables(access, ...args, signal)),

    decantValidateFiles: activity((signal, ...args) => validateFiles(context, ...args, signal)),
    decantCopySnapshot: activity((signal, ...args) => copySnapshot(context, ...args, signal)),

    decantCheckVerify: activity((_, job, nominalTime) => checkVerify(access, job, nominalTime)),
    decantVerify: activity((signal, job) => verifyImport(access, job, signal)),
    decantCheckSteps: activity((_, job, nominalTime) => checkSteps(access, job, nominalTime)),

    decantCheckExport: activity((_, job, nominalTime) => checkExport(access, job, nominalTime)),
    decantPreviewExport: openingActivity((signal, job) => previewExport(access, job, signal)),
    decantScanExport: openingActivity((signal, job) => scanExport(context, job, signal)),
    decantClaimTable: openingActivity((signal, run) => {
      warmUp(run.job, run.job.destination.database, 'destination.database');
      return claimTable(access, run, signal);
    }),
    decantPlanExport: activity((signal, run) => planExport(access, run, signal)),
    decantInsertDirectly: publishActivity((signal, run) => insertDirectly(access, run, signal)),
    decantLoadSplit: activity((signal, run, split, rate) => loadSplit(context, run, split, rate, signal)),
    decantScreenKeys: activity((signal, run) => screenKeys(context, run, signal)),
    decantValidateStaging: activity((signal, run) => validateStaging(context, run, signal)),
    decantPublishTable: publishActivity((signal, run) => publishTable(access, run, signal)),
    decantSettleExport: activity((signal, run) => settleExport(access, run, signal)),
    decantExportDirectly: publishActivity((signal, run, attempt, rate) =>
      exportDirectly(access, run, attempt, rate, signal),
    ),
    decantRevokeLeave: activity((signal, run, thread) => revokePermit(access, run, thread, signal)),

    decantCheckExportAll: activity((_, job, nominalTime) => checkExportAll(access, job, nominalTime)),
    decantPreviewExportAll: openingActivity((signal, job) => previewExportAll(access, job, signal)),
    decantScanExportAll: openingActivity((signal, job) => scanExportAll(context, job, signal)),
    decantChooseRelated: openingActivity((signal, job) => chooseRelated(access, job, signal)),
    decantPublishRelated: publishActivity((signal, run) => publishRelated(access, run, signal)),

    decantProbeHiveSource: openingActivity(async (signal, run) => {
      const { selection, warnings } = await selectSnapshot(access, run, signal);
      return { selection, warnings };
    }),
    decantFillScratch: activity((signal, run, selection) => takeSnapshot(access, run, selection, signal)),
    decantDropScratch: activity((signal, run, selection) => releaseSnapshot(access, run, selection, signal)),
  };
}
