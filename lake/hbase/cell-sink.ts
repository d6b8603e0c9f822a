import { OutputBuffer } from '../../bytes/output-buffer';
import { writeDecimal, writeHex, writeInteger } from '../../bytes/spelling/exact';
import { shortestFloat, writeJavaDouble } from '../../bytes/spelling/floating';
import { writeDate, writeDateTime, writeTime } from '../../bytes/spelling/temporal';
import type { TableEncoding } from '../../formats/create-encoder';
import { spellBoolean } from '../../formats/text/text-sink';
import type { Column } from '../../job/columns';
import type { Format } from '../../job/format';
import { type Altered, countAltered } from '../../job/result';
import { type DateTime, type RowSink, type Time, ValueError } from '../../job/row-sink';
import type { CellRow } from './client/put';
import { joinKey, type RowKeyPart } from './row-key';

const MAX_KEY_BYTES = 32_767;

/** Writes each row as a line of JSON, for `readCellRows`. */
export function cellEncoding(plan: CellPlan, format: Format): TableEncoding {
  return {
    format,
    key: plan.key.map(({ name }) => name),
    writer(columns, altered) {
      const out = new OutputBuffer();
      return { file: { pending: out }, values: new CellSink(out, plan, columns, altered) };
    },
  };
}

/** Spells values as text files do. */
class CellSink implements RowSink {
  readonly #draft = new OutputBuffer();
  readonly #values: (string | null)[] = [];
  readonly #keyColumns: number[];
  /** The key is whole, and is judged, once this column has arrived. */
  readonly #lastKeyColumn: number;
  #key = '';

  constructor(
    private readonly out: OutputBuffer,
    private readonly plan: CellPlan,
    private readonly columns: readonly Column[],
    private readonly altered: Altered,
  ) {
    this.#keyColumns = plan.key.map((part) => columns.findIndex(({ name }) => name === part.name));
    this.#lastKeyColumn = Math.max(...this.#keyColumns);
  }

  null(column: number): void {
    this.#values[column] = null;
    if (this.#keyColumns.includes(column)) throw badKey(column, 'cannot hold NULL');
  }

  integer(column: number, value: number | bigint): void {
    if (this.columns[column]?.kind === 'boolean') this.#draft.ascii(spellBoolean(column, value));
    else writeInteger(this.#draft, value);
    this.#keep(column);
  }

  decimal(column: number, bytes: Buffer, start: number, end: number): void {
    writeDecimal(this.#draft, bytes, start, end);
    this.#keep(column);
  }

  float(column: number, value: number): void {
    this.double(column, shortestFloat(value));
  }

  double(column: number, value: number): void {
    writeJavaDouble(this.#draft, value);
    this.#keep(column);
  }

  dateTime(column: number, value: DateTime): void {
    if (this.columns[column]?.kind === 'date') writeDate(this.#draft, value);
    else writeDateTime(this.#draft, value, 1);
    this.#keep(column);
  }

  time(column: number, value: Time): void {
    writeTime(this.#draft, value, 0);
    this.#keep(column);
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    this.#values[column] = bytes.toString('utf8', start, end);
    if (column === this.#lastKeyColumn) this.#key = this.#rowKey();
  }

  binary(column: number, bytes: Buffer, start: number, end: number): void {
    writeHex(this.#draft, bytes, start, end);
    this.#keep(column);
  }

  endRow(): void {
    const all = this.columns.map(({ name }, column): CellRow['cells'][number] => [name, this.#values[column] ?? null]);
    let cells = this.plan.keyCells ? all : all.filter((_, column) => !this.#keyColumns.includes(column));
    // In HBase a row with no cell does not exist.
    if (cells.every(([, value]) => value === null)) {
      cells = all;
      countAltered(this.altered, 'keyCells');
    }
    const row: CellRow = { key: this.#key, cells };
    this.out.append(Buffer.from(`${JSON.stringify(row)}\n`));
  }

  #rowKey(): string {
    const values = this.#keyColumns.map((column) => this.#values[column] ?? '');
    const { text, isEscaped } = joinKey(this.plan.key, values);
    const column = this.#keyColumns[0] as number;
    if (text === '') throw badKey(column, 'cannot be empty');
    if (Buffer.byteLength(text) > MAX_KEY_BYTES) throw badKey(column, 'cannot be longer than 32,767 bytes');
    if (isEscaped) countAltered(this.altered, 'escapedKeys');
    return text;
  }

  #keep(column: number): void {
    const { bytes, length } = this.#draft;
    this.#draft.clear();
    this.text(column, bytes, 0, length);
  }
}

/** `chunk` holds whole lines of a `cellEncoding`. */
export function readCellRows(chunk: Buffer): CellRow[] {
  const lines = chunk.toString().split('\n');
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}

function badKey(column: number, fault: string): ValueError {
  const field = 'destination.hbase.rowKey';
  return new ValueError(column, `a row key ${fault}. Leave the row out, or give other columns as \`${field}\`.`, field);
}

/** How the rows of an import become cells. Histories store this: add only optional fields. */
export interface CellPlan {
  key: RowKeyPart[];
  keyCells: boolean;
  /** Stands for the zone, scales and widths that decide a key's text. The commit records it. */
  keyForm?: number;
  warnings: string[];
}
