// The process that does one run of a backfill.
import { messageOf } from '../../job/errors';
import { factsOf } from '../command-error';
import { runToExit } from '../exit';
import { runSaved } from './run-saved';

/** The command reports the failure, with the date at which to go on. */
async function tellCommand(error: unknown): Promise<void> {
  await new Promise((resolve) => process.send?.({ ...factsOf(error), message: messageOf(error) }, resolve));
  process.exitCode = 1;
}

process.once('message', (step: Parameters<typeof runSaved>) => runToExit(runSaved(...step).catch(tellCommand)));
// It dies with the command, as any command's worker does, and the same command picks its run up.
process.once('disconnect', () => process.exit(1));
