// Saying why a run failed, and what became of its destination.

import {
  ApplicationFailure,
  CancelledFailure,
  type Client,
  NamespaceNotFoundError,
  ServiceError,
  TerminatedFailure,
  TimeoutFailure,
  WorkflowFailedError,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { decodeFromPayloadsAtIndex } from '@temporalio/common/lib/internal-non-workflow';
import { DecantError, type ErrorCode, type FailureDetails, messageOf } from '../../job/errors';
import type { ImportJob } from '../../job/import-job';
import { WORKERS_KEPT_STOPPING } from '../../job/job-runs';
import { NOT_KNOWN } from '../../job/receipts';
import { type FailureFacts, factsOf, reword, withFacts } from '../command-error';
import { withRowsLeft } from '../output/report';

/** gRPC's INVALID_ARGUMENT, PERMISSION_DENIED and UNAUTHENTICATED. */
const LASTING_ERRORS: unknown[] = [3, 7, 16];
/** CANCELLED, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, ABORTED and UNAVAILABLE. */
const PASSING_ERRORS: unknown[] = [1, 4, 8, 10, 14];
/** What the SDK gives in place of an empty reason. */
const NO_REASON = 'Workflow execution terminated';

/** Whether a call to Temporal has failed without being refused. */
export function isOutage(error: unknown): boolean {
  return (
    error instanceof ServiceError && !LASTING_ERRORS.includes((error.cause as { code?: number } | undefined)?.code)
  );
}

/** One sentence for why a run, or a call to Temporal, did not succeed. */
export function explainFailure(error: unknown, workflowType?: string): string {
  const root = rootOf(error);
  if (root instanceof CancelledFailure && workflowType === 'ImportAllWorkflow') {
    return 'The run was cancelled. Tables that had finished stay, and the others are as they were.';
  }
  if (root instanceof CancelledFailure && workflowType === 'StepsWorkflow') {
    return 'The run was cancelled. Steps that had finished stay, and no later one has run.';
  }
  if (root instanceof CancelledFailure) return 'The run was cancelled. The destination is as it was.';
  if (root instanceof TerminatedFailure) {
    const reason = root.message === NO_REASON ? ', with no reason given' : `: ${root.message.replace(/\.$/, '')}`;
    return `The run was terminated${reason}. The next run cleans up after it.`;
  }
  if (root instanceof WorkflowNotFoundError) return 'Temporal has lost the run.';
  if (root instanceof TimeoutFailure && isReportedByWorkflow(error)) return WORKERS_KEPT_STOPPING;
  if (root instanceof TimeoutFailure) {
    return 'The run timed out, at the limit that it was started with. The next run cleans up after it.';
  }
  if (root === error || error instanceof WorkflowFailedError) return messageOf(root);
  return `Temporal could not do that: ${(root as { details?: string }).details || messageOf(root)}`;
}

/** A failure of a run, or of a call to Temporal, as a command reports it. */
export function commandFailure(error: unknown, workflowType?: string): DecantError {
  return withFacts(reword(error, explainFailure(error, workflowType)), classify(error));
}

function classify(error: unknown): FailureFacts {
  const root = rootOf(error);
  if (root instanceof DecantError) return factsOf(root);
  const only = (code: ErrorCode): FailureFacts => ({ code, retryable: code === 'Unavailable' });
  if (root instanceof ApplicationFailure) {
    // Each failure of Decant's own has details. Any other is an error that a step or the workflow did not expect.
    const details = (root.details ?? []) as FailureDetails[];
    if (details.length === 0) return only('Internal');
    const { code, retryable } = only(root.type as ErrorCode);
    return { code, field: details[0]?.field, retryable: details.at(-1)?.retryable ?? retryable };
  }
  if (root instanceof CancelledFailure || root instanceof TerminatedFailure) return only('Cancelled');
  if (root instanceof TimeoutFailure) return only(isReportedByWorkflow(error) ? 'Unavailable' : 'TimedOut');
  if (root instanceof WorkflowNotFoundError) return only('Unavailable');
  if (root instanceof NamespaceNotFoundError) return only('NotFound');
  if (!(error instanceof ServiceError)) return factsOf(root);
  return only(PASSING_ERRORS.includes((root as { code?: number }).code) ? 'Unavailable' : 'Refused');
}

/** Whether the workflow itself has said what became of the destination. */
export function isReportedByWorkflow(error: unknown): boolean {
  if (!(error instanceof WorkflowFailedError)) return false;
  return !(error.cause instanceof TerminatedFailure || error.cause instanceof TimeoutFailure);
}

/** Why a run that was picked up has failed where a new one would not. */
export function whyOutdated(error: unknown): string | undefined {
  if (failedWith(error, 'SourceChanged')) return 'its input has changed';
  if (failedWith(error, 'Superseded')) return 'it no longer has the destination';
  return undefined;
}

/** A run that is cancelled past its time limit fails as timed out. */
export function wasCancelled(error: unknown): boolean {
  return rootOf(error) instanceof CancelledFailure || failedWith(error, 'TimedOut');
}

function failedWith(error: unknown, code: ErrorCode): boolean {
  const root = rootOf(error);
  return root instanceof ApplicationFailure && root.type === code;
}

/** What a run that failed for some of its tables did for each, or the differences that a verify found. */
export function partialResult<Result>(error: unknown): Result | undefined {
  if (!failedWith(error, 'TablesFailed') && !failedWith(error, 'Mismatch')) return undefined;
  const [first] = ((rootOf(error) as ApplicationFailure).details ?? []) as { rows?: number }[];
  return first?.rows === undefined ? undefined : (first as Result);
}

function rootOf(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootOf(error.cause) : error;
}

/** The steps that can change a destination other than HBase. */
const COMMITS = /^decant(Publish|ExportDirectly|InsertDirectly)/;

export const NOTHING_PUBLISHED = 'This run has published nothing.';

/**
 * A run that is terminated, times out, or is cancelled with no worker, takes no last step. So only its history shows
 * that it had not begun to commit.
 */
export async function endedBeforeCommit(handle: WorkflowHandle, firstRunId?: string): Promise<boolean> {
  const events = (await handle.fetchHistory()).events ?? [];
  const last = events.at(-1);
  const start = events[0]?.workflowExecutionStartedEventAttributes;
  const hasEnded = last?.workflowExecutionTerminatedEventAttributes || last?.workflowExecutionTimedOutEventAttributes;
  if (!hasEnded && !events.some((event) => event.workflowExecutionCancelRequestedEventAttributes)) return false;
  // The id may have passed to a later transfer.
  if (firstRunId && firstRunId !== start?.firstExecutionRunId) return false;
  // An earlier attempt may have committed, or the children of an earlier run in the chain.
  if (start?.attempt !== 1 || start.workflowType?.name === 'ImportAllWorkflow') return false;
  // An export stages its rows after an insert whose reply was lost, and may continue as new meanwhile.
  if (start.workflowType?.name === 'ExportWorkflow' && start.continuedExecutionRunId) return false;
  return !events.some(
    (event) =>
      event.startChildWorkflowExecutionInitiatedEventAttributes ||
      COMMITS.test(event.activityTaskScheduledEventAttributes?.activityType?.name ?? ''),
  );
}

/** Why a closed run failed and what became of its destination, for somebody who has neither its job nor its password. */
export async function explainEnd(
  client: Client,
  handle: WorkflowHandle,
  type: string,
  error: unknown,
): Promise<string> {
  if (!(error instanceof WorkflowFailedError)) return explainFailure(error);
  const reason = explainFailure(error, type);
  if (await importsIntoHBase(client, handle)) return withRowsLeft(reason);
  if (isReportedByWorkflow(error)) return reason;
  if (await endedBeforeCommit(handle)) return `${reason} ${NOTHING_PUBLISHED}`;
  return `${reason} ${NOT_KNOWN}: ${type === 'ImportAllWorkflow' ? 'some tables' : 'the rows'} may be published.`;
}

async function importsIntoHBase(client: Client, { workflowId }: WorkflowHandle): Promise<boolean> {
  const { namespace, loadedDataConverter } = client.options;
  const request = { namespace, execution: { workflowId }, maximumPageSize: 1 };
  const { history } = await client.workflowService.getWorkflowExecutionHistory(request);
  const input = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads;
  const job = await decodeFromPayloadsAtIndex<Partial<ImportJob>>(loadedDataConverter, 0, input).catch(() => undefined);
  return job?.destination?.hbase !== undefined;
}
