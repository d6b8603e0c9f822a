import { DAY_SECONDS, secondsOf, toEpochDay } from '../../bytes/calendar';
import type { StoredType } from '../../job/layout';
import type { Altered } from '../../job/result';
import { type DateTime, type Time, ValueError } from '../../job/row-sink';
import type { CastPolicy } from '../rules/cast-sink';
import type { ValueWriter } from './value-type';
import type { Zone } from './zone';

export const PER_SECOND = { seconds: 1, millis: 1e3, micros: 1e6, nanos: 1e9 };

/** Turns dates and times into the counts that their stored types hold. */
export class TimeWriter {
  constructor(
    private readonly out: ValueWriter,
    private readonly zone: Zone,
    private readonly policy: CastPolicy,
    private readonly altered: Altered,
  ) {}

  dateTime(column: number, value: DateTime, stored: StoredType): void {
    const julian = stored.type === 'integer' || (stored as { julian?: boolean }).julian === true;
    const day = toEpochDay(value, julian);
    if (Number.isNaN(day)) throw notADate(column, value);
    const clock = secondsOf(value);
    const wall = day * DAY_SECONDS + clock;

    if (stored.type === 'timestamp') {
      let seconds = wall;
      if (stored.fromSource) seconds -= value.offset ?? 0;
      else if (stored.instant) seconds = this.#instant(column, wall, julian);
      if (stored.unit === 'int96') this.#int96(column, seconds, value.microsecond);
      else this.#count(column, seconds, value.microsecond, PER_SECOND[stored.unit]);
    } else if (stored.type === 'date') {
      if (clock + value.microsecond > 0) this.policy.lost(column);
      this.out.int32(column, day);
    } else this.#javaMillis(column, wall, value.microsecond);
  }

  time(column: number, value: Time, stored: StoredType): void {
    const seconds = secondsOf(value);
    if (stored.type !== 'time') {
      const sign = value.negative ? -1 : 1;
      this.#javaMillis(column, sign * seconds, sign * value.microsecond);
    } else if (value.negative || seconds >= DAY_SECONDS) throw this.policy.refusal(column, 'is not a time of day');
    else if (stored.unit !== 'millis') this.#count(column, seconds, value.microsecond, PER_SECOND[stored.unit]);
    else if (value.microsecond % 1000 !== 0) this.policy.lost(column);
    else this.out.int32(column, seconds * 1000 + value.microsecond / 1000);
  }

  #javaMillis(column: number, wall: number, microsecond: number): void {
    if (microsecond % 1000 !== 0) this.altered.microseconds = (this.altered.microseconds ?? 0) + 1;
    this.out.int64(column, this.#instant(column, wall, true) * 1000 + Math.trunc(microsecond / 1000));
  }

  #count(column: number, seconds: number, microsecond: number, perSecond: number): void {
    const fraction = (microsecond * perSecond) / 1e6;
    if (!Number.isInteger(fraction)) this.policy.lost(column);
    const whole = seconds * perSecond;
    if (Math.abs(whole) + fraction <= Number.MAX_SAFE_INTEGER) {
      this.out.int64(column, whole + fraction);
      return;
    }
    const count = BigInt(seconds) * BigInt(perSecond) + BigInt(fraction);
    if (BigInt.asIntN(64, count) !== count) throw this.policy.refusal(column, 'is out of range');
    this.out.int64(column, count);
  }

  #int96(column: number, seconds: number, microsecond: number): void {
    const day = Math.floor(seconds / DAY_SECONDS);
    this.out.int96(column, day, (seconds - day * DAY_SECONDS) * 1e9 + microsecond * 1000);
  }

  #instant(column: number, wall: number, oldJava: boolean): number {
    const instant = this.zone.toInstant(wall, oldJava);
    if (Number.isNaN(instant))
      throw this.policy.refusal(column, `is a time that the clocks of ${this.zone.name} skipped`);
    return instant;
  }
}

function notADate(column: number, { year, month, day }: DateTime): ValueError {
  const date = [year, month, day].map((part, index) => String(part).padStart(index === 0 ? 4 : 2, '0')).join('-');
  const message = `${date} is not a day of the calendar. Correct it, or write the column as text with \`columnTypes\`.`;
  return new ValueError(column, message, 'columnTypes');
}
