import { parseExportJob } from '../../job/export-job';
import type { ExportPlan, ExportResult } from '../../job/export-result';
import { reportExport, reportExportPlan } from '../output/export-report';
import { scratchPaths } from '../run/own-worker';
import { type ExportLine, nameExportFlags, parseExportLine } from '../translate/export-line';
import { requireHBase } from '../translate/hbase';
import { withRunDate } from '../translate/shared-flags';
import { runTransferCommand } from './transfer';

export const runExport = (args: string[]): Promise<void> => runExportLine(parseExportLine(args));

export async function runExportLine(undated: ExportLine): Promise<void> {
  const line = withRunDate(undated);
  const { job } = line;
  const checkedJob = parseExportJob(job);
  const { hive } = checkedJob.source;
  const target = job.destination.table ?? job.destination.procedure;
  if (job.source.hbase) requireHBase(line);
  await runTransferCommand<ExportResult, ExportPlan>({
    line,
    checkedJob,
    dir: hive ? () => scratchPaths(hive, line.hive) : (job.source.dir ?? []),
    name: `export-${target}`,
    workflowType: 'ExportWorkflow',
    beginning: `Beginning export of ${target}`,
    failure: 'Error during export',
    withFlags: (message) => nameExportFlags(message, job),
    table: job.destination.table,
    preview: async (access, signal) =>
      (await import('../../transfer/export/plan.js')).previewExport(access, job, signal),
    reportPlan: (plan) => reportExportPlan(checkedJob, plan),
    reportResult: (result) => reportExport(checkedJob, result),
  });
}
