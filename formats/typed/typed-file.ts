import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { Layout, StoredField, StoredType } from '../../job/layout';
import type { FileRange } from '../decoder';
import { describeType } from './choose-layout';
import { instantMarker } from './file-notes';
import { type Raw, toStoredType, type ValueType } from './value-type';

/** A field with no `stored` is nested, or of another type that Decant does not write. */
export type FileField = Omit<StoredField, 'stored'> & { stored?: StoredType };

export interface FileSchema extends Omit<Layout, 'fields'> {
  fields: FileField[];
}

/** Some rows, column by column. */
export interface ColumnBatch {
  rows: number;
  columns: ArrayLike<Raw>[];
}

/** A Parquet or Avro file whose schema has been read. */
export interface TypedFile {
  readonly schema: FileSchema;
  /** Of each field that can be read. They are no part of the schema, which is plain JSON. */
  readonly types: Map<FileField, ValueType>;
  readonly bySpark: boolean;
  /** Up to `count - 1` ascending places where a row group or block starts, other than the first. */
  cutPoints(count: number): Promise<number[]>;
  rowsBefore(offset: number): Promise<number>;
  /** The given fields of a range's rows, less the first `skip` rows. */
  batches(range: FileRange, fields: FileField[], skip: number): AsyncIterable<ColumnBatch>;
}

export type ReadField = Omit<FileField, 'stored'> & { type?: ValueType };

export function describeFields(
  found: ReadField[],
  metadata: Map<string, string>,
): { fields: FileField[]; types: TypedFile['types'] } {
  const types: TypedFile['types'] = new Map();
  const markInstant = instantMarker(metadata);
  const fields = found.map(({ name, columnName, type: plain }) => {
    const type = plain && markInstant(name, plain);
    const field = { name, columnName, stored: type && toStoredType(type) };
    if (type) types.set(field, type);
    return field;
  });
  return { fields, types };
}

export function requireStoredType({ name, stored }: FileField, fileName: string): StoredType {
  if (stored) return stored;
  const message = `${fileName}: field ${name} is nested, or of another type that Decant does not write. Write it as a string, or leave it out.`;
  throw new DecantError('BadValue', message);
}

/** The column that carries a field's values as they are. */
export function columnOfField(field: FileField, stored: StoredType): Column {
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

/** Spark counted old days as Java did, in INT96 until its version 3.1 and otherwise until 3. It says where it still does. */
export function sparkWasJulian(metadata: Map<string, string>, values: 'DateTime' | 'INT96'): boolean {
  const oldVersions = values === 'INT96' ? /^([12]|3\.0)\./ : /^[12]\./;
  return metadata.has(`org.apache.spark.legacy${values}`) || oldVersions.test(metadata.get(SPARK_VERSION_KEY) ?? '');
}

export const SPARK_VERSION_KEY = 'org.apache.spark.version';
