import type { ColumnMetaData, Encoding, ParquetType, SchemaElement } from 'hyparquet/src/types.js';
import type { ThriftObject } from 'hyparquet-writer/src/types.js';
import { unconvertStatistics } from 'hyparquet-writer/src/unconvert.js';
import { BOUND_BYTES, type Bounds, findBounds, isFloating, joinBounds, NO_BOUNDS, toStatistics } from './bounds';
import type { PageColumn } from './column-values';
import { Dictionary } from './dictionary';
import { Blocks, type FileBytes } from './file-bytes';
import { PARQUET_CODECS, type PageCompressor } from './page-compressor';
import { dataPageHeader, dictionaryPageHeader, type PageEncoding } from './page-headers';
import { plainWidth } from './schema';
import type { PlainValues, Workspace } from './workspace';

/** Bounds in its header let DuckDB skip a page. For one of fewer rows, they cost more than that would save. */
const BOUNDED_PAGE_ROWS = 4096;

/** What the chunks of a row group share. */
interface Group {
  space: Workspace;
  file: FileBytes;
  keptBytes: number;
}

/**
 * Writes one column of one row group, as version 1 pages in the encodings that every reader knows. Its pages use a
 * dictionary until that stops paying, and are plain from then on.
 */
export class ChunkWriter {
  /** Whole only once the chunk has ended. */
  bounds = NO_BOUNDS;
  readonly #width: number;
  readonly #dictionary: Dictionary;
  #usesDictionary: boolean;
  readonly #encodings = new Set<Encoding>(['RLE']);
  readonly #pages = new Blocks();
  #rows = 0;
  #rawBytes = 0;

  constructor(
    private readonly element: SchemaElement,
    private readonly compressor: PageCompressor,
    private readonly group: Group,
  ) {
    this.#width = plainWidth(element);
    this.#dictionary = new Dictionary(group.space, this.#width);
    this.#usesDictionary = mayHaveDictionary(element);
  }

  get dictionaryBytes(): number {
    return this.#dictionary.heldBytes;
  }

  addPage(column: PageColumn, rows: number): void {
    // The levels come first, since they and the dictionary's places use the same room.
    const from = this.#prependLevels(column, rows);
    this.#usesDictionary &&= this.#dictionary.add(column);
    if (this.#usesDictionary) this.#addPlaces(from, column, rows);
    else this.#addPlain(from, column, rows);
    this.#rows += rows;
  }

  /** Moves the pages into the file, and says where they are. */
  end(): ColumnMetaData {
    const { file } = this.group;
    const start = file.offset;
    const hasDictionary = this.#encodings.has('PLAIN_DICTIONARY');
    if (hasDictionary) this.#writeDictionary();
    this.#dictionary.release();
    const firstPage = file.offset;
    file.add(this.#pages);
    return {
      type: this.element.type as ParquetType,
      // Readers take a dictionary for all of the chunk's values unless PLAIN is listed.
      encodings: [...this.#encodings],
      path_in_schema: [this.element.name],
      codec: PARQUET_CODECS[this.compressor.codec],
      num_values: BigInt(this.#rows),
      total_uncompressed_size: BigInt(this.#rawBytes),
      total_compressed_size: BigInt(file.offset - start),
      dictionary_page_offset: hasDictionary ? BigInt(start) : undefined,
      data_page_offset: BigInt(firstPage),
      statistics: toStatistics(this.element, this.bounds, this.#rows),
    };
  }

  #addPlain(from: number, column: PageColumn, rows: number): void {
    const { element } = this;
    const { space } = this.group;
    const bounds = this.#boundsOf(column);
    this.bounds = joinBounds(this.bounds, bounds);
    const statistics = rows < BOUNDED_PAGE_ROWS ? undefined : toStatistics(element, bounds, rows);
    const packed =
      element.type === 'BOOLEAN'
        ? this.compressor.any(space, from, column.end)
        : this.compressor.plain(space, from, column, this.#width);
    const header = statistics && unconvertStatistics(statistics, element, BOUND_BYTES);
    this.#addDataPage('PLAIN', rows, column.end - from, packed, header);
  }

  #addPlaces(from: number, column: PageColumn, rows: number): void {
    const { space } = this.group;
    const { wasm, numbers, result } = space;
    // The least and the greatest are in the dictionary, but it does not show how often NaN occurs.
    const { count } = column;
    this.bounds = joinBounds(this.bounds, isFloating(this.element) ? this.#boundsOf(column) : { count, nans: 0 });

    const bits = 32 - Math.clz32(Math.max(this.#dictionary.entries.count - 1, 1));
    const levelBytes = column.start - from;
    const start = result.reserve(levelBytes + 4 * (count + 8));
    const places = numbers.reserve(4 * count);
    wasm.bytes.copyWithin(start, from, column.start);
    wasm.bytes[start + levelBytes] = bits;
    const end = wasm.exports.putRuns(places, count, bits, start + levelBytes + 1);
    this.#addDataPage('PLAIN_DICTIONARY', rows, end - start, this.compressor.any(space, start, end));
  }

  #writeDictionary(): void {
    const { space, file } = this.group;
    this.bounds = joinBounds(this.bounds, { ...this.#boundsOf(this.#dictionary.entries), count: 0, nans: 0 });
    const { start, end, count } = this.#dictionary.entries.count > 0 ? this.#dictionary.entries : this.#placeholder();
    const packed = this.compressor.any(space, start, end);
    const page = new Blocks();
    this.#hold(dictionaryPageHeader(end - start, packed.length, count), end - start, packed, page);
    file.add(page);
  }

  /** One value of zeros, for a dictionary whose pages have only NULLs. Hive 3 looks up entry 0 for each NULL. */
  #placeholder(): PlainValues {
    const { wasm, result } = this.group.space;
    const size = this.#width || 4;
    const start = result.reserve(size);
    wasm.bytes.fill(0, start, start + size);
    return { start, end: start + size, count: 1 };
  }

  #boundsOf(values: PlainValues): Bounds {
    return findBounds(this.group.space, this.element, values, this.group.keptBytes);
  }

  /** Puts the levels, after their length, just before the values. Returns where they start. */
  #prependLevels({ start, count, present }: PageColumn, rows: number): number {
    if (this.element.repetition_type === 'REQUIRED') {
      if (count < rows) throw new Error(`The required field ${this.element.name} was given a NULL.`);
      return start;
    }
    const { wasm, numbers, result } = this.group.space;
    const runs = result.reserve(rows + 8);
    const length = wasm.exports.putLevels(present, rows, count, numbers.reserve(4 * rows), runs) - runs;
    wasm.bytes.copyWithin(start - length, runs, runs + length);
    wasm.bytes.writeUInt32LE(length, start - length - 4);
    return start - length - 4;
  }

  #addDataPage(encoding: PageEncoding, rows: number, size: number, packed: Buffer, statistics?: ThriftObject): void {
    this.#encodings.add(encoding);
    this.#hold(dataPageHeader(size, packed.length, rows, encoding, statistics), size, packed, this.#pages);
  }

  #hold(header: Uint8Array, size: number, packed: Buffer, blocks: Blocks): void {
    this.group.file.hold(header, blocks);
    this.group.file.hold(packed, blocks);
    this.#rawBytes += header.length + size;
  }
}

/**
 * Java's writer gives values of a fixed length no dictionary, and versions of Iceberg's reader for Spark misread one.
 * Other files need it for their decimals, and have no field ids.
 */
function mayHaveDictionary({ type, converted_type, field_id }: SchemaElement): boolean {
  return type === 'FIXED_LEN_BYTE_ARRAY' ? converted_type === 'DECIMAL' && field_id === undefined : type !== 'BOOLEAN';
}
