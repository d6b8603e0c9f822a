// A page's header, in Thrift's compact protocol. The library's general writer takes longer than a small page's values do.
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { serializeTCompactProtocol } from 'hyparquet-writer/src/thrift.js';
import type { ThriftObject } from 'hyparquet-writer/src/types.js';

const [DATA_PAGE, DICTIONARY_PAGE] = [0, 2];
const ENCODINGS = { PLAIN: 0, PLAIN_DICTIONARY: 2, RLE: 3 } as const;
/** A field starts with one of these, below how far its number is past the last one's. */
const [STOP, I32, STRUCT] = [0, 5, 12];

export type PageEncoding = 'PLAIN' | 'PLAIN_DICTIONARY';

const out = new ByteWriter();

/** This and the next are valid until either is called again. */
export function dataPageHeader(
  size: number,
  packedSize: number,
  rows: number,
  encoding: PageEncoding,
  statistics?: ThriftObject,
): Uint8Array {
  start(DATA_PAGE, size, packedSize, 5);
  putIntegers(rows, ENCODINGS[encoding], ENCODINGS.RLE, ENCODINGS.RLE);
  if (statistics) {
    out.appendUint8((1 << 4) | STRUCT);
    serializeTCompactProtocol(out, statistics);
  }
  return end();
}

export function dictionaryPageHeader(size: number, packedSize: number, entries: number): Uint8Array {
  start(DICTIONARY_PAGE, size, packedSize, 7);
  putIntegers(entries, ENCODINGS.PLAIN_DICTIONARY);
  return end();
}

/** Fields 1 to 3, and the start of the one that is particular to the type. */
function start(type: number, size: number, packedSize: number, field: number): void {
  out.offset = out.index = 0;
  putIntegers(type, size, packedSize);
  out.appendUint8(((field - 3) << 4) | STRUCT);
}

function putIntegers(...values: number[]): void {
  for (const value of values) {
    out.appendUint8((1 << 4) | I32);
    out.appendVarInt(2 * value);
  }
}

function end(): Uint8Array {
  out.appendUint8(STOP);
  out.appendUint8(STOP);
  return out.getBytes();
}
