import type { ZoneRules } from '../job/columns';
import type { DateTime } from '../job/row-sink';
import { DAY_SECONDS, secondsOf, setClock, setDate, toEpochDay } from './calendar';

export const UTC: ZoneRules = { changes: [], offsets: [0] };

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
  const clock = { hour: 0, minute: 0, second: 0, microsecond: 0 };
  return { year: 0, month: 0, day: 0, ...clock, offset: undefined, isAmbiguous: false };
}

/** Converts between instants and the wall clock of a zone that is known by its rules. */
export class ZoneClock {
  readonly #offsets: Int32Array;
  /** For each period of one offset: the instant at which it starts, and the wall clocks that it starts and ends at. */
  readonly #starts: Float64Array;
  readonly #wallStarts: Float64Array;
  readonly #wallEnds: Float64Array;

  constructor({ changes, offsets }: ZoneRules) {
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
    const wall = wallOf(value);
    const period = lastUpTo(this.#wallStarts, wall);
    let offset = this.#offsets[period] as number;
    value.isAmbiguous = this.#isRepeated(wall, period);
    if (value.isAmbiguous) {
      const earlier = this.#offsets[period - 1] as number;
      if (hint < wall - (earlier + offset) / 2) offset = earlier;
    }
    value.offset = offset;
    return !(wall >= (this.#wallEnds[period] as number));
  }

  /** Sets a value to what the clocks show at an instant. */
  show(instant: number, microsecond: number, into: DateTime): DateTime {
    const offset = this.#offsets[lastUpTo(this.#starts, instant)] as number;
    const wall = instant + offset;
    const day = Math.floor(wall / DAY_SECONDS);
    setDate(into, day, false);
    setClock(into, wall - day * DAY_SECONDS, microsecond);
    into.offset = offset;
    into.isAmbiguous = this.#isRepeated(wall, lastUpTo(this.#wallStarts, wall));
    return into;
  }

  #isRepeated(wall: number, period: number): boolean {
    return period > 0 && wall < (this.#wallEnds[period - 1] as number);
  }
}

export const UTC_CLOCK = new ZoneClock(UTC);

function lastUpTo(ascending: Float64Array, value: number): number {
  let low = 0;
  for (let high = ascending.length; high - low > 1; ) {
    const middle = (low + high) >> 1;
    if ((ascending[middle] as number) <= value) low = middle;
    else high = middle;
  }
  return low;
}
