// biome-ignore-all lint/suspicious/noControlCharactersInRegex: they are what tells these formats from text.

import { DecantError } from '../job/errors';
import type { InputFormat } from '../job/format';
import type { BadRecords, InputRecord } from './bad-records';
import { decompress, isCompressed } from './compression/decompress';
import type { Decoder, InputFile, ReadPosition, RecordStream } from './decoder';
import { openTypedFile } from './open-typed-file';
import { DelimitedDecoder } from './text/read/delimited-decoder';
import { TypedDecoder } from './typed/typed-decoder';
import { Zone } from './typed/zone';

/**
 * Reads each file as what its content shows it to be. Throws `InvalidJob` at once for a format that cannot work.
 * Given `countColumns`, it refuses a file that is not Parquet, Avro or delimited text.
 */
export function createDecoder(format: InputFormat, hiveNull?: string, countColumns?: () => Promise<number>): Decoder {
  const text = new DelimitedDecoder(format, hiveNull);
  const zone = format.epochZone === undefined ? undefined : new Zone(format.epochZone);
  const known = new WeakMap<InputFile, Decoder>();

  async function decoderFor(file: InputFile): Promise<Decoder> {
    if (!known.has(file)) {
      const typed = await openTypedFile(file);
      if (!typed && countColumns) await refuseOtherFormat(file, countColumns);
      known.set(file, typed ? new TypedDecoder(typed, zone, format) : text);
    }
    return known.get(file) as Decoder;
  }

  return {
    fieldNames: async (file) => (await decoderFor(file)).fieldNames(file),
    cut: async (file, count) => (await decoderFor(file)).cut(file, count),
    describe: async (file, range, line) => (await decoderFor(file)).describe(file, range, line),
    open: (file, range, columns, sink, from) =>
      new DeferredStream(async () => (await decoderFor(file)).open(file, range, columns, sink, from), from),
  };
}

/** Opens at the first read, since choosing a decoder means reading the file. */
export class DeferredStream implements RecordStream {
  #stream: RecordStream | undefined;

  constructor(
    private readonly open: () => Promise<RecordStream>,
    private readonly from: ReadPosition = { offset: 0, line: 0 },
  ) {}

  get rows(): number {
    return this.#stream?.rows ?? 0;
  }

  get line(): number {
    return this.#stream?.line ?? 0;
  }

  get cursor(): ReadPosition {
    return this.#stream?.cursor ?? this.from;
  }

  async read(enough: () => boolean, bad?: BadRecords): Promise<boolean> {
    this.#stream ??= await this.open();
    return this.#stream.read(enough, bad);
  }

  recall(line: number): Promise<InputRecord> {
    return (this.#stream as RecordStream).recall(line);
  }

  async close(): Promise<void> {
    await this.#stream?.close();
  }
}

const HEAD_BYTES = 64 * 1024;
const CONVERT = 'Have the program that wrote it write Parquet or CSV';
const THROUGH_HIVE = 'Name its Hive table in `source.hive.table`, or have Spark write its rows as Parquet';
const rename = (suffix: string): string => `Give it a name that ends in ${suffix}, once`;

/** By their first bytes, read as Latin-1. */
const FORMATS: [start: RegExp, name: string, advice: string][] = [
  [/^ORC.{0,64}\0/s, 'an ORC file', THROUGH_HIVE],
  [/^RCF\x01\0/, 'an RCFile', THROUGH_HIVE],
  [/^(ARROW1\0|FEA1\0|\xff{4}..\0\0)/s, 'an Arrow file', CONVERT],
  [/^PARE.{0,64}\0/s, 'an encrypted Parquet file', 'Write it again without encryption'],
  [/^(PAR1\x15|Obj\x01.{1,3}avro\.)/s, 'Parquet or Avro inside a compressed file', 'Unpack it'],
  [/^PK\x03\x04/, 'a spreadsheet or another ZIP file', 'Save each sheet as CSV, or unpack it'],
  [/^\xd0\xcf\x11\xe0/, 'an Excel workbook', 'Save each sheet as CSV'],
  [/^\x89HDF/, 'an HDF5 file', CONVERT],
  [/^\x80[\x04\x05]\x95/, 'a Python pickle', CONVERT],
  [/^SQLite format 3\0/, 'a SQLite database', 'Have sqlite3 write the table as CSV'],
  [/^.{8}DUCK..\0/s, 'a DuckDB database', 'Have DuckDB copy the table to Parquet'],
  [/^.{257}ustar( {2})?\0/s, 'a tar archive', 'Unpack it'],
  [/^\x1f\x8b\x08/, 'compressed with gzip', rename('.gz')],
  [/^BZh\d1AY&SY/, 'compressed with bzip2', rename('.bz2')],
  [/^\x28\xb5\x2f\xfd/, 'compressed with zstd', rename('.zst')],
  [/^\x89LZO\0/, 'compressed with lzop', rename('.lzo')],
  [/^(\xfd7zXZ\0|\x04\x22\x4d\x18|7z\xbc\xaf)/, 'compressed with xz, lz4 or 7-Zip', 'Unpack it, or use gzip'],
  [/^(\/\*M?!999999.*\n)?-- (MySQL|MariaDB) dump \d/, 'an SQL dump', 'Load it with the mysql client'],
];

/** Fails for a file that would otherwise be taken for delimited text. It is for files that are neither Parquet nor Avro. */
async function refuseOtherFormat(file: InputFile, columns: () => Promise<number>): Promise<void> {
  const head = await readHead(file);
  const [, name, advice] = FORMATS.find(([start]) => start.test(head)) ?? [];
  if (name) throw new DecantError('BadValue', `${file.name} is ${name}, which Decant does not read. ${advice}.`);

  // Each line of such a file is a fair value for a table's only column.
  const document = documentType(head.replace(/^(\xef\xbb\xbf)?\s*/, ''));
  if (document && (await columns()) > 1) {
    const message = `${file.name} is ${document}, which Decant does not read. ${CONVERT}, or load each line into one column with \`destination.columns\`.`;
    throw new DecantError('BadValue', message);
  }
}

function documentType(head: string): string | undefined {
  const [line = ''] = head.split(/\r?\n/, 1);
  if (/^<\?xml [^>]*\?>\s*$/.test(line)) return 'XML';
  if (/^(\{|\[|\[\s*\{)$/.test(line)) return 'JSON';
  if (!/^\[?\{\s*"/.test(line)) return undefined;
  try {
    // Otherwise it is a row whose first field holds JSON.
    return JSON.parse(line) && 'JSON';
  } catch {
    return undefined;
  }
}

async function readHead(file: InputFile): Promise<string> {
  let head = '';
  for await (const chunk of isCompressed(file) ? decompress(file) : file.read(0, Math.min(HEAD_BYTES, file.bytes))) {
    head += chunk.toString('latin1', 0, HEAD_BYTES);
    if (head.length >= HEAD_BYTES) break;
  }
  return head;
}
