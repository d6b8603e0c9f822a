// One run of a saved job by hand, which does what a scheduled one would, except where its own flags say otherwise.
import { isDeepStrictEqual } from 'node:util';
import type { ImportJob } from '../../job/import-job';
import { incrementalParts, partsOf } from '../../job/job-kinds';
import { isRecord } from '../../job/payloads';
import { type DatedJob, undatedDir, valueAt } from '../../job/run-date';
import { routeOf } from '../../job/run-summary';
import { GROUPS } from '../flags/flag-table';
import { CommandLine } from '../parser/command-line';
import { unquoteLastValue } from '../translate/import-line';
import { givenFlags, overrideFlags, toArguments } from '../translate/job-flags';
import { readBadRows, readLimits, readRunOptions, readTimeout } from '../translate/shared-flags';
import { flagError, usageError } from '../usage-error';
import { flagToolOf, type Job, type Line, SAVABLE, type SavableName } from './define-job';
import { runIdPrefix, type SavedJob } from './job-store';

export function lineForRun(saved: SavedJob, args: string[]): Line {
  const line = saved.memo ? lineFromFlags(saved, saved.memo.flags, args) : lineOnQueue(saved, args);
  // A job with no times may be given its directory or filter at every run.
  const recurs = !saved.trigger || (saved.trigger.cron ?? saved.trigger.every) !== undefined;
  const isTrial = recurs && !isDeepStrictEqual(rowsOf(line.job), rowsOf(saved.job));
  const savedJob = { name: saved.name, id: runIdPrefix(saved), backfill: isTrial || undefined };
  return { ...line, run: { ...line.run, savedJob } };
}

/** Which rows a run moves, and where to. Another server, such as a replica, has the same rows. */
function rowsOf(job: Job): unknown[] {
  const fields = ['table', 'tables', 'where', 'query', 'dir', 'hive.table', 'iceberg.table', 'hbase.table'];
  return [routeOf(job).destination, ...fields.map((field) => valueAt(job as DatedJob, `source.${field}`))];
}

/** It is the Schedule's own job, changed only where `args` make a difference to the saved flags. */
function lineFromFlags({ tool, job: stored }: SavedJob, flags: Record<string, string[]>, args: string[]): Line {
  const { parse } = SAVABLE[tool as SavableName];
  const typed = new CommandLine(flagToolOf(tool), args);
  typed.applyDispositions();
  const saved = parse(toArguments(flags, typed.tool));
  const line = parse(toArguments(overrideFlags(flags, givenFlags(typed)), typed.tool, typed.extra));

  const job = applyDifference(structuredClone(stored), saved.job, line.job) as Job;
  if (job.incremental && stored.incremental) {
    const { dir } = (stored as ImportJob).destination;
    if (dir !== undefined && (job as ImportJob).destination.dir !== dir) job.incremental.journalDir ??= undatedDir(dir);
    if (typed.has('last-value')) job.incremental.oneOff = true;
  }
  return { ...line, job, warnings: [...typed.warnings, ...line.warnings] };
}

/** Changes `base` in the way that `from` differs from `to`. */
function applyDifference(base: unknown, from: unknown, to: unknown): unknown {
  if (isDeepStrictEqual(from, to)) return base;
  if (!isRecord(base) || !isRecord(to)) return to;
  const old = isRecord(from) ? from : {};
  const fields = Object.keys({ ...base, ...to }).map((key) => [key, applyDifference(base[key], old[key], to[key])]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** Those that mean the same whatever the job's other fields are. */
const FLAGS_OF_ONE_RUN = [
  ...Object.keys(GROUPS.run.flags),
  ...['run-date', 'run-date-zone', 'num-mappers', 'max-rows-per-second', 'full-refresh', 'last-value'],
  ...['timeout', 'scan', 'max-bad-rows', 'bad-rows-dir'],
];

/** A job with no saved flags has no login either, so the workers of its queue run it. */
function lineOnQueue({ name, tool, job: stored, taskQueue }: SavedJob, args: string[]): Line {
  const hasQueue = new CommandLine(flagToolOf(tool), args).has('task-queue');
  const typed = new CommandLine(flagToolOf(tool), hasQueue ? args : [`--task-queue=${taskQueue}`, ...args]);
  typed.applyDispositions();
  const other = Object.keys(givenFlags(typed)).find((flag) => !FLAGS_OF_ONE_RUN.includes(flag));
  if (other !== undefined || typed.extra.length > 0) {
    const why = `${name} has no saved command line, and runs with a worker's login. Change the job in its file.`;
    throw other ? flagError(`--${other}`, `cannot be given, since ${why}`) : usageError(why);
  }

  const job = structuredClone(stored);
  assignGiven(job, { runDate: typed.get('run-date')?.trim(), runDateZone: typed.get('run-date-zone') });
  if (typed.has('timeout')) job.timeoutSeconds = readTimeout(typed);
  const [limits, badRows] = [readLimits(typed), readBadRows(typed, String)];
  for (const part of partsOf(tool, job)) {
    assignGiven(part.job, limits);
    if (typed.has('max-bad-rows') && part.kind !== 'verify') Object.assign(part.job, { badRows });
  }
  const loads = incrementalParts(tool, job);
  const idle = (['full-refresh', 'last-value'] as const).find((flag) => typed.has(flag));
  if (idle && loads.length === 0) throw flagError(`--${idle}`, `needs an incremental import, which ${name} is not.`);
  if (typed.has('last-value') && tool === 'steps')
    throw flagError('--last-value', 'cannot be given to steps. Use --set-last-value with --step.');
  for (const { job: load } of loads) {
    assignGiven(load.destination, { fullRefresh: typed.isOn('full-refresh') });
    const lastValue = unquoteLastValue(typed.get('last-value') ?? '');
    assignGiven(load.incremental as object, { lastValue, oneOff: lastValue !== undefined });
  }
  return { job, hadoop: {}, run: readRunOptions(typed), warnings: typed.warnings, ignored: {}, namesFields: true };
}

function assignGiven(target: object, fields: object): void {
  Object.assign(target, Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)));
}
