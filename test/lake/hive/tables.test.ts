import { describe, expect, test } from 'vitest';
import { administerHdfs, freshHdfsDir, listHdfs, removeHdfs } from '../../support/hdfs';
import { ITEM, useScene } from './scene';

const scene = useScene(`${ITEM}
  CREATE TABLE kinds (
    id bigint unsigned PRIMARY KEY, tiny tinyint, flag tinyint(1), big int unsigned, wide decimal(50,10), f float,
    d double, day date, at datetime(6), span time, y year, raw blob, note text
  );
  INSERT INTO kinds VALUES
    (18446744073709551615, -128, 1, 4294967295, 1234567890123456789012345678901234567890.5, 1.5, 0.1, '1000-01-01',
     '1969-12-31 23:59:59.999999', '-838:59:59', 2024, 0x000A0D01FF5C, 'a\\nb\\\\'),
    (1, 127, 0, 0, 0, -2.25, 12345.678, '1582-10-10', '9999-12-31 23:59:59', '01:02:03', 1901, '', '\uFEFFx'),
    (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);`);

const KINDS = 'id, tiny, big, wide, f, d, day, `at`, span, y, hex(raw), note';
const FIRST_TWO = 'SELECT id, name FROM item WHERE $CONDITIONS';

describe.concurrent('a new table', { timeout: 300_000 }, () => {
  test.for([
    ['text', 'boolean'],
    ['parquet', 'tinyint'],
  ])('of %s has true types and every value', async ([type, flag]) => {
    const table = `kinds_${type}`;
    const result = await scene.load('kinds', table, { format: { type }, parallelism: 2 });
    expect(result).toMatchObject({ rows: 3, table: `${scene.db.name}.${table}` });
    expect(await scene.fromHive(`SELECT ${KINDS}, CAST(flag AS int) FROM ${table}`)).toEqual(
      await scene.fromMysql(`SELECT ${KINDS}, flag FROM kinds`),
    );
    const columns = await scene.hive(`DESCRIBE ${table}`);
    expect(columns.map(([, columnType]) => columnType).join(' ')).toBe(
      `decimal(20,0) tinyint ${flag} bigint string float double date timestamp string int binary string`,
    );
  });

  test('has the comments, takes an append in each codec, and is overwritten', async () => {
    await scene.load('item', 'codecs');
    expect((await scene.hive('DESCRIBE codecs'))[0]).toEqual(['id', 'int', "The item's 编号"]);
    expect(await scene.hive('SHOW TBLPROPERTIES codecs')).toContainEqual(['comment', 'For sale']);

    const codecs = ['gzip', 'deflate', 'snappy', 'bzip2'];
    for (const compression of codecs) await scene.load('item', 'codecs', { format: { compression } });
    const once = await scene.fromMysql('SELECT * FROM item');
    expect(await scene.fromHive('SELECT * FROM codecs')).toEqual(once.flatMap((row) => Array(5).fill(row)));

    await expect(scene.load('item', 'codecs', { ifExists: 'fail' })).rejects.toThrow('already has the table');
    await administerHdfs('PUT', `${scene.path}/codecs`, { op: 'SETPERMISSION', permission: '775' });
    await scene.load('item', 'codecs', { ifExists: 'replace' });
    const status = await administerHdfs('GET', `${scene.path}/codecs`, { op: 'GETFILESTATUS' });
    expect(JSON.parse(status).FileStatus.permission).toBe('775');
    expect(await scene.fromHive('SELECT * FROM codecs')).toEqual(once);
  });

  test.for([
    ['whole', {}, '', '\\N'],
    ['parted', { a: '1', b: '2' }, '/a=1/b=2', undefined],
  ] as const)('that is %s is exported from its folder only with its escape', async (row) => {
    const [table, partition, folder, marker] = row;
    await scene.load('item', { table, partition });
    await scene.db.query(`CREATE TABLE ${table} LIKE item`);
    const exportWith = (given?: string) =>
      scene.exportDir(`${scene.path}/${table}${folder}`, table, {
        delimiters: { field: '\x01', escape: given },
        nullText: marker,
        nullOther: marker,
      });
    await expect(exportWith('~')).rejects.toThrow('escapes that would be read as data');
    await expect(scene.exportDir(`${scene.path}/${table}${folder}`, table, {})).rejects.toThrow('read as data');
    await exportWith('\\');
    expect(await scene.fromMysql(`SELECT * FROM ${table}`)).toEqual(await scene.fromMysql('SELECT * FROM item'));
  });

  test('is not left behind by a run that fails', async () => {
    const table = { table: 'failed', columnTypes: { name: 'VARCHAR(5)' } };
    await expect(scene.load('item', table)).rejects.toThrow(/id=2, column name: the value is too long/);
    expect(await scene.tables()).not.toContain('failed');
    expect(await listHdfs(scene.path)).not.toContain('failed');
    expect(await listHdfs(`${scene.path}/.decant/failed`)).toEqual(['0000000001.json', '0000000002.json']);
  });

  test('does not overwrite the files that a renamed table left in its folder', async () => {
    await scene.load(FIRST_TWO, 'renamed');
    await scene.hive('ALTER TABLE renamed RENAME TO backup');
    await expect(scene.load('item', 'renamed', { ifExists: 'replace' })).rejects.toThrow('files that do not belong');
    expect(await scene.fromHive('SELECT * FROM backup')).toEqual(await scene.fromMysql('SELECT id, name FROM item'));
  });

  test('in a folder of its own keeps its files when dropped, and one made afresh replaces another', async (context) => {
    const dir = await freshHdfsDir();
    context.onTestFinished(() => removeHdfs(dir));
    await scene.load('item', 'outside', { dir: `${dir}/t` });
    await scene.load(FIRST_TWO, { table: 'outside', create: 'afresh', storage: 'stored as parquet' });
    await scene.load(FIRST_TWO, { table: 'outside', create: 'afresh' });
    expect(await scene.fromHive('SELECT * FROM outside')).toEqual(await scene.fromMysql('SELECT id, name FROM item'));

    const onto = scene.load('item', { table: 'other', create: 'afresh' }, { dir: `${dir}/t` });
    await expect(onto).rejects.toThrow('holds files that do not belong');
    expect(await listHdfs(`${dir}/t`)).toEqual(['part-m-00000']);
  });
});

describe.concurrent('an existing table', { timeout: 300_000 }, () => {
  test('is written in its own dialect and order, and refuses what it would misread', async () => {
    await scene.hive(`CREATE TABLE plain (name string, extra array<int>, id tinyint, min_price decimal(4,1))
      ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t' NULL DEFINED AS ''`);
    const load = (columns: string, id: number, format = {}) =>
      scene.load(`SELECT ${columns} FROM item WHERE id = ${id} AND $CONDITIONS`, 'plain', { format });

    await expect(load('id, name', 2)).rejects.toThrow(/column name: the value holds a tab/);
    await expect(load('id, name', 4)).rejects.toThrow(/the table's marker for NULL/);
    await expect(load('id + 200 AS id', 1)).rejects.toThrow(/201 is out of range/);
    await expect(load('max_price AS min_price', 1)).rejects.toThrow(/too many digits/);
    await expect(load('name AS id', 1)).rejects.toThrow(/cannot be read as/);
    await expect(load('id, slogan', 1)).rejects.toThrow(/has no column slogan/);

    const result = await load('id, min_price, name', 2, { replaceDelimiters: '_' });
    expect(result).toMatchObject({ altered: { delimiters: 1 }, warnings: [expect.stringContaining('no extra')] });
    expect(await scene.fromHive('SELECT * FROM plain')).toEqual([['tab_here', null, '2', '-1.5']]);
  });

  test('of Parquet takes columns by position, and gains new ones', async () => {
    await scene.hive('CREATE TABLE grown (a bigint, b varchar(20)) STORED AS PARQUET');
    await scene.load(FIRST_TWO, { table: 'grown', byPosition: true });
    const wider = 'SELECT min_price, name AS b, id + 10 AS a FROM item WHERE $CONDITIONS';
    await scene.load(wider, { table: 'grown', addColumns: true });
    expect(await scene.fromHive('SELECT * FROM grown')).toEqual(
      await scene.fromMysql('SELECT id, name, NULL FROM item UNION ALL SELECT id + 10, name, min_price FROM item'),
    );
  });

  test('that is managed counts its rows afresh', async () => {
    await scene.hive(
      'CREATE TABLE managed (id int) PARTITIONED BY (n int)',
      "ALTER TABLE managed SET TBLPROPERTIES ('EXTERNAL' = 'FALSE')",
      'ALTER TABLE managed ADD PARTITION (n = 7)',
    );
    for (const n of ['07', '8'])
      await scene.load('SELECT id FROM item WHERE $CONDITIONS', { table: 'managed', partition: { n } });
    expect(await scene.fromHive('SELECT count(*) FROM managed')).toEqual([['10']]);
  });

  test('whose folder is closed to this user is loaded by Hive', async () => {
    await scene.hive('CREATE TABLE closed (id int) PARTITIONED BY (name string)');
    await administerHdfs('PUT', `${scene.path}/closed`, { op: 'SETPERMISSION', permission: '755' });
    const two = 'SELECT id, name FROM item WHERE id IN (1, 3) AND $CONDITIONS';
    await scene.load(two, 'closed');
    await scene.load(two, 'closed');
    await scene.load(
      'SELECT 9 AS id FROM item WHERE id = 1 AND $CONDITIONS',
      { table: 'closed', partition: { name: 'plain' } },
      { ifExists: 'replace' },
    );
    const isNull = ['3', '__HIVE_DEFAULT_PARTITION__'];
    expect(await scene.fromHive('SELECT * FROM closed')).toEqual([isNull, isNull, ['9', 'plain']]);
  });

  test('that is missing or a view is refused', async () => {
    await scene.hive('CREATE VIEW seen AS SELECT 1 AS id');
    await expect(scene.load('item', 'seen')).rejects.toThrow('is a view');
    await expect(scene.load('item', { table: 'absent', create: 'never' })).rejects.toThrow('has no table');
    await expect(scene.load('item', { table: 't', database: 'absent' })).rejects.toThrow('has no database');
  });
});
