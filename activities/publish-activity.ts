import { DecantError } from '../job/errors';
import { activity } from './activity';
import { ownWorkflow } from './own-workflow';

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
 * An activity that commits. A worker that returns can be handed it before the workflow has seen a cancellation, and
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
