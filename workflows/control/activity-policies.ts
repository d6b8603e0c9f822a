import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
} from '@temporalio/workflow';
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

/** The activity's own error, which says what to do, in place of "Activity task failed". */
export function causeOf(error: unknown): unknown {
  if (!(error instanceof ActivityFailure)) return error;
  const cause = error.cause instanceof ApplicationFailure ? error.cause : undefined;
  // A cancellation ends the retries, and the step then reports the passing fault or lost worker that it last met.
  if (CancellationScope.current().consideredCancelled && !cause?.nonRetryable) return new CancelledFailure('Cancelled');
  return cause ?? error;
}
