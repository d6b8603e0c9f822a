import { randomBytes } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { compress } from '../../../formats/compression/compress';
import { fileSuffix } from '../../../formats/create-encoder';
import { MAX_ROW_BYTES } from '../../../job/columns';
import { formatSchema } from '../../../job/format';
import { columnOf, encoderFor } from './encode';

describe('the encoder', () => {
  test.each([
    [undefined, ''],
    [{ enclosure: '"', encloseAll: true }, '"'],
  ])(
    'grows for the largest row, then shrinks, and leaves taken bytes alone (%j)',
    (delimiters, quote) => {
      const encoder = encoderFor([columnOf('data', 'binary')], { format: { delimiters } });
      const encode = (value: Buffer) => {
        encoder.sink.binary(0, value, 0, value.length);
        encoder.sink.endRow();
        const pending = encoder.pendingBytes;
        const taken = encoder.take();
        expect([taken.length, encoder.pendingBytes]).toEqual([pending, 0]);
        return taken;
      };
      const first = encode(Buffer.from([1]));
      const large = encode(Buffer.alloc(MAX_ROW_BYTES, 0xab));
      const last = encode(Buffer.from([2]));

      expect(`${first}${last}`).toBe(`${quote}01${quote}\n${quote}02${quote}\n`);
      expect(large.subarray(quote.length, -quote.length - 1).equals(Buffer.alloc(MAX_ROW_BYTES * 3 - 1, 'ab '))).toBe(
        true,
      );
      expect(last.buffer.byteLength).toBeLessThan(2 * 1024 * 1024);
    },
    60_000,
  );

  test('grows in the middle of a value that it escapes', () => {
    const { sink, take } = encoderFor([columnOf('note', 'text')]);
    const value = Buffer.from(`"${'x'.repeat(200)}"""`.repeat(20_000));
    sink.text(0, value, 0, value.length);
    sink.endRow();
    expect(take().equals(Buffer.from(`"${value.toString().replaceAll('"', '""')}"\n`))).toBe(true);
  });
});

describe.each(['none', 'gzip'] as const)('compression: %s', (codec) => {
  const read = async (chunks: AsyncIterable<Buffer>) => {
    const parts: Buffer[] = [];
    for await (const part of compress(chunks, codec)) parts.push(part);
    return Buffer.concat(parts);
  };

  test.each([0, 1, 5])('carries %i chunks', async (count) => {
    const chunks = Array.from({ length: count }, (_, index) => randomBytes(index * 400_000));
    const file = await read(
      (async function* () {
        yield* chunks;
      })(),
    );
    expect((codec === 'gzip' ? gunzipSync(file) : file).equals(Buffer.concat(chunks))).toBe(true);
    if (codec === 'gzip') expect(file.subarray(0, 2).toString('hex')).toBe('1f8b');
  });

  test("passes on the source's error", async () => {
    const error = new Error('lost');
    async function* failing() {
      yield Buffer.from('a');
      throw error;
    }
    await expect(read(failing())).rejects.toBe(error);
  });

  test('ends the source when it is ended early', async () => {
    let ended = false;
    async function* endless() {
      try {
        for (;;) yield randomBytes(100_000);
      } finally {
        ended = true;
      }
    }
    for await (const _ of compress(endless(), codec)) break;
    expect(ended).toBe(true);
  });

  test('has its file suffix', () => {
    expect(fileSuffix(formatSchema.parse({ compression: codec }))).toBe({ none: '', gzip: '.gz' }[codec]);
  });
});
