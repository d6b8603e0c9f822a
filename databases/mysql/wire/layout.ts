/** How a column's values lie in a row. The numbers are dense, so that a switch compiles to a jump table. */
export enum Layout {
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Float,
  Double,
  DateTime,
  Timestamp,
  Time,
  // The rest start with their length.
  Decimal,
  Text,
  /** Checked for the `?` or U+FFFD that the server sends for bytes that it cannot convert. */
  LegacyText,
  Binary,
  /** A BIT(1). */
  Flag,
  Bits,
}
