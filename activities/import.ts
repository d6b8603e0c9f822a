import type { CatalogActivities } from '../job/import-all-steps';
import type { ImportActivities } from '../job/import-steps';
import type { MergeActivities } from '../job/merge-job';
import type { ProofActivities } from '../job/proof';
import { Pages } from '../lake/pages';
import { openTarget } from '../lake/registry';
import { findBoundaries } from '../transfer/import/boundary';
import { checkImport, previewImport } from '../transfer/import/check';
import { claimDirectory } from '../transfer/import/claim';
import { copySplit } from '../transfer/import/copy-split';
import { checkImportAll, planTables, wasImported } from '../transfer/import/plan-tables';
import { probe } from '../transfer/import/probe';
import { abortImport, publishImport } from '../transfer/import/publish';
import { leaveReceipt } from '../transfer/import/receipts';
import { checkMergeJob, mergeDirectories, previewMerge, publishMerge } from '../transfer/merge/merge-directories';
import { mergeIncrement } from '../transfer/merge/merge-increment';
import { copySnapshot } from '../transfer/snapshot/copy-snapshot';
import { validateFiles } from '../transfer/verify/validate-files';
import type { WorkerContext } from '../transfer/worker-context';
import { activity, openingActivity, publishActivity } from './activity';
import { readChildrenProgress } from './own-workflow';
import { packProbe } from './payloads';

export function createImportActivities(
  context: WorkerContext,
): ImportActivities & MergeActivities & CatalogActivities & Omit<ProofActivities, 'decantValidateStaging'> {
  const { access } = context;
  return {
    decantCheckImport: activity((_, job, nominalTime) => checkImport(access, job, nominalTime)),
    decantPreviewImport: openingActivity((signal, job) => previewImport(access, job, signal)),
    decantClaimDirectory: activity((signal, run) => claimDirectory(access, run, signal)),
    decantProbeSource: openingActivity(async (signal, { job, claim }) =>
      packProbe(await probe(access, job, signal, claim), job),
    ),
    decantFindBoundaries: activity((signal, run, found) => findBoundaries(access, run, found, signal)),
    decantCopySplit: activity((signal, run, split) => copySplit(context, run, split, signal)),
    decantTurnPage: activity(async (_, { job, claim }, page) => {
      const { journal } = await openTarget(access, job, claim);
      return new Pages(journal, claim.number).turn(page);
    }),
    decantPublishImport: publishActivity((signal, run, publication) => publishImport(access, run, publication, signal)),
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
      ...(await planTables(access, job, signal)),
      owner,
    })),
    decantWasImported: activity((signal, job, earlier) => wasImported(access, job, earlier, signal)),
    decantReadTableProgress: activity((_, _job, children) => readChildrenProgress(children)),

    decantValidateFiles: activity((signal, ...args) => validateFiles(context, ...args, signal)),
    decantCopySnapshot: activity((signal, ...args) => copySnapshot(context, ...args, signal)),
  };
}
