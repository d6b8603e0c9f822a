import { ZERO } from '../../../bytes/spelling/ascii';
import { blankTimestamp, UTC, ZoneClock } from '../../../bytes/zone-clock';
import { narrow } from '../../../formats/typed/value-type';
import type { Column } from '../../../job/columns';
import { type Clock, type DateTime, type RowSink, type Time, ValueError } from '../../../job/row-sink';
import type { BlockFormat } from '../../shared/block-feeder';
import { refuseIn } from '../../shared/row-values';
import { Layout } from './layout';
import { FieldFlag, FieldType, isBinary, type WireColumn } from './protocol';

/** The high half of a 64-bit integer below this leaves it exact as a number. */
const SAFE_HIGH_HALF = 2 ** 21;

const UNCERTAIN_BITS = 'MySQL sends this computed BIT in no certain form. Select CAST(... AS UNSIGNED).';

/** Any other type is a string. */
const LAYOUTS: Record<number, [signed: Layout, unsigned?: Layout]> = {
  [FieldType.tiny]: [Layout.Int8, Layout.UInt8],
  [FieldType.short]: [Layout.Int16, Layout.UInt16],
  [FieldType.year]: [Layout.Int16, Layout.UInt16],
  [FieldType.int24]: [Layout.Int32, Layout.UInt32],
  [FieldType.long]: [Layout.Int32, Layout.UInt32],
  [FieldType.longLong]: [Layout.Int64, Layout.UInt64],
  [FieldType.float]: [Layout.Float],
  [FieldType.double]: [Layout.Double],
  [FieldType.date]: [Layout.DateTime],
  [FieldType.newDate]: [Layout.DateTime],
  [FieldType.dateTime]: [Layout.DateTime],
  [FieldType.timestamp]: [Layout.DateTime],
  [FieldType.time]: [Layout.Time],
  [FieldType.oldDecimal]: [Layout.Decimal],
  [FieldType.decimal]: [Layout.Decimal],
  [FieldType.bit]: [Layout.Bits],
};

function layoutOf({ type, flags, charset, length }: WireColumn): Layout {
  if (type === FieldType.bit && length === 1) return Layout.Flag;
  const [signed, unsigned = signed] = LAYOUTS[type] ?? [isBinary(type, charset) ? Layout.Binary : Layout.Text];
  return flags & FieldFlag.unsigned ? unsigned : signed;
}

/** Of an integer column's values. */
export function widthOf(column: WireColumn): number {
  const layout = layoutOf(column);
  if (layout > Layout.UInt64) throw new Error(`The server sent type ${column.type} in place of an integer.`);
  return 1 << (layout >> 1);
}

/** After a row's marker comes a bitmap of NULLs, whose first two bits are unused. */
export function isNull(bytes: Buffer, rowStart: number, column: number): boolean {
  return ((bytes[rowStart + 1 + ((column + 2) >> 3)] as number) & (1 << ((column + 2) & 7))) !== 0;
}

/** Reads rows of the binary protocol into a sink, allocating nothing for ordinary values. */
export class RowDecoder {
  /** For each TIMESTAMP column of the next row, in a zone whose clocks go back: its instant. */
  readonly instants: Float64Array;
  /** The watched columns in which a `?` or U+FFFD has arrived. */
  readonly marked = new Set<number>();
  readonly blockFormat: BlockFormat;
  readonly #layouts: Uint8Array;
  readonly #valuesOffset: number;
  readonly #dateTime = blankTimestamp();
  readonly #timestamp = blankTimestamp();
  /** Undefined for a zone whose offset never changes. */
  readonly #clock: ZoneClock | undefined;
  readonly #time: Time = { negative: false, hour: 0, minute: 0, second: 0, microsecond: 0 };
  #bytes: Buffer = Buffer.alloc(0);
  #view: DataView = new DataView(new ArrayBuffer(0));

  /** Only the first columns, which are `shown`, reach the sink. */
  constructor(
    private readonly columns: WireColumn[],
    shown: Column[],
    watched: number[],
  ) {
    this.#layouts = Uint8Array.from(shown, ({ zone }, column) => {
      const layout = layoutOf(columns[column] as WireColumn);
      if (layout === Layout.Text && watched.includes(column)) return Layout.LegacyText;
      return zone && layout === Layout.DateTime ? Layout.Timestamp : layout;
    });
    const zone = shown.find((column) => column.zone)?.zone ?? UTC;
    this.#clock = zone.changes.length > 0 ? new ZoneClock(zone) : undefined;
    this.#timestamp.offset = zone.offsets[0];
    this.instants = new Float64Array(shown.length);
    this.#valuesOffset = 1 + ((columns.length + 9) >> 3);
    this.blockFormat = { module: 'mysql-rows', types: this.#layouts, zone, valuesOffset: this.#valuesOffset };
  }

  decode(bytes: Buffer, start: number, sink: RowSink): void {
    if (bytes !== this.#bytes) {
      this.#bytes = bytes;
      this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    }
    const view = this.#view;
    const layouts = this.#layouts;
    let at = start + this.#valuesOffset;

    for (let column = 0; column < layouts.length; column++) {
      if (isNull(bytes, start, column)) {
        sink.null(column);
        continue;
      }
      const layout = layouts[column] as Layout;
      switch (layout) {
        case Layout.Int8:
          sink.integer(column, view.getInt8(at++));
          break;
        case Layout.UInt8:
          sink.integer(column, view.getUint8(at++));
          break;
        case Layout.Int16:
        case Layout.UInt16:
          sink.integer(column, layout === Layout.Int16 ? view.getInt16(at, true) : view.getUint16(at, true));
          at += 2;
          break;
        case Layout.Int32:
        case Layout.UInt32:
          sink.integer(column, layout === Layout.Int32 ? view.getInt32(at, true) : view.getUint32(at, true));
          at += 4;
          break;
        case Layout.Int64:
        case Layout.UInt64:
          sink.integer(column, readInt64(view, at, layout === Layout.Int64));
          at += 8;
          break;
        case Layout.Float:
          sink.float(column, view.getFloat32(at, true));
          at += 4;
          break;
        case Layout.Double:
          sink.double(column, view.getFloat64(at, true));
          at += 8;
          break;
        case Layout.DateTime:
        case Layout.Timestamp: {
          const value = layout === Layout.Timestamp ? this.#timestamp : this.#dateTime;
          at = readDateTime(view, at, value);
          if (this.#clock && layout === Layout.Timestamp) this.#clock.place(value, this.instants[column]);
          sink.dateTime(column, value);
          break;
        }
        case Layout.Time:
          at = readTime(view, at, this.#time);
          sink.time(column, this.#time);
          break;
        default:
          at = this.#readCounted(at, column, layout, sink);
      }
    }
    sink.endRow();
  }

  /** A value that starts with its own length. */
  #readCounted(at: number, column: number, layout: Layout, sink: RowSink): number {
    const bytes = this.#bytes;
    let length = this.#view.getUint8(at);
    let start = at + 1;
    if (length >= 0xfc) {
      const width = length === 0xfc ? 2 : length === 0xfd ? 3 : 8;
      length = bytes.readUIntLE(start, Math.min(width, 6));
      start += width;
    }
    const end = start + length;

    if (layout === Layout.Text) sink.text(column, bytes, start, end);
    else if (layout === Layout.LegacyText) this.#watchText(column, start, end, sink);
    else if (layout === Layout.Decimal) sink.decimal(column, bytes, start, end);
    else if (layout === Layout.Binary) sink.binary(column, bytes, start, end);
    else {
      const bits = readBits(bytes, start, end, this.columns[column] as WireColumn);
      if (bits !== undefined) sink.integer(column, bits);
      else refuseIn(sink, new ValueError(column, UNCERTAIN_BITS), `0x${bytes.toString('hex', start, end)}`);
    }
    return end;
  }

  #watchText(column: number, start: number, end: number, sink: RowSink): void {
    if (hasMark(this.#bytes, start, end)) this.marked.add(column);
    sink.text(column, this.#bytes, start, end);
  }
}

function hasMark(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) {
    const byte = bytes[at];
    if (byte === 0x3f || (byte === 0xef && bytes[at + 1] === 0xbf && bytes[at + 2] === 0xbd)) return true;
  }
  return false;
}

function readInt64(view: DataView, at: number, signed: boolean): number | bigint {
  const high = signed ? view.getInt32(at + 4, true) : view.getUint32(at + 4, true);
  if (high === 0) return view.getUint32(at, true);
  if (Math.abs(high) < SAFE_HIGH_HALF) return high * 2 ** 32 + view.getUint32(at, true);
  return signed ? view.getBigInt64(at, true) : view.getBigUint64(at, true);
}

// Dates and times start with their length, and leave out trailing parts that are zero.

function readDateTime(view: DataView, at: number, into: DateTime): number {
  const length = view.getUint8(at);
  into.year = length === 0 ? 0 : view.getUint16(at + 1, true);
  into.month = length === 0 ? 0 : view.getUint8(at + 3);
  into.day = length === 0 ? 0 : view.getUint8(at + 4);
  readClock(view, at + 5, length - 4, into);
  return at + 1 + length;
}

function readTime(view: DataView, at: number, into: Time): number {
  const length = view.getUint8(at);
  readClock(view, at + 6, length - 5, into);
  into.negative = length > 0 && view.getUint8(at + 1) === 1;
  if (length > 0) into.hour += view.getUint32(at + 2, true) * 24;
  return at + 1 + length;
}

function readClock(view: DataView, at: number, length: number, into: Clock): void {
  into.hour = length > 0 ? view.getUint8(at) : 0;
  into.minute = length > 0 ? view.getUint8(at + 1) : 0;
  into.second = length > 0 ? view.getUint8(at + 2) : 0;
  into.microsecond = length > 3 ? view.getUint32(at + 3, true) : 0;
}

/**
 * A stored BIT is sent as its bytes. A computed one, such as COALESCE(a, b), is sent as bytes or as decimal digits,
 * depending on the server, the function and the plan, and nothing says which. Nearly always only one reading fits.
 */
function readBits(
  bytes: Buffer,
  start: number,
  end: number,
  { length: width, stored }: WireColumn,
): number | bigint | undefined {
  const size = end - start;
  const fitsAsBytes = size === Math.ceil(width / 8) && (bytes[start] as number) < 2 ** (width - 8 * (size - 1));
  const fitsAsDigits = isDigits(bytes, start, end);
  if (fitsAsDigits && !fitsAsBytes) return narrow(BigInt(bytes.toString('ascii', start, end)));
  // Neither reading fits where MySQL has recoded the bytes as text.
  if (!fitsAsBytes || (fitsAsDigits && !stored)) return undefined;
  return size <= 6 ? bytes.readUIntBE(start, size) : narrow(BigInt(`0x${bytes.toString('hex', start, end)}`));
}

function isDigits(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (((bytes[at] as number) - ZERO) >>> 0 > 9) return false;
  return true;
}
