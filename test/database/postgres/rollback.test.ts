// What keeping rows and rolling back do on PostgreSQL alone. The rest is in test/database/contract.
import { expect, test } from 'vitest';
import { parseJdbcUrl } from '../../../databases/drivers';
import { rollBack } from '../../../transfer/export/publish';
import { until } from '../../support/decant';
import { useExportSteps } from './export-steps';

const { db, run, rows, refusal } = useExportSteps();
const KEEP = { mode: 'replace', keepPrevious: true };

function back(table: string, role = 'postgres', announce: (notice: string) => void = expect.unreachable) {
  const login = { ...parseJdbcUrl(db.url), username: role, password: role };
  return rollBack(login, { table }, new AbortController().signal, announce);
}

/** A rollback that must fail, and change neither table. */
async function refusedBack(table: string, role?: string): Promise<string> {
  const both = async () => [await rows(table), await rows(`_decant_previous_${table}`)];
  const before = await both();
  const { message } = await back(table, role).then(
    () => expect.unreachable('It rolled back'),
    (error) => error,
  );
  expect(await both()).toEqual(before);
  return message;
}

async function exporterOf(table: string): Promise<string> {
  const role = await db.createRole();
  await db.query(
    `DROP TABLE IF EXISTS _decant_ledger; GRANT CREATE ON SCHEMA public TO ${role}; GRANT ALL ON ${table} TO ${role}`,
  );
  return role;
}

test('whole rows come back to their partitions, with their identities and children', async () => {
  await db.query(`CREATE TABLE parts (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int,
      twice int GENERATED ALWAYS AS (2 * n) STORED, j json, s text COLLATE "C") PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (2); CREATE TABLE high PARTITION OF parts DEFAULT;
    INSERT INTO parts (n, j, s) VALUES (1, '{"a":  1}', 'x'), (2, NULL, '');
    CREATE TABLE child (id int REFERENCES parts ON DELETE CASCADE); INSERT INTO child VALUES (1)`);
  const all = () => rows('parts', 'tableoid::regclass, *');
  const old = await all();
  await run('1,5\n9,9\n', { table: 'parts', ...KEEP, columns: ['id', 'n'] });
  const fresh = await all();
  await db.query('INSERT INTO child VALUES (9)');
  expect(await refusedBack('parts')).toMatch(/child with id=9 .* _decant_previous_parts/);
  await db.query('DELETE FROM child WHERE id = 9');
  await back('parts');
  expect(await all()).toEqual(old);
  await back('parts');
  expect(await all()).toEqual(fresh);
  expect(await rows('child')).toEqual(['1']);
});

test('long names keep their rows apart, and an empty table comes back empty', async () => {
  const [a, b] = [`${'é'.repeat(31)}A`, `${'é'.repeat(31)}a`];
  await db.query(`CREATE TABLE "${a}" (n int); CREATE TABLE "${b}" AS SELECT 1 AS n`);
  for (const table of [a, b]) await run('2\n', { table, ...KEEP });
  for (const table of [a, b]) await back(table);
  expect([await rows(`"${a}"`), await rows(`"${b}"`)]).toEqual([[], ['1']]);
});

test.each([
  ['added', 'ALTER TABLE $ ADD m int', 'column m is integer in added, and missing in _decant_previous_added'],
  ['renamed', 'ALTER TABLE $ RENAME n TO m', 'column n is missing in renamed'],
  ['rounded', 'ALTER TABLE $ ALTER n TYPE numeric(2)', 'column n is numeric(2,0) in rounded, and numeric in'],
  ['viewed', 'CREATE VIEW look AS TABLE _decant_previous_$', 'view look depends on'],
  [
    'triggered',
    `CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n = NEW.n + 1; RETURN NEW; END';
     CREATE TRIGGER bump BEFORE INSERT ON $ FOR EACH ROW EXECUTE FUNCTION bump()`,
    'a trigger or rule of triggered changes the rows',
  ],
])('a rollback stops at a table that has been %s', async (table, change, message) => {
  await db.query(`CREATE TABLE ${table} AS SELECT 1.5 AS n`);
  await run('2\n', { table, ...KEEP });
  await db.query(change.replace('$', table));
  expect(await refusedBack(table)).toContain(message);
});

test('a bad row among several is named, where the server computes a column', async () => {
  await db.query(
    'CREATE TABLE several (n int, twice int GENERATED ALWAYS AS (2 * n) STORED); INSERT INTO several VALUES (1), (7)',
  );
  await run('2\n', { table: 'several', ...KEEP, columns: ['n'] });
  await db.query('ALTER TABLE several ADD CHECK (n < 7)');
  expect(await refusedBack('several')).toContain('The row with n=7, column n: ');
});

test('a rollback that loses its connection in the commit says that a second could undo it', async () => {
  await db.query('CREATE TABLE lost AS SELECT 1 AS n');
  await run('2\n', { table: 'lost', ...KEEP });
  // The server runs a held cursor at the commit.
  await db.query(`CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
      EXECUTE 'DECLARE c CURSOR WITH HOLD FOR SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(9)'; RETURN NULL; END$$;
    CREATE TRIGGER hang_up AFTER INSERT ON lost FOR EACH ROW EXECUTE FUNCTION hang_up()`);
  expect(await refusedBack('lost')).toContain('may have been committed');
});

test('rows are not kept where a copy could not bring them back, or would be published', async () => {
  await db.query(`CREATE TABLE above (n int PRIMARY KEY); CREATE TABLE below () INHERITS (above);
    CREATE VIEW shown AS TABLE below; ALTER TABLE below REPLICA IDENTITY FULL`);
  expect(await refusal('1\n', { table: 'above', ...KEEP })).toMatch(/keepPrevious.* inherit from above/);
  expect(await refusal('1\n', { table: 'shown', ...KEEP })).toMatch(/keepPrevious.* is a view/);
  await run('1\n', { table: 'below', ...KEEP });
  await db.query('CREATE PUBLICATION everything FOR ALL TABLES');
  const messages = [await refusal('1\n', { table: 'below', ...KEEP }), await refusedBack('below')];
  await db.query('DROP PUBLICATION everything');
  for (const message of messages) expect(message).toContain('the publication everything');
});

test('the copy shows its rows to nobody who cannot read the target, and keeps its owner', async () => {
  await db.query('CREATE TABLE secret AS SELECT 1 AS n');
  const [role, backup, stranger] = [await exporterOf('secret'), await db.createRole(), await db.createRole()];
  await db.query(`GRANT SELECT ON secret TO ${backup};
    ALTER DEFAULT PRIVILEGES FOR ROLE ${role}, postgres GRANT ALL ON TABLES TO PUBLIC, ${backup}, ${stranger}`);
  const as = async (user: string, sql: string) => (await db.connect(user)).query(`${sql} _decant_previous_secret`);
  await run('2\n', { table: 'secret', ...KEEP }, { role });
  await back('secret');
  expect(await as(backup, 'TABLE')).toEqual([{ n: '2' }]);
  await expect(as(backup, 'DELETE FROM')).rejects.toThrow('permission denied');
  await expect(as(stranger, 'TABLE')).rejects.toThrow('permission denied');
  await run('3\n', { table: 'secret', ...KEEP }, { role });

  await db.query(`GRANT ALL ON secret TO ${stranger}; GRANT CREATE ON SCHEMA public TO ${stranger}`);
  expect(await refusedBack('secret', stranger)).toContain(`belongs to ${role}.`);
  await db.query('ALTER TABLE secret ENABLE ROW LEVEL SECURITY');
  expect(await refusedBack('secret', role)).toContain('Row security');
  expect(await refusedBack('secret')).toContain('who may not read and replace all of secret');
  await db.query('ALTER TABLE _decant_previous_secret OWNER TO postgres');
  await back('secret');
  expect(await as(backup, 'TABLE')).toEqual([]);
  expect(await as('postgres', 'TABLE')).toEqual([{ n: '3' }]);
});

test('a rollback that waits for a reader of the copy names it, and happens once', async () => {
  await db.query('CREATE TABLE busy AS SELECT 1 AS n');
  await run('2\n', { table: 'busy', ...KEEP });
  const holder = await db.connect();
  const [{ pid }] = await holder.query('BEGIN; SELECT pg_backend_pid() AS pid FROM _decant_previous_busy');
  const notices: string[] = [];
  const running = back('busy', 'postgres', (notice) => notices.push(notice));
  expect(await until('a notice', () => notices[0])).toContain(`process ${pid} `);
  await holder.query('COMMIT; INSERT INTO busy VALUES (3)');
  await running;
  expect([await rows('busy'), await rows('_decant_previous_busy')]).toEqual([['1'], ['2', '3']]);
});
