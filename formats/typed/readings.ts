// Both TypeScript and AssemblyScript import this file.

/** How a cell becomes the value that a typed file stores. */
export enum Reading {
  Integer,
  /** Days since 1970. */
  Day,
  /** Microseconds since 1970, by the value's own offset from UTC. */
  Instant,
  /** This and the next count from 1970 too, by a given offset. */
  Micros,
  Millis,
  /** A decimal's digits, with a given number of them after the point. */
  Units,
  Float,
  Double,
  /** Text, binary, or the text of a decimal or a time. */
  Bytes,
}
