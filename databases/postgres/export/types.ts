// A column's type, down to the types of its elements, since the server rounds and cuts those too.
import type { TargetColumn } from '../../../job/export-steps';
import type { Row } from '../../database';
import { type PostgresType, toPostgresColumn } from '../columns';
import type { PostgresSession } from '../session';

export interface NestedType extends PostgresType {
  /** Absent for a plain value. */
  form?: 'array' | 'range' | 'multirange' | 'record';
  /** Of an array's elements, a range's bounds, or each field of a record. */
  inner: NestedType[];
  /** What stands between values of this type in an array. */
  delimiter: string;
  isEnum: boolean;
  /** An extension's `=`. Off the search path, a plain one would compare `citext` as text. */
  equality?: string;
  /** The decimal point of `money`, which the server's locale decides. */
  moneyPoint: string;
}

export type TypeReference = [oid: string, modifier: string];

/** Gives each domain as its base type. */
export async function readTypes(session: PostgresSession, references: TypeReference[]): Promise<NestedType[]> {
  if (references.length === 0) return [];
  const values = references.map(([oid, modifier], place) => `(${place}, ${oid}::oid, ${modifier})`);
  // Only release 14 and later have the column rngmultitypid.
  const rows = await session.query(
    `SELECT CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname END AS name, modifier, typtype, typdelim,
       format_type(t.oid, modifier) AS declared, scale(0::money::numeric) AS money_scale, 1.5::money AS money_sample,
       typinput = 'array_in'::regproc AS is_array,
       (SELECT format('OPERATOR(%I.=)', nspname) FROM pg_operator JOIN pg_namespace n ON n.oid = oprnamespace
        WHERE oprname = '=' AND oprleft = t.oid AND oprright = t.oid AND n.oid = typnamespace
          AND nspname <> 'pg_catalog') AS equality,
       CASE WHEN typtype = 'd' THEN json_build_array(ARRAY[typbasetype::int8, typtypmod])
         WHEN typinput = 'array_in'::regproc THEN json_build_array(ARRAY[typelem::int8, modifier])
         WHEN typtype = 'c' THEN (SELECT json_agg(ARRAY[atttypid::int8, atttypmod] ORDER BY attnum) FROM pg_attribute
           WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped)
         WHEN typtype IN ('r', 'm') THEN (SELECT json_agg(ARRAY[rngsubtype::int8, -1]) FROM pg_range r
           WHERE t.oid IN (rngtypid, (to_json(r) ->> 'rngmultitypid')::oid))
       END AS parts
     FROM (VALUES ${values}) wanted (place, type, modifier) JOIN pg_type t ON t.oid = type ORDER BY place`,
  );
  const parts = rows.map((row): TypeReference[] => JSON.parse(row.parts ?? '[]'));
  const inner = await readTypes(session, parts.flat());
  return rows.map((row, place) => toType(row, inner.splice(0, parts[place]?.length)));
}

function toType(row: Row, inner: NestedType[]): NestedType {
  if (row.typtype === 'd') return inner[0] as NestedType;
  const forms: Record<string, NestedType['form']> = { c: 'record', r: 'range', m: 'multirange' };
  return {
    name: row.name ?? '',
    modifier: Number(row.modifier),
    declared: row.declared as string,
    moneyScale: Number(row.money_scale),
    moneyPoint: /1(\D)5/.exec(row.money_sample as string)?.[1] ?? '',
    form: row.is_array === 't' ? 'array' : forms[row.typtype as string],
    inner,
    delimiter: row.typdelim as string,
    isEnum: row.typtype === 'e',
    equality: row.equality ?? undefined,
  };
}

/** As an import has it, except that bytes too may come as the server prints them. */
export function toWrittenColumn(name: string, type: NestedType, nullable: boolean): TargetColumn {
  const column = { ...toPostgresColumn(name, type, nullable), equality: type.equality };
  return column.kind === 'binary' ? { ...column, takesPrinted: true } : column;
}
