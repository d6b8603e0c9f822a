import type { WriterMemory } from './writer-memory';

/** The addresses of `count` values in the plain encoding. */
export interface PlainValues {
  start: number;
  end: number;
  count: number;
}

/** The WebAssembly reads and writes this far past the end of its data. */
const OVERRUN = 32;

/** A part of a writer's memory that can grow. */
export class Region {
  address = 0;
  /** A power of two, or 0. */
  size = 0;

  constructor(private readonly wasm: WriterMemory) {}

  /** Makes it this large at least, and returns its address. If that changes, only the first `kept` bytes come along. */
  reserve(bytes: number, kept = 0): number {
    if (bytes <= this.size && this.size > 0) return this.address;
    const size = 2 ** (32 - Math.clz32(Math.max(bytes, OVERRUN) - 1));
    const address = this.wasm.exports.allocate(size + OVERRUN);
    this.wasm.bytes.copyWithin(address, this.address, this.address + kept);
    this.release();
    this.size = size;
    this.address = address;
    return address;
  }

  release(): void {
    if (this.size > 0) this.wasm.exports.release(this.address);
    this.size = 0;
  }
}

/** The room in which a writer encodes one page after another. */
export class Workspace {
  /** Levels, or places in a dictionary, as 32-bit numbers. */
  readonly numbers: Region;
  /** What one call of the WebAssembly makes. */
  readonly result: Region;

  constructor(readonly wasm: WriterMemory) {
    this.numbers = new Region(wasm);
    this.result = new Region(wasm);
  }
}
