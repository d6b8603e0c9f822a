import { isUtf8 } from 'node:buffer';
import { READERS } from '../../formats/text/read/row-feeder';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type RowSink, ValueError } from '../../job/row-sink';
import { type RowKeyPart, splitKey } from './row-key';

type Cells = ReadonlyMap<string, Buffer>;

const KEY_FIELD = 'source.hbase.rowKey';
const SHOWN_KEY_BYTES = 200;

/** Gives the key and cells of an HBase row to a sink, each as its column's kind. A column with no cell is NULL. */
export class CellFeeder {
  constructor(
    private readonly table: string,
    private readonly key: RowKeyPart[],
    private readonly columns: Column[],
    private readonly sink: RowSink,
  ) {}

  feed(rowKey: Buffer, cells: Cells): void {
    try {
      const values = new Map([...cells, ...this.#keyValues(rowKey, cells)]);
      for (const [index, column] of this.columns.entries())
        this.#feedValue(index, column, this.#findCell(values, column.name));
      this.sink.endRow();
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      const place = `${describeRow(this.table, rowKey)}, column ${this.columns[error.column]?.name}`;
      // No marker stands for NULL here, so the advice for text files does not apply.
      throw new DecantError('BadValue', `${place}: ${error.message.replace(/ If it stands for NULL.*/, '')}`);
    }
  }

  /** The key's columns, unless the row has them all as cells. */
  #keyValues(rowKey: Buffer, cells: Cells): [string, Buffer][] {
    const held = this.key.map(({ name }) => this.#findCell(cells, name));
    if (held.every(Boolean)) return [];
    const parts = isUtf8(rowKey) ? splitKey(this.key, rowKey.toString()) : undefined;
    if (parts?.every((part, index) => part === (held[index]?.toString() ?? part))) {
      return this.key.map(({ name }, index) => [name, Buffer.from(parts[index] as string)]);
    }
    throw new DecantError(
      'BadValue',
      `${describeRow(this.table, rowKey)}: the key cannot be read, in just one way, as the text of ` +
        `${this.key.map(({ name }) => name).join(', ')}. Check \`${KEY_FIELD}\`, or store those columns as cells too.`,
      KEY_FIELD,
    );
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
    } else read(this.sink, index, column, value, 0, value.length);
  }
}

export function describeRow(table: string, key: Buffer): string {
  const shown = key.subarray(0, SHOWN_KEY_BYTES);
  return `HBase table ${table}, row ${isUtf8(key) ? JSON.stringify(shown.toString()) : `0x${shown.toString('hex')}`}`;
}
