import type { FieldPacket } from 'mysql2';
import type { Index } from '../../databases/database';
import { toColumn } from '../../databases/mysql/columns';
import { type Scale, scaleOf } from '../../databases/mysql/incremental/scale';
import { describe, tableFilter, tableOf } from '../../databases/mysql/probe';
import type { Session } from '../../databases/mysql/session';
import { quoteName } from '../../databases/mysql/sql';
import { readIndexes } from '../../databases/mysql/table-facts';
import { allOf, statementFor } from '../../databases/statements';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { Probe } from '../../job/import-steps';

const FIELD = 'incremental.column';

/** A table or a query, seen alike: rows that have a check column. */
export interface CheckedRows {
  from: string;
  filter?: string;
  field: FieldPacket;
  /** The check column's name, quoted. */
  column: string;
  scale: Scale;
  /** Of the table that holds the check column. */
  indexes: Index[];
  /** The job's statement with other result columns and one more condition, in parts around the split's. */
  statement(list: string, condition: string): string[];
}

export async function findCheckedRows(session: Session, job: CheckedImportJob, probe: Probe): Promise<CheckedRows> {
  const rows = job.source.table === undefined ? queryRows(probe) : tableRows(session, job.source.table, job);
  const typed = job.incremental?.column as string;
  const name = job.source.table === undefined ? resultColumn(typed, probe) : typed;
  const [field] = (await describe(session, `SELECT ${quoteName(name)} FROM ${rows.from}`, FIELD)) as [FieldPacket];
  const table = job.source.table === undefined ? undefined : tableOf(field);
  return {
    ...rows,
    field,
    column: quoteName(name),
    scale: scaleOf(toColumn(field, false)),
    indexes: table ? await readIndexes(session, table) : [],
  };
}

type Rows = Pick<CheckedRows, 'from' | 'filter' | 'statement'>;

function tableRows(session: Session, table: string, { source }: CheckedImportJob): Rows {
  const from = quoteName(table);
  const filter = tableFilter(session, source);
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
        `${i === 0 ? `${before}(` : ''}${part}${i === statement.length - 1 ? `\n) AS decant_source${after}` : ''}`,
    );
  return {
    from: statementFor(wrap('', '')),
    statement: (list, condition) => wrap(`SELECT ${list} FROM `, ` WHERE ${condition}`),
  };
}

function resultColumn(typed: string, { columns }: Probe): string {
  const spellings = [typed, typed.replaceAll('`', '').split('.').at(-1) as string].map((name) => name.toLowerCase());
  const column = columns.find(({ name }) => spellings.includes(name.toLowerCase()));
  if (column) return column.name;
  throw new DecantError(
    'NotFound',
    `\`source.query\` does not give the column ${typed}. Select it, or check \`${FIELD}\`.`,
    FIELD,
  );
}
