import { LARGE_BYTES } from '../../bytes/large-rows';
import { OutputBuffer } from '../../bytes/output-buffer';
import { writeDigits, writeInteger } from '../../bytes/spelling/exact';
import { LINES_PER_PIECE } from './work-tables';

/** Rows as the server will read them, with the place where each ends and the line that it came from. */
export class Batch extends OutputBuffer {
  rows = 0;
  readonly #ends: number[] = [];
  readonly #lines: number[] = [];

  /** Spells a row's POSITION in two parts, since the whole may be too large for a number. */
  position(piece: number, line: number): void {
    writeInteger(this, piece * (LINES_PER_PIECE / 1e9) + Math.floor(line / 1e9));
    writeDigits(this, line % 1e9, 9);
  }

  endRow(line: number, end = this.length): void {
    this.#ends[this.rows] = end;
    this.#lines[this.rows++] = line;
  }

  /** Drops the later rows, and any part of one. */
  keepFirst(rows: number): void {
    this.rows = rows;
    this.length = this.startOf(rows);
  }

  startOf(row: number): number {
    return row === 0 ? 0 : (this.#ends[row - 1] as number);
  }

  lineOf(row: number): number {
    return this.#lines[row] as number;
  }

  /** Keeps its room, which the next batch will need too, unless a large row made it. */
  override clear(): void {
    if (this.length > LARGE_BYTES) super.clear();
    this.length = 0;
    this.rows = 0;
  }
}
