// The log has each value as the server prints it under the session's settings. This gives a sink what `CopyDecoder` would.
import { isUtf8 } from 'node:buffer';
import { OutputBuffer } from '../../../bytes/output-buffer';
import { MINUS, POINT, ZERO } from '../../../bytes/spelling/ascii';
import { blankTimestamp, instantOf, UTC, ZoneClock } from '../../../bytes/zone-clock';
import { POWERS } from '../../../formats/typed/decimals';
import { type Clock, type DateTime, type RowSink, type Time, ValueError } from '../../../job/row-sink';
import type { MirroredTable } from '../../change-log';
import type { Row } from '../../database';
import { lookUpFields } from '../columns';
import { selectFields } from '../row-stream';
import type { PostgresSession } from '../session';
import { quoteName } from '../sql';
import { WireType } from '../wire-type';
import { readSessionZone } from '../zone-rules';

const TRUE = 0x74;
const DATE_BYTES = 10;
const CLOCK_BYTES = 8;
/** The largest power of ten that a double holds exactly. */
const EXACT_POWER = 22;
/** The only float whose shortest digits, read as a double, then round to its neighbour. */
const MISREAD_FLOAT = { printed: 7.038531e-26, value: 7.038530691851209e-26 };

/** How the session's locale prints money. */
interface Money {
  scale: number;
  /** A byte that only negative amounts have. */
  sign: number;
}

export async function openPrintedValues(
  session: PostgresSession,
  { table, columns, sink }: MirroredTable & { sink: RowSink },
  storesAnyBytes: boolean,
): Promise<PrintedValues> {
  const sql = `SELECT ${columns.map(({ name }) => quoteName(name))} FROM ${session.dialect.quoteTable(table)}`;
  const fields = await lookUpFields(session, sql, (await session.describe(sql)).fields);
  const types = selectFields(fields, sink, storesAnyBytes).map(({ type }) => type);
  const zone = types.includes(WireType.Timestamp) ? await readSessionZone(session) : UTC;
  const money = types.includes(WireType.Money) ? await readMoney(session) : { scale: 0, sign: 0 };
  return new PrintedValues(Uint8Array.from(types), new ZoneClock(zone), money, sink);
}

async function readMoney(session: PostgresSession): Promise<Money> {
  const sql = 'SELECT scale(0::money::numeric), 1000000::money AS positive, (-1000000)::money AS negative';
  const { scale, positive, negative } = (await session.query(sql))[0] as Row;
  const sign = Buffer.from(negative as string).find((byte) => !Buffer.from(positive as string).includes(byte));
  return { scale: Number(scale), sign: sign ?? MINUS };
}

export class PrintedValues {
  readonly #dateTime = blankTimestamp();
  readonly #timestamp = blankTimestamp();
  readonly #time: Time = { negative: false, hour: 0, minute: 0, second: 0, microsecond: 0 };
  readonly #out = new OutputBuffer();

  constructor(
    private readonly types: Uint8Array,
    private readonly clock: ZoneClock,
    private readonly money: Money,
    private readonly sink: RowSink,
  ) {}

  /** Throws a `ValueError` for a value that a SELECT would refuse. */
  send(column: number, bytes: Buffer, start: number, end: number): void {
    const { sink } = this;
    switch (this.types[column] as WireType) {
      case WireType.Boolean:
        sink.integer(column, bytes[start] === TRUE ? 1 : 0);
        break;
      case WireType.Int16:
      case WireType.Int32:
      case WireType.UInt32:
      case WireType.Int64:
        sink.integer(column, readInteger(bytes, start, end));
        break;
      case WireType.Float:
        sink.float(column, toFloat(readDouble(bytes, start, end)));
        break;
      case WireType.Double:
        sink.double(column, readDouble(bytes, start, end));
        break;
      case WireType.Numeric:
        if (!isDigit(bytes[end - 1] as number)) throw new ValueError(column, 'is no decimal number');
        sink.decimal(column, bytes, start, end);
        break;
      case WireType.Money:
        this.#sendMoney(column, bytes, start, end);
        break;
      case WireType.Date:
      case WireType.DateTime:
        readDateTime(column, bytes, start, end, this.#dateTime);
        sink.dateTime(column, this.#dateTime);
        break;
      case WireType.Time:
        readClock(bytes, start, end, this.#time);
        sink.time(column, this.#time);
        break;
      case WireType.Timestamp:
        this.#sendTimestamp(column, bytes, start, end);
        break;
      case WireType.Text:
        sink.text(column, bytes, start, end);
        break;
      case WireType.UncheckedText:
        if (!isUtf8(bytes.subarray(start, end))) throw new ValueError(column, 'is not UTF-8');
        sink.text(column, bytes, start, end);
        break;
      default:
        this.#sendBinary(column, bytes, start, end);
    }
  }

  /** Whatever the locale puts around and between them, the digits are those of the amount. */
  #sendMoney(column: number, bytes: Buffer, start: number, end: number): void {
    const { scale, sign } = this.money;
    const out = this.#out.reserve(end - start + 2);
    let first = 1;
    let at = 1;
    for (let index = start; index < end; index++) {
      const byte = bytes[index] as number;
      if (isDigit(byte)) out[at++] = byte;
      else if (byte === sign) out[--first] = MINUS;
    }
    if (scale > 0) {
      out.copyWithin(at - scale + 1, at - scale, at);
      out[at++ - scale] = POINT;
      while (out[at - 1] === ZERO && out[at - 2] !== POINT) at--;
    }
    this.sink.decimal(column, out, first, at);
  }

  /** It ends with an offset, such as `+05`, `-03:30` or `+00:19:32`. */
  #sendTimestamp(column: number, bytes: Buffer, start: number, end: number): void {
    const value = this.#timestamp;
    const sign = readDateTime(column, bytes, start, end, value);
    let offset = 0;
    for (let at = sign + 1, unit = 3600; at < end; at += 3, unit /= 60) offset += unit * readPair(bytes, at);
    value.offset = bytes[sign] === MINUS ? -offset : offset;
    this.sink.dateTime(column, this.clock.show(instantOf(value), value.microsecond, value));
  }

  /** Pairs of hex digits, after `\x`. */
  #sendBinary(column: number, bytes: Buffer, start: number, end: number): void {
    const out = this.#out.reserve((end - start) >> 1);
    let length = 0;
    for (let at = start + 2; at < end; at += 2) {
      out[length++] = (hexDigit(bytes[at] as number) << 4) | hexDigit(bytes[at + 1] as number);
    }
    this.sink.binary(column, out, 0, length);
  }
}

function isDigit(byte: number): boolean {
  return byte >= ZERO && byte <= ZERO + 9;
}

function hexDigit(byte: number): number {
  return (byte & 15) + 9 * (byte >> 6);
}

function readPair(bytes: Buffer, at: number): number {
  return ((bytes[at] as number) - ZERO) * 10 + (bytes[at + 1] as number) - ZERO;
}

function readInteger(bytes: Buffer, start: number, end: number): number | bigint {
  const isNegative = bytes[start] === MINUS;
  let size = 0;
  for (let at = isNegative ? start + 1 : start; at < end; at++) size = size * 10 + ((bytes[at] as number) - ZERO);
  if (size > Number.MAX_SAFE_INTEGER) return BigInt(bytes.toString('latin1', start, end));
  return isNegative ? -size : size;
}

/** The quotient of two exact numbers is rounded correctly. Any other value is left to the language, whose words are the server's. */
function readDouble(bytes: Buffer, start: number, end: number): number {
  const isNegative = bytes[start] === MINUS;
  let digits = 0;
  let scale = 0;
  for (let at = isNegative ? start + 1 : start; at < end; at++) {
    const byte = bytes[at] as number;
    if (byte === POINT) scale = end - at - 1;
    else digits = isDigit(byte) ? digits * 10 + (byte - ZERO) : Number.NaN;
  }
  if (!(digits <= Number.MAX_SAFE_INTEGER && scale <= EXACT_POWER)) return Number(bytes.toString('latin1', start, end));
  return (isNegative ? -digits : digits) / (POWERS[scale] as number);
}

function toFloat(printed: number): number {
  return Math.abs(printed) === MISREAD_FLOAT.printed ? Math.sign(printed) * MISREAD_FLOAT.value : Math.fround(printed);
}

/** Gives the place after it. The infinities and dates BC end in a letter. */
function readDateTime(column: number, bytes: Buffer, start: number, end: number, into: DateTime): number {
  if (bytes[start + 4] !== MINUS || !isDigit(bytes[end - 1] as number)) {
    throw new ValueError(column, 'is outside the years 1 to 9999');
  }
  into.year = readPair(bytes, start) * 100 + readPair(bytes, start + 2);
  into.month = readPair(bytes, start + 5);
  into.day = readPair(bytes, start + 8);
  if (end - start > DATE_BYTES) return readClock(bytes, start + DATE_BYTES + 1, end, into);
  into.hour = into.minute = into.second = into.microsecond = 0;
  return end;
}

/** Gives the place after it. */
function readClock(bytes: Buffer, start: number, end: number, into: Clock): number {
  into.hour = readPair(bytes, start);
  into.minute = readPair(bytes, start + 3);
  into.second = readPair(bytes, start + 6);
  let at = start + CLOCK_BYTES;
  let microsecond = 0;
  if (at < end && bytes[at] === POINT) {
    for (let unit = 100_000; ++at < end && isDigit(bytes[at] as number); unit = (unit / 10) | 0) {
      microsecond += unit * ((bytes[at] as number) - ZERO);
    }
  }
  into.microsecond = microsecond;
  return at;
}
