import type { FileMetaData, ParquetType, SchemaElement, SchemaTree } from 'hyparquet/src/types.js';
import type { TimeUnit } from '../../job/layout';
import {
  describeFields,
  type OriginSchema,
  readNotes,
  SPARK_VERSION_KEY,
  sparkWasJulian,
  type TypedFile,
} from '../typed/typed-file';
import type { ScalarType, Timestamp } from '../typed/value-type';
import { FieldPlan } from './field-reader';
import { COLUMN_NAMES_KEY, PROLEPTIC_KEY, unsignedBits } from './schema';

/** Sqoop's files carry the Avro schema that they were made from. */
const NAME_KEYS = [COLUMN_NAMES_KEY, 'parquet.avro.schema', 'avro.schema'];

/** What the format leaves to each writer: which types count old days in the Julian calendar, and what an INT96 is. */
interface Conventions {
  bySpark: boolean;
  julianDates: boolean;
  julianInstants: boolean;
  int96: Timestamp;
}

/** With one plan for each field, in order. */
export function readParquetSchema(
  root: SchemaTree,
  { key_value_metadata = [], created_by: writer = '' }: FileMetaData,
): Pick<TypedFile, 'schema' | 'types' | 'bySpark'> & { plans: FieldPlan[] } {
  const metadata = new Map(key_value_metadata.map(({ key, value = '' }) => [key, value]));
  const { name } = root.element;
  const conventions = conventionsOf(name, writer, metadata);
  const origin: OriginSchema = JSON.parse(NAME_KEYS.map((key) => metadata.get(key)).find(Boolean) ?? '{}');
  const columnNames = new Map(origin.fields?.map((each) => [each.name, each.columnName]));
  const arrowTypes = metadata.get(ARROW_KEY) ? readArrowTypes(metadata.get(ARROW_KEY) as string) : undefined;

  let leaves = 0;
  const plans = root.children.map((node) => {
    const arrow = arrowTypes?.get(node.element.name);
    const plan = new FieldPlan(node, leaves, (element) => withArrowType(typeOf(element, conventions), arrow));
    leaves += plan.leaves.length;
    return plan;
  });
  const found = root.children.map(({ element: { name } }, at) => ({
    name,
    columnName: columnNames.get(name),
    type: plans[at]?.type,
  }));
  const { fields, types } = describeFields(found, metadata);
  const noted = readNotes(origin, metadata, writer.startsWith('decant '));
  return { schema: { name, fields, ...noted }, types, bySpark: conventions.bySpark, plans };
}

function conventionsOf(rootName: string, writer: string, metadata: Map<string, string>): Conventions {
  const byHive = rootName === 'hive_schema';
  // Decant copies the root's name from the files that it appends to, but unlike Spark always states its calendar.
  const bySpark = metadata.has(SPARK_VERSION_KEY) || (rootName === 'spark_schema' && !metadata.has(PROLEPTIC_KEY));
  const byOldSpark = bySpark && !metadata.has(SPARK_VERSION_KEY);
  const julianInstants = byOldSpark || sparkWasJulian(metadata, 'DateTime');
  return {
    bySpark,
    julianDates: julianInstants || (metadata.get(PROLEPTIC_KEY) ?? String(!byHive)) === 'false',
    julianInstants,
    int96: {
      type: 'timestamp',
      unit: 'int96',
      // Impala stores the wall clock as it is, Hive moves it to UTC, and Spark has true instants.
      instant: !writer.startsWith('impala'),
      fromClock: !bySpark,
      // Decant's files say so where they are Julian.
      julian: (byHive && !writer.startsWith('decant')) || byOldSpark || sparkWasJulian(metadata, 'INT96'),
    },
  };
}

function withArrowType(type: ScalarType | undefined, arrow: ArrowType | undefined): ScalarType | undefined {
  if (arrow?.type === 'duration' && type?.type === 'integer' && type.bits === 64) return arrow;
  if (arrow?.type !== 'timestamp' || type?.type !== 'timestamp' || type.unit !== 'int96') return type;
  return { ...type, instant: arrow.hasZone, fromClock: false };
}

function typeOf(element: SchemaElement, conventions: Conventions): ScalarType | undefined {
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
      return { type: 'date', julian: conventions.julianDates };
    case 'TIME':
      return { type: 'time', unit };
    case 'TIMESTAMP': {
      const instant = logical?.type !== 'TIMESTAMP' || logical.isAdjustedToUTC;
      return { type: 'timestamp', unit, instant, julian: instant && conventions.julianInstants };
    }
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
      return { type: 'uuid' };
    case 'FLOAT16':
      return { type: 'float16' };
    case 'INTERVAL':
      return { type: 'interval' };
    case 'BSON':
    case undefined:
      if (element.type === 'INT96') return conventions.int96;
      return PLAIN_TYPES[element.type as ParquetType] ?? { type: 'binary' };
    default:
      return undefined;
  }
}

/** Of a column with no annotation. Any other is binary. */
const PLAIN_TYPES: Partial<Record<ParquetType, ScalarType>> = {
  BOOLEAN: { type: 'boolean' },
  INT32: { type: 'integer', bits: 32 },
  INT64: { type: 'integer', bits: 64 },
  FLOAT: { type: 'float' },
  DOUBLE: { type: 'double' },
};

// Arrow's writers (PyArrow, pandas, Polars) store their own schema as a FlatBuffers message. It alone says that an
// INT64 is a duration, and whether an INT96 has a zone. The numbers below are from Arrow's Message.fbs and Schema.fbs.

const ARROW_KEY = 'ARROW:schema';

const SLOT = { messageHeader: 2, schemaFields: 1, name: 0, typeTag: 2, type: 3, unit: 0, timezone: 1 };
const TAG = { timestamp: 10, duration: 18 };
const UNITS = ['seconds', 'millis', 'micros', 'nanos'] as const;
const CONTINUATION = -1;

type ArrowType = (ScalarType & { type: 'duration' }) | { type: 'timestamp'; hasZone: boolean };

/** The top-level durations and timestamps, by name. */
function readArrowTypes(base64: string): Map<string, ArrowType> {
  const bytes = Buffer.from(base64, 'base64');
  const follow = (at: number): number => at + bytes.readUInt32LE(at);
  /** Where a table holds a field, or 0 if the field has its default. */
  const find = (table: number, slot: number): number => {
    const offsets = table - bytes.readInt32LE(table);
    const offset = 4 + slot * 2 < bytes.readUInt16LE(offsets) ? bytes.readUInt16LE(offsets + 4 + slot * 2) : 0;
    return offset && table + offset;
  };
  const text = (table: number, slot: number): string => {
    const at = find(table, slot) && follow(find(table, slot));
    return at ? bytes.toString('utf8', at + 4, at + 4 + bytes.readUInt32LE(at)) : '';
  };

  const message = follow(bytes.readInt32LE(0) === CONTINUATION ? 8 : 4);
  const fields = follow(find(follow(find(message, SLOT.messageHeader)), SLOT.schemaFields));
  const types = new Map<string, ArrowType>();
  for (let index = 0; index < bytes.readUInt32LE(fields); index++) {
    const field = follow(fields + 4 + index * 4);
    const tag = bytes[find(field, SLOT.typeTag)];
    if (tag !== TAG.duration && tag !== TAG.timestamp) continue;
    const [name, type] = [text(field, SLOT.name), follow(find(field, SLOT.type))];
    if (tag === TAG.timestamp) types.set(name, { type: 'timestamp', hasZone: text(type, SLOT.timezone) !== '' });
    else {
      const unit = find(type, SLOT.unit) ? UNITS[bytes.readUInt16LE(find(type, SLOT.unit))] : 'millis';
      if (unit) types.set(name, { type: 'duration', unit });
    }
  }
  return types;
}
