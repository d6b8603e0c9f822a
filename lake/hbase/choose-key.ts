import type { Index } from '../../databases/database';
import { findRepeatedKey } from '../../databases/mysql/repeated-key';
import type { Session } from '../../databases/mysql/session';
import { readIndexes } from '../../databases/mysql/table-facts';
import { statementFor } from '../../databases/statements';
import { planCasts } from '../../formats/rules/cast-plan';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { CellPlan, HBaseDestination } from '../../job/hbase';
import type { CheckedImportJob } from '../../job/import-job';
import type { Probe } from '../../job/import-steps';

const FIELD = 'destination.hbase.rowKey';

/** Chooses the row key, and makes sure that no two rows of the `whole` source share one. */
export async function chooseKey(
  session: Session,
  job: CheckedImportJob,
  schema: string,
  whole: Probe,
): Promise<CellPlan> {
  const { rowKey, keyCells } = job.destination.hbase as HBaseDestination;
  const { table, timeZone = '' } = job.source;
  const unique =
    table === undefined ? [] : (await readIndexes(session, { schema, table })).filter((index) => index.unique);
  const warnings: string[] = [];
  const key = (rowKey ?? defaultKey(job, unique, warnings)).map((name) => findColumn(whole.columns, name));
  refuseCasts(job, whole.columns, key);

  const names = key.map(({ name }) => name);
  const mayRepeatAnHour = key.some(({ kind }) => kind === 'timestamp') && !/^([+-]\d|UTC$)/i.test(timeZone);
  if (mayRepeatAnHour || !isUniqueBy(unique, names)) {
    const repeated = await findRepeatedKey(session, statementFor(whole.statement), key);
    if (repeated) {
      throw invalid(`Several rows have ${repeated}, and HBase would keep only one of them.`, 'tell the rows apart');
    }
  }
  return { key: key.map(({ name, kind }) => ({ name, isText: kind === 'text' })), keyCells, warnings };
}

/** The split column comes first, as in Sqoop, unless rows may share it and the primary key is a better choice. */
function defaultKey({ split }: CheckedImportJob, unique: Index[], warnings: string[]): string[] {
  const primary = unique.find(({ name }) => name === 'PRIMARY')?.columns;
  const by = split.by?.replaceAll('`', '').split('.').slice(-1);
  if (by && (!primary || isUniqueBy(unique, by))) return by;
  if (!primary) throw invalid('The source has no primary key to make row keys of.', 'tell its rows apart');
  if (by || primary.length > 1) {
    warnings.push(
      `The row key is the whole primary key, ${primary.join(', ')}. Sqoop's would be ${(by ?? primary)[0]}, which rows may share. \`${FIELD}\` chooses another.`,
    );
  }
  return primary;
}

function isUniqueBy(unique: Index[], names: string[]): boolean {
  const held = names.map((name) => name.toLowerCase());
  return unique.some(({ columns }) => columns.every((column) => held.includes(column.toLowerCase())));
}

function findColumn(columns: Column[], name: string): Column {
  const column = columns.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (column) return column;
  throw invalid(`The row key needs ${name}, which is not among the imported columns.`, 'are imported');
}

/** A cast that drops digits or the time of day could give two rows one key. */
function refuseCasts({ columnTypes }: CheckedImportJob, columns: Column[], key: Column[]): void {
  const { casts } = planCasts(columns, columnTypes);
  for (const column of key) {
    const cast = casts[columns.indexOf(column)] ?? 'text';
    if (cast === 'text' || (column.kind === 'integer' && ['int32', 'int64', 'decimal'].includes(cast))) continue;
    const message = `${column.name} is part of the row key, and as ${cast} two of its values could be alike. Take it out of \`columnTypes\`.`;
    throw new DecantError('InvalidJob', message, 'columnTypes');
  }
}

function invalid(problem: string, quality: string): DecantError {
  return new DecantError('InvalidJob', `${problem} Give \`${FIELD}\` columns that ${quality}.`, FIELD);
}
