import { isUtf8 } from 'node:buffer';
import { DAY_SECONDS } from '../../bytes/calendar';
import { spellDate, spellDateTime, spellOffset, spellTime } from '../../bytes/spelling/temporal';
import { UTC, ZoneClock } from '../../bytes/zone-clock';
import { type Column, type ColumnKind, TEMPORAL_KINDS } from '../../job/columns';
import type { StoredType, TimeUnit } from '../../job/layout';
import { type DateTime, type RowSink, type Time, ValueError } from '../../job/row-sink';
import { MisreadValue } from '../bad-records';
import { asBuffer } from '../compression/blocks';
import { CastSink, refuseLosses } from '../rules/cast-sink';
import { ForwardingSink } from '../rules/forwarding-sink';
import { READERS } from '../text/read/row-feeder';
import { spellUnits, type Units } from './decimals';
import { JsonSpeller, spellUuid } from './json-speller';
import { isTrueInstant, TimeReader, type TimeRules } from './time-reader';
import { columnOfField } from './typed-file';
import {
  isNested,
  narrow,
  type Present,
  readFloat16,
  readInterval,
  type Timestamp,
  type ValueType,
} from './value-type';

export type ValueFeeder = (value: Present) => void;

/** A column that is being filled. */
export interface Slot {
  index: number;
  column: Column;
  sink: RowSink;
  rules: TimeRules;
}

/** Kinds that reach a sink by the same call. */
const FAMILY: Partial<Record<ColumnKind, ColumnKind>> = {
  boolean: 'integer',
  bits: 'integer',
  year: 'integer',
  timestamp: 'datetime',
};

const UNIT_FIELD = 'format.epochUnit';
/** As seconds these are the years 2001 to 2039, and as milliseconds two weeks of January 1970. */
const LIKELY_SECONDS = { from: 1e9, to: 2.2e9 };

/** What gives a field's values to the sink as the column's own kind. */
export function feederOf(type: ValueType, slot: Slot): ValueFeeder {
  const { kind } = slot.column;
  const via = (simpler: ValueType, convert: (value: never) => Present): ValueFeeder => {
    const feed = feederOf(simpler, slot);
    return (value) => feed(convert(value as never));
  };
  switch (type.type) {
    case 'list':
    case 'map':
    case 'record':
      return jsonFeeder(type, slot);
    case 'union': {
      if (isNested(type)) return jsonFeeder(type, slot);
      const feeders = type.branches.map((branch) => feederOf(branch, slot));
      return (value) => feeders[(value as number[])[0] as number]?.((value as Present[])[1] as Present);
    }
    case 'uuid':
      if (kind === 'binary') return feederOf({ type: 'binary' }, slot);
      return via({ type: 'string' }, (bytes) => Buffer.from(spellUuid(bytes)));
    case 'float16':
      return via({ type: kind === 'float' ? 'float' : 'double' }, readFloat16);
    case 'bigDecimal':
      return via({ type: 'string' }, ([units, scale]: [Units, number]) => Buffer.from(spellUnits(units, scale)));
    case 'interval':
      if (kind === 'binary') return feederOf({ type: 'binary' }, slot);
      if (kind !== 'time') return jsonFeeder(type, slot);
      return via({ type: 'time', unit: 'millis' }, (bytes) => intervalMillis(slot.index, bytes));
    case 'duration':
      if (kind === 'time') return durationFeeder(type.unit, slot);
      if (!TEMPORAL_KINDS.includes(kind)) return feederOf({ type: 'integer', bits: 64 }, slot);
      return refusing(slot, 'is a length of time, and no date. Make the column a TIME, or a number.');
    case 'integer':
      return (TEMPORAL_KINDS.includes(kind) && countFeeder(type.bits, slot)) || storedFeeder(type, slot);
    case 'float':
    case 'double': {
      const feed = storedFeeder(type, slot);
      if (kind !== 'integer') return feed;
      // The shortest digits of a large float, such as 2^60, are those of another integer.
      const isWhole = (value: number): boolean => Number.isInteger(value) && Math.abs(value) < 2 ** 64;
      return (value) =>
        isWhole(value as number) ? slot.sink.integer(slot.index, narrow(BigInt(value as number))) : feed(value);
    }
    case 'boolean':
      return /^jsonb?$/.test(slot.column.sourceType) ? jsonFeeder(type, slot) : storedFeeder(type, slot);
    case 'string':
      if (kind === 'binary' && slot.column.takesPrinted) return via({ type: 'binary' }, fromPrintedBytes);
      return storedFeeder(kind === 'binary' ? { type: 'binary' } : type, slot);
    default:
      return storedFeeder(type, slot);
  }
}

/** PostgreSQL prints bytes as `\x00ff`, and an import writes that for a column that is mapped to text. */
function fromPrintedBytes(stored: Uint8Array): Uint8Array {
  const hex = stored[0] === 0x5c ? /^\\x([\da-f]*)$/.exec(asBuffer(stored).toString('latin1'))?.[1] : undefined;
  return hex === undefined || hex.length % 2 === 1 ? stored : Buffer.from(hex, 'hex');
}

function storedFeeder(stored: StoredType, slot: Slot): ValueFeeder {
  const { index, rules } = slot;
  const sink = sinkFor(columnOfField({ name: slot.column.name }, stored), slot);
  const times = new TimeReader(sink, rules);
  switch (stored.type) {
    case 'boolean':
    case 'integer':
      return (value) => sink.integer(index, typeof value === 'bigint' ? narrow(value) : Number(value));
    case 'float':
      return (value) => sink.float(index, value as number);
    case 'double':
      return (value) => sink.double(index, value as number);
    case 'decimal':
      return (value) => {
        const digits = Buffer.from(spellUnits(value as Units, stored.scale), 'latin1');
        sink.decimal(index, digits, 0, digits.length);
      };
    case 'date':
      return (value) => times.date(index, value as number, stored.julian === true);
    case 'time':
      return (value) => times.time(index, BigInt(value as number), stored.unit);
    case 'timestamp':
      return timestampFeeder(stored, times, slot);
    case 'binary':
      return (value) => sink.binary(index, asBuffer(value as Uint8Array), 0, (value as Uint8Array).length);
    case 'string':
      return (value) => {
        const bytes = asBuffer(value as Uint8Array);
        if (!isUtf8(bytes)) throw new ValueError(index, 'the value is not UTF-8 text. Correct it.');
        sink.text(index, bytes, 0, bytes.length);
      };
  }
}

function timestampFeeder(type: Timestamp, times: TimeReader, { index, column: { kind }, rules }: Slot): ValueFeeder {
  if (type.fromSource) {
    const clock = new ZoneClock(type.sourceZone ?? UTC);
    return (value) => times.sourceInstant(index, BigInt(value as number), type, clock, kind);
  }
  if (kind === 'timestamp' && isTrueInstant(type, rules)) {
    return (value) => times.instant(index, BigInt(value as number), type);
  }
  return (value) => times.timestamp(index, BigInt(value as number), type);
}

/** For a plain integer in a column of dates or times. Undefined where it is read as its digits, such as 20240305. */
function countFeeder(bits: number, slot: Slot): ValueFeeder | undefined {
  const { index, column, sink, rules } = slot;
  const unit = rules.epochUnit;
  if (unit === undefined || unit === 'sqoop') {
    if (bits < 64) return undefined;
    if (unit === undefined) return refusing(slot, unknownUnit('the file does not say what it counts'), UNIT_FIELD);
    const times = new TimeReader(sink, rules);
    const mayBeSeconds = !rules.isMillis && (column.kind === 'datetime' || column.kind === 'timestamp');
    return (value) => {
      if (mayBeSeconds && Number(value) >= LIKELY_SECONDS.from && Number(value) < LIKELY_SECONDS.to) {
        throw new MisreadValue(index, `the value ${unknownUnit('looks like seconds since 1970')}`, UNIT_FIELD);
      }
      times.javaMillis(index, BigInt(value as number), column.kind);
    };
  }
  if (column.kind === 'time') return durationFeeder(unit, slot);
  const feed = storedFeeder({ type: 'timestamp', unit: unit === 'seconds' ? 'millis' : unit, instant: true }, slot);
  return unit === 'seconds' ? (value) => feed(BigInt(value as number) * 1000n) : feed;
}

function unknownUnit(reason: string): string {
  return `is a plain integer, and ${reason}. Give \`${UNIT_FIELD}\` as seconds, millis, micros or nanos, or as sqoop for Sqoop's milliseconds.`;
}

function durationFeeder(unit: TimeUnit | 'seconds', { index, sink, rules }: Slot): ValueFeeder {
  const times = new TimeReader(sink, rules);
  return (value) => times.time(index, BigInt(value as number), unit);
}

function intervalMillis(index: number, bytes: Uint8Array): number {
  const { months, days, milliseconds } = readInterval(bytes);
  if (months === 0) return days * DAY_SECONDS * 1000 + milliseconds;
  throw new ValueError(index, 'the value is an interval with months, which have no one length. Make the column JSON.');
}

function jsonFeeder(type: ValueType, slot: Slot): ValueFeeder {
  const { index, column, sink, rules } = slot;
  const fault = `is of the type ${type.type}, which only a JSON or text column can hold. Make the column JSON.`;
  if (column.kind !== 'text') return refusing(slot, fault);
  const json = new JsonSpeller(index, column, rules);
  return (value) => {
    const bytes = Buffer.from(json.spell(type, value));
    sink.text(index, bytes, 0, bytes.length);
  };
}

/** Fails only when a value arrives, so an all-NULL field or a union's unused branch still loads. */
function refusing({ index }: Slot, fault: string, field?: string): ValueFeeder {
  return () => {
    throw new ValueError(index, `the value ${fault}`, field);
  };
}

/** A value of another kind than its column is spelt, and then read as from a text file, which refuses any loss. */
function sinkFor(own: Column, { index, column, sink }: Slot): RowSink {
  const family = ({ kind }: Column): ColumnKind => FAMILY[kind] ?? kind;
  if (family(own) === family(column)) return sink;
  const parsing = new ParsingSink(sink, column, own.kind);
  if (TEMPORAL_KINDS.includes(own.kind)) return parsing;
  const policy = refuseLosses(() => 'Correct it, or make the column binary.');
  return new CastSink(parsing, Array(index + 1).fill(own), Array(index + 1).fill('text'), policy);
}

class ParsingSink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly column: Column,
    private readonly ownKind: ColumnKind,
  ) {
    super(next);
  }

  override dateTime(index: number, value: DateTime): void {
    const hasOffset = this.column.kind === 'text' && value.isAmbiguous && value.offset !== undefined;
    const text = this.ownKind === 'date' ? spellDate(value) : spellDateTime(value, 1);
    this.#parse(index, hasOffset ? text + spellOffset(value.offset as number) : text);
  }

  override time(index: number, value: Time): void {
    this.#parse(index, spellTime(value));
  }

  override text(index: number, bytes: Buffer, start: number, end: number): void {
    const { column } = this;
    if (column.kind === 'text' || column.kind === 'binary') this.next[column.kind](index, bytes, start, end);
    else READERS[column.kind]?.(this.next, index, column, bytes, start, end);
  }

  #parse(index: number, text: string): void {
    this.text(index, Buffer.from(text, 'latin1'), 0, text.length);
  }
}
