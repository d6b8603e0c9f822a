import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { useExports } from './harness';

const e = useExports();
const ITEM = 'id INT PRIMARY KEY, hidden INT DEFAULT 7 INVISIBLE, n INT, twice INT AS (n * 2) INVISIBLE';

async function item(definition = ITEM) {
  const table = await e.table(definition);
  await e.db.query(`INSERT INTO ${table} (id, hidden, n) VALUES (1, 10, 100), (2, NULL, 200)`);
  return table;
}

async function load(table: string, rest: object = {}) {
  const dir = `${e.root}/${table}`;
  const destination = { dir: `file://${dir}`, ifExists: 'append' };
  await e.worker.run('ImportWorkflow', { source: { database: 'staged', table }, destination, parallelism: 1, ...rest });
  return dir;
}

const textIn = (dir: string) => readFileSync(`${dir}/part-m-00000`, 'utf8');

test.each([{ type: 'text' }, { type: 'parquet' }])(
  'a round trip through $type keeps an invisible column',
  async (format) => {
    const table = await item();
    const dir = await load(table, { format });
    if (format.type === 'text') expect(textIn(dir)).toBe('1,100,10\n2,200,null\n');
    await e.db.query(`UPDATE ${table} SET hidden = 0`);
    await e.runOn(dir, { table, mode: 'replace' });
    expect(await e.rows(table, 'id, hidden, n, twice')).toEqual(['1|10|100|200', '2|NULL|200|400']);
  },
);

test('files with no record of their import fill invisible columns only where their place is certain', async () => {
  const table = await item('id INT PRIMARY KEY, n INT, hidden INT INVISIBLE');
  await e.run({ a: '', b: '3,300,30\n' }, { table, mode: 'replace' });
  expect(await e.rows(table, 'id, hidden, n')).toEqual(['3|30|300']);
  expect(await e.refusal('3,300,30\n', { table: await item() })).toContain('An import writes them as id,n,hidden.');
});

test.each(['staged', 'direct'])('a %s replace from files that lack the column does not wipe it', async (database) => {
  const table = await item();
  const replace = { database, table, mode: 'replace' };
  const slice = (where: string) => ({ ...replace, mode: 'replace-where', where });
  const wipe = /^Refused: .*hidden, an invisible column/;
  expect(await e.refusal('1,101\n', replace)).toMatch(wipe);
  expect(await e.refusal('n,id\n101,1\n', replace, { format: { header: true } })).toMatch(wipe);
  expect(await e.refusal('2,201\n', slice('id = 2'))).toMatch(wipe);

  await e.run('1,101\n3,300\n', { database, table, mode: 'upsert', key: ['id'] });
  await e.run('3,301\n', slice('id = 3'));
  expect(await e.rows(table, 'id, hidden, n')).toEqual(['1|10|101', '2|NULL|200', '3|7|301']);
  await e.run('1,102\n', { ...replace, columns: ['id', 'n'] });
  expect(await e.rows(table, 'id, hidden, n')).toEqual(['1|7|102']);
});

test('a default that the server computes does not bring an invisible value back', async () => {
  const table = await item('id INT, n INT, hidden INT DEFAULT (RAND() * 0 + 7) INVISIBLE');
  expect(await e.refusal('1,101\n', { table, mode: 'replace' })).toContain('hidden, an invisible column');
});

test("the server's own invisible columns are neither copied nor missed", async () => {
  const [{ version }] = await e.db.query('SELECT VERSION() AS version');
  const period = `n INT, s TIMESTAMP(6) AS ROW START INVISIBLE, e TIMESTAMP(6) AS ROW END INVISIBLE,
    PERIOD FOR SYSTEM_TIME (s, e)`;
  await e.db.query('DO 0; /*!80030 SET sql_generate_invisible_primary_key = 1 */');
  const table = await (version.includes('MariaDB')
    ? e.table(period, '(5)', 'WITH SYSTEM VERSIONING')
    : e.table('n INT', '(5)'));
  await e.db.query('DO 0; /*!80030 SET sql_generate_invisible_primary_key = 0 */');
  expect((await e.db.query(`SHOW COLUMNS FROM ${table}`)).length).toBeGreaterThan(1);
  expect(textIn(await load(table))).toBe('5\n');
  await e.run('6\n', { table, mode: 'replace' });
  expect(await e.rows(table)).toEqual(['6']);
});

test("an incremental directory keeps its order when a column turns invisible, and goes back by the import's names", async () => {
  const table = await item('id INT PRIMARY KEY, hidden INT, n INT');
  const incremental = { mode: 'append', column: 'id' };
  await load(table, { incremental });
  await e.db.query(
    `ALTER TABLE ${table} MODIFY hidden INT INVISIBLE; INSERT INTO ${table} (id, hidden, n) VALUES (3, 30, 300)`,
  );
  await e.runOn(await load(table, { incremental }), { table, mode: 'replace' });
  expect(await e.rows(table, 'id, hidden, n')).toEqual(['1|10|100', '2|NULL|200', '3|30|300']);
});

test('the order that an import recorded is not trusted for a file that was edited since', async () => {
  const table = await e.table('a INT, b INT', '(1, 2)');
  const dir = await load(table, { source: { database: 'staged', table, columns: ['b', 'a'] } });
  await e.runOn(dir, { table, mode: 'replace' });
  // The same name and size as before.
  writeFileSync(`${dir}/part-m-00000`, '1,2\n');
  await expect(e.runOn(dir, { table, mode: 'replace' })).rejects.toThrow('has been written since');
  await e.runOn(dir, { table, mode: 'insert', columns: ['a', 'b'] });
  expect(await e.rows(table, 'a, b')).toEqual(['1|2', '1|2']);
});

test('an import into a partition folder is read in the order that it recorded', async () => {
  const source = await e.table('b TEXT, a TEXT, secret TEXT', "('b', 'a', 's')");
  for (const columns of [
    ['b', 'a'],
    ['b', 'a', 'secret'],
  ]) {
    const table = await e.table("a TEXT, b TEXT, dt VARCHAR(9), secret CHAR(1) DEFAULT 's' INVISIBLE");
    const dir = e.write({});
    await e.worker.run('ImportWorkflow', {
      source: { database: 'staged', table: source, columns },
      destination: { dir: `file://${dir}/dt=7` },
      parallelism: 1,
    });
    await e.runOn(dir, { table });
    expect(await e.rows(table, 'a, b, dt, secret')).toEqual(['a|b|7|s']);
  }
});
