import { brotliDecompressSync, crc32, gunzipSync } from 'node:zlib';
import { parquetHeader } from 'hyparquet/src/column.js';
import { decompressPage, readDataPage } from 'hyparquet/src/datapage.js';
import type {
  ColumnDecoder,
  CompressionCodec,
  Compressors,
  DataPageHeader,
  DataPageHeaderV2,
  Encoding,
  PageHeader,
  ParquetType,
  SchemaElement,
} from 'hyparquet/src/types.js';
import { compressors, decompressLz4Raw } from 'hyparquet-compressors';
import { asBuffer, unsnappyBlock } from '../compression/blocks';
import { unzstdBlock } from '../compression/unzstd';
import { ChunkReader, checkLength } from '../decoder';
import { type PackedValues, type Packing, readInt96 } from '../typed/packed-values';
import { Packed } from '../typed/stored-forms';
import type { Raw } from '../typed/value-type';
import { lookUp, packBooleans, packingOf, packPlain, withNulls } from './pack-page';
import { readRuns } from './read-runs';
import { unsignedBits } from './schema';

const USUAL_HEADER_BYTES = 1024;
const MAX_HEADER_BYTES = 32 * 1024 * 1024;

const CODECS: Compressors = {
  ...compressors,
  SNAPPY: (page) => unsnappyBlock(page),
  LZ4: unpackHadoopLz4,
  GZIP: (page, length) => gunzipSync(page, { maxOutputLength: length + 1 }),
  BROTLI: (page, length) => brotliDecompressSync(page, { maxOutputLength: length + 1 }),
};

const INT96_BYTES = 12;

/** A column, with the levels at which its value is present and at which its innermost list goes on. */
export interface Leaf {
  /** Among a row group's columns. */
  index: number;
  element: SchemaElement;
  definition: number;
  repetition: number;
}

/** One of each for every entry, with NULLs in their places. Levels that can only be 0 are left out. */
export interface DataPage {
  values: Values;
  definitions: Uint8Array;
  repetitions: Uint8Array;
}

/** A page whose levels have been read. Its bytes hold the values that are present. */
interface OpenPage extends Omit<DataPage, 'values'> {
  bytes: Uint8Array;
  encoding: Encoding;
  count: number;
}

/** An array, or a typed one. */
export interface Values extends ArrayLike<Raw>, Iterable<Raw> {
  slice(start: number, end?: number): Values;
}

/**
 * Reads one column of one row group, a page at a time.
 *
 * The library's own reader holds a whole row group, and turns decimals and timestamps into doubles and dates.
 */
export class PageReader {
  readonly #reader: ChunkReader;
  readonly #packing: Packing;
  #dictionaryPage: { bytes: Uint8Array; count: number } = { bytes: new Uint8Array(), count: 0 };
  #dictionary: ArrayLike<Raw> | undefined;
  #packedDictionary: PackedValues | undefined;

  constructor(
    chunks: AsyncIterable<Buffer>,
    private readonly codec: CompressionCodec,
    private readonly leaf: Leaf,
    private readonly beforePage?: (bytes: number) => Promise<void> | undefined,
  ) {
    this.#reader = new ChunkReader(chunks);
    this.#packing = packingOf(leaf.element);
  }

  /** The next page of values, or undefined after the last. */
  async read(): Promise<DataPage | undefined> {
    const page = await this.#open();
    return page && { definitions: page.definitions, repetitions: page.repetitions, values: this.#spread(page) };
  }

  /** The same for a flat field, with the values left where they are if their encoding allows. */
  async readPacked(): Promise<PackedValues | Values | undefined> {
    const page = await this.#open();
    if (!page) return undefined;
    const present = this.#countPresent(page);
    const values = this.#pack(page, present);
    if (!values) return this.#spread(page);
    return present === page.count ? values : withNulls(values, page.definitions, this.leaf.definition);
  }

  async #open(): Promise<OpenPage | undefined> {
    while (!(await this.#reader.atEnd())) {
      const header = await this.#readHeader();
      await this.beforePage?.(header.uncompressed_page_size);
      const packed = await this.#reader.read(checkLength(header.compressed_page_size));
      if (header.crc !== undefined && header.crc >>> 0 !== crc32(packed)) throw new Error('a page fails its checksum');
      const size = checkLength(header.uncompressed_page_size);
      const { data_page_header: v1, data_page_header_v2: v2, dictionary_page_header: dictionary } = header;
      if (v1?.num_values) return this.#readV1(v1, await this.#unpack(packed, size));
      if (v2?.num_values) return this.#readV2(v2, packed, size);
      if (!dictionary) continue;
      this.#dictionaryPage = { bytes: await this.#unpack(packed, size), count: dictionary.num_values };
      this.#dictionary = this.#packedDictionary = undefined;
    }
    return undefined;
  }

  #readV1(header: DataPageHeader, bytes: Uint8Array): OpenPage {
    const { definition, repetition } = this.leaf;
    if (
      (definition && header.definition_level_encoding !== 'RLE') ||
      (repetition && header.repetition_level_encoding !== 'RLE')
    ) {
      throw new Error('its levels have the obsolete encoding BIT_PACKED');
    }
    const { num_values: count, encoding } = header;
    let rest = asBuffer(bytes);
    const readNext = (highest: number): Uint8Array => {
      const [start, end] = highest === 0 ? [0, 0] : [4, 4 + rest.readUInt32LE()];
      const levels = readLevels(rest.subarray(start, end), highest, count);
      rest = rest.subarray(end);
      return levels;
    };
    return { repetitions: readNext(repetition), definitions: readNext(definition), bytes: rest, encoding, count };
  }

  /** Its levels are never compressed. */
  async #readV2(header: DataPageHeaderV2, packed: Buffer, size: number): Promise<OpenPage> {
    const { num_values: count, repetition_levels_byte_length: first, definition_levels_byte_length: second } = header;
    const repetitions = readLevels(packed, this.leaf.repetition, count);
    const definitions = readLevels(packed.subarray(first), this.leaf.definition, count);
    const rest = packed.subarray(first + second);
    const bytes = header.is_compressed === false ? rest : await this.#unpack(rest, size - first - second);
    return { repetitions, definitions, bytes, encoding: header.encoding, count };
  }

  /** Some writers leave no bytes at all for an empty page, which is no valid input for a codec. */
  async #unpack(packed: Buffer, size: number): Promise<Uint8Array> {
    if (size === 0) return Buffer.alloc(0);
    if (this.codec !== 'ZSTD') return decompressPage(packed, size, this.codec, CODECS);
    return decompressPage(await unzstdBlock(packed, size), size, 'UNCOMPRESSED', CODECS);
  }

  #countPresent({ definitions, count }: OpenPage): number {
    const { definition } = this.leaf;
    // Most pages have no NULL, which a native search shows.
    if (definition === 1 && !asBuffer(definitions).includes(0)) return count;
    let present = count;
    for (let entry = 0; entry < definitions.length; entry++) if (definitions[entry] !== definition) present--;
    return present;
  }

  #pack({ bytes, encoding }: OpenPage, present: number): PackedValues | undefined {
    const packing = this.#packing;
    if (packing.type === Packed.Boolean) {
      return encoding.endsWith('_DICTIONARY')
        ? undefined
        : packBooleans(packing, this.#decode(bytes, encoding, present));
    }
    if (encoding === 'PLAIN' || present === 0) return packPlain(packing, bytes, present);
    if (encoding.endsWith('_DICTIONARY')) {
      this.#packedDictionary ??= packPlain(packing, this.#dictionaryPage.bytes, this.#dictionaryPage.count);
      return lookUp(this.#packedDictionary, readIndexes(bytes, present));
    }
    const decoded = packing.type === Packed.Bytes ? undefined : this.#decode(bytes, encoding, present);
    if (!ArrayBuffer.isView(decoded)) return undefined;
    return packPlain(packing, new Uint8Array(decoded.buffer, decoded.byteOffset, decoded.byteLength), present);
  }

  #spread(page: OpenPage): Values {
    const { bytes, encoding, count, definitions } = page;
    const { definition } = this.leaf;
    const present = this.#countPresent(page);
    const decoded = this.#decode(bytes, encoding, present);
    const dictionary = encoding.endsWith('_DICTIONARY') ? this.#decodeDictionary() : undefined;
    // In a typed array, a value that nobody reads never becomes an object.
    if (!dictionary && present === count && ArrayBuffer.isView(decoded) && decoded.length === count) return decoded;
    const values = new Array<Raw>(count);
    for (let entry = 0, next = 0; entry < count; entry++) {
      let value: Raw | undefined = null;
      if (present === count || definitions[entry] === definition) {
        value = dictionary ? dictionary[decoded[next++] as number] : decoded[next++];
      }
      if (value === undefined) throw new Error('a page has too few values');
      values[entry] = value;
    }
    return values;
  }

  #decodeDictionary(): ArrayLike<Raw> {
    this.#dictionary ??= this.#decode(this.#dictionaryPage.bytes, 'PLAIN', this.#dictionaryPage.count);
    return this.#dictionary;
  }

  /** The values that are present, or their places in the dictionary. */
  #decode(bytes: Uint8Array, encoding: Encoding, count: number): Values {
    const { element } = this.leaf;
    const type = element.type as ParquetType;
    const read = (as: ParquetType, length = element.type_length): Values => {
      const decoder = { type: as, element: { type_length: length }, schemaPath: [] } as unknown as ColumnDecoder;
      return readDataPage(bytes, { num_values: count, encoding } as DataPageHeader, decoder).dataPage;
    };
    if (count === 0) return [];
    if (encoding.endsWith('_DICTIONARY')) return readIndexes(bytes, count);
    // Before 1970, Arrow writes negative nanoseconds, whose sign the library spreads over the day.
    if (type === 'INT96') return (read('FIXED_LEN_BYTE_ARRAY', INT96_BYTES) as Uint8Array[]).map(toInt96);
    if (unsignedBits(element) === undefined) return read(type);
    if (type === 'INT64') return new BigUint64Array(read(type) as BigInt64Array);
    if (encoding !== 'DELTA_BINARY_PACKED') return new Uint32Array(read(type) as Int32Array);
    // DuckDB's first value and deltas can have 33 bits, of which the library's 32-bit reader drops one.
    return Uint32Array.from(read('INT64') as BigInt64Array, (value) => Number(BigInt.asUintN(32, value)));
  }

  /** A header does not say how long it is, and its statistics can hold whole values. */
  async #readHeader(): Promise<PageHeader> {
    for (let length = USUAL_HEADER_BYTES; ; length = checkLength(length * 8)) {
      const bytes = new Uint8Array(await this.#reader.peek(length));
      const reader = { view: new DataView(bytes.buffer), offset: 0 };
      const isAll = bytes.length < length;
      try {
        const header = parquetHeader(reader);
        if (reader.offset < bytes.length || isAll) {
          await this.#reader.read(reader.offset);
          return header;
        }
      } catch (error) {
        if (isAll || length >= MAX_HEADER_BYTES) throw error;
      }
    }
  }
}

function readLevels(bytes: Uint8Array, highest: number, count: number): Uint8Array {
  const levels = new Uint8Array(highest === 0 ? 0 : count);
  readRuns(bytes, 32 - Math.clz32(highest), levels);
  return levels;
}

/** They follow their width in bits. */
function readIndexes(bytes: Uint8Array, count: number): Int32Array {
  const indexes = new Int32Array(count);
  readRuns(bytes.subarray(1), asBuffer(bytes).readUInt8(), indexes);
  return indexes;
}

function toInt96(bytes: Uint8Array): bigint {
  return readInt96(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), 0);
}

/**
 * Hadoop's framing: a block's length, then as many compressed pieces as make it up, each after its own length. The
 * library expects one piece to a block, which fails for a value above 256 KiB.
 */
function unpackHadoopLz4(page: Uint8Array, length: number): Uint8Array {
  const bytes = asBuffer(page);
  // Early versions of Arrow wrote no framing.
  if (bytes.length < 8 || bytes.readUInt32BE() > length) return decompressLz4Raw(page, length);
  const pieces: Uint8Array[] = [];
  for (let at = 0, leftInBlock = 0, left = length; left > 0; ) {
    const count = bytes.readUInt32BE(at);
    at += 4;
    if (leftInBlock === 0) leftInBlock = count;
    else {
      const piece = bytes.subarray(at, at + count);
      const size = unpackedLength(piece);
      if (size > Math.min(left, leftInBlock)) throw new Error('a block is longer than it says');
      pieces.push(decompressLz4Raw(piece, size));
      at += count;
      leftInBlock -= size;
      left -= size;
    }
  }
  return Buffer.concat(pieces);
}

/** Each sequence is a token with two lengths, literal bytes and, unless it is the last, the offset of a match. */
function unpackedLength(piece: Buffer): number {
  let [at, length] = [0, 0];
  const extend = (start: number): number => {
    let sum = start;
    for (let more = start === 15; more; more = piece[at++] === 255) sum += piece.readUInt8(at);
    return sum;
  };
  for (;;) {
    const token = piece.readUInt8(at++);
    const literals = extend(token >> 4);
    at += literals + 2;
    length += literals;
    if (at > piece.length) return length;
    length += extend(token & 15) + 4;
  }
}
