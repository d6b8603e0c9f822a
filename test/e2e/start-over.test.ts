import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { decant, shortLimits, startDecant, tempDir, until } from '../support/decant';
import { createTestDatabase } from '../support/mysql';

test('an import that is picked up after its table has changed starts over', async () => {
  const db = await createTestDatabase();
  onTestFinished(() => db.drop());
  await db.query('CREATE TABLE t (id INT PRIMARY KEY)');
  await db.query('INSERT INTO t VALUES ?', [Array.from({ length: 20_000 }, (_, id) => [id])]);
  const dir = join(tempDir(), 't');
  const source = ['--connect', db.url, '--username', 'root', '--table', 't', '-m', '1'];
  const args = ['import', ...source, '--target-dir', `file://${dir}`, '--max-rows-per-second', '100'];

  const crashed = startDecant(args, shortLimits({ heartbeat: 6000 }));
  onTestFinished(() => void crashed.process.kill('SIGKILL'));
  await until('the copy', () => crashed.output.stderr.includes('copying'));
  crashed.process.kill('SIGKILL');
  await crashed.finished;
  await db.query("DELETE FROM t WHERE id <> 7; ALTER TABLE t ADD note VARCHAR(9) DEFAULT 'new'");
  await db.query('ALTER TABLE t MODIFY id DECIMAL(6,1)');

  const { code, stderr } = await decant(args);
  expect(stderr).toMatch(/Picking up .*Starting over .*its input has changed.*Retrieved 1 records/s);
  expect(code).toBe(0);
  expect(readFileSync(join(dir, 'part-m-00000'), 'utf8')).toBe('7.0,new\n');
});
