import { setTimeout as sleep } from 'node:timers/promises';
import { createConnection } from 'mysql2/promise';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parseMySqlUrl } from '../../../../databases/mysql/jdbc-url';
import { patiently, withWriter } from '../../../../transfer/export/destination';
import { rollBack } from '../../../../transfer/export/publish';
import { connectionsTo } from '../../../faults/support/gate';
import { until } from '../../../support/decant';
import { createTestDatabase } from '../../../support/mysql';
import { useExports } from './harness';

const e = useExports({ asRoot: true });

// The gaps between tries are read from the calls, and not waited out.
vi.mock('node:timers/promises', { spy: true });

/** A table with a kept one beside it, and an idle transaction that has read `held`. */
async function scene(held: string) {
  const db = await createTestDatabase();
  const connect = () => createConnection({ uri: db.url.replace('jdbc:', ''), user: 'root', multipleStatements: true });
  const [holder, reader] = [await connect(), await connect()];
  onTestFinished(async () => {
    await Promise.all([holder.end(), reader.end()]);
    await db.query(`DROP USER ${db.name}`).then(db.drop);
  });
  await db.query(`CREATE USER ${db.name}; GRANT ALL ON ${db.name}.* TO ${db.name};
    CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY); CREATE TABLE _decant_previous_t LIKE t;
    INSERT INTO t VALUES (2); INSERT INTO _decant_previous_t VALUES (1)`);
  await holder.query(`BEGIN; SELECT * FROM ${held}`);

  const { setTimeout: realSleep } = await vi.importActual('node:timers/promises');
  const gaps: number[] = [];
  vi.mocked(sleep).mockImplementation(async (ms, value, options) => {
    if (!options) return realSleep(ms, value);
    gaps.push(ms);
    await holder.query('COMMIT');
  });
  const notices: string[] = [];
  const run = (username: string) =>
    rollBack(
      { ...parseMySqlUrl(db.url), username },
      { table: 't' },
      new AbortController().signal,
      (it) => void notices.push(it),
    );
  return { db, holder, reader, gaps, notices, run };
}

test.each(['t', '_decant_previous_t'])(
  'behind an idle transaction on %s, a try is followed by more than ten times as long a gap, and the holder is named',
  async (held) => {
    const { db, holder, gaps, notices, run } = await scene(held);
    const [{ seesLocks }] = await db.query('SELECT @@performance_schema AS seesLocks');
    await run('root');
    expect(await db.query('SELECT id FROM t')).toEqual([{ id: 1 }]);
    // The server's shortest wait is a second.
    expect(gaps[0]).toBeGreaterThan(10_000);
    const certainty = Number(seesLocks) ? 'in use by' : 'oldest open transactions:';
    expect(notices).toEqual([expect.stringContaining(`${certainty} connection ${holder.threadId} (root@`)]);
  },
);

test('behind a locked row, the gaps grow, so that other writers get through', async () => {
  const { db, holder, gaps } = await scene('t FOR UPDATE');
  const { setTimeout: realSleep } = await vi.importActual('node:timers/promises');
  vi.mocked(sleep).mockImplementation(async (ms, value, options) => {
    if (options?.signal !== signal) return realSleep(ms, value, options);
    if (gaps.push(ms) === 3) await holder.query('COMMIT');
  });
  const { signal } = new AbortController();
  await withWriter({ ...parseMySqlUrl(db.url), username: 'root' }, { table: 't' }, signal, (writer) =>
    patiently(writer, signal, () => writer.session.write('DELETE FROM t')),
  );
  expect(gaps).toEqual([1000, 2000, 4000]);
  expect(await db.query('SELECT id FROM t')).toEqual([]);
});

test('an account that may not see the holder is told what it needs', async () => {
  const { db, notices, run } = await scene('t');
  await run(db.name);
  expect(notices).toEqual([expect.stringMatching(/lock on t\. No holder can be seen\. With PROCESS/)]);
});

test('a swap gets through readers whose short transactions always overlap', async () => {
  const { db, holder, reader, run } = await scene('t');
  const isQueued = async (start: string) =>
    (await connectionsTo(db, `INFO LIKE '${start}%' AND STATE LIKE '%metadata lock'`)).length > 0;
  vi.mocked(sleep).mockImplementation(() => new Promise((resolve) => setTimeout(resolve, 10)));
  let isSwapped = false;
  const swap = run('root').finally(() => (isSwapped = true));

  // Each commits only once the next has read the table or is queueing for it, so the table is never free.
  for (let [current, next] = [holder, reader]; !isSwapped; [current, next] = [next, current]) {
    let hasRead = false;
    const read = next.query('BEGIN; SELECT id FROM t').then(() => (hasRead = true));
    await until('the next reader', async () => hasRead || (await isQueued('SELECT id')));
    await current.query('COMMIT');
    await read;
  }
  await swap;
  expect(await db.query('SELECT id FROM t')).toEqual([{ id: 1 }]);
});

test('an export names the holder of the kept table that it must discard, and of a row that it must update', async () => {
  vi.mocked(sleep).mockReset();
  const table = await e.table('id INT PRIMARY KEY, n INT', '(1, 1)');
  const holder = await createConnection({ uri: e.db.url.replace('jdbc:', ''), user: 'root', multipleStatements: true });
  onTestFinished(() => holder.end());
  await e.db.query(`CREATE TABLE _decant_previous_${table} LIKE ${table}`);

  for (const [held, destination, n] of [
    [`_decant_previous_${table}`, { mode: 'replace', keepPrevious: true }, 2],
    [`${table} FOR UPDATE`, { mode: 'update', key: ['id'] }, 3],
  ] as const) {
    await holder.query(`BEGIN; SELECT * FROM ${held}`);
    const run = await e.start(e.write(`1,${n}\n`), { table, ...destination });
    const notice = await until('the notice', async () => (await run.query('progress')).warnings[0]);
    expect(notice).toContain(`connection ${holder.threadId} (root@`);
    await holder.query('COMMIT');
    await run.result();
    expect(await e.rows(table)).toEqual([`1|${n}`]);
  }
});
