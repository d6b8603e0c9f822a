import type { Column, ZoneRules } from '../../job/columns';
import type { Layout, StoredType } from '../../job/layout';
import type { ValueType } from './value-type';

/** In a Parquet or Avro file's metadata: the fields that hold a source's own instants, and that source's zone. */
export const INSTANTS_KEY = 'decant.instants';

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

export function noteInstants({ fields }: Layout): string | undefined {
  const own = fields.flatMap(({ name, stored }) =>
    isSourceInstant(stored) ? [{ name, zone: stored.sourceZone }] : [],
  );
  const note: Note = { fields: own.map(({ name }) => name), zone: own.find(({ zone }) => zone)?.zone };
  return own.length > 0 ? JSON.stringify(note) : undefined;
}

/** Marks the type of each field that the file's note names. */
export function instantMarker(metadata: Map<string, string>): (name: string, type: ValueType) => ValueType {
  const note: Note = JSON.parse(metadata.get(INSTANTS_KEY) ?? '{"fields":[]}');
  return (name, type) =>
    type.type === 'timestamp' && type.instant && note.fields.includes(name)
      ? { ...type, fromSource: true, sourceZone: note.zone }
      : type;
}

// Sqoop stores dates and times as plain 64-bit integers, so only a file's origin tells them from other numbers.

const TYPES_KEY = 'decant.types';
const NUMBERS_KEY = 'decant.numbers';
/** JDBC's DATE, TIME and TIMESTAMP. */
const TIME_TYPES = ['91', '92', '93'];

/** The Avro schema of a file, which Sqoop's Parquet files carry too. */
export interface OriginSchema {
  doc?: string;
  fields?: { name: string; columnName?: string; sqlType?: string }[];
}

type Types = Pick<Layout, 'sqoopTypes' | 'numbers'>;

/** For a file's metadata. */
export function noteTypes({ sqoopTypes, numbers }: Types): Record<string, string> {
  if (sqoopTypes === undefined) return {};
  return { [TYPES_KEY]: sqoopTypes ? 'sqoop' : 'exact', ...(numbers && { [NUMBERS_KEY]: JSON.stringify(numbers) }) };
}

/** A file of Decant's that lacks the note has Sqoop's types if it states their zone. */
export function readTypes(origin: OriginSchema, metadata: Map<string, string>, isOwnWithZone: boolean): Types {
  if (metadata.has(TYPES_KEY)) {
    const numbers = metadata.get(NUMBERS_KEY);
    return { sqoopTypes: metadata.get(TYPES_KEY) === 'sqoop', numbers: numbers && JSON.parse(numbers) };
  }
  if (origin.fields?.some((field) => 'sqlType' in field)) {
    const numbers = origin.fields.filter(({ sqlType }) => !TIME_TYPES.includes(String(sqlType)));
    return { sqoopTypes: true, numbers: numbers.map(({ name }) => name) };
  }
  return { sqoopTypes: isOwnWithZone || /^Sqoop import of /.test(origin.doc ?? '') };
}
