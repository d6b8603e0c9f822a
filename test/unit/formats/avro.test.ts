import { execFileSync } from 'node:child_process';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { crc32, inflateRawSync } from 'node:zlib';
import avro from 'avsc';
import { decompressSnappy } from 'hyparquet-compressors';
import { describe, expect, test } from 'vitest';
import type { ColumnKind } from '../../../job/columns';
import type { Value } from './encode';
import { column, decodeFile, decodeInSteps, EDGE_COLUMNS, EDGE_ROWS, encodeFile, inputFile, UTC } from './typed';

const AVRO = { type: 'avro' };

const exactLong = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer: (value: bigint) => Buffer.from(BigInt64Array.of(value).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint',
  compare: (a: bigint, b: bigint) => Number(a - b),
});

function unsnappy(block: Buffer) {
  const length = (block[0] & 127) + (block[1] << 7);
  const raw = Buffer.from(decompressSnappy(block.subarray(0, -4), length));
  expect(block.readUInt32BE(block.length - 4)).toBe(crc32(raw));
  return raw;
}

const UNPACK = {
  null: (block: Buffer) => block,
  deflate: inflateRawSync,
  snappy: unsnappy,
  zstandard: (input: Buffer) => execFileSync('zstd', ['-dc'], { input }),
  bzip2: (input: Buffer) => execFileSync('bzip2', ['-dc'], { input }),
};

async function readWithAvsc(bytes: Buffer) {
  let schema: { fields: { name: string; type: unknown[] }[] } = { fields: [] };
  const decoder = new avro.streams.BlockDecoder({
    codecs: Object.fromEntries(
      Object.entries(UNPACK).map(([name, unpack]) => [name, (block, done) => done(null, unpack(block))]),
    ),
    parseHook(found) {
      schema = structuredClone(found);
      return avro.Type.forSchema(found, {
        registry: { long: exactLong },
        typeHook: (each) => (each?.type === 'long' ? exactLong : undefined),
      });
    },
  });
  const records = await Readable.from([bytes]).pipe(decoder).toArray();
  return { schema, rows: records.map(Object.values) };
}

function writeWithAvsc(fields: object[], records: object[], codec = 'null') {
  const encoder = new avro.streams.BlockEncoder(
    { type: 'record', name: 'r', namespace: 'a.b', doc: 'Sqoop import of r', fields },
    { codec, blockSize: 2000 },
  );
  return buffer(Readable.from(records).pipe(encoder));
}

describe('writing', () => {
  test.each(['none', 'deflate', 'snappy', 'zstd', 'bzip2'])(
    'avsc reads every type exactly (%s)',
    async (compression) => {
      const { bytes } = await encodeFile({ ...AVRO, compression }, EDGE_COLUMNS, EDGE_ROWS);
      const { schema, rows } = await readWithAvsc(bytes);
      const hex = (digits: string) => Buffer.from(digits, 'hex');
      expect(rows[0]).toEqual([
        true,
        2,
        0,
        0n,
        -(2n ** 63n),
        hex('00'.repeat(9)),
        0,
        hex('d8f1'),
        hex((2n ** 128n - 10n ** 38n + 1n).toString(16)),
        EDGE_ROWS[0][9],
        1.25,
        0.1,
        Date.UTC(1000, 0) / 864e5,
        BigInt(Date.UTC(1000, 0)) * 1000n + 1n,
        '-838:59:59',
        '',
        hex(''),
      ]);
      expect(rows.map((row) => row[4])).toEqual([-(2n ** 63n), 1n - 2n ** 53n, null, 2n ** 63n - 1n]);
      expect(Object.fromEntries(schema.fields.map(({ name, type }) => [name, type[1]]))).toMatchObject({
        tinyflag: 'int',
        price: { type: 'bytes', logicalType: 'decimal', precision: 4, scale: 2 },
        day: { type: 'int', logicalType: 'date' },
        at: { type: 'long', logicalType: 'local-timestamp-micros' },
        _: 'string',
        __17: 'bytes',
      });
      expect((await decodeFile(inputFile(bytes), EDGE_COLUMNS)).rows).toEqual(EDGE_ROWS);
    },
  );

  test.each([0, 30_000])('writes %i rows', async (count) => {
    const rows = Array.from({ length: count }, (_, id) => [id - 500, String(id).repeat(20)]);
    const { bytes } = await encodeFile(AVRO, [column('id', 'integer', { bits: 32 }), column('body', 'text')], rows);
    const read = await readWithAvsc(bytes);
    expect(read.schema.fields).toHaveLength(2);
    expect(read.rows).toEqual(rows);
  });
});

describe('reading', () => {
  const fields = [
    { name: 'tree', type: { type: 'record', name: 'node', fields: [{ name: 'next', type: ['null', 'a.b.node'] }] } },
    { name: 'tags', type: { type: 'map', values: { type: 'array', items: 'string' } } },
    { name: 'ID', type: 'int' },
    { name: 'unitprice', type: ['string', 'null'] },
    { name: '_new', type: { type: 'enum', name: 'size', symbols: ['S', 'L'] } },
    { name: 'day', type: ['null', 'long'] },
  ];
  const records = Array.from({ length: 2000 }, (_, id) => ({
    tree: { next: { next: null } },
    tags: { a: ['b', 'c'] },
    ID: id,
    unitprice: id % 2 ? `${id}.50` : null,
    _new: 'L',
    day: 1709596800000,
  }));
  const columns = [
    column('new', 'text'),
    column('unit price', 'decimal'),
    column('id', 'integer'),
    column('day', 'date'),
  ];

  test.each(['null', 'deflate'])(
    "finds Sqoop's names among nested fields, cut into ranges and resumed (%s)",
    async (codec) => {
      const { ranges, rows } = await decodeInSteps(
        inputFile(await writeWithAvsc(fields, records, codec), 'data', 7),
        columns,
        4,
        333,
      );
      expect(ranges).toHaveLength(4);
      expect(rows).toEqual(records.map(({ ID, unitprice }) => ['L', unitprice, ID, '2024-03-05']));
    },
  );

  test('reads instants in the zone that the job gives', async () => {
    const type = { type: 'long', logicalType: 'timestamp-millis' };
    const bytes = await writeWithAvsc(
      [
        { name: 'at', type },
        { name: 'day', type: 'long' },
      ],
      [{ at: 1, day: 1709568000000 }],
    );
    const { rows } = await decodeFile(inputFile(bytes), [column('at', 'datetime'), column('day', 'date')], {
      epochZone: 'Asia/Shanghai',
    });
    expect(rows).toEqual([['1970-01-01 08:00:00.001000', '2024-03-05']]);
  });

  test.each(['day', 'at'])('guesses no zone for the instant in %s', async (name) => {
    const at = { name: 'at', type: { type: 'long', logicalType: 'timestamp-millis' } };
    const bytes = await writeWithAvsc([at, { name: 'day', type: 'long' }], [{ at: 1, day: 0 }]);
    await expect(decodeFile(inputFile(bytes), [column(name, 'datetime')])).rejects.toThrow('`format.epochZone`');
  });

  const read = async (own: object[], record: object, kind: ColumnKind = 'text') => {
    const wanted = Object.keys(record).map((name) => column(name, kind));
    return (await decodeFile(inputFile(await writeWithAvsc(own, [record])), wanted)).rows[0];
  };

  test('tells types apart by their namespaces', async () => {
    const size = (names: object, label: string) => ({ type: 'enum', name: 'size', ...names, symbols: [label] });
    const inner = [
      { name: 'own', type: size({}, 'INNER') },
      { name: 'again', type: 'size' },
      { name: 'outer', type: 'a.b.size' },
    ];
    const types = {
      first: size({}, 'OUTER'),
      second: size({ namespace: 'x' }, 'X'),
      third: size({ name: 'y.size', namespace: 'ignored' }, 'Y'),
      nested: { type: 'record', name: 'z.box', fields: inner },
      short: 'size',
      x: 'x.size',
      y: 'y.size',
      z: 'z.size',
    };
    const nested = { own: 'INNER', again: 'INNER', outer: 'OUTER' };
    const record = { first: 'OUTER', second: 'X', third: 'Y', nested, short: 'OUTER', x: 'X', y: 'Y', z: 'INNER' };
    const own = Object.entries(types).map(([name, type]) => ({ name, type }));
    expect(await read(own, record)).toEqual(Object.values({ ...record, nested: JSON.stringify(nested) }));
  });

  test('gives records, maps and arrays as JSON, however deep a record holds itself', async () => {
    const record = { tree: { next: { next: { next: null } } }, tags: { a: ['b', '"'], '': [] } };
    expect(await read(fields.slice(0, 2), record)).toEqual(Object.values(record).map((each) => JSON.stringify(each)));
  });

  const fixed = (size: number, logicalType: string) => ({ type: 'fixed', name: 'f', size, logicalType });
  const bigDecimal = { type: 'bytes', logicalType: 'big-decimal' };
  test.each<[unknown, unknown, ColumnKind, Value]>([
    [['null', 'int', 'double'], { int: 7 }, 'double', '7'],
    [['null', 'int', 'double'], { double: 7 }, 'integer', 7],
    [['null', 'int', 'double'], null, 'integer', null],
    [['long', 'string'], '12.50', 'decimal', '12.50'],
    [['string', { type: 'array', items: 'int' }], 'a', 'text', '"a"'],
    [fixed(16, 'uuid'), Buffer.alloc(16, 0xab), 'text', 'abababab-abab-abab-abab-abababababab'],
    [fixed(12, 'duration'), Buffer.from(Uint32Array.of(0, 1, 1500).buffer), 'time', '24:00:01.500000'],
    [bigDecimal, Buffer.of(2, 0x85, 4), 'decimal', '-1.23'],
    [bigDecimal, Buffer.of(2, 5, 5), 'integer', 5000],
    [{ type: 'bytes', logicalType: 'decimal', precision: 1, scale: 2 }, Buffer.of(1), 'binary', Buffer.of(1)],
  ])('reads %j with %j into a column of kind %s', async (type, c, kind, expected) => {
    expect(await read([{ name: 'c', type }], { c }, kind)).toEqual([expected]);
  });

  test("refuses a union's value that its column cannot hold", async () => {
    const reading = read([{ name: 'c', type: ['int', 'double'] }], { c: { double: 1.5 } }, 'integer');
    await expect(reading).rejects.toThrow('row 1, column c: the value "1.5" has a fraction');
  });

  test('names the row of a bad value in the whole file', async () => {
    const bytes = await writeWithAvsc(fields, records.with(1900, { ...records[0], unitprice: 'free' }));
    await expect(decodeInSteps(inputFile(bytes), columns, 3, 5000)).rejects.toThrow(
      'data, row 1901, column unit price',
    );
  });

  test.each([1, 17, 40, -30])('a file that lacks its last %i bytes is an error', async (missing) => {
    const bytes = await writeWithAvsc(fields, records);
    await expect(decodeFile(inputFile(bytes.subarray(0, -missing)), columns, UTC)).rejects.toThrow(
      'cannot be read as Avro: it is cut short',
    );
  });
});
