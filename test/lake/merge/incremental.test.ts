import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import avsc from 'avsc';
import { expect, test } from 'vitest';
import { partFiles, setUpLoads } from '../../database/mysql/incremental/loads';

const { sql, load } = setUpLoads();
const DAY_1 = "'2024-03-01 10:00:00'";

function merging(table: string, mergeKey: string[], rest: object = {}) {
  return load({ table }, { mode: 'lastmodified', column: 'at', mergeKey }, rest);
}

const pathsIn = (dir: string) => partFiles(dir).map((name) => join(dir, name));

async function readParquet(dir: string) {
  const connection = await (await DuckDBInstance.create()).connect();
  const sql = `SELECT id, note, price::TEXT AS price FROM read_parquet('${dir}/*.parquet', union_by_name = true) ORDER BY id`;
  return (await connection.runAndReadAll(sql)).getRowsJS();
}

async function readAvro(dir: string) {
  const rows = [];
  for (const path of pathsIn(dir)) for await (const row of avsc.createFileDecoder(path)) rows.push([row.id, row.note]);
  return rows.sort();
}

test('updates replace their rows, and a run with no new rows rewrites nothing', async () => {
  await sql(`CREATE TABLE plain (id INT PRIMARY KEY, note TEXT, at DATETIME);
    INSERT INTO plain VALUES (1, 'a,\n"b"', ${DAY_1}), (2, NULL, ${DAY_1}), (3, 'c', ${DAY_1})`);
  const { run, dir } = load(
    { table: 'plain', columns: ['id', 'note'] },
    { mode: 'lastmodified', column: 'at', mergeKey: ['ID'] },
    { parallelism: 1 },
  );
  expect((await run()).replaced).toBeUndefined();
  await sql("UPDATE plain SET note = 'new', at = NOW() WHERE id = 2; INSERT INTO plain VALUES (4, 'd', NOW())");
  expect(await run()).toMatchObject({ rows: 2, replaced: 1, files: 1 });
  expect(readdirSync(dir)).toEqual(['_SUCCESS', 'part-m-00001']);
  expect(readFileSync(`${dir}/part-m-00001`, 'utf8')).toBe('1,"a,\n""b"""\n3,c\n2,new\n4,d\n');

  const { ino } = statSync(`${dir}/part-m-00001`);
  expect(await run()).toMatchObject({ rows: 0, files: 0 });
  expect(pathsIn(dir).map((path) => statSync(path).ino)).toEqual([ino]);
});

test('a failed merge moves neither rows nor cursor', async () => {
  await sql(`CREATE TABLE nulls (n INT PRIMARY KEY, k INT, at DATETIME); INSERT INTO nulls VALUES (1, 1, ${DAY_1})`);
  const { run, lines, dir } = merging('nulls', ['k'], { format: { nullOther: '\\N' }, parallelism: 1 });
  await run();
  const before = lines();
  await sql("INSERT INTO nulls VALUES (2, 1, '2024-03-02'), (3, NULL, '2024-03-03')");
  await expect(run()).rejects.toThrow('column k: the merge key is NULL');
  await expect(run({ mergeKey: ['nope'] })).rejects.toThrow('names nope, which is not among the columns: n, k, at');
  expect(lines()).toEqual(before);

  await sql('UPDATE nulls SET k = 3 WHERE n = 3');
  writeFileSync(join(dir, 'part-m-00007'), '7\t7\t2024-03-01 10:00:00.0\n');
  await expect(run()).rejects.toThrow(/part-m-00007, line 1: .* seem to end in a tab/);
  writeFileSync(join(dir, 'part-m-00007'), '');
  await run();
  expect(lines().map((line) => line[0])).toEqual(['2', '3']);
});

test('other delimiters than the earlier runs had are refused', async () => {
  await sql(`CREATE TABLE tabs (k CHAR(1) PRIMARY KEY, at DATETIME); INSERT INTO tabs VALUES ('a', ${DAY_1})`);
  const { run, dir } = merging('tabs', ['k']);
  await run();
  const other = merging('tabs', ['k'], { format: { delimiters: { field: '~' } } });
  await expect(other.run({}, dir)).rejects.toThrow('another format or other delimiters');
});

test.each([
  ['parquet', 'exact'],
  ['parquet', 'sqoop'],
  ['avro', 'exact'],
])('%s with %s types is merged by a composite key, across a new column', async (type, types) => {
  const table = `${type}_${types}`;
  await sql(`CREATE TABLE ${table} (id INT, price DECIMAL(6,2), day DATE, note TEXT, at DATETIME, PRIMARY KEY (id, price, day));
    INSERT INTO ${table} VALUES (1, 1.5, '2024-01-01', 'a', ${DAY_1}), (2, 2, '2024-01-01', NULL, ${DAY_1}),
      (3, 3, '2024-01-01', 'c', ${DAY_1}), (4, 4, '2024-01-01', 'd', ${DAY_1})`);
  const { run, dir } = merging(table, ['id', 'price', 'day'], { format: { type, types }, parallelism: 1 });
  await run();
  await sql(`UPDATE ${table} SET note = 'first', at = NOW() WHERE id = 1`);
  expect(await run()).toMatchObject({ replaced: 1 });
  await sql(`ALTER TABLE ${table} ADD more INT; UPDATE ${table} SET note = 'second', at = NOW() WHERE id = 3`);
  expect(await run()).toMatchObject({ replaced: 4 });

  const rows = [
    [1, 'first', '1.50'],
    [2, null, '2.00'],
    [3, 'second', '3.00'],
    [4, 'd', '4.00'],
  ];
  if (type === 'avro') expect(await readAvro(dir)).toEqual(rows.map((row) => row.slice(0, 2)));
  else expect(await readParquet(dir)).toEqual(rows);
});
