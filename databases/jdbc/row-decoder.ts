// The bridge's values on their way into a sink.

import { setClock } from '../../bytes/calendar';
import { blankTimestamp, instantOf, ZoneClock } from '../../bytes/zone-clock';
import type { ZoneRules } from '../../job/columns';
import { countAltered } from '../../job/result';
import { type Clock, type RowSink, type Time, ValueError } from '../../job/row-sink';
import { RowSummary } from '../shared/row-summary';
import { readInt64, refuseValue, refuseYear } from '../shared/row-values';
import { Tag } from './bridge/wire';
import type { ReadColumn } from './columns';

/** The bytes that follow each tag, or -1 where a length does. */
const WIDTHS = Int8Array.of(0, 8, 1, 4, 8, -1, -1, -1, 6, 7, 13, 17, -1, 0);
/** Java's first and last years stand for the infinities. */
const INFINITE_YEAR = 999_999_999;
const AT_SIGN = 0x40;
const JAVA_ADDRESS = /^(?:\[+[A-Z]|(?:[a-z]\w*\.)+[A-Z])[\w.$;]*@[0-9a-f]{1,8}$/;
/** Two digits after the last separator cannot be a group of thousands. */
const MONEY = /^\D*(\d.*)[.,](\d\d)\D*$/;
const HALF_A_PAIR = 'with half of a surrogate pair, which UTF-8 cannot hold, in place of a ?';

/** The value would take its row past the limit, so the bridge has left it out. */
export class OversizedValue extends ValueError {}

/** Gives the start of the next value. */
export function skipValue(view: DataView, at: number): number {
  const width = WIDTHS[view.getUint8(at)] as number;
  return width < 0 ? at + 5 + view.getInt32(at + 1) : at + 1 + width;
}

/** Sets `starts` to where each of a row's values starts, and last to the row's end, which it also gives. */
export function findStarts(view: DataView, start: number, starts: Int32Array): number {
  starts[0] = start;
  for (let i = 1; i < starts.length; i++) starts[i] = skipValue(view, starts[i - 1] as number);
  return starts[starts.length - 1] as number;
}

/** Reads rows into a sink, allocating nothing for ordinary values. */
export class RowDecoder {
  readonly #clock: ZoneClock;
  readonly #dateTime = blankTimestamp();
  readonly #timestamp = blankTimestamp();
  readonly #time: Time = { negative: false, hour: 0, minute: 0, second: 0, microsecond: 0 };
  readonly #forms: ReadColumn['form'][];

  constructor(
    private readonly reads: ReadColumn[],
    zone: ZoneRules,
  ) {
    this.#clock = new ZoneClock(zone);
    this.#forms = reads.map(({ form }) => form);
  }

  /** Gives the end of the row's last value. */
  decode(bytes: Buffer, view: DataView, start: number, sink: RowSink): number {
    const forms = this.#forms;
    let end = start;
    for (let column = 0; column < forms.length; column++) {
      const tag = bytes[end] as Tag;
      const at = end + 1;
      end = skipValue(view, end);
      switch (tag) {
        case Tag.Null:
          sink.null(column);
          break;
        case Tag.Integer:
          sink.integer(column, readInt64(view, at));
          break;
        case Tag.Boolean:
          sink.integer(column, view.getUint8(at));
          break;
        case Tag.Float:
          sink.float(column, view.getFloat32(at));
          break;
        case Tag.Double:
          sink.double(column, view.getFloat64(at));
          break;
        case Tag.Decimal:
          sink.decimal(column, bytes, at + 4, end);
          break;
        case Tag.Text:
          if (forms[column] === undefined) sink.text(column, bytes, at + 4, end);
          else if (forms[column] === 'money') readMoney(bytes.toString('utf8', at + 4, end), column, sink);
          else readOpaque(bytes, at + 4, end, column, sink);
          break;
        case Tag.Bytes:
          sink.binary(column, bytes, at + 4, end);
          break;
        case Tag.Time:
          this.#readTime(view, at, column, sink);
          break;
        case Tag.Date:
        case Tag.DateTime:
        case Tag.Zoned:
          this.#readDateTime(view, at, tag, column, sink);
          break;
        case Tag.Unreadable:
          this.#readUnreadable(bytes.toString('utf8', at + 4, end), column, sink);
          break;
        default:
          if (!(sink instanceof RowSummary)) throw new OversizedValue(column, '');
          if (sink.largest.bytes < Number.POSITIVE_INFINITY) sink.largest = { column, bytes: Number.POSITIVE_INFINITY };
      }
    }
    sink.endRow();
    return end;
  }

  #readTime(view: DataView, at: number, column: number, sink: RowSink): void {
    const time = this.#time;
    // Java has no 24:00:00, so drivers give its last nanosecond.
    const isEndOfDay = view.getInt32(at + 3) === 999_999_999 && this.reads[column]?.column.scale !== 9;
    if (isEndOfDay) setClock(time, 24 * 3600, 0);
    else readClock(view, at, time);
    sink.time(column, time);
  }

  #readDateTime(view: DataView, at: number, tag: Tag, column: number, sink: RowSink): void {
    let value = this.#dateTime;
    value.year = view.getInt32(at);
    value.month = view.getUint8(at + 4);
    value.day = view.getUint8(at + 5);
    if (tag === Tag.Date) setClock(value, 0, 0);
    else readClock(view, at + 6, value);
    // A zone's offset can move a day at either end of the range into it, or out of it.
    if (tag === Tag.Zoned && value.year >= 0 && value.year <= 10_000) {
      const offset = view.getInt32(at + 13);
      value = this.#clock.show(instantOf(value) - offset, value.microsecond, this.#timestamp);
      const { losses } = sink;
      if (losses && value.offset !== offset && this.#forms[column] === 'offset')
        countAltered(losses, 'offsets', this.reads[column]?.column.name);
    }
    const { year } = value;
    if (year >= 1 && year <= 9999) sink.dateTime(column, value);
    else refuseYear(sink, column, Math.abs(year) === INFINITE_YEAR ? year * Number.POSITIVE_INFINITY : year);
  }

  #readUnreadable(printed: string, column: number, sink: RowSink): void {
    const { kind, sourceType } = (this.reads[column] as ReadColumn).column;
    const shown = printed.slice(0, 64);
    // An unsigned integer may be too large for Java's.
    if (kind === 'integer' && /^\d+$/.test(printed)) sink.integer(column, BigInt(printed));
    else if (kind === 'text') {
      const reason = printed.includes('\ufffd') ? 'with bytes that are not UTF-8' : HALF_A_PAIR;
      refuseValue(sink, column, JSON.stringify(shown), reason, 'Correct it, or select its bytes in `source.query`.');
    } else refuseValue(sink, column, shown, `which is no ${kind === 'decimal' ? 'decimal number' : sourceType}`);
  }
}

function readMoney(text: string, column: number, sink: RowSink): void {
  const [, whole, cents = ''] = MONEY.exec(text) ?? [];
  if (whole === undefined) {
    refuseValue(sink, column, text, 'which has no two digits after a point', 'Cast it to a decimal in `source.query`.');
    return;
  }
  const digits = Buffer.from(`${/[-(]/.test(text) ? '-' : ''}${whole.replace(/\D/g, '')}.${cents.replace(/0$/, '')}`);
  sink.decimal(column, digits, 0, digits.length);
}

/** For a type that it cannot print, a driver may give Java's name for an object, such as `[B@1b6d3586`. */
function readOpaque(bytes: Buffer, start: number, end: number, column: number, sink: RowSink): void {
  let sign = end - 1;
  while (sign > start && sign > end - 9 && bytes[sign] !== AT_SIGN) sign--;
  const text = bytes[sign] === AT_SIGN ? bytes.toString('latin1', start, end) : undefined;
  if (text === undefined || !JAVA_ADDRESS.test(text)) sink.text(column, bytes, start, end);
  else
    refuseValue(
      sink,
      column,
      text,
      'which only names an object of the driver',
      'Convert it to text in `source.query`.',
    );
}

function readClock(view: DataView, at: number, into: Clock): void {
  into.hour = view.getUint8(at);
  into.minute = view.getUint8(at + 1);
  into.second = view.getUint8(at + 2);
  into.microsecond = view.getInt32(at + 3) / 1000;
}
