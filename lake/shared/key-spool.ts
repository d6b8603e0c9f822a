// The keys of one file of a merge, in a local file of records that say where each row is.
import { closeSync, constants, openSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { OutputBuffer } from '../../bytes/output-buffer';
import type { RecordStream } from '../../formats/decoder';
import { DecantError } from '../../job/errors';
import type { StagedFile } from '../../job/import-steps';
import type { KeySink } from './key-sink';

const FILTER_BITS = 27;
const READ_BYTES = 2 ** 20;
const FLUSH_BYTES = 2 ** 17;
/** On the worker's main thread, heartbeats get through between runs of so many rows. */
const ROWS_AT_ONCE = 2 ** 16;

// Where a record has its fields. `START` and `LENGTH` count bytes of text, or rows of Parquet and Avro.
export const SIZE = 0;
export const HASH = 4;
export const FILE = 8;
export const OFFSETS = 12;
export const KEY_END = 16;
export const LENGTH = 20;
export const START = 24;
export const ROW = 32;
/** The rank follows it, up to the record's end. */
export const KEY = 40;

/** An `old` row gives way to any new one. Old rows are not compared with each other. */
export type Role = 'old' | 'new' | NonNullable<StagedFile['keys']>;

/** One file's part in a merge. */
export interface KeySpool {
  number: number;
  role: Role;
  /** The other files fill it, and an old row that misses it is left out. */
  filter?: SharedArrayBuffer;
  /** A local file. */
  spool: string;
}

/** `stream` feeds `sink`. `isLive` is asked about rows in ascending order. */
export async function spoolKeys(
  { number, role, filter: memory, spool }: KeySpool,
  stream: Omit<RecordStream, 'line' | 'recall'>,
  sink: KeySink,
  signal: AbortSignal,
  isLive: (row: number) => boolean = () => true,
): Promise<void> {
  const filter = memory && new KeyFilter(memory);
  const writer = new SpoolWriter(spool);
  const { out } = writer;
  const { key, rank } = sink;
  let start = 0;

  function afterRow(): boolean {
    const row = stream.rows - 1;
    const end = stream.cursor.offset;
    const hash = hashOf(key.bytes, key.length);
    if (role !== 'old') filter?.add(hash);
    if (role !== 'old' || (filter?.mayHold(hash) !== false && isLive(row))) {
      const size = KEY + key.length + rank.length;
      out.reserve(size);
      const { view, length: at } = out;
      view.setUint32(at + SIZE, size, true);
      view.setUint32(at + HASH, hash, true);
      view.setUint32(at + FILE, number, true);
      view.setInt32(at + OFFSETS, sink.offsets, true);
      view.setUint32(at + KEY_END, KEY + key.length, true);
      view.setUint32(at + LENGTH, end - start, true);
      view.setFloat64(at + START, start, true);
      view.setFloat64(at + ROW, row, true);
      out.length += KEY;
      out.copy(key.bytes, 0, key.length);
      if (rank.length > 0) out.copy(rank.bytes, 0, rank.length);
      writer.endRecord();
    }
    sink.clear();
    start = end;
    return stream.rows % ROWS_AT_ONCE === 0;
  }

  try {
    while (await stream.read(afterRow)) signal.throwIfAborted();
  } finally {
    await stream.close();
  }
  writer.flush();
}

/** Unlike a store, it does not wait for the disk, since no spool outlives its process. */
export class SpoolWriter {
  /** Only the first write may create the file. One that was deleted meanwhile must not pass for whole. */
  #flags = constants.O_WRONLY | constants.O_CREAT;

  constructor(
    readonly path: string,
    readonly out = new OutputBuffer(),
  ) {}

  endRecord(): void {
    if (this.out.length >= FLUSH_BYTES) this.flush();
  }

  flush(): void {
    try {
      const file = openSync(this.path, this.#flags);
      this.#flags = constants.O_WRONLY | constants.O_APPEND;
      try {
        writeFileSync(file, this.out.bytes.subarray(0, this.out.length));
      } finally {
        closeSync(file);
      }
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
      const message = `There is no room for ${this.path}. Point the worker's TMPDIR at a larger disk.`;
      throw new DecantError('DiskFull', message);
    }
    this.out.clear();
  }
}

/** Whole records, up to `length`. */
export type Records = Pick<OutputBuffer, 'bytes' | 'view' | 'length'>;

/** For any local file whose records start with their `SIZE`, up to `end`. Each run of records is overwritten by the next. */
export async function* readSpool(path: string, signal?: AbortSignal, end = Infinity): AsyncGenerator<Records> {
  const held = new OutputBuffer();
  const file = await open(path);
  try {
    for (let position = 0; position < end; ) {
      signal?.throwIfAborted();
      const wanted = Math.min(Math.max(READ_BYTES, held.length), end - position);
      const { bytesRead } = await file.read(held.reserve(wanted), held.length, wanted, position);
      if (bytesRead === 0) return;
      position += bytesRead;
      const { bytes, view } = held;
      const length = held.length + bytesRead;
      let whole = 0;
      while (whole + 4 <= length && whole + view.getUint32(whole + SIZE, true) <= length) {
        whole += view.getUint32(whole + SIZE, true);
      }
      yield { bytes, view, length: whole };
      held.length = bytes.copy(bytes, 0, whole, length);
    }
  } finally {
    await file.close();
  }
}

/**
 * One bit for each hash of a new key, shared between threads, so that most old rows need not be spooled.
 * Its size is fixed: more keys only let more rows through.
 */
export class KeyFilter {
  readonly #words: Int32Array;

  constructor(readonly memory = new SharedArrayBuffer(2 ** FILTER_BITS / 8)) {
    this.#words = new Int32Array(memory);
  }

  add(hash: number): void {
    const bit = hash >>> (32 - FILTER_BITS);
    Atomics.or(this.#words, bit >>> 5, 1 << (bit & 31));
  }

  mayHold(hash: number): boolean {
    const bit = hash >>> (32 - FILTER_BITS);
    return ((this.#words[bit >>> 5] as number) & (1 << (bit & 31))) !== 0;
  }
}

/** FNV-1a, with a last mix so that the low bits serve as well as the high ones. */
function hashOf(bytes: Buffer, length: number): number {
  let value = 0x811c9dc5 | 0;
  for (let at = 0; at < length; at++) value = Math.imul(value ^ (bytes[at] as number), 0x01000193);
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  return value ^ (value >>> 13);
}
