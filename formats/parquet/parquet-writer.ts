import type { FileMetaData, RowGroup, SchemaElement } from 'hyparquet/src/types.js';
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import type { Layout } from '../../job/layout';
import type { FieldEncoder, ValueWriter } from '../typed/value-type';
import { BOUND_BYTES, type Bounds, joinBounds, KEPT_BYTES, NO_BOUNDS } from './bounds';
import { ChunkWriter } from './chunk-writer';
import type { PageColumn } from './column-values';
import { FileBytes } from './file-bytes';
import { type PageCodec, PageCompressor } from './page-compressor';
import { PageValues } from './page-values';
import { PARQUET_MAGIC, toKeyValues, toSchemaElement } from './schema';
import { Workspace } from './workspace';

/** A row group's compressed pages and its dictionaries are held until it is whole, so this bounds the memory of a split. */
const GROUP_HELD_BYTES = 32 * 2 ** 20;
/** Before compression. Some readers hold a whole row group. */
const GROUP_RAW_BYTES = 128 * 2 ** 20;
/** Readers divide their work by row group. */
const GROUP_ROWS = 2 ** 20;

export class ParquetWriter implements ValueWriter {
  readonly page: PageValues;
  readonly fields: FieldEncoder[];
  readonly pending = new FileBytes();
  /** Those that are finished. */
  groups: RowGroup[] = [];
  /** Of each column, in those groups. */
  bounds: Bounds[] = [];
  readonly #elements: SchemaElement[];
  readonly #compressors: PageCompressor[];
  #space: Workspace | undefined;
  /** Of the open row group, if there is one. */
  #chunks: ChunkWriter[] | undefined;
  #groupRows = 0;
  #groupRawBytes = 0;

  /** `bounds` have the first `keptBytes` of a longer string. */
  constructor(
    private readonly layout: Layout,
    codec: PageCodec,
    private readonly keptBytes = KEPT_BYTES,
  ) {
    this.#elements = layout.fields.map(toSchemaElement);
    this.page = new PageValues(this.#elements, (columns, rows, isLarge) => this.#addPages(columns, rows, isLarge));
    this.fields = this.page.fields;
    this.#compressors = this.#elements.map(() => new PageCompressor(codec));
  }

  /** Starts another file, once the last is finished and its bytes are taken. */
  restart(): void {
    this.groups = [];
    this.bounds = [];
    this.pending.offset = 0;
  }

  endRow(): void {
    this.page.endRow();
  }

  finish(): void {
    this.page.flush();
    this.#endGroup();
    const metadata: FileMetaData = {
      version: 1,
      schema: [{ name: this.layout.name, num_children: this.#elements.length }, ...this.#elements],
      num_rows: this.groups.reduce((rows, group) => rows + group.num_rows, 0n),
      row_groups: this.groups,
      key_value_metadata: toKeyValues(this.layout),
      // Java's reader logs a stack trace for a name that is not of this form, and ignores the bounds of strings.
      created_by: 'decant version 1.0.0 (build 0)',
      metadata_length: 0,
    };
    const footer = new ByteWriter();
    writeMetadata(footer, metadata, BOUND_BYTES);
    footer.appendBytes(PARQUET_MAGIC);
    this.pending.add(footer.getBytes());
    this.pending.release();
  }

  #addPages(columns: PageColumn[], rows: number, isLarge: boolean): void {
    this.#chunks ??= this.#startGroup();
    let dictionaryBytes = 0;
    for (const [index, chunk] of this.#chunks.entries()) {
      const column = columns[index] as PageColumn;
      chunk.addPage(column, rows);
      dictionaryBytes += chunk.dictionaryBytes;
      this.#groupRawBytes += column.end - column.start;
    }
    this.#groupRows += rows;
    const isFull =
      this.pending.heldBytes + dictionaryBytes >= GROUP_HELD_BYTES ||
      this.#groupRawBytes >= GROUP_RAW_BYTES ||
      this.#groupRows >= GROUP_ROWS;
    if (isFull || isLarge) this.#endGroup(isLarge);
    if (isLarge) this.#space = undefined;
  }

  #startGroup(): ChunkWriter[] {
    this.#space ??= new Workspace(this.page.wasm);
    const group = { space: this.#space, file: this.pending, keptBytes: this.keptBytes };
    return this.#elements.map(
      (element, index) => new ChunkWriter(element, this.#compressors[index] as PageCompressor, group),
    );
  }

  #endGroup(isLarge = false): void {
    const { pending } = this;
    if (pending.offset === 0) pending.add(PARQUET_MAGIC);
    if (!this.#chunks) return;
    const start = pending.offset;
    const columns = this.#chunks.map((chunk) => chunk.end());
    // A large row must be gone by the end of the split's turn.
    pending.release(isLarge ? 0 : pending.offset - start);
    this.groups.push({
      columns: columns.map((meta_data) => ({
        file_offset: meta_data.dictionary_page_offset ?? meta_data.data_page_offset,
        meta_data,
      })),
      num_rows: BigInt(this.#groupRows),
      total_byte_size: columns.reduce((sum, column) => sum + column.total_uncompressed_size, 0n),
      file_offset: BigInt(start),
      total_compressed_size: BigInt(pending.offset - start),
    });
    this.bounds = this.#chunks.map(({ bounds }, index) => joinBounds(this.bounds[index] ?? NO_BOUNDS, bounds));
    this.#chunks = undefined;
    this.#groupRows = 0;
    this.#groupRawBytes = 0;
  }
}
