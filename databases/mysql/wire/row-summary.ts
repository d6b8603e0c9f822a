import { spellOffset } from '../../../bytes/spelling/temporal';
import type { Clock, DateTime, RowSink, Time } from '../../../job/row-sink';

const SHOWN_BYTES = 64;

const pad = (value: number, width = 2): string => String(value).padStart(width, '0');

function clockText({ hour, minute, second, microsecond }: Clock): string {
  return `${pad(hour)}:${pad(minute)}:${pad(second)}${microsecond ? `.${pad(microsecond, 6)}` : ''}`;
}

/** One row as an error message would show it, and the sizes of its strings. */
export class RowSummary implements RowSink {
  readonly values: string[] = [];
  dataBytes = 0;
  largest = { column: 0, bytes: 0 };

  null(column: number): void {
    this.values[column] = 'NULL';
  }

  integer(column: number, value: number | bigint): void {
    this.values[column] = String(value);
  }

  float = this.integer;
  double = this.integer;

  decimal(column: number, bytes: Buffer, start: number, end: number): void {
    this.values[column] = bytes.toString('ascii', start, end);
  }

  dateTime(column: number, value: DateTime): void {
    const text = `${pad(value.year, 4)}-${pad(value.month)}-${pad(value.day)} ${clockText(value)}`;
    const zone = value.isAmbiguous && value.offset !== undefined ? spellOffset(value.offset) : '';
    this.values[column] = (text + zone).replace(/ 00:00:00$/, '');
  }

  time(column: number, value: Time): void {
    this.values[column] = `${value.negative ? '-' : ''}${clockText(value)}`;
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    this.values[column] = JSON.stringify(this.#measure(column, bytes, start, end).toString());
  }

  binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.values[column] = `0x${this.#measure(column, bytes, start, end).toString('hex')}`;
  }

  endRow(): void {}

  #measure(column: number, bytes: Buffer, start: number, end: number): Buffer {
    this.dataBytes += end - start;
    if (end - start > this.largest.bytes) this.largest = { column, bytes: end - start };
    return bytes.subarray(start, Math.min(end, start + SHOWN_BYTES));
  }
}
