import { expect, test } from 'vitest';
import { tokenise } from '../../databases/mysql/sql';
import { outlineQuery } from '../../transfer/splits/outline';

// Syntax that only one server or one sql_mode accepts. The rest runs on both, in database/import/query.test.ts.

const outline = (sql: string, backslashEscapes = true) => outlineQuery(sql, tokenise(sql, backslashEscapes));

test('gives the FROM clause, and the filter without the placeholder', () => {
  const sql = 'SELECT a FROM t JOIN u USING (id) WHERE (a BETWEEN 1 AND 2 AND $CONDITIONS) && b ORDER BY a';
  expect(outline(sql)).toMatchObject({ from: 't JOIN u USING (id)', filter: '(a BETWEEN 1 AND 2) AND (b)' });
});

test.each([
  ['$CONDITIONS ORDER BY a OFFSET 1 ROW', 'OFFSET'],
  ['$CONDITIONS FETCH FIRST 2 ROWS ONLY', 'FETCH'],
  ['$CONDITIONS PROCEDURE ANALYSE()', 'PROCEDURE'],
  ['$CONDITIONS AND a MINUS SELECT 1', 'MINUS'],
  ['$CONDITIONS AND ROWNUM() < 3', 'ROWNUM'],
  ['$CONDITIONS AND RAND() < 0.1', 'RAND'],
  ['$CONDITIONS /*M! LIMIT 1 */', 'comment'],
  ['NOT $CONDITIONS', 'not joined'],
  ['a XOR b AND $CONDITIONS', 'not joined'],
  ['a BETWEEN 0 AND $CONDITIONS', 'not joined'],
])('does not split WHERE %s', (rest, why) => {
  expect(outline(`SELECT a FROM t WHERE ${rest}`)).toEqual({ obstacle: expect.stringContaining(why) });
});

test('ends a string where the sql_mode says', () => {
  const sql = "SELECT a FROM t WHERE a = '\\' OR b = ' -- '\n AND $CONDITIONS";
  expect(outline(sql, true)).toHaveProperty('from', 't');
  expect(outline(sql, false)).toHaveProperty('obstacle');
});
