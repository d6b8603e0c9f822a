import { mkdirSync, writeFileSync } from 'node:fs';
import { type TestContext, test } from 'vitest';
import { startDecant, tempDir } from '../support/decant';
import { MODES, type MomentName, momentsOf } from './support/export-modes';
import { client, endOf, freshQueue, progressWhen } from './support/runs';
import { setTrap } from './support/statement-trap';
import { ADMIN, byDatabase, createTestedDatabase, portOf, throughPort } from './support/tested-database';

const OLD = 'heads 1, lines 10';
const NEW = 'heads 2, lines 20';

/** A parent and a child, new rows for both, and a trap on the way to the server that `trapped` takes. */
async function relatedScene(t: TestContext, moment?: MomentName) {
  const db = await createTestedDatabase();
  t.onTestFinished(db.drop);
  await db.query(`CREATE TABLE head (id INT PRIMARY KEY); INSERT INTO head VALUES (1);
    CREATE TABLE line (id INT, head INT, FOREIGN KEY (head) REFERENCES head (id) ON DELETE CASCADE);
    INSERT INTO line VALUES (10, 1)`);
  const root = tempDir(t);
  for (const [table, rows] of Object.entries({ head: '2\n', line: '20,2\n' })) {
    mkdirSync(`${root}/${table}`);
    writeFileSync(`${root}/${table}/part-0`, rows);
  }
  const dir = `file://${root}`;
  const trap = await setTrap(t, portOf(db.url), moment && momentsOf(MODES.insert)[moment]);
  const trapped = { url: throughPort(db.url, trap.port), username: ADMIN };
  const queue = freshQueue(t, { databases: { trapped, plain: { url: db.url, username: ADMIN } }, stores: [dir] });
  await queue.serve();
  const list = async (sql: string) => (await db.query(sql)).map((row) => String(Object.values(row)[0])).sort();
  const schema = byDatabase(db.name, 'public');
  return {
    db,
    dir,
    trap,
    queue,
    list,
    url: trapped.url,
    start: (destination: object, rest?: object) =>
      queue.start('ExportAllWorkflow', {
        source: { dir },
        destination: { database: 'trapped', ...destination },
        ...rest,
      }),
    read: async () => `heads ${await list('SELECT id FROM head')}, lines ${await list('SELECT id FROM line')}`,
    ownTables: () =>
      list(
        `SELECT table_name FROM information_schema.tables WHERE table_schema = '${schema}' AND table_name LIKE '_decant%'`,
      ),
  };
}

test.concurrent.for([
  ['beforePublish', OLD],
  ['afterPublish', NEW],
] as const)('a connection that is lost at %s publishes once, and keeps the old rows', async ([moment, seen], t) => {
  const scene = await relatedScene(t, moment);
  const run = await scene.start({ mode: 'replace', keepPrevious: true });
  await scene.trap.sprung();
  t.expect(await scene.read()).toBe(seen);
  scene.trap.cut();

  t.expect(await run.result()).toMatchObject({ rows: 2, tables: [{ deleted: 1 }, { deleted: 1 }] });
  t.expect(await scene.read()).toBe(NEW);
  t.expect(await scene.ownTables()).toEqual(['_decant_ledger', '_decant_previous_head', '_decant_previous_line']);
  t.expect(await scene.list('SELECT id FROM _decant_previous_line')).toEqual(['10']);
});

test.concurrent('an export of one table waits, and its takeover stops the commit of all', async (t) => {
  const scene = await relatedScene(t, 'beforePublish');
  const run = await scene.start({ mode: 'replace' });
  await scene.trap.sprung();
  writeFileSync(new URL(`${scene.dir}/own`), '30,1\n');
  const job = { source: { dir: `${scene.dir}/own` }, destination: { database: 'plain', table: 'line' } };
  const single = await scene.queue.start('ExportWorkflow', job);
  await progressWhen(single, ({ warnings }) => warnings.join().includes(`${run.workflowId} has line`));
  await run.terminate();

  t.expect(await endOf(single)).toBe('COMPLETED');
  scene.trap.release();
  t.expect(await scene.read()).toBe('heads 1, lines 10,30');
  t.expect(await endOf(await scene.start({ database: 'plain', mode: 'replace' }))).toBe('COMPLETED');
  t.expect([await scene.read(), await scene.ownTables()]).toEqual([NEW, ['_decant_ledger']]);
});

test.concurrent('a run that times out behind a lock frees every table', async (t) => {
  const scene = await relatedScene(t);
  await scene.db.query('BEGIN; SELECT * FROM line FOR UPDATE');
  const run = await scene.start({ mode: 'replace', keepPrevious: true }, { timeoutSeconds: 5 });
  t.expect(await endOf(run)).toBe('FAILED TimedOut');
  await scene.db.query('COMMIT');
  t.expect(await scene.read()).toBe(OLD);
  t.expect((await scene.ownTables()).filter((name) => name !== '_decant_ledger')).toEqual([]);
  t.expect(await endOf(await scene.start({ mode: 'replace' }))).toBe('COMPLETED');
});

test.concurrent('a command that never heard of its commit inserts nothing when it is given again', async (t) => {
  const scene = await relatedScene(t, 'afterPublish');
  const line = ['export-all-tables', '--connect', scene.url, '--username', ADMIN, '--warehouse-dir', scene.dir];
  const start = () => {
    const command = startDecant(line);
    t.onTestFinished(() => void command.process.kill('SIGKILL'));
    return command;
  };
  const killed = start();
  await scene.trap.sprung();
  killed.process.kill('SIGKILL');
  await killed.finished;
  await client.workflow.getHandle(/Workflow (\S+)/.exec(killed.output.stderr)?.[1] as string).terminate();
  scene.trap.cut();

  const { code, stderr } = await start().finished;
  t.expect(`${code} ${stderr}`).toMatch(/^0 .*line: An earlier try.* They were not loaded again/s);
  t.expect(await scene.read()).toBe('heads 1,2, lines 10,20');
  t.expect(await scene.list("SELECT item FROM _decant_ledger WHERE item IN ('claim', 'receipt')")).toEqual([]);
});
