import type { Client } from '@temporalio/client';
import { msToTs, tsToDate } from '@temporalio/common';
import { DateTime } from 'luxon';
import { DATE_ADVICE, readDate } from '../../job/run-date';
import { usageError } from '../usage-error';
import type { SavedJob } from './job-store';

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
  if (from > end) throw usageError('--backfill ends before it starts. Give the earlier date first.');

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
