// An export's quick way from a file to a batch. WebAssembly writes each value that the sink would write just so, and
// leaves any other to the sink. So a sink's checks, counts and messages stay in the sink.
import type { OutputBuffer } from '../../bytes/output-buffer';
import { createMemory, growMemory, instantiate } from '../../bytes/wasm';
import { type RowSink, ValueError, type WasmMemory } from '../../job/row-sink';
import * as layout from './constants';
import { type Plain, Report, Stop } from './constants';

const { MOST_COLUMNS, MOST_END_BYTES, MOST_LINES, MOST_ROWS, OUTPUT, SLICE_BYTES } = layout;
const REPORT = layout.REPORT / 4;
const ROW_ENDS = layout.ROW_ENDS / 4;

/** How a sink writes one column. Each text has at most seven bytes. */
export interface LineField {
  plain: Plain;
  /** The most digits after the point. */
  scale: number;
  /** Whether a double loses the zeros at the end of its fraction. */
  trimsZeros: boolean;
  /** Whether a time that has an offset is written as its clock in UTC. */
  takesInstants: boolean;
  before: string;
  after: string;
  /** In place of all three, unless the sink refuses NULL. */
  null: string | undefined;
}

export interface LineFormat {
  fields: LineField[];
  /** Not zero for each byte that text cannot have as it is. There are at most eight. */
  escapes: Uint8Array;
  /** What comes before a row's position, if it has one. */
  beforePosition: string | undefined;
  tail: string;
}

export interface Lines {
  readonly format: LineFormat;
  /** The digits of a position that come before the nine of its line. */
  readonly positionStart: string;
  /** Where the sink is writing now. */
  batch(): OutputBuffer & { rows: number; endRow(line: number, end: number): void; keepFirst(rows: number): void };
  /** A stream must ask whether it has read enough once the batch has this many. */
  readonly mostBytes: number;
  mostRows(): number;
}

/** A sink that wraps this one has no `lines`, and so sees every value. */
export interface LineSink extends RowSink {
  readonly lines?: Lines;
}

export interface LineExports {
  setLines(columns: number, special: bigint, specialCount: number, positionLength: number, tailLength: number): void;
  setField(index: number, plain: Plain, scale: number, trimsZeros: boolean): void;
  setTexts(index: number, before: bigint, after: bigint, nullText: bigint): void;
  startAfter(line: number): void;
}

/** The lines of a sink, unless its rows are too wide for the WebAssembly's memory. */
export function linesOf({ lines }: LineSink): Lines | undefined {
  return lines && lines.format.fields.length <= MOST_COLUMNS && lines.format.tail.length <= MOST_END_BYTES
    ? lines
    : undefined;
}

/** One serves all the streams of a thread, since a memory is costly and each use ends before the next begins. */
export class LineWriter<Exports> {
  readonly memory: WasmMemory = createMemory(layout.FREE);
  readonly exports: Exports & LineExports;
  bytes = Buffer.from(this.memory.buffer);
  #words = new Int32Array(this.memory.buffer);
  /** Weak, so that an idle worker keeps no batch. */
  #user: WeakRef<object> | undefined;

  constructor(module: string) {
    this.exports = instantiate(module, this.memory);
  }

  /** Whether the memory was last set up for another. It is then to be set up again. */
  changesTo(user: object): boolean {
    if (this.#user?.deref() === user) return false;
    this.#user = new WeakRef(user);
    return true;
  }

  /** `plains` stand in for those of the fields. */
  setUp({ format, positionStart }: Lines, plains: Plain[]): void {
    const { exports, bytes } = this;
    const { fields, escapes, beforePosition, tail } = format;
    const special = membersOf(escapes);
    const position = beforePosition === undefined ? '' : beforePosition + positionStart;
    bytes.write(position, layout.POSITION, 'latin1');
    bytes.write(tail, layout.TAIL, 'latin1');
    exports.setLines(fields.length, toWord(special), special.length, position.length, tail.length);
    for (const [index, field] of fields.entries()) {
      exports.setField(index, plains[index] as Plain, field.scale, field.trimsZeros);
      exports.setTexts(index, withLength(field.before), withLength(field.after), withLength(field.null ?? ''));
    }
  }

  grow(size: number): void {
    growMemory(this.memory, size);
    this.bytes = Buffer.from(this.memory.buffer);
    this.#words = new Int32Array(this.memory.buffer);
  }

  report(word: Report): number {
    return this.#words[REPORT + word] as number;
  }

  /**
   * Adds whole rows to the batch, after the input's line `line`. `run` calls the WebAssembly, and `feed` gives the sink
   * the value that it stopped at. If the sink refuses it, the row is taken back, for the stream to meet the fault and explain it.
   */
  write(lines: Lines, line: number, run: (bytes: number, rows: number) => Stop, feed: (column: number) => void): Stop {
    if (line >= MOST_LINES - 2 * SLICE_BYTES) return Stop.Row;
    const batch = lines.batch();
    const mostRows = Math.min(Math.ceil(lines.mostRows()), batch.rows + MOST_ROWS);
    const mostBytes = Math.min(Math.ceil(lines.mostBytes), batch.length + SLICE_BYTES);
    this.exports.startAfter(line);
    for (;;) {
      const stop = run(mostBytes - batch.length, mostRows - batch.rows);
      this.#moveTo(batch);
      if (stop !== Stop.Value) return stop;
      try {
        feed(this.report(Report.Column));
      } catch (error) {
        if (!(error instanceof ValueError)) throw error;
        batch.keepFirst(batch.rows);
        return Stop.Row;
      }
    }
  }

  #moveTo(batch: ReturnType<Lines['batch']>): void {
    const words = this.#words;
    const start = batch.length;
    batch.copy(this.bytes, OUTPUT, OUTPUT + this.report(Report.Bytes));
    for (let at = ROW_ENDS, end = at + 2 * this.report(Report.Rows); at < end; at += 2) {
      batch.endRow(words[at + 1] as number, start + (words[at] as number));
    }
  }
}

export function membersOf(table: Uint8Array): Uint8Array {
  return Uint8Array.from(table.keys()).filter((byte) => table[byte] !== 0);
}

/** The first eight bytes, as WebAssembly loads them. */
export function toWord(bytes: Uint8Array = new Uint8Array()): bigint {
  return Buffer.concat([bytes], 8).readBigUInt64LE();
}

function withLength(text: string): bigint {
  return toWord(Buffer.from(text)) | (BigInt(text.length) << 56n);
}
