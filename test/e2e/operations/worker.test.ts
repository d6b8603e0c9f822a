import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { describe, test } from 'vitest';
import { startCountingProxy } from '../../faults/support/counting-proxy';
import { importScene, ROWS } from '../../faults/support/import-scene';
import { freePort } from '../../faults/support/private-servers';
import { attemptsOf, copyingProcesses, endOf, progressWhen } from '../../faults/support/runs';
import { decant, tempDir, until } from '../../support/decant';
import { createTestDatabase } from '../../support/mysql';
import { startWorkerCommand } from './worker-command';

/** The sum of a metric's series that have all of the given labels. */
function sumOf(page: string, name: string, ...labels: string[]) {
  const series = page.split('\n').filter((line) => line.startsWith(`${name}{`));
  const chosen = series.filter((line) => labels.every((label) => line.includes(label)));
  return chosen.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

describe.concurrent('decant worker', () => {
  test('serves metrics on loopback, and logs JSON with the workflow id and no password', async (t) => {
    const scene = await importScene(t);
    const { db, gate, queue } = scene;
    const password = 'correct-horse-7';
    const accounts = `${db.name}@'%', ${db.name}@localhost`;
    await db.query(`CREATE USER ${accounts.replace(/,|$/g, ` IDENTIFIED BY '${password}'$&`)};
      GRANT ALL ON ${db.name}.* TO ${accounts}; CREATE TABLE copy LIKE item`);
    t.onTestFinished(async () => void (await db.query(`DROP USER ${accounts}`)));
    const shop = { url: db.url, username: db.name, password, maxConnections: 1 };
    const databases = {
      shop,
      locked: { ...shop, password: `${password}!` },
      busy: { ...shop, backOff: { maxThreadsRunning: 1 } },
    };
    const port = await freePort();
    const flags = ['--metrics', `${port}`, '--log-format', 'json', '--verbose'];
    const worker = await startWorkerCommand(t, queue.name, { ...scene.config, databases }, flags);
    const scrape = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    const reaches = (value: number, name: string, ...labels: string[]) =>
      until(`${name} ${labels} to be ${value}`, async () => sumOf(await scrape(), name, ...labels) === value);
    const from = (database: string) =>
      scene.job({ source: { database, table: 'item' }, dir: database, parallelism: 1 });
    // Linux lists each listening socket with its address in hex.
    const listening = readFileSync('/proc/net/tcp', 'utf8').match(
      new RegExp(`\\w+(?=:${port.toString(16).padStart(4, '0')} 0+:0+ 0A)`, 'gi'),
    );
    t.expect(listening).toEqual(['0100007F']);

    // An import holds the only connection, and an export waits for it.
    const imported = await scene.start({ gated: true, parallelism: 1 });
    await gate.arrival();
    const destination = { database: 'shop', table: 'copy' };
    const input = '1,a\n2,b\n3,c\n';
    await scene.disk.put('in/a', input);
    const exported = await queue.start('ExportWorkflow', { source: { dir: `${scene.disk.url}/in` }, destination });
    await reaches(1, 'decant_connections', 'database="shop"');
    await until('a waiter', async () => sumOf(await scrape(), 'decant_connection_waiters', 'database="shop"') > 0);

    // Two sessions at the gate are over the limit, whatever else the server does.
    const rivals = await Promise.all([createTestDatabase(), createTestDatabase()]);
    const rivalsDone = Promise.all(rivals.map((rival) => rival.query(`DO ${gate.sql}`).finally(rival.drop)));
    const atGate = `SELECT 1 FROM information_schema.PROCESSLIST WHERE INFO LIKE 'DO %${db.name}%'`;
    await until('the rivals', async () => (await db.query(atGate)).length === 2);
    const held = await queue.start('ImportWorkflow', from('busy'));
    await reaches(1, 'decant_splits_backing_off', 'database="busy"', 'cause="threads"');
    await held.cancel();
    await reaches(0, 'decant_splits_backing_off');
    await gate.open();
    await rivalsDone;

    const { bytes } = await imported.result();
    await scene.expectNew();
    await exported.result();
    const refused = await queue.start('ImportWorkflow', from('locked'));
    t.expect(await endOf(refused)).toBe('FAILED AccessDenied');

    await reaches(ROWS, 'decant_rows_total', 'database="shop"', 'direction="import"');
    await reaches(bytes, 'decant_bytes_total', 'database="shop"', 'direction="import"');
    await reaches(3, 'decant_rows_total', 'database="shop"', 'direction="export"');
    await reaches(input.length, 'decant_bytes_total', 'database="shop"', 'direction="export"');
    await reaches(1, 'decant_back_offs_total', 'database="busy"');
    await reaches(0, 'decant_connections');
    await reaches(1, 'temporal_workflow_completed_total', 'workflow_type="ImportWorkflow"');
    await reaches(1, 'temporal_workflow_completed_total', 'workflow_type="ExportWorkflow"');
    await reaches(1, 'temporal_workflow_failed_total');
    await reaches(1, 'temporal_workflow_canceled_total');
    const page = await scrape();
    for (const unbounded of [imported.workflowId, db.name, password]) t.expect(page).not.toContain(unbounded);

    worker.process.kill('SIGTERM');
    const { code, stdout, stderr } = await worker.finished;
    t.expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
    t.expect(stderr).not.toContain(password);
    const entries = stderr
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    for (const { time, level } of entries) t.expect(`${time} ${level}`).toMatch(/^\d{4}-.*Z [A-Z]+$/);
    const expectEntry = ({ workflowId, firstExecutionRunId: runId }: typeof held, facts: object) =>
      t.expect(entries).toContainEqual(t.expect.objectContaining({ workflowId, runId, ...facts }));
    expectEntry(imported, { level: 'INFO', message: t.expect.stringMatching(/^done: 2,000 rows/) });
    expectEntry(held, { level: 'INFO', message: t.expect.stringMatching(/^backing off, since/) });
    expectEntry(refused, { level: 'WARN', message: 'Activity failed', code: 'AccessDenied', attempt: 1 });
    expectEntry(refused, { level: 'WARN', message: 'Workflow failed', error: t.expect.stringMatching('the login') });
  });

  test('on SIGTERM lets a running split finish, and takes no new step', async (t) => {
    const scene = await importScene(t);
    const worker = await startWorkerCommand(t, scene.queue.name, scene.config, ['--grace', '10m']);
    const run = await scene.start({ gated: true });
    await progressWhen(run, ({ splits }) => splits.done === 3);
    await scene.gate.arrival();
    worker.process.kill('SIGTERM');
    await worker.logged('Stopping');
    await scene.gate.open();
    const { code, stderr } = await worker.finished;
    t.expect(code).toBe(0);
    t.expect(stderr).toMatch(new RegExp(`INFO decant: copying.*: ${run.workflowId}\n`));
    await scene.expectOld();

    await scene.queue.serve();
    await run.result();
    t.expect(await copyingProcesses(run)).toEqual(Array(4).fill(worker.process.pid));
    await scene.expectNew();
  });

  test('after the grace stops a split on the server, and the next worker does it again', async (t) => {
    const scene = await importScene(t);
    const worker = await startWorkerCommand(t, scene.queue.name, scene.config, ['--grace', '1s']);
    const run = await scene.start({ gated: true, parallelism: 1 });
    await scene.gate.arrival();
    worker.process.kill('SIGTERM');
    t.expect((await worker.finished).code).toBe(0);
    await until('the statement to end', async () => (await scene.gate.waiting()).length === 0);

    await scene.gate.open();
    await scene.queue.serve();
    await run.result();
    t.expect(await attemptsOf(run, 'decantCopySplit')).toEqual([2]);
    await scene.expectNew();
  });

  test('shares one job with another, which finishes it when the first is killed', async (t) => {
    const scene = await importScene(t);
    const start = () => startWorkerCommand(t, scene.queue.name, scene.config);
    const workers = await Promise.all([start(), start()]);
    const query = `SELECT id, IF(${scene.gate.sql}, '', name) AS name FROM item WHERE $CONDITIONS`;
    const splits = 8;
    const run = await scene.start({ source: { database: 'shop', query }, parallelism: splits });

    // Temporal deals the splits, and is free to give one worker all of them. A pause has it deal again.
    const shares = await until('both workers to have a split', async () => {
      await until('every split at the gate', async () => (await scene.gate.waiting()).length === splits);
      const { pendingActivities } = (await run.describe()).raw;
      const pids =
        pendingActivities?.map(({ lastWorkerIdentity }) => Number.parseInt(`${lastWorkerIdentity}`, 10)) ?? [];
      const counts = workers.map(({ process }) => pids.filter((pid) => pid === process.pid).length);
      if (counts.every(Boolean) && pendingActivities?.every(({ attempt }) => attempt === 1)) return counts;
      await run.signal('pause');
      await progressWhen(run, (progress) => progress.splits.running === 0);
      await run.signal('resume');
      return undefined;
    });
    workers[0].process.kill('SIGKILL');
    await workers[0].finished;
    await scene.gate.open();

    t.expect(await run.result()).toMatchObject({ rows: ROWS });
    const redone = (await attemptsOf(run, 'decantCopySplit')).slice(-splits).filter((attempt) => attempt > 1);
    t.expect(redone).toHaveLength(shares[0]);
    await scene.expectNew();
    await scene.expectNothingStaged();
  });

  test("leaves too few polls open to use up a step's four attempts, should it freeze", async (t) => {
    const { address, calls } = await startCountingProxy(t);
    const worker = await startWorkerCommand(t, `test-${randomUUID()}`, {}, [], { TEMPORAL_ADDRESS: address });
    const count = (method: string) => calls.filter((call) => call === method).length;
    await until('its polls', () => count('PollActivityTaskQueue') >= 2 && count('PollWorkflowTaskQueue') >= 2);
    worker.process.kill('SIGTERM');
    await worker.finished;
    t.expect(count('PollActivityTaskQueue')).toBe(2);
  });

  test('says why it cannot start, in the format of its log', async (t) => {
    const taken = createServer().listen(0, '127.0.0.1');
    t.onTestFinished(() => void taken.close());
    await once(taken, 'listening');
    const config = `${tempDir(t)}/worker.yml`;
    writeFileSync(config, '');
    const errorWith = async (metrics: string) => {
      const { code, stderr } = await decant([
        'worker',
        '--config',
        config,
        '--log-format',
        'json',
        '--metrics',
        metrics,
      ]);
      t.expect(code).toBe(1);
      return JSON.parse(stderr).message;
    };
    t.expect(await errorWith(`${(taken.address() as AddressInfo).port}`)).toMatch(
      /^Metrics cannot be served at .* in use/,
    );
    t.expect(await errorWith('localhost:99999')).toMatch(/^--metrics takes a port/);
  });
});
