import { afterEach, describe, expect, test } from 'vitest';
import { parseMySqlUrl } from '../../../../databases/mysql/jdbc-url';
import { rollBack } from '../../../../transfer/export/swap';
import { lines, useExports } from './harness';

const e = useExports();
const ITEM = 'id INT PRIMARY KEY, a VARCHAR(20), b VARCHAR(20)';
const OLD = "(1, 'a1', 'b1'), (2, 'a2', 'b2')";

afterEach(async () => expect(await e.leftovers()).toEqual([]));

describe.each(['staged', 'direct'])('%s', (database) => {
  const isStaged = database === 'staged';

  test('insert adds rows, and keeps deliberate duplicates in a keyless table', async () => {
    const table = await e.table('n INT, s TEXT', "(0, 'old')");
    const result = await e.run({ a: '1,x\n1,x\n', b: '1,x\n2,null\n' }, { database, table });
    expect(result).toMatchObject({ rows: 4, bytes: 19, inserted: 4, updated: 0, unmatched: 0, deleted: 0 });
    expect(result.publishMethod).toBe(isStaged ? 'transaction' : 'direct');
    expect(await e.rows(table)).toEqual(['0|old', '1|x', '1|x', '1|x', '2|NULL']);
  });

  test('update binds columns in the order given, and counts the lines that match nothing', async () => {
    const table = await e.table(ITEM, OLD);
    const destination = { database, table, mode: 'update', key: ['ID'], columns: ['b', 'id', 'a'] };
    const result = await e.run('B\'s,1,"A,\\"\nB,9,A\nb2,2,a2\n', destination);
    expect(result).toMatchObject({ rows: 3, updated: 2, unmatched: 1, inserted: 0 });
    expect(await e.rows(table)).toEqual(["1|A,\\|B's", '2|a2|b2']);
  });

  test('update takes a composite key with no index, a subset of columns, and the last line for a key', async () => {
    const table = await e.table(
      'k TEXT, j INT, v INT, other INT NOT NULL',
      "('x', 1, 0, 7), ('x', 1, 0, 8), ('x', 2, 0, 9)",
    );
    const destination = { database, table, mode: 'update', key: ['j', 'k'], columns: ['v', 'k', 'j'] };
    await e.run({ a: '1,x,1\n2,x,1\n', b: '3,x,1\n4,null,2\n' }, destination);
    expect(await e.rows(table)).toEqual(['x|1|3|7', 'x|1|3|8', 'x|2|0|9']);
  });

  test('upsert updates and inserts, by a key that no unique index covers', async () => {
    const table = await e.table('id INT AUTO_INCREMENT PRIMARY KEY, code CHAR(2), v INT', "(1, 'a', 0), (2, 'b', 0)");
    const result = await e.run('a,1\nc,2\nnull,3\nnull,4\n', {
      database,
      table,
      mode: 'upsert',
      key: ['code'],
      columns: ['code', 'v'],
    });
    expect(result).toMatchObject({ updated: 1, inserted: 3, unmatched: 0 });
    expect(await e.rows(table)).toEqual(['1|a|1', '2|b|0', '3|c|2', '4|NULL|3', '5|NULL|4']);
  });

  test('upsert refuses to merge lines that a unique key tells apart', async () => {
    const table = await e.table('id INT PRIMARY KEY, dt VARCHAR(9), v INT');
    const destination = { database, table, mode: 'upsert', key: ['dt'] };
    expect(await e.refusal({ a: '1,mon,1\n', b: '2,tue,1\n3,MON,1\n' }, destination)).toMatch(
      /Lines with dt=mon differ .* `destination.key: id`/i,
    );
  });

  test('upsert counts overridden lines, and warns of them', async () => {
    const table = await e.table('id INT PRIMARY KEY, code CHAR(2) UNIQUE, v INT', "(1, 'a', 0)");
    const result = await e.run('1,b,1\n2,c,1\n1,d,2\n2,c,2\n2,c,3\n', { database, table, mode: 'upsert', key: ['id'] });
    expect(result).toMatchObject({ rows: 5, updated: 1, inserted: 1, overridden: 3 });
    expect(String(result.warnings)).toMatch(/overridden .*: 3/);
    expect(await e.rows(table)).toEqual(['1|d|2', '2|c|3']);
  });

  test('a repeated 0 for an auto-increment column is refused, with the way to have ids generated', async () => {
    const table = await e.table('id INT AUTO_INCREMENT PRIMARY KEY, v INT');
    const upsert = { database, table, mode: 'upsert', key: ['id'] };
    for (const destination of [upsert, { database, table }]) {
      expect(await e.refusal('0,1\n0,2\n', destination)).toContain('write NULL, or leave the column out');
    }
    expect(await e.run('0,1\nnull,2\nnull,3\n', upsert)).toMatchObject({ inserted: 3, overridden: 0 });
  });

  test('upsert by part of a unique key keeps apart the rows that the key does', async () => {
    const table = await e.table('day INT, shop INT, v INT, PRIMARY KEY (day, shop)', '(1, 1, 0)');
    const result = await e.run('1,1,5\n1,2,6\n1,2,7\n', { database, table, mode: 'upsert', key: ['day'] });
    expect(await e.rows(table)).toEqual(['1|1|5', '1|2|7']);
    expect(String(result.warnings)).toContain('matched by all of it: day, shop');
  });

  test('upsert by part of a unique key does not repeat a row that has NULL in the rest', async () => {
    const table = await e.table('day INT, shop INT, v INT, UNIQUE (day, shop)', '(1, NULL, 0)');
    expect(await e.refusal('2,2,2\n1,null,5\n', { database, table, mode: 'upsert', key: ['DAY'] })).toMatch(
      /line 2, column shop.* add the column to `destination.key`/,
    );
  });

  test('replace leaves only the new rows, and needs leave to empty the table', async () => {
    const table = await e.table(ITEM, OLD);
    const destination = { database, table, mode: 'replace' };
    const result = await e.run('2,x,y\n', destination);
    expect(result).toMatchObject({ inserted: 1, deleted: 2, publishMethod: isStaged ? 'swap' : 'direct' });
    expect(await e.rows(table)).toEqual(['2|x|y']);
    expect(await e.refusal('', destination)).toContain('`destination.allowEmpty`');
    await e.run({ _SUCCESS: '' }, { ...destination, allowEmpty: true });
    expect(await e.rows(table)).toEqual([]);
  });

  test('replace-where replaces a slice, and names a line outside it', async () => {
    const table = await e.table(
      'id INT PRIMARY KEY, day INT, twice INT AS (day * 2)',
      '(1, 1, DEFAULT), (2, 2, DEFAULT), (3, 2, DEFAULT)',
    );
    const destination = {
      database,
      table,
      mode: 'replace-where',
      where: `${table}.twice = 4 -- day 2`,
      columns: ['id', 'day'],
    };
    expect(await e.run('3,2\n', destination)).toMatchObject({ deleted: 2, inserted: 1 });
    expect(await e.rows(table)).toEqual(['1|1|2', '3|2|4']);
    expect(await e.refusal('4,2\n5,2\n6,null\n7,2\n', destination)).toMatch(/part-0, line 3: .*`destination.where`/);
  });

  test('call runs once for each row, in order, or not at all', async () => {
    const table = await e.table('n INT AUTO_INCREMENT PRIMARY KEY, s VARCHAR(9), d DECIMAL(30,10), b INT, x TEXT');
    const procedure = `add_${table}`;
    await e.db.query(`CREATE PROCEDURE ${procedure}(s VARCHAR(9), d DECIMAL(30,10), b BIT(9), x BLOB) BEGIN
      IF s = 'bad' THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'No good'; END IF;
      INSERT INTO ${table} VALUES (NULL, s, d, b, HEX(x)); SELECT 1; END`);
    const destination = { database, mode: 'call', procedure };
    await e.run({ a: "z',12345678901234567890.0123456789,300,00 ff\n", b: 'null,1,0,\nnull,1,0,\n' }, destination);
    const called = [
      "1|z'|12345678901234567890.0123456789|300|00FF",
      '2|NULL|1.0000000000|0|',
      '3|NULL|1.0000000000|0|',
    ];
    expect(await e.rows(table)).toEqual(called);
    await expect(e.run('ok,1,1,\nbad,1,1,\n', destination)).rejects.toThrow('line 2: No good');
    await expect(e.run('ok,1,1,\nfar too long,1,1,\n', destination)).rejects.toThrow('line 2, column s:');
    expect(await e.rows(table)).toEqual(called);
  });

  test('a given staging table must be empty, is where rows go, and is empty afterwards', async () => {
    const definition = 'id INT PRIMARY KEY, a VARCHAR(20), b DATE NOT NULL';
    const table = await e.table(definition, "(1, 'old', '2020-01-01')");
    const stagingTable = await e.table(definition, "(7, 'stale', '2020-01-01')");
    const seen = await e.table('id INT');
    await e.db.query(
      `CREATE TRIGGER on_${seen} AFTER INSERT ON ${stagingTable} FOR EACH ROW INSERT INTO ${seen} VALUES (NEW.id)`,
    );
    const destination = { database, table, stagingTable };

    expect(await e.refusal('2,x,2021-01-01\n', destination)).toContain('`destination.clearStagingTable`');
    expect(await e.rows(stagingTable, 'id')).toEqual(['7']);
    await e.run('2,x,2021-01-01\n', { ...destination, clearStagingTable: true });
    await e.run('1,new\n', { ...destination, mode: 'update', key: ['id'], columns: ['id', 'a'] });
    expect(await e.rows(table)).toEqual(['1|new|2020-01-01', '2|x|2021-01-01']);
    expect(await e.rows(seen)).toEqual(['1', '2']);

    expect(await e.refusal('0,y,2021-01-01\n2,y,2021-01-01\n', destination)).toMatch(
      /The row with id=2, column id: Duplicate/,
    );
    const byName = { ...destination, mode: 'upsert', key: ['a'] };
    const twice = '3,y,2021-01-01\n4,y,2021-01-01\n';
    expect(await e.refusal(twice, byName)).toContain('Lines with a=y differ in the unique key (id)');
    expect(await e.refusal(twice, { ...byName, mode: 'update' })).toContain('More than one line has a=y');
    expect(await e.run('3,x,2022-01-01\n4,y,2022-01-01\n', byName)).toMatchObject({ updated: 1, inserted: 1 });
    await e.run('5,z,2023-01-01\n', { ...destination, mode: 'replace' });
    expect(await e.rows(table)).toEqual(['5|z|2023-01-01']);
    expect(await e.rows(stagingTable)).toEqual([]);
  });
});

test('a staging table that would round values is refused', async () => {
  const [table, stagingTable] = [await e.table('t DATETIME(6)'), await e.table('t DATETIME')];
  expect(await e.refusal('2020-01-01 00:00:00.5\n', { table, stagingTable })).toContain('has t as datetime, where');
});

test('an upsert by an unindexed key examines rows in proportion to their number', async () => {
  const table = await e.table('k VARCHAR(20), v INT');
  const count = 60_000;
  await e.run(
    lines(count, (n) => `key${n},0`),
    { table },
  );
  // 3.6 billion comparisons would not end within the test.
  const input = lines(count, (n) => `key${n + count / 2},1`) + lines(count, (n) => `key1,${n}`);
  const result = await e.run(input, { table, mode: 'upsert', key: ['k'] });
  expect(result).toMatchObject({ updated: count / 2 + 1, inserted: count / 2 });
  expect(await e.rows(table, 'COUNT(*), SUM(v)')).toEqual([`${count * 1.5}|${count * 2}`]);
});

test('a kept table can be swapped back, and back again', async () => {
  const table = await e.table('id INT AUTO_INCREMENT PRIMARY KEY', '(1)');
  const back = () =>
    rollBack(
      { ...parseMySqlUrl(e.db.url), username: 'root' },
      { table },
      new AbortController().signal,
      expect.unreachable,
    );
  await expect(back()).rejects.toThrow('`destination.keepPrevious`');
  await e.run('2\n', { table, mode: 'replace', keepPrevious: true });
  const { previousTable } = await e.run('30\n', { table, mode: 'replace', keepPrevious: true });
  expect(await e.rows(previousTable as string)).toEqual(['2']);
  await back();
  await e.db.query(`INSERT INTO ${table} VALUES (NULL)`);
  expect(await e.rows(table)).toEqual(['2', '31']);
  await back();
  expect(await e.rows(table)).toEqual(['30']);
});

test('a preview plans and changes nothing', async () => {
  const table = await e.table(ITEM, OLD);
  const plan = await e.worker.run(
    'PreviewExportWorkflow',
    e.job(e.write({ a: '1,x,y\n', b: '2,x,y\n' }), { table, mode: 'replace' }),
  );
  expect(plan).toMatchObject({ files: 2, bytes: 12, splitCount: 2, publishMethod: 'swap' });
  expect(await e.rows(table)).toEqual(['1|a1|b1', '2|a2|b2']);
});
