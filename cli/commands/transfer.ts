// The commands that run a workflow: import, import-all-tables, export and merge.

import type { BackOffLimits } from '../../job/back-off';
import type { BadRows, Scan, Scanned } from '../../job/bad-rows';
import { DecantError, messageOf } from '../../job/errors';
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
import type { Access } from '../../lake/access';
import type { WorkerContext } from '../../transfer/worker-context';
import { ANY_BUCKET } from '../../workers/config/config';
import { reword, withFacts, withFlagOfField } from '../command-error';
import { interruptionOrTimeout } from '../exit';
import { nameFlags, nameJobFlags } from '../flags/tools';
import { log } from '../output/log';
import { ProgressDisplay } from '../output/progress-display';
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
import { describeScan, withScanFlags } from '../output/scan-report';
import { accessOf, catalogConfig, type OwnWorker, ownWorkerConfig, scratchPaths, tablePaths } from '../run/own-worker';
import type { TransferOutcome } from '../run/run-transfer';
import { type Line, SAVABLE, type SavableName } from '../saved-jobs/define-job';
import { withNameHint } from '../translate/connector';
import type { ExportAllLine } from '../translate/export-all-line';
import { type ExportLine, nameExportFlags } from '../translate/export-line';
import type { ImportAllLine, ImportLine } from '../translate/import-line';
import { requireHBase } from '../translate/lake-tables';
import { withRunDate } from '../translate/shared-flags';
import { type FileLine, parseMergeLine, type TransferLine } from '../translate/transfer-line';
import { flagError } from '../usage-error';

interface Warned {
  warnings: string[];
}

/** What sets one transfer apart from another, for the command that runs it. */
interface TransferCommand<Result extends Warned, Plan extends Warned> {
  line: FileLine<unknown> & Partial<TransferLine<unknown>>;
  checkedJob: unknown;
  /** The paths that the job reads or writes. */
  dir: string | string[] | (() => Promise<string[]>);
  /** Starts the workflow's id, such as `import-item`. */
  name: string;
  /** A dry run's workflow has this name after `Preview`, and a scan's after `Scan`. */
  workflowType: string;
  /** In the database. */
  table?: string;
  /** Sqoop's words, which scripts look for: the first line, and what comes before an error. */
  beginning: string;
  failure: string;
  /** Rewrites the job fields in a message as flags. */
  withFlags(message: string): string;
  preview?(access: Access, signal: AbortSignal): Promise<Plan>;
  /** As `preview`, and it reads all the data too. */
  scan?(context: WorkerContext, signal: AbortSignal): Promise<Scanned<Plan>>;
  reportPlan?(plan: Plan): string;
  reportResult(result: Result): void;
}

type AnyCommand = TransferCommand<Warned, Warned>;
/** What a command's own worker must be able to reach. */
type Reach = Pick<AnyCommand, 'line' | 'checkedJob' | 'dir'>;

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

/** Prints the job, previews it or runs it, as the line asks. */
export async function runTransferCommand<Result extends Warned, Plan extends Warned>(
  given: TransferCommand<Result, Plan>,
): Promise<void> {
  const command = given.line.namesFields ? { ...given, withFlags: String } : given;
  const { line, withFlags } = command;
  const display = new ProgressDisplay(withFlags);
  display.warn(line.warnings);
  if (line.run.printJob) return console.log(JSON.stringify(line.job, undefined, 2));

  try {
    await (line.run.dryRun ? preview(command, display) : transfer(command, display));
  } catch (error) {
    const message = withNameHint(withFlags(messageOf(error)), line.login, command.table);
    throw reword(withFlagOfField(error, withFlags), `${command.failure}: ${message}`);
  }
}

async function transfer(command: AnyCommand, display: ProgressDisplay): Promise<void> {
  const { run } = command.line;
  log('INFO', command.beginning);
  const outcome = await runWorkflow(command, display);
  if (outcome.detached) {
    const { workflowId } = outcome;
    return console.log(run.json ? JSON.stringify({ workflowId }) : workflowId);
  }
  const { result } = outcome;
  display.warn(result.warnings);
  command.reportResult(result);
  const printed = { ...result, warnings: result.warnings.map(command.withFlags) };
  if (outcome.failure) throw withFacts(outcome.failure, { result: printed });
  if (run.json) console.log(JSON.stringify(printed));
}

/** Needs Temporal only where the password is with another worker. */
async function preview(command: AnyCommand, display: ProgressDisplay): Promise<void> {
  const { line } = command;
  if (!command.preview || !command.reportPlan) throw flagError('--dry-run', 'is not available for this job.');
  let plan: Warned & { scan?: Scan };
  if (line.run.taskQueue) {
    const run = { ...line.run, detach: false, workflowId: undefined };
    const workflowType = `${line.run.scan ? 'Scan' : 'Preview'}${command.workflowType}`;
    const previewing = { ...command, workflowType, line: { ...line, run } };
    plan = ((await runWorkflow(previewing, display)) as { result: Warned }).result;
  } else {
    const access = await accessOf(await ownWorkerFor(command));
    const signal = interruptionOrTimeout(line.job as object);
    plan = await (line.run.scan ? scanHere(command, access, signal) : command.preview(access, signal));
  }
  const scan = plan.scan && withScanFlags(plan.scan, command.withFlags);
  const named = { ...plan, scan, warnings: plan.warnings.map(command.withFlags) };
  if (!line.run.json) console.log(command.reportPlan(named));
  if (scan && !line.run.json) console.log(describeScan(scan));
  if (scan?.wouldStop) {
    const found = new DecantError('BadValue', 'The run would stop. Resolve what the scan lists.');
    throw withFacts(found, { result: named });
  }
  if (line.run.json) console.log(JSON.stringify(named));
}

async function scanHere({ scan }: AnyCommand, access: Access, signal: AbortSignal): Promise<Warned> {
  if (!scan) throw flagError('--scan', 'is not available for this command.');
  const threads = new (await import('../../workers/threads/pool.js')).ThreadPool();
  return scan({ access, threads }, signal).finally(() => threads.close());
}

async function runWorkflow(command: AnyCommand, display: ProgressDisplay): Promise<TransferOutcome<Warned>> {
  const { workflowType, name } = command;
  const { job, login, iceberg, run } = command.line;
  if (run.taskQueue && login?.username !== undefined) {
    display.warn(["With --task-queue, the worker logs in with its own account. This command's is not sent."]);
  }
  if (run.taskQueue && login?.mask) {
    display.warn(["With --task-queue, the worker masks with its own key. This command's is not sent."]);
  }
  if (run.taskQueue && iceberg) {
    display.warn(["With --task-queue, the worker uses its own Iceberg catalog. This command's is not sent."]);
  }
  const fail = async (error: unknown): Promise<never> => {
    if (run.savedJob) await (await import('../run/record-start.js')).recordFailedStart(run.savedJob, error);
    throw error;
  };
  const ownWorker = run.taskQueue ? undefined : await ownWorkerFor(command).catch(fail);
  const { runTransfer } = await import('../run/run-transfer.js');
  return runTransfer({ workflowType, job, name, username: login?.username, ownWorker }, run, display);
}

async function ownWorkerFor({ line, dir, checkedJob }: Reach): Promise<OwnWorker> {
  const { login, hive, hbase, iceberg, hadoop } = line;
  const paths = typeof dir === 'function' ? await dir() : [dir].flat();
  const { backOff, badRows, source, destination } = checkedJob as {
    badRows?: BadRows;
    backOff?: BackOffLimits;
    source: object;
    destination: object;
  };
  const catalog = 'iceberg' in { ...source, ...destination } && (await catalogConfig(iceberg, hadoop));
  const config = await ownWorkerConfig(login, paths.concat(badRows?.dir ?? []), hadoop, backOff?.replicas);
  // Any partition of a Hive table may be in a bucket of its own.
  if (hive) config.stores?.push(ANY_BUCKET);
  return { config: { ...config, hive, hbase, ...catalog }, hadoop, checkedJob };
}
