import { copyFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Load } from '../../../../job/cursor';
import { addLoad } from '../../../../transfer/incremental/recorded-cursors';
import { linesIn, partFiles, setUpLoads } from './loads';

const { sql, load } = setUpLoads();
const ids = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, i) => String(from + i));
const sorted = (...lists: string[][]) => lists.flat().sort();

/** A command line's load of a table of ids, one file for each run. */
async function commandLine(table: string, incremental: object = {}) {
  await sql(`CREATE TABLE ${table} (id INT AUTO_INCREMENT PRIMARY KEY)`);
  const { run, ...rest } = load({ table }, { column: 'id', oneOff: true, ...incremental }, { parallelism: 1 });
  return {
    ...rest,
    add: (from: number, to: number) => sql(`INSERT INTO ${table} VALUES (${ids(from, to).join('), (')})`),
    from: (value: number, into?: string) => run({ lastValue: String(value) }, into),
  };
}

test('an older value repeats no row, and loads a range that was never loaded', async () => {
  const { add, from, lines } = await commandLine('again');
  await add(1, 8);
  await from(5);
  expect(await from(5)).toMatchObject({ rows: 0, lastValue: '8' });
  await add(9, 12);
  expect(await from(10)).toMatchObject({ rows: 2, lastValue: '12' });
  expect(await from(3)).toMatchObject({ rows: 4, lastValue: '12' });
  expect(lines()).toEqual(sorted(ids(4, 12)));
  await from(0);
  expect(await from(0)).toMatchObject({ rows: 0 });
  expect(lines()).toEqual(sorted(ids(1, 12)));
});

test('the rows of deleted files arrive again, also once their names are used again', async () => {
  const { add, from, lines, dir } = await commandLine('deleted');
  for (const start of [1, 4, 7]) {
    await add(start, start + 2);
    await from(start - 1);
  }
  rmSync(join(dir, 'part-m-00001'));
  expect(await from(0)).toMatchObject({ rows: 3, lastValue: '9' });
  rmSync(join(dir, 'part-m-00002'));
  rmSync(join(dir, 'part-m-00003'));
  expect(await from(6)).toMatchObject({ rows: 3 });
  expect(await from(0)).toMatchObject({ rows: 3 });
  expect(lines()).toEqual(ids(1, 9));

  rmSync(dir, { recursive: true });
  await from(2);
  expect(lines()).toEqual(ids(3, 9));
});

test('a run that cannot tell what is there stops, and the printed value goes on', async () => {
  const { add, from, lines, dir } = await commandLine('compacted');
  await add(1, 3);
  await from(0);
  renameSync(join(dir, 'part-m-00000'), join(dir, 'part-compacted'));
  await add(4, 4);
  await expect(from(0)).rejects.toThrow(/part-compacted may hold some of them.*give 3 as the last value/);
  await from(3);
  expect(lines()).toEqual(ids(1, 4));

  await sql('CREATE TABLE halved (id INT PRIMARY KEY); INSERT INTO halved VALUES (1), (2), (3), (4)');
  const two = load({ table: 'halved' }, { column: 'id', oneOff: true, lastValue: '0' });
  await two.run();
  rmSync(join(two.dir, 'part-m-00001'));
  await expect(two.run()).rejects.toThrow("only a part of an earlier run's load is left");
});

test("another program's files stop only a run that goes below what Decant has loaded", async () => {
  const { add, from, lines, dir } = await commandLine('migrated');
  await add(1, 4);
  await from(2);
  writeFileSync(join(dir, 'part-sqoop'), '1\n2\n');
  expect(await from(2)).toMatchObject({ rows: 0 });
  await expect(from(0)).rejects.toThrow('part-sqoop may hold');
  expect(lines()).toEqual(ids(1, 4));
});

test('a late row is neither repeated nor lost when files are deleted', async () => {
  const { add, from, lines, dir } = await commandLine('straggler');
  await add(2, 3);
  await from(0);
  await add(1, 1);
  await add(4, 4);
  await from(3);
  const [first, second] = partFiles(dir).map((name) => join(dir, name));
  copyFileSync(second, `${dir}/../kept`);
  rmSync(second);
  await expect(from(3)).rejects.toThrow('also held rows that arrived late');
  renameSync(`${dir}/../kept`, second);
  rmSync(first);
  await expect(from(0)).rejects.toThrow("in a later run's files");
  rmSync(second);
  await from(0);
  expect(lines()).toEqual(ids(1, 4));
});

test('the dates of a template are one destination, and another directory is not', async () => {
  const { add, from, dir } = await commandLine('dated');
  const onDay = (day: number) =>
    load({ table: 'dated' }, { column: 'id', oneOff: true, lastValue: '0' }, { runDate: `2024-03-0${day}` }).run(
      {},
      `${dir}/{{date:MM/dd}}`,
    );
  for (const day of [1, 2, 3]) {
    await add(day, day);
    await onDay(day);
  }
  expect([1, 2, 3].map((day) => linesIn(`${dir}/03/0${day}`))).toEqual([['1'], ['2'], ['3']]);
  await from(0, `${dir}-a`);
  await from(1, `${dir}-b`);
  expect([linesIn(`${dir}-a`), linesIn(`${dir}-b`)]).toEqual([ids(1, 3), ids(2, 3)]);
});

test('ids that start again below the cursor stop the run, until the files are gone too', async () => {
  const { add, from, lines, dir } = await commandLine('truncated');
  await add(1, 5);
  await from(0);
  await sql('DELETE FROM truncated WHERE id > 3');
  expect(await from(5)).toMatchObject({ rows: 0, lastValue: '5' });
  await sql('TRUNCATE truncated; INSERT INTO truncated VALUES (), ()');
  for (const value of [5, 0]) await expect(from(value)).rejects.toThrow('The next id in `truncated` is 3');
  rmSync(dir, { recursive: true });
  expect(await from(0)).toMatchObject({ lastValue: '2' });
  await add(4, 4);
  await from(2);
  await add(3, 3);
  await from(4);
  expect(lines()).toEqual(ids(1, 4));
});

test('the list of loads stays short, and still covers every range', () => {
  let loads: Load[] = [];
  for (let run = 0; run < 2000; run++) {
    const files = Object.fromEntries(ids(1, run % 20).map((n) => [`../../t/${run}/part-${n}`, 1]));
    const ranges = [{ after: String(run), upTo: String(run + 1) }];
    loads = addLoad(loads, { place: `../../t/${run}`, filter: 'f', ranges, at: run, files });
  }
  expect(loads.length).toBeLessThanOrEqual(100);
  expect(loads.flatMap(({ files = {} }) => Object.keys(files)).length).toBeLessThan(1100);
  expect(loads[0]).toMatchObject({ place: '../../t', ranges: [{ after: '0', upTo: loads[1].ranges[0].after }] });
});
