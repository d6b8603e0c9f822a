// Seeded rows as each server would send them, most with plain values and some with values at or past every edge.
import { toColumn } from '../../../databases/mysql/columns';
import { FieldFlag, FieldType } from '../../../databases/mysql/wire/protocol';
import { ResultReader } from '../../../databases/mysql/wire/result-reader';
import { CopyDecoder } from '../../../databases/postgres/copy-decoder';
import { CopyReader } from '../../../databases/postgres/copy-reader';
import { WireType } from '../../../databases/postgres/wire-type';
import { RowFaults } from '../../../databases/shared/row-summary';
import type { Column, ColumnKind, ZoneRules } from '../../../job/columns';
import type { RowSink } from '../../../job/row-sink';
import { columnOf } from './encode';

export interface WireRows {
  columns: Column[];
  /** Each is one message. */
  rows: Buffer[];
  /** A reader that has had all that comes before the rows. */
  open(sink: RowSink): { rows: number; push(chunk: Buffer): boolean };
}

let lastSeed = 1;
let state = 1;
export function seed(value: number): void {
  lastSeed = value;
  state = value;
}
export function below(limit: number): number {
  state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
  return Math.floor((state / 2 ** 32) * limit);
}
const pick = <T>(choices: readonly T[]): T => choices[below(choices.length)];
const seldom = <T>(unusual: readonly T[], usual: T): T => (below(40) === 0 ? pick(unusual) : usual);
const randomBytes = (length: number): Buffer => Buffer.from(Array.from({ length }, () => below(256)));
const digits = (length: number): string => Array.from({ length }, () => below(10)).join('');

/** The clocks go forward at 02:00 on 2021-03-28, and back at 03:00 on 2021-10-31. */
export const ZONE: ZoneRules = { changes: [1_616_893_200, 1_635_642_000], offsets: [3600, 7200, 3600], recurs: true };

function text(): Buffer {
  const special = () => pick([...',"\'\\\n\r\t\0\x01\x1a|?', '\uFEFF', '\uFFFD', '""']);
  const piece = () => (below(60) === 0 ? special() : pick(['a', 'Z9', ' ', 'é', '商品', '😀', 'sixteen letters.']));
  const usual = Array.from({ length: seldom([200], below(7)) }, piece).join('');
  return Buffer.from(seldom(['null', 'NULL', '\\N', '\\.', 'nul', 'nulls', '"a', "'a", '\uFEFFa'], usual));
}

export function double(): number {
  const usual = pick([
    () => Number(`${digits(1 + below(9))}.${digits(below(12))}`),
    () => (1 + below(2 ** 32) / 2 ** 32 + below(2 ** 20) / 2 ** 52) * 2 ** (below(34) - 10),
    () => below(2 ** 24) / 2 ** below(24),
    () => below(1e6) / 977,
  ])();
  const edges = [0, 1e-3, 1e7, 1e15, 2 ** -9, 1].flatMap((edge) =>
    [1, 1 - 2 ** -53, 1 + 2 ** -52].map((by) => edge * by),
  );
  const large = below(2 ** 32) * 2 ** below(22) + below(64) / 64;
  return pick([1, -1]) * seldom([pick(edges), large, 10 ** below(18), 1e-9, Number.NaN, Infinity], usual);
}

/** Little-endian. Every number of digits comes up. */
function integer(width: number): Buffer {
  const bytes = Buffer.alloc(8);
  const usual = BigInt(digits(1 + below(18))) * pick([1n, 1n, 1n, -1n]);
  bytes.writeBigInt64LE(seldom([-(2n ** 63n), 2n ** 63n - 1n, 10n ** 8n, 10n ** 16n, 10n ** 8n - 1n], usual));
  return bytes.subarray(0, width);
}

const bytesOf = (values: { buffer: ArrayBuffer }): Buffer => Buffer.from(values.buffer);
const microseconds = (): number => pick([0, 0, below(1e6), below(1000) * 1000, below(10) * 1e5]);
/** Seconds since 1970, often near a change of the clocks. */
const seconds = (): number =>
  pick([pick(ZONE.changes) + below(12) * 1800 * pick([1, -1]) - below(2), below(2 ** 32), below(2 ** 31)]);

function counted(bytes: Buffer): Buffer {
  const { length } = bytes;
  return Buffer.from([...(length < 251 ? [length] : [0xfc, length & 255, length >> 8]), ...bytes]);
}

function mysqlClock(at: Date): number[] {
  const fraction = microseconds();
  const clock = [at.getUTCHours(), at.getUTCMinutes(), at.getUTCSeconds()];
  return fraction ? [...clock, ...bytesOf(Uint32Array.of(fraction))] : clock;
}

function mysqlDate(hasClock: boolean): Buffer {
  const at = new Date(seconds() * 1000);
  const year = seldom([0, 1, 987, 1582, 9999], at.getUTCFullYear());
  const date = [year & 255, year >> 8, seldom([0, 2], at.getUTCMonth() + 1), at.getUTCDate()];
  return counted(Buffer.from(seldom([[], date], hasClock ? [...date, ...mysqlClock(at)] : date)));
}

function mysqlTime(): Buffer {
  const time = [seldom([1], 0), seldom([1, 34], 0), 0, 0, 0, ...mysqlClock(new Date(seconds() * 1000))];
  return counted(Buffer.from(seldom([[]], time)));
}

type Field = { columnLength?: number; flags?: number; decimals?: number; characterSet?: number };
const unsigned = { flags: FieldFlag.unsigned };
const mysqlDecimal = () => counted(Buffer.from(pick(['', '-']) + digits(1 + below(20)) + pick(['', `.${digits(2)}`])));
const MYSQL_TYPES: [type: number, value: () => Buffer, field?: Field][] = [
  [FieldType.tiny, () => integer(1)],
  [FieldType.tiny, () => integer(1), unsigned],
  [FieldType.tiny, () => Buffer.of(seldom([2, 255], below(2))), { columnLength: 1 }],
  [FieldType.short, () => integer(2)],
  [FieldType.short, () => integer(2), unsigned],
  [FieldType.long, () => integer(4)],
  [FieldType.long, () => integer(4), unsigned],
  [FieldType.longLong, () => integer(8)],
  [FieldType.longLong, () => integer(8), unsigned],
  [FieldType.year, () => bytesOf(Uint16Array.of(seldom([0], 1901 + below(255))))],
  [FieldType.bit, () => Buffer.of(1, seldom([0x31, 2], below(2))), { columnLength: 1 }],
  [FieldType.float, () => bytesOf(Float32Array.of(double()))],
  [FieldType.double, () => bytesOf(Float64Array.of(double()))],
  [FieldType.double, () => bytesOf(Float64Array.of(below(1e6) / 8)), { decimals: 2 }],
  [FieldType.decimal, mysqlDecimal, { decimals: 2, columnLength: 24 }],
  [FieldType.date, () => mysqlDate(false)],
  [FieldType.dateTime, () => mysqlDate(true), { decimals: 0 }],
  [FieldType.dateTime, () => mysqlDate(true), { decimals: 3 }],
  [FieldType.timestamp, () => mysqlDate(true), { decimals: 6 }],
  [FieldType.time, mysqlTime, { decimals: 2 }],
  [FieldType.varString, () => counted(text()), { characterSet: 45 }],
  [FieldType.blob, () => counted(randomBytes(seldom([300], below(5))))],
];

function packetOf(payload: Uint8Array | number[]): Buffer {
  return Buffer.concat([bytesOf(Uint32Array.of(payload.length)), Buffer.from(payload)]);
}

/** Four seeds in a row have every type between them, and each has text at both ends. */
function someOf<Type>(types: Type[], textType: Type): Type[] {
  return [textType, ...types.filter((_, index) => index % 4 === lastSeed % 4), textType];
}

export function mysqlRows(count: number): WireRows {
  const types = someOf(MYSQL_TYPES, MYSQL_TYPES.at(-2));
  const usual = { columnLength: 10, flags: 0, decimals: 31, characterSet: 63 };
  const fields = types.map(([columnType, , field], i) => ({ ...usual, ...field, columnType, name: `c${i}` }));
  const columns = fields.map(toColumn).map((each) => (each.kind === 'timestamp' ? { ...each, zone: ZONE } : each));
  // Each timestamp's instant follows the row's own values.
  const instants = columns.flatMap(({ zone }, column) => (zone ? column : []));
  const sent = [...fields, ...instants.map(() => ({ ...usual, columnType: FieldType.longLong }))];
  types.push(...instants.map(() => [FieldType.longLong, () => int64(BigInt(seconds())).reverse()]));
  const definitions = sent.map(({ characterSet, columnLength, columnType, flags }) =>
    packetOf([3, characterSet, 0, columnLength, 0, 0, 0, columnType, flags, 0, 0, 0, 0]),
  );
  const rows = Array.from({ length: count }, () => {
    const head = Buffer.alloc(1 + ((types.length + 9) >> 3));
    const values = types.flatMap(([, value], column) => {
      if (column >= fields.length || below(10) > 0) return [value()];
      head[1 + ((column + 2) >> 3)] |= 1 << ((column + 2) & 7);
      return [];
    });
    return packetOf(Buffer.concat([head, ...values]));
  });
  function open(sink: RowSink) {
    const reader = new ResultReader(fields, sink, undefined, columns, instants, [0]);
    reader.push(Buffer.concat([packetOf([fields.length]), ...definitions, packetOf([0xfe, 0, 0, 0, 0])]));
    return reader;
  }
  return { columns, rows, open };
}

function numeric(): Buffer {
  const groups = Array.from({ length: below(5) }, () => pick([below(10_000), below(10_000), 0, 1000]));
  const head = [groups.length, below(7) - 3, seldom([0xc000], pick([0, 0x4000])), below(10)];
  return bytesOf(Int16Array.of(...head, ...groups)).swap16();
}

const FIRST_AND_LAST_DAYS = [-730_120, -730_119, -730_118, 2_921_938, 2_921_939, 2_921_940];
const int64 = (value: bigint): Buffer => bytesOf(BigInt64Array.of(value)).reverse();

function postgresTimestamp(): Buffer {
  const far = pick(FIRST_AND_LAST_DAYS) * 86_400 + pick([-1, 0, 80_000]);
  const usual = BigInt(seldom([far], seconds() - 946_684_800)) * 1_000_000n + BigInt(microseconds());
  return int64(seldom([2n ** 63n - 1n, -(2n ** 63n)], usual));
}

const postgresDay = () => seldom([...FIRST_AND_LAST_DAYS, 2 ** 31 - 1, -(2 ** 31)], below(3_650_000) - 730_000);
export const POSTGRES_TYPES: [type: WireType, kind: ColumnKind, value: () => Buffer][] = [
  [WireType.Boolean, 'boolean', () => Buffer.of(below(2))],
  [WireType.Int16, 'integer', () => integer(2).reverse()],
  [WireType.Int32, 'integer', () => integer(4).reverse()],
  [WireType.UInt32, 'integer', () => integer(4).reverse()],
  [WireType.Int64, 'integer', () => integer(8).reverse()],
  [WireType.Float, 'float', () => bytesOf(Float32Array.of(double())).reverse()],
  [WireType.Double, 'double', () => bytesOf(Float64Array.of(double())).reverse()],
  [WireType.Numeric, 'decimal', numeric],
  [WireType.Money, 'decimal', numeric],
  [WireType.Date, 'date', () => bytesOf(Int32Array.of(postgresDay())).reverse()],
  [WireType.Time, 'time', () => int64(BigInt(seldom([86_400e6], below(86_400) * 1e6 + microseconds())))],
  [WireType.DateTime, 'datetime', postgresTimestamp],
  [WireType.Timestamp, 'timestamp', postgresTimestamp],
  [WireType.Text, 'text', text],
  [WireType.Binary, 'binary', () => randomBytes(below(5))],
];

const int32 = (value: number): Buffer => bytesOf(Int32Array.of(value)).reverse();

export function postgresRows(count: number, types = someOf(POSTGRES_TYPES, POSTGRES_TYPES.at(-2))): WireRows {
  const columns = types.map(([, kind], i) => ({
    ...columnOf(`c${i}`, kind),
    ...(kind === 'timestamp' && { zone: ZONE }),
  }));
  const messageOf = (body: Buffer): Buffer => Buffer.concat([Buffer.from('d'), int32(body.length + 4), body]);
  const rows = Array.from({ length: count }, () => {
    const values = types.map(([, , value]) => below(10) > 0 && value());
    const parts = values.flatMap((value) => (value ? [int32(value.length), value] : [int32(-1)]));
    return messageOf(Buffer.concat([Buffer.of(0, types.length), ...parts]));
  });
  function open(sink: RowSink) {
    const decoder = new CopyDecoder(
      types.map(([type]) => type),
      ZONE,
    );
    const reader = new CopyReader(
      decoder,
      sink,
      new RowFaults(columns.map(({ name }) => ({ name, isInPrimaryKey: false }))),
    );
    // The preamble, with no row after it.
    reader.push(messageOf(Buffer.concat([Buffer.alloc(19), Buffer.of(255, 255)])));
    return reader;
  }
  return { columns, rows, open };
}
