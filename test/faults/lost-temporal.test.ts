import { describe, type TestContext, test } from 'vitest';
import { shortLimits, startDecant, until } from '../support/decant';
import { cutOffCommand, REPORT } from './support/cut-off-command';
import { startEmptyTemporal } from './support/private-servers';
import { endOf, freshQueue } from './support/runs';
import { type Kind, ROWS, transferScene } from './support/transfer-scene';

async function commandScene(t: TestContext, kind: Kind) {
  const scene = await transferScene(t, kind);
  const command = await cutOffCommand(t, scene.line, REPORT[scene.type]);
  return { ...scene, ...command };
}

describe.concurrent('when Temporal is lost just after the commit', () => {
  test.for(['export', 'append'] as const)('%s reports its success, and can be repeated', async (kind, t) => {
    const scene = await commandScene(t, kind);
    const first = await (await scene.start()).finished;
    t.expect(first.stderr).toContain("The destination's own records show that the run has published.");
    t.expect(first.stderr).toContain(`${ROWS} records.`);
    t.expect(first.code).toBe(0);
    await scene.expectLoaded(1);

    scene.link.cut();
    const second = await scene.run();
    t.expect(second.stderr).toContain('because its command has already reported it');
    t.expect(second.code).toBe(0);
    await scene.expectLoaded(2);
  });

  test.for(['export', 'call', 'append', 'merge', 'all'] as const)(
    'and the command dies too, %s does not load again when it starts over',
    async (kind, t) => {
      const scene = await commandScene(t, kind);
      await scene.crashAndExpire();
      const second = await scene.run();
      t.expect(second.stderr).toMatch(/not (loaded|added) again/i);
      t.expect(second.code).toBe(0);
      await scene.expectLoaded(1);

      // A merge's target must not exist.
      t.expect((await scene.run()).code).toBe(kind === 'merge' ? 1 : 0);
      await scene.expectLoaded(kind === 'merge' ? 1 : 2);
    },
  );

  test('with all its history, no table is added twice', async (t) => {
    const scene = await commandScene(t, 'all');
    await scene.crashAndExpire();
    t.expect(await scene.run({ TEMPORAL_ADDRESS: (await startEmptyTemporal(t)).address })).toMatchObject({ code: 0 });
    await scene.expectLoaded(1);
  });

  test.for(['export', 'append'] as const)('%s loads again if its rows were removed since', async (kind, t) => {
    const scene = await commandScene(t, kind);
    await scene.crashAndExpire();
    await scene.clear();
    t.expect(await scene.run()).toMatchObject({ code: 0 });
    await scene.expectLoaded(1);
  });

  test('an append a day later stops once, since it may be the next load', async (t) => {
    const scene = await commandScene(t, 'append');
    await scene.crashAndExpire();
    const [name, text] =
      Object.entries(await scene.disk.files('.decant/out')).find(([name]) => name.startsWith('receipt')) ?? [];
    const receipt = JSON.parse(String(text));
    await scene.disk.put(`.decant/out/${name}`, JSON.stringify({ ...receipt, time: receipt.time - 86_400_000 }));
    t.expect(await scene.run()).toMatchObject({ code: 1, stderr: t.expect.stringContaining('has added nothing') });
    await scene.expectLoaded(1);
    t.expect(await scene.run()).toMatchObject({ code: 0 });
    await scene.expectLoaded(2);
  });

  test('an append stops if its source has other rows by now', async (t) => {
    const scene = await commandScene(t, 'append');
    await scene.crashAndExpire();
    await scene.db.query('DELETE FROM a; INSERT a VALUES (-1)');
    t.expect(await scene.run()).toMatchObject({ code: 1, stderr: t.expect.stringContaining('has added nothing') });
    await scene.expectLoaded(1);
  });

  test('an export stops if only some of its input has arrived before', async (t) => {
    const scene = await commandScene(t, 'export');
    await scene.crashAndExpire();
    await scene.disk.put('in/late', '0\n');
    const { code, stderr } = await scene.run();
    t.expect(stderr).toContain('This run has exported nothing');
    t.expect(code).toBe(1);
    await scene.expectLoaded(1);
  });
});

describe.concurrent('a command that has died on another machine', () => {
  const OTHER_MACHINE = {
    NODE_OPTIONS: `--import=data:text/javascript,(await(import('os'))).default.hostname=()=>'other'`,
  };

  test('has its run picked up after the commit, and not repeated', async (t) => {
    const scene = await commandScene(t, 'append');
    const first = await scene.start(OTHER_MACHINE);
    await scene.link.sprung();
    first.process.kill('SIGKILL');
    scene.link.cut();
    const second = await scene.run(shortLimits({ unattended: 10_000 }));
    t.expect(second).toMatchObject({ code: 0, stderr: t.expect.stringContaining('Picking up') });
    await scene.expectLoaded(1);
  });

  test('has its run on a task queue waited for, and not repeated', async (t) => {
    const scene = await transferScene(t, 'export');
    const queue = freshQueue(t, scene.config);
    const line = [...scene.line, '--task-queue', queue.name];
    const first = await (await cutOffCommand(t, line)).start(OTHER_MACHINE);
    first.process.kill('SIGKILL');
    const second = startDecant(line);
    t.onTestFinished(() => void second.process.kill('SIGKILL'));
    await until('the wait', () => second.output.stderr.includes('started on another machine'));
    const hurried = await startDecant([...line, '--timeout', '1s']).finished;
    t.expect(hurried).toMatchObject({ code: 1, stderr: t.expect.stringContaining('all of its --timeout') });
    await queue.serve();
    t.expect(await second.finished).toMatchObject({ code: 0 });
    await scene.expectLoaded(1);
  });
});

describe.concurrent('SIGTERM', () => {
  test.for([
    ['replace', 'returns'],
    ['replace', 'stays away'],
    ['append', 'stays away'],
  ] as const)('stops %s though Temporal is away, and %s', async ([kind, temporal], t) => {
    const scene = await transferScene(t, kind);
    const command = await cutOffCommand(t, scene.line, ['before', /decant(LoadSplit|ClaimDirectory)/]);
    const first = await command.start();
    await command.link.sprung();
    first.process.kill('SIGTERM');
    await until('the signal to arrive', () => first.output.stderr.includes('Cancelling'));
    if (temporal === 'returns') {
      await until('the cancel to be lost', () => first.output.stderr.includes('Temporal cannot be reached'));
      command.link.cut();
    }
    const { code, stderr } = await first.finished;
    t.expect(stderr).toMatch(/The destination is as it was|This run has published nothing/);
    t.expect(code).toBe(1);
    await scene.expectLoaded(0);

    command.link.cut();
    const second = await command.run();
    t.expect(second.code, second.stderr).toBe(0);
    await scene.expectLoaded(1);
  });

  test('ends a command whose queue has no worker, and the cancel holds', async (t) => {
    const scene = await transferScene(t, 'append');
    const queue = freshQueue(t, scene.config);
    const command = await cutOffCommand(t, [...scene.line, '--task-queue', queue.name]);
    const first = await command.start();
    first.process.kill('SIGTERM');
    const { code, stderr } = await first.finished;
    t.expect(stderr).toContain('No worker answers. Temporal has the cancel');
    t.expect(code).toBe(1);

    const second = await command.start();
    await queue.serve();
    t.expect(await endOf(first.run)).toBe('CANCELLED');
    t.expect(await second.finished).toMatchObject({ code: 0 });
    await scene.expectLoaded(1);
    t.expect(await command.run()).toMatchObject({ code: 0 });
    await scene.expectLoaded(2);
  });
});
