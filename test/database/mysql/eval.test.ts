import { expect, test } from 'vitest';
import { decant } from '../../support/decant';
import { numbers, useSource } from './import/source';

const db = useSource();
const login = () => ['--connect', db.url, '--username', 'root'];
const evaluate = (sql: string) => decant(['eval', ...login(), '-e', sql]);

test("eval commits, and prints Sqoop's table", async () => {
  await db.query('CREATE TABLE t (id INT, name VARCHAR(6), note TEXT, seen DATETIME(3), flags BIT(9), raw BINARY(2))');
  const inserted = await evaluate(`INSERT INTO t VALUES (1, '東?', 'longer than twenty characters',
    '2024-03-05 07:00:00.120', 257, x'ff00'), (2, '', NULL, '2024-03-05', NULL, 'AB');`);
  expect(inserted, inserted.stderr).toMatchObject({ code: 0, stdout: '' });
  expect(inserted.stderr).toContain('2 row(s) updated.');

  const rule = '-'.repeat(87);
  expect((await evaluate('SELECT * FROM t ORDER BY id')).stdout.split('\n')).toEqual([
    rule,
    '| id          | name   | note                 | seen                 | flags     | raw | ',
    rule,
    '| 1           | 東?     | longer than twenty characters | 2024-03-05 07:00:00.12 | 257       | 0xff00 | ',
    '| 2           |        | (null)               | 2024-03-05 00:00:00.0 | (null)    | AB | ',
    rule,
    '',
  ]);
});

test('eval streams every row of every result, and rolls back a procedure that fails', async () => {
  await db.query(`CREATE TABLE log (n INT);
    CREATE PROCEDURE work(fails INT) BEGIN
      INSERT INTO log VALUES (fails); SELECT n FROM ${numbers(50_000)}; SELECT 'last' AS word;
      IF fails THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'out of stock'; END IF;
    END`);
  const [good, bad] = await Promise.all([evaluate('CALL work(0)'), evaluate('CALL work(1)')]);
  expect(new Set(good.stdout.match(/^\| \d+/gm)).size).toBe(50_000);
  expect(good.stdout).toMatch(/\| last \| \n-+\n$/);
  expect(bad.code).toBe(1);
  expect(bad.stderr).toContain('out of stock');
  expect(await db.query('SELECT n FROM log')).toEqual([{ n: 0 }]);
});
