// PostgreSQL's types as columns of the row model.
import type { FieldDef } from 'pg';
import { type Column, type ColumnKind, DATED_KINDS, type Padding } from '../../job/columns';
import type { Description, Row } from '../database';
import type { PostgresSession } from './session';

/** A type as `pg_type` names it. A domain is given as its base type. */
export interface PostgresType {
  /** Such as `int4`. Empty for a type outside pg_catalog, which may have any name. */
  name: string;
  /** Its length, precision or scale, packed as in `atttypmod`. Negative for none. */
  modifier: number;
  /** Such as `numeric(12,2)`. */
  declared: string;
  /** Of `money`: the digits after the point, which the server's locale decides. */
  moneyScale?: number;
}

/** A column of a statement's result. */
export interface PostgresField {
  column: Column;
  type: PostgresType;
  origin: Description['fields'][number]['origin'];
  isInPrimaryKey: boolean;
  /** Whether `::text` calls a function of its own, and so may differ from how the server prints the value. */
  hasTextCast: boolean;
}

/** Every other type is text, as the server prints it. */
const KINDS = new Map<string, ColumnKind>([
  ['bool', 'boolean'],
  ['int2', 'integer'],
  ['int4', 'integer'],
  ['int8', 'integer'],
  ['oid', 'integer'],
  ['numeric', 'decimal'],
  ['money', 'decimal'],
  ['float4', 'float'],
  ['float8', 'double'],
  ['date', 'date'],
  ['time', 'time'],
  ['timestamp', 'datetime'],
  ['timestamptz', 'timestamp'],
  ['bytea', 'binary'],
]);
const INTEGER_BITS: Record<string, number> = { int2: 16, int4: 32, int8: 64, oid: 32 };
const PADDING_BY_TYPE: Record<string, Padding> = { bpchar: 'spaces', numeric: 'zeros' };
/** The kinds that have infinities here. */
const UNBOUNDED: ColumnKind[] = ['decimal', 'float', 'double', ...DATED_KINDS];
const MONEY_DIGITS = 19;
/** An outer join or a subtotal puts NULL into a column that its table declares NOT NULL. */
const MAKES_NULLS = /\b(?:(?:LEFT|RIGHT|FULL) (?:OUTER|JOIN)|ROLLUP|CUBE|GROUPING SETS)\b/;

export function toPostgresColumn(name: string, type: PostgresType, nullable: boolean): Column {
  const kind = type.name === 'bit' && type.modifier === 1 ? 'boolean' : (KINDS.get(type.name) ?? 'text');
  const padding = PADDING_BY_TYPE[type.name];
  const column = {
    name,
    kind,
    sourceType: type.declared,
    nullable,
    unsigned: type.name === 'oid',
    ...(padding && { padding }),
  };
  return { ...column, ...sizeOf(kind, type), ...(UNBOUNDED.includes(kind) && { takesPrinted: true }) };
}

function sizeOf(kind: ColumnKind, { name, modifier, moneyScale = 2 }: PostgresType): Partial<Column> {
  if (kind === 'boolean') return { bits: 1 };
  if (kind === 'integer') return { bits: INTEGER_BITS[name] };
  if (kind === 'time' || kind === 'datetime' || kind === 'timestamp') return { scale: modifier < 0 ? 6 : modifier };
  if (name === 'money') return { precision: MONEY_DIGITS, scale: moneyScale };
  if (kind !== 'decimal' || modifier < 0) return {};
  const precision = (modifier - 4) >> 16;
  // Eleven bits with a sign. numeric(3,-2) holds 99900, and numeric(2,5) holds 0.00099.
  const scale = ((modifier - 4) << 21) >> 21;
  return scale < 0 ? { precision: precision - scale, scale: 0 } : { precision: Math.max(precision, scale), scale };
}

export async function describeColumns(session: PostgresSession, sql: string): Promise<Description> {
  const { fields, parameterCount } = await session.describe(sql);
  const found = await lookUpFields(session, sql, fields);
  // The modifier of `varchar(n)` and `char(n)` is n + 4.
  const lengthOf = ({ name, modifier }: PostgresType): number | undefined =>
    /^(var|bp)char$/.test(name) && modifier > 0 ? modifier - 4 : undefined;
  const described = found.map(({ column, origin, type }) => ({ column, origin, characters: lengthOf(type) }));
  return { fields: described, parameterCount };
}

/** Asks the catalog about the types and table columns that the server gave as numbers when it described `sql`. */
export async function lookUpFields(
  session: PostgresSession,
  sql: string,
  fields: FieldDef[],
): Promise<PostgresField[]> {
  if (fields.length === 0) return [];
  const values = fields.map(
    (f, i) => `(${i}, ${f.dataTypeID >>> 0}::oid, ${f.dataTypeModifier}, ${f.tableID >>> 0}::oid, ${f.columnID})`,
  );
  // NOT NULL does not bind the tables that inherit, a foreign table, or rows that are older than a NOT VALID constraint.
  const rows = await session.query(
    `SELECT CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname END AS typname,
       format_type(type, modifier) AS declared, scale(0::money::numeric) AS money_scale, nspname, relname, attname,
       EXISTS (SELECT FROM pg_cast WHERE castsource = type AND casttarget = 'text'::regtype) AS has_cast,
       EXISTS (SELECT FROM pg_index WHERE indrelid = relation AND indisprimary AND number = ANY (indkey)) AS in_key,
       attnotnull AND (relkind = 'p' OR relkind = 'r' AND NOT relhassubclass) AND NOT EXISTS (
         SELECT FROM pg_constraint WHERE conrelid = relation AND contype = 'n' AND NOT convalidated) AS not_null
     FROM (VALUES ${values}) f (place, type, modifier, relation, number) JOIN pg_type t ON t.oid = type
       LEFT JOIN pg_attribute ON attrelid = relation AND attnum = number
       LEFT JOIN pg_class c ON c.oid = attrelid LEFT JOIN pg_namespace n ON n.oid = relnamespace
     ORDER BY place`,
  );
  const words = session.dialect.tokenise(sql).map(({ word }) => word);
  const makesNulls = MAKES_NULLS.test(words.join(' '));
  return fields.map(({ name, dataTypeModifier: modifier }, place) => {
    const { typname, declared, money_scale, nspname, relname, attname, ...facts } = rows[place] as Row;
    const type = { name: typname ?? '', modifier, declared: declared as string, moneyScale: Number(money_scale) };
    return {
      column: toPostgresColumn(name, type, makesNulls || facts.not_null !== 't'),
      type,
      origin: attname ? { schema: nspname as string, table: relname as string, column: attname } : undefined,
      isInPrimaryKey: facts.in_key === 't',
      hasTextCast: facts.has_cast === 't',
    };
  });
}
