import { narrow, type Whole } from '../typed/value-type';

export const MAX_LONG_BYTES = 10;
const MAX_ITEMS = 2 ** 25;

/**
 * Reads Avro's binary encoding from memory. Reading past the end is a `RangeError`.
 *
 * The `avsc` library makes a buffer for each long that has to stay exact, and so takes 1.7 times the CPU for a table.
 */
export class ByteCursor {
  at = 0;

  constructor(readonly buffer: Buffer) {}

  long(): Whole {
    const start = this.at;
    let zigzag = 0;
    // Seven bytes hold 49 bits, which a number has room for.
    for (let weight = 1; weight < 2 ** 49; weight *= 128) {
      const byte = this.byte();
      zigzag += (byte & 127) * weight;
      if (byte < 128) return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    }
    let wide = BigInt(zigzag);
    for (let shift = 49n; this.at < start + MAX_LONG_BYTES; shift += 7n) {
      const byte = this.byte();
      wide |= BigInt(byte & 127) << shift;
      if (byte < 128) return narrow((wide >> 1n) ^ -(wide & 1n));
    }
    throw new Error('a number is too long');
  }

  byte(): number {
    return this.buffer[this.#pass(1)] as number;
  }

  float(): number {
    return this.buffer.readFloatLE(this.#pass(4));
  }

  double(): number {
    return this.buffer.readDoubleLE(this.#pass(8));
  }

  fixed(length: number): Buffer {
    return this.buffer.subarray(this.#pass(length), this.at);
  }

  bytes(): Buffer {
    return this.fixed(Number(this.long()));
  }

  /** The items of an array or a map, which come in counted runs. */
  items<Item>(readItem: () => Item): Item[] {
    const items: Item[] = [];
    for (let count = Number(this.long()); count !== 0; count = Number(this.long())) {
      // A negative count is followed by the run's length in bytes.
      if (count < 0) this.long();
      // A null takes no bytes, so a damaged count could fill the memory.
      if (items.length + Math.abs(count) > MAX_ITEMS) throw new Error('a list is too long');
      for (let item = Math.abs(count); item > 0; item--) items.push(readItem());
    }
    return items;
  }

  #pass(length: number): number {
    const start = this.at;
    if (length < 0 || start + length > this.buffer.length) throw new RangeError('it is cut short');
    this.at += length;
    return start;
  }
}
