// The process that does one run of a backfill.
import { runToExit } from '../exit';
import { runSavedLine } from './job';

process.once('message', (step: Parameters<typeof runSavedLine>) => runToExit(runSavedLine(...step)));
// It dies with the command, as any command's worker does, and the same command picks its run up.
process.once('disconnect', () => process.exit(1));
