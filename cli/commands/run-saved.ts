// One run of a saved job, of any kind.
import { type JobKind, partsOf, type StepsResult } from '../../job/job-kinds';
import { endOfRunDate } from '../../job/run-date';
import { expandSteps, parseStepsOutline, type StepsJob } from '../../job/steps-job';
import { formatCount } from '../../job/units';
import { log } from '../output/log';
import { reportAltered } from '../output/report';
import { runTransferCommand } from '../run/transfer-command';
import type { Line } from '../saved-jobs/define-job';
import type { ImportLine } from '../translate/import-line';
import type { FileLine } from '../translate/transfer-line';
import { runLine } from './transfer';
import { runVerifyLine } from './verify';

export function runSaved(kind: JobKind, line: Line): Promise<void> {
  if (kind === 'steps') return runSteps(line as FileLine<StepsJob>);
  return kind === 'verify' ? runVerifyLine(line as ImportLine) : runLine(kind, line);
}

/** Only the workers of a queue can run them. */
async function runSteps(undated: FileLine<StepsJob>): Promise<void> {
  const { run } = undated;
  const { runDate, runDateZone } = parseStepsOutline(undated.job);
  // As any command, it settles its date before it starts.
  const job = run.printJob && runDate === undefined ? undated.job : expandSteps(undated.job, Date.now(), 'system');
  const parts = partsOf('steps', undated.job);
  const ends = parts.flatMap((part) => endOfRunDate({ runDateZone, ...part.job, runDate }, 'system') ?? []);
  const savedJob = run.savedJob && { ...run.savedJob, runDate: ends.length > 0 ? Math.min(...ends) : undefined };
  await runTransferCommand<StepsResult, never>({
    line: { ...undated, job, run: { ...run, savedJob } },
    checkedJob: job,
    dir: [],
    name: 'steps',
    workflowType: 'StepsWorkflow',
    beginning: `Beginning the steps ${parts.map(({ step }) => step).join(', ')}`,
    failure: 'Job failed',
    withFlags: String,
    reportResult({ steps, badRows, ...totals }) {
      reportAltered(totals);
      if (badRows) log('WARN', `Rows set aside: ${formatCount(badRows)}`);
      for (const { name, kind, rows } of steps)
        log(
          'INFO',
          `Step ${name}: ${kind === 'verify' ? 'it matches' : `${formatCount(rows)} ${rows === 1 ? 'row' : 'rows'}`}.`,
        );
    },
  });
}
