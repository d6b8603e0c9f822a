import { pipeline } from 'node:stream/promises';
import { createGunzip, createInflate, type Gunzip } from 'node:zlib';
import { DecantError, messageOf } from '../../job/errors';
import { ChunkReader, checkLength, DamageReporter, type InputFile } from '../decoder';
import { type Program, startProgram, unsnappyBlock } from './blocks';
import { unzstd } from './unzstd';

type Codec = (chunks: AsyncIterable<Buffer>, fileName: string) => AsyncIterable<Buffer>;

/** By suffix, as in Hadoop. One with no codec is refused, since its bytes must not be taken for text. */
const CODECS: Readonly<Record<string, Codec | undefined>> = {
  '.gz': gunzip,
  '.bz2': (chunks) => unpackWith('bzip2', chunks),
  '.deflate': inflate,
  '.lz4': undefined,
  '.lzo': (chunks) => unpackWith('lzop', chunks),
  '.lzo_deflate': undefined,
  '.snappy': unsnappy,
  '.xz': undefined,
  '.zip': undefined,
  '.zst': unzstd,
};

export function isCompressed(file: InputFile): boolean {
  return suffixOf(file) !== undefined;
}

/** Whether the file would unpack without an error if it were cut between two blocks. */
export function lacksEndMark(file: InputFile): boolean {
  return ['.snappy', '.zst'].includes(suffixOf(file) ?? '');
}

/** The file's whole content. An error from the store passes unchanged, and ending the result early ends the read. */
export function decompress(file: InputFile): AsyncIterable<Buffer> {
  const suffix = suffixOf(file);
  if (suffix === undefined) return file.read();
  const codec = CODECS[suffix];
  if (codec !== undefined) return unpack(new DamageReporter(file, suffix), codec);
  throw new DecantError('BadValue', `${file.name}: ${suffix} files are not supported. Unpack it, or use gzip.`);
}

async function* unpack(reporter: DamageReporter, codec: Codec): AsyncGenerator<Buffer> {
  try {
    yield* codec(reporter.file.read(), reporter.file.name);
    reporter.checkReads();
  } catch (error) {
    throw reporter.explain(error);
  }
}

function suffixOf({ name }: InputFile): string | undefined {
  return Object.keys(CODECS).find((suffix) => name.toLowerCase().endsWith(suffix));
}

const OUTPUT_CHUNK_BYTES = 256 * 1024;

/** Reads every member of a gzip file. */
async function* gunzip(chunks: AsyncIterable<Buffer>, fileName: string): AsyncGenerator<Buffer> {
  const zlib = createGunzip({ chunkSize: OUTPUT_CHUNK_BYTES });
  const damaged = (fault: string): DecantError =>
    new DecantError('BadValue', `${fileName}: the gzip data is ${fault}. Write or copy the file again.`);
  const fed = feedGunzip(chunks, zlib);
  fed.catch((error: Error) => zlib.destroy(error));
  try {
    yield* zlib.iterator({ destroyOnReturn: false });
    if (!(await fed)) throw damaged('followed by other data');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'Z_BUF_ERROR') throw damaged('cut short');
    throw code === 'Z_DATA_ERROR' ? damaged(`corrupt (${messageOf(error)})`) : error;
  } finally {
    zlib.on('error', () => {}).destroy();
  }
}

/** At a zero byte after a member, zlib ends without a word. Resolves to whether it left nothing but zeros. */
async function feedGunzip(chunks: AsyncIterable<Buffer>, zlib: Gunzip): Promise<boolean> {
  let stopped = false;
  for await (const chunk of chunks) {
    const before = zlib.bytesWritten;
    if (!stopped) await write(zlib, chunk);
    if (zlib.destroyed) return false;
    const left = chunk.subarray(zlib.bytesWritten - before);
    if (left.some((byte) => byte !== 0)) return false;
    stopped ||= left.length > 0;
  }
  zlib.end();
  return true;
}

/** A stream that has ended or been destroyed may never call back. */
function write(zlib: Gunzip, chunk: Buffer): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      zlib.off('end', done).off('close', done);
      resolve();
    };
    zlib.on('end', done).on('close', done).write(chunk, done);
  });
}

/** One zlib stream. */
async function* inflate(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const zlib = createInflate({ chunkSize: OUTPUT_CHUNK_BYTES });
  let read = 0;
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      read += chunk.length;
      yield chunk;
    }
  }
  // Its failure also destroys `zlib`, which reports it below.
  const fed = pipeline(counted(), zlib).catch(() => {});
  try {
    yield* zlib.iterator({ destroyOnReturn: false });
    zlib.resume();
    await fed;
    if (zlib.bytesWritten < read) throw new Error('other data follows it');
  } finally {
    zlib.destroy();
  }
}

/** Hadoop's framing: a block's length, then as many compressed pieces as make it up, each after its own length. */
async function* unsnappy(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const reader = new ChunkReader(chunks);
  const length = async (): Promise<number> => (await reader.read(4)).readUInt32BE();
  try {
    while (!(await reader.atEnd())) {
      for (let left = await length(); left !== 0; ) {
        const piece = unsnappyBlock(await reader.read(checkLength(await length())));
        left -= piece.length;
        if (left < 0) throw new Error('a block is longer than it says');
        yield piece;
      }
    }
  } finally {
    await reader.close();
  }
}

async function* unpackWith(program: Program, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const { input, output, ended, stop } = startProgram(program, ['-dc']);
  // A failure to feed the program closes its input, and so shows in how it ends.
  const fed = pipeline(chunks, input).catch(() => {});
  ended.catch(() => {});
  try {
    yield* output;
    await ended;
    await fed;
  } finally {
    stop();
  }
}
