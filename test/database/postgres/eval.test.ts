import { expect, test } from 'vitest';
import { driverOf, parseJdbcUrl } from '../../../databases/drivers';
import { startPgBouncer } from '../../faults/support/private-postgres';
import { useDatabase } from '../../support/databases';
import { decant, until } from '../../support/decant';

const db = useDatabase('postgres');

/** The count, and then the rows. */
async function run(sql: string, url = db.url, signal = new AbortController().signal) {
  const login = { ...parseJdbcUrl(url), username: db.username };
  const rows: unknown[] = [];
  const count = await driverOf(login).runStatement(login, sql, signal, async (part) => {
    if ('cells' in part) rows.push(part.cells);
  });
  return [count, ...rows];
}

test("prints what Sqoop's eval does", async () => {
  await db.query(`CREATE TABLE t (a bool, b int2, c real, d varchar(6), e numeric(5,2), f time(1), g int[], h bytea);
    INSERT INTO t VALUES (true, 1, 1e15, '東?', 1.5, '07:08:09.1', '{1,NULL}', '\\x00ff'); INSERT INTO t DEFAULT VALUES`);
  const { stdout } = await decant(['eval', '--connect', db.url, '--username', db.username, '-e', 'TABLE t']);
  const rule = '-'.repeat(102);
  expect(stdout.split('\n')).toEqual([
    rule,
    '| a | b      | c               | d      | e       | f           | g           | h                    | ',
    rule,
    '| t | 1      | 1e+15           | 東?     | 1.50    | 07:08:09.1  | {1,NULL}    | \\x00ff               | ',
    '| (null) | (null) | (null)          | (null) | (null)  | (null)      | (null)      | (null)               | ',
    rule,
    '',
  ]);
});

test('several statements share one transaction, whose commit may fail', async () => {
  await db.query('CREATE TABLE u (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)');
  expect(await run('INSERT INTO u VALUES (1), (2); DELETE FROM u WHERE id = 2')).toEqual([2]);
  await expect(run('DELETE FROM u; SELECT 1 / 0')).rejects.toThrow('division by zero');
  await expect(run('INSERT INTO u VALUES (1), (3)')).rejects.toMatchObject({ code: 'BadSql' });
  await expect(run('DELETE FROM u; COPY u FROM STDIN')).rejects.toThrow('decant export');
  await expect(run('COPY u TO STDOUT')).rejects.toThrow('decant import');
  expect(await db.query('TABLE u')).toEqual([{ id: '1' }]);
});

test("runs under the server's settings and the URL's, and never without the URL's", async () => {
  await db.query(`CREATE SCHEMA s; ALTER DATABASE ${db.name} SET lock_timeout = '7s'`);
  const url = `${db.url}?currentSchema=s`;
  const sql =
    "SAVEPOINT p; ROLLBACK TO p; SELECT current_schema, current_setting('lock_timeout'), '; commit; x'; COMMIT;";
  expect(await run(sql, url)).toEqual([0, ['s', '7s', '; commit; x']]);
  await expect(run('COMMIT; SELECT current_schema', url)).rejects.toThrow('would not outlast a COMMIT');
  expect(await run('COMMIT; SELECT current_schema')).toEqual([0, ['public']]);
});

test('through PgBouncer it commits, leaves no setting behind, and can be interrupted', async (context) => {
  await db.query('CREATE SCHEMA pooled; CREATE TABLE pooled.t (id int)');
  const url = `jdbc:postgresql://127.0.0.1:${await startPgBouncer(context)}/${db.name}`;
  expect(await run('INSERT INTO t VALUES (1)', `${url}?currentSchema=pooled`)).toEqual([1]);
  for (let backend = 0; backend < 4; backend++)
    expect(await run('SELECT current_schema', url)).toEqual([1, ['public']]);

  const sql = 'DELETE FROM pooled.t; SELECT pg_sleep(600)';
  const isRunning = async () =>
    (await db.query(`SELECT FROM pg_stat_activity WHERE query = '${sql}' AND state = 'active'`)).length > 0;
  const controller = new AbortController();
  const ended = expect(run(sql, url, controller.signal)).rejects.toThrow('Interrupted.');
  await until('the statement', isRunning);
  controller.abort(new Error('Interrupted.'));
  await ended;
  await until('its end', async () => !(await isRunning()));
  expect(await db.query('TABLE pooled.t')).toEqual([{ id: '1' }]);
});
