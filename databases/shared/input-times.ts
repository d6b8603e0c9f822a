import { spellOffset } from '../../bytes/spelling/temporal';
import { blankTimestamp, instantOf, UTC_CLOCK, ZoneClock } from '../../bytes/zone-clock';
import { MisreadValue } from '../../formats/bad-records';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';
import type { TargetTable } from '../../job/export-steps';
import { type Altered, countAltered } from '../../job/result';
import { type DateTime, type RowSink, ValueError } from '../../job/row-sink';

const FIELD = 'destination.timeZone';
const OTHER_OFFSET = "The value's offset is not that of the zone in which the files' times are read";

/** Turns the input's times into the wall clocks that the loading session reads as the same values. */
export class TimeConverter {
  readonly #value = blankTimestamp();
  readonly #input: ZoneClock | undefined;
  /** Of the session that applies the rows. */
  readonly #session: ZoneClock | undefined;
  /** Whether a time with no offset can be sent as it is, with no look at it. */
  readonly passesClocks: boolean;
  /** Whether an instant that is not spelt becomes its clock in UTC, and is never refused. */
  readonly givesUtc: boolean;

  constructor(
    private readonly target: TargetTable,
    private readonly inUtc: boolean,
    private readonly altered: Altered,
  ) {
    const { input, session = input } = target.zones ?? {};
    this.#input = input && new ZoneClock(input);
    this.#session = session && new ZoneClock(session);
    const isReadAlike = session === input || (inUtc && !target.parameters);
    this.passesClocks = !input || (isReadAlike && input.offsets.every((offset) => offset === 0));
    this.givesUtc = input !== undefined && (this.passesClocks || (inUtc && !target.parameters));
  }

  convert(index: number, value: DateTime): DateTime {
    const isSpeltInstant = value.offset !== undefined && value.isSpelt;
    if (isSpeltInstant) this.#checkOffset(index, value);
    if (this.target.columns[index]?.kind === 'timestamp') return this.#toTimestamp(index, value);
    if (isSpeltInstant) return this.#toClock(index, value);
    if (value.isAmbiguous) this.#noteAmbiguous(index);
    return value;
  }

  #checkOffset(index: number, value: DateTime): void {
    const instant = instantOf(value);
    if (Number.isNaN(instant))
      throw new ValueError(index, 'The value has an offset, and is on no day of the calendar.');
    // With the other times read in another zone, this one could land on one of theirs.
    if (value.showsZone && this.#input?.show(instant, 0, this.#value).offset !== value.offset) {
      const advice = `Give their zone as \`${FIELD}\`, or import them again in the zone +00:00.`;
      throw new MisreadValue(index, `${OTHER_OFFSET}. ${advice}`, FIELD);
    }
  }

  /** A DATETIME has no zone, so its clock moves only to one that the job chose. */
  #toClock(index: number, value: DateTime): DateTime {
    const instant = instantOf(value);
    const shown = this.#input?.show(instant, value.microsecond, this.#value);
    if (shown === undefined || (shown.offset !== value.offset && !this.target.zoneIsChosen)) {
      const advice = `Give \`${FIELD}: ${spellOffset(value.offset ?? 0)}\` to store its clock as it is, or another zone to store the clock of that.`;
      throw new ValueError(index, `${OTHER_OFFSET}, and a DATETIME keeps none. ${advice}`, FIELD);
    }
    const hasRules = this.target.zones?.input.changes.length === 0 || (instant >= 0 && instant < 2 ** 31);
    if (shown.offset !== value.offset && !hasRules) {
      const message = `The server knows its zones only from 1970 to 2038. Give \`${FIELD}\` as an offset, such as +08:00.`;
      throw new ValueError(index, message, FIELD);
    }
    if (shown.isAmbiguous) this.#noteAmbiguous(index);
    return shown;
  }

  #toTimestamp(index: number, value: DateTime): DateTime {
    const isClock = value.offset === undefined;
    if (isClock && this.passesClocks) return value;
    let instant = instantOf(value);
    // The server judges a zero date.
    if (Number.isNaN(instant) || !this.#input || !this.#session) return value;

    let isGuess = false;
    if (isClock) {
      const placed = UTC_CLOCK.show(instant, 0, this.#value);
      if (!this.#input.place(placed)) {
        const message = `The value is a time that the clocks skipped. Correct it, or give the files' zone as \`${FIELD}\`.`;
        throw new ValueError(index, message, FIELD);
      }
      instant -= placed.offset as number;
      isGuess = placed.isAmbiguous === true;
      if (isGuess) this.#noteAmbiguous(index);
    }
    // A procedure gets a wall clock, however its arguments were staged.
    if (!this.inUtc || this.target.parameters) {
      const shown = this.#session.show(instant, value.microsecond, this.#value);
      if (shown.isAmbiguous && !isGuess) throw repeatedHour(index, this.target);
      if (!this.inUtc) return shown;
    }
    return UTC_CLOCK.show(instant, value.microsecond, this.#value);
  }

  /** Counts a time in an hour that the clocks repeat, or refuses it in a key. */
  #noteAmbiguous(index: number): void {
    const { match, columns } = this.target;
    if (match?.columns.includes(columns[index]?.name as string)) {
      throw new ValueError(
        index,
        'The value is in an hour that the clocks repeat, so as a key it could stand for two rows. Import the files ' +
          'again in the zone +00:00, or give a TIMESTAMP column the time with its offset, as in 02:30:00+01:00.',
      );
    }
    countAltered(this.altered, 'ambiguousTimes', columns[index]?.name);
  }
}

/** Gives each instant in UTC. A procedure takes one as a table does. */
export function timesInUtc(target: TargetTable, altered: Altered): TimeConverter {
  return new TimeConverter({ ...target, parameters: undefined }, true, altered);
}

/** Converts times as a load did. */
export class ConvertingSink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly times: TimeConverter,
  ) {
    super(next);
  }

  override dateTime(column: number, value: DateTime): void {
    this.next.dateTime(column, this.times.convert(column, value));
  }
}

function repeatedHour(index: number, { parameters }: TargetTable): ValueError {
  const account = parameters ? '' : ', or export with an account that may create tables';
  const message = `The value is in an hour that the server repeats, and the session cannot say which of the two it means. Give the import and this export the zone +00:00 (\`${FIELD}\`)${account}.`;
  return new ValueError(index, message, FIELD);
}
