import { messageOf } from '../../job/errors';
import { parseImportJob } from '../../job/import-job';
import type { ImportPlan, ImportResult } from '../../job/result';
import { nameFlags } from '../flags/name-flags';
import { toolHelp } from '../output/help';
import { reportCursor, reportImport, reportPlan, withRowsLeft } from '../output/import-report';
import { withNameHint } from '../translate/connector';
import { requireHBase } from '../translate/hbase';
import { type ImportLine, parseImportLine } from '../translate/import-line';
import { withRunDate } from '../translate/run-date';
import { requireHive, tablePaths } from './hive-access';
import { runTransferCommand } from './transfer';

export async function runImport(args: string[]): Promise<void> {
  const line = parseImportLine(args);
  if (line === 'help') return console.log(toolHelp('import'));
  await runImportLine(line);
}

export async function runImportLine(undated: ImportLine): Promise<void> {
  const line = withRunDate(undated);
  const { job } = line;
  const { table } = job.source;
  const checkedJob = parseImportJob(job);
  if (job.destination.hbase) requireHBase(line);
  await runTransferCommand<ImportResult, ImportPlan>({
    line,
    checkedJob,
    dir: job.destination.hive ? () => tablePaths(checkedJob, requireHive(line.hive)) : (job.destination.dir ?? []),
    name: `import-${table ?? 'query'}`,
    workflowType: 'ImportWorkflow',
    previewWorkflowType: 'PreviewImportWorkflow',
    beginning: table === undefined ? 'Beginning query import.' : `Beginning import of ${table}`,
    failure: 'Import failed',
    withFlags: (message) => withNameHint(nameFlags(message, 'import'), line.login.url, table),
    preview: async (access, signal) =>
      (await import('../../transfer/import/check.js')).previewImport(access, job, signal),
    reportPlan,
    reportResult(result) {
      reportImport(result);
      reportCursor(job, result);
    },
  }).catch((error: unknown) => {
    throw job.destination.hbase && !line.run.dryRun ? new Error(withRowsLeft(messageOf(error))) : error;
  });
}
