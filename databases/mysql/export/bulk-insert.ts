// MariaDB can run one prepared INSERT for many rows. That costs it about half as much as LOAD DATA, which reads text.
import { createMemory, instantiate, STATIC_BYTES } from '../../../bytes/wasm';
import type { ColumnKind } from '../../../job/columns';
import type { TargetColumn } from '../../../job/export-steps';
import { markAsCopying } from '../../shared/statements';
import { TOO_MANY_STATEMENTS, unlessErrno } from '../errors';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { BulkType } from './bulk-types';
import { reasonOf } from './writer-session';

const COM_STMT_BULK_EXECUTE = 0xfa;
const SENDS_TYPES = 128;
const HEADER_BYTES = 4;
/** A payload of this size would be continued by another packet. */
const FULL_PACKET = 0xffffff;
const MOST_TEXT_BYTES = 6 * 2 ** 20;
const MOST_GROWTH = 5;

// Addresses in the converter's memory.
const TEXT = STATIC_BYTES;
const PACKET = TEXT + MOST_TEXT_BYTES + 64;
const TYPES = PACKET + HEADER_BYTES + 7;

const BINARY_TYPES: Partial<Record<ColumnKind, BulkType>> = {
  integer: BulkType.Integer,
  boolean: BulkType.Integer,
  float: BulkType.Double,
  double: BulkType.Double,
  date: BulkType.Date,
  datetime: BulkType.DateTime,
  timestamp: BulkType.DateTime,
};

export type BulkColumn = Pick<TargetColumn, 'name' | 'kind' | 'collation'>;

interface Converter {
  convert(start: number, end: number, types: number, columns: number): number;
}

/** Inserts rows that are spelt for LOAD DATA. */
export class BulkInsert {
  readonly #converter: Converter;
  readonly #memory: Buffer;
  #hasObjected = false;
  /** The socket has yet to take the packet, which must stay as it is. */
  #isSending = false;
  #prepared?: { text: Buffer; packet?: Buffer };

  /** `table` is quoted. It uses the session's one prepared statement. */
  static async open(
    session: Session,
    table: string,
    columns: BulkColumn[],
    mostBytes: number,
  ): Promise<BulkInsert | undefined> {
    const sql = `INSERT INTO ${table} (${columns.map(({ name }) => quoteName(name))}) VALUES (${columns.map(() => '?')})`;
    const statement = await unlessErrno([TOO_MANY_STATEMENTS], session.prepare(markAsCopying(sql)));
    return statement && new BulkInsert(session, statement.id, columns, Math.min(mostBytes, FULL_PACKET));
  }

  private constructor(
    private readonly session: Session,
    statementId: number,
    private readonly columns: BulkColumn[],
    private readonly mostBytes: number,
  ) {
    const memory = createMemory(TYPES + 2 * columns.length + MOST_GROWTH * MOST_TEXT_BYTES);
    this.#converter = instantiate<Converter>('bulk-rows', memory);
    this.#memory = Buffer.from(memory.buffer);
    const types = columns.flatMap((column) => [typeOf(column), 0]);
    this.#memory.set([COM_STMT_BULK_EXECUTE, 0, 0, 0, 0, SENDS_TYPES, 0, ...types], PACKET + HEADER_BYTES);
    this.#memory.writeUInt32LE(statementId, PACKET + HEADER_BYTES + 1);
  }

  /** Makes the packet of the next `write` ahead of time, while the server works on the one before. */
  prepare(text: Buffer): void {
    if (!this.#isSending) this.#prepared = { text, packet: this.#toPacket(text) };
  }

  /**
   * Within a transaction. It gives false, with nothing inserted, unless the server takes all the rows without a warning.
   * They must then go by LOAD DATA, which finds out what is wrong.
   */
  async write(text: Buffer, rows: number, onSent: () => void): Promise<boolean> {
    const { session } = this;
    const prepared = this.#prepared;
    this.#prepared = undefined;
    const packet = prepared && isSameView(prepared.text, text) ? prepared.packet : this.#toPacket(text);
    if (!packet) return false;

    this.#isSending = true;
    await session.write('SAVEPOINT decant_bulk');
    const reply = session.writePacket(packet, () => {
      this.#isSending = false;
      onSent();
    });
    const result = await reply.catch((error: unknown) => void reasonOf(error));
    if (result?.rows === rows && !result.hasWarnings) return true;
    // Otherwise each half of this batch would be sent twice too.
    this.#hasObjected = true;
    await session.write('ROLLBACK TO SAVEPOINT decant_bulk');
    return false;
  }

  #toPacket(text: Buffer): Buffer | undefined {
    if (this.#hasObjected || text.length > MOST_TEXT_BYTES) return undefined;
    const memory = this.#memory;
    memory.set(text, TEXT);
    for (;;) {
      const end = this.#converter.convert(TEXT, TEXT + text.length, TYPES, this.columns.length);
      if (end - PACKET > this.mostBytes) return undefined;
      if (end > 0) {
        memory.writeUIntLE(end - PACKET - HEADER_BYTES, PACKET, 3);
        return memory.subarray(PACKET, end);
      }
      // From here on, the server reads that column's text itself.
      const type = TYPES + 2 * ~end;
      if ((memory[type] as number) >= BulkType.Blob) return undefined;
      memory[type] = BulkType.Blob;
    }
  }
}

function typeOf({ kind, collation }: BulkColumn): BulkType {
  if (kind === 'text' && !collation?.startsWith('utf8mb4')) return BulkType.String;
  return BINARY_TYPES[kind] ?? BulkType.Blob;
}

function isSameView(one: Buffer, other: Buffer): boolean {
  return one.buffer === other.buffer && one.byteOffset === other.byteOffset && one.length === other.length;
}
