import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import type { ResultPart } from '../../../databases/database';
import { driverOf, parseJdbcUrl } from '../../../databases/drivers';
import { DATABASE_KINDS, series, useDatabase } from '../../support/databases';
import { decant, tempDir, until } from '../../support/decant';

const SLEEPING = {
  mysql: { sleep: 'SLEEP', sessions: 'information_schema.PROCESSLIST WHERE INFO' },
  postgres: { sleep: 'pg_sleep', sessions: "pg_stat_activity WHERE state = 'active' AND query" },
};

describe.each(DATABASE_KINDS)('eval on %s', (kind) => {
  const db = useDatabase(kind);
  function run(sql: string, receive = async (_: ResultPart) => {}, signal = new AbortController().signal) {
    const login = { ...parseJdbcUrl(db.url), username: db.username };
    return driverOf(login).runStatement(login, sql, signal, receive);
  }

  test('commits a statement once, and nothing of one that fails', async () => {
    await run('CREATE TABLE t (id INT PRIMARY KEY, n INT)');
    expect(await run('INSERT INTO t VALUES (1, 0), (2, 0);')).toBe(2);
    expect(await run('UPDATE t SET n = n + 1 WHERE id = 2')).toBe(1);
    await expect(run('INSERT INTO t VALUES (3, 0), (1, 0)')).rejects.toThrow(/duplicate/i);
    expect(await db.query('SELECT id, n FROM t ORDER BY id')).toEqual([
      { id: '1', n: '0' },
      { id: '2', n: '1' },
    ]);
  });

  test('gives every row in order, whatever its size, to a reader that takes its time', async () => {
    const rows: unknown[] = [];
    const text = "CASE n WHEN 2 THEN NULL WHEN 3 THEN '' WHEN 4 THEN REPEAT('東', 300000) ELSE 'é' END";
    await run(`SELECT n, ${text} AS s FROM ${series(20_000)} ORDER BY n`, async (part) => {
      rows.push('cells' in part ? part.cells : part.headings.map(({ name }) => name));
      if (rows.length % 1000 === 0) await db.query('SELECT 1');
    });
    const special: Record<number, string | null> = { 2: null, 3: '', 4: '東'.repeat(300_000) };
    const expected = Array.from({ length: 20_000 }, (_, i) => [`${i + 1}`, i + 1 in special ? special[i + 1] : 'é']);
    expect(rows).toEqual([['n', 's'], ...expected]);
  });

  test('stops on the server when it is interrupted', async () => {
    const { sleep, sessions } = SLEEPING[kind];
    const sql = `SELECT ${sleep}(600) AS ${db.name}`;
    const isRunning = async () => (await db.query(`SELECT 1 FROM ${sessions} = '${sql}'`)).length > 0;
    const controller = new AbortController();
    const ended = expect(run(sql, undefined, controller.signal)).rejects.toThrow('Interrupted.');
    await until('the statement', isRunning);
    controller.abort(new Error('Interrupted.'));
    await ended;
    await until('its end', async () => !(await isRunning()));
  });
});

describe.each(DATABASE_KINDS)('all the tables of %s', (kind) => {
  const db = useDatabase(kind);
  const tool = (name: string, ...flags: string[]) =>
    decant([name, '--connect', db.url, '--username', db.username, ...flags]);

  test('are listed one to a line, and each is imported', async () => {
    await db.query(`CREATE TABLE "a b" (id INT PRIMARY KEY); INSERT INTO "a b" VALUES (1), (2);
      CREATE TABLE "Mixed" (id INT); INSERT INTO "Mixed" VALUES (3); CREATE TABLE secret (id INT);
      CREATE VIEW v AS SELECT id FROM "Mixed"`);
    // As in Sqoop, only MySQL's views count as tables.
    const views = kind === 'mysql' ? { v: '3\n' } : {};
    const names = ['Mixed', 'a b', 'secret', ...Object.keys(views)];
    expect(await tool('list-tables')).toEqual({ code: 0, stdout: `${names.join('\n')}\n`, stderr: '' });
    const server = ['--connect', db.url.replace(db.name, ''), '--username', db.username];
    expect((await decant(['list-databases', ...server])).stdout.split('\n')).toContain(db.name);

    const dir = tempDir();
    const imported = await tool('import-all-tables', '--warehouse-dir', `file://${dir}`, '--exclude-tables', 'secret');
    expect(imported.code, imported.stderr).toBe(0);
    const files = readdirSync(dir)
      .filter((table) => table !== '.decant')
      .map((table) => [table, readFileSync(`${dir}/${table}/part-m-00000`, 'utf8')]);
    expect(Object.fromEntries(files)).toEqual({ Mixed: '3\n', 'a b': '1\n2\n', ...views });
  });
});
