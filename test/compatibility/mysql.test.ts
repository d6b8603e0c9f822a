// Each kind of run once, on a version of MySQL that the other tests do not meet.
import { mkdirSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { linesIn } from '../database/contract/imports';
import { numbers, range } from '../database/mysql/import/source';
import { EVERY_TYPE, useScene } from '../database/mysql/proof/scene';
import { createTestDatabase } from '../support/mysql';

const { db, newDir, start, runImport } = useScene();

async function runExport(dir: string, destination: object, rest: object = {}) {
  const job = { source: { dir: `file://${dir}` }, destination: { database: 'root', ...destination }, ...rest };
  return (await start('ExportWorkflow', job)).result();
}

test.for(['text', 'parquet', 'avro'])('every type goes to %s and back', async (type) => {
  const [from, to] = [`from_${type}`, `to_${type}`];
  await db.query(`${EVERY_TYPE.replaceAll(' every ', ` ${from} `)}; DELETE FROM ${from} WHERE id = 2;
    ALTER TABLE ${from} ADD doc JSON; UPDATE ${from} SET doc = '{"é": [1, null]}' WHERE id = 1;
    CREATE TABLE ${to} LIKE ${from}`);
  const { dir } = await runImport({ table: from }, { format: { type }, validate: true, parallelism: 2 });
  await runExport(dir, { table: to }, { validate: true });
  expect(await db.query(`SELECT * FROM ${to} ORDER BY id`)).toEqual(
    await db.query(`SELECT * FROM ${from} ORDER BY id`),
  );
});

test("another connection's statement with an emoji stops nothing", async () => {
  await db.query('CREATE TABLE few (id INT PRIMARY KEY); INSERT INTO few VALUES (1); CREATE TABLE few_copy LIKE few');
  const other = await createTestDatabase();
  await db.query(`SELECT GET_LOCK('${other.name}', 0)`);
  const waiting = other.query(`SELECT GET_LOCK('${other.name}', 250), '😀', 'x'`);
  try {
    await runExport((await runImport({ table: 'few' })).dir, { table: 'few_copy' });
  } finally {
    await db.query(`SELECT RELEASE_LOCK('${other.name}')`);
    await waiting;
    await other.drop();
  }
  expect(await db.query('SELECT * FROM few_copy')).toEqual(await db.query('SELECT * FROM few'));
});

test('a date from a UNION is a date', async () => {
  await db.query("CREATE TABLE days (day DATE); INSERT INTO days VALUES ('2024-02-29')");
  const query = 'SELECT day FROM days WHERE $CONDITIONS UNION ALL SELECT day FROM days WHERE $CONDITIONS';
  expect(linesIn((await runImport({ query }, { parallelism: 1 })).dir)).toEqual(['2024-02-29', '2024-02-29']);
});

test('a snapshot and then an increment deliver each row once', async () => {
  await db.query(`CREATE TABLE events (id INT PRIMARY KEY); INSERT INTO events SELECT n FROM ${numbers(100)}`);
  const incremental = { mode: 'append', column: 'id', name: 'events' };
  const { dir, snapshot } = await runImport({ table: 'events', consistent: true }, { incremental, parallelism: 3 });
  await db.query('INSERT INTO events VALUES (100), (101)');
  await runImport({ table: 'events' }, { incremental }, dir);
  expect(snapshot.connections).toBe(3);
  expect(linesIn(dir).map(Number)).toEqual(range(0, 101));
});

test.for([
  [{ mode: 'insert', columns: ['v', 'note'] }, '1:a 2:b 3:x 4:y'],
  [{ mode: 'update', key: ['id'] }, '1:a 2:x'],
  [{ mode: 'upsert', key: ['id'] }, '1:a 2:x 3:y'],
  [{ mode: 'replace' }, '2:x 3:y'],
  [{ mode: 'replace-where', where: 'id > 1' }, '1:a 2:x 3:y'],
] as const)('an export with %o', async ([destination, expected]) => {
  const table = destination.mode.replace('-', '_').concat('_target');
  await db.query(`CREATE TABLE ${table} (id INT AUTO_INCREMENT PRIMARY KEY, note TEXT, v INT);
    INSERT INTO ${table} (note) VALUES ('a'), ('b')`);
  const dir = newDir();
  mkdirSync(dir, { recursive: true });
  writeFileSync(`${dir}/part`, '2,x\n3,y\n');
  await runExport(dir, { table, columns: ['id', 'note'], ...destination });
  const rows = await db.query(`SELECT id, note FROM ${table} ORDER BY id`);
  expect(rows.map(({ id, note }) => `${id}:${note}`).join(' ')).toBe(expected);
});
