import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, type TestContext, test } from 'vitest';
import { decant, shortLimits, startDecant, tempDir, until } from '../support/decant';
import { createTestDatabase } from '../support/mysql';

/** A table that holds one old row, and a directory with these files. */
async function scene(context: TestContext, files: Record<string, string | Buffer>) {
  const db = await createTestDatabase();
  context.onTestFinished(() => db.drop());
  await db.query(
    "CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(20), day DATE); INSERT INTO t VALUES (1, 'old', NULL)",
  );
  const dir = join(tempDir(context), 'in');
  mkdirSync(dir);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(dir, name), content);
  const target = ['--connect', db.url, '--username', 'root', '--table', 't'];
  return {
    dir,
    target,
    line: (...flags: string[]) => ['export', ...target, '--export-dir', `file://${dir}`, ...flags],
    rows: async () => (await db.query('SELECT * FROM t ORDER BY id')).map((row) => Object.values(row)),
  };
}

const OLD = [[1, 'old', null]];

test.concurrent("upserts Hive's files, and reports in Sqoop's words and as JSON", async (context) => {
  const { line, rows } = await scene(context, { a: '1\x01new\x01\\N\n', 'b.gz': gzipSync('2\x01\\N\x012024-03-05\n') });
  const hive = '--input-fields-terminated-by \\001 --input-null-string \\\\N --input-null-non-string \\\\N'.split(' ');
  const { code, stdout, stderr } = await decant(
    line(...hive, '--update-key', 'id', '--update-mode', 'allowinsert', '--json'),
  );
  expect(stderr).toMatch(/Beginning export of t\n.*1 inserted, 1 updated\..*Exported 2 records\.\n$/s);
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ rows: 2, inserted: 1, updated: 1, unmatched: 0, deleted: 0 });
  expect(await rows()).toEqual([
    [1, 'new', null],
    [2, null, '2024-03-05'],
  ]);
});

test.concurrent('a bad value exits 1 with its place and a flag, and changes nothing', async (context) => {
  const { dir, line, rows } = await scene(context, { a: '2,"two\nlines",null\n3,x,\\N\n' });
  const { code, stderr } = await decant(line());
  expect(stderr).toContain(`Error during export: file://${dir}/a, line 3, column day: the value \\N is not a date.`);
  expect(stderr).toContain('--input-null-non-string');
  expect(code).toBe(1);
  expect(await rows()).toEqual(OLD);
});

test.concurrent('a dry run changes nothing, and a rollback undoes a replace', async (context) => {
  const { line, target, rows } = await scene(context, { 'a.csv': '\uFEFFDay,Note,ID\r\n2024/3/5,"a ""b""",5\r\n' });
  const replace = line('--header', '--replace', '--keep-previous');
  expect((await decant([...replace, '--dry-run'])).stdout).toContain('Publish: t, replace, by one RENAME TABLE');
  expect(await rows()).toEqual(OLD);

  expect((await decant(replace)).stderr).toContain('1 inserted, 1 deleted.');
  expect(await rows()).toEqual([[5, 'a "b"', '2024-03-05']]);
  expect((await decant(['rollback', ...target])).code).toBe(0);
  expect(await rows()).toEqual(OLD);
});

test.concurrent('after a crash, the same command starts over if the files have changed', async (context) => {
  const many = Array.from({ length: 20_000 }, (_, id) => `${id + 2},stale,null\n`).join('');
  const { dir, line, rows } = await scene(context, { a: many });
  const slowly = line('--max-rows-per-second', '100');
  const crashed = startDecant(slowly, shortLimits({ heartbeat: 6000 }));
  context.onTestFinished(() => void crashed.process.kill('SIGKILL'));
  await until('the load', () => /copying|loading/.test(crashed.output.stderr));
  crashed.process.kill('SIGKILL');
  await crashed.finished;
  writeFileSync(join(dir, 'a'), '2,fresh,null\n');

  const { code, stderr } = await decant(slowly);
  expect(stderr).toMatch(/Picking up .*Starting over .*Exported 1 records/s);
  expect(code).toBe(0);
  expect(await rows()).toEqual([...OLD, [2, 'fresh', null]]);
});

test.concurrent('a scan lists the bad columns and their flags, and an export sets those rows aside', async (context) => {
  const { dir, line, rows } = await scene(context, {
    a: `2,${'long'.repeat(6)},\\N\n3,x,2024-02-30\n4,y,2024-02-29\n`,
  });
  const scan = await decant(line('--dry-run', '--scan'));
  expect(scan.stdout).toMatch(
    /cannot know.*3 rows read, 2 bad.*note: 1 row.*too long.*day: 1 row.*--input-null-non-string.*line 2: "2024-02-30"/s,
  );
  expect([scan.code, await rows()]).toEqual([1, OLD]);

  const { code, stdout } = await decant(line('--max-bad-rows', '2', '--bad-rows-dir', `file://${dir}-bad`, '--json'));
  const { badRows, badRowsFile } = JSON.parse(stdout);
  expect([code, badRows, await rows()]).toEqual([0, 2, [...OLD, [4, 'y', '2024-02-29']]]);
  expect(readFileSync(new URL(badRowsFile), 'utf8')).toMatch(
    /^.*"line":1,.*\n.*"line":2,"column":"day".*"text":"3,x,2024-02-30"}\n$/,
  );
});
