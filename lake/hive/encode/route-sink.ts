import type { DateTime, RowSink, Time } from '../../../job/row-sink';

/** Sends each source column to its slot. Slots from `width` up are partition keys, and those with no source are NULL. */
export class RouteSink implements RowSink {
  readonly #sinks: RowSink[];
  readonly #places: number[];
  readonly #unfilled: number[];

  constructor(
    slots: readonly number[],
    width: number,
    private readonly row: RowSink,
    keys: RowSink,
  ) {
    this.#sinks = slots.map((slot) => (slot < width ? row : keys));
    this.#places = slots.map((slot) => (slot < width ? slot : slot - width));
    this.#unfilled = Array.from({ length: width }, (_, slot) => slot).filter((slot) => !slots.includes(slot));
  }

  null(column: number): void {
    this.#sinks[column]?.null(this.#place(column));
  }

  integer(column: number, value: number | bigint): void {
    this.#sinks[column]?.integer(this.#place(column), value);
  }

  decimal(column: number, bytes: Buffer, start: number, end: number): void {
    this.#sinks[column]?.decimal(this.#place(column), bytes, start, end);
  }

  float(column: number, value: number): void {
    this.#sinks[column]?.float(this.#place(column), value);
  }

  double(column: number, value: number): void {
    this.#sinks[column]?.double(this.#place(column), value);
  }

  dateTime(column: number, value: DateTime): void {
    this.#sinks[column]?.dateTime(this.#place(column), value);
  }

  time(column: number, value: Time): void {
    this.#sinks[column]?.time(this.#place(column), value);
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    this.#sinks[column]?.text(this.#place(column), bytes, start, end);
  }

  binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.#sinks[column]?.binary(this.#place(column), bytes, start, end);
  }

  endRow(): void {
    for (const slot of this.#unfilled) this.row.null(slot);
    this.row.endRow();
  }

  #place(column: number): number {
    return this.#places[column] as number;
  }
}
