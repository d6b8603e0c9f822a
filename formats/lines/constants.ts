// What the WebAssembly that writes lines shares with its callers. Both languages import this file.

/** The values of a column that can be written with no word from the sink. */
export enum Plain {
  None,
  /** Up to 19 digits, with no zero in front. */
  Integer,
  /** 0 or 1. */
  Boolean,
  /** With no more digits after the point than the scale. */
  Decimal,
  /** In the fewest digits that identify it, and with no exponent. */
  Double,
  /** A day of the calendar. */
  Date,
  /** Such a day and a time on it, with no offset and no finer fraction than the scale. */
  DateTime,
  /** With no byte that needs an escape. */
  Text,
  /** The same, and with no space at its end. */
  UnpaddedText,
}

/** Why the WebAssembly has returned. */
export enum Stop {
  /** After the row that used up its room. */
  Full,
  /** Within a row, at a value that the sink must write. */
  Value,
  /** Before a row that it has only part of, or none. */
  End,
  /** Before a row that is not plain. */
  Row,
}

/** The words at `REPORT`, which tell what a call has done. */
export enum Report {
  Bytes,
  Rows,
  /** Of the value at which it stopped. The next three are for a value from text. */
  Column,
  Start,
  End,
  Form,
  /** What the last whole row leaves behind it: lines, and bytes of text. */
  Lines,
  Passed,
  Length,
}

export const MOST_COLUMNS = 4096;
export const MOST_ROWS = 4096;
/** How much text is taken in at once, and how much is written before it moves to the batch. Both stay in the cache. */
export const SLICE_BYTES = 1 << 16;
export const MOST_END_BYTES = 1024;
/** A row's position has nine digits for its line. Later lines are left to the sink. */
export const MOST_LINES = 1_000_000_000;

// Addresses.
export const REPORT = 1 << 16;
/** For each byte: its role in the text, and then what it stands for after an escape outside and inside an enclosure. */
export const ROLES = REPORT + 256;
export const ESCAPED = ROLES + 256;
/** What comes before a row's line number, and what ends the row. */
export const POSITION = ESCAPED + 1024;
export const TAIL = POSITION + MOST_END_BYTES;
/** For each row that a call has ended: where it ends, and its line. */
export const ROW_ENDS = TAIL + MOST_END_BYTES;
export const FIELDS = ROW_ENDS + 8 * MOST_ROWS;
export const SOURCES = FIELDS + 64 * MOST_COLUMNS;
export const RECORD_FIELDS = SOURCES + 64 * MOST_COLUMNS;
export const OUTPUT = RECORD_FIELDS + 16 * MOST_COLUMNS;
/** Text may fill the output up to here. The rest of a row has room beyond. */
export const TEXT_LIMIT = OUTPUT + 2 * SLICE_BYTES;
export const SLICE = TEXT_LIMIT + 64 * MOST_COLUMNS + 4 * MOST_END_BYTES;
export const FREE = SLICE + 2 * SLICE_BYTES;
