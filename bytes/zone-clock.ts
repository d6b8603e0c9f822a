import type { ZoneRules } from '../job/columns';
import type { DateTime } from '../job/row-sink';
import { DAY_SECONDS, secondsOf, setClock, setDate, toEpochDay } from './calendar';

export const UTC: ZoneRules = { changes: [], offsets: [0] };

/** The 28 years up to this one have every calendar that a year can have, and come after any zone's one-off changes. */
export const LAST_LISTED_YEAR = 2128;
const FIRST_UNLISTED_SECOND = startOfYear(LAST_LISTED_YEAR + 1);

/** The seconds in which to look for a zone's changes. None has changed its clocks and changed them back within a step. */
export const ZONE_SEARCH = { first: startOfYear(1840), last: FIRST_UNLISTED_SECOND, step: 2 ** 18 } as const;

/** Whether the clocks ever go back, so that two instants read alike. */
export function repeatsTimes({ offsets }: ZoneRules): boolean {
  return offsets.some((offset, period) => offset < (offsets[period - 1] ?? offset));
}

/** Seconds since 1970, taking a value with no offset for UTC. NaN for a date that the calendar lacks. */
export function instantOf(value: DateTime): number {
  return wallOf(value) - (value.offset ?? 0);
}

function wallOf(value: DateTime): number {
  return toEpochDay(value, false) * DAY_SECONDS + secondsOf(value);
}

export function blankTimestamp(): DateTime {
  return {
    year: 0,
    month: 0,
    day: 0,
    hour: 0,
    minute: 0,
    second: 0,
    microsecond: 0,
    offset: undefined,
    isAmbiguous: false,
  };
}

/** Converts between instants and the wall clock of a zone that is known by its rules. */
export class ZoneClock {
  readonly #offsets: Int32Array;
  /** For each period of one offset: the instant at which it starts, and the wall clocks that it starts and ends at. */
  readonly #starts: Float64Array;
  readonly #wallStarts: Float64Array;
  readonly #wallEnds: Float64Array;
  readonly #listedUntil: number;

  constructor({ changes, offsets, recurs }: ZoneRules) {
    this.#listedUntil = recurs && changes.length > 0 ? FIRST_UNLISTED_SECOND : Number.POSITIVE_INFINITY;
    this.#offsets = Int32Array.from(offsets);
    this.#starts = Float64Array.of(Number.NEGATIVE_INFINITY, ...changes);
    this.#wallStarts = this.#starts.map((start, period) => start + (offsets[period] as number));
    this.#wallEnds = Float64Array.from(offsets, (offset, period) => (changes[period] ?? Infinity) + offset);
  }

  /**
   * Gives a wall clock its offset. Of two instants that read alike, it takes the nearer to `hint`, or else the later.
   * False for a time that the clocks skipped.
   */
  place(value: DateTime, hint = Number.POSITIVE_INFINITY): boolean {
    const given = wallOf(value);
    const shift = this.#shiftOf(given);
    const wall = given - shift;
    const period = lastUpTo(this.#wallStarts, wall);
    let offset = this.#offsets[period] as number;
    value.isAmbiguous = this.#isRepeated(wall, period);
    if (value.isAmbiguous) {
      const earlier = this.#offsets[period - 1] as number;
      if (hint - shift < wall - (earlier + offset) / 2) offset = earlier;
    }
    value.offset = offset;
    return !(wall >= (this.#wallEnds[period] as number));
  }

  /** Sets a value to what the clocks show at an instant. */
  show(instant: number, microsecond: number, into: DateTime): DateTime {
    const shift = this.#shiftOf(instant);
    const offset = this.#offsets[lastUpTo(this.#starts, instant - shift)] as number;
    const wall = instant + offset;
    const day = Math.floor(wall / DAY_SECONDS) | 0;
    setDate(into, day, false);
    setClock(into, wall - day * DAY_SECONDS, microsecond);
    into.offset = offset;
    into.isAmbiguous = this.#isRepeated(wall - shift, lastUpTo(this.#wallStarts, wall - shift));
    return into;
  }

  /** For each period, the wall clocks that it alone shows, and its offset. They end before the years that are not listed. */
  plainPeriods(): [from: number, until: number, offset: number][] {
    return Array.from(this.#offsets, (offset, period) => [
      Math.max(this.#wallStarts[period] as number, this.#wallEnds[period - 1] ?? -Infinity),
      Math.min(this.#wallEnds[period] as number, this.#wallStarts[period + 1] ?? this.#listedUntil - DAY_SECONDS),
      offset,
    ]);
  }

  /** How far back the same moment lies in a listed year that has the same calendar, and so the same changes. */
  #shiftOf(seconds: number): number {
    return seconds >= this.#listedUntil ? shiftToListedYear(new Date(seconds * 1000).getUTCFullYear()) : 0;
  }

  #isRepeated(wall: number, period: number): boolean {
    return period > 0 && wall < (this.#wallEnds[period - 1] as number);
  }
}

export const UTC_CLOCK = new ZoneClock(UTC);

function shiftToListedYear(year: number): number {
  for (let listed = LAST_LISTED_YEAR; ; listed--) {
    const shift = startOfYear(year) - startOfYear(listed);
    if (shift % (7 * DAY_SECONDS) === 0 && shift === startOfYear(year + 1) - startOfYear(listed + 1)) return shift;
  }
}

function startOfYear(year: number): number {
  return Date.UTC(year, 0) / 1000;
}

function lastUpTo(ascending: Float64Array, value: number): number {
  let low = 0;
  for (let high = ascending.length; high - low > 1; ) {
    const middle = (low + high) >> 1;
    if ((ascending[middle] as number) <= value) low = middle;
    else high = middle;
  }
  return low;
}
