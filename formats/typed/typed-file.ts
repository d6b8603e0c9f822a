import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { Layout, StoredField, StoredType } from '../../job/layout';
import type { FileRange } from '../decoder';
import { describeType } from './choose-layout';

/** A value as its file holds it. A decimal is its digits, as an integer or as big-endian bytes. */
export type Raw = null | boolean | number | bigint | Uint8Array;

/** A field with no `stored` is a list, a map, a record or something else that no column can hold. */
export type FileField = Omit<StoredField, 'stored'> & { stored?: StoredType };

export interface FileSchema extends Omit<Layout, 'fields'> {
  fields: FileField[];
}

/** Some rows, column by column. */
export interface Batch {
  rows: number;
  columns: ArrayLike<Raw>[];
}

/** A Parquet or Avro file whose schema has been read. */
export interface TypedFile {
  readonly schema: FileSchema;
  /** Up to `count - 1` ascending places where a row group or block starts, other than the first. */
  cutPoints(count: number): Promise<number[]>;
  rowsBefore(offset: number): Promise<number>;
  /** The given fields of a range's rows, less the first `skip` rows. */
  batches(range: FileRange, fields: FileField[], skip: number): AsyncIterable<Batch>;
}

export function storedTypeOf({ name, stored }: FileField, fileName: string): StoredType {
  if (stored) return stored;
  const message = `${fileName}: field ${name} is nested, or of a type that no column can hold. Write it as a string, or leave it out.`;
  throw new DecantError('BadValue', message);
}

/** The column that carries a field's values as they are. */
export function toColumn(field: FileField, stored: StoredType): Column {
  const column = {
    name: field.columnName ?? field.name,
    sourceType: describeType(stored),
    nullable: true,
    unsigned: false,
  };
  switch (stored.type) {
    case 'string':
      return { ...column, kind: 'text' };
    case 'integer':
      return { ...column, kind: 'integer', bits: stored.bits };
    case 'decimal':
      return { ...column, kind: 'decimal', precision: stored.precision, scale: stored.scale };
    case 'time':
    case 'timestamp': {
      const scale = stored.unit === 'millis' ? 3 : 6;
      if (stored.type === 'time') return { ...column, kind: 'time', scale };
      return stored.fromSource
        ? { ...column, kind: 'timestamp', scale, zone: stored.sourceZone }
        : { ...column, kind: 'datetime', scale };
    }
    default:
      return { ...column, kind: stored.type };
  }
}

/** Spark counted old days as Java did until its version 3, and says so where it still does. */
export function sparkWasJulian(metadata: Map<string, string>, legacyKey: string): boolean {
  return metadata.has(legacyKey) || /^[12]\./.test(metadata.get('org.apache.spark.version') ?? '');
}
