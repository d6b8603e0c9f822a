import { crc32, inflateRawSync } from 'node:zlib';
import { runProgram, unsnappyBlock } from '../compression/blocks';
import { unzstdBlock } from '../compression/unzstd';
import { ChunkReader, checkLength, type FileRange, type InputFile, MAX_BLOCK_BYTES, readRange } from '../decoder';
import {
  type ColumnBatch,
  describeFields,
  type FileField,
  readNotes,
  SPARK_VERSION_KEY,
  sparkWasJulian,
  type TypedFile,
} from '../typed/typed-file';
import type { Raw } from '../typed/value-type';
import { type AvroReader, ByteCursor, MAX_LONG_BYTES, readAvroSchema } from './read-schema';
import { AVRO_MAGIC, CODEC_KEY, PROLEPTIC_AVRO_KEY, SCHEMA_KEY, SYNC_BYTES } from './schema';

const USUAL_HEADER_BYTES = 16 * 1024;
const BATCH_ROWS = 4096;

const CODECS = new Map<string, (block: Buffer) => Buffer | Promise<Buffer>>([
  ['null', (block) => block],
  ['deflate', (block) => inflateRawSync(block, { maxOutputLength: MAX_BLOCK_BYTES })],
  ['snappy', unsnappyChecked],
  ['zstandard', unzstdBlock],
  ['xz', (block) => runProgram('xz', ['-dc'], block, MAX_BLOCK_BYTES)],
  ['bzip2', (block) => runProgram('bzip2', ['-dc'], block, MAX_BLOCK_BYTES)],
]);

interface Header {
  metadata: Map<string, string>;
  /** Follows the header and every block. */
  sync: Buffer;
  end: number;
}

interface Block {
  rows: number;
  packed: Buffer;
}

export async function openAvro(file: InputFile): Promise<TypedFile> {
  const header = await readHeader(file);
  const { metadata } = header;
  const codec = metadata.get(CODEC_KEY) ?? 'null';
  const unpack = CODECS.get(codec);
  if (!unpack) throw new Error(`its codec, ${codec}, is not among ${[...CODECS.keys()].join(', ')}`);
  const julian = metadata.get(PROLEPTIC_AVRO_KEY) === 'false' || sparkWasJulian(metadata, 'DateTime');
  const definition = JSON.parse(metadata.get(SCHEMA_KEY) ?? '{}');
  const record = readAvroSchema(definition, julian);
  const { fields: all, types } = describeFields(record.fields, metadata);
  const byDecant = record.fields.every(({ columnName }) => columnName !== undefined);

  return {
    schema: { name: record.name, fields: all, ...readNotes(definition, metadata, byDecant) },
    types,
    bySpark: metadata.has(SPARK_VERSION_KEY),

    async cutPoints(count: number): Promise<number[]> {
      const points: number[] = [];
      for (let share = 1; share < count; share++) {
        const from = header.end + Math.floor(((file.bytes - header.end) * share) / count);
        if (from < (points.at(-1) ?? 0)) continue;
        const start = await nextBlockStart(file, header.sync, from);
        if (start >= file.bytes) break;
        points.push(start);
      }
      return points;
    },

    async rowsBefore(offset: number): Promise<number> {
      let rows = 0;
      // The caller may already hold the worker's turn for large rows, and would then wait for itself.
      const unheld = { ...file, hold: undefined };
      for await (const block of readBlocks(unheld, header, { start: 0, end: offset })) rows += block.rows;
      return rows;
    },

    async *batches(range: FileRange, fields: FileField[], skip: number): AsyncGenerator<ColumnBatch> {
      const places = fields.map((field) => all.indexOf(field));
      let toSkip = skip;
      for await (const { rows, packed } of readBlocks(file, header, range)) {
        if (toSkip < rows) {
          const block = await unpack(packed);
          await file.hold?.(block.length);
          yield* readRecords(new ByteCursor(block), record.readers, places, rows, toSkip);
        }
        toSkip = Math.max(0, toSkip - rows);
      }
    },
  };
}

/** A header does not say how long it is. */
async function readHeader(file: InputFile): Promise<Header> {
  for (let length = USUAL_HEADER_BYTES; ; length = checkLength(length * 8)) {
    const cursor = new ByteCursor(await readRange(file, 0, length));
    const metadata = new Map<string, string>();
    try {
      cursor.fixed(AVRO_MAGIC.length);
      cursor.items(() => metadata.set(String(cursor.bytes()), String(cursor.bytes())));
      return { metadata, sync: cursor.fixed(SYNC_BYTES), end: cursor.at };
    } catch (error) {
      if (length >= file.bytes || !(error instanceof RangeError)) throw error;
    }
  }
}

async function nextBlockStart(file: InputFile, sync: Buffer, from: number): Promise<number> {
  let offset = from;
  let carried = Buffer.alloc(0);
  for await (const chunk of file.read(from, file.bytes)) {
    const bytes = Buffer.concat([carried, chunk]);
    const found = bytes.indexOf(sync);
    if (found >= 0) return offset + found + SYNC_BYTES;
    carried = bytes.subarray(-SYNC_BYTES);
    offset += bytes.length - carried.length;
  }
  return file.bytes;
}

async function* readBlocks(file: InputFile, header: Header, range: FileRange): AsyncGenerator<Block> {
  let offset = Math.max(range.start, header.end);
  if (offset >= range.end) return;
  const reader = new ChunkReader(file.read(offset, range.end));
  try {
    while (offset < range.end) {
      const counts = new ByteCursor(await reader.peek(2 * MAX_LONG_BYTES));
      const rows = Number(counts.long());
      const length = checkLength(Number(counts.long()));
      await file.hold?.(length);
      const block = await reader.read(counts.at + length + SYNC_BYTES);
      if (rows < 0 || !block.subarray(-SYNC_BYTES).equals(header.sync)) throw new Error('a block is damaged');
      offset += block.length;
      yield { rows, packed: block.subarray(counts.at, -SYNC_BYTES) };
    }
  } finally {
    await file.hold?.(0);
    await reader.close();
  }
}

function* readRecords(
  cursor: ByteCursor,
  readers: AvroReader[],
  places: number[],
  blockRows: number,
  skip: number,
): Generator<ColumnBatch> {
  for (let done = 0; done < blockRows; ) {
    const rows = Math.min(BATCH_ROWS, (done < skip ? skip : blockRows) - done);
    const all = readers.map((): Raw[] => []);
    for (let row = 0; row < rows; row++) {
      for (let place = 0; place < readers.length; place++) all[place]?.push((readers[place] as AvroReader)(cursor));
    }
    if (done >= skip) yield { rows, columns: places.map((place) => all[place] as Raw[]) };
    done += rows;
  }
  if (cursor.at !== cursor.buffer.length) throw new Error('a block is longer than its records');
}

function unsnappyChecked(block: Buffer): Buffer {
  const raw = unsnappyBlock(block.subarray(0, -4));
  if (crc32(raw) !== block.readUInt32BE(block.length - 4)) throw new Error('a block fails its checksum');
  return raw;
}
