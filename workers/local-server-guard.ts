import { mkdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { Context } from '@temporalio/activity';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { toFailure } from '../activities/activity';
import { hasCode } from '../connectors/stores/local-errors';
import { DecantError } from '../job/errors';
import { digestOf, isEncrypted, NO_OWNER, withoutScheduledTime } from './encrypting-codec';
import type { OpenLocalServer } from './temporal-target';

const REMEMBERED_RUNS = 10_000;

/**
 * Lets a worker of the local server do a step only for a run that the key's owner asked for. Anybody can start a
 * workflow there, with a copy of the id and the job of one that has ended, or can reset that one.
 */
export function onlyOwnersRuns({ codec, dataDir }: OpenLocalServer): ActivityInterceptorsFactory {
  const accepted = new Set<string>();

  async function findFault({ client, info }: Context): Promise<string | undefined> {
    const { workflowId = '', runId = '' } = info.workflowExecution ?? {};
    if (accepted.has(runId)) return undefined;
    const { namespace } = client.options;
    const request = { namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
    const { history } = await client.workflowService.getWorkflowExecutionHistory(request);
    const start = history?.events?.[0]?.workflowExecutionStartedEventAttributes;
    const job = start?.input?.payloads?.[0];
    const isFor = (id: string): boolean => !!job && !!codec.open(job, { type: 'workflow', namespace, workflowId: id });
    if (!job || !isFor(workflowId)) return 'This job was not made with your key for this workflow';
    if (start.originalExecutionRunId !== runId) return 'This run was reset, which anybody on this machine can do';

    // An encrypted job is unique, and belongs to the first run that uses it, or to the first Schedule.
    const actionId = withoutScheduledTime(workflowId);
    const user =
      actionId !== workflowId && isFor(actionId) ? `schedule ${actionId}` : start.firstExecutionRunId || runId;
    const digest = digestOf(job, isEncrypted(job) ? NO_OWNER : actionId);
    if (start.taskQueue?.name !== info.taskQueue || firstUserOf(digest, user) !== user) {
      return 'This job is a copy from another run';
    }
    if (accepted.size === REMEMBERED_RUNS) accepted.clear();
    accepted.add(runId);
    return undefined;
  }

  /** A symbolic link is made whole or not at all, and takes no block on the disk. */
  function firstUserOf(digest: string, candidate: string): string {
    const link = join(dataDir, 'started', digest);
    mkdirSync(join(dataDir, 'started'), { recursive: true });
    try {
      symlinkSync(candidate, link);
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) throw error;
    }
    return readlinkSync(link);
  }

  return (context) => ({
    inbound: {
      async execute(input, next) {
        const fault = await findFault(context);
        if (!fault) return next(input);
        const advice = "Start it with decant, or give Temporal's tools the codec that `decant server codec` serves.";
        throw toFailure(new DecantError('NotAllowed', `${fault}, so the local server's workers refuse it. ${advice}`));
      },
    },
  });
}
