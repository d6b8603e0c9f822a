import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { quickCrc32 } from '../../bytes/crc';
import { OutputBuffer, PlainCopier } from '../../bytes/output-buffer';
import { PendingBytes, recycle } from '../../bytes/spare-buffers';
import { writeDigits } from '../../bytes/spelling/exact';
import { copyIfShortest } from '../../bytes/spelling/floating';

test('copies a value of any length from any offset', () => {
  const source = Buffer.from(Array.from({ length: 300 }, (_, index) => index * 7 + 1));
  const out = new OutputBuffer();
  const expected = [];
  for (let start = 0; start < 5; start++) {
    for (let end = start; end <= source.length; end++) {
      out.copy(source, start, end);
      expected.push(source.subarray(start, end));
    }
  }
  expect(out.take().equals(Buffer.concat(expected))).toBe(true);
});

test('pads digits to every width', () => {
  const out = new OutputBuffer();
  const cases = [0, 7, 42, 905, 9999, 10_000, 120_034, 99_999_999, 100_000_000, 2 ** 31 - 1].flatMap((value) =>
    Array.from({ length: 11 - String(value).length }, (_, zeros) => '0'.repeat(zeros) + value),
  );
  for (const text of cases) writeDigits(out, Number(text), text.length);
  expect(out.take().toString()).toBe(cases.join(''));
});

test("a chunk's memory is used again only after that very chunk is given back, and only once", () => {
  const out = new OutputBuffer();
  const chunk = (text) => {
    out.ascii(text);
    return out.take();
  };
  chunk('small');
  const [kept, spent] = [chunk('kept'), chunk('spent')];
  recycle(kept.subarray(0));
  recycle(spent);
  recycle(spent);

  const later = ['a', 'b', 'c', 'd'].map(chunk);
  expect([kept, ...later].join()).toBe('kept,a,b,c,d');
  expect(later.filter(({ buffer }) => buffer === spent.buffer)).toHaveLength(1);
});

test('finds a special byte at any place in a value, and nowhere beside it', () => {
  const copier = new PlainCopier(Uint8Array.from({ length: 256 }, (_, byte) => Number(byte === 0x2c)));
  const source = Buffer.from('abcdéfghi,jklmnöpqr');
  for (let start = 0; start <= source.length; start++) {
    for (let end = start; end <= source.length; end++) {
      const out = new OutputBuffer();
      const value = source.subarray(start, end);
      expect(copier.copy(out, source, start, end)).toBe(!value.includes(','));
      expect(out.bytes.subarray(0, out.length)).toEqual(value.includes(',') ? Buffer.alloc(0) : value);
    }
  }
});

test('finds each special byte at either end of a long value, and none beside it', () => {
  const copier = new PlainCopier(Uint8Array.from({ length: 256 }, (_, byte) => Number(byte === 0 || byte === 0x2c)));
  const long = 'é'.repeat(5000);
  for (const value of [long, `,${long}`, `${long},`, `${long}\0`]) {
    const out = new OutputBuffer();
    const source = Buffer.from(`,${value},`);
    expect(copier.copy(out, source, 1, source.length - 1)).toBe(value === long);
    expect(out.take().toString()).toBe(value === long ? long : '');
  }
});

test("a folded CRC is zlib's, at any length and after any bytes", () => {
  const bytes = createHash('shake128', { outputLength: 300_000 }).digest();
  const agrees = fc.property(fc.nat(20), fc.nat(bytes.length), fc.nat(2 ** 32 - 1), (start, end, before) => {
    const chunk = bytes.subarray(start, end);
    expect(quickCrc32(chunk, before)).toBe(crc32(chunk, before));
  });
  fc.assert(agrees, {
    seed: 1,
    numRuns: 200,
    examples: [
      [0, 4800 + 5 * 16_384, 0],
      [0, 4816 + 5 * 16_384, 0],
    ],
  });
});

test("a fraction is copied unchecked only if it is a double's shortest spelling", () => {
  const copied = (text) => {
    const out = new OutputBuffer();
    const done = copyIfShortest(out, Buffer.from(`7${text}7`), 1, text.length + 1);
    expect(out.bytes.toString('latin1', 0, out.length)).toBe(done ? text : '');
    return done;
  };
  expect(['1.5', '-0.001', '52.35414534288638'].filter(copied)).toHaveLength(3);
  expect(['', '-', '.5', '1.', '1.50', '01.5', '1.5e0', '0.10000000000000001', '1.x'].filter(copied)).toEqual([]);
  const onlyShortest = fc.property(fc.stringMatching(/^-?[1-9]\d{0,3}\.\d{12,16}$/), (text) => {
    if (copied(text)) expect(String(Number(text))).toBe(text);
  });
  fc.assert(onlyShortest, { seed: 1, numRuns: 500 });
});

test('pending bytes keep their order as they grow, and leave a chunk alone until it is given back', () => {
  const pending = new PendingBytes();
  const chunk = (...parts) => {
    for (const part of parts) pending.add(Buffer.from(part));
    return pending.take();
  };
  const [kept, spent] = [chunk('a', 'bc', 'defg'), chunk('hijk', 'l')];
  recycle(spent);
  const [reused, fresh] = [chunk('mnop'), chunk('qrst')];
  expect([kept, reused, fresh].join()).toBe('abcdefg,mnop,qrst');
  expect(reused.buffer).toBe(spent.buffer);
});

test('a limit on address space is refused with a remedy that works', () => {
  const script = "try { require('./dist/bytes/wasm').createMemory(1) } catch ({ message }) { console.log(message) }";
  const run = (NODE_OPTIONS) =>
    execFileSync('bash', ['-c', 'ulimit -v 4000000; "$@"', 'bash', process.execPath, '-e', script], {
      env: { ...process.env, NODE_OPTIONS },
      encoding: 'utf8',
    });
  const [remedy] = /--[\w-]+/.exec(run(''));
  expect(run(remedy)).toBe('');
});
