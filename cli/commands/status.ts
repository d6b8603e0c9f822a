import {
  type Client,
  isGrpcServiceError,
  ServiceError,
  type WorkflowExecutionDescription,
  type WorkflowHandle,
} from '@temporalio/client';
import { findRun } from '../../activities/liveness';
import { describeProgress } from '../../job/control';
import { DecantError } from '../../job/errors';
import type { JobRun } from '../../job/job-runs';
import { mapConcurrent } from '../../job/map-concurrent';
import type { Receipted } from '../../job/receipts';
import { formatTime } from '../../job/units';
import { connectClient, findTemporal } from '../../workers/command/temporal-target';
import { type JobStatus, readStatus, readStatuses } from '../../workers/monitoring/job-status';
import { describeJob, describeJobs, jobsAsJson } from '../output/job-status';
import { log } from '../output/log';
import { readArguments } from '../parser/arguments';
import { commandFailure, explainEnd } from '../run/failure';
import { queryProgress } from '../run/follow-run';
import { JobStore } from '../saved-jobs/job-store';
import { inTermsOf } from '../saved-jobs/show-job';
import { usageError } from '../usage-error';

const USAGE = 'decant status [JOB | WORKFLOW_ID] [--json]';

const HELP = `Usage: ${USAGE}

  decant status              A line for each saved job. Exits with 1 if any has failed or is overdue.
  decant status JOB          All that is known of one job, with the same exit code.
  decant status WORKFLOW_ID  How far one run has come, or how it ended.`;

const OPTIONS = { json: { type: 'boolean' }, help: { type: 'boolean', short: 'h' } } as const;

export async function runStatus(args: string[]): Promise<void> {
  const { values, positionals } = readArguments({ args, options: OPTIONS, allowPositionals: true }, USAGE);
  if (values.help) return console.log(HELP);
  const [name] = positionals;
  // An empty name is most likely a script's unset variable.
  if (name === '' || positionals.length > 1) throw usageError(`Name one job or run, or none. Usage: ${USAGE}`);

  const client = await connectClient(await findTemporal());
  try {
    await (name === undefined ? printJobs(client, values.json) : printOne(client, name, values.json));
  } catch (error) {
    // Jobs are read by Temporal's bare calls, whose errors its client does not wrap.
    throw commandFailure(isGrpcServiceError(error) ? new ServiceError(error.message, { cause: error }) : error);
  }
}

async function printJobs(client: Client, json?: boolean): Promise<void> {
  const jobs = await mapConcurrent(await readStatuses(client), (job) => inOwnTerms(client, job));
  if (json) console.log(jobsAsJson(jobs));
  else if (jobs.length > 0) console.log(describeJobs(jobs));
  else log('INFO', `The namespace ${client.options.namespace} has no saved jobs. See decant job --help.`);
  setExitCode(jobs);
}

async function printOne(client: Client, name: string, json?: boolean): Promise<void> {
  const run = await findRun(client, name);
  if (run) return printRun(client, run, json);
  const job = await readStatus(client, name);
  if (!job) {
    const advice = 'A transfer prints its id when it starts, and decant status alone lists the jobs.';
    throw new DecantError('NotFound', `Temporal knows no run or job ${name}. ${advice}`);
  }
  console.log((json ? jobsAsJson : describeJob)(await inOwnTerms(client, job)));
  setExitCode([job]);
}

/** Names the fields in its errors as flags, if the job was written as flags. */
async function inOwnTerms(client: Client, job: JobStatus): Promise<JobStatus> {
  if (!job.lastFailure?.error?.includes('`')) return job;
  const saved = await new JobStore(client).get(job.name).catch(() => undefined);
  const reworded = (run?: JobRun): JobRun | undefined =>
    saved && run?.error ? { ...run, error: inTermsOf(saved, run.error) } : run;
  return { ...job, lastRun: reworded(job.lastRun), lastFailure: reworded(job.lastFailure) };
}

function setExitCode(jobs: JobStatus[]): void {
  if (jobs.some(({ failed, overdue }) => failed || overdue)) process.exitCode = 1;
}

async function printRun(client: Client, run: WorkflowExecutionDescription, json?: boolean): Promise<void> {
  const { workflowId, status, type } = run;
  const handle = client.workflow.getHandle(workflowId);
  const [facts, detail] =
    status.name === 'RUNNING' ? await progressOf(client, handle, run) : await endOf(client, handle, type);
  if (json) console.log(JSON.stringify({ workflowId, status: status.name, ...facts }));
  else console.log(`${workflowId} is ${status.name.toLowerCase().replaceAll('_', ' ')}\n${detail}`);
}

async function progressOf(
  client: Client,
  handle: WorkflowHandle,
  { executionTime, startTime, taskQueue, raw }: WorkflowExecutionDescription,
): Promise<[object, string]> {
  // A cron's next run, or a retry, is open from the moment that the one before it ends.
  const hasBegun = raw.pendingWorkflowTask || raw.pendingActivities?.length;
  if (executionTime && executionTime > startTime && executionTime > new Date() && !hasBegun) {
    return [{ startsAt: executionTime }, `It waits for its time, ${formatTime(executionTime)}.`];
  }
  const progress = await queryProgress(client, handle);
  if (progress) return [progress, [describeProgress(progress), ...progress.warnings].join('\n')];
  const advice = 'If none is running, start one or run the same command again.';
  return [{ waitingForWorker: true, taskQueue }, `No worker answered on the task queue ${taskQueue}. ${advice}`];
}

async function endOf(client: Client, handle: WorkflowHandle, workflowType: string): Promise<[object, string]> {
  try {
    const { receiptKey: _, ...result }: { rows: number } & Receipted = await handle.result();
    return [result, `${result.rows} rows`];
  } catch (error) {
    const message = await explainEnd(client, handle, workflowType, error);
    return [{ error: message }, message];
  }
}
