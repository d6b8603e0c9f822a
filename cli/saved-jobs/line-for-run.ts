import { isDeepStrictEqual } from 'node:util';
import { DecantError } from '../../job/errors';
import type { ImportJob } from '../../job/import-job';
import { isRecord } from '../../job/payloads';
import { undatedDir } from '../../job/run-date';
import { CommandLine } from '../parser/command-line';
import { givenFlags, overrideFlags, toArguments } from '../translate/job-flags';
import { type Job, type Line, SAVABLE } from './define-job';
import type { SavedJob } from './job-store';

/**
 * One run of a saved job, with `args` in place of the saved flags. It is the Schedule's own job, changed only where
 * `args` make a difference, so that a manual run does what a scheduled one would.
 */
export function lineForRun({ name, tool, job: stored, memo, schedule }: SavedJob, args: string[]): Line {
  if (!memo) {
    const advice = 'Run it with `temporal schedule trigger` or `temporal schedule backfill`.';
    throw new DecantError('Refused', `The Schedule ${name} has no saved command line. ${advice}`);
  }
  const typed = new CommandLine(tool, args);
  typed.applyDispositions();
  const given = givenFlags(typed);
  const saved = SAVABLE[tool].parse(toArguments(memo.flags, tool));
  const line = SAVABLE[tool].parse(toArguments(overrideFlags(memo.flags, given), tool, typed.extra));

  const job = applyDifference(structuredClone(stored), saved.job, line.job) as Job;
  if (job.incremental && stored.incremental) {
    const { dir } = (stored as ImportJob).destination;
    if (dir !== undefined && (job as ImportJob).destination.dir !== dir) job.incremental.journalDir ??= undatedDir(dir);
    if (typed.has('last-value')) job.incremental.oneOff = true;
  }
  const run = { ...line.run, idPrefix: schedule.action.workflowId };
  return { ...line, job, run, warnings: [...typed.warnings, ...line.warnings] };
}

/** Changes `base` in the way that `from` differs from `to`. */
function applyDifference(base: unknown, from: unknown, to: unknown): unknown {
  if (isDeepStrictEqual(from, to)) return base;
  if (!isRecord(base) || !isRecord(to)) return to;
  const old = isRecord(from) ? from : {};
  const fields = Object.keys({ ...base, ...to }).map((key) => [key, applyDifference(base[key], old[key], to[key])]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}
