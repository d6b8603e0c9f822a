import type { SchemaElement } from 'hyparquet/src/types.js';
import { EPOCH_JULIAN_DAY } from '../../bytes/calendar';
import { copyValue } from '../../bytes/output-buffer';
import type { CellRule } from '../typed/cell-rules';
import { putUnits } from '../typed/decimals';
import { Reading } from '../typed/readings';
import type { FieldEncoder, Whole } from '../typed/value-type';
import { plainWidth } from './schema';
import type { WriterMemory } from './writer-memory';

export const PAGE_ROWS = 16_384;
/** Free before a page's values, so that its levels can be put there without a copy of the values. */
const HEADROOM = 64 + PAGE_ROWS / 8 + PAGE_ROWS / 32;
/** May be read and overwritten after the values, and after the levels. */
const SLACK = 32;
const FIRST_CAPACITY = 4096;

/** What the columns of the page that is being filled have in common. */
export interface PageState {
  readonly wasm: WriterMemory;
  /** The most that it may have. */
  readonly maxRows: number;
  readonly rows: number;
  /** Of the values that are given as bytes. */
  bytes: number;
}

/** One column of a full page, as addresses in the writer's memory. */
export interface PageColumn {
  /** From here to `end` are the `count` values that are not NULL, in the plain encoding. */
  start: number;
  end: number;
  count: number;
  /** A bit for each row, cleared where it is NULL. */
  present: number;
}

/** Collects one column's values for a page, one at a time or from a block's cells. */
export class ColumnValues implements FieldEncoder {
  /** Zero unless all values have one size. */
  readonly #width: number;
  #levels = 0;
  #start = 0;
  #end = 0;
  #limit = 0;
  /** Where the values of the last `tryCells` end. */
  #triedEnd = 0;

  constructor(
    private readonly element: SchemaElement,
    private readonly page: PageState,
  ) {
    // A boolean takes a byte until its page ends.
    this.#width = element.type === 'BOOLEAN' ? 1 : plainWidth(element);
    this.open();
  }

  /** Takes its room in a new memory. */
  open(): void {
    this.#levels = this.page.wasm.exports.allocate(this.page.maxRows + SLACK);
    this.#start = this.#end = 0;
    this.#resize(FIRST_CAPACITY);
  }

  null(): void {
    this.page.wasm.bytes[this.#levels + this.page.rows] = 0;
  }

  boolean(value: number): void {
    const at = this.#claim(1);
    this.page.wasm.bytes[at] = value;
  }

  int32(value: number): void {
    const at = this.#claim(4);
    this.page.wasm.view.setInt32(at, value, true);
  }

  int64(value: Whole): void {
    const at = this.#claim(8);
    if (typeof value === 'bigint') this.page.wasm.view.setBigInt64(at, value, true);
    else putInt64(this.page.wasm.view, at, value);
  }

  int96(day: number, nanoseconds: number): void {
    const at = this.#claim(12);
    const { view } = this.page.wasm;
    putInt64(view, at, nanoseconds);
    view.setInt32(at + 8, day + EPOCH_JULIAN_DAY, true);
  }

  float(value: number): void {
    const at = this.#claim(4);
    this.page.wasm.view.setFloat32(at, value, true);
  }

  double(value: number): void {
    const at = this.#claim(8);
    this.page.wasm.view.setFloat64(at, value, true);
  }

  decimal(units: Whole): void {
    if (this.element.type_length !== undefined) {
      const at = this.#claim(this.#width);
      putUnits(this.page.wasm.bytes, at, this.#width, units);
    } else if (this.#width === 4) this.int32(Number(units));
    else this.int64(units);
  }

  bytes(source: Buffer, start: number, end: number): void {
    const header = this.#width === 0 ? 4 : 0;
    const at = this.#claim(header + end - start);
    const { bytes, view } = this.page.wasm;
    if (header > 0) view.setUint32(at, end - start, true);
    copyValue(source, start, end, bytes, view, at + header);
    this.page.bytes += header + end - start;
  }

  /** Puts the values of some rows after its own, where only `keepTried` keeps them. Returns how many are plain. */
  tryCells(cell: number, stride: number, rows: number, { reading, given, min, max }: CellRule): number {
    const { exports } = this.page.wasm;
    const levels = this.#levels + this.page.rows;
    let end: number;
    // The row that outgrows the buffer comes through `bytes`, which makes more room.
    if (reading === Reading.Bytes) end = exports.putBytes(cell, stride, rows, levels, this.#end, this.#limit);
    else {
      const isBig = this.element.type_length !== undefined;
      this.#reserve(rows * this.#width);
      end = exports.putNumbers(cell, stride, rows, levels, this.#end, this.#width, isBig, reading, given, min, max);
    }
    this.#triedEnd = end;
    const plain = end < 0 ? ~end : rows;
    if (this.element.repetition_type !== 'REQUIRED') return plain;
    const firstNull = this.page.wasm.bytes.subarray(levels, levels + plain).indexOf(0);
    return firstNull < 0 ? plain : firstNull;
  }

  /** What the last `tryCells` would add to the page's `bytes`. */
  get triedBytes(): number {
    return this.#width === 0 ? this.#triedEnd - this.#end : 0;
  }

  keepTried(): void {
    this.#end = this.#triedEnd;
  }

  /** Nothing may be added from now until `clear`. */
  endPage(): PageColumn {
    const { wasm, rows } = this.page;
    const count = wasm.exports.packBits(this.#levels, rows, 1);
    if (this.element.type === 'BOOLEAN') {
      wasm.exports.packBits(this.#start, count, 0);
      this.#end = this.#start + Math.ceil(count / 8);
    }
    return { start: this.#start, end: this.#end, count, present: this.#levels };
  }

  clear(): void {
    const needed = FIRST_CAPACITY + this.#end - this.#start;
    this.#end = this.#start;
    // Or else each column would keep the room that its largest value ever needed.
    if (this.#limit - this.#start > 4 * needed) this.#resize(2 * needed);
  }

  /** Returns where the next value goes, which has `count` bytes. It may grow the memory. */
  #claim(count: number): number {
    this.#reserve(count);
    this.page.wasm.bytes[this.#levels + this.page.rows] = 1;
    this.#end += count;
    return this.#end - count;
  }

  #reserve(count: number): void {
    const used = this.#end - this.#start;
    if (this.#end + count > this.#limit) this.#resize(used + Math.max(count, used));
  }

  #resize(capacity: number): void {
    const { wasm } = this.page;
    const start = wasm.exports.allocate(HEADROOM + capacity + SLACK) + HEADROOM;
    wasm.bytes.copyWithin(start, this.#start, this.#end);
    if (this.#start > 0) wasm.exports.release(this.#start - HEADROOM);
    this.#end += start - this.#start;
    this.#start = start;
    this.#limit = start + capacity;
  }
}

function putInt64(view: DataView, at: number, value: number): void {
  view.setInt32(at, value | 0, true);
  view.setInt32(at + 4, Math.floor(value / 2 ** 32), true);
}
