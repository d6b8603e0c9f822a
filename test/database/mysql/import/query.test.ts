import { beforeAll, expect, test } from 'vitest';
import { inNewerSql } from '../newer-sql';
import { numbers, plan, useSource } from './source';

// MySQL's own syntax. The rest is in contract/splits.test.ts.

const db = useSource();

beforeAll(async () => {
  await db.query(`
    CREATE TABLE o (id INT PRIMARY KEY, c INT, total INT, note VARCHAR(20));
    INSERT INTO o SELECT n, NULLIF(n % 13, 0), n * 7 % 50, CONCAT('n', n % 9) FROM ${numbers(100)}`);
});

async function rowsOf(statements: string[]) {
  const rows = [];
  for (const sql of statements) rows.push(...(await db.query(sql)).map((row) => JSON.stringify(row)));
  return rows.sort();
}

/** Gives the plan for four connections, once each plan has given the rows of the query as it was written. */
async function planAndCompare(query: string, by: string, consistent = true) {
  const expected = await rowsOf([query.replaceAll('$CONDITIONS', 'TRUE')]);
  expect(expected).not.toEqual([]);
  for (const parallelism of [1, 4, 20]) {
    expect(await rowsOf((await plan(db, { query, consistent }, parallelism, { by })).statements)).toEqual(expected);
  }
  return plan(db, { query, consistent }, 4, { by });
}

test.each([
  ['SELECT * FROM o WHERE $CONDITIONS -- all; or not', '`id`'],
  ['/* nightly */ SELECT * # LIMIT 1\nFROM o WHERE ($CONDITIONS) ORDER BY total', 'o.id'],
  ["SELECT * FROM o WHERE note <> 'a'' OR \\' LIMIT (' AND $CONDITIONS", 'note'],
  ['SELECT id AS `order no` FROM o WHERE $CONDITIONS', 'order no'],
])('is split: %s, by %s', async (query, by) => {
  expect((await planAndCompare(query, by)).conditions).toHaveLength(4);
  expect((await planAndCompare(query, by, false)).conditions).toHaveLength(4);
});

test.each([
  ['SELECT * FROM o WHERE $CONDITIONS AND c = 1 || c = 2', 'id'],
  ['SELECT c, COUNT(*) AS n FROM o WHERE $CONDITIONS GROUP BY c WITH ROLLUP', 'c'],
  ...inNewerSql(['SELECT id, ROW_NUMBER() OVER (ORDER BY id) AS r FROM o WHERE $CONDITIONS', 'id']),
  ['SELECT @n := @n + 1 AS n FROM o, (SELECT @n := 0) AS start WHERE $CONDITIONS', 'id'],
  ...inNewerSql(['WITH w AS (SELECT * FROM o) SELECT * FROM w WHERE $CONDITIONS', 'id']),
  ['SELECT * FROM o WHERE $CONDITIONS /*! ORDER BY id LIMIT 3 */', 'id'],
])('is one split, with a notice: %s, by %s', async (query, by) => {
  const { conditions, warnings } = await planAndCompare(query, by);
  expect(conditions).toHaveLength(1);
  expect(warnings).toEqual([expect.stringContaining('Reading on one connection')]);
});

test('a ? is refused', async () => {
  await expect(plan(db, { query: 'SELECT * FROM o WHERE id = ? AND $CONDITIONS' }, 4)).rejects.toThrow('has a ?');
});
