import { type Column, hasNanoseconds, type ZoneRules } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { Layout, StoredField, StoredType } from '../../job/layout';
import type { FileRange } from '../decoder';
import { describeType } from './choose-layout';
import type { PackedValues } from './packed-values';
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
  /** Only if asked for. A column that has its values here has none in `columns`. */
  packed?: (PackedValues | undefined)[];
}

/** A Parquet or Avro file whose schema has been read. */
export interface TypedFile {
  readonly schema: FileSchema;
  /** Of each field that can be read. They are no part of the schema, which is plain JSON. */
  readonly types: Map<FileField, ValueType>;
  /** Parquet's field ids, in the order of the fields. */
  readonly ids?: (number | undefined)[];
  readonly bySpark: boolean;
  /** Up to `count - 1` ascending places where a row group or block starts, other than the first. */
  cutPoints(count: number): Promise<number[]>;
  rowsBefore(offset: number): Promise<number>;
  /** The given fields of a range's rows, less the first `skip` rows. */
  batches(range: FileRange, fields: FileField[], skip: number, mayPack?: boolean): AsyncIterable<ColumnBatch>;
}

export type ReadField = Omit<FileField, 'stored'> & { type?: ValueType };

export function describeFields(
  found: ReadField[],
  metadata: Map<string, string>,
): { fields: FileField[]; types: TypedFile['types'] } {
  const types: TypedFile['types'] = new Map();
  const note: Note = JSON.parse(metadata.get(INSTANTS_KEY) ?? '{"fields":[]}');
  const fields = found.map(({ name, columnName, type: plain }) => {
    const isNoted = plain?.type === 'timestamp' && plain.instant && note.fields.includes(name);
    const type = isNoted ? { ...plain, fromSource: true, sourceZone: note.zone } : plain;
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

// What a Parquet or Avro file's metadata says that its schema cannot.

/** Hive's key. */
const WRITER_ZONE_KEY = 'writer.time.zone';
/** The fields that hold a source's own instants, and that source's zone. */
const INSTANTS_KEY = 'decant.instants';
/** Sqoop stores dates and times as plain 64-bit integers, so only these tell them from other numbers. */
const TYPES_KEY = 'decant.types';
const NUMBERS_KEY = 'decant.numbers';
/** JDBC's DATE, TIME and TIMESTAMP. */
const TIME_TYPES = ['91', '92', '93'];

interface Note {
  fields: string[];
  zone?: ZoneRules;
}

export function isSourceInstant(stored?: ValueType): stored is StoredType & { type: 'timestamp'; fromSource: true } {
  return stored?.type === 'timestamp' && stored.fromSource === true;
}

/** Whether the field tells each of the column's instants from every other. A string does so by an offset. */
export function keepsInstants(stored: StoredType | undefined, column: Column): boolean {
  return stored?.type === 'string' ? column.kind === 'timestamp' && hasNanoseconds(column) : isSourceInstant(stored);
}

export function withSourceZone(layout: Layout, columns: Column[]): Layout {
  const fields = layout.fields.map((field, index) =>
    isSourceInstant(field.stored) ? { ...field, stored: { ...field.stored, sourceZone: columns[index]?.zone } } : field,
  );
  return { ...layout, fields };
}

/** What both formats say of a layout in their metadata. */
export function notesOf({ fields, zone, sqoopTypes, numbers }: Layout): Record<string, string> {
  const own = fields.flatMap(({ name, stored }) => (isSourceInstant(stored) ? [{ name, ...stored }] : []));
  const note: Note = { fields: own.map(({ name }) => name), zone: own.find((each) => each.sourceZone)?.sourceZone };
  return {
    ...(zone !== undefined && { [WRITER_ZONE_KEY]: zone }),
    ...(own.length > 0 && { [INSTANTS_KEY]: JSON.stringify(note) }),
    ...(sqoopTypes !== undefined && { [TYPES_KEY]: sqoopTypes ? 'sqoop' : 'exact' }),
    ...(sqoopTypes !== undefined && numbers && { [NUMBERS_KEY]: JSON.stringify(numbers) }),
  };
}

/** The Avro schema of a file, which Sqoop's Parquet files carry too. */
export interface OriginSchema {
  doc?: string;
  fields?: { name: string; columnName?: string; sqlType?: string }[];
}

/** A file of Decant's that lacks the note has Sqoop's types if it states their zone. */
export function readNotes(
  origin: OriginSchema,
  metadata: Map<string, string>,
  byDecant: boolean,
): Pick<Layout, 'zone' | 'sqoopTypes' | 'numbers'> {
  const zone = metadata.get(WRITER_ZONE_KEY);
  if (metadata.has(TYPES_KEY)) {
    const numbers = metadata.get(NUMBERS_KEY);
    return { zone, sqoopTypes: metadata.get(TYPES_KEY) === 'sqoop', numbers: numbers && JSON.parse(numbers) };
  }
  if (origin.fields?.some((field) => 'sqlType' in field)) {
    const numbers = origin.fields.filter(({ sqlType }) => !TIME_TYPES.includes(String(sqlType)));
    return { zone, sqoopTypes: true, numbers: numbers.map(({ name }) => name) };
  }
  return { zone, sqoopTypes: (byDecant && zone !== undefined) || /^Sqoop import of /.test(origin.doc ?? '') };
}
