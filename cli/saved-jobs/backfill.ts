import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import type { Client } from '@temporalio/client';
import { templatedFields } from '../../job/run-date';
import { builtFile } from '../../workers/built-files';
import { log } from '../output/log';
import { readPassword } from '../translate/password';
import { usageError } from '../usage-error';
import { backfillDates } from './backfill-dates';
import type { BackfillStep } from './backfill-step';
import type { SavedJob } from './job-store';
import type { Line } from './tools';

/** Runs `line` once for each date of `range`, in order, and stops at the first run that fails. */
export async function backfill(client: Client, saved: SavedJob, line: Line, range: string[]): Promise<void> {
  const { job, run } = line;
  if (templatedFields(job).length === 0) throw usageError(`${saved.name} has no {{date}}, so one --exec does as much.`);
  if (run.detach) throw usageError('--detach cannot be combined with --backfill, which waits for each run in turn.');
  if (job.runDate !== saved.job.runDate) throw usageError('--run-date cannot be combined with --backfill.');
  const dates = await backfillDates(client, saved, range, job.runDateZone);
  for (const warning of line.warnings) log('WARN', warning);
  if (job.incremental) log('WARN', 'All dates share one cursor, so each run loads only the rows that lie past it.');

  const text = run.taskQueue || run.printJob ? '' : await readPassword(line.login.password, line.hadoop);
  const ready: Line = { ...line, login: { ...line.login, password: { kind: 'text', text } }, warnings: [] };
  let child: ChildProcess | undefined;
  let interrupted = false;
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.on(signal, () => {
      interrupted = true;
      child?.kill(signal);
    });
  }

  for (const [index, runDate] of dates.entries()) {
    const stopped = `The backfill stopped at ${runDate}. Continue it with --backfill ${runDate} ${dates.at(-1)}.`;
    if (interrupted) throw new Error(stopped);
    log('INFO', `Backfilling ${runDate}, run ${index + 1} of ${dates.length}.`);
    // A command's own worker serves one run and ends with its process. The password goes by the pipe between the two.
    child = fork(builtFile('cli/saved-jobs/backfill-step.js'));
    child.send({ tool: saved.tool, line: { ...ready, job: { ...job, runDate } } } satisfies BackfillStep);
    const [code] = await once(child, 'exit');
    if (code !== 0) throw new Error(stopped);
  }
}
