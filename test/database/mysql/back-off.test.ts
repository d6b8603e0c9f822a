import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'vitest';
import { LINES, replicaScene } from '../../e2e/operations/replica-scene';
import { progressWhen } from '../../faults/support/runs';
import { startDecant, until } from '../../support/decant';
import { MYSQL_URL } from '../../support/services';
import { linesIn } from './incremental/loads';

// One test, since a pair of servers is slow to start.
test('imports and exports wait for busy threads, lag and stopped replication, and say why', async (t) => {
  const scene = await replicaScene(t, MYSQL_URL);
  const { primary, replica, dir, login } = scene;
  const maxThreadsRunning = 7;
  const run = await scene.serve({
    shop: { ...login(primary), backOff: { maxThreadsRunning } },
    standby: login(replica),
    unprivileged: login(replica, 'plain'),
  });
  const lag = { maxLagSeconds: 1 };
  const importFrom = (database: string, backOff: object | undefined, out: string) =>
    run.import({ database, table: 'item' }, { backOff, parallelism: 1 }, out);

  // What cannot be watched is an error.
  const failureOf = async (...args: Parameters<typeof importFrom>) =>
    (await importFrom(...args)).result().catch(({ cause }) => `${cause.type}: ${cause.message}`);
  const failures = await Promise.all([
    failureOf('unprivileged', lag, 'a'),
    failureOf('shop', lag, 'b'),
    failureOf('shop', { ...lag, replicas: ['other'] }, 'c'),
  ]);
  t.expect(failures).toEqual([
    t.expect.stringMatching(`^AccessDenied: plain may not .* Grant it ${scene.monitorPrivilege}`),
    t.expect.stringMatching('^InvalidJob: .* is not a replica.*`backOff.replicas`'),
    t.expect.stringMatching('^NotAllowed: `backOff.replicas` names other, which is not'),
  ]);

  // More of Decant's own readers than the limit are running, and another run goes by regardless.
  const readers = await scene.closeGate('readers');
  const query = `SELECT id, IF(${readers.sql}, '', name) AS name FROM item WHERE $CONDITIONS`;
  const gated = await run.import({ database: 'shop', query }, { split: { by: 'id' }, parallelism: 8 }, 'gated');
  await until('the readers', async () => (await readers.waiting()).length > maxThreadsRunning);
  await (await importFrom('shop', undefined, 'beside')).result();
  await readers.open();
  await gated.result();

  const others = await scene.closeGate('others');
  const sessions = await Promise.all(Array.from({ length: maxThreadsRunning + 1 }, primary.connect));
  const othersDone = Promise.all(sessions.map((session) => session.query(`DO ${others.sql}`)));
  await until('the others', async () => (await others.waiting()).length > maxThreadsRunning);
  await scene.fallBehind();

  // A job cannot loosen the worker's limit.
  const crowded = await importFrom('shop', { maxThreadsRunning: 1000 }, 'crowded');
  const lagging = await importFrom('standby', lag, 'lagging');
  const command = startDecant([
    ...['export', '--connect', login(primary).url, '--username', 'etl', '--table', 'copy', '-m', '1'],
    ...['--export-dir', `file://${dir}/in`, '--max-replica-lag', '1s', '--replicas', `127.0.0.1:${replica.port}`],
  ]);
  t.onTestFinished(() => void command.process.kill('SIGKILL'));
  async function bothSay(reason: string) {
    await progressWhen(lagging, ({ backingOff }) => backingOff?.match(`^${reason}$`));
    await until(`the command to say ${reason}`, () =>
      command.output.stderr.match(`backing off, since ${reason}: 0 rows`),
    );
  }
  const busy = `^127.0.0.1:${primary.port} has \\d+ threads running, and the limit is 7$`;
  await progressWhen(crowded, ({ backingOff }) => backingOff?.match(busy));
  await bothSay(`127.0.0.1:${replica.port} is \\d+ s behind, and the limit is 1`);
  await replica.session.query('STOP REPLICA');
  await bothSay(`replication is not running on 127.0.0.1:${replica.port}`);

  await others.open();
  await Promise.all([othersDone, scene.delay(0), crowded.result(), lagging.result()]);
  t.expect(await command.finished).toMatchObject({ code: 0 });
  t.expect(await scene.copied()).toEqual(LINES);
  for (const out of ['gated', 'beside', 'crowded', 'lagging']) t.expect(linesIn(`${dir}/${out}`)).toEqual(LINES);

  // The first part stands at a gate while replication stops, so it is the second that waits.
  const part = await scene.closeGate('part');
  await primary.session.query(`TRUNCATE copy; CREATE TRIGGER gate AFTER INSERT ON copy FOR EACH ROW DO ${part.sql}`);
  const destination = { database: 'shop', table: 'copy', commitEvery: 200 };
  const inParts = await run.export('shop', { destination, backOff: { maxLagSeconds: 600, replicas: ['standby'] } });
  await until('the first part', async () => (await part.waiting()).length > 0);
  await replica.session.query('STOP REPLICA');
  // A worker keeps each answer for a second.
  await sleep(1500);
  await part.open();
  await progressWhen(inParts, ({ warnings }) => String(warnings).includes('between parts, since replication is not'));
  t.expect((await primary.session.query('SELECT id FROM copy'))[0]).toHaveLength(200);
  await scene.delay(0);
  await inParts.result();
  t.expect(await scene.copied()).toEqual(LINES);
});
