import { join } from 'node:path';
import { expect, test } from 'vitest';
import { linesIn, setUpLoads } from './loads';

const { sql, begin, load } = setUpLoads();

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
