import { COMPRESS_BLOCK } from '../compression/blocks';
import type { PlainValues, Workspace } from './workspace';
import type { WriterMemory } from './writer-memory';

export const PARQUET_CODECS = { none: 'UNCOMPRESSED', snappy: 'SNAPPY', gzip: 'GZIP', zstd: 'ZSTD' } as const;
export type PageCodec = keyof typeof PARQUET_CODECS;

/** Snappy's own search looks no further back than this. */
const SAMPLE_BYTES = 64 * 1024;
/** The choice that a sample makes holds for this many times its size. */
const SAMPLE_REACH = 64;
const LONG_BYTES = 1024;
/** How much larger than the smallest a quicker method's result may be. */
const TOLERANCE = 1.06;
/** A page of one huge value is not worth its room in a memory that cannot pass 4 GB. */
const MOST_PAGE_BYTES = 64 * 2 ** 20;
/** For the table of snappy.as.ts. */
const RECENT_BYTES = 4 * 4096;

/** Compresses the bytes `from` to `end`, in which plain values `start`. */
type Method = (space: Workspace, from: number, start: number, end: number, width: number) => Buffer;

function inWasm(
  run: (loops: WriterMemory['exports'], ...args: [number, number, number, number, number, number]) => number,
): Method {
  return ({ wasm, result }, from, start, end, width) => {
    // Snappy's format adds at most a sixth.
    const recent = result.reserve(RECENT_BYTES + 32 + Math.ceil(((end - from) * 7) / 6));
    const to = recent + RECENT_BYTES;
    return wasm.bytes.subarray(to, run(wasm.exports, from, start, end, recent, to, width));
  };
}

const LITERAL = inWasm((loops, from, _start, end, _recent, to) => loops.snappyLiteral(from, end, to));
const STRINGS = [inWasm((loops, ...args) => loops.snappyStrings(...args))];
/** These suit ids, timestamps that have no fraction of a second, decimals, whose high bytes come first, and round doubles. */
const NUMBERS = [0, 1, 4, 5].map((keyBytes) => inWasm((loops, ...args) => loops.snappyNumbers(...args, keyBytes)));
const GENERAL: Method = ({ wasm }, from, _start, end) => COMPRESS_BLOCK.snappy(wasm.bytes.subarray(from, end));

/** Compresses the pages of one column. Each result is valid until the workspace is next used. */
export class PageCompressor {
  #method = GENERAL;
  #bytesUntilSample = 0;
  #longestSampled = 0;

  constructor(readonly codec: PageCodec) {}

  any({ wasm }: Workspace, start: number, end: number): Buffer {
    const page = wasm.bytes.subarray(start, end);
    return this.codec === 'none' ? page : COMPRESS_BLOCK[this.codec](page);
  }

  /** For a page of plain values, whose levels start at `from`. */
  plain(space: Workspace, from: number, { start, end }: PlainValues, width: number): Buffer {
    if (this.codec !== 'snappy' || end - start > MOST_PAGE_BYTES) return this.any(space, from, end);
    if (this.#bytesUntilSample <= 0) {
      const bytes = Math.min(end - start, SAMPLE_BYTES);
      this.#method = chooseMethod(space, start, start + bytes, width);
      this.#bytesUntilSample = bytes * SAMPLE_REACH;
      this.#longestSampled = width || longestValue(space, start, start + bytes);
    }
    this.#bytesUntilSample -= end - start;
    // The sample says nothing of a far longer value, and only snappy's own search looks inside one.
    const isUnlike = !width && longestValue(space, start, end) > Math.max(LONG_BYTES, 2 * this.#longestSampled);
    return (isUnlike ? GENERAL : this.#method)(space, from, start, end, width);
  }
}

/** Of the strings that start before `end`. */
function longestValue({ wasm: { view } }: Workspace, start: number, end: number): number {
  let longest = 0;
  for (let at = start; at < end; ) {
    const length = view.getUint32(at, true);
    longest = Math.max(longest, length);
    at += 4 + length;
  }
  return longest;
}

/** The quickest that does about as well as any on a sample. */
function chooseMethod(space: Workspace, start: number, end: number, width: number): Method {
  const sizeBy = (method: Method): number => method(space, start, start, end, width).length;
  const methods = width > 0 && width <= 8 ? NUMBERS : STRINGS;
  const sizes = methods.map(sizeBy);
  const byValue = Math.min(...sizes);
  const allowed = TOLERANCE * Math.min(byValue, sizeBy(GENERAL));
  if (end - start <= allowed) return LITERAL;
  return byValue <= allowed ? (methods[sizes.indexOf(byValue)] as Method) : GENERAL;
}
