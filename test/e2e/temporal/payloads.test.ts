import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { WorkflowHandle } from '@temporalio/client';
import { type TestContext, test } from 'vitest';
import { importScene } from '../../faults/support/import-scene';
import { startEmptyTemporal } from '../../faults/support/private-servers';
import { progressWhen } from '../../faults/support/runs';
import { decant, tempDir } from '../../support/decant';

const SPLIT_BYTES = 4000;

const range = (length: number) => Array.from({ length }, (_, index) => index);

/** The same rows as the table's. No compression can shrink it much. */
const longQuery = (bytes: number, query = 'SELECT * FROM item WHERE $CONDITIONS') =>
  `${query} AND name <> '${randomBytes((bytes * 3) / 4).toString('base64')}😀'`;

/** The size of the input of each step of the newest run, by the step's name. */
async function inputSizes(run: WorkflowHandle, name = /./): Promise<number[]> {
  const steps = ((await run.fetchHistory()).events ?? []).flatMap(
    (event) => event.activityTaskScheduledEventAttributes ?? [],
  );
  return steps
    .filter(({ activityType }) => name.test(activityType?.name ?? ''))
    .map(({ input }) => (input?.payloads ?? []).reduce((sum, { data }) => sum + (data?.length ?? 0), 0));
}

async function expectSmallSplits(t: TestContext, run: WorkflowHandle, atLeast: number) {
  const sizes = await inputSizes(run, /Split$/);
  t.expect(sizes.length).toBeGreaterThanOrEqual(atLeast);
  t.expect(Math.max(...sizes)).toBeLessThan(SPLIT_BYTES);
  t.expect(Math.max(...(await inputSizes(run)))).toBeLessThan(2 * SPLIT_BYTES);
}

/** By a file, since no argument may be so long. */
function importQuery(
  t: TestContext,
  { db, disk }: Awaited<ReturnType<typeof importScene>>,
  query: string,
  flags: string,
  env = {},
) {
  const file = join(tempDir(t), 'options');
  writeFileSync(file, `--query\n"${query}"\n`);
  const line = `import --connect ${db.url} --username root --options-file ${file} --target-dir ${disk.url}/new ${flags}`;
  return decant(line.split(' '), env);
}

test.concurrent('600 columns go out to Parquet and come back, in 8 small splits', async (t) => {
  const { db, disk, queue } = await importScene(t);
  const names = range(600).map((i) => `column_${i}`);
  await db.query(`
    CREATE TABLE wide (id INT PRIMARY KEY, ${names.map((name) => `${name} SMALLINT`)});
    INSERT wide SELECT id, ${names.map((_, i) => `id + ${i}`)} FROM item WHERE id <= 16;
    CREATE TABLE copy LIKE wide`);
  await queue.serve();
  const dir = `${disk.url}/wide`;
  const shared = { parallelism: 8, validate: true };
  const source = { database: 'shop', table: 'wide' };
  const importing = await queue.start('ImportWorkflow', {
    ...shared,
    source,
    destination: { dir },
    format: { type: 'parquet' },
  });
  t.expect((await importing.result()).columns).toHaveLength(601);
  await expectSmallSplits(t, importing, 8);

  const destination = { database: 'shop', table: 'copy', mode: 'replace' };
  const exporting = await queue.start('ExportWorkflow', { ...shared, source: { dir }, destination });
  await exporting.result();
  await expectSmallSplits(t, exporting, 4);
  t.expect(await db.query('SELECT * FROM copy ORDER BY id')).toEqual(await db.query('SELECT * FROM wide ORDER BY id'));
});

test.concurrent('a command loads a query of 1 MB incrementally, and continues as new', async (t) => {
  const scene = await importScene(t);
  const temporal = await startEmptyTemporal(t, [
    '--dynamic-config-value',
    'limit.historyCount.suggestContinueAsNew=40',
  ]);
  const flags = '--incremental append --check-column id --split-by id -m 4 --split-per-map 2 --workflow-id long';
  const finished = await importQuery(t, scene, longQuery(2 ** 20), flags, { TEMPORAL_ADDRESS: temporal.address });
  t.expect(finished.code, finished.stderr).toBe(0);
  await scene.expectNew({ dir: 'new' });
  await temporal.connected(async (client) => {
    const run = client.workflow.getHandle('long');
    const { runId, raw } = await run.describe();
    t.expect(runId).not.toBe(raw.workflowExecutionInfo?.firstRunId);
    await expectSmallSplits(t, client.workflow.getHandle('long', raw.workflowExecutionInfo?.firstRunId), 1);
  });
});

test.concurrent('at -m 24, another worker gets a query of 100 KB from the workflow', async (t) => {
  const scene = await importScene(t);
  const first = scene.queue.serveInProcessOfItsOwn();
  const run = await scene.start({
    parallelism: 24,
    source: { database: 'shop', query: longQuery(100_000, scene.gatedQuery) },
  });
  await progressWhen(run, ({ splits }) => splits.done === 23);
  await first.kill();
  await scene.gate.open();
  scene.queue.serveInProcessOfItsOwn();
  await run.result();
  await scene.expectNew();
  await expectSmallSplits(t, run, 24);
});

test.concurrent("the history of an import of all tables holds no table's columns", async (t) => {
  const { db, disk, queue } = await importScene(t);
  await db.query('ALTER TABLE item ADD unusual_name INT');
  await queue.serve();
  const job = { source: { database: 'shop' }, destination: { dir: `${disk.url}/all` } };
  const run = await queue.start('ImportAllWorkflow', job);
  await run.result();
  const results = ((await run.fetchHistory()).events ?? [])
    .flatMap((event) => event.childWorkflowExecutionCompletedEventAttributes?.result?.payloads ?? [])
    .map(({ data }) => Buffer.from(data ?? []).toString());
  t.expect(results).toEqual([t.expect.not.stringContaining('unusual_name')]);
});

test.concurrent('what Temporal has no room for is refused before a row is copied', async (t) => {
  const scene = await importScene(t);
  await scene.queue.serve();
  const failureOf = async (query: string) => {
    const run = await scene.start({ source: { database: 'shop', query } });
    const { cause } = await run.result().catch((error) => error);
    t.expect(await inputSizes(run, /Split$/)).toEqual([]);
    return cause.message;
  };
  t.expect(await failureOf(longQuery(1_900_000))).toMatch(/^The job takes 1.9 MB.* in a view/);
  const wide = `SELECT id, ${range(4000).map((i) => `id AS c${i}`)} FROM item WHERE $CONDITIONS`;
  t.expect(await failureOf(longQuery(1_400_000, wide))).toMatch(/with its columns.* fewer columns/);
  await scene.expectOld();

  const { code, stderr } = await importQuery(t, scene, longQuery(5_000_000), '-m 1');
  t.expect([code, stderr]).toEqual([1, t.expect.stringContaining('takes 5.0 MB')]);
});
