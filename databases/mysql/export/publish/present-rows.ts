// Whether rows that an earlier run published are still in the target. A script may delete them before it tries again.
import { writtenColumns } from '../../../../job/export-steps';
import { quoteName } from '../../sql';
import { sameKey } from './apply-staged';
import type { StagedRows } from './staged-rows';

/** How many staged rows the target has. It groups digests, since a join with no index would take quadratic time. */
export async function countPresent({ session, target, table, condition }: StagedRows): Promise<number> {
  // The server numbers a row that has NULL or 0 there.
  const counter = writtenColumns(target).find(({ name }) => name === target.counter);
  const unnumbered =
    counter &&
    (await session.query(
      `SELECT 1 FROM ${table} s WHERE ${condition} AND COALESCE(${quoteName(counter.name)}, 0) = 0 LIMIT 1`,
    ));
  const values = writtenColumns(target)
    .filter(({ name }) => !unnumbered?.length || name !== target.counter)
    .map(({ name }) => `COALESCE(SHA2(${quoteName(name)}, 256), '-')`);
  const digest = `UNHEX(LEFT(SHA2(CONCAT(${["''", ...values]}), 256), 32))`;
  const [row] = await session.query(
    `SELECT SUM(LEAST(staged, found)) AS present FROM (
       SELECT SUM(is_staged) AS staged, SUM(1 - is_staged) AS found FROM (
         SELECT ${digest} AS digest, 1 AS is_staged FROM ${table} s WHERE ${condition}
         UNION ALL SELECT ${digest}, 0 FROM ${quoteName(target.name)}
       ) every_row GROUP BY digest
     ) counted`,
  );
  return Number(row?.present ?? 0);
}

/** As `countPresent`, but by a unique key if the rows have one, so that a row still counts once others have updated it. */
export async function countInserted(staged: StagedRows): Promise<number> {
  const { target } = staged;
  const written = writtenColumns(target).map(({ name }) => name);
  for (const { columns } of target.uniqueKeys.filter((key) => key.columns.every((name) => written.includes(name)))) {
    if ((await countWhere(staged, `NOT (${areSet(columns)})`)) === 0)
      return countWhere(staged, inTarget(staged, columns));
  }
  return countPresent(staged);
}

export async function countWhere({ session, table, condition }: StagedRows, test: string): Promise<number> {
  const [row] = await session.query(`SELECT COUNT(*) AS n FROM ${table} s WHERE ${condition} AND ${test}`);
  return Number(row?.n);
}

/** A test of a staged row: the target has a row with its `key`, and with the same values in `alike`. */
export function inTarget({ target }: StagedRows, key: string[], alike: string[] = []): string {
  const tests = [sameKey(target, key), ...alike.map((name) => `t.${quoteName(name)} <=> s.${quoteName(name)}`)];
  return `EXISTS (SELECT 1 FROM ${quoteName(target.name)} t WHERE ${tests.join(' AND ')})`;
}

/** A test of a staged row: it has no NULL in these columns. */
export function areSet(columns: string[]): string {
  return columns.map((name) => `s.${quoteName(name)} IS NOT NULL`).join(' AND ');
}
