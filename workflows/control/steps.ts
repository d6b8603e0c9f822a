// How a workflow calls its steps: their retries, their arguments and their errors.

import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  defineQuery,
  proxyActivities,
  setHandler,
} from '@temporalio/workflow';
import { CONTROL } from '../../job/control';
import type { ErrorCode } from '../../job/errors';
import { INLINE_BYTES, isRecord, jsonBytes, type Reference, shortHash } from '../../job/payloads';
import { timeLimit } from '../../job/time-limits';

function withAttempts(maximumAttempts: number): ActivityOptions {
  return {
    // A step may take hours. It is the heartbeat that finds a dead worker.
    startToCloseTimeout: '30 days',
    heartbeatTimeout: timeLimit('heartbeat'),
    // Unset, this means TRY_CANCEL, and cleaning up would race with the writers.
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    retry: { maximumAttempts, initialInterval: '1 s', maximumInterval: '30 s' },
  };
}

/** For a step with no work to lose, so that a wrong address is reported within seconds. */
export const QUICK_RETRY = withAttempts(4);
/** Outlasts a restart of the database or the NameNode: the waits add up to two and a half minutes. */
export const COPY_RETRY = withAttempts(10);
/** For a publish, whose failure would waste the whole run: about twelve minutes. */
export const PUBLISH_RETRY = withAttempts(30);

type Step = (...args: unknown[]) => Promise<unknown>;

const valueQuery = defineQuery<unknown, [key: string]>(CONTROL.value);
const references = new Map<unknown, Reference>();
const values = new Map<string, unknown>();

/**
 * As `proxyActivities`, but an argument's large fields, such as the job or the columns, go by reference. A worker asks
 * for each once, however many splits it runs. A large value must not be changed after it has been passed.
 */
export function proxySteps<Steps>(options: ActivityOptions): Steps {
  const activities = proxyActivities<Record<string, Step>>(options);
  const stepOf =
    (name: string): Step =>
    (...args) =>
      (activities[name] as Step)(...args.map(shorten));
  return new Proxy({}, { get: (_, name) => stepOf(String(name)) }) as Steps;
}

function shorten(argument: unknown): unknown {
  if (!isRecord(argument)) return referIfLarge(argument);
  return Object.fromEntries(Object.entries(argument).map(([name, field]) => [name, referIfLarge(field)]));
}

function referIfLarge(value: unknown): unknown {
  if (references.has(value)) return references.get(value);
  if (jsonBytes(value) <= INLINE_BYTES) return value;
  // Named by its content, so that a replay finds it again whatever else the workflow has passed by then.
  const json = JSON.stringify(value);
  const reference = { decantValue: `${json.length}-${shortHash(json)}` };
  // Two values can have one hash, and a split would then be given another's range.
  while (JSON.stringify(values.get(reference.decantValue) ?? value) !== json) reference.decantValue += '+';
  references.set(value, reference);
  values.set(reference.decantValue, value);
  setHandler(valueQuery, (key) => values.get(key), { description: 'For the steps of the run itself.' });
  return reference;
}

/** The activity's own error, which says what to do, in place of "Activity task failed". */
export function causeOf(error: unknown): unknown {
  if (!(error instanceof ActivityFailure)) return error;
  const cause = error.cause instanceof ApplicationFailure ? error.cause : undefined;
  // A cancellation ends the retries, and the step then reports the passing fault or lost worker that it last met.
  if (CancellationScope.current().consideredCancelled && !cause?.nonRetryable) return new CancelledFailure('Cancelled');
  return cause ?? error;
}

/** For a workflow that is only one step, and fails as that does. */
export function throwCause(error: unknown): never {
  throw causeOf(error);
}

/** A failure for people to read, which Temporal does not retry. */
export function runFailure(code: ErrorCode, message: string, field?: string): ApplicationFailure {
  const error = ApplicationFailure.nonRetryable(message, code, { field });
  error.stack = '';
  return error;
}
