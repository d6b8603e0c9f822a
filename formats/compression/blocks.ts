import { deflateRawSync, gzipSync } from 'node:zlib';
import { init as loadZstd, compress as zstd } from '@bokuweb/zstd-wasm';
import { compressSync as snappy, uncompressSync } from 'snappy';
import type { Codec } from '../../job/format';
import { runProgram } from './programs';

let zstdLoaded: Promise<void> | undefined;

/** Readies a codec for compressing, and fails if this machine lacks it. */
export async function loadCodec(codec: Codec): Promise<void> {
  if (codec === 'bzip2' || codec === 'lzop') runProgram(codec, ['-c'], Buffer.alloc(0));
  if (codec !== 'zstd') return;
  zstdLoaded ??= loadZstd();
  await zstdLoaded;
}

/** Each compresses one whole block into bytes of its own, once `loadCodec` has run. */
export const COMPRESS_BLOCK: Record<Exclude<Codec, 'lzop'>, (block: Buffer) => Buffer> = {
  none: (block) => Buffer.from(block),
  gzip: (block) => gzipSync(block),
  deflate: (block) => deflateRawSync(block),
  // Memory that Node owns is freed as soon as it is garbage; the library's own waits for the event loop.
  snappy: (block) => snappy(block, { copyOutputData: true }),
  zstd: (block) => asBuffer(zstd(block)),
  bzip2: (block) => runProgram('bzip2', ['-c'], block),
};

export function unsnappyBlock(block: Uint8Array): Buffer {
  return uncompressSync(block, { asBuffer: true, copyOutputData: true }) as Buffer;
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
