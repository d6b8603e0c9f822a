import { createHash, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { DecantError } from '../../job/errors';
import { NOT_KNOWN } from '../../job/receipts';
import { digestInId, processIdentity } from '../../workers/command/temporal-target';
import { log } from '../output/log';
import type { RunOptions } from '../translate/shared-flags';
import { type CommandMemo, findUnfinished, judgeEarlierRun } from './earlier-run';
import { explainFailure, isOutage } from './failure';

const RECHECK_MS = 1000;
/** Time for a command whose run has ended to remove its receipts. */
const REPORT_MS = 5000;

export interface Transfer {
  workflowType: string;
  job: unknown;
  /** Starts the workflow's id, such as `import-item`. */
  name: string;
  /** Beside the job, what makes two commands the same one. */
  username?: string;
}

export interface StartedRun {
  handle: WorkflowHandle;
  taskQueue: string;
  /** Of the first run. */
  runId: string;
  receiptKey?: string;
  /** Whether a command that crashed had started it. */
  pickedUp: boolean;
  /** By that command. */
  isBeingCancelled?: boolean;
}

/** Starts a run or, where the same command has crashed, picks its run up. The same command gives the same id. */
export async function startRun(
  client: Client,
  transfer: Transfer,
  options: RunOptions,
  interrupted: AbortSignal,
  ownQueue = `decant-command-${randomUUID()}`,
): Promise<StartedRun> {
  const { workflowType, job, name, username } = transfer;
  const digest = digestOf([workflowType, job, username, options.taskQueue]);
  const memo: CommandMemo = {
    digest,
    command: options.detach ? undefined : processIdentity(),
    ownWorker: !options.taskQueue,
  };
  const shownDigest = digestInId(client, digest);
  const firstId = `${options.idPrefix ?? name.replace(/[^\p{L}\p{N}_.-]+/gu, '_').slice(0, 50)}-${shownDigest}`;

  for (let copyNumber = 1; ; ) {
    const workflowId = options.workflowId ?? (copyNumber === 1 ? firstId : `${firstId}-${copyNumber}`);
    const taskQueue = options.taskQueue ?? ownQueue;
    // With the plain digest, so that a receipt is found even if the local server's key has been lost.
    memo.receiptKey = options.detach ? undefined : digestOf([digest, workflowId.replace(shownDigest, digest)]);
    // Any other run publishes all or nothing, and so leaves nothing to finish.
    if (workflowType === 'ImportAllWorkflow') memo.finishes = await findUnfinished(client, workflowId, digest);
    try {
      const handle = await client.workflow.start(workflowType, {
        workflowId,
        taskQueue,
        args: [job],
        memo: { decant: memo },
      });
      return { handle, taskQueue, runId: handle.firstExecutionRunId, receiptKey: memo.receiptKey, pickedUp: false };
    } catch (error) {
      // Only Temporal's answer may have been lost, and a queue's workers need no command.
      if (options.taskQueue && !options.dryRun && isOutage(error)) {
        throw new Error(
          `${explainFailure(error)}. ${NOT_KNOWN}: the run may have started. See: decant status ${workflowId}`,
        );
      }
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }

    const earlier = await judgeEarlierRun(client, workflowId, digest);
    if (earlier.verdict === 'pick up') {
      log('INFO', `Picking up ${workflowId}, which the same command left unfinished.`);
      return { ...earlier, pickedUp: true };
    }
    if (earlier.verdict === 'outdated') {
      log('INFO', `Starting over in place of the unfinished ${workflowId}, because ${earlier.reason}.`);
      await earlier.handle.terminate(`Started over, because ${earlier.reason}.`).catch((error: unknown) => {
        // Another copy of this command got there first.
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      });
    } else if (earlier.verdict === 'started elsewhere' && !options.workflowId && !options.detach) {
      // This may be a second try of a command that has died, and a run beside that one would load its rows twice.
      log('INFO', `Waiting for ${workflowId}, which the same command started on another machine.`);
      const wait = (ms: number): Promise<void> =>
        sleep(ms, undefined, { signal: interrupted }).catch(() => {
          throw new Error(`This command has started nothing. ${NOT_KNOWN}: ${workflowId} is not cancelled.`);
        });
      while ((await judgeEarlierRun(client, workflowId, digest)).verdict === 'started elsewhere')
        await wait(RECHECK_MS);
      await wait(REPORT_MS);
    } else if (earlier.verdict !== 'closed') {
      if (options.workflowId) {
        throw new DecantError(
          'Refused',
          `${workflowId} is still running. Wait for it, cancel it, or give another --workflow-id.`,
        );
      }
      copyNumber++;
    }
  }
}

function digestOf(parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 12);
}
