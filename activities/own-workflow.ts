import { Context } from '@temporalio/activity';
import type { WorkflowHandle } from '@temporalio/client';
import { optionalTsToMs, tsToMs } from '@temporalio/common/lib/time';
import { CONTROL, type Progress, type SplitReport } from '../job/control';
import { DecantError } from '../job/errors';
import { NOT_KNOWN } from '../job/receipts';
import { hadCommitPermit, withDeadline } from './liveness';

export function ownWorkflow(): WorkflowHandle {
  const { client, info } = Context.current();
  const { workflowId, runId } = info.workflowExecution as { workflowId: string; runId: string };
  return client.workflow.getHandle(workflowId, runId);
}

/** A workflow ends as Canceled only if Temporal was asked to cancel it, and it cannot ask for itself. */
export async function cancelOwnWorkflow(): Promise<void> {
  await ownWorkflow().cancel();
}

/** Follows a workflow's retries back to the first. Fails if one may have committed with no ledger to say so. */
export async function findFirstAttempt(): Promise<{ runId: string; dueTime: number }> {
  const { client, info } = Context.current();
  for (let execution = info.workflowExecution as { workflowId: string; runId: string }; ; ) {
    const request = { namespace: client.options.namespace, execution, maximumPageSize: 1 };
    const [event] = (await client.workflowService.getWorkflowExecutionHistory(request)).history?.events ?? [];
    const { attempt, continuedExecutionRunId, firstWorkflowTaskBackoff } =
      event?.workflowExecutionStartedEventAttributes ?? {};
    if (attempt === 1 || !continuedExecutionRunId) {
      return {
        runId: execution.runId,
        dueTime: tsToMs(event?.eventTime) + (optionalTsToMs(firstWorkflowTaskBackoff) ?? 0),
      };
    }
    execution = { ...execution, runId: continuedExecutionRunId };
    if (await hadCommitPermit(client, execution)) {
      const message = `An earlier attempt ended as it committed, and the account keeps no ledger. ${NOT_KNOWN}: look for its rows before running the export again.`;
      throw new DecantError('OutcomeUnknown', message);
    }
  }
}

/** For an import of all tables, since a workflow cannot query another. */
export async function readChildrenProgress(children: [number, string][]): Promise<SplitReport[]> {
  const { client } = Context.current();
  const answers = await withDeadline(client, () =>
    Promise.allSettled(
      children.map(async ([split, workflowId]) => {
        const { rows, bytes, backingOff } = await client.workflow
          .getHandle(workflowId)
          .query<Progress>(CONTROL.progress);
        return { split, rows, bytes, backingOff };
      }),
    ),
  );
  return answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []));
}
