import type {
  ColumnChunk,
  CompressionCodec,
  FileMetaData,
  ParquetType,
  RowGroup,
  SchemaElement,
} from 'hyparquet/src/types.js';
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { serializeTCompactProtocol } from 'hyparquet-writer/src/thrift.js';
import { PendingBytes, recycle } from '../../bytes/spare-buffers';
import type { Layout } from '../../job/layout';
import { COMPRESS_BLOCK } from '../compression/blocks';
import type { FieldEncoder, ValueWriter } from '../typed/value-type';
import { ColumnBounds } from './bounds';
import type { PageColumn } from './column-values';
import { PageValues } from './page-values';
import { PARQUET_MAGIC, toKeyValues, toSchemaElement } from './schema';

/** Before compression. A row group is held in memory until it is whole, so this bounds the memory of a split. */
const ROW_GROUP_BYTES = 24 * 1024 * 1024;

/** Is shown the `count` values of a page that are not NULL, in the plain encoding. They are valid only during the call. */
type OnPage = (column: number, values: Buffer, count: number) => void;

export class ParquetWriter implements ValueWriter {
  readonly page: PageValues;
  readonly fields: FieldEncoder[];
  readonly pending = new PendingBytes();
  readonly elements: SchemaElement[];
  /** Those that are finished. */
  groups: RowGroup[] = [];
  readonly #columns: ColumnWriter[];
  #groupRows = 0;
  #groupBytes = 0;

  constructor(
    private readonly layout: Layout,
    codec: PageCodec,
    private readonly onPage?: OnPage,
  ) {
    this.elements = layout.fields.map(toSchemaElement);
    this.page = new PageValues(this.elements, (columns, rows, isLarge) => this.#endPages(columns, rows, isLarge));
    this.fields = this.page.fields;
    this.#columns = this.elements.map((element) => new ColumnWriter(element, codec));
    this.pending.add(PARQUET_MAGIC);
  }

  /** Starts another file, once the last is finished and its bytes are taken. */
  restart(): void {
    this.groups = [];
    this.pending.offset = 0;
    this.pending.add(PARQUET_MAGIC);
  }

  endRow(): void {
    this.page.endRow();
  }

  finish(): void {
    this.page.flush();
    if (this.#groupRows > 0) this.#endGroup();
    const metadata: FileMetaData = {
      version: 1,
      schema: [{ name: this.layout.name, num_children: this.elements.length }, ...this.elements],
      num_rows: this.groups.reduce((rows, group) => rows + group.num_rows, 0n),
      row_groups: this.groups,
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

  #endPages(columns: PageColumn[], rows: number, isLarge: boolean): void {
    const { bytes } = this.page.wasm;
    for (const [index, column] of columns.entries()) {
      this.onPage?.(index, bytes.subarray(column.start, column.end), column.count);
      this.#groupBytes += (this.#columns[index] as ColumnWriter).endPage(bytes, column, rows);
    }
    this.#groupRows += rows;
    if (isLarge || this.#groupBytes >= ROW_GROUP_BYTES) this.#endGroup();
  }

  #endGroup(): void {
    const start = this.pending.offset;
    this.groups.push({
      columns: this.#columns.map((column) => column.endChunk(this.pending, this.#groupRows)),
      num_rows: BigInt(this.#groupRows),
      total_byte_size: BigInt(this.#groupBytes),
      file_offset: BigInt(start),
      total_compressed_size: BigInt(this.pending.offset - start),
    });
    this.#groupRows = 0;
    this.#groupBytes = 0;
  }
}

const PARQUET_CODECS = { none: 'UNCOMPRESSED', snappy: 'SNAPPY', gzip: 'GZIP', zstd: 'ZSTD' } as const;
type PageCodec = keyof typeof PARQUET_CODECS;

const [DATA_PAGE, PLAIN, RLE] = [0, 0, 3];

/** Writes one column's values as plain version 1 pages, the form that every reader knows. */
class ColumnWriter {
  readonly #pages = new PendingBytes();
  #rawBytes = 0;
  #nulls = 0;
  #bounds: ColumnBounds | undefined;

  constructor(
    private readonly element: SchemaElement,
    private readonly codec: PageCodec,
  ) {}

  /** Returns the page's size before compression. */
  endPage(bytes: Buffer, column: PageColumn, rows: number): number {
    if (this.element.type === 'INT32' || this.element.type === 'INT64') {
      this.#bounds ??= new ColumnBounds(this.element, 0);
      this.#bounds.add(bytes.subarray(column.start, column.end), column.count);
    }
    const page = bytes.subarray(this.#prependLevels(bytes, column, rows), column.end);
    const packed = COMPRESS_BLOCK[this.codec](page);
    const header = new ByteWriter(64);
    serializeTCompactProtocol(header, {
      field_1: DATA_PAGE,
      field_2: page.length,
      field_3: packed.length,
      field_5: { field_1: rows, field_2: PLAIN, field_3: RLE, field_4: RLE },
    });
    this.#pages.add(header.getBytes());
    this.#pages.add(packed);
    this.#rawBytes += header.offset + page.length;
    this.#nulls += rows - column.count;
    return page.length;
  }

  /** Moves the finished pages into the file, and says where they are. */
  endChunk(file: PendingBytes, rows: number): ColumnChunk {
    const start = file.offset;
    const pages = this.#pages.take();
    file.add(pages);
    recycle(pages);
    const { lower, upper } = this.#bounds ?? {};
    const exact = typeof lower === 'number' && typeof upper === 'number';
    // The library would take a decimal's number for its value, and a bigint for its digits.
    const asBound = this.element.converted_type === 'DECIMAL' ? BigInt : Number;
    const bounds = exact && { min_value: asBound(lower), max_value: asBound(upper) };
    const chunk: ColumnChunk = {
      file_offset: BigInt(start),
      meta_data: {
        type: this.element.type as ParquetType,
        encodings: ['PLAIN', 'RLE'],
        path_in_schema: [this.element.name],
        codec: PARQUET_CODECS[this.codec] satisfies CompressionCodec,
        num_values: BigInt(rows),
        total_uncompressed_size: BigInt(this.#rawBytes),
        total_compressed_size: BigInt(file.offset - start),
        data_page_offset: BigInt(start),
        statistics: { null_count: BigInt(this.#nulls), ...bounds },
      },
    };
    this.#rawBytes = 0;
    this.#nulls = 0;
    this.#bounds = undefined;
    return chunk;
  }

  /** The levels are their length and one run: of a repeated 1, or of packed bits. Returns where they start. */
  #prependLevels(bytes: Buffer, { start, count, present }: PageColumn, rows: number): number {
    if (this.element.repetition_type === 'REQUIRED') {
      if (count < rows) throw new Error(`The required field ${this.element.name} was given a NULL.`);
      return start;
    }
    const packedBytes = (rows + 7) >> 3;
    const run = new ByteWriter(8);
    run.appendVarInt(count === rows ? rows << 1 : (packedBytes << 1) | 1);
    const body = count === rows ? Buffer.of(1) : bytes.subarray(present, present + packedBytes);
    const length = run.offset + body.length;
    bytes.set(body, start - body.length);
    bytes.set(run.getBytes(), start - length);
    bytes.writeUInt32LE(length, start - length - 4);
    return start - length - 4;
  }
}
