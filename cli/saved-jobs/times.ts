// When a saved job runs: as its user writes it, and as a Schedule holds it.
import { randomUUID } from 'node:crypto';
import {
  type CalendarSpecDescription,
  type Client,
  DAYS_OF_WEEK,
  MONTHS,
  type ScheduleDescription,
  type ScheduleSpec,
  type ScheduleSpecDescription,
} from '@temporalio/client';
import { msToTs, optionalTsToMs } from '@temporalio/common/lib/time';
import { messageOf } from '../../job/errors';
import { FAR_YEAR } from '../../job/job-runs';
import { spellDuration } from '../parser/arguments';
import { flagError, UsageError } from '../usage-error';
import { aroundClockChanges } from './clock-changes';
import { CRON_ADVICE, type Timing } from './define-job';
import type { Trigger } from './job-line';

/** The rarest cron expression, 29 February, matches once in eight years. */
const HORIZON_MS = 9 * 366 * 86_400_000;
/** A stored format. */
const FAR_COMMENT = 'Only keeps Temporal from removing the job';

export interface CompiledTiming {
  spec: ScheduleSpec;
  /** When it would first be due, if it recurs. */
  firstAt?: number;
}

/**
 * Only Temporal can turn a cron expression into calendars, or say whether it knows a zone. It is asked with a paused
 * Schedule that is deleted at once, so that a fault never touches a job.
 */
export async function compileTiming(client: Client, { spec, description }: Timing): Promise<CompiledTiming> {
  if (!spec.cronExpressions && spec.timezone === undefined) {
    const every = spec.intervals?.[0]?.every as number | undefined;
    return { spec, firstAt: every && Math.ceil(Date.now() / every) * every };
  }
  const scheduleId = `decant-check-${randomUUID()}`;
  const action = { type: 'startWorkflow', workflowType: 'decant-check', taskQueue: scheduleId } as const;
  const handle = await client.schedule.create({ scheduleId, spec, action, state: { paused: true } }).catch(refuseSpec);
  try {
    const range = { startTime: msToTs(Date.now()), endTime: msToTs(Date.now() + HORIZON_MS) };
    const { namespace } = client.options;
    const { startTime } = await client.workflowService.listScheduleMatchingTimes({ namespace, scheduleId, ...range });
    if (startTime.length === 0)
      throw flagError('--cron', 'matches no date, so the job would never run. Check its day and month.');
    const compiled = (await handle.describe()).spec;
    const { calendars, skip } = aroundClockChanges(compiled);
    // The words go with the calendars, so that they are lost if another tool replaces those.
    const own = (compiled.calendars ?? []).map((calendar) => ({ ...calendar, comment: description }));
    return { spec: { ...compiled, calendars: [...own, ...calendars], skip }, firstAt: optionalTsToMs(startTime[0]) };
  } finally {
    await handle.delete();
  }
}

export function hasNoTimes({ calendars, intervals, cronExpressions }: ScheduleSpec): boolean {
  return !calendars?.length && !intervals?.length && !cronExpressions?.length;
}

/** What a job's Schedule is given, so that Temporal never takes it for finished. */
export function withFarTime(spec: ScheduleSpec): ScheduleSpec {
  const far = { year: FAR_YEAR, month: 'JULY', dayOfMonth: 1, comment: FAR_COMMENT } as const;
  return hasNoTimes(spec) ? { ...spec, calendars: [far] } : spec;
}

export function withoutFarTime(schedule: ScheduleDescription): ScheduleDescription {
  const { spec, info } = schedule;
  const calendars = spec.calendars?.filter(({ comment }) => comment !== FAR_COMMENT);
  const nextActionTimes = info.nextActionTimes.filter((time) => time.getUTCFullYear() < FAR_YEAR);
  return { ...schedule, spec: { ...spec, calendars }, info: { ...info, nextActionTimes } };
}

function refuseSpec(error: unknown): never {
  // The client's way to report a spec that the server refused.
  if (!(error instanceof TypeError)) throw error;
  if (!/time zone/.test(error.message))
    throw flagError('--cron', `is not a cron expression (${messageOf(error)}). ${CRON_ADVICE}`);
  const flag = '--schedule-time-zone';
  throw new UsageError(`Temporal does not know that ${flag}. Spell it as in Asia/Shanghai.`, flag);
}

/** Undefined for times that only Temporal's own tools can state. `typed` is the `trigger` that `--create` saved. */
export function triggerOf(spec: ScheduleSpecDescription, typed?: string): Trigger | undefined {
  const { calendars = [], intervals = [], skip = [] } = spec;
  const zone = spec.timezone || undefined;
  const [[calendar], [interval]] = [calendars, intervals];
  if (spec.startAt || spec.endAt || spec.jitter) return undefined;
  if (!calendar && !interval) return {};
  if (interval) {
    const isPlain = !calendar && intervals.length === 1 && skip.length === 0 && !interval.offset;
    const every = isPlain && spellDuration(interval.every / 1000);
    return every ? { every, zone } : undefined;
  }
  const words = [calendar?.comment, typed].find((text) => text?.startsWith('cron '))?.slice('cron '.length);
  const cron = words ?? (calendar && calendars.length === 1 && skip.length === 0 ? spellCron(calendar) : undefined);
  return cron ? { cron, zone } : undefined;
}

function spellCron({
  second,
  minute,
  hour,
  dayOfMonth,
  month,
  year,
  dayOfWeek,
}: CalendarSpecDescription): string | undefined {
  const day = spellField(dayOfMonth, 1, 31);
  const weekday = spellField(dayOfWeek, 0, 6, DAYS_OF_WEEK);
  // Temporal needs both to match, and cron only one.
  const hasBothDays = !day.startsWith('*') && !weekday.startsWith('*');
  const fields = [spellField(minute, 0, 59), spellField(hour, 0, 23), day, spellField(month, 1, 12, MONTHS), weekday];
  const isCron = spellField(second, 0, 59) === '0' && year.length === 0 && !hasBothDays && !fields.includes('');
  return isCron ? fields.join(' ') : undefined;
}

/** `names` are the ranges' words for `first` and onwards, where they use words. */
function spellField<Unit>(
  ranges: { start: Unit; end: Unit; step: number }[],
  first: number,
  last: number,
  names?: readonly Unit[],
): string {
  const number = (unit: Unit): number => (names ? names.indexOf(unit) + first : Number(unit));
  const spelt = ranges.map(({ start, end, step }) => {
    const [from, to] = [number(start), number(end)];
    if (to <= from) return String(from);
    return `${from === first && to === last ? '*' : `${from}-${to}`}${step > 1 ? `/${step}` : ''}`;
  });
  return spelt.join(',');
}
