import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { deflateSync, inflateSync } from 'node:zlib';
import { decompressSnappy } from 'hyparquet-compressors';
import { snappyCompress } from 'hyparquet-writer/src/snappy.js';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { compress, SUFFIXES } from '../../../formats/compression/compress';
import { decompress } from '../../../formats/compression/decompress';
import { unzstdBlock } from '../../../formats/compression/unzstd';
import { DecantError } from '../../../job/errors';
import type { Codec } from '../../../job/format';
import { column, decodeFile, encodeFile, inputFile } from './typed';

const TEXT = Buffer.from(Array.from({ length: 60_000 }, (_, line) => `${line},${line ** 2}\n`).join(''));
const run = (program: string, flags: string) => (input: Buffer) =>
  execFileSync(program, [flags], { input, maxBuffer: 2 ** 24 });
const int = (value: number) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');

/** One block in two pieces, as Hadoop writes a long record. */
function hadoopSnappy(raw: Buffer) {
  const pieces = [raw.subarray(0, 1000), raw.subarray(1000)].map((piece) => Buffer.from(snappyCompress(piece)));
  return Buffer.concat([int(raw.length), ...pieces.flatMap((piece) => [int(piece.length), piece]), int(0)]);
}

function readHadoopSnappy(file: Buffer) {
  const blocks: Uint8Array[] = [];
  for (let at = 0; at < file.length && file.readUInt32BE(at) > 0; at += 8 + file.readUInt32BE(at + 4)) {
    expect(file.readUInt32BE(at)).toBeLessThanOrEqual(218_422);
    blocks.push(decompressSnappy(file.subarray(at + 8, at + 8 + file.readUInt32BE(at + 4)), file.readUInt32BE(at)));
  }
  return Buffer.concat(blocks);
}

afterEach(() => vi.unstubAllEnvs());

describe.each<[Codec, (raw: Buffer) => Buffer, (file: Buffer) => Buffer]>([
  ['gzip', run('gzip', '-c'), run('gzip', '-dc')],
  ['deflate', deflateSync, inflateSync],
  ['snappy', hadoopSnappy, readHadoopSnappy],
  ['zstd', run('zstd', '-c'), run('zstd', '-dc')],
  ['bzip2', run('bzip2', '-c'), run('bzip2', '-dc')],
  ['lzop', run('lzop', '-c'), run('lzop', '-dc')],
])('%s', (codec, pack, unpack) => {
  const name = `part${SUFFIXES[codec]}`;
  const read = (bytes: Buffer) => buffer(decompress(inputFile(bytes, name)));
  const theirs = pack(TEXT);

  test.each([[[]], [[TEXT, TEXT.subarray(0, 10)]]])('writes what others read (%#)', async (chunks) => {
    const file = await buffer(compress(Readable.from(chunks), codec));
    expect(unpack(file).equals(Buffer.concat(chunks))).toBe(true);
    expect((await read(file)).equals(Buffer.concat(chunks))).toBe(true);
  });

  test('reads what others write', async () => {
    expect((await read(theirs)).equals(TEXT)).toBe(true);
  });

  test.each([3, theirs.length >> 1, theirs.length - 1])('a file cut to %i bytes is an error', async (length) => {
    await expect(read(theirs.subarray(0, length))).rejects.toMatchObject({
      code: 'BadValue',
      message: expect.stringContaining(name),
    });
  });

  test('text after the compressed data is an error', async () => {
    await expect(read(Buffer.concat([theirs, TEXT.subarray(0, 100)]))).rejects.toMatchObject({ code: 'BadValue' });
  });

  test("passes on the source's error, in both directions", async () => {
    const error = new DecantError('Unavailable', 'lost');
    async function* failing() {
      yield theirs;
      throw error;
    }
    await expect(buffer(compress(failing(), codec))).rejects.toBe(error);
    await expect(buffer(decompress({ name, bytes: 1e9, read: failing }))).rejects.toBe(error);
  });

  test('ends its source when it is ended early', async () => {
    let ended = 0;
    async function* endless(chunk: Buffer) {
      try {
        for (;;) yield chunk;
      } finally {
        ended++;
      }
    }
    for await (const _ of compress(endless(TEXT), codec)) break;
    for await (const _ of decompress({ name, bytes: 1e9, read: () => endless(theirs) })) break;
    await vi.waitFor(() => expect(ended).toBe(2), 30_000);
  });
});

test.each(['snappy', 'zstd'] as const)('a %s file that is cut between any two blocks is an error', async (codec) => {
  // Every other byte ends a line, and so does each chunk.
  const lines = Buffer.from('1\n'.repeat(120_000));
  const blocks: Buffer[] = await Readable.from(compress(Readable.from([lines, lines]), codec)).toArray();
  const read = (count: number) =>
    decodeFile(inputFile(Buffer.concat(blocks.slice(0, count)), `part${SUFFIXES[codec]}`), [column('n', 'integer')]);
  expect(blocks.length).toBeGreaterThan(2);
  for (let count = 1; count < blocks.length; count++) await expect(read(count)).rejects.toThrow('cut short');
  expect((await read(blocks.length)).rows).toHaveLength(240_000);
});

describe("zstd's checksum", () => {
  const zstd = run('zstd', '-c');
  const read = (bytes: Buffer) => buffer(decompress(inputFile(bytes, 'part.zst')));
  /** It does not compress, so a changed byte changes only the content. */
  const noise = createHash('shake256', { outputLength: 300_000 }).digest();

  test('passes in frames of any length, with others between', async () => {
    const contents = [0, 1, 4, 8, 31, 32, 63, 200_013].map((length) => TEXT.subarray(0, length));
    contents.push(Buffer.alloc(300_000, 'a'), noise);
    const skippable = Buffer.from('532a4d1801000000ff', 'hex');
    const file = Buffer.concat(contents.flatMap((each) => [zstd(each), skippable]));
    // Two streams take turns with one hasher.
    for (const content of await Promise.all([read(file), read(file)])) {
      expect(content.equals(Buffer.concat(contents))).toBe(true);
    }
  });

  test('stops a file, an Avro block or a Parquet page that has one wrong bit', async () => {
    const damaged = zstd(noise);
    expect((await unzstdBlock(damaged, noise.length)).equals(noise)).toBe(true);
    damaged[1000] ^= 1;
    await expect(read(Buffer.concat([zstd(TEXT), damaged]))).rejects.toMatchObject({
      code: 'BadValue',
      message: 'part.zst cannot be read as .zst: it fails its checksum. Write or copy the file again.',
    });
    await expect(unzstdBlock(damaged)).rejects.toThrow('fails its checksum');
    await expect(unzstdBlock(damaged, noise.length)).rejects.toThrow('fails its checksum');
  });
});

test.each(['bzip2', 'lzop'] as const)('a missing %s is named before any row', async (codec) => {
  vi.stubEnv('PATH', '/nonexistent');
  await expect(encodeFile({ compression: codec }, [column('a', 'text')], [])).rejects.toThrow(`Install ${codec}`);
  await expect(buffer(decompress(inputFile(TEXT, `a${SUFFIXES[codec]}`)))).rejects.toThrow(`Install ${codec}`);
});
