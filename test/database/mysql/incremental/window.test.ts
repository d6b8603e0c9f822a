import { expect, test } from 'vitest';
import type { Cursor } from '../../../../job/cursor';
import { keepDigests } from '../../../../transfer/incremental/delivered-rows';
import { setUpLoads } from './loads';

const { sql, begin, load, account } = setUpLoads();

test("a late row that shares the cursor's value arrives after the cursor has moved on", async () => {
  await sql('CREATE TABLE batches (id INT PRIMARY KEY, batch INT); INSERT INTO batches VALUES (1, 5)');
  const { run, lines } = load({ table: 'batches' }, { column: 'batch' }, { parallelism: 1 });
  // The second run finds the first one's spans expired, as it would hours later.
  await run({ lookbackSeconds: 0 });
  const commit = await begin('INSERT INTO batches VALUES (2, 5)');
  await sql('INSERT INTO batches VALUES (3, 6)');
  await run();
  await commit();
  await run();
  expect(lines()).toEqual(['1,5', '2,5', '3,6']);
});

test('an appended row that one run cannot see is not delivered again', async () => {
  await sql(`CREATE TABLE hidden (id INT PRIMARY KEY, day DATE, is_open BOOL);
    INSERT INTO hidden VALUES (1, '2024-03-05', 1), (2, '2024-03-05', 1)`);
  const { run, lines } = load({ table: 'hidden', columns: ['id'], where: 'is_open' }, { column: 'day' });
  await run();
  await sql("UPDATE hidden SET is_open = 0 WHERE id = 1; INSERT INTO hidden VALUES (3, '2024-03-06', 1)");
  await run();
  await sql('UPDATE hidden SET is_open = 1');
  await run();
  expect(lines()).toEqual(['1', '2', '3']);
});

test('digests are kept while the window can reach their rows, and for at most as long again', () => {
  const WINDOW = 500;
  let cursor = {} as Cursor;
  let values: number[] = [];
  for (let value = 1; value <= 3000; value++) {
    const { keepFrom, marks = [] } = keepDigests(cursor, [{ after: String(value - WINDOW), upTo: String(value) }]);
    values = [...values.slice(keepFrom), value];
    cursor = { ...cursor, position: String(value), marks, delivered: { file: '', crc32: 0, bytes: values.length } };
    expect(values.length).toBeGreaterThanOrEqual(Math.min(value, WINDOW));
    expect(values.length).toBeLessThanOrEqual(2 * WINDOW);
    expect(marks.length).toBeLessThanOrEqual(32);
  }
});

test('equal rows with no key are counted across splits', async () => {
  await sql(`CREATE TABLE spread (n INT, day DATE, KEY (n)); INSERT INTO spread VALUES (1, '2024-03-05')`);
  const split = { by: 'n', maxKeyRange: 10 };
  const { run, lines } = load({ table: 'spread', columns: ['day'] }, { column: 'day' }, { split });
  await run();
  await sql("INSERT INTO spread VALUES (50, '2024-03-05')");
  await run();
  expect(lines()).toEqual(['2024-03-05', '2024-03-05']);
});

test('zero dates arrive once, also when the first load had nothing else', async () => {
  await sql(`CREATE TABLE zeros (id INT PRIMARY KEY, at DATETIME); SET SESSION sql_mode = '';
    INSERT INTO zeros VALUES (1, '0000-00-00'); SET SESSION sql_mode = DEFAULT`);
  const { run, lines } = load({ table: 'zeros', columns: ['id'] }, { column: 'at' }, { parallelism: 1 });
  await run();
  await sql("INSERT INTO zeros VALUES (2, '2024-03-05')");
  await run();
  expect(lines()).toEqual(['1', '2']);
});

test("a view's column that holds the time of loading does not make a row new", async () => {
  await sql(`CREATE TABLE shown (n INT); INSERT INTO shown VALUES (1);
    CREATE VIEW stamped AS SELECT n, NOW(6) AS loaded FROM shown; GRANT SHOW VIEW ON stamped TO ${account()}`);
  const { run } = load({ table: 'stamped' }, { column: 'n' });
  expect(await run()).toMatchObject({ rows: 1 });
  expect(await run()).toMatchObject({ rows: 0 });
});
