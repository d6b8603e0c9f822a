// The process that does one run of a backfill.
import { factsOf } from '../command-error';
import { runToExit } from '../exit';
import { runSaved } from './run-saved';

async function tellCommand(error: unknown): Promise<never> {
  await new Promise((resolve) => process.send?.(factsOf(error), resolve));
  throw error;
}

process.once('message', (step: Parameters<typeof runSaved>) => runToExit(runSaved(...step).catch(tellCommand)));
// It dies with the command, as any command's worker does, and the same command picks its run up.
process.once('disconnect', () => process.exit(1));
