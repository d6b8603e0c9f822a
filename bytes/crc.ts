import { crc32 } from 'node:zlib';
import { createMemory, instantiate, STATIC_BYTES } from './wasm';

interface Folder {
  fold(to: number, from: number, length: number): void;
}

/** How far ahead crc-fold.as.ts carries a word. */
const REACH = 300 * 16;
/** Small enough for the nearest cache. */
const WINDOW_BYTES = 16 * 1024;
const LEAST_BYTES = 64 * 1024;

const CARRIED = STATIC_BYTES;
const WINDOW = CARRIED + REACH;
const TAIL = WINDOW + WINDOW_BYTES;

let opened: { folder: Folder; bytes: Buffer } | undefined;

function open(): { folder: Folder; bytes: Buffer } {
  const memory = createMemory(TAIL + 2 * REACH);
  return { folder: instantiate('crc-fold', memory), bytes: Buffer.from(memory.buffer) };
}

/** As zlib's `crc32`, which in Node on x86 uses no SIMD. A long chunk is folded into its last bytes, for zlib to finish. */
export function quickCrc32(chunk: Buffer, before = 0): number {
  if (chunk.length < LEAST_BYTES) return crc32(chunk, before);
  opened ??= open();
  const { folder, bytes } = opened;
  const tailStart = chunk.length - REACH - (chunk.length % 16);
  // The state so far belongs in the first word. The farthest carried word is added to that one and to no other.
  bytes.fill(0, CARRIED, WINDOW).writeInt32LE(~before, CARRIED);
  for (let at = 0; at < tailStart; at += WINDOW_BYTES) {
    const length = chunk.copy(bytes, WINDOW, at, Math.min(at + WINDOW_BYTES, tailStart));
    folder.fold(WINDOW, WINDOW, length);
    bytes.copyWithin(CARRIED, CARRIED + length, WINDOW + length);
  }
  // The tail's own words stay, so they are carried no further.
  bytes.fill(0, WINDOW, WINDOW + REACH);
  const end = TAIL + chunk.copy(bytes, TAIL, tailStart);
  folder.fold(TAIL, WINDOW, REACH);
  return crc32(bytes.subarray(TAIL, end), 0xffffffff);
}
