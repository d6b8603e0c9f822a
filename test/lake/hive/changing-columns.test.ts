import { describe, expect, test } from 'vitest';
import { useScene } from './scene';

const scene = useScene('DO 0');
const DAY = "'2024-03-01 10:00:00'";

describe.concurrent('when the source changes', { timeout: 600_000 }, () => {
  test('columns go by position only as they did in the last load', async () => {
    await scene.db.query("CREATE TABLE people (id INT PRIMARY KEY, old TEXT); INSERT INTO people VALUES (1, 'o')");
    await scene.hive('CREATE TABLE renamed (id int, legacy string)');
    const load = (source: string) =>
      scene.load(source, { table: 'renamed', byPosition: true }, { ifExists: 'replace' });
    await expect(load('SELECT old, id FROM people WHERE $CONDITIONS')).rejects.toThrow('has id in another place');
    await load('people');
    await load('people');
    await scene.db.query("ALTER TABLE people DROP old, ADD phone VARCHAR(9) DEFAULT '555'");
    await expect(load('people')).rejects.toThrow('the last load filled legacy from old');
    expect(await scene.fromHive('SELECT * FROM renamed')).toEqual([['1', 'o']]);
  });

  test('an expression with no alias goes by position each day, and an invisible column never', async () => {
    await scene.db.query('CREATE TABLE daily (id INT PRIMARY KEY, hidden INT INVISIBLE); INSERT INTO daily VALUES (1)');
    await scene.hive('CREATE TABLE daily (id int, dt string)');
    const load = (source: string) => scene.load(source, { table: 'daily', byPosition: true });
    await expect(load('daily')).rejects.toThrow('hidden is an invisible column');
    for (const day of [1, 2]) await load(`SELECT id, '2024-03-0${day}' FROM daily WHERE $CONDITIONS`);
    expect((await scene.fromHive('SELECT * FROM daily')).map(String)).toEqual(['1,2024-03-01', '1,2024-03-02']);
  });

  test.for(['TEXTFILE', 'PARQUET', 'AVRO'])(
    'a table stored as %s is widened, in its old partitions too',
    async (format) => {
      const table = `wide_${format.toLowerCase()}`;
      await scene.db.query(`CREATE TABLE ${table} (id INT PRIMARY KEY, n INT, price DECIMAL(4,2), f FLOAT, s VARCHAR(1));
      INSERT INTO ${table} VALUES (1, 7, 12.34, 1.5, 'a')`);
      await scene.hive(`CREATE EXTERNAL TABLE ${table} (id int, n int, price decimal(4,2), f float, s varchar(1))
      PARTITIONED BY (p string) STORED AS ${format}`);
      const load = (p: string) =>
        scene.load(table, { table, partition: { p } }, { incremental: { mode: 'append', column: 'id' } });
      await load('old');
      // Avro cannot read an integer as a decimal.
      const [type, value] = format === 'AVRO' ? ['BIGINT', 2n ** 63n - 1n] : ['BIGINT UNSIGNED', 2n ** 64n - 1n];
      await scene.db.query(`ALTER TABLE ${table} MODIFY id BIGINT, MODIFY n ${type}, MODIFY price DECIMAL(12,4),
        MODIFY f DOUBLE, MODIFY s VARCHAR(9);
      INSERT INTO ${table} VALUES (5000000000, ${value}, 12345678.0001, 0.123456789012, 'longer')`);
      await load('new');
      expect(await scene.fromHive(`SELECT id, n, price, f, s FROM ${table}`)).toEqual(
        await scene.fromMysql(`SELECT * FROM ${table}`),
      );
    },
  );

  test('a merged table gets a new column in every row', async () => {
    await scene.db.query(`CREATE TABLE merged (id INT PRIMARY KEY, at DATETIME);
      INSERT INTO merged VALUES (1, '2024-01-01'), (2, ${DAY}), (3, ${DAY})`);
    const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['id'] };
    await scene.load('merged', 'merged', { incremental: { ...incremental, mergeKey: undefined } });
    await scene.db.query(
      "DELETE FROM merged WHERE id = 2; ALTER TABLE merged ADD ch CHAR(3) DEFAULT 'web', MODIFY id BIGINT",
    );
    const result = await scene.load('merged', { table: 'merged', addColumns: true }, { incremental });
    expect(result.addedColumns).toEqual(['ch']);
    expect(await scene.fromHive('SELECT id, ch FROM merged')).toEqual([
      ['1', 'web'],
      ['2', null],
      ['3', 'web'],
    ]);
  });

  test('a full refresh reloads every partition with the new columns and types', async () => {
    await scene.db.query(`CREATE TABLE again (id INT PRIMARY KEY, old TEXT, v TEXT, p CHAR(1));
      INSERT INTO again VALUES (1, 'o', '5', 'a'), (2, 'o', '6', 'b')`);
    const table = { table: 'again', partitionBy: ['p'], byPosition: true };
    const more = { incremental: { mode: 'append', column: 'id' }, format: { type: 'parquet' } };
    await scene.load('again', table, more);
    await scene.db.query(`DELETE FROM again WHERE id = 2;
      ALTER TABLE again DROP old, ADD phone VARCHAR(9) DEFAULT '555' AFTER id, MODIFY id DOUBLE, MODIFY v BLOB`);
    await expect(scene.load('again', table, more)).rejects.toThrow('The type of id has changed');
    await scene.load('again', table, { ...more, fullRefresh: true });
    await scene.db.query("INSERT INTO again VALUES (3.5, '556', 'x', 'a')");
    await scene.load('again', table, more);
    expect(await scene.fromHive('SELECT id, old, phone, hex(v), p FROM again')).toEqual(
      await scene.fromMysql('SELECT id, NULL, phone, hex(v), p FROM again'),
    );
    const other = scene.load('SELECT * FROM again WHERE $CONDITIONS', table, { ...more, fullRefresh: true });
    await expect(other).rejects.toThrow('would delete them');
  });
});
