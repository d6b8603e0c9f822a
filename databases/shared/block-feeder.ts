import { BLOCK_BYTES, CELL_BYTES } from '../../bytes/cells';
import { instantiate } from '../../bytes/wasm';
import { ZoneClock } from '../../bytes/zone-clock';
import type { ZoneRules } from '../../job/columns';
import type { BlockSink, RowSink, WasmMemory } from '../../job/row-sink';
import { CELLS, PERIODS, ROW_STARTS, SCRATCH, TYPES, WIRE } from './block-area';

/** A driver's WebAssembly, which turns its messages into cells. It lives in the sink's memory, so it has no tables. */
export interface BlockFormat {
  module: string;
  types: Uint8Array;
  zone: ZoneRules;
  /** Where each row's values start in its message. */
  valuesOffset: number;
}

interface Decoder {
  /** Stops before a message that is not a whole row of plain values, or after `most`. Returns how many it decoded. */
  decode(area: number, from: number, end: number, columns: number, valuesOffset: number, most: number): number;
}

/** A smaller result is over before WebAssembly would have repaid its start. */
const LEAST_VALUES = 4096;
const MOST_COLUMNS = 4096;
const LONGEST_REST = 64;

/** Gives a sink the plain rows of a socket's chunks in blocks. Whatever it stops at is for the driver to read. */
export class BlockFeeder {
  /** How many it has given. */
  rows = 0;
  readonly #mostRows: number;
  #sink?: BlockSink;
  #loaded?: { memory: WasmMemory; decoder: Decoder };
  /** Where in this chunk it last stopped. Undefined until the chunk is in the sink's memory. */
  #stoppedAt?: number;
  /** Rows past one that the sink leaves are decoded again, so fewer are offered after that. */
  #offer: number;
  /** Where no row is plain, it tries ever more seldom. */
  #misses = 0;
  /** How many rows to leave to the driver before the next try. */
  #rest: number;

  /** Undefined unless the sink takes blocks. */
  static for({ openBlocks }: RowSink, format: BlockFormat): BlockFeeder | undefined {
    const { length } = format.types;
    return openBlocks && length > 0 && length <= MOST_COLUMNS ? new BlockFeeder(openBlocks, format) : undefined;
  }

  private constructor(
    private readonly openBlocks: () => BlockSink,
    private readonly format: BlockFormat,
  ) {
    this.#mostRows = Math.floor(BLOCK_BYTES / CELL_BYTES / format.types.length);
    this.#offer = this.#mostRows;
    this.#rest = Math.ceil(LEAST_VALUES / format.types.length);
  }

  /** Comes before each chunk is fed. */
  expectChunk(): void {
    this.#stoppedAt = undefined;
  }

  /** For a message that spanned chunks. Returns whether it has given that to the sink. */
  feedJoined(header: Buffer, body: Buffer): boolean {
    if (body.length >= BLOCK_BYTES) return false;
    this.expectChunk();
    const isGiven = this.feed(Buffer.concat([header, body]), 0) > 0;
    this.expectChunk();
    return isGiven;
  }

  /** `from` is the start of a message. Returns that of the first which it has not given to the sink. */
  feed(chunk: Buffer, from: number): number {
    const end = Math.min(chunk.length, BLOCK_BYTES);
    if (this.#loaded?.memory !== this.#sink?.memory) this.#loaded = undefined;
    if (from >= end || from === this.#stoppedAt || this.#rest-- > 0) return from;
    this.#sink ??= this.openBlocks();
    const sink = this.#sink;
    this.#loaded ??= this.#load(sink);
    const { decoder } = this.#loaded;
    const { area, memory } = sink;
    const { types, valuesOffset } = this.format;
    if (this.#stoppedAt === undefined) chunk.copy(new Uint8Array(memory.buffer), area + WIRE + from, from, end);

    let at = from;
    for (let isWhole = true; isWhole; ) {
      const decoded = decoder.decode(area, at, end, types.length, valuesOffset, this.#offer);
      const taken = decoded && sink.take(area + CELLS, decoded);
      if (taken > 0) at = new DataView(memory.buffer).getUint32(area + ROW_STARTS + 4 * taken, true);
      this.rows += taken;
      isWhole = taken === this.#offer;
      if (isWhole) this.#offer = Math.min(2 * taken, this.#mostRows);
      else if (taken < decoded) this.#offer = taken + 1;
    }
    this.#rest = at === from ? Math.min(this.#misses++, LONGEST_REST) : 0;
    if (at > from) this.#misses = 0;
    this.#stoppedAt = at;
    return at;
  }

  #load({ area, memory }: BlockSink): { memory: WasmMemory; decoder: Decoder } {
    this.#stoppedAt = undefined;
    const { module, types, zone } = this.format;
    const periods = new ZoneClock(zone).plainPeriods();
    new Uint8Array(memory.buffer).set(types, area + TYPES);
    new Float64Array(memory.buffer, area + PERIODS, (SCRATCH - PERIODS) / 8).set([periods.length, ...periods.flat()]);
    return { memory, decoder: instantiate(module, memory) };
  }
}
