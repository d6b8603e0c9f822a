import type { OutputBuffer } from '../bytes/output-buffer';
import type { Altered } from '../job/result';
import type { RowSink } from '../job/row-sink';

/** Turns the rows of one split into the bytes of one file. Text comes out uncompressed: see `compressFile`. */
export interface Encoder {
  readonly sink: RowSink;
  /** How many bytes `take` would hand over. */
  readonly pendingBytes: number;
  readonly altered: Altered;
  /** Hands over the bytes so far, for the caller to keep. Called only between rows. */
  take(): Buffer;
  /** After the last row: makes the rest of the file pending. */
  finish(): void;
  readonly partitioned?: Partitioned;
}

/** What an encoder hands over for a table whose rows choose their partitions: not a file yet, but sorted batches. */
export interface Partitioned {
  partitions(): SortedPartition[];
  /** Turns the ranges of one partition into the bytes of its file. */
  toFile(ranges: AsyncIterable<Buffer>): AsyncIterable<Buffer>;
}

/** A format's half of an encoder, without the rules that stand in front of every format. */
export interface FileWriter extends Pick<Encoder, 'partitioned'> {
  values: RowSink;
  file: { pending: Pick<OutputBuffer, 'length' | 'take'>; finish?(): void };
}

/** Stands in front of a format's sink, behind the casts, the rule for zero dates and a table's own rules. */
export type Tap = (file: RowSink) => RowSink;

export interface SortedPartition {
  /** Of the keys that rows give. */
  values: string[];
  rows: number;
  /** Where its rows lie among all the bytes that were taken. */
  ranges: [start: number, length: number][];
}
