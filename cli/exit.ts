import { messageOf } from '../job/errors';
import { log } from './output/log';

const REPEAT_MS = 500;

/** Ends the process once `work` is done: with 0, or with its error in one line and 1. */
export function runToExit(work: Promise<void>): void {
  // A reader that has left, such as `head`, must not end a run.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  work
    .catch((error: unknown) => {
      log('ERROR', messageOf(error));
      process.exitCode = 1;
    })
    .finally(exit);
}

/** Temporal's connections would keep the process alive, and exiting at once would cut a piped output short. */
function exit(): void {
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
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
    controller.abort(new Error('Interrupted.'));
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return controller.signal;
}
