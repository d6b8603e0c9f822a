import type { Column } from '../job/columns';
import { DecantError, messageOf } from '../job/errors';
import type { RowSink } from '../job/row-sink';
import type { BadRecords, InputRecord } from './bad-records';

/** A stored file, before decompression. */
export interface InputFile {
  /** Its URL, for messages. The suffix names its compression. */
  name: string;
  bytes: number;
  read(start?: number, end?: number): AsyncIterable<Buffer>;
  /** Called with the bytes that a reader is about to keep in memory, and 0 at its end. It waits while memory is short. */
  hold?(bytes: number): Promise<void>;
}

/** A part of a file that starts and ends between records. */
export interface FileRange {
  start: number;
  end: number;
}

/** A place between two records of a range, from which reading can go on. Only its decoder knows the units. */
export interface ReadPosition {
  offset: number;
  line: number;
}

export interface RecordStream {
  readonly rows: number;
  /** Where in its range the row that the sink is being given starts: a line of text, or a row's number. It ascends. */
  readonly line: number;
  /** After the last whole row. */
  readonly cursor: ReadPosition;
  /**
   * Feeds the sink until `enough` holds after a row, or the range ends, and resolves to whether there is more.
   * A malformed record, or a sink's `ValueError`, becomes a `DecantError` that names the file, line and column,
   * unless `bad` takes it. Give that to every read, or to none.
   */
  read(enough: () => boolean, bad?: BadRecords): Promise<boolean>;
  /** A record that `bad` has had the stream keep. It serves after `close` too. */
  recall(line: number): Promise<InputRecord>;
  /** Releases the file, whether or not it has been read to the end. */
  close(): Promise<void>;
}

/** Turns the files of one format into rows. */
export interface Decoder {
  /** The names that the file gives its fields, if it does. */
  fieldNames(file: InputFile): Promise<string[] | undefined>;
  /** Up to `count` ranges that cover the file, as far as it can be cut safely. */
  cut(file: InputFile, count: number): Promise<FileRange[]>;
  /** The sink gets `columns`, each as its own kind. Fields are found by name if the file has names, else by position. */
  open(file: InputFile, range: FileRange, columns: Column[], sink: RowSink, from?: ReadPosition): RecordStream;
  /** Such as `hdfs://prod/daily/part-m-00001, line 17`. It may have to read what precedes the range. */
  describe(file: InputFile, range: FileRange, line: number): Promise<string>;
}

/** No block, page or header may be larger, so that a damaged length cannot exhaust the worker's memory. */
export const MAX_BLOCK_BYTES = 512 * 1024 * 1024;

export function checkLength(length: number): number {
  if (length >= 0 && length <= MAX_BLOCK_BYTES) return length;
  throw new Error(`a block claims ${length} bytes, and the limit is ${MAX_BLOCK_BYTES}`);
}

/** The bytes from `start` up to `end` or the file's end, in memory of their own. */
export async function readRange(file: InputFile, start: number, end: number): Promise<Buffer<ArrayBuffer>> {
  const bytes = Buffer.allocUnsafeSlow(Math.max(0, Math.min(end, file.bytes) - start));
  let filled = 0;
  if (bytes.length > 0)
    for await (const chunk of file.read(start, start + bytes.length)) filled += chunk.copy(bytes, filled);
  if (filled < bytes.length) throw new Error('it is cut short');
  return bytes;
}

/** Turns the failures of libraries that read a file into messages about that file. */
export class DamageReporter {
  #readError: unknown;
  /** The same file, watched so that the errors of its own reads can be told apart and passed on unchanged. */
  readonly file: InputFile;

  constructor(
    file: InputFile,
    private readonly format: string,
  ) {
    this.file = { ...file, read: (start, end) => this.#watch(file.read(start, end)) };
  }

  /** A program whose input broke off between two streams ends without complaint. */
  checkReads(): void {
    if (this.#readError) throw this.#readError;
  }

  explain(error: unknown): unknown {
    if (error instanceof DecantError) return error;
    const message = `${this.file.name} cannot be read as ${this.format}: ${messageOf(error)}. Write or copy the file again.`;
    return this.#readError ?? new DecantError('BadValue', message);
  }

  async *#watch(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of chunks) yield chunk;
    } catch (error) {
      this.#readError ??= error;
      throw error;
    }
  }
}

/** Reads a stream of chunks by length. */
export class ChunkReader {
  readonly #chunks: AsyncIterator<Buffer>;
  #held: Buffer = Buffer.alloc(0);

  constructor(chunks: AsyncIterable<Buffer>) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  /** The next `count` bytes, or all that is left, without moving past them. */
  async peek(count: number): Promise<Buffer> {
    const parts = this.#held.length > 0 ? [this.#held] : [];
    for (let length = this.#held.length; length < count; ) {
      const next = await this.#chunks.next();
      if (next.done) break;
      parts.push(next.value);
      length += next.value.length;
    }
    // One chunk may be a whole column, which is not worth a copy.
    this.#held = parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
    return this.#held.subarray(0, count);
  }

  async read(count: number): Promise<Buffer> {
    const bytes = await this.peek(count);
    if (bytes.length < count) throw new Error('it is cut short');
    this.#held = this.#held.subarray(count);
    return bytes;
  }

  async atEnd(): Promise<boolean> {
    return (await this.peek(1)).length === 0;
  }

  async close(): Promise<void> {
    await this.#chunks.return?.();
  }
}
