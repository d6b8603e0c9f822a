import type { ColumnKind } from '../../job/columns';
import type { Description } from '../database';
import type { PostgresSession } from './session';

const KINDS: Record<string, ColumnKind> = {
  bool: 'boolean',
  int2: 'integer',
  int4: 'integer',
  int8: 'integer',
  numeric: 'decimal',
  float4: 'float',
  float8: 'double',
  date: 'date',
  time: 'time',
  timestamp: 'datetime',
  timestamptz: 'timestamp',
  bytea: 'binary',
};

export async function describeColumns(session: PostgresSession, sql: string): Promise<Description> {
  const { fields, parameterCount } = await session.describe(sql);
  if (fields.length === 0) return { fields: [], parameterCount };
  const values = fields.map(
    (f, i) => `(${i}, ${f.dataTypeID}::oid, ${f.dataTypeModifier}, ${f.tableID}::oid, ${f.columnID})`,
  );
  const rows = await session.query(
    `SELECT typname, format_type(type, modifier) AS type, nspname, relname, attname
     FROM (VALUES ${values}) f (place, type, modifier, relation, number) JOIN pg_type t ON t.oid = type
       LEFT JOIN pg_attribute ON attrelid = relation AND attnum = number
       LEFT JOIN pg_class c ON c.oid = attrelid LEFT JOIN pg_namespace n ON n.oid = relnamespace
     ORDER BY place`,
  );
  return {
    fields: rows.map(({ typname, type, nspname, relname, attname }, i) => ({
      column: {
        name: fields[i]?.name as string,
        kind: KINDS[typname as string] ?? 'text',
        sourceType: type as string,
        nullable: true,
        unsigned: false,
      },
      origin: attname ? { schema: nspname as string, table: relname as string, column: attname } : undefined,
    })),
    parameterCount,
  };
}
