// What packed.as.ts shares with its callers. Both languages import this file.

/** How it reads a column's values. */
export enum Stored {
  /** Not at all. */
  Other,
  /** As text. */
  Spelt,
  /** As a whole number with a scale. */
  Units,
  Double,
  /** Since 1970. */
  Days,
  /** Parts of a second since 1970. */
  Ticks,
}

/** What a packed value is. Numbers are little-endian, and a number that is kept as bytes is big-endian. */
export enum Packed {
  Boolean,
  Integer,
  Unsigned,
  Floating,
  Int96,
  Bytes,
}
