import { expect, test } from 'vitest';
import { useExports } from './harness';

const x = useExports();

test('every column needs a field in a typed file, found by its cleaned name too', async () => {
  const source = await x.table('unitprice int, Name text, extra int', "(5, 'a', 0)");
  const dir = `${x.root}/${source}`;
  await x.worker.run('ImportWorkflow', {
    source: { database: 'staged', table: source },
    destination: { dir: `file://${dir}` },
    format: { type: 'parquet' },
    parallelism: 1,
  });
  const table = await x.table(
    "id int AUTO_INCREMENT PRIMARY KEY, `unit price` int, name text, twice int AS (`unit price` * 2), note char(4) DEFAULT 'none'",
  );

  await expect(x.runOn(dir, { table })).rejects.toThrow(/no field for note of .*`destination.columns`/);
  await expect(x.runOn(dir, { table, columns: ['id', 'name'] })).rejects.toThrow('no field for id of');
  await x.runOn(dir, { table, columns: ['unit price', 'name'] });
  expect(await x.rows(table)).toEqual(['1|5|a|10|none']);

  await x.db.query(`ALTER TABLE ${table} DROP note`);
  const { warnings } = await x.runOn(dir, { table });
  expect(warnings).toEqual([expect.stringContaining('left out: extra.')]);
  expect(await x.rows(table)).toEqual(['1|5|a|10', '2|5|a|10']);
});
