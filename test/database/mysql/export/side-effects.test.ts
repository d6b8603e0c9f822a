import { expect, onTestFinished, test } from 'vitest';
import { useExports } from './harness';

const e = useExports();

async function procedureFor(table: string, body: string, sqlMode = 'STRICT_ALL_TABLES') {
  await e.db.query(`SET sql_mode = '${sqlMode}'; CREATE PROCEDURE add_${table}(n INT) BEGIN ${body}; END`);
  return { mode: 'call', procedure: `add_${table}` };
}

test('a bad line after a procedure has committed is reported with the calls that took effect', async () => {
  const table = await e.table('n INT PRIMARY KEY');
  const call = await procedureFor(table, `INSERT INTO ${table} VALUES (n); COMMIT`);
  await expect(e.run('1\n2\n1\n3\n', call)).rejects.toMatchObject({
    type: 'OutcomeUnknown',
    message: expect.stringMatching(/line 3.* have taken effect. The outcome is not known/),
  });
  expect(await e.rows(table)).toEqual(['1', '2']);
});

test.each(['staged', 'direct'])('a value that a lax procedure would change stops a %s export', async (database) => {
  const table = await e.table('n TINYINT');
  const call = await procedureFor(table, `INSERT INTO ${table} VALUES (n)`, '');
  await expect(e.run('1\n300\n', { database, ...call })).rejects.toThrow(/line 2.*Out of range/);
  expect(await e.rows(table)).toEqual([]);
});

test.each(['staged', 'direct'])(
  'a failed %s export says so if a trigger wrote what cannot roll back',
  async (database) => {
    const [table, log] = [await e.table('n INT PRIMARY KEY'), await e.table('n INT', undefined, 'ENGINE = MyISAM')];
    await e.db.query(
      `CREATE TRIGGER on_${table} AFTER INSERT ON ${table} FOR EACH ROW INSERT INTO ${log} VALUES (NEW.n)`,
    );
    expect(await e.refusal('1\n1\n', { database, table })).toMatch(
      /^OutcomeUnknown: .*line 2.*cannot roll back.*The outcome is not known/,
    );
    expect(await e.rows(log)).toContain('1');
  },
);

test('a replace deletes no row of a child table that the account cannot see', async () => {
  const table = await e.table('id INT PRIMARY KEY, n INT', '(1, 0)');
  const child = await e.table(`id INT, FOREIGN KEY (id) REFERENCES ${table} (id) ON DELETE CASCADE`, '(1)');
  await e.db.query(
    `REVOKE ALL ON ${e.db.name}.* FROM ${e.user}; GRANT SELECT, INSERT, DELETE ON ${table} TO ${e.user}`,
  );
  onTestFinished(() => e.db.query(`GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON ${e.db.name}.* TO ${e.user}`));
  const replace = { database: 'direct', table, mode: 'replace' };
  expect(await e.run('1,5\n', replace)).toMatchObject({ deleted: 1 });
  expect([await e.rows(table), await e.rows(child)]).toEqual([['1|5'], ['1']]);

  await e.table(`id INT, FOREIGN KEY (id) REFERENCES ${table} (id)`, '(1)');
  expect(await e.refusal('2,6\n', replace)).toContain('foreign key constraint fails');
});
