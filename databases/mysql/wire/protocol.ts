import { DecantError } from '../../../job/errors';
import { ServerError } from '../errors';

export const FieldType = {
  oldDecimal: 0,
  tiny: 1,
  short: 2,
  long: 3,
  float: 4,
  double: 5,
  null: 6,
  timestamp: 7,
  longLong: 8,
  int24: 9,
  date: 10,
  time: 11,
  dateTime: 12,
  year: 13,
  /** A DATE, as MySQL before 5.7.22 labels one from a UNION. */
  newDate: 14,
  varChar: 15,
  bit: 16,
  vector: 242,
  json: 245,
  decimal: 246,
  enum: 247,
  set: 248,
  tinyBlob: 249,
  mediumBlob: 250,
  longBlob: 251,
  blob: 252,
  varString: 253,
  string: 254,
  geometry: 255,
} as const;

export const FieldFlag = {
  notNull: 1,
  primaryKey: 2,
  unsigned: 32,
  binary: 128,
  enum: 256,
  autoIncrement: 512,
  set: 2048,
  setOnUpdate: 8192,
} as const;

export const BINARY_CHARSET = 63;
const KNOWN_TYPES = new Set<number>(Object.values(FieldType));

/** Nothing says how the values of another type are laid out, or what their bytes mean. */
export function requireKnownType(type: number, column: string): void {
  if (KNOWN_TYPES.has(type)) return;
  throw new DecantError(
    'Refused',
    `The server sends column ${column} as type ${type} of its protocol, which Decant cannot read. Convert it with ` +
      'CAST in `source.query`, or leave it out with `source.columns`.',
  );
}

/** MySQL labels JSON as binary, though it sends UTF-8. */
export function isBinary(type: number, charset: number): boolean {
  return type === FieldType.vector || (charset === BINARY_CHARSET && type !== FieldType.json);
}

/** How one column's values are laid out in a row. */
export interface WireColumn {
  type: number;
  flags: number;
  charset: number;
  length: number;
  /** Of a BIT: whether it comes straight from a table. */
  stored: boolean;
}

/** The fixed part of a column definition is its last twelve bytes, after names of any length. */
export function readWireColumn(bytes: Buffer, end: number, stored: boolean): WireColumn {
  return {
    stored,
    charset: bytes.readUInt16LE(end - 12),
    length: bytes.readUInt32LE(end - 10),
    type: bytes.readUInt8(end - 6),
    flags: bytes.readUInt16LE(end - 5),
  };
}

/** COM_STMT_EXECUTE with no cursor and no parameters. */
export function executePacket(statementId: number): Buffer {
  const packet = Buffer.from([10, 0, 0, 0, 0x17, 0, 0, 0, 0, 0, 1, 0, 0, 0]);
  packet.writeUInt32LE(statementId, 5);
  return packet;
}

/** Throws the error that an ERR packet's payload holds, or reads an OK packet's. */
export function readOk(reply: Buffer): { rows: number; hasWarnings: boolean } {
  if (reply[0] !== 0) throw new ServerError(reply.readUInt16LE(1), reply.toString('utf8', 9));
  const widthAt = (at: number): number => [3, 4, 9][(reply[at] as number) - 0xfc] ?? 1;
  const rowsWidth = widthAt(1);
  const rows = rowsWidth === 1 ? (reply[1] as number) : reply.readUIntLE(2, Math.min(6, rowsWidth - 1));
  // The last id and the status lie between.
  return { rows, hasWarnings: reply.readUInt16LE(1 + rowsWidth + widthAt(1 + rowsWidth) + 2) > 0 };
}
