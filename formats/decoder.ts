import type { Column } from '../job/columns';
import type { RowSink } from '../job/row-sink';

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
   * A malformed record, or a sink's `ValueError`, becomes a `DecantError` that names the file, line and column.
   */
  read(enough: () => boolean): Promise<boolean>;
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
