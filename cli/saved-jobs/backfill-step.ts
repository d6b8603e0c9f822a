// The process that does one run of a backfill.
import { runToExit } from '../exit';
import { type Line, SAVABLE, type SavableName } from './tools';

export interface BackfillStep {
  tool: SavableName;
  line: Line;
}

process.once('message', ({ tool, line }: BackfillStep) => runToExit(SAVABLE[tool].run(line)));
// It dies with the command, as any command's worker does, and the same command picks its run up.
process.once('disconnect', () => process.exit(1));
