import type { FileMetaData, SchemaElement, SchemaTree } from 'hyparquet/src/types.js';
import type { StoredType, TimeUnit } from '../../job/layout';
import { markInstants } from '../typed/source-instants';
import { type FileField, type FileSchema, sparkWasJulian } from '../typed/typed-file';
import { COLUMN_NAMES_KEY, JULIAN_INT96_KEY, PROLEPTIC_KEY, ZONE_KEY } from './schema';

/** Sqoop's files carry the Avro schema that they were made from. */
const NAME_KEYS = [COLUMN_NAMES_KEY, 'parquet.avro.schema', 'avro.schema'];

/** Which types count old days in the Julian calendar. Each writer has its own way of saying so. */
interface Calendars {
  date: boolean;
  int64: boolean;
  int96: boolean;
}

export function readSchema(root: SchemaTree, { key_value_metadata = [] }: FileMetaData): FileSchema {
  const metadata = new Map(key_value_metadata.map(({ key, value = '' }) => [key, value]));
  const { name } = root.element;
  const byHive = name === 'hive_schema';
  const bySpark2 = name === 'spark_schema' && !metadata.has('org.apache.spark.version') && !metadata.has(PROLEPTIC_KEY);
  const int64 = bySpark2 || sparkWasJulian(metadata, 'org.apache.spark.legacyDateTime');
  const calendars: Calendars = {
    date: int64 || (metadata.get(PROLEPTIC_KEY) ?? String(!byHive)) === 'false',
    int64,
    int96: byHive || int64 || metadata.has(JULIAN_INT96_KEY),
  };

  const origin = JSON.parse(NAME_KEYS.map((key) => metadata.get(key)).find(Boolean) ?? '{}');
  const columnNames = new Map((origin.fields as FileField[] | undefined)?.map((each) => [each.name, each.columnName]));
  const fields = root.children.map(({ element, children }): FileField => {
    const isFlat = children.length === 0 && element.repetition_type !== 'REPEATED';
    const stored = isFlat ? storedTypeOf(element, calendars) : undefined;
    return { name: element.name, columnName: columnNames.get(element.name), stored };
  });
  markInstants(fields, metadata);
  return { name, fields, zone: metadata.get(ZONE_KEY) };
}

/** The width of an unsigned integer, whose bits the file holds as if they were signed. */
export function unsignedBits({ converted_type, logical_type }: SchemaElement): number | undefined {
  if (logical_type?.type === 'INTEGER') return logical_type.isSigned ? undefined : logical_type.bitWidth;
  return converted_type?.startsWith('UINT_') ? Number(converted_type.slice('UINT_'.length)) : undefined;
}

function storedTypeOf(element: SchemaElement, julian: Calendars): StoredType | undefined {
  const { logical_type: logical, converted_type: converted } = element;
  const [convertedKind, convertedUnit] = converted?.split('_') ?? [];
  const unit = (logical && 'unit' in logical ? logical.unit : convertedUnit)?.toLowerCase() as TimeUnit;
  switch (logical?.type ?? convertedKind) {
    case 'STRING':
    case 'UTF8':
    case 'ENUM':
    case 'JSON':
    case 'NULL':
      return { type: 'string' };
    case 'DECIMAL': {
      const { precision, scale = 0 } = logical?.type === 'DECIMAL' ? logical : element;
      return { type: 'decimal', precision: precision as number, scale };
    }
    case 'DATE':
      return { type: 'date', julian: julian.date };
    case 'TIME':
      return { type: 'time', unit };
    case 'TIMESTAMP':
      return {
        type: 'timestamp',
        unit,
        instant: logical?.type !== 'TIMESTAMP' || logical.isAdjustedToUTC,
        julian: julian.int64,
      };
    case 'INTEGER':
    case 'INT':
    case 'UINT': {
      const signedBits = logical?.type === 'INTEGER' ? logical.bitWidth : Number(convertedUnit);
      const bits = unsignedBits(element) ? signedBits * 2 : signedBits;
      return bits > 64
        ? { type: 'decimal', precision: 20, scale: 0 }
        : { type: 'integer', bits: bits as 8 | 16 | 32 | 64 };
    }
    case 'UUID':
    case 'BSON':
    case undefined:
      return plainTypeOf(element, julian);
    default:
      return undefined;
  }
}

function plainTypeOf({ type }: SchemaElement, julian: Calendars): StoredType {
  switch (type) {
    case 'BOOLEAN':
      return { type: 'boolean' };
    case 'INT32':
      return { type: 'integer', bits: 32 };
    case 'INT64':
      return { type: 'integer', bits: 64 };
    case 'INT96':
      return { type: 'timestamp', unit: 'int96', instant: true, julian: julian.int96 };
    case 'FLOAT':
      return { type: 'float' };
    case 'DOUBLE':
      return { type: 'double' };
    default:
      return { type: 'binary' };
  }
}
