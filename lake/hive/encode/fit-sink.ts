import { DAY_SECONDS, secondsOf, toEpochDay } from '../../../bytes/calendar';
import { OutputBuffer } from '../../../bytes/output-buffer';
import { SPACE } from '../../../bytes/spelling/ascii';
import { writeInteger } from '../../../bytes/spelling/exact';
import { canCast } from '../../../formats/rules/cast-plan';
import { type CastPolicy, CastSink, refuseLosses } from '../../../formats/rules/cast-sink';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import { toUnits } from '../../../formats/typed/decimals';
import { Zone } from '../../../formats/typed/zone';
import { type Column, type ColumnKind, DATED_KINDS, TEMPORAL_KINDS, WHOLE_KINDS } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import type { Cast } from '../../../job/import-job';
import type { StoredType } from '../../../job/layout';
import type { Altered } from '../../../job/result';
import type { DateTime, RowSink } from '../../../job/row-sink';
import { NULL_PARTITION, partitionFolder } from '../../partition-names';
import { type HiveColumn, storedTypeOfHive, type TablePlan } from '../table-plan';

const TRUE = Buffer.from('true');
const FALSE = Buffer.from('false');
const MAX_FOLDER_BYTES = 255;

/** The kinds that each type takes as they come, and the cast that any other needs first. */
const INTAKE: Partial<Record<StoredType['type'], [readonly ColumnKind[], Cast?]>> = {
  boolean: [WHOLE_KINDS, 'boolean'],
  integer: [WHOLE_KINDS, 'int64'],
  decimal: [[...WHOLE_KINDS, 'decimal'], 'decimal'],
  float: [['float'], 'float'],
  double: [['double'], 'double'],
  date: [DATED_KINDS, 'date'],
  timestamp: [DATED_KINDS, 'datetime'],
  string: [['text', 'boolean'], 'text'],
  binary: [['text', 'binary']],
};

/** The Hive column that a source column fills. */
export interface Slot extends HiveColumn {
  isKey: boolean;
}

export type Writer = Pick<TablePlan, 'route' | 'storedAs' | 'oldJavaZone'>;

/** Turns values into the types of their Hive columns, and refuses any that Hive would round, cut or read as NULL. */
export function fitToTable(next: RowSink, columns: Column[], slots: Slot[], writer: Writer, altered: Altered): RowSink {
  const casts = columns.map((column, index) => castFor(column, slots[index] as Slot, writer));
  const policy = refuseLosses((index) => {
    const { name, type } = slots[index] as Slot;
    const remedy = columns[index]?.kind === 'boolean' ? ', with tinyInt1isBit=false in the JDBC URL if it is new' : '';
    return `Hive's column ${name} is ${type}. Correct the value, or give the column another type${remedy}.`;
  });
  const sink = new FitSink(next, slots, writer, policy, altered);
  const withPlainYears = columns.map((column) => ({ ...column, isPlainYear: true }));
  return casts.some((cast) => cast !== undefined) ? new CastSink(sink, withPlainYears, casts, policy) : sink;
}

function castFor({ name, kind, sourceType }: Column, slot: Slot, { route, storedAs }: Writer): Cast | undefined {
  // Sqoop's Parquet tables hold times as milliseconds.
  const holdsMillis = slot.type === 'bigint' && !slot.isKey && route === 'direct' && storedAs === 'parquet';
  const stored = storedTypeOfHive(slot.type);
  const [kinds, cast] = (stored && INTAKE[stored.type]) ?? [[]];
  if (kinds.includes(kind) || (holdsMillis && TEMPORAL_KINDS.includes(kind))) return undefined;
  if (cast !== undefined && canCast(kind, cast)) return cast;
  const message = `Hive's column ${slot.name} is ${slot.type}, which cannot hold the ${sourceType} values of ${name}. Change its type, or convert them in \`source.query\`.`;
  throw new DecantError('InvalidJob', message);
}

class FitSink extends ForwardingSink {
  readonly #spelt = new OutputBuffer();
  readonly #types: StoredType[];
  /** For an integer, the first number that is too large. For text, the most characters. */
  readonly #limits: number[];
  readonly #zone: Zone | undefined;

  constructor(
    next: RowSink,
    private readonly slots: Slot[],
    private readonly writer: Writer,
    private readonly policy: CastPolicy,
    private readonly altered: Altered,
  ) {
    super(next);
    this.#zone = writer.oldJavaZone === undefined ? undefined : new Zone(writer.oldJavaZone);
    this.#types = slots.map(({ type }) => storedTypeOfHive(type) as StoredType);
    this.#limits = this.#types.map((stored, index) =>
      stored.type === 'integer'
        ? 2 ** (stored.bits - 1)
        : Number(/char\((\d+)/.exec((slots[index] as Slot).type)?.[1] ?? Number.POSITIVE_INFINITY),
    );
  }

  override integer(column: number, value: number | bigint): void {
    const { type } = this.#types[column] as StoredType;
    if (type === 'integer') {
      const limit = this.#limits[column] as number;
      if (value >= limit || value < -limit) throw this.policy.refusal(column, `${value} is out of range`);
      this.next.integer(column, value);
    } else if (type === 'decimal') {
      this.#spelt.clear();
      writeInteger(this.#spelt, value);
      this.decimal(column, this.#spelt.bytes, 0, this.#spelt.length);
    } else if (value !== 0 && value !== 1) {
      throw this.policy.refusal(column, `${value} is neither true (1) nor false (0)`);
    } else if (type === 'boolean') this.next.integer(column, value);
    else this.text(column, value ? TRUE : FALSE, 0, (value ? TRUE : FALSE).length);
  }

  override decimal(column: number, bytes: Buffer, start: number, end: number): void {
    const { precision, scale } = this.#types[column] as StoredType & { type: 'decimal' };
    const fits = toUnits(bytes, start, end, precision, scale) !== undefined;
    if (!fits) throw this.policy.refusal(column, 'has too many digits');
    this.next.decimal(column, bytes, start, end);
  }

  override dateTime(column: number, value: DateTime): void {
    const { type } = this.#types[column] as StoredType;
    const isDay = value.year > 0 && !Number.isNaN(toEpochDay(value, false));
    if (!isDay) throw this.policy.refusal(column, 'is not a day of the calendar');
    if (type === 'date' && secondsOf(value) + value.microsecond > 0) this.policy.lost(column);
    if (this.writer.route !== 'direct' && isChangedByHive(value, this.writer.storedAs)) {
      throw this.policy.refusal(column, `would be changed by Hive's ${this.writer.storedAs} writer`);
    }
    if (this.#zone && (type === 'timestamp' || type === 'date') && isSkipped(value, type, this.#zone)) {
      throw this.policy.refusal(column, `is a time that ${this.#zone.name} skipped, so Hive 2 would show another`);
    }
    this.next.dateTime(column, value);
  }

  override text(column: number, bytes: Buffer, start: number, end: number): void {
    const slot = this.slots[column] as Slot;
    if (slot.type === 'binary') {
      this.next.binary(column, bytes, start, end);
      return;
    }
    const limit = this.#limits[column] as number;
    if (end - start > limit && countCharacters(bytes, start, end) > limit)
      throw this.policy.refusal(column, 'is too long');
    if (slot.isKey) this.#checkKey(column, slot.name, bytes.toString('utf8', start, end));
    if (end > start && bytes[end - 1] === SPACE && slot.type.startsWith('char')) {
      this.altered.trailingSpaces = (this.altered.trailingSpaces ?? 0) + 1;
    }
    this.next.text(column, bytes, start, end);
  }

  #checkKey(column: number, key: string, value: string): void {
    if (value === '' || value === NULL_PARTITION) {
      throw this.policy.refusal(column, `is "${value}", which as a partition stands for NULL`);
    }
    if (Buffer.byteLength(partitionFolder(key, value)) > MAX_FOLDER_BYTES) {
      throw this.policy.refusal(column, "is too long for the name of a partition's folder");
    }
  }
}

function countCharacters(bytes: Buffer, start: number, end: number): number {
  let count = 0;
  for (let at = start; at < end; at++) if (((bytes[at] as number) & 0xc0) !== 0x80) count++;
  return count;
}

/** By the change of calendar, or by clocks that went forward. */
function isSkipped(value: DateTime, type: 'date' | 'timestamp', zone: Zone): boolean {
  const day = toEpochDay(value, true);
  if (Number.isNaN(day)) return true;
  return type === 'timestamp' && Number.isNaN(zone.toInstant(day * DAY_SECONDS + secondsOf(value), true));
}

function isChangedByHive(value: DateTime, storedAs: Writer['storedAs']): boolean {
  if (storedAs === 'text' || storedAs === 'other') return false;
  // These writers count in the Julian calendar until it ends, and it ends ten days early.
  if (value.year === 1582 && value.month === 10 && value.day > 4 && value.day < 15) return true;
  if (storedAs === 'avro') return value.microsecond % 1000 !== 0;
  // ORC stores the last second before 1970 as the first one after.
  const isLastSecond = value.year === 1969 && value.month === 12 && value.day === 31 && secondsOf(value) === 86_399;
  return storedAs === 'orc' && isLastSecond && value.microsecond >= 1000;
}
