// Records a typed file's values as bytes, so that rows can wait on disk for the one writer that memory allows.
import type { OutputBuffer } from '../../bytes/output-buffer';
import { takeAll } from '../../bytes/spare-buffers';
import type { FieldEncoder, ValueWriter, Whole } from './value-type';

/** Each record starts with four bytes: its tag, and then its field's number. */
enum Tag {
  EndRow,
  Null,
  Boolean,
  Int32,
  Int64,
  BigInt64,
  Int96,
  Float,
  Double,
  Decimal,
  BigDecimal,
  Bytes,
}

/** Is shown each of a field's values. Bytes are valid only during the call. */
export type Watcher = (value: Whole | Buffer | null) => void;

export class ValueSpool implements ValueWriter {
  readonly fields: FieldEncoder[];

  /** There is a place in `watchers` for each field. `onRow` is called once a row is whole. */
  constructor(
    private readonly out: OutputBuffer,
    watchers: (Watcher | undefined)[],
    private readonly onRow: () => void,
  ) {
    this.fields = watchers.map((watcher, field) => new FieldSpool(out, field, watcher));
  }

  endRow(): void {
    addRecord(this.out, Tag.EndRow, 0, 0);
    this.onRow();
  }
}

class FieldSpool implements FieldEncoder {
  constructor(
    private readonly out: OutputBuffer,
    private readonly field: number,
    private readonly watcher: Watcher | undefined,
  ) {}

  null(): void {
    addRecord(this.out, Tag.Null, this.field, 0);
    this.watcher?.(null);
  }

  boolean(value: number): void {
    this.#number(Tag.Boolean, value);
  }

  int32(value: number): void {
    this.#number(Tag.Int32, value);
  }

  int64(value: Whole): void {
    if (typeof value === 'number') this.#number(Tag.Int64, value);
    else this.#bigint(Tag.BigInt64, value);
  }

  int96(day: number, nanoseconds: number): void {
    const at = addRecord(this.out, Tag.Int96, this.field, 16);
    this.out.view.setFloat64(at, day, true);
    this.out.view.setFloat64(at + 8, nanoseconds, true);
  }

  float(value: number): void {
    this.#number(Tag.Float, value);
  }

  double(value: number): void {
    this.#number(Tag.Double, value);
  }

  decimal(units: Whole): void {
    if (typeof units === 'number') this.#number(Tag.Decimal, units);
    else this.#bigint(Tag.BigDecimal, units);
  }

  bytes(bytes: Buffer, start: number, end: number): void {
    const at = addRecord(this.out, Tag.Bytes, this.field, 4);
    this.out.view.setUint32(at, end - start, true);
    this.out.copy(bytes, start, end);
    this.watcher?.(bytes.subarray(start, end));
  }

  #number(tag: Tag, value: number): void {
    const at = addRecord(this.out, tag, this.field, 8);
    this.out.view.setFloat64(at, value, true);
    this.watcher?.(value);
  }

  /** 128 bits hold a decimal's 38 digits. */
  #bigint(tag: Tag, value: bigint): void {
    const at = addRecord(this.out, tag, this.field, 16);
    this.out.view.setBigUint64(at, value, true);
    this.out.view.setBigInt64(at + 8, value >> 64n, true);
    this.watcher?.(value);
  }
}

/** Gives the place of the `length` bytes that it makes room for. */
function addRecord(out: OutputBuffer, tag: Tag, field: number, length: number): number {
  out.reserve(4 + length);
  out.view.setInt32(out.length, tag | (field << 8), true);
  out.length += 4 + length;
  return out.length - length;
}

function replaySpool(spooled: Buffer, writer: ValueWriter): void {
  const view = new DataView(spooled.buffer, spooled.byteOffset, spooled.length);
  const { fields } = writer;
  for (let at = 0; at < spooled.length; ) {
    const header = view.getInt32(at, true);
    const tag: Tag = header & 0xff;
    const field = fields[header >> 8] as FieldEncoder;
    at += 4;
    if (tag === Tag.EndRow) writer.endRow();
    else if (tag === Tag.Null) field.null();
    else if (tag === Tag.Bytes) {
      const start = at + 4;
      at = start + view.getUint32(at, true);
      field.bytes(spooled, start, at);
    } else if (tag === Tag.Int96) {
      field.int96(view.getFloat64(at, true), view.getFloat64(at + 8, true));
      at += 16;
    } else if (tag === Tag.BigInt64 || tag === Tag.BigDecimal) {
      const value = (view.getBigInt64(at + 8, true) << 64n) | view.getBigUint64(at, true);
      field[tag === Tag.BigInt64 ? 'int64' : 'decimal'](value);
      at += 16;
    } else {
      replayNumber(field, tag, view.getFloat64(at, true));
      at += 8;
    }
  }
}

function replayNumber(field: FieldEncoder, tag: Tag, value: number): void {
  if (tag === Tag.Int32) field.int32(value);
  else if (tag === Tag.Int64) field.int64(value);
  else if (tag === Tag.Decimal) field.decimal(value);
  else if (tag === Tag.Double) field.double(value);
  else if (tag === Tag.Float) field.float(value);
  else field.boolean(value);
}

/** The bytes of a file that holds the `spooled` rows. */
export async function* encodeSpool(
  spooled: AsyncIterable<Buffer>,
  file: ValueWriter & { pending: Pick<OutputBuffer, 'length' | 'take'>; finish(): void },
): AsyncIterable<Buffer> {
  for await (const rows of spooled) {
    replaySpool(rows, file);
    yield* takeAll(file.pending);
  }
  file.finish();
  yield* takeAll(file.pending);
}
