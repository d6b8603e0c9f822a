// The values of binary COPY. Each is a length, negative for NULL, and then its bytes, big-endian.
import { isUtf8 } from 'node:buffer';
import { DAY_SECONDS, setClock, setDate } from '../../bytes/calendar';
import { OutputBuffer } from '../../bytes/output-buffer';
import { MINUS, POINT, ZERO } from '../../bytes/spelling/ascii';
import { countDigits, putDigits } from '../../bytes/spelling/exact';
import { blankTimestamp, ZoneClock } from '../../bytes/zone-clock';
import type { ZoneRules } from '../../job/columns';
import { type RowSink, type Time, ValueError } from '../../job/row-sink';
import { RowSummary } from '../shared/row-summary';
import { readInt64, refuseIn, refuseValue, refuseYear } from '../shared/row-values';
import { FIRST_DAY, LAST_DAY, NEGATIVE, SERVER_EPOCH_DAY, WireType } from './wire-type';

const INFINITE_HIGH_HALF = 2 ** 31 - 1;
const NOT_NUMBERS: Record<number, string> = { 49152: 'NaN', 53248: 'Infinity', 61440: '-Infinity' };

/** Reads rows into a sink, allocating nothing for ordinary values. */
export class CopyDecoder {
  readonly types: Uint8Array;
  readonly #clock: ZoneClock;
  readonly #dateTime = blankTimestamp();
  readonly #timestamp = blankTimestamp();
  readonly #time: Time = { negative: false, hour: 0, minute: 0, second: 0, microsecond: 0 };
  readonly #digits = new OutputBuffer();
  /** What is left over by the last `#readSeconds`. */
  #microsecond = 0;

  constructor(
    types: WireType[],
    readonly zone: ZoneRules,
  ) {
    this.types = Uint8Array.from(types);
    this.#clock = new ZoneClock(zone);
  }

  /** `start` is that of the row's first value. */
  decode(bytes: Buffer, view: DataView, start: number, sink: RowSink): void {
    const { types } = this;
    let end = start;
    for (let column = 0; column < types.length; column++) {
      const length = view.getInt32(end);
      const at = end + 4;
      if (length < 0) {
        end = at;
        sink.null(column);
        continue;
      }
      end = at + length;
      switch (types[column] as WireType) {
        case WireType.Boolean:
          sink.integer(column, view.getUint8(at));
          break;
        case WireType.Int16:
          sink.integer(column, view.getInt16(at));
          break;
        case WireType.Int32:
          sink.integer(column, view.getInt32(at));
          break;
        case WireType.UInt32:
          sink.integer(column, view.getUint32(at));
          break;
        case WireType.Int64:
          sink.integer(column, readInt64(view, at));
          break;
        case WireType.Float:
          sink.float(column, view.getFloat32(at));
          break;
        case WireType.Double:
          sink.double(column, view.getFloat64(at));
          break;
        case WireType.Numeric:
        case WireType.Money:
          this.#readNumeric(view, at, column, sink);
          break;
        case WireType.Date:
          this.#readDate(view, at, column, sink);
          break;
        case WireType.Time:
          setClock(this.#time, this.#readSeconds(view, at), this.#microsecond);
          sink.time(column, this.#time);
          break;
        case WireType.DateTime:
          this.#readDateTime(view, at, column, sink);
          break;
        case WireType.Timestamp:
          this.#readTimestamp(view, at, column, sink);
          break;
        case WireType.Text:
          sink.text(column, bytes, at, end);
          break;
        case WireType.UncheckedText:
          if (sink instanceof RowSummary || isUtf8(bytes.subarray(at, end))) sink.text(column, bytes, at, end);
          else refuseIn(sink, notUtf8(column), `0x${bytes.toString('hex', at, Math.min(end, at + 64))}`);
          break;
        default:
          sink.binary(column, bytes, at, end);
      }
    }
    sink.endRow();
  }

  /** Four words: how many groups of four digits follow, the power of 10,000 of the first, the sign and the scale. */
  #readNumeric(view: DataView, start: number, column: number, sink: RowSink): void {
    const count = view.getUint16(start);
    const weight = view.getInt16(start + 2);
    const sign = view.getUint16(start + 4);
    if (sign > NEGATIVE) {
      refuseValue(sink, column, NOT_NUMBERS[sign] as string, 'which is no decimal number');
      return;
    }
    const scale = view.getUint16(start + 6);
    const bytes = this.#digits.reserve(4 * Math.abs(weight) + scale + 16);
    const out = this.#digits.view;
    let at = 0;
    if (sign === NEGATIVE) bytes[at++] = MINUS;
    const first = weight < 0 ? 0 : groupAt(view, start, count, 0);
    at = putDigits(out, at, first, countDigits(first));
    for (let group = 1; group <= weight; group++) at = putDigits(out, at, groupAt(view, start, count, group), 4);
    if (scale > 0) {
      bytes[at++] = POINT;
      const end = at + scale;
      for (let group = weight + 1; at < end; group++) at = putDigits(out, at, groupAt(view, start, count, group), 4);
      at = end;
      if (this.types[column] === WireType.Money) while (bytes[at - 1] === ZERO && bytes[at - 2] !== POINT) at--;
    }
    sink.decimal(column, bytes, 0, at);
  }

  #readDate(view: DataView, at: number, column: number, sink: RowSink): void {
    const day = view.getInt32(at) + SERVER_EPOCH_DAY;
    if (day < FIRST_DAY || day > LAST_DAY) refuseDate(sink, column, view.getInt32(at));
    else this.#sendWallClock(day, 0, 0, column, sink);
  }

  #readDateTime(view: DataView, at: number, column: number, sink: RowSink): void {
    const seconds = this.#readSeconds(view, at) + SERVER_EPOCH_DAY * DAY_SECONDS;
    const day = Math.floor(seconds / DAY_SECONDS) | 0;
    if (day < FIRST_DAY || day > LAST_DAY) refuseDate(sink, column, view.getInt32(at));
    else this.#sendWallClock(day, seconds - day * DAY_SECONDS, this.#microsecond, column, sink);
  }

  #sendWallClock(day: number, second: number, microsecond: number, column: number, sink: RowSink): void {
    setDate(this.#dateTime, day, false);
    setClock(this.#dateTime, second, microsecond);
    sink.dateTime(column, this.#dateTime);
  }

  #readTimestamp(view: DataView, at: number, column: number, sink: RowSink): void {
    const instant = this.#readSeconds(view, at) + SERVER_EPOCH_DAY * DAY_SECONDS;
    // A zone's offset can move a day at either end of the range into it, or out of it.
    const isNear = instant >= (FIRST_DAY - 1) * DAY_SECONDS && instant < (LAST_DAY + 2) * DAY_SECONDS;
    const year = isNear ? this.#clock.show(instant, this.#microsecond, this.#timestamp).year : 0;
    if (year < 1 || year > 9999) refuseDate(sink, column, view.getInt32(at));
    else sink.dateTime(column, this.#timestamp);
  }

  /** Splits 64 bits of microseconds with no bigint, by 2^32 = 4294 million + 967,296. */
  #readSeconds(view: DataView, at: number): number {
    const high = view.getInt32(at);
    const rest = high * 967_296 + view.getUint32(at + 4);
    const carried = Math.floor(rest / 1e6);
    this.#microsecond = (rest - carried * 1e6) | 0;
    return high * 4294 + carried;
  }
}

/** Groups of zeros at either end of a numeric are left out. */
function groupAt(view: DataView, start: number, count: number, group: number): number {
  return group >= 0 && group < count ? view.getUint16(start + 8 + 2 * group) : 0;
}

/** `high` is the value's first 32 bits, which are at their extremes for the infinities. */
function refuseDate(sink: RowSink, column: number, high: number): void {
  const distance = Math.abs(high) >= INFINITE_HIGH_HALF ? Number.POSITIVE_INFINITY : 10_000;
  refuseYear(sink, column, high < 0 ? -distance : distance);
}

function notUtf8(column: number): ValueError {
  const advice =
    "Convert it in `source.query`, as by convert_from(convert(convert_to(name, 'SQL_ASCII'), 'LATIN1', 'UTF8'), 'UTF8').";
  return new ValueError(column, `the value is not UTF-8, and a SQL_ASCII database does not say what it is. ${advice}`);
}
