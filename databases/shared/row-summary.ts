// Naming the row at fault, in the same words for every database.
import { spellDateTime, spellOffset, spellTime } from '../../bytes/spelling/temporal';
import { MAX_ROW_BYTES } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type DateTime, type RowSink, type Time, ValueError } from '../../job/row-sink';

/** With room for a row's numbers, dates and length prefixes, which do not count as its data. */
export const MAX_WIRE_ROW_BYTES = MAX_ROW_BYTES + 512 * 1024;
const SHOWN_BYTES = 64;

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
    const text = spellDateTime(value, value.microsecond && 6);
    const zone = value.isAmbiguous && value.offset !== undefined ? spellOffset(value.offset) : '';
    this.values[column] = (text + zone).replace(/ 00:00:00$/, '');
  }

  time(column: number, value: Time): void {
    this.values[column] = spellTime(value, value.microsecond && 6);
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    this.values[column] = JSON.stringify(this.#measure(column, bytes, start, end).toString());
  }

  binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.values[column] = `0x${this.#measure(column, bytes, start, end).toString('hex')}`;
  }

  /** The key that names the row may come later. */
  refuse({ column }: ValueError, shown: string): void {
    this.values[column] = shown;
  }

  endRow(): void {}

  #measure(column: number, bytes: Buffer, start: number, end: number): Buffer {
    this.dataBytes += end - start;
    if (end - start > this.largest.bytes) this.largest = { column, bytes: end - start };
    return bytes.subarray(start, Math.min(end, start + SHOWN_BYTES));
  }
}

/** A row that is cut short or holds an unreadable value is summarised by what came before that. */
export function summariseRow(decode: (summary: RowSummary) => void): RowSummary {
  const summary = new RowSummary();
  try {
    decode(summary);
  } catch (error) {
    if (!(error instanceof RangeError || error instanceof ValueError)) throw error;
  }
  return summary;
}

/** The error for a row that `badRows.max` would set aside. */
export class RefusedRow extends DecantError {}

/** Names a row by its primary key or, with none, by how many `rowsBefore` it the split had. */
export class RowFaults {
  constructor(
    private readonly columns: { name: string; isInPrimaryKey: boolean }[],
    private readonly sink?: RowSink,
  ) {}

  badValue({ column, message, field }: ValueError, row: RowSummary, rowsBefore: number): DecantError {
    const place = `${this.#nameRow(row, rowsBefore)}, column ${this.columns[column]?.name}`;
    return new RefusedRow('BadValue', `${place}: ${message}`, field);
  }

  tooLarge(row: RowSummary, rowsBefore: number): DecantError {
    const largest = this.columns[row.largest.column]?.name;
    return new DecantError(
      'RowTooLarge',
      `${this.#nameRow(row, rowsBefore)} holds more than ${MAX_ROW_BYTES / 2 ** 20} MiB, the limit for a row; its largest ` +
        `column is ${largest}. Leave the column out with \`source.columns\`, or the row with \`source.where\`.`,
    );
  }

  #nameRow({ values }: RowSummary, rowsBefore: number): string {
    const show = (column: number): string => (this.sink?.isMasked?.[column] ? '(masked)' : (values[column] ?? '?'));
    const shown = this.columns.map(({ name }, column) => `${name}=${show(column)}`);
    const key = shown.filter((_, column) => this.columns[column]?.isInPrimaryKey);
    return key.length > 0 ? `Row ${key.join(', ')}` : `Row ${rowsBefore + 1} of its split (${shown[0]})`;
  }
}

export function columnsChanged(): DecantError {
  return new DecantError('SourceChanged', "The source's columns changed during the run. Run the import again.");
}
