import { parseExportJob } from '../../job/export-job';
import type { ExportPlan, ExportResult } from '../../job/export-result';
import { reportExport, reportExportPlan } from '../output/export-report';
import { toolHelp } from '../output/help';
import { withNameHint } from '../translate/connector';
import { type ExportLine, nameExportFlags, parseExportLine } from '../translate/export-line';
import { requireHBase } from '../translate/hbase';
import { withRunDate } from '../translate/run-date';
import { requireHive, scratchPaths } from './hive-access';
import { runTransferCommand } from './transfer';

export async function runExport(args: string[]): Promise<void> {
  const line = parseExportLine(args);
  if (line === 'help') return console.log(toolHelp('export'));
  await runExportLine(line);
}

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
    dir: hive ? () => scratchPaths(hive, requireHive(line.hive)) : (job.source.dir ?? []),
    name: `export-${target}`,
    workflowType: 'ExportWorkflow',
    previewWorkflowType: 'PreviewExportWorkflow',
    beginning: `Beginning export of ${target}`,
    failure: 'Error during export',
    withFlags: (message) => withNameHint(nameExportFlags(message, job), line.login.url, job.destination.table),
    preview: async (access, signal) =>
      (await import('../../transfer/export/plan.js')).previewExport(access, job, signal),
    reportPlan: (plan) => reportExportPlan(checkedJob, plan),
    reportResult: (result) => reportExport(checkedJob, result),
  });
}
