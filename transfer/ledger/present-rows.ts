// Whether rows that an earlier run published are still in the target. A script may delete them before it tries again.
import type { StagedRows } from '../../databases/staged-rows';
import type { RowChanges } from '../../job/export-result';
import { writtenNames } from '../../job/export-steps';

/** How many staged rows the target has. It groups digests, since a join with no index would take quadratic time. */
export async function countPresent(staged: StagedRows): Promise<number> {
  const { writer, target, table, condition } = staged;
  const { session, sql } = writer;
  const names = writtenNames(target);
  // The server may have numbered a row that has NULL or 0 there.
  const counter = names.find((name) => name === target.counter);
  const isNumbered = counter && (await staged.countWhere(`COALESCE(${sql.quoteName(counter)}, 0) = 0`)) > 0;
  const digest = sql.rowDigest(names.filter((name) => !isNumbered || name !== counter));
  const [row] = await session.query(
    `SELECT SUM(LEAST(staged, found)) AS present FROM (
       SELECT SUM(is_staged) AS staged, SUM(1 - is_staged) AS found FROM (
         SELECT ${digest} AS digest, 1 AS is_staged FROM ${table} s WHERE ${condition}
         UNION ALL SELECT ${digest}, 0 FROM ${sql.quoteTable(target.name)}
       ) every_row GROUP BY digest
     ) counted`,
  );
  return Number(row?.present ?? 0);
}

/** As `countPresent`, but by a unique key if the rows have one, so that a row still counts once others have updated it. */
export async function countInserted(staged: StagedRows): Promise<number> {
  const { target } = staged;
  const written = writtenNames(target);
  for (const { columns } of target.uniqueKeys.filter((key) => key.columns.every((name) => written.includes(name)))) {
    if ((await staged.countWhere(`NOT (${staged.areSet(columns)})`)) === 0)
      return staged.countWhere(staged.inTarget(columns));
  }
  return countPresent(staged);
}

/** Whether an upserted row has been deleted, or no row has kept its values. Others may well have updated some. */
export async function wasUpdateUndone(staged: StagedRows, { inserted, updated }: RowChanges): Promise<boolean> {
  const { writer, target } = staged;
  const key = target.match?.columns ?? [];
  const isMissing = `${staged.areSet(key)} AND NOT ${staged.inTarget(key)}`;
  if (writer.destination.mode === 'upsert' && (await staged.countWhere(isMissing)) > 0) return true;
  if (inserted + updated === 0 || (await writer.target.hasBeforeTriggers('INSERT', 'UPDATE'))) return false;
  const values = writtenNames(target).filter((name) => name !== target.counter);
  return (await staged.countWhere(staged.inTarget(key, values))) === 0;
}
