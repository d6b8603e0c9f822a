import { DAY_SECONDS, secondsOf, toEpochDay } from '../../../bytes/calendar';
import { OutputBuffer } from '../../../bytes/output-buffer';
import { SPACE } from '../../../bytes/spelling/ascii';
import { writeInteger } from '../../../bytes/spelling/exact';
import { canCast } from '../../../formats/rules/cast-plan';
import { type CastPolicy, CastSink, refuseLosses } from '../../../formats/rules/cast-sink';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import { ReplacingSink } from '../../../formats/rules/value-rules';
import { resolveDialect } from '../../../formats/text/dialect';
import { DelimiterReplacer } from '../../../formats/text/field-writer';
import { toUnits } from '../../../formats/typed/decimals';
import { Zone } from '../../../formats/typed/zone';
import { type Column, type ColumnKind, DATED_KINDS, TEMPORAL_KINDS, WHOLE_KINDS } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import { type Format, formatSchema, type TextFormat } from '../../../job/format';
import type { Cast } from '../../../job/import-job';
import type { StoredType } from '../../../job/layout';
import { type Altered, countAltered } from '../../../job/result';
import { type DateTime, type RowSink, ValueError } from '../../../job/row-sink';
import { NULL_PARTITION, partitionFolder } from '../../partition-names';
import {
  displayName,
  EXACT_DIALECT,
  filledColumns,
  type HiveColumn,
  storedTypeOfHive,
  type TablePlan,
} from '../table-plan';
import { PartitionKeySink } from './partition-keys';
import { TextTableSink } from './text-sink';

const TEXT: Column = { name: '', kind: 'text', sourceType: 'text', nullable: true, unsigned: false };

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
  /** What to do where its type does not hold the source's values. */
  remedy?: string;
}

export type Writer = Pick<TablePlan, 'route' | 'storedAs' | 'oldJavaZone'>;

/** Puts in front of `next` what the job asks to have changed, and then what the table's types demand. */
export function withTableRules(
  next: RowSink,
  columns: Column[],
  plan: TablePlan,
  job: Format,
  altered: Altered,
): RowSink {
  const slots = filledColumns(plan).map((column, index) => ({
    ...column,
    isKey: !plan.columns.includes(column),
    remedy: plan.isMirror ? adviseRetyping(plan, column, columns[index] as Column) : undefined,
  }));
  const format = job.type === 'text' ? job : (formatSchema.parse({}) as TextFormat);
  const { tableDialect } = plan;
  const dialect = tableDialect ?? plan.dialect;
  const table = tableDialect
    ? new TextTableSink(next, slots, tableDialect, format.nullText === dialect.nullText)
    : next;
  let sink = fitToTable(table, columns, slots, plan, altered);

  const rules = slots.map((slot, index): NullRule => {
    if (plan.merge?.key.includes(slot.name)) return 'merge key';
    return substituteFor(columns[index]?.kind === 'text' ? format.nullText : format.nullOther, slot, plan);
  });
  if (rules.some(Boolean)) {
    const texts = slots.map(() => TEXT);
    sink = new NullRuleSink(sink, rules, fitToTable(table, texts, slots, plan, altered));
  }
  if (format.replaceDelimiters === undefined) return sink;

  const { field, escape: escaper } = dialect;
  const delimiters = { field: String.fromCharCode(field), record: '\n', encloseAll: false };
  const syntax = resolveDialect({ spelling: 'jdbc', delimiters: escaper === undefined ? delimiters : undefined });
  return new ReplacingSink(sink, new DelimiterReplacer(syntax, format.replaceDelimiters), altered, columns);
}

/** Whether a sink of `withTableRules` passes on, as it is, every value that the stored type of its column holds. */
export function checksOnlyTypes(sink: RowSink): boolean {
  return sink instanceof FitSink && sink.checksOnlyTypes;
}

/** A mirror copies its table again once Hive's is altered, and then adds any column that is missing. */
function adviseRetyping(plan: TablePlan, { name, type }: HiveColumn, { kind }: Column): string | undefined {
  const wanted = plan.source?.find(({ into }) => into === name)?.type;
  if (wanted === undefined || wanted === type) return undefined;
  const fitsString = kind !== 'binary' && !/^(boolean|binary)/.test(type);
  const change = fitsString ? `${name} string` : `${name}_old ${type}`;
  const cascade = plan.keys.length > 0 ? ' CASCADE' : '';
  return `If its type has changed in the source, run in Hive: ALTER TABLE ${displayName(plan.name)} CHANGE COLUMN ${name} ${change}${cascade}`;
}

/** A marker shows as itself, unless it is Hive's own or the column's type cannot hold it. */
function substituteFor(marker: string | undefined, slot: Slot, plan: TablePlan): Buffer | undefined {
  const { nullText } = plan.tableDialect ?? plan.dialect;
  if (marker === undefined || marker === nullText || marker === EXACT_DIALECT.nullText) return undefined;
  if (slot.type === 'boolean' && !/^(true|false)$/i.test(marker)) return undefined;
  const discard = new Proxy({} as RowSink, { get: () => () => undefined });
  return faultOf(marker, slot, plan, discard) ? undefined : Buffer.from(marker);
}

/** A fixed partition value as Hive spells it: `07` is `7` for an integer key. */
export function spellPartitionValue(key: HiveColumn, value: string): string {
  const keys = new PartitionKeySink([key]);
  const fault = faultOf(value, { ...key, isKey: true }, { route: 'direct', storedAs: 'text' }, keys);
  if (!fault) return keys.values[0] as string;
  const field = 'destination.hive.partition';
  throw new DecantError('InvalidJob', `In \`${field}\`, ${fault.message}`, field);
}

function faultOf(text: string, slot: Slot, writer: Writer, sink: RowSink): Error | undefined {
  const bytes = Buffer.from(text);
  try {
    fitToTable(sink, [TEXT], [slot], writer, {}).text(0, bytes, 0, bytes.length);
    return undefined;
  } catch (error) {
    if (error instanceof ValueError) return error;
    throw error;
  }
}

/** What becomes of NULL in a column: itself, a text that stands in for it, or a refusal. */
type NullRule = undefined | Buffer | 'merge key';

class NullRuleSink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly rules: NullRule[],
    /** Reads text as the type of any column. */
    private readonly fromText: RowSink,
  ) {
    super(next);
  }

  override null(column: number): void {
    const rule = this.rules[column];
    if (rule === undefined) this.next.null(column);
    else if (rule !== 'merge key') this.fromText.text(column, rule, 0, rule.length);
    else throw new ValueError(column, 'the merge key is NULL. Give it a value, or merge by another key.');
  }
}

/** Turns values into the types of their Hive columns, and refuses any that Hive would round, cut or read as NULL. */
function fitToTable(next: RowSink, columns: Column[], slots: Slot[], writer: Writer, altered: Altered): RowSink {
  const casts = columns.map((column, index) => castFor(column, slots[index] as Slot, writer));
  const policy = refuseLosses((index) => {
    const { name, type, remedy: statement } = slots[index] as Slot;
    if (statement) return `Hive's column ${name} is ${type}. ${statement}`;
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
  const remedy = slot.remedy ?? 'Change its type, or convert them in `source.query`.';
  const message = `Hive's column ${slot.name} is ${slot.type}, which cannot hold the ${sourceType} values of ${name}. ${remedy}`;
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

  get checksOnlyTypes(): boolean {
    const hasOwnRule = ({ isKey, type }: Slot): boolean => isKey || type.includes('char');
    return this.writer.route === 'direct' && !this.#zone && !this.slots.some(hasOwnRule);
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
      countAltered(this.altered, 'trailingSpaces', slot.name);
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
