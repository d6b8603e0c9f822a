import { defineSearchAttributeKey } from '@temporalio/common';
import {
  ApplicationFailure,
  CancellationScope,
  log,
  patched,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import { messageOf } from '../../job/errors';
import {
  type JobReference,
  outcomeOfFailure,
  outcomeOfResult,
  type ReportActivities,
  type RunOutcome,
} from '../../job/job-runs';
import { runMetadata } from '../../job/run-summary';
import { runDetails } from './controller';
import { SCHEDULED_START } from './execution';
import { causeOf, proxySteps, QUICK_RETRY } from './steps';

const { decantRecordRun, decantCallWebhook } = proxySteps<ReportActivities>(QUICK_RETRY);

const SCHEDULED_BY = defineSearchAttributeKey('TemporalScheduledById', 'KEYWORD');

/**
 * Goes around the whole body of each workflow that a user can start, outside any other wrapper:
 *
 *     export function VerifyWorkflow(job: VerifyJob): Promise<VerifyResult> {
 *       return reportRun(job, () => verify(job));
 *     }
 *
 * It records the outcome of a saved job's run, with the result's `rows` and `badRows`, and has the worker's webhook
 * called for a failure. A child leaves that to its parent. The outcome is the body's, whatever becomes of the report.
 */
export async function reportRun<Result>(job: unknown, body: () => Promise<Result>): Promise<Result> {
  runDetails.text = runMetadata(job, ownJobName()).staticDetails;
  let result: Result;
  try {
    result = await body();
  } catch (error) {
    // Anything else, such as continuing as new, does not end the run.
    if (error instanceof TemporalFailure && !willBeRetried(error)) await report(job, outcomeOfFailure(error));
    throw error;
  }
  const { retryPolicy, runTimeoutMs } = workflowInfo();
  // Its receipts are gone by now, so a run that timed out in the report and was retried would load its rows again.
  if (!(retryPolicy && runTimeoutMs)) await report(job, outcomeOfResult(result));
  return result;
}

/** The saved job that this run is of. */
export function ownJobName(): string | undefined {
  return commandMemo().savedJob?.name ?? workflowInfo().typedSearchAttributes.get(SCHEDULED_BY);
}

function commandMemo(): { savedJob?: JobReference; ownWorker?: boolean } {
  return workflowInfo().memo?.decant ?? {};
}

async function report(job: unknown, outcome: RunOutcome): Promise<void> {
  const { parent, typedSearchAttributes } = workflowInfo();
  const { savedJob, ownWorker } = commandMemo();
  const jobName = ownJobName();
  // A command's own worker has no webhook.
  const callsWebhook = outcome.result !== 'succeeded' && outcome.result !== 'cancelled' && !ownWorker;
  const steps = [...(jobName === undefined ? [] : [decantRecordRun]), ...(callsWebhook ? [decantCallWebhook] : [])];
  if (parent || steps.length === 0 || !patched('report-run')) return;

  const dueAt = typedSearchAttributes.get(SCHEDULED_START)?.getTime();
  const { id: jobId, runDate, backfill } = savedJob ?? {};
  const said = { ...outcome, job, jobName, jobId, runDate, backfill, dueAt };
  const warn = (error: unknown): void => log.warn(`the run's end was not reported: ${messageOf(causeOf(error))}`);
  await CancellationScope.nonCancellable(() => Promise.all(steps.map((step) => step(said).catch(warn))));
}

/** Whether the workflow's own retry policy will start it again. */
function willBeRetried(error: TemporalFailure): boolean {
  const { retryPolicy, attempt } = workflowInfo();
  if (!retryPolicy || attempt >= (retryPolicy.maximumAttempts || Number.POSITIVE_INFINITY)) return false;
  if (!(error instanceof ApplicationFailure)) return outcomeOfFailure(error).result !== 'cancelled';
  return !error.nonRetryable && !retryPolicy.nonRetryableErrorTypes?.includes(error.type ?? '');
}
