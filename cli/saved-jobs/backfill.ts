import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import type { Client } from '@temporalio/client';
import { msToTs, tsToDate } from '@temporalio/common';
import { DateTime } from 'luxon';
import { DecantError } from '../../job/errors';
import { incrementalParts, partsOf } from '../../job/job-kinds';
import { DATE_ADVICE, readDate, templatedFields } from '../../job/run-date';
import { builtFile } from '../../workers/built-files';
import { type FailureFacts, withFacts } from '../command-error';
import { log } from '../output/log';
import { readPassword } from '../translate/login';
import { flagError, usageError } from '../usage-error';
import type { Line } from './define-job';
import type { SavedJob } from './job-store';

/** Runs `line` once for each date of `range`, in order, and stops at the first run that fails. */
export async function backfill(client: Client, saved: SavedJob, line: Line, range: string[]): Promise<void> {
  const { job, run } = line;
  if (partsOf(saved.tool, job).every((part) => templatedFields(part.job).length === 0))
    throw usageError(`${saved.name} has no {{date}}, so one --exec does as much.`);
  if (run.detach) throw flagError('--detach', 'cannot be combined with --backfill, which waits for each run in turn.');
  if (job.runDate !== saved.job.runDate) throw flagError('--run-date', 'cannot be combined with --backfill.');
  const dates = await backfillDates(client, saved, range, job.runDateZone);
  for (const warning of line.warnings) log('WARN', warning);
  if (incrementalParts(saved.tool, job).length > 0)
    log('WARN', 'All dates share one cursor, so each run loads only the rows that lie past it.');

  const { login } = line;
  const text = !login || run.taskQueue || run.printJob ? '' : await readPassword(login.password, line.hadoop);
  const ready: Line = { ...line, login: login && { ...login, password: { kind: 'text', text } }, warnings: [] };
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
    if (interrupted) throw new DecantError('Cancelled', stopped);
    log('INFO', `Backfilling ${runDate}, run ${index + 1} of ${dates.length}.`);
    // A command's own worker serves one run and ends with its process. The password goes by the pipe between the two.
    child = fork(builtFile('bundles/backfill-step.js'));
    child.send([saved.tool, { ...ready, job: { ...job, runDate } }]);
    let failure: Partial<FailureFacts> & { message?: string } = {};
    child.once('message', (told: typeof failure) => {
      failure = told;
    });
    const [code] = await once(child, 'close');
    if (code === 0) continue;
    const { message, retryable, ...facts } = failure;
    const error = new Error(message ? `${message}\n${stopped}` : stopped);
    // The same command again would repeat the dates before this one.
    throw withFacts(error, { ...facts, retryable: index === 0 && retryable === true });
  }
}

/** One less than Temporal lists at a time, so that a cut list is never taken for a whole one. */
const MAX_RUNS = 999;

/** The run dates from the first of `range` to the last: the Schedule's times or, where it has none, each day. */
export async function backfillDates(
  client: Client,
  saved: SavedJob,
  range: string[],
  zone = 'system',
): Promise<string[]> {
  const [from, to] = range.map((text) => {
    const date = readDate(text, zone);
    if (!date) throw usageError(`Each end of --backfill ${DATE_ADVICE}.`);
    return date;
  }) as [DateTime<true>, DateTime<true>];
  const end = range[1]?.includes(':') ? to : to.endOf('day');
  if (from > end) throw flagError('--backfill', 'ends before it starts. Give the earlier date first.');

  const { calendars = [], intervals = [] } = saved.schedule.spec;
  const dates =
    calendars.length + intervals.length > 0 ? await firings(client, saved.name, from, end) : days(from, end);
  if (dates.length === 0) throw usageError(`${saved.name} is scheduled for no time in that range. Widen it.`);
  if (dates.length > MAX_RUNS)
    throw usageError(`That is more than ${MAX_RUNS} runs. Backfill a shorter range at a time.`);
  return dates.map((date) => date.toISO({ suppressMilliseconds: true }) as string);
}

function days(from: DateTime, end: DateTime): DateTime[] {
  return Array.from({ length: MAX_RUNS + 1 }, (_, days) => from.plus({ days })).filter((day) => day <= end);
}

async function firings(client: Client, scheduleId: string, from: DateTime, end: DateTime): Promise<DateTime[]> {
  const { startTime } = await client.workflowService.listScheduleMatchingTimes({
    namespace: client.options.namespace,
    scheduleId,
    // The start is exclusive.
    startTime: msToTs(from.toMillis() - 1000),
    endTime: msToTs(end.toMillis()),
  });
  return startTime.map((time) => DateTime.fromJSDate(tsToDate(time), { zone: from.zone }));
}
