import { type DatedJob, expandRunDate } from '../../job/run-date';
import type { CommandLine } from '../parser/command-line';
import type { RunOptions } from './run-options';

export function readRunDate(line: CommandLine): Pick<DatedJob, 'runDate' | 'runDateZone'> {
  return { runDate: line.get('run-date')?.trim(), runDateZone: line.get('run-date-zone') };
}

/**
 * A command settles its date before it starts, so that tomorrow's command is another job and never picks up today's
 * run. A job that is only printed keeps its templates, for a Schedule, unless it has been given a date.
 */
export function withRunDate<Line extends { job: DatedJob; run: RunOptions }>(line: Line): Line {
  if (line.run.printJob && line.job.runDate === undefined) return line;
  return { ...line, job: expandRunDate(line.job, Date.now(), 'system') };
}
