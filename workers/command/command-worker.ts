import { isDeepStrictEqual } from 'node:util';
import type { Context } from '@temporalio/activity';
import type { ActivityInterceptorsFactory, Worker } from '@temporalio/worker';
import { toFailure } from '../../activities/activity';
import { restoreArguments } from '../../activities/payloads';
import { DecantError } from '../../job/errors';
import type { HadoopConfig } from '../../stores/hadoop/config';
import type { DecantConfig } from '../config/config';
import { DecantPlugin } from '../plugin';
import { isChildJob } from './child-jobs';
import { createWorker } from './create-worker';
import type { TemporalTarget } from './temporal-target';

export interface CommandRun {
  workflowId: string;
  taskQueue: string;
  /** The job as it was started, and as it is once checked. */
  jobs: unknown[];
}

/** A worker that holds one command's password, and so runs that command's job, with its children, and no other. */
export function createCommandWorker(
  target: TemporalTarget,
  config: DecantConfig,
  hadoop: HadoopConfig,
  run: CommandRun,
): Promise<Worker> {
  return createWorker(target, {
    taskQueue: run.taskQueue,
    // Runs the workflow on this thread. Starting another would cost more than all of its tasks.
    debugMode: true,
    plugins: [new DecantPlugin(config, hadoop)],
    interceptors: { activity: [onlyFor(run)] },
  });
}

function onlyFor({ workflowId, jobs }: CommandRun): ActivityInterceptorsFactory {
  const allowed = JSON.parse(JSON.stringify(jobs)) as unknown[];
  const children = new Set<string>();
  /** An id proves nothing, since anyone may choose it. Temporal knows who started a workflow. */
  const isChild = async ({ client, info }: Context): Promise<boolean> => {
    const { workflowId: id, runId } = info.workflowExecution ?? {};
    if (!id || !runId) return false;
    if (children.has(runId)) return true;
    const { parentExecution } = await client.workflow.getHandle(id, runId).describe();
    if (parentExecution?.workflowId === workflowId) children.add(runId);
    return children.has(runId);
  };
  return (context) => ({
    inbound: {
      async execute(input, next) {
        // The step is given the very values that are checked here.
        const args = await restoreArguments([...input.args]);
        // An activity's first argument, if it has one, is the job or a run that holds it.
        const [first] = args as [{ job?: unknown }?];
        const isFor = (matches: (own: unknown, job: unknown) => boolean): boolean =>
          args.length === 0 || allowed.some((own) => matches(own, first?.job ?? first));
        const isOwnRun = context.info.workflowExecution?.workflowId === workflowId;
        if (isOwnRun ? isFor(isDeepStrictEqual) : isFor(isChildJob) && (await isChild(context)))
          return next({ ...input, args });
        const message = 'This task queue belongs to one decant command. Use a queue that `decant worker` serves.';
        throw toFailure(new DecantError('NotAllowed', message));
      },
    },
  });
}
