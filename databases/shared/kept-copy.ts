// Where a replace keeps the table itself, `keepPrevious` copies the old rows aside, and a rollback is a replace from there.
import { DecantError, messageOf } from '../../job/errors';
import type { TargetTable } from '../../job/export-steps';
import type { DeclaredColumn } from '../../job/export-target';
import type { TargetDefinition, WriterSession } from '../table-writer';
import { OLD_SUFFIX, workPrefix } from './work-tables';

const FIELD = 'destination.keepPrevious';

export function cannotKeep(problem: string, remedy: string): DecantError {
  const message = `\`${FIELD}\` cannot keep the old rows: ${problem}. ${remedy}, or leave it out.`;
  return new DecantError('Refused', message, FIELD);
}

export function cannotRollBack(problem: string, remedy: string): DecantError {
  return new DecantError('Refused', `Cannot roll back: ${problem}. ${remedy}.`, 'destination.table');
}

export function keptWithOthers(table: string): DecantError {
  return cannotRollBack(`export-all-tables replaced ${table}`, 'Name it and its related tables in --tables');
}

/** It has every column, and no `counter`, so that the server numbers no row that was kept with a NULL. */
export function rollbackTarget(name: string, { columns, indexes, digest, hasTriggers }: TargetDefinition): TargetTable {
  return {
    name,
    columns: columns.map(({ column }) => column),
    method: 'transaction',
    transactional: true,
    uniqueKeys: indexes.filter(({ unique }) => unique),
    digest,
    computes: hasTriggers,
  };
}

/** Runs the transaction of a rollback. One whose commit may have happened must not be tried again. */
export async function commitRollback(session: WriterSession, table: string, work: () => Promise<void>): Promise<void> {
  let isCommitting = false;
  try {
    await session.transaction(async () => {
      await work();
      isCommitting = true;
    });
  } catch (error) {
    if (!isCommitting || session.asLockFailure(error)) throw error;
    const advice = `The rollback may have been committed, and a second would undo it. Look at the rows of ${table} first.`;
    throw new DecantError('OutcomeUnknown', `${messageOf(error).replace(/\.?$/, '.')} ${advice}`);
  }
}

/** A renamed column would come back empty, and one of another type could be rounded. The server computes generated ones. */
export function findChangedColumn<Column extends DeclaredColumn>(
  target: Column[],
  kept: Column[],
  typeOf: (column: Column) => string,
): { name: string; now?: string; before?: string } | undefined {
  const [now, before] = [target, kept].map((all) => new Map(all.map((each) => [each.column.name, typeOf(each)])));
  const generated = target.filter(({ column }) => column.generated).map(({ column }) => column.name);
  return [...kept, ...target]
    .map(({ column: { name } }) => ({ name, now: now?.get(name), before: before?.get(name) }))
    .find((each) => each.now !== each.before && !generated.includes(each.name));
}

export function refuseChangedColumn<Column extends DeclaredColumn>(
  target: { name: string; columns: Column[] },
  kept: { name: string; columns: Column[] },
  typeOf: (column: Column) => string,
): void {
  const changed = findChangedColumn(target.columns, kept.columns, typeOf);
  if (!changed) return;
  const { name, now = 'missing', before = 'missing' } = changed;
  const problem = `the column ${name} is ${now} in ${target.name}, and ${before} in ${kept.name}`;
  throw cannotRollBack(problem, `Alter ${kept.name} as ${target.name} was altered, and run again`);
}

/** Until a run is settled, the rows that it replaced may be under another name, and the kept table may hold older ones. */
export async function refuseUnsettled(table: string, listTables: (prefix: string) => Promise<string[]>): Promise<void> {
  if (!(await listTables(workPrefix(table))).some((name) => name.endsWith(OLD_SUFFIX))) return;
  throw cannotRollBack(`an export has replaced ${table} and has yet to finish`, 'Let it, or run it again');
}
