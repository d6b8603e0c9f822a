import type { OutputBuffer } from './output-buffer';
import { viewOf } from './output-buffer';

/** Copies a value and looks for special bytes in one pass, since nearly every value has none. */
export class PlainCopier {
  /** Not zero for any two bytes of which one is special. */
  readonly #pairs = new Uint8Array(256 * 256);

  /** `special` is not zero for each byte that is. */
  constructor(private readonly special: Uint8Array) {
    for (let high = 0; high < 256; high++) {
      if (special[high] === 0) this.#pairs.set(special, high * 256);
      else this.#pairs.fill(1, high * 256, (high + 1) * 256);
    }
  }

  /** False, with nothing written, for a value that holds a special byte. */
  copy(out: OutputBuffer, source: Buffer, start: number, end: number): boolean {
    const bytes = out.reserve(end - start);
    const shift = out.length - start;
    if (end - start < 4) {
      for (let index = start; index < end; index++) {
        if (this.special[source[index] as number] !== 0) return false;
        bytes[index + shift] = source[index] as number;
      }
    } else {
      const words = viewOf(source);
      const pairs = this.#pairs;
      const { view } = out;
      for (let next = start; next < end; next += 4) {
        const index = Math.min(next, end - 4);
        const word = words.getInt32(index, true);
        if (((pairs[word & 0xffff] as number) | (pairs[word >>> 16] as number)) !== 0) return false;
        view.setInt32(index + shift, word, true);
      }
    }
    out.length = end + shift;
    return true;
  }
}
