// MariaDB can run one prepared INSERT for many rows. That costs it a third less than LOAD DATA, which reads byte by byte.
import { createMemory, instantiate, STATIC_BYTES } from '../../../bytes/wasm';
import type { TargetColumn } from '../../../job/export-steps';
import { markAsCopying } from '../../shared/statements';
import { TOO_MANY_STATEMENTS, unlessErrno } from '../errors';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { FieldType } from '../wire/protocol';
import { reasonOf } from './writer-session';

const COM_STMT_BULK_EXECUTE = 0xfa;
const SENDS_TYPES = 128;
const HEADER_BYTES = 4;
/** Of text. Twice as many fit in one packet. */
const MOST_BYTES = 6 * 2 ** 20;
const SLACK_BYTES = 64;
const PACKET = STATIC_BYTES + MOST_BYTES + SLACK_BYTES;

export type BulkColumn = Pick<TargetColumn, 'name' | 'kind' | 'collation'>;

/**
 * Within a transaction: inserts the rows of a LOAD DATA's text. It gives false, with nothing inserted, unless the server
 * takes them all without a warning. They must then go by LOAD DATA, which finds out what is wrong.
 */
type BulkInsert = (text: Buffer, rows: number, onSent: () => void) => Promise<boolean>;

interface Converter {
  convert(from: number, end: number, out: number): number;
}

/** `table` is quoted. It uses the session's one prepared statement. */
export async function prepareBulkInsert(
  session: Session,
  table: string,
  columns: BulkColumn[],
  maxPacketBytes: number,
): Promise<BulkInsert | undefined> {
  const sql = `INSERT INTO ${table} (${columns.map(({ name }) => quoteName(name))}) VALUES (${columns.map(() => '?')})`;
  const statement = await unlessErrno([TOO_MANY_STATEMENTS], session.prepare(markAsCopying(sql)));
  if (!statement) return undefined;
  const toPacket = packetWriter(statement.id, columns);
  let hasObjected = false;

  return async (text, rows, onSent) => {
    const packet = !hasObjected && toPacket(text);
    if (!packet || packet.length > maxPacketBytes) return false;
    await session.write('SAVEPOINT decant_bulk');
    const result = await session.writePacket(packet, onSent).catch((error: unknown) => void reasonOf(error));
    if (result?.rows === rows && !result.hasWarnings) return true;
    // Otherwise each half of this batch would be sent twice too.
    hasObjected = true;
    await session.write('ROLLBACK TO SAVEPOINT decant_bulk');
    return false;
  };
}

/** Each packet is valid until the next. */
function packetWriter(statementId: number, columns: BulkColumn[]): (text: Buffer) => Buffer | undefined {
  const types = columns.flatMap((column) => [typeOf(column), 0]);
  const head = Buffer.from([0, 0, 0, 0, COM_STMT_BULK_EXECUTE, 0, 0, 0, 0, SENDS_TYPES, 0, ...types]);
  head.writeUInt32LE(statementId, HEADER_BYTES + 1);
  const memory = createMemory(PACKET + head.length + 2 * MOST_BYTES + SLACK_BYTES);
  const { convert } = instantiate<Converter>('bulk-rows', memory);
  const bytes = Buffer.from(memory.buffer);
  bytes.set(head, PACKET);

  return (text) => {
    if (text.length > MOST_BYTES) return undefined;
    bytes.set(text, STATIC_BYTES);
    const end = convert(STATIC_BYTES, STATIC_BYTES + text.length, PACKET + head.length);
    if (end === 0) return undefined;
    bytes.writeUIntLE(end - PACKET - HEADER_BYTES, PACKET, 3);
    return bytes.subarray(PACKET, end);
  };
}

/** The server is quicker with a blob, since it neither converts it nor counts its characters. It still checks them. */
function typeOf({ kind, collation }: BulkColumn): number {
  return kind !== 'text' || collation?.startsWith('utf8mb4') ? FieldType.blob : FieldType.varString;
}
