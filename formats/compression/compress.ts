import { finished } from 'node:stream/promises';
import { createDeflate, createGzip } from 'node:zlib';
import type { Codec } from '../../job/format';
import { COMPRESS_BLOCK, type Filter, loadCodec, startProgram } from './blocks';
import { midLineBlocks } from './line-ends';

/** Hadoop's readers tell a text file's codec by these. */
export const SUFFIXES: Record<Codec, string> = {
  none: '',
  gzip: '.gz',
  deflate: '.deflate',
  snappy: '.snappy',
  zstd: '.zst',
  bzip2: '.bz2',
  lzop: '.lzo',
};

/** Each full output buffer makes zlib's thread wait for this one, which is busy with the next rows. */
const ZLIB_OUTPUT_BYTES = 1024 * 1024;
/** The most that is sure to fit Hadoop's buffer once compressed. */
const SNAPPY_BLOCK_BYTES = 218_422;

/** An error from `chunks` passes unchanged, and ending the result early ends `chunks`. `record` ends each line. */
export function compress(chunks: AsyncIterable<Buffer>, codec: Codec, record = '\n'): AsyncIterable<Buffer> {
  switch (codec) {
    case 'none':
      return chunks;
    case 'gzip':
      return feed(chunks, () => startZlib(createGzip));
    case 'deflate':
      return feed(chunks, () => startZlib(createDeflate));
    case 'snappy':
      return snappyBlocks(midLineBlocks(chunks, record, SNAPPY_BLOCK_BYTES));
    case 'zstd':
      return zstdFrames(midLineBlocks(chunks, record));
    default:
      return feed(chunks, () => startProgram(codec, ['-c']));
  }
}

function startZlib(create: typeof createGzip): Filter {
  const zlib = create({ chunkSize: ZLIB_OUTPUT_BYTES });
  return { input: zlib, output: zlib, ended: finished(zlib), stop: () => zlib.destroy() };
}

/** Hadoop's framing: each block follows its length before and after compression. */
async function* snappyBlocks(blocks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let empty = true;
  for await (const block of blocks) {
    const packed = COMPRESS_BLOCK.snappy(block);
    const lengths = Buffer.alloc(8);
    lengths.writeUInt32BE(block.length, 0);
    lengths.writeUInt32BE(packed.length, 4);
    empty = false;
    yield Buffer.concat([lengths, packed]);
  }
  if (empty) yield Buffer.alloc(4);
}

async function* zstdFrames(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  await loadCodec('zstd');
  let empty = true;
  for await (const chunk of chunks) {
    empty = false;
    yield COMPRESS_BLOCK.zstd(chunk);
  }
  if (empty) yield COMPRESS_BLOCK.zstd(Buffer.alloc(0));
}

/**
 * Compresses one chunk while the source makes the next.
 *
 * A stream pipeline would read ahead, and a source that is in the middle of a slow read cannot be ended.
 */
async function* feed(chunks: AsyncIterable<Buffer>, start: () => Filter): AsyncGenerator<Buffer> {
  const { input, output, ended, stop } = start();
  const ready: Buffer[] = [];
  output.on('data', (chunk: Buffer) => ready.push(chunk));
  // Rejects when the result is ended early, by which time nothing waits for it.
  ended.catch(() => {});
  try {
    let written: Promise<unknown> = Promise.resolve();
    for await (const chunk of chunks) {
      await Promise.race([ended, written]);
      written = new Promise((resolve) => input.write(chunk, resolve));
      yield* ready.splice(0);
    }
    input.end();
    await ended;
    yield* ready;
  } finally {
    stop();
  }
}
