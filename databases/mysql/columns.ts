import type { FieldPacket } from 'mysql2';
import type { Column, ColumnKind } from '../../job/columns';
import { FieldFlag, FieldType, isBinary, requireKnownType } from './wire/protocol';

const TYPES: Record<number, [ColumnKind, string]> = {
  [FieldType.tiny]: ['integer', 'tinyint'],
  [FieldType.short]: ['integer', 'smallint'],
  [FieldType.int24]: ['integer', 'mediumint'],
  [FieldType.long]: ['integer', 'int'],
  [FieldType.longLong]: ['integer', 'bigint'],
  [FieldType.oldDecimal]: ['decimal', 'decimal'],
  [FieldType.decimal]: ['decimal', 'decimal'],
  [FieldType.float]: ['float', 'float'],
  [FieldType.double]: ['double', 'double'],
  [FieldType.bit]: ['bits', 'bit'],
  [FieldType.year]: ['year', 'year'],
  [FieldType.date]: ['date', 'date'],
  [FieldType.newDate]: ['date', 'date'],
  [FieldType.time]: ['time', 'time'],
  [FieldType.dateTime]: ['datetime', 'datetime'],
  [FieldType.timestamp]: ['timestamp', 'timestamp'],
  [FieldType.json]: ['text', 'json'],
  [FieldType.geometry]: ['binary', 'geometry'],
  [FieldType.vector]: ['binary', 'vector'],
  [FieldType.null]: ['text', 'null'],
};

const INTEGER_BITS: Record<string, number> = { tinyint: 8, smallint: 16, mediumint: 24, int: 32, bigint: 64 };
const SCALED: ColumnKind[] = ['float', 'double', 'time', 'datetime', 'timestamp'];
/** A `decimals` from here up means that the number of digits is not fixed. */
const NOT_FIXED = 31;

export function hasFlag(field: FieldPacket, flag: number): boolean {
  return (Number(field.flags) & flag) !== 0;
}

/** The server marks a key's column even through a view. On the optional side of an outer join, it can be NULL. */
export function isInPrimaryKey(field: FieldPacket): boolean {
  return hasFlag(field, FieldFlag.primaryKey) && hasFlag(field, FieldFlag.notNull);
}

/** Both servers name a view as the table of what it computes. MySQL then names no database, and MariaDB adds a flag. */
export function isStoredBit(field: FieldPacket): boolean {
  return Boolean(field.schema && field.orgTable) && !hasFlag(field, FieldFlag.binary);
}

export function toColumn(field: FieldPacket, tinyIntAsBoolean = true): Column {
  requireKnownType(field.columnType as number, field.name);
  const [kind, sourceType] = TYPES[field.columnType as number] ?? stringType(field);
  const isFlag = field.columnLength === 1 && (kind === 'bits' || (sourceType === 'tinyint' && tinyIntAsBoolean));
  return {
    name: field.name,
    kind: isFlag ? 'boolean' : kind,
    sourceType: isFlag || kind === 'bits' ? `${sourceType}(${field.columnLength})` : sourceType,
    nullable: !hasFlag(field, FieldFlag.notNull),
    unsigned: kind === 'bits' || (kind === 'integer' && hasFlag(field, FieldFlag.unsigned)),
    ...(SCALED.includes(kind) && field.decimals < NOT_FIXED && { scale: field.decimals }),
    ...(kind === 'decimal' && { scale: field.decimals, precision: precisionOf(field) }),
    ...((kind === 'integer' || kind === 'bits') && { bits: INTEGER_BITS[sourceType] ?? field.columnLength }),
  };
}

/** The server's length counts the sign and the point. */
function precisionOf(field: FieldPacket): number {
  return (field.columnLength as number) - (hasFlag(field, FieldFlag.unsigned) ? 0 : 1) - Math.sign(field.decimals);
}

function stringType(field: FieldPacket): [ColumnKind, string] {
  const type = field.columnType as number;
  const isLarge = type >= FieldType.tinyBlob && type <= FieldType.blob;
  if (isBinary(type, field.characterSet as number)) {
    return ['binary', isLarge ? 'blob' : type === FieldType.string ? 'binary' : 'varbinary'];
  }
  if (hasFlag(field, FieldFlag.enum)) return ['text', 'enum'];
  if (hasFlag(field, FieldFlag.set)) return ['text', 'set'];
  const plainName = isLarge ? 'text' : type === FieldType.string ? 'char' : 'varchar';
  return ['text', field.extendedTypeName ?? field.extendedFormat ?? plainName];
}
