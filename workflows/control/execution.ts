import { defineSearchAttributeKey } from '@temporalio/common';
import {
  type ApplicationFailure,
  CancellationScope,
  ChildWorkflowFailure,
  continueAsNew,
  type ParentWorkflowInfo,
  patched,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import type { SharedLog } from '../../job/mirror';
import { isSameOwner, type Owner, type RunIdentity } from '../../job/owner';
import type { ReceiptActivities, Receipted, ReceiptPlace } from '../../job/receipts';
import { runMetadata } from '../../job/run-summary';
import type { Controller, ControlState } from './controller';
import { proxySteps, QUICK_RETRY, runFailure, throwCause } from './steps';

const { decantFindFirstAttempt, decantRemoveReceipts } = proxySteps<ReceiptActivities>(QUICK_RETRY);

export const SCHEDULED_START = defineSearchAttributeKey('TemporalScheduledStartTime', 'DATETIME');
const PATCH = 'own-identity';
const MINUTE_MS = 60_000;

/** What every checkpoint holds. */
export interface Continued {
  identity?: RunIdentity;
  control?: ControlState;
  /** When the job's `timeoutSeconds` run out. */
  endsAt?: number;
}

/** Set by `withTimeLimit`. Each workflow has its own copy of this module. */
export const runLimit: { seconds?: number; endsAt?: number } = {};

/** What a command, or an import of all tables, leaves in the memo of a run that it starts. */
export interface StarterMemo extends Omit<RunIdentity, 'owner'> {
  /** The result goes into the starter's history, which must not grow with the columns of all its tables. */
  omitsColumns?: true;
  sharedLog?: SharedLog;
}

/**
 * Relates a Temporal run to the transfer that it carries out. A cron firing, a retry and a reset are each a transfer of
 * their own, though Temporal chains them together just as it does the runs of one transfer that continues as new.
 */
export class Execution<Checkpoint extends Continued> {
  /** Undefined unless the run before this one handed it over. */
  readonly checkpoint?: Checkpoint;
  readonly identity: RunIdentity;
  /** Whether the workflow has a retry policy, and so removes its receipts itself. */
  readonly #mayBeRetried: boolean;
  #isResetRun = false;

  constructor(given?: Checkpoint) {
    const { runId, originalExecutionRunId, firstExecutionRunId, retryPolicy, attempt, memo } = workflowInfo();
    this.#mayBeRetried = retryPolicy !== undefined && patched(PATCH);
    if (given && isContinuation()) {
      this.checkpoint = given;
      this.identity = given.identity ?? { owner: ownerOf(firstExecutionRunId) };
      if (runId !== (originalExecutionRunId || runId)) this.identity.wasReset = true;
      this.#isResetRun = this.identity.wasReset === true;
      return;
    }
    // The command that left the memo waits only for the first run, and not for a retry or a later cron firing.
    const starter = runId === firstExecutionRunId ? (memo?.decant as StarterMemo | undefined) : undefined;
    // A retry is given the input of the run that failed, checkpoint and all.
    const retryKey = attempt === 1 ? runId : given?.identity?.receiptKey;
    const receiptKey = this.#mayBeRetried ? retryKey : starter?.receiptKey;
    this.identity = { owner: ownerOf(runId), receiptKey, wasReset: starter?.wasReset };
  }

  /** Whether the steps so far are those of another run, whose history this one was reset into. */
  get isResetRun(): boolean {
    return this.#isResetRun;
  }

  /** Gives the time that the run's dates stand for: when it was due, however late it started or was retried. */
  async begin(): Promise<number> {
    const { typedSearchAttributes, startTime, cronScheduleToScheduleInterval, cronSchedule, attempt } = workflowInfo();
    // A cron run is created when the one before it ends, and then waits for its time.
    let due = startTime.getTime() + (cronScheduleToScheduleInterval ?? 0);
    if (this.#mayBeRetried && attempt > 1) {
      const first = await decantFindFirstAttempt();
      this.identity.receiptKey ??= first.runId;
      due = first.dueTime;
    }
    // Temporal rounds the wait to whole seconds.
    if (cronSchedule && !cronSchedule.includes('@every')) due = Math.round(due / MINUTE_MS) * MINUTE_MS;
    return typedSearchAttributes.get(SCHEDULED_START)?.getTime() ?? due;
  }

  /** Takes the claim's owner from the history. If that is another run, this one is a reset of it. Older histories have none. */
  claimedBy(owner = ownerOf(workflowInfo().firstExecutionRunId)): RunIdentity {
    if (!isSameOwner(owner, this.identity.owner)) {
      this.#isResetRun = true;
      Object.assign(this.identity, { owner, wasReset: true });
    }
    return this.identity;
  }

  /** Goes on from `checkpoint` with an empty history. */
  async continue<Result>(job: unknown, checkpoint: Checkpoint, control: Controller): Promise<Result> {
    const args = [job, { ...checkpoint, identity: this.identity, control: control.state, endsAt: runLimit.endsAt }];
    const info = workflowInfo();
    if (!info.cronSchedule || !patched(PATCH)) return continueAsNew(...args);

    // Continuing as new would end the cron, so a child does that in this run's place.
    try {
      const starting = startChild(info.workflowType, { workflowId: continuationId(info), args, ...runMetadata(job) });
      control.handOver(continuationId(info), starting);
      const result = await (await starting).result();
      if (this.#isResetRun) throw resetAfterPublish();
      return result;
    } catch (error) {
      throw error instanceof ChildWorkflowFailure ? (error.cause ?? error) : error;
    }
  }

  /** Ends a run that has published nothing. One that was reset starts over, where Temporal lets it. */
  fail(job: unknown, cause: unknown): Promise<never> {
    const { cronSchedule, parent } = workflowInfo();
    const mayStartOver = !cronSchedule && !parent && !CancellationScope.current().consideredCancelled;
    return this.#isResetRun && mayStartOver ? continueAsNew(job) : Promise.reject(cause);
  }

  /** Ends a run whose rows are published. A reset run may lack the steps from which `result` is made. */
  async complete<Result>(job: unknown, result: () => Result, tables?: string[]): Promise<Result & Receipted> {
    const { receiptKey, owner } = this.identity;
    if (this.#mayBeRetried && receiptKey) {
      const place = { workflowType: workflowInfo().workflowType, job, receiptKey, tables };
      // No later run has this key, so a receipt that stays does no harm.
      await CancellationScope.nonCancellable(() => decantRemoveReceipts(place)).catch(() => undefined);
    }
    if (this.#isResetRun) throw resetAfterPublish();
    return { ...result(), workflowId: owner.workflowId, receiptKey: this.#mayBeRetried ? undefined : receiptKey };
  }
}

/** A command that has no worker of its own starts this once it has the result, since it cannot reach the destination. */
export function RemoveReceiptsWorkflow(place: ReceiptPlace): Promise<boolean> {
  return decantRemoveReceipts(place).catch(throwCause);
}

/** Call before continuing as new, since a cancellation does not reach the next run by itself. */
export async function throwIfCancelled(): Promise<void> {
  if (CancellationScope.current().consideredCancelled) await CancellationScope.current().cancelRequested;
}

function resetAfterPublish(): ApplicationFailure {
  return runFailure(
    'Refused',
    'The workflow was reset to the middle of a run that has published its rows, so it wrote nothing more. To load ' +
      'them again, start it anew or reset it to its first workflow task.',
  );
}

/** Whether a checkpoint comes from continuing as new. One that a caller, a retry or a cron passes must be ignored. */
export function isContinuation(): boolean {
  const { continuedFromExecutionRunId, attempt, cronSchedule, parent, workflowId } = workflowInfo();
  if (!continuedFromExecutionRunId) return parent !== undefined && workflowId === continuationId(parent);
  return (attempt === 1 && !cronSchedule) || !patched(PATCH);
}

/** Without the run's id, which a reset would change. */
function continuationId({ workflowId }: Pick<ParentWorkflowInfo, 'workflowId'>): string {
  return `${workflowId}/continued-by-decant`;
}

function ownerOf(runId: string): Owner {
  const { namespace, workflowId } = workflowInfo();
  return { namespace, workflowId, runId };
}
