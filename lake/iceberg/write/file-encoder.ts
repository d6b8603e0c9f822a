import { isUtf8 } from 'node:buffer';
import { type Bounds, NO_BOUNDS } from '../../../formats/parquet/bounds';
import type { FileBytes } from '../../../formats/parquet/file-bytes';
import { ParquetWriter } from '../../../formats/parquet/parquet-writer';
import type { FieldEncoder, ValueWriter } from '../../../formats/typed/value-type';
import type { Column } from '../../../job/columns';
import type { ParquetFormat } from '../../../job/format';
import type { Layout, StoredType } from '../../../job/layout';
import type { RowSink } from '../../../job/row-sink';
import type { ColumnMetrics, TableFile } from '../table/files';
import type { Field, TableMetadata } from '../table/metadata';
import { firstCodePoints } from '../table/transforms';
import { storedTypeOf } from '../table/types';
import { encodeValue, type Value } from '../table/values';

export type Compression = ParquetFormat['compression'];

export const CODEC_PROPERTY = 'write.parquet.compression-codec';
/** The codecs that Decant writes, as that property spells them. */
export const CODEC_NAMES = { none: 'uncompressed', snappy: 'snappy', gzip: 'gzip', zstd: 'zstd' } as const;

/** The code points of a string's bound, or the bytes of a binary one. */
const BOUND_LENGTH = 16;
/** Enough to show whether a string has more code points than that. */
const KEPT_BYTES = 4 * BOUND_LENGTH + 1;

/** The table's codec, if Decant writes it. */
export function compressionOf({ properties }: Pick<TableMetadata, 'properties'>): Compression {
  const name = properties[CODEC_PROPERTY]?.toLowerCase();
  return (Object.keys(CODEC_NAMES) as Compression[]).find((codec) => CODEC_NAMES[codec] === name) ?? 'snappy';
}

/** Each field must be of a type that Decant writes. */
export function layoutOf(fields: Field[]): Layout {
  return {
    name: 'table',
    fields: fields.map(({ id, name, required, type }) => {
      return { id, name, required, stored: storedTypeOf(type) as StoredType };
    }),
  };
}

/** Writes a table's Parquet file, and learns what a manifest says of it. `loadCodec` must have run for its compression. */
export class FileEncoder implements ValueWriter {
  readonly fields: FieldEncoder[];
  readonly pending: FileBytes;
  /** So far. */
  rows = 0;
  isFinished = false;
  readonly #file: ParquetWriter;

  /** With `wholeBounds`, no bound is cut short, as a file of position deletes needs for its paths. */
  constructor(
    private readonly columns: Field[],
    compression: Compression,
    private readonly options: { wholeBounds?: boolean } = {},
  ) {
    this.#file = new ParquetWriter(layoutOf(columns), compression, options.wholeBounds ? Infinity : KEPT_BYTES);
    this.fields = this.#file.fields;
    this.pending = this.#file.pending;
  }

  endRow(): void {
    this.rows++;
    this.#file.endRow();
  }

  blocksOf(columns: Column[]): RowSink['openBlocks'] {
    return this.#file.page.blocksOf(columns, layoutOf(this.columns), (count) => {
      this.rows += count;
    });
  }

  finish(): void {
    this.#file.finish();
    this.isFinished = true;
  }

  /** Of the finished file. */
  describe(): Pick<TableFile, 'rows' | 'bytes' | 'columns' | 'splitOffsets'> {
    const { groups } = this.#file;
    const columns = this.columns.map(({ id, type }, index): [number, ColumnMetrics] => {
      const bounds = this.#file.bounds[index] ?? NO_BOUNDS;
      const sizes = groups.map((group) => Number(group.columns[index]?.meta_data?.total_compressed_size));
      const metrics = {
        bytes: sizes.reduce((sum, size) => sum + size, 0),
        values: this.rows,
        nulls: this.rows - bounds.count,
        ...((type === 'float' || type === 'double') && { nans: bounds.nans }),
        ...this.#spell(type as string, bounds),
      };
      return [id, metrics];
    });
    const splitOffsets = groups.map(({ file_offset }) => Number(file_offset));
    return { rows: this.rows, bytes: this.pending.offset, columns: Object.fromEntries(columns), splitOffsets };
  }

  /** Starts another file, once the last is finished and its bytes are taken. */
  restart(): void {
    this.#file.restart();
    this.rows = 0;
    this.isFinished = false;
  }

  #spell(type: string, { lower, upper }: Bounds): Pick<ColumnMetrics, 'lower' | 'upper'> {
    // Java orders UUIDs as signed numbers and other readers as bytes, so no bounds are true for both.
    if (lower === undefined || upper === undefined || type === 'uuid') return {};
    const hex = (value: Value): string => encodeValue(type, value);
    const isCut = (type === 'string' || type === 'binary') && !this.options.wholeBounds;
    if (!isCut) return { lower: hex(lower), upper: hex(upper) };

    const cut = (value: Buffer): Buffer =>
      Buffer.from(type === 'string' ? firstCodePoints(value, BOUND_LENGTH) : value.subarray(0, BOUND_LENGTH));
    const [first, last] = [cut(lower as Buffer), cut(upper as Buffer)];
    // A reader would decode such a bound to other characters.
    if (type === 'string' && !(isUtf8(first) && isUtf8(last))) return {};
    const raised = last.equals(upper as Buffer) ? last : type === 'string' ? raiseString(last) : raiseBytes(last);
    return { lower: hex(first), ...(raised && { upper: hex(raised) }) };
  }
}

/** A value above all that start with `prefix`, if there is one. */
function raiseBytes(prefix: Buffer): Buffer | undefined {
  const last = prefix.findLastIndex((byte) => byte < 0xff);
  return last < 0 ? undefined : Buffer.of(...prefix.subarray(0, last), (prefix[last] as number) + 1);
}

function raiseString(prefix: Buffer): Buffer | undefined {
  const points = [...prefix.toString()].map((character) => character.codePointAt(0) as number);
  const last = points.findLastIndex((point) => point < 0x10ffff);
  if (last < 0) return undefined;
  // Surrogates are no characters.
  const next = points[last] === 0xd7ff ? 0xe000 : (points[last] as number) + 1;
  return Buffer.from(String.fromCodePoint(...points.slice(0, last), next));
}
