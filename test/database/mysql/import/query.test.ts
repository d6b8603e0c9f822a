import { beforeAll, expect, test } from 'vitest';
import { inNewerSql } from '../newer-sql';
import { numbers, plan, useSource } from './source';

const db = useSource();

beforeAll(async () => {
  await db.query(`
    CREATE TABLE o (id INT PRIMARY KEY, c INT, total INT, note VARCHAR(20));
    INSERT INTO o SELECT n, NULLIF(n % 13, 0), n * 7 % 50, CONCAT('n', n % 9) FROM ${numbers(100)};
    CREATE TABLE c (id INT PRIMARY KEY, name VARCHAR(9));
    INSERT INTO c SELECT n, CONCAT('c', n) FROM ${numbers(10)}`);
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
  ['SELECT * FROM o WHERE $CONDITIONS', 'id'],
  ['select * from o where $CONDITIONS ;\r\n', 'ID'],
  ['SELECT * FROM o WHERE $CONDITIONS -- all; or not', '`id`'],
  ['/* nightly */ SELECT * # LIMIT 1\nFROM o WHERE ($CONDITIONS) ORDER BY total', 'o.id'],
  ["SELECT * FROM o WHERE note <> 'a'' OR \\' LIMIT (' AND $CONDITIONS", 'note'],
  ['SELECT * FROM o WHERE total BETWEEN 5 AND 40 AND $CONDITIONS AND (c = 1 OR c > 3)', 'c'],
  ['SELECT * FROM o WHERE CASE WHEN c = 1 OR c > 3 THEN 1 END AND $CONDITIONS', 'id'],
  ['SELECT o.id, name FROM o JOIN c ON c.id = o.c WHERE $CONDITIONS', 'o.id'],
  ['SELECT o.id, name FROM o JOIN c ON c.id = o.c WHERE $CONDITIONS', 'id'],
  ['SELECT x.*, name FROM o x JOIN c ON c.id = x.c WHERE $CONDITIONS', 'id'],
  ['SELECT o.id, c.id AS cid FROM o LEFT JOIN c ON c.id = o.c WHERE $CONDITIONS', 'cid'],
  ['SELECT id, total * 2 twice FROM o WHERE $CONDITIONS', 'twice'],
  ['SELECT id AS `order no` FROM o WHERE $CONDITIONS', 'order no'],
  ['SELECT c, SUM(total) AS s FROM o WHERE $CONDITIONS GROUP BY c HAVING s > 0', 'c'],
  ['SELECT DISTINCT c, note FROM o WHERE $CONDITIONS', 'c'],
  ['SELECT * FROM (SELECT c, COUNT(*) AS n FROM o GROUP BY c) AS d WHERE $CONDITIONS', 'c'],
  ['SELECT id, (SELECT MAX(id) FROM c) AS m FROM o WHERE c IN (SELECT id FROM c) AND $CONDITIONS', 'id'],
  ['SELECT id, EXTRACT(YEAR FROM NOW()) > 0 AS y FROM o WHERE $CONDITIONS', 'id'],
])('is split: %s, by %s', async (query, by) => {
  expect((await planAndCompare(query, by)).conditions).toHaveLength(4);
  // With no snapshot, an update could move a row from one group to another.
  expect((await planAndCompare(query, by, false)).conditions).toHaveLength(/GROUP BY|DISTINCT/.test(query) ? 1 : 4);
});

test.each([
  ['SELECT * FROM o WHERE c = 1 OR c = 2 AND $CONDITIONS', 'id'],
  ['SELECT * FROM o WHERE $CONDITIONS AND c = 1 || c = 2', 'id'],
  ['SELECT * FROM o WHERE $CONDITIONS ORDER BY id LIMIT 7', 'id'],
  ['SELECT COUNT(*) AS n FROM o WHERE $CONDITIONS', 'id'],
  ['SELECT COUNT(*) AS n FROM o WHERE $CONDITIONS HAVING n > 0', 'id'],
  ['SELECT note, COUNT(*) AS n FROM o WHERE $CONDITIONS GROUP BY note', 'id'],
  ['SELECT note, COUNT(*) AS n FROM o WHERE $CONDITIONS GROUP BY note', 'n'],
  ['SELECT c, COUNT(*) AS n FROM o WHERE $CONDITIONS GROUP BY c WITH ROLLUP', 'c'],
  ['SELECT DISTINCT note FROM o WHERE $CONDITIONS', 'id'],
  ['SELECT DISTINCT id DIV 10 AS id FROM o WHERE $CONDITIONS', 'id'],
  ['SELECT id FROM o WHERE $CONDITIONS UNION ALL SELECT id FROM c', 'id'],
  ['SELECT c FROM o WHERE $CONDITIONS UNION SELECT id FROM c WHERE $CONDITIONS', 'id'],
  ...inNewerSql(['SELECT id, ROW_NUMBER() OVER (ORDER BY id) AS r FROM o WHERE $CONDITIONS', 'id']),
  ['SELECT * FROM (SELECT note, MAX(id) AS id FROM o WHERE $CONDITIONS GROUP BY note) AS d', 'id'],
  ['SELECT o.id, name FROM o LEFT JOIN c ON c.id = o.c AND $CONDITIONS', 'o.id'],
  ['SELECT @n := @n + 1 AS n FROM o, (SELECT @n := 0) AS start WHERE $CONDITIONS', 'id'],
  ...inNewerSql(['WITH w AS (SELECT * FROM o) SELECT * FROM w WHERE $CONDITIONS', 'id']),
  ['SELECT * FROM o WHERE $CONDITIONS /*! ORDER BY id LIMIT 3 */', 'id'],
])('is one split, with a notice: %s, by %s', async (query, by) => {
  const { conditions, warnings } = await planAndCompare(query, by);
  expect(conditions).toHaveLength(1);
  expect(warnings).toEqual([expect.stringContaining('Reading on one connection')]);
});

test.each([
  ['SELECT * FROM o JOIN c ON c.id = o.c WHERE $CONDITIONS', 'o.id', 'two columns named id'],
  ['SELECT * FROM o -- $CONDITIONS', 'id', 'only inside quotes or a comment'],
  ['SELECT * FROM o WHERE id = ? AND $CONDITIONS', 'id', 'has a ?'],
  ['SELECT * FROM o WHERE $CONDITIONS; SELECT 1', 'id', 'Check `source.query`'],
  ['DELETE FROM o WHERE $CONDITIONS', 'id', '`source.query`'],
  ['SELECT * FROM o WHERE $CONDITIONS', 'nope', 'Check `split.by`'],
])('is refused: %s, by %s', async (query, by, message) => {
  await expect(plan(db, { query }, 4, { by })).rejects.toThrow(message);
});
