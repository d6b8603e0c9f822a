import { isUtf8 } from 'node:buffer';
import { FREE, Plain, type Stop } from '../lines/constants';
import { type LineField, type Lines, LineWriter } from '../lines/line-writer';
import type { PackedValues } from './packed-values';
import { Packed, Stored } from './stored-forms';
import { isTrueInstant } from './time-reader';
import type { ColumnBatch } from './typed-file';
import type { Slot } from './value-feeders';
import type { Timestamp, ValueType } from './value-type';

interface PackedExports {
  setSource(index: number, stored: Stored, scale: number, shift: number): void;
  setValues(index: number, bytes: number, starts: number, packed: Packed, width: number): void;
  writeRows(first: number, rows: number, roomBytes: number, roomRows: number): Stop;
}

/** How the WebAssembly reads a field, and what it writes. */
interface Source {
  stored: Stored;
  plain: Plain;
  scale?: number;
  shift?: number;
}

export type TypedSlot = Slot & { type: ValueType };

const OTHER: Source = { stored: Stored.Other, plain: Plain.None };
/** A schema may give a field a meaning that its values cannot have. */
const PACKINGS: Record<Stored, Packed[]> = {
  [Stored.Other]: [],
  [Stored.Spelt]: [Packed.Bytes],
  [Stored.Units]: [Packed.Boolean, Packed.Integer, Packed.Unsigned, Packed.Bytes],
  [Stored.Double]: [Packed.Floating],
  [Stored.Days]: [Packed.Integer],
  [Stored.Ticks]: [Packed.Integer, Packed.Int96],
};
const SECOND_DIGITS = { millis: 3, micros: 6, nanos: 9, int96: 9 };
const MOST_SCALE = 18;
/** Of the pages and dictionaries that a batch lies in. The memory that holds their copies never shrinks. */
const MOST_PAGE_BYTES = 48 * 2 ** 20;
/** Room for later pages, so that those which are still in use need not be copied again at each batch. */
const SPARE_BYTES = 8 * 2 ** 20;
/** What the WebAssembly may read past a value. */
const OVERRUN = 64;

let writer: LineWriter<PackedExports> | undefined;
/** Where the writer's memory has a copy of each page, and where the next goes. */
let copies = new WeakMap<ArrayBufferView, number>();
let free = FREE;

/** Writes rows of packed columns straight into a sink's batch. */
export class PlainColumns {
  readonly #sources: Source[];
  #placed: ColumnBatch | undefined;
  #isOver = false;

  constructor(
    private readonly lines: Lines,
    slots: TypedSlot[],
  ) {
    this.#sources = slots.map((slot, index) => sourceOf(slot, lines.format.fields[index] as LineField));
  }

  /**
   * Takes rows from `first` on, and returns how many. It stops early where the sink's batch may be full. `line` is
   * that of the row before, and `feed` gives the sink one value.
   */
  write(values: ColumnBatch, first: number, line: number, feed: (row: number, column: number) => void): number {
    if (this.#isOver || !values.packed) return 0;
    writer ??= new LineWriter('packed');
    const { exports } = writer;
    if (writer.changesTo(this)) this.#setUp(writer);
    if (this.#placed !== values && !this.#place(writer, values.packed)) return 0;
    this.#placed = values;

    const batch = this.lines.batch();
    const { rows: before, length } = batch;
    const row = (): number => first + batch.rows - before;
    writer.write(
      this.lines,
      line,
      (room, rows) => exports.writeRows(row(), values.rows, room, rows),
      (column) => feed(row(), column),
    );
    // One check serves all the text, since ASCII parts each value from the next. The feeder then finds the one at fault.
    this.#isOver = !isUtf8(batch.bytes.subarray(length, batch.length));
    if (this.#isOver) batch.keepFirst(before);
    return batch.rows - before;
  }

  #setUp(target: LineWriter<PackedExports>): void {
    target.setUp(
      this.lines,
      this.#sources.map(({ plain }) => plain),
    );
    for (const [index, { stored, scale = 0, shift = 0 }] of this.#sources.entries()) {
      target.exports.setSource(index, stored, scale, shift);
    }
    this.#placed = undefined;
  }

  /** False if the pages are too large. */
  #place(target: LineWriter<PackedExports>, all: (PackedValues | undefined)[]): boolean {
    const columns = this.#sources.map(({ stored }, index) => {
      const values = all[index];
      return values && PACKINGS[stored].includes(values.packing.type) ? values : undefined;
    });
    const pages = columns.flatMap((values) => (values ? [values.bytes, values.starts] : []));
    const sizeOf = (some: ArrayBufferView[]): number => some.reduce((sum, page) => sum + page.byteLength, 0);
    const needed = sizeOf(pages);
    this.#isOver = needed > MOST_PAGE_BYTES;
    if (this.#isOver) return false;
    if (free + sizeOf(pages.filter((page) => !copies.has(page))) + OVERRUN > target.bytes.length) {
      target.grow(FREE + needed + SPARE_BYTES);
      copies = new WeakMap();
      free = FREE;
    }
    for (const [index, values] of columns.entries()) {
      const bytes = values ? copyOf(values.bytes, target.bytes) : 0;
      const starts = values ? copyOf(values.starts, target.bytes) + 4 * values.first : 0;
      target.exports.setValues(index, bytes, starts, values?.packing.type ?? 0, values?.packing.width ?? 0);
    }
    return true;
  }
}

function copyOf(page: ArrayBufferView, memory: Buffer): number {
  if (!copies.has(page)) {
    memory.set(new Uint8Array(page.buffer, page.byteOffset, page.byteLength), free);
    copies.set(page, free);
    free += page.byteLength;
  }
  return copies.get(page) as number;
}

/** For the pairs of a field's type and a column in which `feederOf` changes nothing. */
function sourceOf(slot: TypedSlot, field: LineField): Source {
  const { type, rules } = slot;
  const { plain } = field;
  const from = (stored: Stored, plains: Plain[], scale = 0, shift = 0): Source =>
    plains.includes(plain) ? { stored, plain, scale, shift } : OTHER;
  switch (type.type) {
    case 'string':
      return plain === Plain.None ? OTHER : { stored: Stored.Spelt, plain };
    case 'boolean':
      return from(Stored.Units, [Plain.Boolean, Plain.Integer]);
    case 'integer': {
      const shift = rules.zone?.fixedOffset;
      const isMillis = type.bits === 64 && rules.epochUnit === 'sqoop' && rules.isMillis && shift !== undefined;
      if (plain < Plain.Date || !isMillis) return from(Stored.Units, [Plain.Integer, Plain.Boolean, Plain.Decimal]);
      return from(Stored.Ticks, [Plain.Date, Plain.DateTime], SECOND_DIGITS.millis, shift);
    }
    case 'decimal': {
      const { scale } = type;
      if (scale < 0 || scale > Math.min(field.scale, MOST_SCALE)) return OTHER;
      return from(Stored.Units, scale === 0 ? [Plain.Decimal, Plain.Integer] : [Plain.Decimal], scale);
    }
    case 'double':
      return from(Stored.Double, [Plain.Double]);
    case 'date':
      return from(Stored.Days, [Plain.Date]);
    case 'timestamp':
      return timestampSource(type, slot, field);
    default:
      return OTHER;
  }
}

function timestampSource(type: Timestamp, { column, rules }: Slot, { plain, takesInstants }: LineField): Source {
  const source = { stored: Stored.Ticks, plain: Plain.DateTime, scale: SECOND_DIGITS[type.unit] };
  if (type.fromSource || (column.kind === 'timestamp' && isTrueInstant(type, rules))) {
    return takesInstants ? source : OTHER;
  }
  const shift = type.instant ? rules.zone?.fixedOffset : 0;
  return plain === Plain.DateTime && shift !== undefined ? { ...source, shift } : OTHER;
}
