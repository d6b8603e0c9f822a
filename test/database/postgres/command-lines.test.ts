import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { useDatabase } from '../../support/databases';
import { decant, tempDir } from '../../support/decant';

const db = useDatabase('postgres');
const tool = (name: string, flags: string) =>
  decant([name, '--connect', db.url, '--username', db.username, ...flags.split(' ')]);

beforeAll(async () => {
  await db.query(`CREATE SCHEMA "Old"; CREATE TABLE "Old".sale (id int); CREATE SCHEMA shop;
    CREATE TABLE shop."Item" ("Id" int PRIMARY KEY, note text, sold bool, unread int);
    INSERT INTO shop."Item" VALUES (1, E'a,"b"\\r\\nc', true, 0), (2, '', false, 0), (3, NULL, NULL, 0);
    CREATE TABLE shop.copy (id int PRIMARY KEY, note text, sold bool);
    CREATE TABLE public."Item" (other int); CREATE TABLE public.copy (other int)`);
});

test("--direct writes the server's CSV from a schema's table, and reads it back", async () => {
  const dir = `${tempDir()}/out`;
  const csv = '--direct -m 1 -- --schema shop --boolean-true-string yes --boolean-false-string no';
  const imported = await tool('import', `--table Item --columns Id,note,sold --target-dir file://${dir} ${csv}`);
  expect(imported.code, imported.stderr).toBe(0);
  expect(readFileSync(`${dir}/part-m-00000`, 'utf8')).toBe('1,"a,""b""\r\nc",yes\n2,"",no\n3,,\n');

  // Sqoop never quotes this key, so its case is of no account.
  const upsert = '--update-key ID --update-mode allowinsert';
  const exported = await tool('export', `--table copy --export-dir file://${dir} ${upsert} ${csv}`);
  expect(exported.code, exported.stderr).toBe(0);
  expect(await db.query('TABLE shop.copy ORDER BY id')).toEqual(
    await db.query('SELECT "Id" AS id, note, sold FROM shop."Item" ORDER BY 1'),
  );
});

test('a table that is not found comes with the way to name it', async () => {
  const dir = `file://${tempDir()}`;
  const [folded, dotted, wrongCase, listed] = await Promise.all([
    tool('import', `--driver org.postgresql.Driver --table SHOP.COPY --columns ID --warehouse-dir ${dir} --dry-run`),
    tool('import', `--table shop.copy --warehouse-dir ${dir} --dry-run`),
    tool('export', `--table ITEM --export-dir ${dir} --dry-run`),
    tool('list-tables', '-- --schema Old'),
  ]);
  expect(folded.stdout, folded.stderr).toMatch(/^Columns:\n {2}id +integer not null\nSplits/);
  expect(dotted.stderr).toContain('give --table copy and end the line with -- --schema shop.');
  expect(wrongCase.stderr).toContain('Names are matched in their exact case');
  expect(listed.stdout).toBe('sale\n');
});
