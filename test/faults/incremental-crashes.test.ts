import { describe, type TestContext, test } from 'vitest';
import { decant, startDecant, until } from '../support/decant';
import { type DiskKind, freshDisk } from './support/disks';
import { startEmptyTemporal } from './support/private-servers';
import { client, endOf, endWithTest, freshQueue } from './support/runs';
import { ADMIN, createTestedDatabase } from './support/tested-database';

const FILE_MOVED_IN = /^after move \S+\/incoming\/part-m-00001 /;
const OLD_FILE_MOVED_OUT = /^after move \S+\/out\/part-m-00000 /;
const PUBLISHED = /^after decantPublishImport$/;

/** A directory with rows 1 and 2, and a table in which row 4 has followed them and row 3 is yet to commit. */
async function loadScene(t: TestContext, kind: DiskKind, incremental: object) {
  const db = await createTestedDatabase();
  t.onTestFinished(() => db.drop());
  await db.query(`CREATE TABLE item (id INT PRIMARY KEY, v INT DEFAULT 0, at TIMESTAMP DEFAULT NOW());
    INSERT INTO item (id) VALUES (1), (2)`);
  const disk = await freshDisk(t, kind);
  const config = { databases: { shop: { url: db.url, username: ADMIN } }, stores: [disk.url] };
  const job = {
    source: { database: 'shop', table: 'item', columns: ['id', 'v'] },
    destination: { dir: `${disk.url}/out` },
    incremental: { mode: 'append', column: 'id', ...incremental },
    parallelism: 1,
  };
  const healthy = freshQueue(t, config);
  await healthy.serve();
  const load = async () => (await healthy.start('ImportWorkflow', job)).result();
  await load();
  await db.query('INSERT INTO item (id) VALUES (4)');

  return {
    db,
    disk,
    job,
    load,
    queue: freshQueue(t, config),
    flags: [
      ...['--connect', db.url, '--table', 'item', '--columns', 'id,v', '--target-dir', job.destination.dir, '-m', '1'],
      ...['--incremental', 'append', '--check-column', 'id', '--last-value', '2'],
    ],
    commitLate: () => db.query('INSERT INTO item (id) VALUES (3), (5)'),
    async expectTable() {
      const { _SUCCESS, ...parts } = await disk.files('out');
      const rows = (await db.query('SELECT id, v FROM item')).map(({ id, v }) => `${id},${v}`);
      t.expect(Object.values(parts).join('').split('\n').slice(0, -1).sort()).toEqual(rows.sort());
      t.expect(_SUCCESS).toBe('');
    },
  };
}

type Scene = Awaited<ReturnType<typeof loadScene>>;

/** Runs the plain command line on a worker that is killed at `point`. The command goes down with it. */
async function crashCommand(t: TestContext, { queue, flags }: Scene, point: RegExp) {
  const doomed = queue.serveInProcessOfItsOwn(point);
  const command = startDecant(['import', ...flags, '--task-queue', queue.name]);
  t.onTestFinished(() => void command.process.kill('SIGKILL'));
  const [, id = ''] = await until('the id', () => /Workflow (\S+) has started/.exec(command.output.stderr));
  const run = client.workflow.getHandle(id);
  endWithTest(t, run);
  await doomed.frozen();
  await doomed.kill();
  command.process.kill('SIGKILL');
  await command.finished;
  return run;
}

describe.concurrent('between moving the files and finishing', { timeout: 400_000 }, () => {
  test.for([
    ['kill', 'local', FILE_MOVED_IN, {}],
    ['terminate', 'local', FILE_MOVED_IN, {}],
    ['terminate', 'hdfs', OLD_FILE_MOVED_OUT, { mode: 'lastmodified', column: 'at', mergeKey: ['id'] }],
  ] as const)('a %s on %s leaves a saved cursor in step with the rows', async ([end, kind, point, incremental], t) => {
    const scene = await loadScene(t, kind, incremental);
    if ('mergeKey' in incremental) await scene.db.query('UPDATE item SET v = 1, at = NOW() WHERE id = 1');
    const doomed = scene.queue.serveInProcessOfItsOwn(point);
    const run = await scene.queue.start('ImportWorkflow', scene.job);
    await doomed.frozen();
    await doomed.kill();
    await (end === 'kill' ? scene.queue.serve() : run.terminate());
    t.expect(await endOf(run)).toBe(end === 'kill' ? 'COMPLETED' : 'TERMINATED');

    await scene.commitLate();
    t.expect(await scene.load()).toMatchObject({ rows: 2 });
    await scene.expectTable();
  });

  test.for(['kill', 'terminate'])('a %s, and the same command line again, repeats no row', async (end, t) => {
    const scene = await loadScene(t, 'local', {});
    const run = await crashCommand(t, scene, PUBLISHED);
    if (end === 'terminate') await run.terminate();
    await scene.commitLate();

    // The run is picked up after a kill, so no worker may finish it before the command is there.
    const again = startDecant(['import', ...scene.flags, '--task-queue', scene.queue.name]);
    t.onTestFinished(() => void again.process.kill('SIGKILL'));
    await until('the run', () => again.output.stderr.includes('has started'));
    await scene.queue.serve();
    const { stderr } = await again.finished;
    t.expect(stderr).toContain(end === 'kill' ? '--last-value 4' : '--last-value 5');
    await scene.load();
    await scene.expectTable();
  });

  test("losing Temporal's database, and running the same line or making the job again, repeats no row", async (t) => {
    const env = { TEMPORAL_ADDRESS: (await startEmptyTemporal(t)).address };
    const succeed = async (...args: string[]) => t.expect(await decant(args, env)).toMatchObject({ code: 0 });

    async function plainLine() {
      const scene = await loadScene(t, 'local', {});
      await crashCommand(t, scene, FILE_MOVED_IN);
      await scene.commitLate();
      await succeed('import', ...scene.flags, '--username', ADMIN);
      await scene.expectTable();
    }

    async function savedJob() {
      const scene = await loadScene(t, 'local', { name: 'nightly' });
      const doomed = scene.queue.serveInProcessOfItsOwn(FILE_MOVED_IN);
      await scene.queue.start('ImportWorkflow', scene.job);
      await doomed.frozen();
      await doomed.kill();
      await scene.commitLate();
      await succeed('job', '--create', 'nightly', '--', 'import', ...scene.flags, '--username', ADMIN);
      await succeed('job', '--exec', 'nightly');
      await scene.expectTable();
    }

    await Promise.all([plainLine(), savedJob()]);
  });
});
