import { describe, expect, test } from 'vitest';
import { useScene } from './scene';

const scene = useScene('CREATE TABLE log (id int PRIMARY KEY, d int); INSERT INTO log VALUES (1, 1), (2, 2), (3, 3)');
const incremental = { mode: 'append', column: 'id', lastValue: '1', oneOff: true };

describe.concurrent('the same incremental line again', { timeout: 600_000 }, () => {
  test.for([
    ['overwritten', { partition: { dt: 'a' } }, 'replace', "ALTER TABLE overwritten DROP PARTITION (dt = 'a')"],
    ['spread', { partitionBy: ['d'] }, undefined, 'ALTER TABLE spread DROP PARTITION (d = 2), PARTITION (d = 3)'],
    ['managed', {}, undefined, 'TRUNCATE TABLE managed'],
  ] as const)(
    'repeats no row in the table %s, and loads those that are gone',
    async ([table, more, ifExists, clear]) => {
      if (table === 'managed') await scene.hive('CREATE MANAGED TABLE managed (id int, d int) STORED AS ORC');
      const load = () => scene.load('log', { table, ...more }, { incremental, ifExists });
      const expectRows = async () => expect((await scene.fromHive(`SELECT id FROM ${table}`)).join()).toBe('2,3');
      await load();
      expect(await load()).toMatchObject({ rows: 0 });
      await expectRows();
      await scene.hive(clear);
      await load();
      await expectRows();
    },
  );
});
