import { DAY_SECONDS, nanosOf, secondsOf } from '../../bytes/calendar';
import { OutputBuffer } from '../../bytes/output-buffer';
import { writeInteger } from '../../bytes/spelling/exact';
import { instantOf } from '../../bytes/zone-clock';
import { type Column, PADDING_PATTERNS } from '../../job/columns';
import { type Clock, type DateTime, type RowSink, type Time, ValueError } from '../../job/row-sink';

export const NULL_KEY =
  'the merge key is NULL, so the row cannot be matched. Give it a value, or merge by another key.';
export const AMBIGUOUS_KEY =
  'the merge key is in an hour that the clocks repeat, and some of the files cannot tell its two instants apart. Import the older rows again.';

/**
 * Takes a row's key columns, and then its check column if there is one. Equal values give equal bytes however a file
 * spells them, and later times give higher ones.
 */
export class KeySink implements RowSink {
  readonly key = new OutputBuffer();
  readonly rank = new OutputBuffer();
  /** Stands for the `-04:00` of `01:30:00-04:00`. It stays out of `key`, so that an old row's bare `01:30:00` is noticed. */
  offsets = 0;

  constructor(
    private readonly keyColumns: Column[],
    private readonly otherNull?: Buffer,
    private readonly matchesNull = false,
  ) {}

  clear(): void {
    this.key.length = 0;
    this.rank.length = 0;
    this.offsets = 0;
  }

  null(column: number): void {
    if (column >= this.keyColumns.length) return;
    if (!this.matchesNull) throw new ValueError(column, NULL_KEY);
    this.#word(column, 0xffffffff);
  }

  integer(column: number, value: number | bigint): void {
    writeInteger(this.#out(column), value);
    this.#out(column).byte(0);
  }

  decimal(column: number, bytes: Buffer, start: number, end: number): void {
    const digits = bytes.toString('latin1', start, end);
    const kind = this.keyColumns[column]?.kind;
    if (kind === 'float' || kind === 'double') this[kind](column, Number(digits));
    else this.#out(column).ascii(`${plainDecimal(digits)}\0`);
  }

  float(column: number, value: number): void {
    this.double(column, Math.fround(value));
  }

  double(column: number, value: number): void {
    this.#out(column).ascii(`${value}\0`);
  }

  dateTime(column: number, value: DateTime): void {
    const isKey = column < this.keyColumns.length;
    if (isKey && value.offset !== undefined && !value.isSpelt) {
      this.key.ascii(`@${instantOf(value)}.${value.microsecond}\0`);
      return;
    }
    if (isKey && value.isAmbiguous) {
      if (value.offset === undefined) throw new ValueError(column, AMBIGUOUS_KEY);
      this.offsets = Math.imul(this.offsets, 31) + value.offset + DAY_SECONDS;
    }
    this.#word(column, (value.year * 100 + value.month) * 100 + value.day);
    // Of the two hours that read alike, the later has the lower offset.
    if (!isKey) this.#word(column, value.hour * 2 ** 20 + (value.isAmbiguous ? 2 ** 19 - (value.offset ?? 0) : 0));
    this.#clock(column, value);
  }

  time(column: number, value: Time): void {
    this.#out(column).byte(Number(value.negative));
    this.#clock(column, value);
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    const padding = this.keyColumns[column]?.padding;
    if (this.otherNull?.compare(bytes, start, end) === 0) this.null(column);
    else if (column >= this.keyColumns.length) this.rank.ascii(inUtc(bytes.toString('latin1', start, end)));
    else if (padding) {
      const bare = bytes.toString('latin1', start, end).replace(PADDING_PATTERNS[padding], '$1');
      this.binary(column, bytes, start, start + bare.length);
    } else this.binary(column, bytes, start, end);
  }

  /** The length tells (`ab`, `c`) from (`a`, `bc`). */
  binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.#out(column).copy(bytes, start, end);
    this.#word(column, end - start);
  }

  endRow(): void {}

  #clock(column: number, clock: Clock): void {
    this.#word(column, secondsOf(clock));
    this.#word(column, nanosOf(clock));
  }

  #word(column: number, value: number): void {
    const out = this.#out(column);
    out.length = out.reserve(4).writeUInt32BE(value, out.length);
  }

  #out(column: number): OutputBuffer {
    return column < this.keyColumns.length ? this.key : this.rank;
  }
}

/** A time as PostgreSQL prints it, such as `2024-11-03 01:40:00.5-04`, would sort by its wall clock. */
function inUtc(printed: string): string {
  const [, wallClock, fraction = '', hours, minutes = ':00'] =
    /^(.{19})(\.\d+)?([+-]\d\d)(:\d\d)?$/.exec(printed) ?? [];
  const instant = wallClock && new Date(`${wallClock.replace(' ', 'T')}${hours}${minutes}`).toJSON();
  return instant ? instant.slice(0, 19).replace('T', ' ') + fraction : printed;
}

function plainDecimal(digits: string): string {
  const [whole = '', fraction = ''] = digits.replace(/^[-+]/, '').split('.');
  const magnitude = `${whole.replace(/^0+/, '')}.${fraction.replace(/0+$/, '')}`;
  return digits.startsWith('-') && magnitude !== '.' ? `-${magnitude}` : magnitude;
}
