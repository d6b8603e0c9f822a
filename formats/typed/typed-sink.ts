import { OutputBuffer } from '../../bytes/output-buffer';
import { writeDecimal, writeInteger } from '../../bytes/spelling/exact';
import { type Column, type ColumnKind, DATED_KINDS, WHOLE_KINDS } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { Cast } from '../../job/import-job';
import type { Layout, StoredType } from '../../job/layout';
import type { Altered } from '../../job/result';
import type { DateTime, RowSink, Time } from '../../job/row-sink';
import { canCast } from '../rules/cast-plan';
import { type CastPolicy, CastSink, refuseLosses } from '../rules/cast-sink';
import { describeType, isJavaMillis } from './choose-layout';
import { toUnits } from './decimals';
import { TimeWriter } from './time-writer';
import type { ValueWriter } from './value-type';
import { Zone } from './zone';

/** The kinds that each stored type takes as they come, and the cast that any other needs first. */
const INTAKE: Record<StoredType['type'], { kinds: readonly ColumnKind[]; cast?: Cast }> = {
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

/** Feeds a typed file. A value that its stored type cannot hold exactly is refused. */
export function createTypedSink(out: ValueWriter, columns: Column[], layout: Layout, altered: Altered): RowSink {
  const types = layout.fields.map(({ stored }) => stored);
  const casts = columns.map((column, index) => castFor(column, types[index] as StoredType));
  const policy = refuseLosses((index) => {
    const { kind } = columns[index] as Column;
    const stored = types[index] as StoredType;
    const remedy = kind === 'boolean' ? 'add tinyInt1isBit=false to the JDBC URL' : 'give the column a wider type';
    return `It is stored as ${describeType(stored)}. Correct the value, or ${remedy} and import into a new directory.`;
  });
  const sink = new TypedSink(out, types, policy, new TimeWriter(out, new Zone(layout.zone), policy, altered));
  return casts.some((cast) => cast !== undefined) ? new CastSink(sink, columns, casts, policy) : sink;
}

function castFor(column: Column, stored: StoredType): Cast | undefined {
  const { kinds, cast } = INTAKE[stored.type];
  if (kinds.includes(column.kind) || isJavaMillis(stored, column)) return undefined;
  if (cast !== undefined && canCast(column.kind, cast)) return cast;
  throw new DecantError(
    'InvalidJob',
    `The destination stores column ${column.name} as ${describeType(stored)}, which cannot hold ${column.sourceType} values. Import into a new directory, or change \`columnTypes\`.`,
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
    private readonly times: TimeWriter,
  ) {
    this.#limits = Float64Array.from(types, (stored) => (stored.type === 'integer' ? 2 ** (stored.bits - 1) : 0));
  }

  null(column: number): void {
    this.out.null(column);
  }

  integer(column: number, value: number | bigint): void {
    const limit = this.#limits[column] as number;
    if (limit === 0) this.#integerAsOther(column, value);
    else if (value >= limit || value < -limit) throw this.policy.refusal(column, `${value} is out of range`);
    else if (limit > 2 ** 31) this.out.int64(column, value);
    else this.out.int32(column, Number(value));
  }

  decimal(column: number, bytes: Buffer, start: number, end: number): void {
    const stored = this.types[column] as StoredType;
    if (stored.type === 'decimal') {
      const units = toUnits(bytes, start, end, stored.precision, stored.scale);
      if (units === undefined) throw this.policy.refusal(column, 'has too many digits');
      this.out.decimal(column, units);
    } else {
      this.#spelt.clear();
      writeDecimal(this.#spelt, bytes, start, end);
      this.out.bytes(column, this.#spelt.bytes, 0, this.#spelt.length);
    }
  }

  float(column: number, value: number): void {
    this.out.float(column, value);
  }

  double(column: number, value: number): void {
    this.out.double(column, value);
  }

  dateTime(column: number, value: DateTime): void {
    this.times.dateTime(column, value, this.types[column] as StoredType);
  }

  time(column: number, value: Time): void {
    this.times.time(column, value, this.types[column] as StoredType);
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    this.out.bytes(column, bytes, start, end);
  }

  binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.out.bytes(column, bytes, start, end);
  }

  endRow(): void {
    this.out.endRow();
  }

  #integerAsOther(column: number, value: number | bigint): void {
    const { type } = this.types[column] as StoredType;
    if (type === 'boolean') {
      if (value !== 0 && value !== 1) throw this.policy.refusal(column, `${value} is neither true (1) nor false (0)`);
      this.out.boolean(column, value);
      return;
    }
    const spelt = this.#spelt;
    spelt.clear();
    writeInteger(spelt, value);
    if (type === 'decimal') this.decimal(column, spelt.bytes, 0, spelt.length);
    else this.out.bytes(column, spelt.bytes, 0, spelt.length);
  }
}
