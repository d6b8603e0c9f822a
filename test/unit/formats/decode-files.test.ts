import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { MAX_ROW_BYTES } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import { ValueError } from '../../../job/row-sink';
import { collector, columnsOf, decode, decoderFor, fileOf, refusalOf } from './decode';

const COLUMNS = 'id:integer name:text';
const CLEAN = '1,Ana\n2,"商品, 😀"\n3,\n';
const ROWS = [
  [1, 'Ana'],
  [2, '商品, 😀'],
  [3, ''],
];
const MANY = '1,a line that is long enough to be worth cutting\n'.repeat(1000);
const bytesOf = (...parts: (string | number[] | Buffer)[]) => Buffer.concat(parts.map((part) => Buffer.from(part)));

describe('files as people save them', () => {
  test.each([
    ['a byte-order mark', `\uFEFF${CLEAN}`],
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['CR', CLEAN.replaceAll('\n', '\r')],
    ['blank lines', `\n${CLEAN.replaceAll('\n', '\n\r\n  \n')}`],
    ['no final newline', CLEAN.trimEnd()],
    ['quotes everywhere', '\uFEFF"1","Ana"\n"2","商品, 😀"\n"3",""'],
    ['UTF-16LE', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
    ['UTF-16BE', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le').swap16()],
  ])('%s', async (_, content) => {
    expect(await decode(content, COLUMNS)).toEqual(ROWS);
    expect(await decode(fileOf(content, { chunks: [1] }), COLUMNS, {}, 5)).toEqual(ROWS);
  });

  test.each([
    ['GBK', [0xc9, 0xcc, 0xc6, 0x7c], '商苵'],
    ['windows-1252', [0x80, 0xe9], '€é'],
  ])('%s', async (encoding, bytes, text) => {
    const file = fileOf(bytesOf('1|', bytes, '\n'), { chunks: [1] });
    expect(await decode(file, COLUMNS, { encoding, delimiters: { field: '|' } }, 3)).toEqual([[1, text]]);
  });

  test('a blank line is a value only where it is how one is written', async () => {
    expect(await decode('a\n\nb\n', 'name:text')).toEqual([['a'], [''], ['b']]);
    expect(await decode('1\n\n2\n', 'id:integer')).toEqual([[1], [2]]);
    expect(await decode('1\n\n2\n', 'id:integer', { nullOther: '' })).toEqual([[1], [null], [2]]);
  });

  test.each(['', '\uFEFF', '\n\n'])('%j has no rows', async (content) => {
    expect(await decode(content, COLUMNS, {}, 3)).toEqual([]);
    expect(await decode(content, COLUMNS, { header: true }, 3)).toEqual([]);
  });
});

describe('a header', () => {
  const header = { header: true };

  test.each([header, { ...header, delimiters: {} }])('maps columns by name in every range: %j', async (format) => {
    const file = fileOf(`\uFEFF${'\n'.repeat(40)}NAME,unused, Id\r\n${'Ana,x,1\n'.repeat(9)}`);
    expect(await decoderFor(format).fieldNames(file)).toEqual(['NAME', 'unused', 'Id']);
    expect((await decoderFor(format).cut(file, 6)).length).toBeGreaterThan(3);
    expect(await decode(file, COLUMNS, format, 6)).toEqual(Array(9).fill([1, 'Ana']));
  });

  test('alone makes a record of only delimiters doubtful', async () => {
    expect(await decode(',\n', COLUMNS)).toEqual([[null, '']]);
    expect(await decode('id,name\n,\n', COLUMNS, { ...header, nullOther: '' })).toEqual([[null, '']]);
  });

  test('in another delimiter is refused before its names are used', async () => {
    await expect(decoderFor(header).fieldNames(fileOf('id\tname\n'))).rejects.toThrow('seem to end in a tab');
  });

  test('is not read as a row after a resume', async () => {
    const file = fileOf('name,id\nAna,1\nBo,x\n');
    const columns = columnsOf(COLUMNS);
    const { sink } = collector(columns);
    const range = { start: 0, end: file.bytes };
    const first = decoderFor(header).open(file, range, columns, sink);
    await first.read(() => true);
    const second = decoderFor(header).open(file, range, columns, sink, first.cursor);
    await expect(second.read(() => false)).rejects.toThrow('f, line 3, column id:');
  });

  test.each([
    ['id,nme\n', 'line 1: the header has no column name'],
    ['Sales report\nid,name\n', 'line 1: the header is "Sales report", and the next record has 2 fields'],
    ['id,name\n1,a\n,\n', 'line 3: the record holds only delimiters'],
    ['id,name,ID\n', 'names column id twice'],
    ['id;name\n', 'seem to end in the character ";"'],
  ])('%j is refused', async (content, fault) => {
    expect((await refusalOf(content, COLUMNS, header)).message).toContain(fault);
  });
});

describe('a malformed file is refused by its absolute line', () => {
  test.each<[string | Buffer, object, RegExp]>([
    ['7\n', {}, /: the record has 1 field for 2 columns, and ends before column name/],
    ['7,a,b\n', {}, /: the record has 3 fields for 2 columns.*holds a comma/],
    ['7\x01a\n', {}, /: .*seem to end in the character U\+0001/],
    ['7,"a,b"\n', { delimiters: {} }, /: .*`format.delimiters.enclosure`/],
    [`7,"a\n${MANY}`, {}, /, column name: .*never closed/],
    ['7,"a"b\n', {}, /, column name: .*goes on after the closing one/],
    ['7,a\\', { delimiters: { escape: '\\' } }, /, column name: the file ends in the escape/],
    [','.repeat(20_000), {}, /: the record has more than 16,384 fields/],
    [bytesOf('7,caf', [0xe9], '\n'), {}, /, column name: the value is not valid UTF-8.*`format.encoding`/],
    [bytesOf('7,', [0xe5, 0x95]), {}, /, column name: the value is not valid UTF-8/],
    [bytesOf('7,', [0x81], '\n'), { encoding: 'shift_jis' }, /, column name: the value is not valid SHIFT_JIS/],
    [bytesOf('7,a', [0x81]), { encoding: 'gbk' }, /, column name: the value is not valid GBK/],
  ])('case %#', async (tail, format, fault) => {
    const file = fileOf(bytesOf(MANY, '\r\n\r', tail), { chunks: [1000] });
    const { message } = await refusalOf(file, COLUMNS, format, 7);
    expect(message).toMatch(new RegExp(`^f, line 1003${fault.source}`));
    expect(file.openReads).toBe(0);
  });

  test.each([
    [`ID,name\n${CLEAN}`, 'set `format.header`'],
    [gzipSync(CLEAN), 'looks like gzip'],
    [Buffer.from(CLEAN, 'utf16le'), 'looks like UTF-16'],
  ])('with the likely cause, case %#', async (content, cause) => {
    expect((await refusalOf(content, COLUMNS)).message).toContain(cause);
  });

  test("a sink's refusal gains its place", async () => {
    const file = fileOf('1,"a\nb"\n2,long\n');
    const columns = columnsOf(COLUMNS);
    const { sink } = collector(columns);
    const text = sink.text;
    sink.text = (column, bytes, start, end) => {
      if (end - start > 3) throw new ValueError(column, 'too long.', 'destination.table');
      text(column, bytes, start, end);
    };
    const stream = decoderFor().open(file, { start: 0, end: file.bytes }, columns, sink);
    const refusal = { message: 'f, line 3, column name: too long.', code: 'BadValue', field: 'destination.table' };
    await expect(stream.read(() => false)).rejects.toMatchObject(refusal);
  });

  test('an unknown encoding is refused before any file is read', () => {
    expect(() => decoderFor({ encoding: 'klingon' })).toThrow('`format.encoding` names the unknown');
  });
});

describe('gzip', () => {
  const packed = gzipSync(MANY);
  const gz = (content: Buffer, chunks?: number[]) => fileOf(content, { name: 'f.gz', chunks });

  test.each([1, 7, 65_536])('joined members in chunks of %d are one range', async (size) => {
    const file = gz(bytesOf(gzipSync(CLEAN.slice(0, 8)), gzipSync(''), gzipSync(CLEAN.slice(8)), [0, 0]), [size]);
    expect(await decoderFor().cut(file, 4)).toEqual([{ start: 0, end: file.bytes }]);
    expect(await decode(file, COLUMNS)).toEqual(ROWS);
  });

  test.each([
    ['none of it', Buffer.alloc(0), 'cut short'],
    ['half of it', packed.subarray(0, packed.length / 2), 'cut short'],
    ['no trailer', packed.subarray(0, -3), 'cut short'],
    ['half a second member', bytesOf(packed, packed.subarray(0, 20)), 'cut short'],
    ['a wrong checksum', bytesOf(packed.subarray(0, -8), [1, 2, 3, 4], packed.subarray(-4)), 'corrupt'],
    ['plain text', Buffer.from(CLEAN), 'corrupt'],
    ['text after it', bytesOf(packed, CLEAN), 'corrupt'],
    ['a hole between members', bytesOf(packed, [0], packed), 'followed by other data'],
  ])('%s is refused', async (_, content, fault) => {
    for (const chunks of [[65_536], [packed.length + 1], [3]]) {
      expect((await refusalOf(gz(content, chunks), COLUMNS)).message).toContain(`f.gz: the gzip data is ${fault}`);
    }
  });

  test('zeros may pad a large file', async () => {
    const file = gz(bytesOf(gzipSync(MANY.repeat(12)), Buffer.alloc(100_000)));
    expect(await decode(file, COLUMNS)).toHaveLength(12_000);
  });

  test("a store's error passes unchanged", async () => {
    const lost = new DecantError('Unavailable', 'The store has gone.');
    async function* read() {
      yield packed.subarray(0, 30);
      throw lost;
    }
    expect(await refusalOf({ ...gz(packed), read }, COLUMNS)).toBe(lost);
  });

  test('closing early ends the read', async () => {
    const file = gz(bytesOf(...Array(2000).fill(packed)), [1000]);
    const columns = columnsOf(COLUMNS);
    const stream = decoderFor().open(file, { start: 0, end: file.bytes }, columns, collector(columns).sink);
    expect(await stream.read(() => true)).toBe(true);
    await stream.close();
    await expect.poll(() => file.openReads).toBe(0);
    expect(file.served).toBeLessThan(file.bytes);
  });
});

test.each([{}, { escape: '\\' }])('a file in %j is cut without a scan', async (delimiters) => {
  const file = fileOf(MANY, { chunks: [100] });
  const ranges = await decoderFor({ delimiters }).cut(file, 4);
  for (const { start, end } of ranges) expect(Math.abs(end - start - file.bytes / 4)).toBeLessThan(100);
  expect(file.served).toBeLessThan(1000);
});

describe('the limit on a row', () => {
  const MIB = 2 ** 20;
  /** `head`, then `unit` repeated for 3 MiB, `count` times. */
  function repeating(head: string, unit: string, count: number) {
    const chunk = Buffer.alloc(3 * MIB, unit);
    const file = {
      name: 'f',
      bytes: head.length + count * chunk.length,
      served: 0,
      async *read(start = 0, end = Number.POSITIVE_INFINITY) {
        // A look at the first bytes, to tell the format.
        if (end < MIB) return yield Buffer.concat([Buffer.from(head), chunk]).subarray(start, end);
        yield Buffer.from(head);
        for (; file.served < count * chunk.length; file.served += chunk.length) yield chunk;
      },
    };
    return file;
  }

  test('counts binary data, and not its hex', async () => {
    const [[value]] = await decode(repeating('', 'a7 ', 64), 'data:binary');
    expect(Buffer.alloc(MAX_ROW_BYTES, 0xa7).equals(value as Buffer)).toBe(true);
    expect((await refusalOf(repeating('00 ', 'a7 ', 64), 'data:binary')).code).toBe('RowTooLarge');
  });

  test('stops an unclosed quote without reading the rest', async () => {
    const file = repeating('1,a\n2,"', 'text ', 1000);
    const { code, message } = await refusalOf(file, COLUMNS);
    expect(code).toBe('RowTooLarge');
    expect(message).toMatch(/^f, line 2, column name: the row holds more than 64 MiB.*may never be closed/);
    expect(file.served).toBeLessThan(MAX_ROW_BYTES + 6 * MIB);
  });
});
