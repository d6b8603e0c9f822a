import type { FileMetaData, RowGroup, SchemaElement } from 'hyparquet/src/types.js';
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { PendingBytes } from '../../bytes/spare-buffers';
import type { Layout } from '../../job/layout';
import type { ValueWriter } from '../typed/value-type';
import { ColumnWriter, PAGE_ROWS, type PageCodec, type PageSize } from './column-writer';
import { PARQUET_MAGIC, toKeyValues, toSchemaElement } from './schema';

/** Before compression. A row group is held in memory until it is whole, so this bounds the memory of a split. */
const ROW_GROUP_BYTES = 24 * 1024 * 1024;
/** For the pages of all columns together, which end at the same row. */
const PAGES_BYTES = 4 * 1024 * 1024;
/** Near enough for deciding when to end the pages. */
const FIXED_VALUE_BYTES = 8;

export class ParquetWriter implements ValueWriter {
  readonly fields: ColumnWriter[];
  readonly pending = new PendingBytes();
  readonly #elements: SchemaElement[];
  readonly #groups: RowGroup[] = [];
  readonly #page: PageSize = { rows: 0, bytes: 0 };
  #groupRows = 0;
  #groupBytes = 0;

  constructor(
    private readonly layout: Layout,
    codec: PageCodec,
  ) {
    this.#elements = layout.fields.map(({ name, stored }) => toSchemaElement(name, stored));
    this.fields = this.#elements.map((element) => new ColumnWriter(element, codec, this.#page));
    this.pending.add(PARQUET_MAGIC);
  }

  endRow(): void {
    this.#page.bytes += this.fields.length * FIXED_VALUE_BYTES;
    if (++this.#page.rows < PAGE_ROWS && this.#page.bytes < PAGES_BYTES) return;
    this.#endPages();
    if (this.#groupBytes >= ROW_GROUP_BYTES) this.#endGroup();
  }

  finish(): void {
    if (this.#page.rows > 0) this.#endPages();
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
    this.pending.add(footer.getBytes());
    this.pending.add(PARQUET_MAGIC);
  }

  #endPages(): void {
    for (const column of this.fields) this.#groupBytes += column.endPage();
    this.#groupRows += this.#page.rows;
    this.#page.rows = 0;
    this.#page.bytes = 0;
  }

  #endGroup(): void {
    const start = this.pending.offset;
    this.#groups.push({
      columns: this.fields.map((column) => column.endChunk(this.pending, this.#groupRows)),
      num_rows: BigInt(this.#groupRows),
      total_byte_size: BigInt(this.#groupBytes),
      file_offset: BigInt(start),
      total_compressed_size: BigInt(this.pending.offset - start),
    });
    this.#groupRows = 0;
    this.#groupBytes = 0;
  }
}
