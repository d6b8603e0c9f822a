import { messageOf } from '../job/errors';
import { log } from './output/log';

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
