// The staged rows that the target's keys are sure to refuse. Whatever depends on the order of updates, on a trigger or on
// another staged row's fate is left to the publish, where the server judges it and fails the run.
import { repeatsTimes } from '../../bytes/zone-clock';
import type { StagedRows } from '../../databases/shared/staged-rows';
import { POSITION } from '../../databases/shared/work-tables';
import { writtenNames } from '../../job/export-steps';

export interface KeyCheck {
  columns: string[];
  reason: string;
  /** What follows FROM in a statement that finds the rows, under the alias `s`. */
  rows: string;
}

/**
 * In the order in which to apply them, so that a line with no parent takes no key from a later one. With
 * `mayBePublished`, an earlier try may have put these very rows in the target.
 */
export async function planKeyChecks(staged: StagedRows, mayBePublished: boolean): Promise<KeyCheck[]> {
  const { writer, target, table, position } = staged;
  const { sql, destination } = writer;
  if (target.parameters || (await writer.target.hasBeforeTriggers('INSERT', 'UPDATE'))) return [];
  const written = writtenNames(target);
  const zone = target.zones?.session ?? target.zones?.input;
  // MySQL groups and compares instants by their wall clocks.
  const isComparable = (name: string): boolean =>
    written.includes(name) &&
    !(zone && repeatsTimes(zone) && target.columns.some((each) => each.name === name && each.kind === 'timestamp'));
  const match = target.match?.columns;
  const checks: KeyCheck[] = [];

  for (const { columns, parent, hasParent } of await writer.changes.readParents(target)) {
    if (!columns.every(isComparable)) continue;
    const tests = [staged.areSet(columns), `NOT ${hasParent}`];
    // The server checks only the values that a line changes.
    if (match) tests.push(`NOT ${staged.inTarget(match, columns)}`);
    if (match && destination.mode === 'update') tests.push(staged.inTarget(match));
    const reason = `The row has no parent in ${parent} for (${columns.join(', ')}). Add the parent, or correct the row.`;
    checks.push({ columns, reason, rows: `${table} s WHERE ${tests.join(' AND ')}` });
  }
  if (match) return checks;

  const keys = target.uniqueKeys.map(({ columns }) => columns).filter((columns) => columns.every(isComparable));
  // The next try of a publish in parts could not tell its own first rows from these, and must stage the same rows.
  const meetsOldRows = destination.mode === 'insert' && !mayBePublished && !destination.commitEvery;
  for (const columns of meetsOldRows ? keys : []) {
    const reason = `The table has a row with the same unique key (${columns.join(', ')}). To update it, give \`destination.mode: upsert\`.`;
    checks.push({ columns, reason, rows: `${table} s WHERE ${staged.inTarget(columns)}` });
  }
  for (const columns of keys) {
    const names = columns.map((name) => `s.${sql.quoteName(name)}`);
    const first = sql.quoteName(POSITION);
    const repeated = `SELECT ${names}, MIN(${position}) AS ${first} FROM ${table} s WHERE ${staged.areSet(columns)}
      GROUP BY ${names} HAVING COUNT(*) > 1`;
    const rows = `(${repeated}) t, ${table} s WHERE ${sql.sameKey(target, columns)} AND ${position} > t.${first}`;
    checks.push({
      columns,
      reason: `An earlier line has the same unique key (${columns.join(', ')}). Keep one of them.`,
      rows,
    });
  }
  return checks;
}
