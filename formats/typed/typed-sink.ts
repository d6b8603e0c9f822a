import { DAY_SECONDS, nanosOf, PER_SECOND, secondsOf, toEpochDay } from '../../bytes/calendar';
import { OutputBuffer } from '../../bytes/output-buffer';
import { writeDecimal, writeInteger } from '../../bytes/spelling/exact';
import { spellDate, spellOffset, writeDateTime } from '../../bytes/spelling/temporal';
import { type Column, type ColumnKind, DATED_KINDS, WHOLE_KINDS } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { Cast } from '../../job/import-job';
import type { Layout, StoredType } from '../../job/layout';
import { type Altered, countAltered } from '../../job/result';
import { type DateTime, type RowSink, type Time, ValueError } from '../../job/row-sink';
import { canCast } from '../rules/cast-plan';
import { type CastPolicy, CastSink, refuseLosses } from '../rules/cast-sink';
import { describeType, isJavaMillis } from './choose-layout';
import { toUnits } from './decimals';
import { keepsInstants } from './typed-file';
import type { FieldEncoder, ValueWriter } from './value-type';
import { Zone } from './zone';

/** The kinds that each stored type takes as they come, and the cast that any other needs first. */
export const ACCEPTED: Record<StoredType['type'], { kinds: readonly ColumnKind[]; cast?: Cast }> = {
  boolean: { kinds: WHOLE_KINDS, cast: 'boolean' },
  integer: { kinds: WHOLE_KINDS, cast: 'int64' },
  decimal: { kinds: [...WHOLE_KINDS, 'decimal'], cast: 'decimal' },
  float: { kinds: ['float'], cast: 'float' },
  double: { kinds: ['double'], cast: 'double' },
  date: { kinds: DATED_KINDS, cast: 'date' },
  timestamp: { kinds: DATED_KINDS, cast: 'datetime' },
  time: { kinds: ['time'], cast: 'time' },
  string: { kinds: [...WHOLE_KINDS, 'text', 'decimal'], cast: 'text' },
  binary: { kinds: ['text', 'binary'] },
};

/** Feeds a typed file. A value that its stored type cannot hold exactly is refused, with advice on where to go `instead`. */
export function createTypedSink(
  out: ValueWriter,
  columns: Column[],
  layout: Layout,
  altered: Altered,
  instead = 'a new directory',
): RowSink {
  const types = layout.fields.map(({ stored }) => stored);
  const casts = columns.map((column, index) => castFor(column, types[index] as StoredType));
  const policy = refuseLosses((index) => {
    const { kind } = columns[index] as Column;
    const stored = types[index] as StoredType;
    const remedy = kind === 'boolean' ? 'add tinyInt1isBit=false to the JDBC URL' : 'give the column a wider type';
    return `It is stored as ${describeType(stored)}. Correct the value, or ${remedy} and import into ${instead}.`;
  });
  const sink = new TypedSink(out, types, policy, new Zone(layout.zone), altered, columns);
  return casts.some((cast) => cast !== undefined) ? new CastSink(sink, columns, casts, policy) : sink;
}

function castFor(column: Column, stored: StoredType): Cast | undefined {
  const { kinds, cast } = ACCEPTED[stored.type];
  if (
    kinds.includes(column.kind) ||
    isJavaMillis(stored, column) ||
    (stored.type === 'string' && keepsInstants(stored, column))
  )
    return undefined;
  if (cast !== undefined && canCast(column.kind, cast)) return cast;
  throw new DecantError(
    'InvalidJob',
    `The destination stores column ${column.name} as ${describeType(stored)}, which cannot hold ${column.sourceType} values. Import into a new directory, or change \`job.columnTypes\`.`,
  );
}

class TypedSink implements RowSink {
  readonly #spelt = new OutputBuffer();
  /** For an integer column, the first number that is too large. Otherwise zero. */
  readonly #limits: Float64Array;

  constructor(
    private readonly out: ValueWriter,
    private readonly types: StoredType[],
    private readonly policy: CastPolicy,
    private readonly zone: Zone,
    private readonly altered: Altered,
    private readonly columns: Column[],
  ) {
    this.#limits = Float64Array.from(types, (stored) => (stored.type === 'integer' ? 2 ** (stored.bits - 1) : 0));
  }

  null(column: number): void {
    this.#field(column).null();
  }

  integer(column: number, value: number | bigint): void {
    const limit = this.#limits[column] as number;
    if (limit === 0) this.#integerAsOther(column, value);
    else if (value >= limit || value < -limit) throw this.policy.refusal(column, `${value} is out of range`);
    else if (limit > 2 ** 31) this.#field(column).int64(value);
    else this.#field(column).int32(Number(value));
  }

  decimal(column: number, bytes: Buffer, start: number, end: number): void {
    const stored = this.types[column] as StoredType;
    if (stored.type === 'decimal') {
      const units = toUnits(bytes, start, end, stored.precision, stored.scale);
      if (units === undefined) throw this.policy.refusal(column, 'has too many digits');
      this.#field(column).decimal(units);
    } else {
      this.#spelt.clear();
      writeDecimal(this.#spelt, bytes, start, end);
      this.#field(column).bytes(this.#spelt.bytes, 0, this.#spelt.length);
    }
  }

  float(column: number, value: number): void {
    this.#field(column).float(value);
  }

  double(column: number, value: number): void {
    this.#field(column).double(value);
  }

  dateTime(column: number, value: DateTime): void {
    const stored = this.types[column] as StoredType;
    const julian = stored.type === 'integer' || (stored as { julian?: boolean }).julian === true;
    const day = toEpochDay(value, julian);
    if (Number.isNaN(day)) throw notADate(column, value);
    const clock = secondsOf(value);
    const wall = day * DAY_SECONDS + clock;

    if (stored.type === 'timestamp') {
      let seconds = wall;
      if (stored.fromSource) seconds -= value.offset ?? 0;
      else if (stored.instant) seconds = this.#instant(column, wall, julian);
      if (stored.unit === 'int96') this.#int96(column, seconds, nanosOf(value));
      else this.#count(column, seconds, value.microsecond, PER_SECOND[stored.unit]);
    } else if (stored.type === 'date') {
      if (clock + value.microsecond > 0) this.policy.lost(column);
      this.#field(column).int32(day);
    } else if (stored.type === 'string') this.#spellInstant(column, value);
    else this.#javaMillis(column, wall, value.microsecond);
  }

  time(column: number, value: Time): void {
    const stored = this.types[column] as StoredType;
    const seconds = secondsOf(value);
    if (stored.type !== 'time') {
      const sign = value.negative ? -1 : 1;
      this.#javaMillis(column, sign * seconds, sign * value.microsecond);
    } else if (value.negative || seconds >= DAY_SECONDS) throw this.policy.refusal(column, 'is not a time of day');
    else if (stored.unit !== 'millis') this.#count(column, seconds, value.microsecond, PER_SECOND[stored.unit]);
    else if (value.microsecond % 1000 !== 0) this.policy.lost(column);
    else this.#field(column).int32(seconds * 1000 + value.microsecond / 1000);
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    this.#field(column).bytes(bytes, start, end);
  }

  binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.#field(column).bytes(bytes, start, end);
  }

  endRow(): void {
    this.out.endRow();
  }

  #integerAsOther(column: number, value: number | bigint): void {
    const { type } = this.types[column] as StoredType;
    if (type === 'boolean') {
      if (value !== 0 && value !== 1) throw this.policy.refusal(column, `${value} is neither true (1) nor false (0)`);
      this.#field(column).boolean(value);
      return;
    }
    const spelt = this.#spelt;
    spelt.clear();
    writeInteger(spelt, value);
    if (type === 'decimal') this.decimal(column, spelt.bytes, 0, spelt.length);
    else this.#field(column).bytes(spelt.bytes, 0, spelt.length);
  }

  #field(column: number): FieldEncoder {
    return this.out.fields[column] as FieldEncoder;
  }

  #spellInstant(column: number, value: DateTime): void {
    const spelt = this.#spelt;
    spelt.clear();
    writeDateTime(spelt, value, 1);
    spelt.ascii(spellOffset(value.offset ?? 0));
    this.#field(column).bytes(spelt.bytes, 0, spelt.length);
  }

  #javaMillis(column: number, wall: number, microsecond: number): void {
    if (microsecond % 1000 !== 0) countAltered(this.altered, 'microseconds', this.columns[column]?.name);
    this.#field(column).int64(this.#instant(column, wall, true) * 1000 + Math.trunc(microsecond / 1000));
  }

  #count(column: number, seconds: number, microsecond: number, perSecond: number): void {
    const fraction = perSecond > 1e6 ? nanosOf({ microsecond }) : (microsecond * perSecond) / 1e6;
    if (!Number.isInteger(fraction)) this.policy.lost(column);
    const whole = seconds * perSecond;
    if (Math.abs(whole) + fraction <= Number.MAX_SAFE_INTEGER) {
      this.#field(column).int64(whole + fraction);
      return;
    }
    const count = BigInt(seconds) * BigInt(perSecond) + BigInt(fraction);
    if (BigInt.asIntN(64, count) !== count) throw this.policy.refusal(column, 'is out of range');
    this.#field(column).int64(count);
  }

  #int96(column: number, seconds: number, nanos: number): void {
    const day = Math.floor(seconds / DAY_SECONDS);
    this.#field(column).int96(day, (seconds - day * DAY_SECONDS) * 1e9 + nanos);
  }

  #instant(column: number, wall: number, oldJava: boolean): number {
    const instant = this.zone.toInstant(wall, oldJava);
    if (Number.isNaN(instant))
      throw this.policy.refusal(column, `is a time that the clocks of ${this.zone.name} skipped`);
    return instant;
  }
}

function notADate(column: number, value: DateTime): ValueError {
  const advice = 'Correct it, or write the column as text with `job.columnTypes`.';
  return new ValueError(column, `${spellDate(value)} is not a day of the calendar. ${advice}`, 'columnTypes');
}
