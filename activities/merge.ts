import type { MergeActivities } from '../job/merge-steps';
import { leaveReceipt } from '../transfer/import/receipts';
import { checkMergeJob, mergeDirectories, previewMerge, publishMerge } from '../transfer/merge/merge-directories';
import { mergeIncrement } from '../transfer/merge/merge-increment';
import type { WorkerContext } from '../transfer/worker-context';
import { activity } from './activity';
import { publishActivity } from './publish-activity';

export function createMergeActivities(context: WorkerContext): MergeActivities {
  const { access } = context;
  return {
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
  };
}
