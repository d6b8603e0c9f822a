/** How a column's values arrive in a binary COPY. The numbers are dense, so that a switch compiles to a jump table. */
export enum WireType {
  Boolean,
  Int16,
  Int32,
  UInt32,
  Int64,
  Float,
  Double,
  Numeric,
  /** A numeric that drops the zeros at its end, as Sqoop's text does for money. */
  Money,
  Date,
  Time,
  DateTime,
  Timestamp,
  Text,
  /** From a SQL_ASCII database, which stores any bytes. */
  UncheckedText,
  Binary,
}

/** The server counts from 2000-01-01. This and the next two are days since 1970. */
export const SERVER_EPOCH_DAY = 10_957;
/** 0001-01-01 and 9999-12-31. */
export const FIRST_DAY = -719_162;
export const LAST_DAY = 2_932_896;

/** The sign of a numeric. Any greater one marks a value that is no number. */
export const NEGATIVE = 0x4000;
