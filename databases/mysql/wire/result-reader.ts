import type { FieldPacket } from 'mysql2';
import { type Column, MAX_ROW_BYTES } from '../../../job/columns';
import { ROW_DIGEST_BYTES } from '../../../job/cursor';
import { type RowSink, ValueError } from '../../../job/row-sink';
import type { RowGate } from '../../database';
import { BlockFeeder } from '../../shared/block-feeder';
import { columnsChanged, MAX_WIRE_ROW_BYTES, RowFaults, type RowSummary, summariseRow } from '../../shared/row-summary';
import { hasFlag, isStoredBit, toColumn } from '../columns';
import { ServerError } from '../errors';
import { PacketReader } from './packet-reader';
import { FieldFlag, readWireColumn, requireKnownType, type WireColumn } from './protocol';
import { isNull, RowDecoder, widthOf } from './row-decoder';

const ROW = 0x00;
const END = 0xfe;
const ERROR = 0xff;

/** Follows the reply to an executed statement: a column count, definitions, an end marker, rows, an end marker. */
export class ResultReader {
  warnings = 0;
  readonly #packets = new PacketReader(this);
  readonly #faults: RowFaults;
  /** Read afresh, since a plan that goes through a temporary table can send other widths than were prepared. */
  #wireColumns?: WireColumn[];
  #decoder?: RowDecoder;
  #singleRows = 0;
  #instantWidths: number[] = [];
  #ended = false;

  constructor(
    private readonly fields: FieldPacket[],
    private readonly sink: RowSink,
    private readonly gate?: RowGate,
    private readonly columns: Column[] = fields.map((field) => toColumn(field)),
    /** The columns whose instants come last, after the gate's digest. */
    private readonly instants: number[] = [],
    /** The columns in a legacy character set. */
    private readonly watched: number[] = [],
  ) {
    this.#faults = new RowFaults(
      fields.map((f) => ({ name: f.name, isInPrimaryKey: hasFlag(f, FieldFlag.primaryKey) })),
      sink,
    );
  }

  get rows(): number {
    return this.#singleRows + (this.#packets.blocks?.rows ?? 0);
  }

  /** The watched columns that may have had a value that the server could not convert. */
  get marked(): number[] {
    return [...(this.#decoder?.marked ?? [])];
  }

  get heldBytes(): number {
    return this.#packets.heldBytes;
  }

  /** True once the server has said that the result is whole. Nothing else ends it. */
  push(chunk: Buffer): boolean {
    this.#packets.push(chunk);
    return this.#ended;
  }

  payload(bytes: Buffer, start: number, end: number): void {
    const marker = bytes[start];
    if (marker === ROW && this.#decoder) this.#readRow(this.#decoder, bytes, start, end);
    else if (marker === ERROR)
      throw new ServerError(bytes.readUInt16LE(start + 1), bytes.toString('utf8', start + 9, end));
    else if (!this.#wireColumns) this.#wireColumns = [];
    else if (marker !== END) {
      const field = this.fields[this.#wireColumns.length];
      this.#wireColumns.push(readWireColumn(bytes, end, field !== undefined && isStoredBit(field)));
    } else if (!this.#decoder) this.#beginRows(this.#wireColumns);
    else {
      this.warnings = bytes.readUInt16LE(start + 1);
      this.#ended = true;
    }
  }

  /** Refuses a row that is over the limit before the rest of it has arrived. */
  expect(payloadBytes: number, packets: Buffer[]): void {
    if (payloadBytes > MAX_WIRE_ROW_BYTES) this.#tooLarge(Buffer.concat(packets));
  }

  #tooLarge(beginning: Buffer): never {
    throw this.#faults.tooLarge(this.#summarise(beginning, 0), this.rows);
  }

  #beginRows(columns: WireColumn[]): void {
    if (columns.length !== this.#firstInstant + this.instants.length) throw columnsChanged();
    for (const [index, { name }] of this.fields.entries()) requireKnownType(columns[index]?.type as number, name);
    this.#instantWidths = columns.slice(this.#firstInstant).map(widthOf);
    this.#decoder = new RowDecoder(columns, this.columns, this.watched);
    if (!this.gate) this.#packets.blocks = BlockFeeder.for(this.sink, this.#decoder.blockFormat);
  }

  get #firstInstant(): number {
    return this.fields.length + (this.gate ? 1 : 0);
  }

  /** Reads the extra columns from the row's end, since their timestamps need them first. Returns where they start. */
  #readInstants(decoder: RowDecoder, bytes: Buffer, start: number, end: number): number {
    const first = this.#firstInstant;
    let at = end;
    for (let index = this.instants.length - 1; index >= 0; index--) {
      if (isNull(bytes, start, first + index)) continue;
      const width = this.#instantWidths[index] as number;
      at -= width;
      decoder.instants[this.instants[index] as number] = bytes.readUIntLE(at, Math.min(width, 4));
    }
    return at;
  }

  #readRow(decoder: RowDecoder, bytes: Buffer, start: number, rowEnd: number): void {
    const end = this.instants.length > 0 ? this.#readInstants(decoder, bytes, start, rowEnd) : rowEnd;
    if (this.gate && !isNull(bytes, start, this.fields.length) && !this.gate.admit(bytes, end - ROW_DIGEST_BYTES))
      return;
    if (end - start > MAX_ROW_BYTES && this.#summarise(bytes, start).dataBytes > MAX_ROW_BYTES) {
      this.#tooLarge(bytes.subarray(start, end));
    }
    try {
      decoder.decode(bytes, start, this.sink);
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      throw this.#faults.badValue(error, this.#summarise(bytes, start), this.rows);
    }
    this.#singleRows++;
  }

  #summarise(bytes: Buffer, start: number): RowSummary {
    return summariseRow((summary) => this.#decoder?.decode(bytes, start, summary));
  }
}
