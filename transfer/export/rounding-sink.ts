import { nanosOf } from '../../bytes/calendar';
import { fitsScale } from '../../databases/shared/floating';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';
import { spellUnits } from '../../formats/typed/decimals';
import type { TargetColumn, TargetTable } from '../../job/export-steps';
import { type Altered, countAltered } from '../../job/result';
import { type Clock, type DateTime, type RowSink, type Time, ValueError } from '../../job/row-sink';

const NUMBER = /^([+-]?)(\d*)\.?(\d*)(?:e([+-]?\d+))?$/i;

/** Rounds in front of `sink` if the job asks for it. Servers differ: some cut what others round. */
export function withRounding(sink: RowSink, { round, columns }: TargetTable, altered: Altered = {}): RowSink {
  return round ? new RoundingSink(sink, columns, altered) : sink;
}

class RoundingSink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly columns: TargetColumn[],
    private readonly altered: Altered,
  ) {
    super(next);
  }

  override decimal(index: number, bytes: Buffer, start: number, end: number): void {
    const rounded = this.#roundNumber(index, bytes.toString('latin1', start, end));
    if (rounded) this.next.decimal(index, Buffer.from(rounded), 0, rounded.length);
    else this.next.decimal(index, bytes, start, end);
  }

  override float(index: number, value: number): void {
    this.double(index, value);
  }

  override double(index: number, value: number): void {
    this.next.double(index, Number(this.#roundNumber(index, String(value)) ?? value));
  }

  override dateTime(index: number, value: DateTime): void {
    const rounded = { ...value, ...this.#roundClock(index, value) };
    this.next.dateTime(index, rounded.hour === 24 ? nextMidnight(index, rounded) : rounded);
  }

  override time(index: number, value: Time): void {
    const clock = this.#roundClock(index, value) ?? value;
    const isZero = !(clock.hour || clock.minute || clock.second || clock.microsecond);
    this.next.time(index, { ...clock, negative: value.negative && !isZero });
  }

  /** Undefined if the number fits as it is. */
  #roundNumber(index: number, text: string): string | undefined {
    const column = this.columns[index] as TargetColumn;
    const { kind, scale, generated } = column;
    if (scale === undefined || generated || (kind !== 'decimal' && fitsScale(column, Number(text)))) return undefined;
    const [, sign, whole = '', fraction = '', exponent = '0'] = NUMBER.exec(text) ?? [];
    const digits = whole + fraction;
    const cut = whole.length + Number(exponent) + scale;
    const kept = digits.slice(0, Math.max(0, cut));
    if (!/[1-9]/.test(digits.slice(kept.length))) return undefined;
    this.#count(index);
    const units = BigInt(kept) + (Number(digits[cut]) >= 5 ? 1n : 0n);
    return spellUnits(sign === '-' ? -units : units, scale);
  }

  /** Undefined if the clock fits as it is. */
  #roundClock(index: number, clock: Clock): Clock | undefined {
    const { hour, minute, second } = clock;
    const nanos = nanosOf(clock);
    const { scale, generated } = this.columns[index] as TargetColumn;
    const tick = 10 ** (9 - (scale ?? 6));
    if (generated || nanos % tick === 0) return undefined;
    this.#count(index);
    const fraction = Math.round(nanos / tick) * tick;
    const seconds = hour * 3600 + minute * 60 + second + Math.floor(fraction / 1e9);
    return {
      hour: Math.floor(seconds / 3600),
      minute: Math.floor(seconds / 60) % 60,
      second: seconds % 60,
      microsecond: (fraction % 1e9) / 1000,
    };
  }

  #count(index: number): void {
    countAltered(this.altered, 'rounded', this.columns[index]?.name);
  }
}

function nextMidnight(index: number, value: DateTime): DateTime {
  const date = new Date(0);
  date.setUTCFullYear(value.year, value.month - 1, value.day);
  if (date.getUTCMonth() !== value.month - 1 || date.getUTCDate() !== value.day) {
    throw new ValueError(index, 'The time rounds up to the next day, and its date is not on the calendar.');
  }
  date.setUTCDate(value.day + 1);
  return { ...value, year: date.getUTCFullYear(), month: date.getUTCMonth() + 1, day: date.getUTCDate(), hour: 0 };
}
