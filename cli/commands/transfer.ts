import type { BackOffLimits } from '../../job/back-off';
import { messageOf } from '../../job/errors';
import type { Access } from '../../lake/access';
import { ANY_BUCKET } from '../../workers/config/config';
import { interruption } from '../exit';
import { log } from '../output/log';
import { ProgressDisplay } from '../output/progress-display';
import { accessOf, type OwnWorker, ownWorkerConfig } from '../run/own-worker';
import type { TransferOutcome } from '../run/run-transfer';
import { withNameHint } from '../translate/connector';
import type { FileLine, TransferLine } from '../translate/transfer-line';

interface Warned {
  warnings: string[];
}

/** What sets one transfer apart from another, for the command that runs it. */
export interface TransferCommand<Result extends Warned, Plan extends Warned> {
  line: FileLine<unknown> & Partial<TransferLine<unknown>>;
  checkedJob: unknown;
  /** The paths that the job reads or writes. */
  dir: string | string[] | (() => Promise<string[]>);
  /** Starts the workflow's id, such as `import-item`. */
  name: string;
  /** A dry run's workflow has this name after `Preview`. */
  workflowType: string;
  /** In the database. */
  table?: string;
  /** Sqoop's words, which scripts look for: the first line, and what comes before an error. */
  beginning: string;
  failure: string;
  /** Rewrites the job fields in a message as flags. */
  withFlags(message: string): string;
  preview(access: Access, signal: AbortSignal): Promise<Plan>;
  reportPlan(plan: Plan): string;
  reportResult(result: Result): void;
}

type AnyCommand = TransferCommand<Warned, Warned>;

/** Prints the job, previews it or runs it, as the line asks. */
export async function runTransferCommand<Result extends Warned, Plan extends Warned>(
  command: TransferCommand<Result, Plan>,
): Promise<void> {
  const { line, withFlags } = command;
  const display = new ProgressDisplay(withFlags);
  display.warn(line.warnings);
  if (line.run.printJob) return console.log(JSON.stringify(line.job, undefined, 2));

  try {
    await (line.run.dryRun ? preview(command, display) : transfer(command, display));
  } catch (error) {
    throw new Error(`${command.failure}: ${withNameHint(withFlags(messageOf(error)), line.login?.url, command.table)}`);
  }
}

async function transfer(command: AnyCommand, display: ProgressDisplay): Promise<void> {
  const { run } = command.line;
  log('INFO', command.beginning);
  const outcome = await runWorkflow(command.workflowType, command, display);
  if (outcome.detached) {
    const { workflowId } = outcome;
    return console.log(run.json ? JSON.stringify({ workflowId }) : workflowId);
  }
  const { result } = outcome;
  display.warn(result.warnings);
  command.reportResult(result);
  if (run.json) console.log(JSON.stringify({ ...result, warnings: result.warnings.map(command.withFlags) }));
  if (outcome.failure) throw new Error(outcome.failure);
}

/** Needs Temporal only where the password is with another worker. */
async function preview(command: AnyCommand, display: ProgressDisplay): Promise<void> {
  const { line } = command;
  let plan: Warned;
  if (line.run.taskQueue) {
    const waiting = { ...command, line: { ...line, run: { ...line.run, detach: false, workflowId: undefined } } };
    ({ result: plan } = (await runWorkflow(`Preview${command.workflowType}`, waiting, display)) as { result: Warned });
  } else {
    plan = await command.preview(await accessOf(await ownWorker(command)), interruption());
  }
  const named = { ...plan, warnings: plan.warnings.map(command.withFlags) };
  console.log(line.run.json ? JSON.stringify(named) : command.reportPlan(named));
}

async function runWorkflow(
  workflowType: string,
  command: AnyCommand,
  display: ProgressDisplay,
): Promise<TransferOutcome<Warned>> {
  const { job, login, run } = command.line;
  if (run.taskQueue && login?.username !== undefined) {
    display.warn(["With --task-queue, the worker logs in with its own account. This command's is not sent."]);
  }
  const worker = run.taskQueue ? undefined : await ownWorker(command);
  const { runTransfer } = await import('../run/run-transfer.js');
  return runTransfer({ workflowType, job, name: command.name, username: login?.username }, run, worker, display);
}

async function ownWorker({ line: { login, hive, hbase, hadoop }, dir, checkedJob }: AnyCommand): Promise<OwnWorker> {
  const paths = typeof dir === 'function' ? await dir() : [dir].flat();
  const { backOff } = checkedJob as { backOff?: BackOffLimits };
  const config = await ownWorkerConfig(login, paths, hadoop, backOff?.replicas);
  // Any partition of a Hive table may be in a bucket of its own.
  if (hive) config.stores?.push(ANY_BUCKET);
  return { config: { ...config, hive, hbase }, hadoop, checkedJob };
}
