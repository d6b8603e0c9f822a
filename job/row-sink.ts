/**
 * Takes rows value by value, so that a database can feed a format with no object for each row.
 *
 * Each row is one call for every column, in order, and then `endRow`. Byte ranges are valid only during the call.
 * A sink that cannot take a value throws a `ValueError`, from the call for that value.
 */
export interface RowSink {
  /** The columns that it will write as text anyway. A database may send those to `text`, as the server prints them. */
  readonly takesAsPrinted?: readonly boolean[];
  /** Where a database counts what it changed to fit the row model. */
  readonly losses?: { offsets?: number };
  /** The columns whose values it masks, and which no message may show. */
  readonly isMasked?: readonly boolean[];
  /** A quicker way in for plain rows, which a database may open once. A sink that wraps another does not pass it on. */
  readonly openBlocks?: () => BlockSink;
  null(column: number): void;
  /** Integers, booleans, bit fields and years. A `bigint` arrives only where a number would lose digits. */
  integer(column: number, value: number | bigint): void;
  /** ASCII digits with an optional sign and point. A text file gives floats and doubles so too, with any exponent. */
  decimal(column: number, bytes: Buffer, start: number, end: number): void;
  float(column: number, value: number): void;
  double(column: number, value: number): void;
  /** Dates, datetimes and timestamps. Any part may be zero, as MySQL allows. */
  dateTime(column: number, value: DateTime): void;
  time(column: number, value: Time): void;
  /** UTF-8. */
  text(column: number, bytes: Buffer, start: number, end: number): void;
  binary(column: number, bytes: Buffer, start: number, end: number): void;
  /** In place of a value that the row model cannot carry. A sink that has this lets the row go on to its end. */
  refuse?(fault: ValueError, shown: string): void;
  endRow(): void;
}

/** Takes many rows in one call, as the cells of `bytes/cells.ts`. */
export interface BlockSink {
  /** The sink's own, which it may grow at any time. After a row too large for a block, it may be another. */
  readonly memory: WasmMemory;
  /** The address of the `BLOCK_AREA_BYTES` in which the database puts its blocks. */
  readonly area: number;
  /**
   * Takes rows up to the first that is not plain, just as `RowSink` would have, and returns how many. It refuses and
   * counts nothing: the database gives the next row to the `RowSink`, and then offers the rest again.
   */
  take(cells: number, rows: number): number;
}

export interface WasmMemory {
  readonly buffer: ArrayBuffer;
  grow(pages: number): number;
}

/** Valid only during the call, since the source reuses the object. */
export interface Clock {
  hour: number;
  minute: number;
  second: number;
  /** Nanoseconds divided by 1,000, so not always whole. `nanosOf` gives them back exactly. */
  microsecond: number;
}

export interface DateTime extends Clock {
  year: number;
  month: number;
  day: number;
  /** Of an instant: the seconds by which this wall clock is ahead of UTC. */
  offset?: number;
  /** Whether only an offset can tell which instant it is, as in the hour that repeats when the clocks go back. */
  isAmbiguous?: boolean;
  /** Whether it comes from a text file, where one value may have an offset and the next none. */
  isSpelt?: boolean;
  /** Whether an import wrote its offset. The file's times without an offset are then in the same zone. */
  showsZone?: boolean;
}

export interface Time extends Clock {
  negative: boolean;
}

/**
 * Raised by a sink, which knows what is wrong with a value. The source, which knows the row, turns it into
 * `Row id=7, column note: <message>`.
 */
export class ValueError extends Error {
  constructor(
    readonly column: number,
    message: string,
    /** The job field that resolves it. */
    readonly field?: string,
  ) {
    // No trace is ever shown, and taking one would be most of the cost of a scan that meets millions.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(message);
    Error.stackTraceLimit = stackTraceLimit;
  }
}
