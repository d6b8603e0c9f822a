import type { MergeActivities } from '../../job/merge-steps';
import { activity } from '../activity';
import { leaveReceipt } from '../import/receipts';
import { publishActivity } from '../publish-activity';
import type { WorkerContext } from '../worker-context';
import { checkMergeJob, mergeDirectories, previewMerge, publishMerge } from './merge-directories';
import { mergeIncrement } from './merge-increment';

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
