import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { setUpLoads } from './loads';

const { sql, load } = setUpLoads();

test('lastmodified takes the time given, and leaves the future for later', async () => {
  await sql(`CREATE TABLE modified (id INT PRIMARY KEY, at DATETIME);
    INSERT INTO modified VALUES (1, '2024-05-30 23:59:59'), (2, '2024-05-31'), (3, '2099-01-01')`);
  const incremental = { mode: 'lastmodified', column: 'at', lastValue: '2024-05-31T00:00:00' };
  const { run, lines } = load({ table: 'modified', columns: ['id'] }, incremental);
  await run();
  expect(lines()).toEqual(['2']);
});

test('the cursor does not move back when the table is emptied', async () => {
  await sql('CREATE TABLE emptied (id INT PRIMARY KEY); INSERT INTO emptied VALUES (90)');
  const { run } = load({ table: 'emptied' }, { column: 'id' });
  await run();
  await sql('DELETE FROM emptied');
  expect(await run()).toMatchObject({ rows: 0, lastValue: '90' });
});

test('a seed yields to the cursor, and a reset applies once and repeats no row', async () => {
  await sql('CREATE TABLE wins (id INT PRIMARY KEY); INSERT INTO wins VALUES (1), (2), (3)');
  const { run, dir } = load({ table: 'wins' }, { column: 'id', lastValue: '1' }, { parallelism: 1 });
  const reset = { to: '0', at: '2024-01-01T00:00:00Z' };
  const rows = [];
  for (const changes of [{}, {}, { oneOff: true }, { reset }]) rows.push((await run(changes)).rows);
  expect(rows).toEqual([2, 0, 0, 1]);
  rmSync(dir, { recursive: true });
  expect(await run({ reset })).toMatchObject({ rows: 0 });
});

test('a command with no last value continues while the files stand, and starts over once they are deleted', async () => {
  await sql('CREATE TABLE again (id INT PRIMARY KEY); INSERT INTO again VALUES (1)');
  const { run, dir } = load({ table: 'again' }, { column: 'id', oneOff: true }, { parallelism: 1 });
  await run();
  expect(await run()).toMatchObject({ rows: 0 });
  rmSync(join(dir, 'part-m-00000'));
  expect(await run()).toMatchObject({ rows: 1 });
});

test('two sources that append to one directory each keep their cursor', async () => {
  await sql('CREATE TABLE shard (id INT PRIMARY KEY); INSERT INTO shard VALUES (1), (8)');
  const even = load({ table: 'shard', where: 'id % 2 = 0' }, { column: 'id' });
  const odd = load({ table: 'shard', where: 'id % 2 = 1 -- odd' }, { column: 'id' });
  await even.run();
  expect((await odd.run({}, even.dir)).warnings).toContainEqual(expect.stringContaining('a cursor of its own'));
  await sql('INSERT INTO shard VALUES (2), (3)');
  await even.run();
  await odd.run({}, even.dir);
  expect(even.lines()).toEqual(['1', '2', '3', '8']);
});

test('a new column goes last, and a dropped or retyped one stops the run', async () => {
  await sql("CREATE TABLE drifts (n INT, a CHAR(1), b INT); INSERT INTO drifts VALUES (1, 'a', 2)");
  const { run, lines } = load({ table: 'drifts' }, { column: 'n' });
  await run();
  await sql("ALTER TABLE drifts ADD added CHAR(1) DEFAULT 'x' FIRST; INSERT INTO drifts (n, a, b) VALUES (2, 'b', 3)");
  await run();
  expect(lines()).toEqual(['1,a,2', '2,b,3,x']);

  await sql('ALTER TABLE drifts DROP a, MODIFY b CHAR(5)');
  await expect(run()).rejects.toThrow('a is gone; b was int and is char');
});

test('bad input is refused, and the cursor stays', async () => {
  await sql("CREATE TABLE bad (id INT PRIMARY KEY, name CHAR(1), at DATETIME); INSERT INTO bad VALUES (2, 'a', NOW())");
  const { run, dir, lines } = load({ table: 'bad', columns: ['id'] }, { column: 'id' });
  await run();
  await expect(run({ column: 'name' })).rejects.toThrow('must be a number, a date or a timestamp, and name is char');
  await expect(run({ column: 'nope' })).rejects.toThrow(/Unknown column 'nope'.*incremental.column/);
  await expect(run({ oneOff: true, lastValue: 'yesterday' })).rejects.toThrow('must be a number, a date');
  await expect(run({ oneOff: true, lastValue: '2024-01-01' })).rejects.toThrow('the check column is a number');
  await expect(run({ column: 'at', lastValue: '2023-02-31' })).rejects.toThrow('there is no such date');

  const journal = join(dir, '../.decant/out');
  const digests = readdirSync(journal).find((name) => name.startsWith('delivered-')) as string;
  for (const name of ['0000000002.json', digests]) {
    const whole = readFileSync(join(journal, name));
    writeFileSync(join(journal, name), '{"version');
    await expect(run()).rejects.toMatchObject({ type: 'DamagedJournal', message: expect.stringContaining(name) });
    writeFileSync(join(journal, name), whole);
  }

  await sql("INSERT INTO bad VALUES (1, 'b', NOW())");
  await run();
  expect(lines()).toEqual(['1', '2']);
});

test('only a job that is new and finds no rows starts over', async () => {
  await sql('CREATE TABLE recreated (id INT PRIMARY KEY); INSERT INTO recreated VALUES (1), (2)');
  const { dir, run, lines } = load(
    { table: 'recreated' },
    { column: 'id', name: 'j', lastValue: '1' },
    { parallelism: 1 },
  );
  const created = (day: number) => ({ createdAt: `2024-03-0${day}T00:00:00.000Z` });
  await run(created(1));
  expect(await run(created(2))).toMatchObject({ rows: 0, warnings: [] });

  rmSync(dir, { recursive: true });
  expect(await run(created(2))).toMatchObject({ rows: 0, warnings: [expect.stringContaining('`incremental.reset`')] });
  expect(await run(created(3))).toMatchObject({ rows: 1, warnings: [expect.stringContaining('starts from 1')] });
  expect(lines()).toEqual(['2']);

  rmSync(dir, { recursive: true });
  expect(await run({ ...created(4), journalDir: `file://${dir}` }, `${dir}-2`)).toMatchObject({
    rows: 0,
    warnings: [],
  });
});
