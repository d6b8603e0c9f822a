import { writeFileSync } from 'node:fs';
import { test } from 'vitest';
import { lines } from '../database/mysql/export/harness';
import { client } from '../faults/support/runs';
import { decant, startDecant, tempDir, until } from '../support/decant';
import { createTestDatabase } from '../support/mysql';

test('a command that is interrupted, and then terminated, counts its rows, and the next finishes', async (t) => {
  const db = await createTestDatabase();
  t.onTestFinished(db.drop);
  await db.query(`CREATE TABLE t (id INT); CREATE TABLE gate (id INT PRIMARY KEY); INSERT INTO gate VALUES (3), (5);
    CREATE TRIGGER pass AFTER INSERT ON t FOR EACH ROW DELETE FROM gate WHERE id = NEW.id`);
  const file = `${tempDir(t)}/in`;
  writeFileSync(file, lines(6, String));
  const line = ['export', '--connect', db.url, '--username', 'root', '--table', 't', '--export-dir', `file://${file}`];
  line.push('--commit-every', '2');
  await db.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
  const ids = async () => (await db.query('SELECT id FROM t ORDER BY id')).map(({ id }) => id).join(' ');

  async function startUpTo(id: number, published: string) {
    await db.query(`COMMIT; BEGIN; SELECT * FROM gate WHERE id >= ${id} FOR UPDATE`);
    const command = startDecant(line);
    t.onTestFinished(() => void command.process.kill('SIGKILL'));
    await until('the parts before the locked row', async () => (await ids()) === published, 180_000);
    return command;
  }

  const interrupted = await startUpTo(3, '1 2');
  interrupted.process.kill('SIGINT');
  const first = await interrupted.finished;
  t.expect(first.stderr).toContain('The run was cancelled. The first 2 of 6 rows are published');
  t.expect(first.code).toBe(1);

  const terminated = await startUpTo(5, '1 2 3 4');
  await client.workflow.getHandle(/Workflow (\S+)/.exec(terminated.output.stderr)?.[1] as string).terminate();
  t.expect((await terminated.finished).stderr).toMatch(/terminated.* The first 4 of 6 rows are published/);

  await db.query('COMMIT');
  t.expect((await decant(line)).stderr).toMatch(/went on after them.*6 inserted.*Exported 6 records/s);
  t.expect(await ids()).toBe('1 2 3 4 5 6');
});
