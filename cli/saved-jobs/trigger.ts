import type { ScheduleOptions, ScheduleSpec } from '@temporalio/client';
import { isZone, templatedFields, ZONE_ADVICE } from '../../job/run-date';
import { parseDuration } from '../parser/duration';
import type { Trigger } from '../translate/job-line';
import { usageError } from '../usage-error';
import type { Job } from './tools';

export interface Timing {
  spec: ScheduleSpec;
  /** As it was typed, since Temporal keeps only what it compiles from it. */
  description?: string;
}

export const CRON_ADVICE = "Give minute, hour, day, month and weekday in one quoted argument, as in '0 2 * * *'.";

export function readTrigger({ cron, every, zone }: Trigger): Timing {
  if (zone !== undefined && !isZone(zone)) throw usageError(`--schedule-time-zone ${ZONE_ADVICE}.`);
  if (cron !== undefined) {
    if (every !== undefined) throw usageError('--cron cannot be combined with --every. Remove one of them.');
    return { spec: { cronExpressions: readCron(cron), timezone: zone }, description: `cron ${cron.trim()}` };
  }
  if (every === undefined) return { spec: {} };
  const seconds = parseDuration(every, '--every');
  if (seconds === 0) throw usageError('--every must be at least 1s.');
  return { spec: { intervals: [{ every: seconds * 1000 }], timezone: zone }, description: `every ${every.trim()}` };
}

/** Temporal would read more fields, or a zone, in ways that few expect. It checks the values. */
function readCron(cron: string): string[] {
  const fields = cron.trim().split(/\s+/);
  if (fields.length === 1 && cron.trim().startsWith('@')) return fields;
  if (fields.length !== 5 || /[=#@]/.test(cron)) throw usageError(`--cron is not a cron expression. ${CRON_ADVICE}`);
  // Given a day and a weekday, cron runs on either, and Temporal only when both match.
  const either = !fields[2]?.startsWith('*') && !fields[4]?.startsWith('*');
  return (either ? [fields.with(2, '*'), fields.with(4, '*')] : [fields]).map((each) => each.join(' '));
}

/**
 * A run that reads its own date cannot be made up for by another, so each waits its turn. Any other run does the work
 * of all those that were missed, so one waiting is enough.
 */
export function policiesFor(job: Job): ScheduleOptions['policies'] {
  const eachMatters = templatedFields(job).some((field) => !job.incremental || field !== 'destination.dir');
  return { overlap: eachMatters ? 'BUFFER_ALL' : 'BUFFER_ONE', catchupWindow: '365 days' };
}
