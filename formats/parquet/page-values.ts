import type { SchemaElement } from 'hyparquet/src/types.js';
import { BLOCK_AREA_BYTES, CELL_BYTES } from '../../bytes/cells';
import { LARGE_BYTES } from '../../bytes/large-rows';
import type { Column } from '../../job/columns';
import type { Layout } from '../../job/layout';
import type { RowSink, WasmMemory } from '../../job/row-sink';
import { type CellRule, cellRulesOf } from '../typed/cell-rules';
import type { ValueWriter } from '../typed/value-type';
import { ColumnValues, PAGE_ROWS, type PageColumn, type PageState } from './column-values';
import { WriterMemory } from './writer-memory';

/** For the pages of all columns together, which end at the same row: of their text, and again of all else. */
const PAGES_BYTES = 4 * 1024 * 1024;
/** Near enough for deciding when to end the pages. */
const FIXED_VALUE_BYTES = 8;
/** Cells are read a column at a time, and so few rows of them stay in the processor's nearest cache meanwhile. */
const BATCH_ROWS = 128;

/** After a page that `isLarge`, the writer's memory is replaced. */
type OnPage = (columns: PageColumn[], rows: number, isLarge: boolean) => void;

/** The values of the page that is being filled, in all columns. Where it ends does not depend on how they came. */
export class PageValues implements ValueWriter, PageState {
  wasm = new WriterMemory();
  rows = 0;
  bytes = 0;
  readonly maxRows: number;
  readonly fields: ColumnValues[];
  #area: number | undefined;

  constructor(
    elements: SchemaElement[],
    private readonly onPage: OnPage,
  ) {
    this.maxRows = Math.min(PAGE_ROWS, Math.ceil(PAGES_BYTES / FIXED_VALUE_BYTES / elements.length));
    this.fields = elements.map((element) => new ColumnValues(element, this));
  }

  endRow(): void {
    this.#endRows(1);
  }

  /** Ends the page, unless it is empty. */
  flush(): void {
    if (this.rows === 0) return;
    const isLarge = this.bytes > LARGE_BYTES;
    const columns = this.fields.map((field) => field.endPage());
    this.onPage(columns, this.rows, isLarge);
    this.rows = 0;
    this.bytes = 0;
    if (isLarge) this.#replaceMemory();
    else for (const field of this.fields) field.clear();
  }

  /** For a `RowSink` that feeds it these columns. Undefined if one of them cannot arrive in blocks. */
  blocksOf(columns: Column[], layout: Layout, onRows?: (count: number) => void): RowSink['openBlocks'] {
    const rules = cellRulesOf(columns, layout);
    if (!rules) return undefined;
    const page = this;
    return () => ({
      get memory(): WasmMemory {
        return page.wasm.memory;
      },
      get area(): number {
        page.#area ??= page.wasm.exports.allocate(BLOCK_AREA_BYTES);
        return page.#area;
      },
      take(cells, rows): number {
        const taken = page.#take(cells, rows, rules);
        onRows?.(taken);
        return taken;
      },
    });
  }

  #take(cells: number, offered: number, rules: CellRule[]): number {
    const { fields } = this;
    const stride = fields.length * CELL_BYTES;
    let taken = 0;
    let rows = BATCH_ROWS;
    for (let last = offered; taken < last; ) {
      rows = Math.min(rows, last - taken, this.maxRows - this.rows);
      let plain = rows;
      let bytes = 0;
      for (let column = 0; column < fields.length && plain > 0; column++) {
        const field = fields[column] as ColumnValues;
        plain = field.tryCells(cells + taken * stride + column * CELL_BYTES, stride, plain, rules[column] as CellRule);
        bytes += field.triedBytes;
      }
      if (plain < rows) last = taken + plain;
      // The page might have ended before the last of these rows.
      else if (rows > 1 && this.bytes + bytes >= PAGES_BYTES) rows >>= 1;
      else {
        for (const field of fields) field.keepTried();
        this.bytes += bytes;
        this.#endRows(rows);
        taken += rows;
        if (this.rows === 0) rows = BATCH_ROWS;
      }
    }
    return taken;
  }

  #endRows(count: number): void {
    this.rows += count;
    if (this.rows === this.maxRows || this.bytes >= PAGES_BYTES) this.flush();
  }

  /** A memory never shrinks, and a split may hold a large row only during its turn. */
  #replaceMemory(): void {
    this.wasm = new WriterMemory();
    this.#area = undefined;
    for (const field of this.fields) field.open();
  }
}
