// What the modes do on MySQL alone. The rest is in test/database/contract.
import { afterEach, expect, test } from 'vitest';
import { failureOf, lines } from '../../contract/export-scene';
import { useExports } from './harness';

const e = useExports();

afterEach(async () => expect(await e.leftovers()).toEqual([]));

test.each(['staged', 'direct'])(
  'a %s call passes bits and bytes, and names a parameter that is too short',
  async (database) => {
    const table = await e.table('s VARCHAR(9), b INT, x TEXT');
    const procedure = await e.procedure(
      's VARCHAR(9), b BIT(9), x BLOB',
      `INSERT INTO ${table} VALUES (s, b, HEX(x)); SELECT 1`,
    );
    const destination = { database, mode: 'call', procedure };
    await e.run('z,300,00 ff\nnull,0,\n', destination);
    await expect(e.run('ok,1,\nfar too long,1,\n', destination)).rejects.toThrow('line 2, column s:');
    expect(await e.rows(table)).toEqual(['NULL|0|', 'z|300|00FF']);
  },
);

test('in parts, a procedure that commits by itself is not called again', async () => {
  const [table, stop] = [await e.table('id INT'), await e.table('id INT', '(8)')];
  const procedure = await e.procedure(
    'a INT',
    `IF a IN (SELECT id FROM ${stop}) THEN ${e.raise('Not now')}; END IF; INSERT INTO ${table} VALUES (a); COMMIT`,
  );
  const dir = e.write(lines(10, String));
  const run = () => failureOf(e.runOn(dir, { mode: 'call', procedure, commitEvery: 3 }));
  expect(await run()).toMatch(/^OutcomeUnknown: .*line 8.* first 6 of 10 rows are published, and perhaps some/);
  await e.db.query(`DELETE FROM ${stop}`);
  const refusal = await run();
  expect(refusal).toMatch(/^OutcomeUnknown: .*and perhaps more/);
  expect(await e.rows(table)).toHaveLength(7);
  await e.db.query(refusal.slice(refusal.indexOf('DELETE FROM')));
});

test('partitions, and columns that the input lacks, are checked before the first part', async () => {
  const ranged = await e.table('id INT', undefined, 'PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (3))');
  expect(await e.refusal('1\n2\n3\n', { table: ranged, commitEvery: 1 })).toMatch(/line 3: .*no partition/);

  const table = await e.table('id INT PRIMARY KEY, n INT, m INT NOT NULL, UNIQUE (n, m)', '(1, 1, 5), (2, 2, 5)');
  const upsert = { table, mode: 'upsert', key: ['id'], columns: ['id', 'n'], commitEvery: 1 };
  expect(await e.refusal('1,7\n2,7\n', upsert)).toMatch(/line 2, columns n, m: Duplicate entry '7-5'/);
  expect(await e.refusal('1,7\n3,3\n', upsert)).toMatch(/line 2: Field 'm' doesn't have a default/);
  expect(await e.refusal('1,7\n2,1\n', { ...upsert, mode: 'update', key: ['m'], columns: ['n', 'm'] })).toMatch(
    /^Refused: No index .*`destination.commitEvery`.* CREATE INDEX/,
  );
});
