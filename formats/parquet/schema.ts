import type { KeyValue, ParquetType, SchemaElement } from 'hyparquet/src/types.js';
import type { Layout, StoredField, StoredType } from '../../job/layout';
import { decimalBytes } from '../typed/decimals';
import { notesOf } from '../typed/typed-file';

export const PARQUET_MAGIC = Buffer.from('PAR1');

/** Without this key, Hive reads old dates as Julian. */
export const PROLEPTIC_KEY = 'writer.date.proleptic';
/** Spark's key, present where INT96 days are Julian. */
const JULIAN_INT96_KEY = 'org.apache.spark.legacyINT96';

/** Maps the names of fields to those of their columns, where the two differ. */
export const COLUMN_NAMES_KEY = 'decant.column.names';

const UNITS = { millis: 'MILLIS', micros: 'MICROS', nanos: 'NANOS' } as const;

/** A column is optional unless a table requires it, since a zero date becomes NULL even where the source allows none. */
export function toSchemaElement({ name, stored, id, required }: StoredField): SchemaElement {
  return { name, field_id: id, repetition_type: required ? 'REQUIRED' : 'OPTIONAL', ...typeOf(stored) };
}

export function toKeyValues(layout: Layout): KeyValue[] {
  const { fields } = layout;
  const types = fields.map(({ stored }) => stored);
  const int96 = types.filter((each) => each.type === 'timestamp').find(({ unit }) => unit === 'int96');
  const renamed = fields.flatMap(({ name, columnName }) => (columnName ? [{ name, columnName }] : []));
  return Object.entries({
    ...(renamed.length > 0 && { [COLUMN_NAMES_KEY]: JSON.stringify({ fields: renamed }) }),
    [PROLEPTIC_KEY]: String(!types.some((each) => each.type === 'date' && each.julian)),
    ...notesOf(int96 && !int96.instant ? { ...layout, zone: 'UTC' } : layout),
    ...(int96?.julian && { [JULIAN_INT96_KEY]: '' }),
  }).map(([key, value]) => ({ key, value }));
}

/** The width of an unsigned integer, whose bits the file holds as if they were signed. */
export function unsignedBits({ converted_type, logical_type }: SchemaElement): number | undefined {
  if (logical_type?.type === 'INTEGER') return logical_type.isSigned ? undefined : logical_type.bitWidth;
  return converted_type?.startsWith('UINT_') ? Number(converted_type.slice('UINT_'.length)) : undefined;
}

/** With both the old annotation and the new, so that readers of any age know the type. */
function typeOf(stored: StoredType): Omit<SchemaElement, 'name'> {
  switch (stored.type) {
    case 'boolean':
      return { type: 'BOOLEAN' };
    case 'float':
      return { type: 'FLOAT' };
    case 'double':
      return { type: 'DOUBLE' };
    case 'binary':
      if (stored.length === undefined) return { type: 'BYTE_ARRAY' };
      return {
        type: 'FIXED_LEN_BYTE_ARRAY',
        type_length: stored.length,
        logical_type: stored.isUuid ? { type: 'UUID' } : undefined,
      };
    case 'string':
      return { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } };
    case 'date':
      return { type: 'INT32', converted_type: 'DATE', logical_type: { type: 'DATE' } };
    case 'integer':
      if (stored.bits === 8 || stored.bits === 16) return { type: 'INT32', converted_type: `INT_${stored.bits}` };
      return { type: `INT${stored.bits}` };
    case 'decimal': {
      const { precision, scale } = stored;
      return {
        ...(stored.asInteger && precision <= 18
          ? { type: precision <= 9 ? 'INT32' : 'INT64' }
          : { type: 'FIXED_LEN_BYTE_ARRAY', type_length: decimalBytes(precision) }),
        converted_type: 'DECIMAL',
        precision,
        scale,
        logical_type: { type: 'DECIMAL', precision, scale },
      };
    }
    case 'time':
    case 'timestamp': {
      if (stored.unit === 'int96') return { type: 'INT96' };
      const type = stored.type === 'time' ? 'TIME' : 'TIMESTAMP';
      const unit = UNITS[stored.unit];
      return {
        type: type === 'TIME' && unit === 'MILLIS' ? 'INT32' : 'INT64',
        converted_type: unit === 'NANOS' ? undefined : `${type}_${unit}`,
        logical_type: { type, unit, isAdjustedToUTC: stored.type === 'timestamp' && stored.instant === true },
      };
    }
  }
}

const WIDTHS: Partial<Record<ParquetType, number>> = { INT32: 4, FLOAT: 4, INT64: 8, DOUBLE: 8, INT96: 12 };

/** The bytes of a value in the plain encoding, or 0 if that is no one whole number. */
export function plainWidth({ type, type_length }: SchemaElement): number {
  return WIDTHS[type as ParquetType] ?? type_length ?? 0;
}
