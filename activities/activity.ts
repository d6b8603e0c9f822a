import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { DecantError } from '../job/errors';
import type { RunIdentity } from '../job/owner';
import { MAX_STATE_BYTES, refuseAbove } from '../job/payloads';
import { FAILOVER_WAITS_MS } from '../job/time-limits';
import { unlessAborted } from '../stores/chunk-source';
import { withStepContext } from '../transfer/step-context';
import { ownWorkflow } from './own-workflow';
import { restoreArguments } from './payloads';
import { RunWatcher, TEMPORAL_STEP_CONTEXT } from './step-context';

/** Temporal Cloud bills each heartbeat, so one is sent only this long before the worker would count as lost. */
const HEARTBEAT_MARGIN_MS = 8000;
const LEAST_HEARTBEAT_GAP_MS = 1000;
const WAS_RESET =
  'The workflow was reset to the middle of a run, and has written nothing. Start it anew, or reset it to its first workflow task.';

/** Makes a step into an activity: it heartbeats throughout, and its errors say whether a retry is worthwhile. */
export function activity<Args extends unknown[], Result>(
  step: (signal: AbortSignal, ...args: Args) => Promise<Result>,
): (...args: Args) => Promise<Result> {
  return async (...args) => {
    const context = Context.current();
    const { heartbeat, info, cancellationSignal: signal } = context;
    const gapMs = Math.max(LEAST_HEARTBEAT_GAP_MS, (info.heartbeatTimeoutMs ?? 0) - HEARTBEAT_MARGIN_MS);
    const beat = setInterval(heartbeat, gapMs);
    const stopWatching = RunWatcher.current().addStep(context);
    try {
      if ((args[0] as Partial<RunIdentity> | undefined)?.wasReset) throw new DecantError('Superseded', WAS_RESET);
      const restored = await unlessAborted(restoreArguments(args), signal);
      const result = await withStepContext(TEMPORAL_STEP_CONTEXT, () => step(signal, ...restored));
      const job = (restored[0] as { job?: unknown } | undefined)?.job;
      refuseAbove(MAX_STATE_BYTES, [job, result], 'The job, with its columns and its plan,', 'Refused');
      return result;
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof DecantError ? toFailure(error) : error;
    } finally {
      clearInterval(beat);
      stopWatching();
    }
  };
}

/** For a run's first contact with a database. Its few attempts are further apart if the database may be failing over. */
export const openingActivity: typeof activity = (step) =>
  activity((signal, ...args) =>
    step(signal, ...args).catch((error: unknown) => {
      if (!(error instanceof DecantError && error.mayBeFailover)) throw error;
      throw toFailure(error, FAILOVER_WAITS_MS[Context.current().info.attempt - 1]);
    }),
  );

const stopped = new AbortController();
let hasBegun = false;

/**
 * For a command, whose process serves one run: stops its commits, present and future, with no help from Temporal.
 * Returns whether any had begun.
 */
export function stopCommits(): boolean {
  stopped.abort(beingCancelled());
  return hasBegun;
}

/**
 * For a step that commits. A worker that comes back after an outage can be handed it before the workflow has seen a cancellation, and
 * would publish a run that was cancelled in good time.
 */
export const publishActivity: typeof activity = (step) =>
  activity(async (signal, ...args) => {
    if ((await ownWorkflow().describe()).raw.workflowExtendedInfo?.cancelRequested) throw beingCancelled();
    stopped.signal.throwIfAborted();
    hasBegun = true;
    return step(AbortSignal.any([signal, stopped.signal]), ...args).catch((error: unknown) => {
      throw stopped.signal.aborted && !(error instanceof DecantError) ? beingCancelled() : error;
    });
  });

function beingCancelled(): DecantError {
  return new DecantError('Unavailable', 'The run is being cancelled.');
}

export function toFailure(error: DecantError, nextRetryDelay?: number): ApplicationFailure {
  const { message, code: type, retryable, field } = error;
  const details = [{ field }];
  const failure = ApplicationFailure.create({ message, type, nonRetryable: !retryable, details, nextRetryDelay });
  // The message is for people, and a stack trace would bury it in the Web UI and the Temporal CLI.
  failure.stack = '';
  return failure;
}
