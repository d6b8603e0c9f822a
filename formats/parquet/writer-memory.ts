import { createMemory, instantiate, STATIC_BYTES } from '../../bytes/wasm';
import type { Reading } from '../typed/readings';

/** Those of parquet-writer.as.ts. */
interface Exports {
  /** Gives an address that is a multiple of 16. */
  allocate(bytes: number): number;
  release(address: number): void;
  putNumbers(
    cell: number,
    stride: number,
    rows: number,
    levels: number,
    out: number,
    width: number,
    isBigEndian: boolean,
    reading: Reading,
    given: number,
    min: bigint,
    max: bigint,
  ): number;
  putBytes(cell: number, stride: number, rows: number, levels: number, out: number, limit: number): number;
  packBits(start: number, count: number, spare: number): number;
  integerBounds(start: number, end: number, width: number, found: number): void;
  floatBounds(start: number, end: number, width: number, found: number): number;
  byteBounds(start: number, end: number, width: number, isDecimal: boolean, found: number): void;
  lookUp(
    start: number,
    end: number,
    width: number,
    places: number,
    slots: number,
    slotBits: number,
    offsets: number,
    entries: number,
    capacity: number,
    count: number,
  ): number;
  putLevels(present: number, rows: number, count: number, numbers: number, to: number): number;
  putRuns(numbers: number, count: number, bits: number, to: number): number;
  snappyLiteral(from: number, end: number, to: number): number;
  snappyNumbers(
    from: number,
    start: number,
    end: number,
    recent: number,
    to: number,
    width: number,
    keyBytes: number,
  ): number;
  snappyStrings(from: number, start: number, end: number, recent: number, to: number, width: number): number;
}

/** The memory in which one writer fills and encodes its pages, and the WebAssembly that works on it. */
export class WriterMemory {
  readonly memory = createMemory(STATIC_BYTES);
  readonly exports = instantiate<Exports>('parquet-writer', this.memory);
  #bytes = Buffer.from(this.memory.buffer);
  #view = new DataView(this.memory.buffer);

  /** This and `view` are valid until something is allocated. */
  get bytes(): Buffer {
    if (this.#bytes.length === 0) this.#renew();
    return this.#bytes;
  }

  get view(): DataView {
    if (this.#bytes.length === 0) this.#renew();
    return this.#view;
  }

  #renew(): void {
    this.#bytes = Buffer.from(this.memory.buffer);
    this.#view = new DataView(this.memory.buffer);
  }
}
