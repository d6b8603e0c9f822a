// What block-writer.ts tells text-rows.as.ts of a dialect and its columns, as places in memory. Both languages import this.

/** A short text is padded to this size, with its length in the last byte. */
export const WORD_BYTES = 32;

/** 16 bytes. Bit `h` of byte `l` says whether the character `16h + l` is special. */
export const SPECIALS = 0;
export const ENCLOSURE = 16;
/** Any text that starts with this byte is enclosed. */
export const ENCLOSED_START = 17;
/** Whether a text that equals a marker is enclosed. Otherwise it is refused. */
export const ENCLOSES_MARKERS = 18;
export const IS_LIKE_MYSQL = 19;
/** A word in which the bit for each marker's length is set. */
export const MARKER_LENGTHS = 20;
/** Two words, of which any that is not needed has a length of `NONE`. */
export const MARKERS = 32;
export const MARKER_COUNT = 2;
export const FALSE_WORD = MARKERS + MARKER_COUNT * WORD_BYTES;
export const TRUE_WORD = FALSE_WORD + WORD_BYTES;
/** For each byte, four: what stands for it, and last the length of that. Zero where nothing can. */
export const BARE = TRUE_WORD + WORD_BYTES;
export const ENCLOSED = BARE + 4 * 256;
export const COLUMNS = ENCLOSED + 4 * 256;

/** No character of ASCII is this byte, and no word has this length. */
export const NONE = 0xff;

// The parts of a column, which starts with its word for NULL.
export const STYLE = WORD_BYTES;
export const LEAST_FRACTION_DIGITS = STYLE + 1;
export const IS_ENCLOSED = STYLE + 2;
/** The delimiter that follows it. */
export const DELIMITER = STYLE + 3;
export const COLUMN_BYTES = STYLE + 4;

export enum Style {
  Usual,
  Boolean,
  Date,
  /** Four digits. */
  Year,
  /** Only its NULLs are plain. */
  Unusual,
}
