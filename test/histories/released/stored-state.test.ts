import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { linesIn } from '../../database/mysql/incremental/loads';
import { job as jobCommand, jobName } from '../../e2e/jobs/support';
import { until } from '../../support/decant';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { startWorker, type TestWorker } from '../../support/worker';
import { duck } from '../../unit/formats/typed';
import { restore } from './restore';

let db: TestDatabase;
let worker: TestWorker;
/** The run that the released build began, while a test continues it. */
let begun: { owner: object; steps: { activity: string; result: unknown }[] } | undefined;

/** The workflow gets the old results of the finished steps, as from its history, and today's activities do the rest. */
const continueBegunRun = ({ info }) => ({
  inbound: {
    async execute({ args, headers }, next) {
      if (!begun) return next({ args, headers });
      if (begun.steps[0]?.activity === info.activityType) return begun.steps.shift()?.result;
      return next({ args: args.map((arg) => (arg?.owner ? { ...arg, owner: begun?.owner } : arg)), headers });
    },
  },
});

beforeAll(async () => {
  db = await createTestDatabase();
  const databases = { db: { url: `${db.url}?sessionVariables=time_zone='%2B02:00'`, username: 'root' } };
  const interceptors = { activity: [continueBegunRun] };
  worker = await startWorker({ databases, stores: [`file://${tmpdir()}`] }, { interceptors });
});
afterAll(async () => {
  await worker?.stop();
  await db?.drop();
});

const rows = (...ids: number[]) => ids.map((id) => `${id},row ${id}`);
const insert = (table: string, ...ids: number[]) =>
  db.query(`INSERT INTO ${table} VALUES ?`, [ids.map((id) => [id, `row ${id}`])]);
const rowsIn = async (table: string) =>
  (await db.query(`SELECT * FROM ${table} ORDER BY id`)).map(({ id, note }) => `${id},${note}`);

async function finish(workflowType: string, { job, owner, steps }) {
  begun = { owner, steps };
  onTestFinished(() => {
    begun = undefined;
  });
  const result = await worker.run(workflowType, job);
  begun = undefined;
  expect(steps).toEqual([]);
  return result;
}

test('an append cursor delivers a late row from its window once', async () => {
  const { job, out } = await restore(db, 'append-with-gap');
  await insert('gap', 3, 901);
  expect(await worker.run('ImportWorkflow', job)).toMatchObject({ rows: 2, lastValue: '901' });
  expect(await worker.run('ImportWorkflow', job)).toMatchObject({ rows: 0 });
  expect(linesIn(out)).toEqual(rows(1, 2, 3, 4, 5, 900, 901));
});

test.each(['text', 'parquet'])('a merged %s directory takes updates, and keeps its spelling of times', async (type) => {
  const { job, out, table } = await restore(db, `merge-${type}`);
  // Rows 2 and 3 lie in the window, where row 4 arrives late. This session is in UTC.
  await db.query(`UPDATE ${table} SET note = 'new', at = '2024-06-02 07:00:00' WHERE id = 2;
    INSERT INTO ${table} VALUES (4, 'late', '2024-06-01 09:45:00')`);
  expect(await worker.run('ImportWorkflow', job)).toMatchObject({ rows: 2, replaced: 1 });

  const clock = `strftime(t.at, '%Y-%m-%d %H:%M:%S.0')`;
  const sql = `SELECT concat_ws(',', id, note, ${clock}) FROM read_parquet('${out}/*.parquet') t ORDER BY id`;
  expect(type === 'text' ? linesIn(out) : (await duck(sql)).flat()).toEqual([
    '1,old,2024-05-01 10:00:00.0',
    '2,new,2024-06-02 09:00:00.0',
    '3,old,2024-06-01 11:50:00.0',
    '4,late,2024-06-01 11:45:00.0',
  ]);
});

test('a commit that was left unapplied is finished by the next run', async () => {
  const { job, out } = await restore(db, 'unapplied-commit');
  await insert('unapplied', 5);
  expect(await worker.run('ImportWorkflow', job)).toMatchObject({ rows: 1 });
  expect(linesIn(out)).toEqual(rows(1, 2, 3, 4, 5));
  expect(existsSync(join(out, '_SUCCESS'))).toBe(true);
});

test('an import that has copied one of two splits goes on, and its cursor serves the next run', async () => {
  const fixture = await restore(db, 'import-in-progress');
  expect(await finish('ImportWorkflow', fixture)).toMatchObject({ rows: 6, files: 2 });
  await insert('copying', 4);
  await worker.run('ImportWorkflow', fixture.job);
  expect(linesIn(fixture.out)).toEqual(rows(1, 2, 3, 4, 5, 6, 900));
});

test.each(['staged', 'committed'])('an export that has %s its rows goes on, and adds them once', async (table) => {
  const fixture = await restore(db, `export-${table}`);
  // The reply to a publish can be lost, and the step is then repeated.
  fixture.steps = fixture.steps.filter(({ activity }) => activity !== 'decantPublishTable');
  expect(await finish('ExportWorkflow', fixture)).toMatchObject({ inserted: 2 });
  expect(await rowsIn(table)).toEqual(rows(1, 2, 3));
});

test('a new export takes over from an unfinished one in the ledger, and drops its staging table', async () => {
  const { job } = await restore(db, 'export-staged');
  await worker.run('ExportWorkflow', job);
  expect(await rowsIn('staged')).toEqual(rows(1, 2, 3));
  expect((await db.query("SHOW TABLES LIKE '\\_decant%'")).flatMap(Object.values)).toEqual(['_decant_ledger']);
});

test('a saved job continues from its cursor, by hand and by its Schedule', async (context) => {
  const { schedule, out } = await restore(db, 'saved-job');
  const scheduleId = jobName(worker.client, context);
  const action = { ...schedule.action, workflowId: scheduleId, taskQueue: worker.taskQueue };
  const handle = await worker.client.schedule.create({ ...schedule, scheduleId, action });

  await insert('saved', 3, 901);
  await jobCommand('--exec', scheduleId);
  expect(linesIn(out)).toEqual(rows(1, 2, 3, 4, 900, 901));

  await insert('saved', 902);
  await handle.trigger();
  const { action: started } = await until('a run', async () => (await handle.describe()).info.recentActions[0]);
  await worker.client.workflow.getHandle(started.workflow.workflowId).result();
  expect(linesIn(out)).toEqual(rows(1, 2, 3, 4, 900, 901, 902));
});

test.each(readdirSync(join(__dirname, 'fixtures')))('%s holds no path or host', (name) => {
  const text = readFileSync(join(__dirname, 'fixtures', name), 'utf8');
  expect(text).not.toMatch(/\/(tmp|home|root|Users|var)\/|127\.0\.0\.1|localhost/);
});
