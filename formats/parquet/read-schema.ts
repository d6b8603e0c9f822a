import type { FileMetaData, SchemaElement, SchemaTree } from 'hyparquet/src/types.js';
import type { TimeUnit } from '../../job/layout';
import { type OriginSchema, readNotes } from '../typed/file-notes';
import { describeFields, type ReadField, SPARK_VERSION_KEY, sparkWasJulian, type TypedFile } from '../typed/typed-file';
import type { ScalarType, Timestamp } from '../typed/value-type';
import { ARROW_KEY, type ArrowType, readArrowTypes } from './arrow-schema';
import type { FieldPlan } from './field-reader';
import { FieldPlanner } from './plan-field';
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
    const plan = new FieldPlanner(node, leaves, (element) => withArrowType(typeOf(element, conventions), arrow));
    leaves += plan.leaves.length;
    return plan;
  });
  const found = root.children.map(
    ({ element }, at): ReadField => ({
      name: element.name,
      columnName: columnNames.get(element.name),
      type: plans[at]?.type,
    }),
  );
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
      return plainTypeOf(element, conventions);
    default:
      return undefined;
  }
}

function plainTypeOf({ type }: SchemaElement, { int96 }: Conventions): ScalarType {
  switch (type) {
    case 'BOOLEAN':
      return { type: 'boolean' };
    case 'INT32':
      return { type: 'integer', bits: 32 };
    case 'INT64':
      return { type: 'integer', bits: 64 };
    case 'INT96':
      return int96;
    case 'FLOAT':
      return { type: 'float' };
    case 'DOUBLE':
      return { type: 'double' };
    default:
      return { type: 'binary' };
  }
}
