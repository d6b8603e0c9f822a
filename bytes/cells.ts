// The form in which a block of rows passes from a database's WebAssembly to a format's. Both languages import this file.
//
// Each value is a cell, and a row's cells are side by side. A cell's first byte says which call of `RowSink` it stands for.
// A row with any other value is in no block.

export enum Cell {
  Null,
  /** 64 bits with a sign, at `VALUE`. */
  Integer,
  Float,
  Double,
  /** This and the next two have the `START` and `LENGTH` of their bytes, past whose end 32 more may be read. */
  Decimal,
  Text,
  Binary,
  /** Of the years 1 to 9999, with no zero month or day, and never ambiguous. */
  DateTime,
  /** A time of day. */
  Time,
}

export const CELL_BYTES = 16;

// The places of a cell's parts, which are little-endian. Each reaches to the next, or to the cell's end.
export const VALUE = 8;

export const START = 8;
export const LENGTH = 12;

export const HOUR = 1;
export const MINUTE = 2;
export const SECOND = 3;
export const MICROSECOND = 4;
export const YEAR = 8;
export const MONTH = 10;
export const DAY = 11;
/** Of a timestamp: the seconds by which its wall clock is ahead of UTC. Otherwise zero. */
export const OFFSET = 12;

/** The most that a block has of the database's bytes, and also of cells. */
export const BLOCK_BYTES = 256 * 1024;
/** What a sink leaves to the database in its memory: room for those two, and for the decoder's own use. */
export const BLOCK_AREA_BYTES = 4 * BLOCK_BYTES;
