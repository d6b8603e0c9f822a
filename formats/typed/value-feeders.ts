import { isUtf8 } from 'node:buffer';
import { OutputBuffer } from '../../bytes/output-buffer';
import { spellOffset, writeDateTime } from '../../bytes/spelling/temporal';
import { UTC, ZoneClock } from '../../bytes/zone-clock';
import type { Column, ColumnKind } from '../../job/columns';
import type { StoredType, TimeUnit } from '../../job/layout';
import { type DateTime, type RowSink, ValueError } from '../../job/row-sink';
import { asBuffer } from '../compression/blocks';
import { CastSink, refuseLosses } from '../rules/cast-sink';
import { ForwardingSink } from '../rules/forwarding-sink';
import { READERS } from '../text/read/row-feeder';
import { isJavaMillis } from './choose-layout';
import { spellUnits } from './decimals';
import { isSourceInstant } from './source-instants';
import { TimeReader } from './time-reader';
import type { Raw } from './typed-file';
import { narrow } from './value-writer';
import type { Zone } from './zone';

export type ValueFeeder = (value: NonNullable<Raw>) => void;

export interface Source {
  stored: StoredType;
  /** The column that would carry its values as they are. */
  own: Column;
}

/** Kinds that reach a sink by the same call. */
const FAMILY: Partial<Record<ColumnKind, ColumnKind>> = {
  boolean: 'integer',
  bits: 'integer',
  year: 'integer',
  timestamp: 'datetime',
};

/**
 * For each column, what gives its stored values to the sink as the column's own kind.
 *
 * A value of another kind is spelt, and then read as it would be from a text file, which refuses any loss.
 */
export function createFeeders(sources: Source[], columns: Column[], sink: RowSink, zone?: Zone): ValueFeeder[] {
  const family = ({ kind }: Column): ColumnKind => FAMILY[kind] ?? kind;
  const owns = sources.map(({ own }) => own);
  const policy = refuseLosses(() => 'Correct it, or make the column binary.');
  const converting = new CastSink(
    new ParsingSink(sink, columns),
    owns,
    owns.map(() => 'text'),
    policy,
  );

  return sources.map(({ stored, own }, index) => {
    const column = columns[index] as Column;
    if (isJavaMillis(stored, column)) {
      const times = new TimeReader(sink, zone);
      return (value) => times.javaMillis(index, BigInt(value as number), column.kind);
    }
    if (column.kind === 'binary' && own.kind === 'text') return feederOf({ type: 'binary' }, index, sink, zone);
    const next = family(own) === family(column) ? sink : converting;
    if (!isSourceInstant(stored)) return feederOf(stored, index, next, zone);
    const times = new TimeReader(column.kind === 'text' ? new TimeSpeller(sink) : next, zone);
    const clock = new ZoneClock(stored.sourceZone ?? UTC);
    return (value) => times.sourceInstant(index, BigInt(value as number), stored.unit as TimeUnit, clock, column.kind);
  });
}

function feederOf(stored: StoredType, column: number, sink: RowSink, zone?: Zone): ValueFeeder {
  const times = new TimeReader(sink, zone);
  switch (stored.type) {
    case 'boolean':
    case 'integer':
      return (value) => sink.integer(column, typeof value === 'bigint' ? narrow(value) : Number(value));
    case 'float':
      return (value) => sink.float(column, value as number);
    case 'double':
      return (value) => sink.double(column, value as number);
    case 'decimal':
      return (value) => {
        const digits = Buffer.from(spellUnits(value as number | bigint | Uint8Array, stored.scale), 'latin1');
        sink.decimal(column, digits, 0, digits.length);
      };
    case 'date':
      return (value) => times.date(column, value as number, stored.julian === true);
    case 'time':
      return (value) => times.time(column, BigInt(value as number), stored);
    case 'timestamp':
      return (value) => times.timestamp(column, BigInt(value as number), stored);
    case 'binary':
      return (value) => sink.binary(column, asBuffer(value as Uint8Array), 0, (value as Uint8Array).length);
    case 'string':
      return (value) => {
        const bytes = asBuffer(value as Uint8Array);
        if (!isUtf8(bytes)) throw new ValueError(column, 'the value is not UTF-8 text. Correct it.');
        sink.text(column, bytes, 0, bytes.length);
      };
  }
}

/** Spells a time as a text file in the default dialect has it. */
class TimeSpeller extends ForwardingSink {
  readonly #spelt = new OutputBuffer();

  override dateTime(column: number, value: DateTime): void {
    this.#spelt.clear();
    writeDateTime(this.#spelt, value, 1);
    if (value.isAmbiguous) this.#spelt.ascii(spellOffset(value.offset as number));
    this.next.text(column, this.#spelt.bytes, 0, this.#spelt.length);
  }
}

class ParsingSink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly columns: Column[],
  ) {
    super(next);
  }

  override text(index: number, bytes: Buffer, start: number, end: number): void {
    const column = this.columns[index] as Column;
    if (column.kind === 'text' || column.kind === 'binary') this.next[column.kind](index, bytes, start, end);
    else READERS[column.kind]?.(this.next, index, column, bytes, start, end);
  }
}
