import { messageOf } from '../../job/errors';
import { parseExportAllJob } from '../../job/export-all-job';
import type { ExportAllPlan, ExportAllResult } from '../../job/export-all-steps';
import { parseExportJob } from '../../job/export-job';
import type { ExportPlan, ExportResult } from '../../job/export-result';
import { type CheckedImportAllJob, parseImportAllJob } from '../../job/import-all-job';
import { type ImportAllPlan, type ImportAllResult, tableJob } from '../../job/import-all-steps';
import { parseImportJob } from '../../job/import-job';
import type { JobKind } from '../../job/job-kinds';
import { type MergePlan, type MergeResult, parseMergeJob } from '../../job/merge-job';
import type { ImportPlan, ImportResult } from '../../job/result';
import { reword } from '../command-error';
import { nameFlags, nameJobFlags } from '../flags/tools';
import {
  describeExportAllPlan,
  describeExportPlan,
  describeImportAllPlan,
  describeImportPlan,
  describeMergePlan,
  reportExport,
  reportExportAll,
  reportImport,
  reportImportAll,
  reportMerge,
  withRowsLeft,
} from '../output/report';
import { type OwnWorker, scratchPaths, tablePaths } from '../run/own-worker';
import { ownWorkerFor, type Reach, runTransferCommand } from '../run/transfer-command';
import { type Line, SAVABLE, type SavableName } from '../saved-jobs/define-job';
import type { ExportAllLine } from '../translate/export-all-line';
import { type ExportLine, nameExportFlags } from '../translate/export-line';
import type { ImportAllLine, ImportLine } from '../translate/import-line';
import { requireHBase } from '../translate/lake-tables';
import { withRunDate } from '../translate/shared-flags';
import { parseMergeLine } from '../translate/transfer-line';

/** Runs a line that has been parsed, as it was typed or as a saved job gives it. */
export function runLine(tool: SavableName, line: Line): Promise<void> {
  if (tool === 'export') return runExport(line as ExportLine);
  if (tool === 'export-all-tables') return runExportAll(line as ExportAllLine);
  return tool === 'import' ? runImport(line as ImportLine) : runImportAll(line as ImportAllLine);
}

export function runArguments(tool: SavableName, args: string[]): Promise<void> {
  return runLine(tool, SAVABLE[tool].parse(args));
}

/** For work on a saved import that is no run of it. */
export function importWorker(tool: JobKind, undated: Line): Promise<OwnWorker> {
  const line: Line = withRunDate(undated as ImportLine);
  return ownWorkerFor(tool === 'import' ? importReach(line as ImportLine) : importAllReach(line as ImportAllLine));
}

export function importReach(line: ImportLine): Reach {
  const checkedJob = parseImportJob(line.job);
  const { hive, dir = [] } = line.job.destination;
  return { line, checkedJob, dir: hive ? () => tablePaths(checkedJob, line.hive) : dir };
}

function importAllReach(line: ImportAllLine): Reach & { checkedJob: CheckedImportAllJob } {
  const checkedJob = parseImportAllJob(line.job);
  const { hive, dir } = checkedJob.destination;
  // Where Hive would put a new table tells which file system its database is on.
  const newTable = parseImportJob(tableJob(checkedJob, 'decant_new_table'));
  return { line, checkedJob, dir: dir ?? (hive ? () => tablePaths(newTable, line.hive) : []) };
}

async function runImport(undated: ImportLine): Promise<void> {
  const line = withRunDate(undated);
  const { job } = line;
  const { table } = job.source;
  const reach = importReach(line);
  if (job.destination.hbase) requireHBase(line);
  await runTransferCommand<ImportResult, ImportPlan>({
    ...reach,
    name: `import-${table ?? 'query'}`,
    workflowType: 'ImportWorkflow',
    beginning: table === undefined ? 'Beginning query import.' : `Beginning import of ${table}`,
    failure: 'Import failed',
    withFlags: (message) => nameJobFlags(message, 'import', job),
    table,
    preview: async (access, signal) =>
      (await import('../../transfer/mirror/steps.js')).previewAnyImport(access, job, signal),
    scan: async (context, signal) => (await import('../../transfer/scan-import.js')).scanImport(context, job, signal),
    reportPlan: describeImportPlan,
    reportResult: (result) => reportImport(job, result),
  }).catch((error: unknown) => {
    throw job.destination.hbase && !line.run.dryRun ? reword(error, withRowsLeft(messageOf(error))) : error;
  });
}

async function runImportAll(undated: ImportAllLine): Promise<void> {
  const line = withRunDate(undated);
  const reach = importAllReach(line);
  await runTransferCommand<ImportAllResult, ImportAllPlan>({
    ...reach,
    name: 'import-all',
    workflowType: 'ImportAllWorkflow',
    beginning: 'Beginning import of all tables.',
    failure: 'Import failed',
    withFlags: (message) => nameJobFlags(message, 'import-all-tables', line.job),
    async preview(access, signal) {
      const { checkImportAll } = await import('../../transfer/import/plan-tables.js');
      const { planImportAll } = await import('../../transfer/mirror/mirror-tables.js');
      return planImportAll(access, await checkImportAll(access, line.job), signal);
    },
    scan: async (context, signal) =>
      (await import('../../transfer/scan-import.js')).scanImportAll(context, line.job, signal),
    reportPlan: (plan) => describeImportAllPlan(line.job, plan, reach.checkedJob.parallelism),
    reportResult: (result) => reportImportAll(line.job, result),
  });
}

async function runExport(undated: ExportLine): Promise<void> {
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
    scan: async (context, signal) => (await import('../../transfer/export/scan.js')).scanExport(context, job, signal),
    reportPlan: (plan) => describeExportPlan(checkedJob, plan),
    reportResult: (result) => reportExport(checkedJob, result),
  });
}

async function runExportAll(undated: ExportAllLine): Promise<void> {
  const line = withRunDate(undated);
  const { job } = line;
  const checkedJob = parseExportAllJob(job);
  await runTransferCommand<ExportAllResult, ExportAllPlan>({
    line,
    checkedJob,
    dir: job.source.dir,
    name: 'export-all',
    workflowType: 'ExportAllWorkflow',
    beginning: `Beginning export of the tables in ${job.source.dir}`,
    failure: 'Error during export',
    withFlags: (message) => nameExportFlags(message, job, 'export-all-tables'),
    preview: async (access, signal) =>
      (await import('../../transfer/export/plan-related.js')).previewExportAll(access, job, signal),
    scan: async (context, signal) =>
      (await import('../../transfer/export/scan.js')).scanExportAll(context, job, signal),
    reportPlan: (plan) => describeExportAllPlan(checkedJob, plan),
    reportResult: (result) => reportExportAll(checkedJob, result),
  });
}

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
      (await import('../../transfer/merge/steps.js')).previewMerge(access, job, signal),
    reportPlan: describeMergePlan,
    reportResult: reportMerge,
  });
}
