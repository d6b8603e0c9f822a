// What a Parquet or Avro file's metadata says that its schema cannot.
import type { Column, ZoneRules } from '../../job/columns';
import type { Layout, StoredType } from '../../job/layout';
import type { ValueType } from './value-type';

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

/** Marks the type of each field that the file's note names. */
export function instantMarker(metadata: Map<string, string>): (name: string, type: ValueType) => ValueType {
  const note: Note = JSON.parse(metadata.get(INSTANTS_KEY) ?? '{"fields":[]}');
  return (name, type) =>
    type.type === 'timestamp' && type.instant && note.fields.includes(name)
      ? { ...type, fromSource: true, sourceZone: note.zone }
      : type;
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
