/** The protocol's numbers for the types of a bulk insert's values. Both languages import this file. */
export enum BulkType {
  Double = 5,
  Integer = 8,
  Date = 10,
  DateTime = 12,
  /** The server neither converts it nor counts its characters. It still checks them against the column's set. */
  Blob = 252,
  String = 253,
}
