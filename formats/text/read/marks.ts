// The roles of a text's characters, and the forms of its fields. The WebAssembly imports this file too.

export const ORDINARY = 0;
export const FIELD = 1;
export const RECORD = 2;
/** CR, where records end in LF. It ends a line too, alone or with the LF that follows. */
export const RETURN = 3;
export const ENCLOSURE = 4;
export const ESCAPE = 5;
/** The first byte of a character of several bytes that has a role. Other characters start with it too. */
export const WIDE = 6;
/** Characters that the file's writer may have meant otherwise than the dialect reads them. */
export const DOUBTFUL = 7;

export const LF = 0x0a;
export const CR = 0x0d;
export const LETTER_N = 0x4e;

/** How a field was written. */
export enum Form {
  bare,
  enclosed,
  escapedN,
}

/** In place of the byte that an escape stands for. */
export enum Escaped {
  nullValue = -2,
  notPlain = -1,
}
