import { describe, expect, test } from 'vitest';
import { useScene } from './scene';

const scene = useScene(`
  CREATE TABLE typed (id int PRIMARY KEY, flag tinyint(1), huge bigint unsigned, f float, d double, day date,
    at datetime(6), span time, raw blob, note text);
  INSERT INTO typed VALUES
    (1, 1, 18446744073709551615, 0.1, 1e300, '2024-02-29', '1900-01-01 00:00:00.000001', '-10:00:00', X'00ff0a', 'a\\nb'),
    (2, 0, 0, 0, 0, '0000-00-00', '2024-01-01', '0:0:0', '', '');
  INSERT INTO typed (id) VALUES (3)`);

describe.concurrent('an import into Hive is validated', () => {
  test.for(['text', 'parquet'])('in a new %s table', async (type) => {
    const result = await scene.load('typed', `whole_${type}`, { format: { type }, validate: true });
    expect(result).toMatchObject({ validated: { rows: 3 } });
  });

  test('before Hive converts it', async () => {
    await scene.hive('CREATE TABLE converted (id int, note string, raw binary) STORED AS ORC');
    const query = 'SELECT id, note, raw FROM typed WHERE $CONDITIONS';
    expect(await scene.load(query, 'converted', { validate: true })).toMatchObject({ validated: { rows: 3 } });
  });

  test.for([
    ['text', "ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' NULL DEFINED AS ''", 'timestamp'],
    ['parquet', 'STORED AS PARQUET', 'bigint'],
  ])('in a %s table with other types, in another order', async ([type, storage, time]) => {
    await scene.hive(
      `CREATE TABLE old_${type} (at ${time}, other array<int>, note string, flag string, id decimal(9,2)) ${storage}`,
    );
    const query = 'SELECT id, flag, note, at FROM typed WHERE $CONDITIONS';
    const format = type === 'text' ? { replaceDelimiters: ' ', nullText: '' } : { type, epochZone: '+08:00' };
    expect(await scene.load(query, `old_${type}`, { format, validate: true })).toMatchObject({
      validated: { rows: 3 },
    });
  });

  test('with times as milliseconds, whose zone is never guessed for a table of others', async () => {
    const query = 'SELECT id, at FROM typed WHERE id = 2 AND $CONDITIONS';
    const load = (format: object) => scene.load(query, 'millis', { format, validate: true });
    await load({ type: 'parquet', types: 'sqoop' });
    await expect(load({ type: 'parquet' })).rejects.toThrow('stores at as an instant');
    await load({ type: 'parquet', epochZone: '+08:00' });
    expect((await scene.fromHive('SELECT at FROM millis')).flat().map(Number)).toEqual([
      Date.parse('2024-01-01T00:00+08:00'),
      Date.parse('2024-01-01T00:00Z'),
    ]);
  });
});
