import { join } from 'node:path';
import type { TestContext } from 'vitest';
import { closeGate } from '../faults/support/gate';
import { startDecant, tempDir } from '../support/decant';
import { createTestDatabase } from '../support/mysql';
import { discard, fresh, kinit, lines } from './cluster';

const ROWS = Array.from({ length: 400 }, (_, index) => [index + 1, `név ${index + 1}`]);
export const asLines = (delimiter = ',') => ROWS.map((row) => row.join(delimiter)).sort();

/** The table `item` and an empty `copy`, a directory on the secured cluster, and a ticket cache of the test's own. */
export async function secureScene(t: TestContext) {
  const db = await createTestDatabase();
  t.onTestFinished(() => db.drop());
  await db.query('CREATE TABLE item (id int PRIMARY KEY, name varchar(20)); CREATE TABLE copy LIKE item');
  await db.query('INSERT INTO item VALUES ?', [ROWS]);
  const gate = await closeGate(db);
  const dir = await fresh();
  t.onTestFinished(async () => void (await discard(dir)));
  const cache = join(tempDir(t), 'tickets');
  await kinit(cache);

  function start(tool: string, flags: string[], env: NodeJS.ProcessEnv = {}) {
    const running = startDecant([tool, '--connect', db.url, '--username', 'root', ...flags], {
      KRB5CCNAME: cache,
      ...env,
    });
    t.onTestFinished(() => void running.process.kill('SIGKILL'));
    return running;
  }
  async function succeeds({ finished }: ReturnType<typeof start>) {
    const { code, stdout, stderr } = await finished;
    t.expect(code, stderr).toBe(0);
    return stdout + stderr;
  }

  return {
    db,
    gate,
    dir,
    cache,
    start,
    succeeds,
    table: ['--table', 'item', '-m', '2'],
    /** The same rows, of which one waits at the gate. */
    gated: [
      ...['--query', `SELECT id, IF(IF(id = 399, ${gate.sql}, 0), '', name) AS name FROM item WHERE $CONDITIONS`],
      ...['--split-by', 'id', '-m', '2'],
    ],
    async fails({ finished }: ReturnType<typeof start>) {
      const { code, stderr } = await finished;
      t.expect([1, 75], stderr).toContain(code);
      t.expect(stderr).not.toMatch(/\n\s+at /);
      return stderr;
    },
    expectImported: async (path: string) => t.expect(await lines(path)).toEqual(asLines()),
    async expectExported() {
      const rows = await db.query('SELECT id, name FROM copy ORDER BY id');
      t.expect(rows.map(Object.values)).toEqual(ROWS);
    },
  };
}
