import { join } from 'node:path';
import { expect, test } from 'vitest';
import { linesIn, partFiles, setUpLoads } from './loads';

const { sql, begin, load } = setUpLoads();

test.each([
  ['an id', 'a', (table: string) => ({ table, columns: ['id'] }), { column: 'id' }],
  ['a time', 'b', (table: string) => ({ table, columns: ['id'] }), { mode: 'lastmodified', column: 'at' }],
  [
    'an id, in a query',
    'c',
    (t: string) => ({ query: `SELECT x.id FROM ${t} x WHERE $CONDITIONS;` }),
    { column: 'x.id' },
  ],
])('a row that commits behind the cursor of %s arrives once', async (_, table, source, incremental) => {
  await sql(`CREATE TABLE ${table} (id INT AUTO_INCREMENT PRIMARY KEY, at TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6))`);
  const { run, lines, dir } = load(source(table), incremental);
  const commit = await begin(`INSERT INTO ${table} () VALUES ()`);
  await sql(`INSERT INTO ${table} () VALUES ()`);

  await run();
  expect(lines()).toEqual(['2']);
  await commit();
  expect(await run()).toMatchObject({ rows: 1, files: 1 });
  expect(await run()).toMatchObject({ rows: 0, files: 0 });
  expect(lines()).toEqual(['1', '2']);
  expect(partFiles(dir)).toEqual(['part-m-00000', 'part-m-00001']);
});

test('gaps among many ids are watched over several runs, and an update repeats nothing', async () => {
  const ids = Array.from({ length: 3000 }, (_, i) => i + 1);
  const values = (some: number[]) => some.map((id) => `(${id}, 0)`).join();
  await sql(`CREATE TABLE gaps (id INT PRIMARY KEY, n INT);
    INSERT INTO gaps VALUES ${values(ids.filter((id) => id % 700 !== 0 && id <= 2500))}`);
  const { run, lines } = load({ table: 'gaps' }, { column: 'id' }, { parallelism: 3 });

  await run();
  await sql(`INSERT INTO gaps VALUES ${values([700, ...ids.filter((id) => id > 2500 && id !== 2800)])};
    UPDATE gaps SET n = 1 WHERE id IN (699, 1401)`);
  await run();
  await sql(`INSERT INTO gaps VALUES ${values([1400, 2100, 2800])}`);
  expect(await run()).toMatchObject({ rows: 3, lastValue: '3000' });
  expect(lines()).toEqual(ids.map((id) => `${id},0`).sort());
});

test.each([
  ['DATE', "'2024-03-05'"],
  ['DATETIME', "'2024-03-05 07:08:09'"],
  ['TIMESTAMP NULL', "'2024-03-05 07:08:09'"],
  ['INT', '1709622489'],
  ['DECIMAL(6,2)', '-3.5'],
  ['FLOAT', '16777.215'],
])('a later row that shares the cursor of type %s arrives once, even with no lookback', async (type, value) => {
  const table = `same_${type.slice(0, 5).trim()}${type.length}`;
  await sql(`CREATE TABLE ${table} (id INT PRIMARY KEY, c ${type}); INSERT INTO ${table} VALUES (1, ${value})`);
  const { run, lines } = load({ table, columns: ['id'] }, { column: 'c', lookbackSeconds: 0 }, { parallelism: 1 });
  await run();
  await sql(`INSERT INTO ${table} VALUES (2, ${value})`);
  await run();
  await sql(`INSERT INTO ${table} VALUES (3, ${value})`);
  await run();
  expect(lines()).toEqual(['1', '2', '3']);
});

test('equal rows of a table with no key are counted', async () => {
  await sql(
    "CREATE TABLE twins (day DATE, note TEXT); INSERT INTO twins VALUES ('2024-03-05', 'a'), ('2024-03-05', 'a')",
  );
  const { run, lines } = load({ table: 'twins' }, { column: 'day' });
  await run();
  await sql("INSERT INTO twins VALUES ('2024-03-05', 'a'), ('2024-03-05', NULL)");
  await run();
  await run();
  expect(lines()).toEqual(['2024-03-05,a', '2024-03-05,a', '2024-03-05,a', '2024-03-05,null']);
});

test('a second update within the same second is not lost', async () => {
  await sql(
    "CREATE TABLE edits (id INT PRIMARY KEY, v INT, at DATETIME); INSERT INTO edits VALUES (1, 1, '2024-03-05 07:08:09')",
  );
  const { run, lines } = load({ table: 'edits', columns: ['id', 'v'] }, { mode: 'lastmodified', column: 'at' });
  await run();
  await sql('UPDATE edits SET v = 2');
  await run();
  expect(lines()).toEqual(['1,1', '1,2']);
});

test('a column that holds the time of loading does not make a row new', async () => {
  await sql('CREATE TABLE stamped (n INT); INSERT INTO stamped VALUES (1)');
  const { run } = load({ query: 'SELECT n, NOW(6) AS loaded, UUID() FROM stamped WHERE $CONDITIONS' }, { column: 'n' });
  expect(await run()).toMatchObject({ rows: 1 });
  expect(await run()).toMatchObject({ rows: 0 });
});

test('a row in the future does not drag the window away from the present', async () => {
  await sql("CREATE TABLE ahead (id INT PRIMARY KEY, at DATETIME); INSERT INTO ahead VALUES (1, '2099-01-01')");
  const { run, lines } = load({ table: 'ahead', columns: ['id'] }, { column: 'at' });
  await run();
  await sql('INSERT INTO ahead VALUES (2, NOW())');
  await run();
  expect(lines()).toEqual(['1', '2']);
});

test('passing the printed value on is as safe as a saved cursor, also into a new directory', async () => {
  await sql('CREATE TABLE passed (id INT PRIMARY KEY); INSERT INTO passed VALUES (3)');
  const { run, dir } = load({ table: 'passed' }, { column: 'id', oneOff: true });
  const { lastValue } = await run({ lastValue: '0' });
  await sql('INSERT INTO passed VALUES (1)');
  await run({ lastValue });
  await sql('INSERT INTO passed VALUES (2)');
  const tomorrow = join(dir, '../tomorrow');
  await run({ lastValue }, tomorrow);
  expect([linesIn(dir), linesIn(tomorrow)]).toEqual([['1', '3'], ['2']]);
});

test('a job keeps one cursor while its directory changes', async () => {
  await sql('CREATE TABLE roams (id INT PRIMARY KEY); INSERT INTO roams VALUES (2)');
  const { run, dir } = load({ table: 'roams' }, { column: 'id' });
  const journalDir = `file://${dir}/any`;
  await run({ journalDir }, `${dir}/2024/01`);
  await sql('INSERT INTO roams VALUES (1), (3)');
  await run({ journalDir }, `${dir}/2025/02`);
  expect([linesIn(`${dir}/2024/01`), linesIn(`${dir}/2025/02`)]).toEqual([['2'], ['1', '3']]);
});
