import { type CalendarSpec, DAYS_OF_WEEK, MONTHS, type ScheduleSpecDescription } from '@temporalio/client';
import { IANAZone } from 'luxon';

const MINUTE_MS = 60_000;
const WEEK_MS = 7 * 24 * 60 * MINUTE_MS;
/** How far clock changes are looked for. Backfills need the past ones. */
const YEARS = { past: 10, future: 30 };

/**
 * Temporal never fires at a time that the clocks jump over, and fires twice at one that they repeat, which would lose
 * or double a day's run. So on those days such a time moves to the hour beside it, unless that hour has runs of its own.
 */
export function aroundClockChanges(spec: ScheduleSpecDescription): { calendars: CalendarSpec[]; skip: CalendarSpec[] } {
  const moves = changingHours(spec.timezone || 'UTC').flatMap((wall) => {
    const hour = wall.getUTCHours();
    const beside = hour === 23 ? hour - 1 : hour + 1;
    const day = { year: wall.getUTCFullYear(), month: MONTHS[wall.getUTCMonth()], dayOfMonth: wall.getUTCDate() };
    const calendar = spec.calendars?.find(
      (each) =>
        covers(each.hour, hour) &&
        !covers(each.hour, beside) &&
        covers(each.dayOfMonth, day.dayOfMonth) &&
        covers(each.month, wall.getUTCMonth(), MONTHS) &&
        covers(each.dayOfWeek, wall.getUTCDay(), DAYS_OF_WEEK),
    );
    const from = calendar && { ...day, hour, minute: calendar.minute };
    return from ? [{ from, to: { ...from, hour: beside } }] : [];
  });
  return { calendars: moves.map(({ to }) => to), skip: moves.map(({ from }) => from) };
}

/** The start of each hour that the zone's clocks skip or repeat, as a wall clock in the Date's UTC fields. */
function changingHours(zoneName: string): Date[] {
  const zone = IANAZone.create(zoneName);
  const year = new Date().getUTCFullYear();
  const hours: Date[] = [];
  for (let week = Date.UTC(year - YEARS.past); week < Date.UTC(year + YEARS.future); week += WEEK_MS) {
    const [before, after] = [zone.offset(week), zone.offset(week + WEEK_MS)];
    if (Math.abs(after - before) !== 60) continue;
    let change = week;
    for (const minutes of [24 * 60, 60, 15]) {
      while (zone.offset(change + minutes * MINUTE_MS) === before) change += minutes * MINUTE_MS;
    }
    hours.push(new Date(change + (15 + Math.min(before, after)) * MINUTE_MS));
  }
  return hours;
}

/** `names` are the ranges' words for 0, 1 and so on, where they use words. */
function covers<Unit>(
  ranges: { start: Unit; end: Unit; step: number }[],
  value: number,
  names?: readonly Unit[],
): boolean {
  const number = (unit: Unit): number => (names ? names.indexOf(unit) : Number(unit));
  return ranges.some(({ start, end, step }) => {
    const [first, last] = [number(start), Math.max(number(start), number(end))];
    return value >= first && value <= last && (value - first) % (step || 1) === 0;
  });
}
