// What every transfer's command does with its line: print the job, preview it, scan it or run it.

import type { BackOffLimits } from '../../job/back-off';
import type { BadRows, Scan, Scanned } from '../../job/bad-rows';
import { DecantError, messageOf } from '../../job/errors';
import type { Access } from '../../lake/access';
import type { WorkerContext } from '../../transfer/worker-context';
import { ANY_BUCKET } from '../../workers/config/config';
import { reword, withFacts, withFlagOfField } from '../command-error';
import { interruptionOrTimeout } from '../exit';
import { log } from '../output/log';
import { ProgressDisplay } from '../output/progress-display';
import { describeScan, withScanFlags } from '../output/scan-report';
import { withNameHint } from '../translate/connector';
import type { FileLine, TransferLine } from '../translate/transfer-line';
import { flagError } from '../usage-error';
import { accessOf, catalogConfig, type OwnWorker, ownWorkerConfig } from './own-worker';
import type { TransferOutcome } from './run-transfer';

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
export type Reach = Pick<AnyCommand, 'line' | 'checkedJob' | 'dir'>;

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
    if (run.savedJob) await (await import('./record-start.js')).recordFailedStart(run.savedJob, error);
    throw error;
  };
  const ownWorker = run.taskQueue ? undefined : await ownWorkerFor(command).catch(fail);
  const { runTransfer } = await import('./run-transfer.js');
  return runTransfer({ workflowType, job, name, username: login?.username, ownWorker }, run, display);
}

export async function ownWorkerFor({ line, dir, checkedJob }: Reach): Promise<OwnWorker> {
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
