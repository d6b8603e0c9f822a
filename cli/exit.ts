import { DecantError, messageOf } from '../job/errors';
import { describeTimeout } from '../job/time-limits';
import { factsOf, failureAsJson } from './command-error';
import { log } from './output/log';

const REPEAT_MS = 500;
/** Node fires a longer one at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** EX_TEMPFAIL of sysexits.h, which systemd also knows by name. */
const TRY_AGAIN = 75;

export function exitCodeOf(error: unknown): number {
  return factsOf(error).retryable ? TRY_AGAIN : 1;
}

/** Ends the process once `work` is done: with 0, or with its error in one line and 1 or 75. */
export function runToExit(work: Promise<void>, wantsJson = (): boolean => false): void {
  // A reader that has left, such as `head`, must not end a run.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  work
    .catch((error: unknown) => {
      log('ERROR', messageOf(error));
      if (wantsJson()) console.log(failureAsJson(error));
      process.exitCode = exitCodeOf(error);
    })
    .finally(exit);
}

/** Temporal's connections would keep the process alive, and exiting at once would cut a piped output short. */
function exit(): void {
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}

/** As `interruption`, for work that a command does with no workflow to keep its job's time limit. */
export function interruptionOrTimeout({ timeoutSeconds }: { timeoutSeconds?: number }): AbortSignal {
  if (!timeoutSeconds) return interruption();
  const late = new AbortController();
  const failure = new DecantError('TimedOut', describeTimeout(timeoutSeconds), 'timeoutSeconds');
  setTimeout(() => late.abort(failure), Math.min(timeoutSeconds * 1000, LONGEST_TIMER_MS));
  return AbortSignal.any([interruption(), late.signal]);
}

/** Aborts at the first Ctrl-C or SIGTERM. A second one ends the process at once, which is as safe as a crash. */
export function interruption(announce?: () => void): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  const interrupt = (): void => {
    // A wrapper such as npm passes on the signal that its child has also had from the terminal.
    if (firstAt !== undefined && Date.now() - firstAt > REPEAT_MS) process.exit(1);
    if (firstAt !== undefined) return;
    firstAt = Date.now();
    announce?.();
    controller.abort(new DecantError('Cancelled', 'Interrupted.'));
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return controller.signal;
}
