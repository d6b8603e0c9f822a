// A run that is terminated or times out takes no last step, so only its history tells how far it had come.
import type { Client, WorkflowHandle } from '@temporalio/client';
import { decodeFromPayloadsAtIndex } from '@temporalio/common/lib/internal-non-workflow';
import { NOT_KNOWN } from '../../job/receipts';
import { withRowsLeft } from '../output/import-report';
import { explainFailure, isVerdict } from './failure';

/** The steps that can change a destination other than HBase. */
const COMMITS = /^decant(Publish|ExportDirectly)/;

export const NOTHING_PUBLISHED = 'This run has published nothing.';

/** Whether Temporal has ended the run before any step that commits was scheduled. */
export async function endedBeforeCommit(handle: WorkflowHandle, firstRunId?: string): Promise<boolean> {
  const events = (await handle.fetchHistory()).events ?? [];
  const last = events.at(-1);
  const start = events[0]?.workflowExecutionStartedEventAttributes;
  if (!last?.workflowExecutionTerminatedEventAttributes && !last?.workflowExecutionTimedOutEventAttributes)
    return false;
  // The id may have passed to a later transfer.
  if (firstRunId && firstRunId !== start?.firstExecutionRunId) return false;
  // An earlier attempt may have committed, or the children of an earlier run in the chain.
  if (start?.attempt !== 1 || start.workflowType?.name === 'ImportAllWorkflow') return false;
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
  const reason = explainFailure(error, type);
  if (await importsIntoHBase(client, handle)) return withRowsLeft(reason);
  if (isVerdict(error)) return reason;
  if (await endedBeforeCommit(handle)) return `${reason} ${NOTHING_PUBLISHED}`;
  return `${reason} ${NOT_KNOWN}: ${type === 'ImportAllWorkflow' ? 'some tables' : 'the rows'} may be published.`;
}

async function importsIntoHBase(client: Client, { workflowId }: WorkflowHandle): Promise<boolean> {
  const { namespace, loadedDataConverter } = client.options;
  const request = { namespace, execution: { workflowId }, maximumPageSize: 1 };
  const { history } = await client.workflowService.getWorkflowExecutionHistory(request);
  const input = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads;
  const job = await decodeFromPayloadsAtIndex<{ destination?: { hbase?: unknown } } | undefined>(
    loadedDataConverter,
    0,
    input,
  ).catch(() => undefined);
  return job?.destination?.hbase !== undefined;
}
