import { Packed } from './stored-forms';
import type { Raw } from './value-type';

export interface Packing {
  type: Packed;
  /** Zero for bytes whose length is in the four before them. */
  width: number;
}

/** Some rows of a column, left in their page or dictionary, so that a value becomes an object only if it is asked for. */
export class PackedValues {
  readonly #view: DataView;

  constructor(
    readonly packing: Packing,
    readonly bytes: Uint8Array,
    /** For each row of the page: where its value is, or -1 for NULL. */
    readonly starts: Int32Array,
    readonly first = 0,
    readonly length = starts.length,
  ) {
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  slice(start: number, end: number): PackedValues {
    return new PackedValues(this.packing, this.bytes, this.starts, this.first + start, end - start);
  }

  at(row: number): Raw {
    const view = this.#view;
    const start = this.starts[this.first + row] as number;
    if (start < 0) return null;
    const { type, width } = this.packing;
    switch (type) {
      case Packed.Boolean:
        return view.getInt32(start, true) !== 0;
      case Packed.Integer:
        return width === 4 ? view.getInt32(start, true) : view.getBigInt64(start, true);
      case Packed.Unsigned:
        return width === 4 ? view.getUint32(start, true) : view.getBigUint64(start, true);
      case Packed.Floating:
        return width === 4 ? view.getFloat32(start, true) : view.getFloat64(start, true);
      case Packed.Int96:
        return readInt96(view, start);
      case Packed.Bytes:
        return this.bytes.subarray(start, start + (width || view.getUint32(start - 4, true)));
    }
  }
}

/** The day, above 64 bits of nanoseconds. */
export function readInt96(view: DataView, at: number): bigint {
  return (BigInt(view.getInt32(at + 8, true)) << 64n) | view.getBigUint64(at, true);
}
