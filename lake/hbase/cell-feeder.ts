import { isUtf8 } from 'node:buffer';
import { type BadRecords, findFaults, type InputRecord } from '../../formats/bad-records';
import { READERS } from '../../formats/text/read/row-feeder';
import { spellBytes } from '../../formats/typed/spell-value';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type RowSink, ValueError } from '../../job/row-sink';
import type { ScannedRow } from './client/scan';
import { type RowKeyPart, splitKey } from './row-key';

export const KEY_FIELD = 'source.hbase.rowKey';
const SHOWN_KEY_BYTES = 200;

type Cells = ReadonlyMap<string, Buffer>;

/** Gives the key and cells of an HBase row to a sink, each as its column's kind. A column with no cell is NULL. */
export class CellFeeder {
  constructor(
    private readonly table: string,
    private readonly key: RowKeyPart[],
    private readonly columns: Column[],
    private readonly sink: RowSink,
  ) {}

  feed(row: ScannedRow): void {
    const values = this.#valuesOf(row);
    if (!values) throw new DecantError('BadValue', `${describeRow(this.table, row.key)}: ${this.#keyFault}`, KEY_FIELD);
    try {
      this.#feedFrom(values, 0);
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      const place = `${describeRow(this.table, row.key)}, column ${this.columns[error.column]?.name}`;
      throw new DecantError('BadValue', `${place}: ${error.message}`);
    }
  }

  sift(row: ScannedRow, line: number, bad: BadRecords): void {
    const values = this.#valuesOf(row);
    try {
      if (values) this.#feedFrom(values, 0);
      else bad.add(line, [{ reason: this.#keyFault, field: KEY_FIELD }]);
    } catch (error) {
      bad.add(line, findFaults(error, this.#feedFrom.bind(this, values as Cells)));
    }
  }

  spell(row: ScannedRow): InputRecord {
    const cells = this.#valuesOf(row) ?? row.cells;
    const values = this.columns.map(({ name }) => this.#findCell(cells, name));
    const place = describeRow(this.table, row.key);
    return {
      file: `hbase:${this.table}`,
      key: textOf(row.key),
      place,
      values: values.map((each) => (each ? textOf(each) : null)),
    };
  }

  get #keyFault(): string {
    const names = this.key.map(({ name }) => name).join(', ');
    return `the key cannot be read, in just one way, as the text of ${names}. Check \`${KEY_FIELD}\`, or store those columns as cells too.`;
  }

  #feedFrom(values: Cells, first: number): void {
    try {
      for (const [index, column] of this.columns.entries())
        if (index >= first) this.#feedValue(index, column, this.#findCell(values, column.name));
    } catch (error) {
      // No marker stands for NULL here, so the advice for text files does not apply.
      if (!(error instanceof ValueError) || error.field !== 'format.nullOther') throw error;
      throw new ValueError(error.column, error.message.replace(/ If it stands for NULL.*/, ''));
    }
    this.sink.endRow();
  }

  /** The cells with the key's columns. Undefined if those are not all cells, and the key cannot be read. */
  #valuesOf({ key: rowKey, cells }: ScannedRow): Cells | undefined {
    const held = this.key.map(({ name }) => this.#findCell(cells, name));
    if (held.every(Boolean)) return cells;
    const parts = isUtf8(rowKey) ? splitKey(this.key, rowKey.toString()) : undefined;
    if (!parts?.every((part, index) => part === (held[index]?.toString() ?? part))) return undefined;
    return new Map([
      ...cells,
      ...this.key.map(({ name }, index) => [name, Buffer.from(parts[index] as string)] as const),
    ]);
  }

  /** A qualifier in another case will do, unless it is the very name of another column. */
  #findCell(cells: Cells, column: string): Buffer | undefined {
    if (cells.has(column)) return cells.get(column);
    const wanted = column.toLowerCase();
    for (const [qualifier, value] of cells) {
      if (qualifier.toLowerCase() === wanted && !this.columns.some(({ name }) => name === qualifier)) return value;
    }
    return undefined;
  }

  #feedValue(index: number, column: Column, value: Buffer | undefined): void {
    const read = READERS[column.kind];
    if (!value) this.sink.null(index);
    else if (!isUtf8(value))
      throw new ValueError(index, 'the cell is not UTF-8 text, which is all that an export reads.');
    else if (!read) this.sink.text(index, value, 0, value.length);
    else if (value.length === 0 && column.kind !== 'binary') {
      throw new ValueError(index, `the cell is empty, which is no ${column.sourceType}. Delete it, if it means NULL.`);
    }
    // Hex is packed in place, and the row may be recalled.
    else read(this.sink, index, column, column.kind === 'binary' ? Buffer.from(value) : value, 0, value.length);
  }
}

function textOf(bytes: Buffer): string {
  return isUtf8(bytes) ? bytes.toString() : spellBytes(bytes);
}

export function describeRow(table: string, key: Buffer): string {
  const shown = key.subarray(0, SHOWN_KEY_BYTES);
  return `HBase table ${table}, row ${isUtf8(key) ? JSON.stringify(shown.toString()) : `0x${shown.toString('hex')}`}`;
}
