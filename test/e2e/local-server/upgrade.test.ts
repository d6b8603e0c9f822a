import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { expect, onTestFinished, test } from 'vitest';
import { restore } from '../../histories/released/restore';
import { until } from '../../support/decant';
import { linesIn } from '../jobs/support';
import { endOf, localScene, startWithPayloads } from './scene';

const { DecantPlugin } = require('../../../dist');

Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });

test('the runs and saved jobs of a database from before the key continue, and nothing added later runs', async () => {
  const scene = await localScene();
  onTestFinished(scene.end);
  const { db, keyless, dataDir } = scene;
  const { workflowService } = keyless;
  for (const file of ['key', 'unencrypted.json']) rmSync(join(dataDir, file));

  const { schedule, out } = await restore(db, 'saved-job');
  const idle = await keyless.schedule.create({ ...schedule, scheduleId: 'idle' });
  const timesBefore = (await idle.describe()).info.nextActionTimes;
  const jobInto = (dir: string) => ({
    source: { database: 'shop', table: 'saved' },
    destination: { dir: `file://${scene.root}/${dir}`, ifExists: 'replace' },
  });

  // A worker with no codec finishes one run, and leaves another paused with a child that has begun.
  const connection = await NativeConnection.connect({ address: scene.address });
  const old = await Worker.create({ connection, taskQueue: 'decant', plugins: [new DecantPlugin(scene.config)] });
  const start = (type: string, workflowId: string, job: object) =>
    keyless.workflow.start(type, { workflowId, taskQueue: 'decant', args: [job] });
  await old.runUntil(async () => {
    await (await start('ImportWorkflow', 'ended', jobInto('ended'))).result();
    const destination = { dir: `file://${scene.root}/all` };
    const all = await start('ImportAllWorkflow', 'all', {
      source: { database: 'shop' },
      destination,
      rowsPerSecond: 0.01,
    });
    await until('a split', async () => {
      for await (const { workflowId } of keyless.workflow.list({ query: "WorkflowId STARTS_WITH 'all/'" })) {
        if (JSON.stringify(await keyless.workflow.getHandle(workflowId).fetchHistory()).includes('CopySplit'))
          return true;
      }
    });
    await all.signal('pause');
    await until('the pause', async () => (await all.describe()).memo.paused);
  });
  await connection.close();

  // This Schedule has a run under way, and owes another.
  const action = { ...schedule.action, workflowId: 'job-busy-abcdef', args: [jobInto('busy')] };
  const first = Math.ceil(Date.now() / 1000) * 1000 + 2000;
  const spec = { intervals: [{ every: '1 s' }], startAt: new Date(first), endAt: new Date(first + 1000) };
  const policies = { overlap: 'BUFFER_ALL' };
  const busy = await keyless.schedule.create({ ...schedule, scheduleId: 'busy', action, spec, policies });
  const owed = [first, first + 1000].map((time) => `job-busy-abcdef-${new Date(time).toISOString().slice(0, 19)}Z`);
  await until('a run to be owed', async () => Number((await busy.describe()).raw.info.bufferSize) === 1);
  await until('the lists', async () => {
    const { schedules } = await workflowService.listSchedules({ namespace: 'default' });
    return schedules.length === 2 && (await keyless.workflow.count("WorkflowId STARTS_WITH 'job-busy'")).count === 1;
  });

  const describe = (scheduleId: string) => workflowService.describeSchedule({ namespace: 'default', scheduleId });
  const encodingsOf = async (scheduleId: string) => {
    const { memo, schedule } = await describe(scheduleId);
    return [memo.fields.decant, ...schedule.action.startWorkflow.input.payloads].map(
      (each) => `${each.metadata.encoding}`,
    );
  };
  const ENCRYPTED = ['binary/encrypted', 'binary/encrypted'];
  const lists = await Promise.all([scene.run('job', '--list'), scene.run('job', '--list')]);
  expect(lists.map(({ stdout }) => stdout)).toEqual(Array(2).fill('Available jobs:\n  busy\n  idle\n'));
  expect(await encodingsOf('idle')).toEqual(ENCRYPTED);
  expect((await describe('idle')).info.futureActionTimes.map(({ seconds }) => new Date(seconds * 1000))).toEqual(
    timesBefore,
  );

  await scene.startWorker();
  await scene.run('throttle', 'all', '--max-rows-per-second', '0');
  await scene.run('resume', 'all');
  expect(await endOf(scene, 'all')).toMatchObject({ status: 'COMPLETED', rows: 4 });
  expect(linesIn(join(scene.root, 'all/saved'))).toEqual(['1,row 1', '2,row 2', '4,row 4', '900,row 900']);
  expect(await endOf(scene, 'ended')).toMatchObject({ status: 'COMPLETED', rows: 4 });
  for (const id of owed) expect(await endOf(scene, id)).toMatchObject({ status: 'COMPLETED', rows: 4 });

  await db.query("INSERT INTO saved VALUES (901, 'row 901')");
  await scene.run('job', '--exec', 'idle');
  expect(linesIn(out)).toEqual(['1,row 1', '2,row 2', '4,row 4', '900,row 900', '901,row 901']);

  // Neither a new job, nor an old one under another id or once its run has ended.
  const inputOf = async (id: string) =>
    (await keyless.workflow.getHandle(id).fetchHistory()).events[0].workflowExecutionStartedEventAttributes.input;
  await start('ImportWorkflow', 'new', jobInto('new'));
  await startWithPayloads(keyless, 'copy', await inputOf(owed[0]));
  await startWithPayloads(keyless, 'ended', await inputOf('ended'));
  for (const id of ['new', 'copy', 'ended']) expect((await endOf(scene, id)).error).toContain('not made with your key');

  // Once it owes nothing, the next command encrypts the other Schedule too.
  await until('the Schedule to be encrypted', async () => {
    await scene.run('job', '--list');
    return `${await encodingsOf('busy')}` === `${ENCRYPTED}`;
  });
});
