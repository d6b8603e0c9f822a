// The messages with which the server answers COPY TO STDOUT. Each has a type, a length and a body.

import { messageBuffer, recycle } from '../../bytes/spare-buffers';
import { MAX_ROW_BYTES } from '../../job/columns';
import { ROW_DIGEST_BYTES } from '../../job/cursor';
import { type RowSink, ValueError } from '../../job/row-sink';
import type { RowGate } from '../database';
import { BlockFeeder } from '../shared/block-feeder';
import { MAX_WIRE_ROW_BYTES, type RowFaults, type RowSummary, summariseRow } from '../shared/row-summary';
import type { CopyDecoder } from './copy-decoder';
import { PostgresError } from './errors';

const HEADER_BYTES = 5;
const COPY_DATA = 0x64;
const ERROR = 0x45;
const NOTICE = 0x4e;
const READY = 0x5a;
/** A signature, flags and the length of an extension, which come before the first row. */
const PREAMBLE_BYTES = 19;

export abstract class CopyMessages {
  /** Why the server gave up, which it may do after any number of rows. */
  error?: PostgresError;
  warning?: string;
  protected blocks?: BlockFeeder;
  #hasBegun = false;
  #hasEnded = false;
  readonly #header = Buffer.alloc(HEADER_BYTES);
  /** The body of a message that spans chunks, once its header is whole. */
  #body?: Buffer;
  /** How much of the header, or then of the body, has arrived. */
  #filled = 0;

  /** `start` is that of the first of the row's `count` values, and `size` that of its message. */
  protected abstract readRow(bytes: Buffer, view: DataView, start: number, count: number, size: number): void;

  get heldBytes(): number {
    return this.#body?.length ?? 0;
  }

  /** The chunk is valid only during the call. True once the server is ready for another statement. */
  push(chunk: Buffer): boolean {
    const view = viewOfAll(chunk);
    this.blocks?.expectChunk();
    let at = 0;
    while (at < chunk.length) {
      if (this.#filled === 0 && !this.#body) at = this.#readWholeMessages(chunk, view, at);
      if (at < chunk.length) at = this.#readPiece(chunk, at);
    }
    return this.#hasEnded;
  }

  #readWholeMessages(chunk: Buffer, view: DataView, from: number): number {
    let at = from;
    while (at + HEADER_BYTES <= chunk.length) {
      const end = at + 1 + view.getInt32(at + 1);
      if (end > chunk.length) break;
      const fed = this.blocks?.feed(chunk, at) ?? at;
      if (fed === at) this.#readMessage(view.getUint8(at), chunk, view, at + HEADER_BYTES, end);
      at = Math.max(fed, end);
    }
    return at;
  }

  #readPiece(chunk: Buffer, from: number): number {
    let at = from;
    if (!this.#body) {
      at += this.#fill(this.#header, chunk, at);
      if (this.#filled < HEADER_BYTES) return at;
      // Of a row that is too large, only enough to name it is read.
      this.#body = messageBuffer(Math.min(this.#header.readInt32BE(1) - 4, MAX_WIRE_ROW_BYTES));
      this.#filled = 0;
    }
    const body = this.#body;
    at += this.#fill(body, chunk, at);
    if (this.#filled < body.length) return at;
    this.#body = undefined;
    this.#filled = 0;
    if (!this.blocks?.feedJoined(this.#header, body)) {
      this.#readMessage(this.#header[0] as number, body, viewOfAll(body), 0, body.length);
    }
    recycle(body);
    return at;
  }

  #fill(target: Buffer, chunk: Buffer, at: number): number {
    const copied = chunk.copy(target, this.#filled, at);
    this.#filled += copied;
    return copied;
  }

  #readMessage(type: number, bytes: Buffer, view: DataView, start: number, end: number): void {
    if (type === COPY_DATA) {
      const at = this.#hasBegun ? start : start + PREAMBLE_BYTES;
      this.#hasBegun = true;
      // A row starts with the number of its values. A negative number follows the last row.
      const count = view.getInt16(at);
      if (count >= 0) this.readRow(bytes, view, at + 2, count, end - start);
    } else if (type === READY) this.#hasEnded = true;
    else if (type === ERROR || type === NOTICE) this.#readReport(bytes.toString('utf8', start, end));
  }

  /** An error or a notice: fields that each start with a letter and end with a NUL. */
  #readReport(text: string): void {
    const fields = Object.fromEntries(text.split('\0').map((field) => [field[0], field.slice(1)]));
    const { V: severity = fields.S, C: code = '', M: message = '', D: detail, H: hint } = fields;
    if (severity === 'WARNING') this.warning ??= `PostgreSQL warned while reading: ${message}`;
    if (!/^(ERROR|FATAL|PANIC)$/.test(severity ?? '')) return;
    this.error = new PostgresError({ code, message, detail, hint });
    // The server hangs up next, and never says that it is ready.
    if (severity !== 'ERROR') throw this.error;
  }
}

export class CopyReader extends CopyMessages {
  #singleRows = 0;

  constructor(
    private readonly decoder: CopyDecoder,
    private readonly sink: RowSink,
    private readonly faults: RowFaults,
    private readonly gate?: RowGate,
  ) {
    super();
    const { types, zone } = decoder;
    if (!gate)
      this.blocks = BlockFeeder.for(sink, { module: 'postgres-rows', types, zone, valuesOffset: HEADER_BYTES + 2 });
  }

  get rows(): number {
    return this.#singleRows + (this.blocks?.rows ?? 0);
  }

  protected readRow(bytes: Buffer, view: DataView, start: number, count: number, size: number): void {
    if (size > MAX_ROW_BYTES) this.#checkSize(bytes, view, start, size >= MAX_WIRE_ROW_BYTES);
    if (this.#admits(bytes, view, start, count)) this.#decode(bytes, view, start);
  }

  #admits(bytes: Buffer, view: DataView, start: number, count: number): boolean {
    if (!this.gate) return true;
    let at = start;
    for (let column = 1; column < count; column++) at += 4 + Math.max(view.getInt32(at), 0);
    const length = view.getInt32(at);
    return length < 0 || this.gate.admit(bytes, at + 4 + length - ROW_DIGEST_BYTES);
  }

  #checkSize(bytes: Buffer, view: DataView, start: number, isCut: boolean): void {
    const summary = this.#summarise(bytes, view, start);
    if (isCut || summary.dataBytes > MAX_ROW_BYTES) throw this.faults.tooLarge(summary, this.rows);
  }

  #decode(bytes: Buffer, view: DataView, start: number): void {
    try {
      this.decoder.decode(bytes, view, start, this.sink);
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      throw this.faults.badValue(error, this.#summarise(bytes, view, start), this.rows);
    }
    this.#singleRows++;
  }

  #summarise(bytes: Buffer, view: DataView, start: number): RowSummary {
    return summariseRow((summary) => this.decoder.decode(bytes, view, start, summary));
  }
}

function viewOfAll(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
