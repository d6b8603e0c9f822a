// The process that does one run of a backfill.
import { runToExit } from '../exit';
import { runLine } from './transfer';

process.once('message', (step: Parameters<typeof runLine>) => runToExit(runLine(...step)));
// It dies with the command, as any command's worker does, and the same command picks its run up.
process.once('disconnect', () => process.exit(1));
