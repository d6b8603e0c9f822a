import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { DecantError } from '../job/errors';
import type { RunIdentity } from '../job/owner';

const HEARTBEAT_INTERVAL_MS = 500;
const WAS_RESET =
  'The workflow was reset to the middle of a run, and has written nothing. Start it anew, or reset it to its first workflow task.';

/** Makes a step into an activity: it heartbeats throughout, and its errors say whether a retry is worthwhile. */
export function activity<Args extends unknown[], Result>(
  step: (signal: AbortSignal, ...args: Args) => Promise<Result>,
): (...args: Args) => Promise<Result> {
  return async (...args) => {
    const { heartbeat, cancellationSignal: signal } = Context.current();
    const beat = setInterval(heartbeat, HEARTBEAT_INTERVAL_MS);
    try {
      if ((args[0] as Partial<RunIdentity> | undefined)?.wasReset) throw new DecantError('Superseded', WAS_RESET);
      return await step(signal, ...args);
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof DecantError ? toFailure(error) : error;
    } finally {
      clearInterval(beat);
    }
  };
}

export function toFailure({ message, code, retryable, field }: DecantError): ApplicationFailure {
  const failure = ApplicationFailure.create({ message, type: code, nonRetryable: !retryable, details: [{ field }] });
  // The message is for people, and a stack trace would bury it in the Web UI and the Temporal CLI.
  failure.stack = '';
  return failure;
}
