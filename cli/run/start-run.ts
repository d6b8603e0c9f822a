import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowExecutionDescription,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import {
  findRun,
  hadCommitPermit,
  isPolling,
  isRunningHere,
  listPollers,
  processIdentity,
  recentEvents,
} from '../../activities/liveness';
import { DecantError } from '../../job/errors';
import { runSuffix } from '../../job/import-all-steps';
import type { JobReference } from '../../job/job-runs';
import { NOT_KNOWN } from '../../job/receipts';
import { runMetadata } from '../../job/run-summary';
import { timeLimit } from '../../job/time-limits';
import { digestInId } from '../../workers/command/temporal-target';
import { withFacts } from '../command-error';
import { log } from '../output/log';
import type { RunOptions } from '../translate/shared-flags';
import { explainFailure, isOutage } from './failure';
import type { OwnWorker } from './own-worker';
import { recordStart } from './record-start';

const RECHECK_MS = 1000;
/** Time for a command whose run has ended to remove its receipts. */
const REPORT_MS = 5000;
const MAX_UNATTENDED_MS = 60 * 60 * 1000;
const RECENT_EVENTS = 50;

export interface Transfer {
  workflowType: string;
  job: unknown;
  /** Starts the workflow's id, such as `import-item`. */
  name: string;
  /** Beside the job, what makes two commands the same one. */
  username?: string;
  /** Absent if the workers of a queue run it. */
  ownWorker?: OwnWorker;
}

/** The queue of the command's own worker. */
interface OwnQueue {
  name: string;
  /** Whether that worker shares the client's connection, and so can be given the first task with no poll. */
  isEager?: boolean;
}

interface OpenRun {
  handle: WorkflowHandle;
  taskQueue: string;
  /** Of the first run. */
  runId: string;
  receiptKey?: string;
  /** When its job's `timeoutSeconds` run out. */
  endsAt?: number;
  /** By the command that started it. */
  isBeingCancelled?: boolean;
}

export interface StartedRun extends Transfer, OpenRun {
  client: Client;
  /** Whether a command that crashed had started it. */
  pickedUp: boolean;
}

/** Starts a run or, where the same command has crashed, picks its run up. The same command gives the same id. */
export async function startRun(
  client: Client,
  transfer: Transfer,
  options: RunOptions,
  interrupted: AbortSignal,
  ownQueue?: OwnQueue,
): Promise<StartedRun> {
  const { workflowType, job, name, username, ownWorker } = transfer;
  const { savedJob } = options;
  // A table's name means another table in another catalog.
  const { url, warehouse } = ownWorker?.config.iceberg ?? {};
  // A command that has timed out and is given more time is still the same one, and must repeat no rows.
  const { timeoutSeconds, ...untimed } = job as { timeoutSeconds?: number };
  const digest = digestOf([workflowType, untimed, username, options.taskQueue, ...(url ? [url, warehouse] : [])]);
  const memo: CommandMemo = {
    digest,
    command: options.detach ? undefined : processIdentity(),
    ownWorker: !options.taskQueue,
    savedJob,
  };
  const shownDigest = digestInId(client, digest);
  const firstId = `${savedJob?.id ?? name.replace(/[^\p{L}\p{N}_.-]+/gu, '_').slice(0, 50)}-${shownDigest}`;

  for (let copyNumber = 1; ; ) {
    const workflowId = options.workflowId ?? (copyNumber === 1 ? firstId : `${firstId}-${copyNumber}`);
    const taskQueue = options.taskQueue ?? (ownQueue as OwnQueue).name;
    // With the plain digest, so that a receipt is found even if the local server's key has been lost.
    memo.receiptKey = options.detach ? undefined : digestOf([digest, workflowId.replace(shownDigest, digest)]);
    memo.limit = timeoutSeconds ? { timeoutSeconds, endsAt: Date.now() + timeoutSeconds * 1000 } : undefined;
    // Any other run publishes all or nothing, and so leaves nothing to finish.
    if (workflowType === 'ImportAllWorkflow') memo.finishes = await findUnfinished(client, workflowId, digest);
    try {
      const request = {
        workflowId,
        taskQueue,
        args: [job],
        memo: { decant: memo },
        requestEagerStart: ownQueue?.isEager,
      };
      const handle = await client.workflow.start(workflowType, { ...request, ...runMetadata(job, savedJob?.name) });
      const runId = handle.firstExecutionRunId;
      if (savedJob && !options.dryRun) await recordStart(client, savedJob, workflowId, runId);
      return {
        ...transfer,
        client,
        handle,
        taskQueue,
        runId,
        receiptKey: memo.receiptKey,
        endsAt: memo.limit?.endsAt,
        pickedUp: false,
      };
    } catch (error) {
      // Only Temporal's answer may have been lost, and a queue's workers need no command.
      if (options.taskQueue && !options.dryRun && isOutage(error)) {
        const message = `${explainFailure(error)}. ${NOT_KNOWN}: the run may have started. See: decant status ${workflowId}`;
        throw withFacts(new DecantError('OutcomeUnknown', message), { workflowId });
      }
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }

    const earlier = await judgeEarlierRun(client, workflowId, digest, Date.now(), timeoutSeconds);
    if (earlier.verdict === 'pick up') {
      log('INFO', `Picking up ${workflowId}, which the same command left unfinished.`);
      return { ...transfer, client, ...earlier, pickedUp: true };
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
      const giveUp = (why: string): never => {
        const message = `This command ${why}, and has started nothing. ${NOT_KNOWN}: ${workflowId} is not cancelled.`;
        throw withFacts(new DecantError('OutcomeUnknown', message), { workflowId });
      };
      const wait = (ms: number): Promise<void> =>
        sleep(ms, undefined, { signal: interrupted }).catch(() => giveUp('was interrupted'));
      while ((await judgeEarlierRun(client, workflowId, digest)).verdict === 'started elsewhere') {
        if (memo.limit && Date.now() > memo.limit.endsAt) giveUp('has waited for all of its `job.timeoutSeconds`');
        await wait(RECHECK_MS);
      }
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

/** The memo that a command puts on its workflow, from which a later command decides whether to pick the run up. */
interface CommandMemo {
  digest: string;
  /** The process that waits for the run. */
  command?: string;
  ownWorker: boolean;
  savedJob?: JobReference;
  /** Identifies an earlier import of all tables that failed or was stopped, whose finished tables this run skips. */
  finishes?: string;
  /** The key of the run's receipts: records in the destination that it has published, kept until the command has the result. */
  receiptKey?: string;
  limit?: { timeoutSeconds: number; endsAt: number };
}

type EarlierRun =
  | { verdict: 'closed' | 'in use' | 'started elsewhere' }
  | ({ verdict: 'pick up' } & OpenRun)
  | { verdict: 'outdated'; handle: WorkflowHandle; reason: string };

export async function judgeEarlierRun(
  client: Client,
  workflowId: string,
  digest: string,
  now = Date.now(),
  timeoutSeconds?: number,
): Promise<EarlierRun> {
  const run = await client.workflow.getHandle(workflowId).describe();
  if (run.status.name !== 'RUNNING') return { verdict: 'closed' };
  const memo = run.memo?.decant as CommandMemo | undefined;
  if (!memo) return { verdict: 'in use' };
  const attended = await isAttended(client, run, memo);
  if (attended !== false) return { verdict: attended ? 'in use' : 'started elsewhere' };

  const firstExecutionRunId = run.raw.workflowExecutionInfo?.firstRunId || undefined;
  const handle = client.workflow.getHandle(workflowId, undefined, { firstExecutionRunId });
  const outdated = (reason: string): EarlierRun => ({ verdict: 'outdated', handle, reason });
  if (memo.digest !== digest) return memo.ownWorker ? outdated('its job was different') : { verdict: 'in use' };
  const pickUp = {
    verdict: 'pick up',
    handle,
    taskQueue: run.taskQueue,
    runId: firstExecutionRunId ?? run.runId,
    endsAt: memo.limit?.endsAt,
    // A run that was reset writes no receipts.
    receiptKey: run.raw.workflowExtendedInfo?.lastResetTime ? undefined : memo.receiptKey,
  } as const;
  // With no ledger, only the run itself knows that its rows may have arrived.
  if (await hadCommitPermit(client, run)) return pickUp;
  // A queue's workers will carry the cancel out, and only then is it known whether it came before the commit.
  if (run.raw.workflowExtendedInfo?.cancelRequested) {
    const endsAt = timeoutSeconds && now + timeoutSeconds * 1000;
    return memo.ownWorker ? outdated('it was being cancelled') : { ...pickUp, endsAt, isBeingCancelled: true };
  }
  // A queue's workers have gone on with the run, and end it themselves.
  if (memo.ownWorker && memo.limit?.timeoutSeconds !== timeoutSeconds) return outdated('its time limit was different');
  if (memo.ownWorker && now > (memo.limit?.endsAt ?? now)) return outdated('it is past its time limit');
  // Rows that were staged so long ago are stale, and must not be published beside fresh ones.
  if (run.memo?.paused !== true && now - (await lastWorkedOn(client, run)) > MAX_UNATTENDED_MS) {
    return outdated('it has had no worker for over an hour');
  }
  return pickUp;
}

/** The `finishes` of a new run: the last run of this id and job unless that completed, or the one that it continued. */
async function findUnfinished(client: Client, workflowId: string, digest: string): Promise<string | undefined> {
  const run = await findRun(client, workflowId);
  const memo = run?.memo?.decant as CommandMemo | undefined;
  if (!run || memo?.digest !== digest || run.status.name === 'COMPLETED') return undefined;
  return memo.finishes ?? runSuffix(run.raw.workflowExecutionInfo?.firstRunId || run.runId);
}

/**
 * Whether a command still waits for the run. Undefined if one on another machine may, since a poller can be listed for
 * minutes after it was killed.
 */
async function isAttended(
  client: Client,
  run: WorkflowExecutionDescription,
  memo: CommandMemo,
): Promise<boolean | undefined> {
  if (memo.command === undefined) return true;
  const starterRuns = isRunningHere(memo.command);
  if (starterRuns || !memo.ownWorker) return starterRuns;
  // A command that has just started may not have begun to poll.
  if (starterRuns === undefined && Date.now() - run.startTime.getTime() < timeLimit('unattended')) return undefined;
  const pollers = await listPollers(client, run.taskQueue);
  if (pollers.some(({ identity }) => isRunningHere(identity))) return true;
  return pollers.some((poller) => isRunningHere(poller.identity) === undefined && isPolling(poller))
    ? undefined
    : false;
}

async function lastWorkedOn(client: Client, run: WorkflowExecutionDescription): Promise<number> {
  const events = await recentEvents(client, run, RECENT_EVENTS);
  const lastTask = events.find((event) => event.workflowTaskCompletedEventAttributes);
  const times = [lastTask?.eventTime, ...(run.raw.pendingActivities ?? []).map((each) => each.lastHeartbeatTime)];
  return Math.max(run.startTime.getTime(), ...times.map((time) => Number(time?.seconds ?? 0) * 1000));
}
