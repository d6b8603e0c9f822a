import type { FileMetaData, RowGroup, SchemaElement } from 'hyparquet/src/types.js';
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { PendingBytes } from '../../bytes/spare-buffers';
import type { Layout } from '../../job/layout';
import type { ValueWriter, Whole } from '../typed/value-type';
import { ColumnWriter, PAGE_ROWS, type PageCodec } from './column-writer';
import { MAGIC, toKeyValues, toSchemaElement } from './schema';

/** Before compression. A row group is held in memory until it is whole, so this bounds the memory of a split. */
const ROW_GROUP_BYTES = 24 * 1024 * 1024;
/** For the pages of all columns together, which end at the same row. */
const PAGES_BYTES = 4 * 1024 * 1024;
/** Near enough for deciding when to end the pages. */
const FIXED_VALUE_BYTES = 8;

export class ParquetWriter implements ValueWriter {
  readonly #file = new PendingBytes();
  readonly #elements: SchemaElement[];
  readonly #columns: ColumnWriter[];
  readonly #groups: RowGroup[] = [];
  #pageRows = 0;
  #pageBytes = 0;
  #groupRows = 0;
  #groupBytes = 0;

  constructor(
    private readonly layout: Layout,
    codec: PageCodec,
  ) {
    this.#elements = layout.fields.map(({ name, stored }) => toSchemaElement(name, stored));
    this.#columns = this.#elements.map((element) => new ColumnWriter(element, codec));
    this.#file.add(MAGIC);
  }

  get pendingBytes(): number {
    return this.#file.length;
  }

  take(): Buffer {
    return this.#file.take();
  }

  null(column: number): void {
    this.#column(column).null(this.#pageRows);
  }

  boolean(column: number, value: number): void {
    this.#column(column).boolean(value);
  }

  int32(column: number, value: number): void {
    this.#column(column).int32(value);
  }

  int64(column: number, value: Whole): void {
    this.#column(column).int64(value);
  }

  int96(column: number, day: number, nanoseconds: number): void {
    this.#column(column).int96(day, nanoseconds);
  }

  float(column: number, value: number): void {
    this.#column(column).float(value);
  }

  double(column: number, value: number): void {
    this.#column(column).double(value);
  }

  decimal(column: number, units: Whole): void {
    this.#column(column).decimal(units);
  }

  bytes(column: number, bytes: Buffer, start: number, end: number): void {
    this.#column(column).bytes(bytes, start, end);
    this.#pageBytes += end - start;
  }

  endRow(): void {
    this.#pageBytes += this.#columns.length * FIXED_VALUE_BYTES;
    if (++this.#pageRows < PAGE_ROWS && this.#pageBytes < PAGES_BYTES) return;
    this.#endPages();
    if (this.#groupBytes >= ROW_GROUP_BYTES) this.#endGroup();
  }

  finish(): void {
    if (this.#pageRows > 0) this.#endPages();
    if (this.#groupRows > 0) this.#endGroup();
    const metadata: FileMetaData = {
      version: 1,
      schema: [{ name: this.layout.name, num_children: this.#elements.length }, ...this.#elements],
      num_rows: this.#groups.reduce((rows, group) => rows + group.num_rows, 0n),
      row_groups: this.#groups,
      key_value_metadata: toKeyValues(this.layout),
      // Java's reader logs a stack trace for a name that is not of this form.
      created_by: 'decant version 1.0.0 (build 0)',
      metadata_length: 0,
    };
    const footer = new ByteWriter();
    writeMetadata(footer, metadata);
    this.#file.add(footer.getBytes());
    this.#file.add(MAGIC);
  }

  #column(index: number): ColumnWriter {
    return this.#columns[index] as ColumnWriter;
  }

  #endPages(): void {
    for (const column of this.#columns) this.#groupBytes += column.endPage(this.#pageRows);
    this.#groupRows += this.#pageRows;
    this.#pageRows = 0;
    this.#pageBytes = 0;
  }

  #endGroup(): void {
    const start = this.#file.offset;
    this.#groups.push({
      columns: this.#columns.map((column) => column.endChunk(this.#file, this.#groupRows)),
      num_rows: BigInt(this.#groupRows),
      total_byte_size: BigInt(this.#groupBytes),
      file_offset: BigInt(start),
      total_compressed_size: BigInt(this.#file.offset - start),
    });
    this.#groupRows = 0;
    this.#groupBytes = 0;
  }
}
