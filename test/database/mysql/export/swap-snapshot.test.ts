import { expect, test } from 'vitest';
import { until } from '../../../support/decant';
import { createTestDatabase } from '../../../support/mysql';
import { lines, useExports } from './harness';

const SCENES = { 'sees all transactions': useExports({ asRoot: true }), 'lacks PROCESS': useExports() };

test.concurrent.for(Object.entries(SCENES))(
  'a snapshot from the middle of a load reads no part of the swapped table, by an account that %s',
  async ([, e], t) => {
    const reader = await createTestDatabase();
    t.onTestFinished(() => reader.drop());
    const table = await e.table('id INT PRIMARY KEY', '(0)');
    const run = await e.start(e.write(lines(1000, String)), { table, mode: 'replace' }, { rowsPerSecond: 4 });
    await until('the first rows', async () => {
      const [copy] = await e.leftovers();
      return (await e.rows(copy)).length > 0;
    });
    await reader.query('START TRANSACTION WITH CONSISTENT SNAPSHOT');
    await run.signal('throttle', { rowsPerSecond: 0 });
    expect(await run.result()).toMatchObject({ publishMethod: 'swap' });

    const count = () => reader.query(`SELECT COUNT(*) AS n FROM ${e.db.name}.${table}`);
    const seen = await count().catch(({ code }) => code);
    await reader.query('COMMIT');
    expect([seen, await count()]).toEqual(['ER_TABLE_DEF_CHANGED', [{ n: '1000' }]]);
  },
);
