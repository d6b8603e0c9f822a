import type { Connection, Index, ResultField } from '../../databases/database';
import type { CheckedRows, IncrementalSource, Order } from '../../databases/incremental';
import { allOf, describeSelect, statementFor } from '../../databases/shared/statements';
import type { Scale } from '../../databases/shared/ticks';
import { type Column, columnNamed } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { Probe } from '../../job/import-steps';
import type { Incremental } from '../../job/incremental';
import { tableFilter } from '../source';

export const CHECK_FIELD = 'incremental.column';

/** A job's rows, with all that is needed to ask the database about their check column. */
export interface CheckedSource extends CheckedRows {
  job: CheckedImportJob;
  incremental: Incremental;
  probe: Probe;
  connection: Connection;
  database: IncrementalSource;
  /** The check column's, as the database spells it. */
  name: string;
  scale: Scale;
  /** A query has none. */
  indexes: Index[];
  /** The job's statement with other result columns and one more condition, in parts around the split's. */
  statement(list: string, condition: string): string[];
}

export async function openCheckedSource(
  connection: Connection,
  job: CheckedImportJob,
  probe: Probe,
): Promise<CheckedSource> {
  const { source } = job;
  const incremental = job.incremental as Incremental;
  const { mode, column: typed = '' } = incremental;
  const isTable = source.table !== undefined;
  const rows = isTable ? tableRows(connection, source) : queryRows(probe);
  const [own = typed] = isTable
    ? ((await connection.catalog.nameColumns?.(source.table as string, [typed])) ?? [])
    : [resultColumn(typed, probe.columns)];
  const column = connection.dialect.quoteName(own);
  const fields = await describeSelect(connection, `SELECT ${column} FROM ${rows.from}`, CHECK_FIELD);
  const field = fields[0] as ResultField;
  const { name, sourceType } = field.column;
  if (columnNamed(probe.columns, name)?.maskKeyId) {
    const message = `${name} cannot be both \`${CHECK_FIELD}\` and in \`source.mask\`, since the cursor shows its values.`;
    throw new DecantError('InvalidJob', message, CHECK_FIELD);
  }
  const database = await connection.openIncrement({ ...rows, column, field });
  if (!database) {
    const message = `\`${CHECK_FIELD}\` must be a number, a date or a timestamp, and ${name} is ${sourceType}.`;
    throw new DecantError('InvalidJob', message, CHECK_FIELD);
  }
  if (mode === 'lastmodified' && !database.scale.isTime) {
    const message = `\`incremental.mode: lastmodified\` needs a date or a timestamp, and ${name} is a number. Use \`incremental.mode: append\`.`;
    throw new DecantError('InvalidJob', message, CHECK_FIELD);
  }
  const indexes = isTable && field.origin ? await connection.catalog.readIndexes(field.origin) : [];
  const { scale } = database;
  return { ...rows, job, incremental, probe, connection, database, field, name, column, scale, indexes };
}

/** The check value of the first row in this order that meets the conditions. */
export function findValue(
  { database, filter }: CheckedSource,
  order: Order,
  conditions: (string | undefined)[],
  skip = 0,
): Promise<bigint | undefined> {
  return database.findValue(order, allOf(filter, ...conditions), skip);
}

type Rows = Pick<CheckedSource, 'from' | 'filter' | 'statement'>;

function tableRows({ dialect }: Connection, source: CheckedImportJob['source']): Rows {
  const from = dialect.quoteTable(source.table as string);
  const filter = tableFilter(dialect, source);
  return {
    from,
    filter,
    statement: (list, condition) => [`SELECT ${list} FROM ${from} WHERE ${allOf(filter, condition)} AND `, ''],
  };
}

/** The condition goes around the query, where it holds whatever the query does. The server merges a plain one. */
function queryRows({ statement }: Probe): Rows {
  const wrap = (before: string, after: string): string[] =>
    statement.map(
      (part, i) =>
        `${i === 0 ? `${before}(` : ''}${part}${i === statement.length - 1 ? `\n) decant_source${after}` : ''}`,
    );
  return {
    from: statementFor(wrap('', '')),
    statement: (list, condition) => wrap(`SELECT ${list} FROM `, ` WHERE ${condition}`),
  };
}

/** `t.id` and `"ID"` are both `id`. */
export function bareName(typed: string): string {
  return (
    typed
      .replace(/[`"[\]]/g, '')
      .split('.')
      .at(-1) as string
  ).toLowerCase();
}

function resultColumn(typed: string, columns: Column[]): string {
  const column = columns.find(({ name }) => [typed.toLowerCase(), bareName(typed)].includes(name.toLowerCase()));
  if (column) return column.name;
  const message = `\`source.query\` does not give the column ${typed}. Select it, or check \`${CHECK_FIELD}\`.`;
  throw new DecantError('NotFound', message, CHECK_FIELD);
}
