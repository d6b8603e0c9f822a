import { join } from 'node:path';
import { expect, test } from 'vitest';
import { linesIn, setUpLoads } from './loads';

const { sql, begin, load } = setUpLoads();

test.each([
  ['ids', { column: 'id' }],
  ['decimals', { column: 'amount' }],
  ['times', { column: 'at' }],
  ['changes', { mode: 'lastmodified', column: 'stamp' }],
])('with no lookback, a transaction that outlasts several runs loses no row among %s', async (table, incremental) => {
  const row = (id: number) =>
    `(${id}, ${id} / 8, '2024-03-05' + INTERVAL ${id} HOUR, FROM_UNIXTIME(1.7e9 + ${id} * 3600))`;
  const early = Array.from({ length: 3000 }, (_, i) => i + 1);
  await sql(`CREATE TABLE ${table} (id INT PRIMARY KEY, amount DECIMAL(9,3), at DATETIME, stamp TIMESTAMP NULL);
    INSERT INTO ${table} VALUES ${early.filter((id) => id !== 7 && id !== 2500).map(row)}`);
  const { run, lines } = load({ table, columns: ['id'] }, { ...incremental, lookbackSeconds: 0 });
  const commit = await begin(`INSERT INTO ${table} VALUES ${row(7)}, ${row(2500)}`);
  for (let i = 0; i < 3; i++) await run();
  await commit();
  expect(await run()).toMatchObject({ rows: 2 });
  expect(await run()).toMatchObject({ rows: 0 });
  expect(lines()).toEqual(early.map(String).sort());
});

test('an open update arrives, also one that leaves the time as it was', async () => {
  await sql(`CREATE TABLE updated (id INT PRIMARY KEY, v INT, at DATETIME);
    INSERT INTO updated VALUES (1, 0, '2024-01-01'), (2, 0, '2024-03-05 07:00'), (3, 0, '2024-03-05 09:00')`);
  const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['id'], lookbackSeconds: 0 };
  const { run, lines } = load({ table: 'updated', columns: ['id', 'v'] }, incremental);
  const commit = await begin("UPDATE updated SET v = 1, at = IF(id = 1, '2024-02-01', at) WHERE id < 3");
  await run();
  await run();
  await commit();
  await run();
  expect(lines()).toEqual(['1,1', '2,1', '3,0']);
});

test.each([
  ['months', '2026/11/30', '2026/12/01', '3'],
  ['years', 'y=2026/m=12/d=31', 'y=2027/m=01/d=01', '3'],
  ['days', '20261130/item', '20261201/item', '3'],
  ['weekdays', 'monday/item', 'tuesday/item', '3'],
  ['computed', '20261130/item', '20261201/item', '2'],
])('a late row follows the last value to the next directory: %s', async (table, first, second, passed) => {
  await sql(`CREATE TABLE ${table} (id INT PRIMARY KEY); INSERT INTO ${table} VALUES (2), (3)`);
  const { run, dir } = load({ table }, { column: 'id', oneOff: true });
  const commit = await begin(`INSERT INTO ${table} VALUES (1)`);
  await run({ lastValue: '0' }, join(dir, first));
  await commit();
  await sql(`INSERT INTO ${table} VALUES (4)`);
  await run({ lastValue: passed }, join(dir, second));
  expect(await run({ lastValue: passed }, join(dir, second))).toMatchObject({ rows: 0 });
  expect(linesIn(join(dir, first))).toEqual(['2', '3']);
  expect(linesIn(join(dir, second))).toEqual(passed === '3' ? ['1', '4'] : ['1', '3', '4']);
});

test('a late row arrives once where a script takes turns between two directories', async () => {
  await sql('CREATE TABLE turns (id INT PRIMARY KEY)');
  const { run, dir } = load({ table: 'turns' }, { column: 'id', oneOff: true });
  for (let turn = 0; turn < 4; turn++) {
    const commit = await begin(`INSERT INTO turns VALUES (${2 * turn + 1})`);
    await sql(`INSERT INTO turns VALUES (${2 * turn + 2})`);
    await run({ lastValue: String(2 * turn) }, join(dir, turn % 2 ? 'odd' : 'even'));
    await commit();
  }
  expect(linesIn(join(dir, 'even'))).toEqual(['2', '3', '6']);
  expect(linesIn(join(dir, 'odd'))).toEqual(['1', '4', '5', '8']);
});

test.each([
  ['same', 'a', { mode: 'append', column: 'id' }],
  ['next', 'b', { mode: 'append', column: 'id' }],
  ['merged', 'a', { mode: 'lastmodified', column: 'at', mergeKey: ['id'] }],
])('a late row follows the last value to a line with another filter: %s', async (table, second, incremental) => {
  await sql(`CREATE TABLE ${table} (id INT PRIMARY KEY, at DATETIME); INSERT INTO ${table} VALUES (2, '2024-03-05')`);
  const since = (day: string) =>
    load({ table, columns: ['id'], where: `at >= '${day}'` }, { ...incremental, oneOff: true });
  const { run, dir } = since('2024-03-01');
  const commit = await begin(`INSERT INTO ${table} VALUES (1, '2024-03-04')`);
  const { lastValue } = await run({}, join(dir, 'a'));
  await commit();
  expect(await since('2024-03-02').run({ lastValue }, join(dir, second))).toMatchObject({ rows: 1 });
  expect(linesIn(join(dir, second))).toEqual(second === 'a' ? ['1', '2'] : ['1']);
});

test('a window does not follow an equal last value to other rows', async () => {
  await sql("CREATE TABLE sides (id INT, side TEXT); INSERT INTO sides VALUES (3, 'l'), (2, 'r'), (3, 'r'), (4, 'r')");
  const side = (name: string) => load({ table: 'sides', where: `side = '${name}'` }, { column: 'id', oneOff: true });
  const { run, dir, lines } = side('l');
  await run();
  await side('r').run({ lastValue: '3' }, dir);
  expect(lines()).toEqual(['3,l', '4,r']);
});

test('a line that takes the place of two with filters repeats the rows of neither', async () => {
  await sql('CREATE TABLE halves (id INT PRIMARY KEY); INSERT INTO halves VALUES (1), (2), (4), (5)');
  const half = (where?: string) => load({ table: 'halves', where }, { column: 'id', oneOff: true });
  const { run, dir, lines } = half('id % 2 = 0');
  await run();
  await half('id % 2 = 1').run({}, dir);
  await sql('INSERT INTO halves VALUES (6)');
  await half().run({ lastValue: '5' }, dir);
  expect(lines()).toEqual(['1', '2', '4', '5', '6']);
});

test('an appended row of a view or a join is not repeated by an update', async () => {
  const query = 'SELECT b.id, state, name FROM bill b JOIN payer p ON p.id = b.payer';
  await sql(`CREATE TABLE payer (id INT PRIMARY KEY, name TEXT); INSERT INTO payer VALUES (1, 'ann');
    CREATE TABLE bill (id INT PRIMARY KEY, payer INT, state TEXT); INSERT INTO bill VALUES (1, 1, 'new'), (3, 1, 'new');
    CREATE VIEW billed AS ${query}`);
  const loads = [{ table: 'billed' }, { query: `${query} WHERE $CONDITIONS` }].map((each) =>
    load(each, { column: 'id' }),
  );
  for (const { run } of loads) await run();
  await sql("UPDATE bill SET state = 'paid'; UPDATE payer SET name = 'anne'; INSERT INTO bill VALUES (2, 1, 'new')");
  for (const { run, lines } of loads) {
    await run();
    expect(lines()).toEqual(['1,new,ann', '2,new,anne', '3,new,ann']);
  }
});

test('a row of a UNION is known by its id, until two rows share one', async () => {
  const ids = Array.from({ length: 100 }, (_, i) => 2 * i + 1);
  await sql(`CREATE TABLE odd (id INT PRIMARY KEY, v INT DEFAULT 0); CREATE TABLE even LIKE odd;
    INSERT odd (id) VALUES ${ids.map((id) => `(${id})`)};
    CREATE VIEW both_kinds AS SELECT * FROM odd UNION ALL SELECT * FROM even`);
  const { run, lines } = load({ table: 'both_kinds' }, { column: 'id' });
  await run();
  await sql('UPDATE odd SET v = 1; INSERT even VALUES (198, 2)');
  await run();
  const expected = [...ids.map((id) => `${id},0`), '198,2'].sort();
  expect(lines()).toEqual(expected);

  await sql('INSERT even VALUES (199, 3)');
  await expect(run()).rejects.toThrow('two rows now share');
  expect(lines()).toEqual(expected);
});

// A time just ahead of the server's is what a split meets in a row that was updated after the run began.
const JUST_CHANGED = 'at = NOW(6) + INTERVAL 50 SECOND';

test('a row that changes during every run is in each merge', async () => {
  await sql(`CREATE TABLE restless (id INT PRIMARY KEY, v INT, at DATETIME(6));
    INSERT INTO restless VALUES (1, 0, '2024-01-01'), (2, 0, '2024-01-01'), (3, 0, '2099-01-01')`);
  const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['id'] };
  const { run, lines } = load({ table: 'restless', columns: ['id', 'v'] }, incremental);
  for (const v of [1, 2]) {
    await sql(`UPDATE restless SET v = ${v}, ${JUST_CHANGED} WHERE id = 2`);
    await run();
    expect(lines()).toEqual(['1,0', `2,${v}`]);
  }
});

test('a row that changed during a run is appended once, and is no reason to leave it out elsewhere', async () => {
  await sql(`CREATE TABLE early (id INT PRIMARY KEY, at DATETIME(6));
    INSERT INTO early VALUES (1, '2024-01-01'), (2, '2024-03-01'), (3, NOW()); UPDATE early SET ${JUST_CHANGED} WHERE id = 3`);
  const incremental = { mode: 'lastmodified', column: 'at', oneOff: true, lastValue: '2024-02-01' };
  const { run, dir, lines } = load({ table: 'early', columns: ['id'] }, incremental);
  const { lastValue } = await run();
  expect(lines()).toEqual(['2', '3']);
  await run({ lastValue });
  await run({ lastValue: '2023-12-01' });
  expect(lines()).toEqual(['1', '2', '3']);
  await run({}, `${dir}-copy`);
  expect(linesIn(`${dir}-copy`)).toEqual(['2', '3']);
});
