// A sink's calls as bytes, so that they can be made again later. Equal calls give equal bytes.

import type { Clock, DateTime, RowSink, Time } from '../job/row-sink';
import { nanosOf } from './calendar';
import { OutputBuffer } from './output-buffer';
import { blankTimestamp } from './zone-clock';

/** The first byte of each value. */
enum Tag {
  Null,
  Int32,
  Integer,
  BigInt,
  BigUInt,
  Float,
  Double,
  DateTime,
  Time,
  Decimal,
  Text,
  Binary,
}

const CLOCK_BYTES = 8;
const DATE_BYTES = 11;
const HAS_OFFSET = 1;
const IS_AMBIGUOUS = 2;

export abstract class ValueRecorder implements RowSink {
  protected readonly out = new OutputBuffer();
  /** Where each value of the current row starts in `out`. */
  protected readonly starts: Uint32Array;

  constructor(width: number) {
    this.starts = new Uint32Array(width + 1);
  }

  abstract endRow(): void;

  protected isNull(column: number): boolean {
    return this.out.bytes[this.starts[column] as number] === Tag.Null;
  }

  null(column: number): void {
    this.#add(column, Tag.Null, 0);
  }

  integer(column: number, value: number | bigint): void {
    if (typeof value === 'bigint') {
      const at = this.#add(column, value < 0n ? Tag.BigInt : Tag.BigUInt, 8);
      this.out.view.setBigUint64(at, value, true);
    } else if (value === (value | 0)) {
      const at = this.#add(column, Tag.Int32, 4);
      this.out.view.setInt32(at, value, true);
    } else this.#number(column, Tag.Integer, value);
  }

  float(column: number, value: number): void {
    this.#number(column, Tag.Float, value);
  }

  double(column: number, value: number): void {
    this.#number(column, Tag.Double, value);
  }

  dateTime(column: number, value: DateTime): void {
    const at = this.#add(column, Tag.DateTime, CLOCK_BYTES + DATE_BYTES);
    const { view } = this.out;
    writeClock(view, at, value);
    view.setInt32(at + 8, value.year, true);
    view.setUint8(at + 12, value.month);
    view.setUint8(at + 13, value.day);
    view.setUint8(at + 14, (value.offset === undefined ? 0 : HAS_OFFSET) | (value.isAmbiguous ? IS_AMBIGUOUS : 0));
    view.setInt32(at + 15, value.offset ?? 0, true);
  }

  time(column: number, value: Time): void {
    const at = this.#add(column, Tag.Time, CLOCK_BYTES + 1);
    writeClock(this.out.view, at, value);
    this.out.view.setUint8(at + 8, Number(value.negative));
  }

  decimal(column: number, bytes: Buffer, start: number, end: number): void {
    this.#bytes(column, Tag.Decimal, bytes, start, end);
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    this.#bytes(column, Tag.Text, bytes, start, end);
  }

  binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.#bytes(column, Tag.Binary, bytes, start, end);
  }

  #number(column: number, tag: Tag, value: number): void {
    const at = this.#add(column, tag, 8);
    this.out.view.setFloat64(at, value, true);
  }

  #bytes(column: number, tag: Tag, bytes: Buffer, start: number, end: number): void {
    const at = this.#add(column, tag, 4);
    this.out.view.setUint32(at, end - start, true);
    this.out.copy(bytes, start, end);
  }

  /** Gives the place of the `length` bytes that it makes room for. */
  #add(column: number, tag: Tag, length: number): number {
    const { out } = this;
    const start = out.length;
    out.reserve(1 + length)[start] = tag;
    this.starts[column] = start;
    out.length = start + 1 + length;
    return start + 1;
  }
}

const dateTime = blankTimestamp();
const time: Time = { negative: false, hour: 0, minute: 0, second: 0, microsecond: 0 };

/** Gives the sink the value that starts at `start`, and returns where it ends. */
export function replayValue(bytes: Buffer, view: DataView, start: number, column: number, sink: RowSink): number {
  const tag = bytes[start] as Tag;
  const at = start + 1;
  switch (tag) {
    case Tag.Null:
      sink.null(column);
      return at;
    case Tag.Int32:
      sink.integer(column, view.getInt32(at, true));
      return at + 4;
    case Tag.Integer:
      sink.integer(column, view.getFloat64(at, true));
      return at + 8;
    case Tag.BigInt:
    case Tag.BigUInt:
      sink.integer(column, tag === Tag.BigInt ? view.getBigInt64(at, true) : view.getBigUint64(at, true));
      return at + 8;
    case Tag.Float:
      sink.float(column, view.getFloat64(at, true));
      return at + 8;
    case Tag.Double:
      sink.double(column, view.getFloat64(at, true));
      return at + 8;
    case Tag.DateTime:
      sink.dateTime(column, readDateTime(view, at));
      return at + CLOCK_BYTES + DATE_BYTES;
    case Tag.Time:
      readClock(view, at, time);
      time.negative = bytes[at + 8] === 1;
      sink.time(column, time);
      return at + CLOCK_BYTES + 1;
    default: {
      const end = at + 4 + view.getUint32(at, true);
      if (tag === Tag.Text) sink.text(column, bytes, at + 4, end);
      else if (tag === Tag.Decimal) sink.decimal(column, bytes, at + 4, end);
      else sink.binary(column, bytes, at + 4, end);
      return end;
    }
  }
}

function readDateTime(view: DataView, at: number): DateTime {
  const flags = view.getUint8(at + 14);
  readClock(view, at, dateTime);
  dateTime.year = view.getInt32(at + 8, true);
  dateTime.month = view.getUint8(at + 12);
  dateTime.day = view.getUint8(at + 13);
  dateTime.offset = flags & HAS_OFFSET ? view.getInt32(at + 15, true) : undefined;
  dateTime.isAmbiguous = (flags & IS_AMBIGUOUS) !== 0;
  return dateTime;
}

/** The microseconds take 20 bits, and any further nanoseconds those above. */
function writeClock(view: DataView, at: number, clock: Clock): void {
  view.setUint16(at, clock.hour, true);
  view.setUint8(at + 2, clock.minute);
  view.setUint8(at + 3, clock.second);
  const nanos = nanosOf(clock);
  view.setUint32(at + 4, Math.floor(nanos / 1000) | ((nanos % 1000) << 20), true);
}

function readClock(view: DataView, at: number, into: Clock): void {
  into.hour = view.getUint16(at, true);
  into.minute = view.getUint8(at + 2);
  into.second = view.getUint8(at + 3);
  const fraction = view.getUint32(at + 4, true);
  into.microsecond = fraction < 2 ** 20 ? fraction : ((fraction & 0xfffff) * 1000 + (fraction >>> 20)) / 1000;
}
