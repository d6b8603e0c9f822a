import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createConnection, type ResultSetHeader } from 'mysql2/promise';
import { test } from 'vitest';
import { linesIn, partFiles } from '../database/mysql/incremental/loads';
import { startDecant, tempDir, until } from '../support/decant';
import { dice } from '../support/dice';
import { createTestDatabase, type TestDatabase } from '../support/mysql';
import { client, freshQueue } from './support/runs';

const SEED = 20_240_305;
const KILLS = 4;
const LONGEST_TRANSACTIONS_MS = [50, 1500, 3000, 5000];

const LOADS = {
  byId: { columns: ['id', 'writer'], incremental: { mode: 'append', column: 'id' } },
  byTime: { columns: ['id', 'writer'], incremental: { mode: 'append', column: 'created' } },
  merged: { columns: ['id', 'version'], incremental: { mode: 'lastmodified', column: 'changed', mergeKey: ['id'] } },
};

/** Each transaction adds a row, changes one of the writer's earlier ones, and takes its time. Some roll back. */
async function write(db: TestDatabase, writer: number, stop: AbortSignal) {
  const roll = dice(SEED + writer).below;
  const connection = await createConnection({ uri: db.url.replace('jdbc:', ''), user: 'root' });
  try {
    for (const own: number[] = []; !stop.aborted; ) {
      await connection.query('BEGIN');
      const [{ insertId }] = await connection.query<ResultSetHeader>('INSERT INTO item (writer) VALUES (?)', [writer]);
      const id = own.at(-1 - roll(Math.min(own.length, 20) || 1)) ?? insertId;
      await connection.query('UPDATE item SET version = version + 1 WHERE id = ?', [id]);
      await sleep(roll(LONGEST_TRANSACTIONS_MS[writer]));
      const commits = roll(10) > 0;
      await connection.query(commits ? 'COMMIT' : 'ROLLBACK');
      if (commits) own.push(insertId);
    }
  } finally {
    await connection.end();
  }
}

test('slow transactions, Schedules and killed workers leave each directory equal to the table', {
  timeout: 600_000,
}, async (t) => {
  const db = await createTestDatabase();
  t.onTestFinished(() => db.drop());
  await db.query(`CREATE TABLE item (id INT AUTO_INCREMENT PRIMARY KEY, writer INT, version INT DEFAULT 0,
    created DATETIME DEFAULT NOW(), changed TIMESTAMP DEFAULT NOW() ON UPDATE NOW(), KEY (created), KEY (changed))`);
  const dir = tempDir(t);
  const config = { databases: { shop: { url: db.url, username: 'root' } }, stores: [`file://${dir}`] };
  writeFileSync(`${dir}/worker.json`, JSON.stringify(config));
  const queue = freshQueue(t, config);

  async function startWorker() {
    const worker = startDecant(['worker', '--task-queue', queue.name, '--config', `${dir}/worker.json`], {
      TMPDIR: dir,
    });
    t.onTestFinished(() => void worker.process.kill('SIGKILL'));
    await until('a worker', () => worker.output.stderr.includes('is serving'));
    return worker;
  }
  const workers = await Promise.all([startWorker(), startWorker()]);

  const loads = await Promise.all(
    Object.entries(LOADS).map(async ([name, { columns, incremental }]) => {
      const source = { database: 'shop', table: 'item', columns };
      const job = { source, destination: { dir: `file://${dir}/${name}` }, incremental, parallelism: 2 };
      const schedule = await client.schedule.create({
        scheduleId: `${queue.name}-${name}`,
        spec: { intervals: [{ every: '2 s' }] },
        action: { type: 'startWorkflow', workflowType: 'ImportWorkflow', taskQueue: queue.name, args: [job] },
      });
      t.onTestFinished(() => schedule.delete());
      return { out: `${dir}/${name}`, columns, job, schedule };
    }),
  );
  const stop = new AbortController();
  t.onTestFinished(() => stop.abort());
  const writers = Promise.all(LONGEST_TRANSACTIONS_MS.map((_, writer) => write(db, writer, stop.signal)));

  /** Until every Schedule has published rows again, so that a busy machine meets as many runs as a quiet one. */
  async function moreRuns() {
    const state = ({ out }: (typeof loads)[number]) => partFiles(out).join();
    const before = loads.map(state);
    await until('more runs', () => loads.every((load, i) => state(load) !== before[i]), 240_000);
  }
  const roll = dice(SEED - 1).below;
  await moreRuns();
  await moreRuns();
  for (let kill = 0; kill < KILLS; kill++) {
    await sleep(roll(3000));
    const victim = roll(workers.length);
    workers[victim].process.kill('SIGKILL');
    workers[victim] = await startWorker();
  }
  await moreRuns();
  stop.abort();
  await writers;

  // A manual run, beside whatever the Schedule still has under way.
  await Promise.all(
    loads.map(async ({ job, schedule }) => {
      await schedule.pause();
      await (await queue.start('ImportWorkflow', job)).result();
      await until('the last scheduled run', async () => {
        const { action } = (await schedule.describe()).info.recentActions.at(-1) ?? {};
        const last = await client.workflow.getHandle(action?.workflow.workflowId as string).describe();
        return last.status.name !== 'RUNNING';
      });
    }),
  );
  for (const { out, columns } of loads) {
    const rows = await db.query(`SELECT CONCAT_WS(',', ${columns}) AS line FROM item`);
    t.expect(linesIn(out), out).toEqual(rows.map(({ line }) => line).sort());
  }
});
