import { type MergePlan, type MergeResult, parseMergeJob } from '../../job/merge-job';
import { formatBytes, formatCount } from '../../job/units';
import { nameFlags } from '../flags/name-flags';
import { log } from '../output/log';
import { describeFiles } from '../output/report';
import { parseMergeLine } from '../translate/tool-lines';
import { runTransferCommand } from './transfer';

export async function runMerge(args: string[]): Promise<void> {
  const line = parseMergeLine(args);
  const { job } = line;
  await runTransferCommand<MergeResult, MergePlan>({
    line,
    checkedJob: parseMergeJob(job),
    dir: [job.source.newer, job.source.older, job.destination.dir],
    name: 'merge',
    workflowType: 'MergeWorkflow',
    beginning: `Merging ${job.source.newer} onto ${job.source.older}`,
    failure: 'Merge failed',
    withFlags: (message) => nameFlags(message, 'merge'),
    preview: async (access, signal) =>
      (await import('../../transfer/merge/merge-directories.js')).previewMerge(access, job, signal),
    reportPlan,
    reportResult({ rows, bytes, files, replaced, dir }) {
      log('INFO', `Wrote ${formatCount(rows)} rows, ${formatBytes(bytes)}, to ${describeFiles(files)} in ${dir}`);
      log('INFO', `Old rows replaced by the merge: ${formatCount(replaced)}`);
    },
  });
}

function reportPlan({ format, columns, key, newerFiles, olderFiles, dir }: MergePlan): string {
  return [
    `Files: ${newerFiles} new and ${olderFiles} old, as ${format}`,
    `Columns: ${columns.join(', ')}`,
    `Key: ${key.join(', ')}`,
    `Publish: ${dir}`,
  ].join('\n');
}
