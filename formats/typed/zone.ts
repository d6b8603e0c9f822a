import { DAY_SECONDS } from '../../bytes/calendar';
import { DecantError } from '../../job/errors';

const FIXED = /^(?:GMT|UTC|Z)?(?:([+-])(\d\d?)(?::?(\d\d))?(?::(\d\d))?)?$/;
const YEAR_1900 = -2_208_988_800;
const RECENT_WINTER_AND_SUMMER = [1_704_067_200, 1_719_792_000];
const CACHED_DAYS = 100_000;

export const EPOCH_ZONE_ADVICE =
  'Give the zone as `format.epochZone`: UTC or Asia/Shanghai, say. For the files of Sqoop, Spark or Hive it is that ' +
  'of the JVM that wrote them.';

/** Converts between instants and a zone's wall clock, both as seconds since 1970. */
export class Zone {
  /** In seconds, if it never changes. */
  readonly fixedOffset: number | undefined;
  readonly #format: Intl.DateTimeFormat | undefined;
  readonly #dayStarts = new Map<number, number>();

  constructor(readonly name = 'UTC') {
    this.fixedOffset = fixedOffsetOf(name);
    if (this.fixedOffset !== undefined) return;
    try {
      this.#format = new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset' });
    } catch {
      const message = `${name} is not a time zone. Give \`format.epochZone\` one such as Asia/Shanghai or +08:00.`;
      throw new DecantError('InvalidJob', message, 'format.epochZone');
    }
  }

  /** `oldJava` follows Java's first date classes, which know no history before 1900. */
  toWall(instant: number, oldJava: boolean): number {
    return instant + this.#offset(instant, oldJava);
  }

  /** The later of two, as in Java, or NaN for a time that the clocks skipped. */
  toInstant(wall: number, oldJava: boolean): number {
    if (this.fixedOffset !== undefined) return wall - this.fixedOffset;
    const later = wall - this.#offset(wall + DAY_SECONDS, oldJava);
    if (this.toWall(later, oldJava) === wall) return later;
    const earlier = wall - this.#offset(wall - DAY_SECONDS, oldJava);
    return this.toWall(earlier, oldJava) === wall ? earlier : Number.NaN;
  }

  #offset(instant: number, oldJava: boolean): number {
    if (this.fixedOffset !== undefined) return this.fixedOffset;
    if (oldJava && instant < YEAR_1900) {
      return Math.min(...RECENT_WINTER_AND_SUMMER.map((each) => this.#offset(each, false)));
    }
    const day = Math.floor(instant / DAY_SECONDS);
    const atStart = this.#atStartOf(day);
    return atStart === this.#atStartOf(day + 1) ? atStart : this.#lookUp(instant);
  }

  #atStartOf(day: number): number {
    if (this.#dayStarts.size > CACHED_DAYS) this.#dayStarts.clear();
    const offset = this.#dayStarts.get(day) ?? this.#lookUp(day * DAY_SECONDS);
    this.#dayStarts.set(day, offset);
    return offset;
  }

  #lookUp(instant: number): number {
    const text = (this.#format as Intl.DateTimeFormat).format(instant * 1000);
    return fixedOffsetOf(text.slice(text.indexOf('GMT'))) as number;
  }
}

/** The seconds by which a zone such as `UTC` or `+08:00` is ahead of UTC. Undefined for one that is named by a place. */
export function fixedOffsetOf(text = 'UTC'): number | undefined {
  const match = FIXED.exec(text);
  if (!match) return undefined;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = match;
  return (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}
