// An export that calls a function or a procedure for each row.
import { DecantError } from '../../../job/errors';
import type { Row } from '../../database';
import type { StagedRows } from '../../shared/staged-rows';
import { POSITION } from '../../shared/work-tables';
import { hasState, PostgresError } from '../errors';
import type { PostgresSession } from '../session';
import { quoteName, quoteText } from '../sql';
import type { TypedColumn } from './relation';
import { type NestedType, readTypes, type TypeReference, toWrittenColumn } from './types';

const FIELD = 'destination.procedure';
const ENDED_TRANSACTION = '2D000';

export interface Routine {
  schema: string;
  name: string;
  isProcedure: boolean;
  parameters: Parameter[];
  /** The parameters that take a value. */
  columns: TypedColumn[];
}

interface Parameter {
  name: string;
  /** As in `pg_proc.proargmodes`: `i` for IN, `o` for OUT, `b` for both, `v` for VARIADIC, `t` for a result's column. */
  mode: string;
  oid: string;
  definition: string;
}

/** `fields` is `destination.columns`, which chooses among those that share the name. */
export async function readRoutine(session: PostgresSession, name: string, fields?: string[]): Promise<Routine> {
  const { schema } = session.options;
  const rows = await session.query(
    `SELECT nspname, proname, prokind, proisstrict, pronargs,
       (SELECT json_agg(json_build_object('name', coalesce(nullif(proargnames[place], ''), '$' || place), 'oid', type,
          'mode', coalesce(proargmodes[place], 'i'), 'definition', format_type(type, -1)) ORDER BY place)
        FROM unnest(coalesce(proallargtypes, proargtypes::oid[])) WITH ORDINALITY a (type, place)) AS parameters
     FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
     WHERE proname::text IN (${quoteText(name)}, ${quoteText(name.toLowerCase())}) AND prokind IN ('f', 'p')
       AND pronargs > 0 AND ${schema === undefined ? 'pg_function_is_visible(p.oid)' : `nspname = ${quoteText(schema)}`}`,
  );
  const named = narrow(rows, (row) => row.proname === name);
  const [row, rival] = narrow(named, ({ pronargs }) => Number(pronargs) === fields?.length);
  if (!row) {
    const message = `This account sees no function or procedure ${name} that takes parameters. Check \`${FIELD}\`.`;
    throw new DecantError('NotFound', message, FIELD);
  }
  if (rival) {
    const message = `Several functions or procedures are named ${name}. List the parameters of one in \`destination.columns\`, or if they have as many, call one that has a name of its own.`;
    throw new DecantError('Refused', message, FIELD);
  }
  const parameters: Parameter[] = JSON.parse(row.parameters as string);
  const inputs = parameters.filter(({ mode }) => 'ibv'.includes(mode));
  const types = await readTypes(
    session,
    inputs.map(({ oid }): TypeReference => [oid, '-1']),
  );
  const columns = inputs.map(({ name, definition }, place) => {
    const type = types[place] as NestedType;
    // The server skips a call of a STRICT function that has a NULL.
    return { column: toWrittenColumn(name, type, row.proisstrict !== 't'), type, definition, required: true };
  });
  const isProcedure = row.prokind === 'p';
  return { schema: row.nspname as string, name: row.proname as string, isProcedure, parameters, columns };
}

function narrow(rows: Row[], test: (row: Row) => boolean): Row[] {
  return rows.some(test) ? rows.filter(test) : rows;
}

/** One statement makes all the calls, so the values never leave the server. */
export async function callForEach(session: PostgresSession, routine: Routine, staged: StagedRows): Promise<void> {
  const outputs = routine.isProcedure ? routine.parameters.filter(({ mode }) => mode === 'o') : [];
  const values = routine.parameters.flatMap((parameter) => {
    const { name, mode } = parameter;
    if (outputs.includes(parameter)) return `_decant_out${outputs.indexOf(parameter)}`;
    return 'ibv'.includes(mode) ? `${mode === 'v' ? 'VARIADIC ' : ''}_decant_row.${quoteName(name)}` : [];
  });
  const block = `
    DECLARE _decant_row record; _decant_at bigint;
      ${outputs.map(({ definition }, place) => `_decant_out${place} ${definition};`).join(' ')}
    BEGIN
      FOR _decant_row IN SELECT * FROM ${staged.table} s WHERE ${staged.condition} ORDER BY s.${POSITION} LOOP
        _decant_at := _decant_row.${POSITION};
        ${routine.isProcedure ? 'CALL' : 'PERFORM'} ${quoteName(routine.schema)}.${quoteName(routine.name)}(${values});
      END LOOP;
    EXCEPTION WHEN OTHERS OR assert_failure THEN
      RAISE USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM, DETAIL = concat(_decant_at);
    END`;
  try {
    await session.write(`DO ${quoteText(block)}`);
  } catch (error) {
    if (hasState(error, ENDED_TRANSACTION)) {
      const message = `${routine.name} commits or rolls back by itself, so the export could not be all or nothing. Take its COMMIT or ROLLBACK out.`;
      throw new DecantError('Refused', message, FIELD);
    }
    if (!(error instanceof PostgresError && error.code === 'BadSql' && error.fields.detail)) throw error;
    throw await staged.blamePosition(error.fields.detail, error.fields.message);
  }
}
