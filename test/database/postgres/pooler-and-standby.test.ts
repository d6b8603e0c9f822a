import { readdirSync, readFileSync } from 'node:fs';
import { expect, type TestContext, test } from 'vitest';
import { closeGate } from '../../faults/support/gate';
import { startPgBouncer, startPrivatePostgres } from '../../faults/support/private-postgres';
import { tempDir, until } from '../../support/decant';
import { createPostgresDatabase, type PostgresDatabase } from '../../support/postgres';
import { startWorker } from '../../support/worker';

const TABLES = `CREATE SCHEMA sales; SET search_path = sales;
  CREATE TABLE item (id int PRIMARY KEY, at timestamptz, share float8);
  INSERT INTO item SELECT n, to_timestamp(n * 1.000001), 1 / (n + 2.0) + 1 FROM generate_series(1, 3000) n;
  CREATE TABLE keyless WITH (fillfactor = 10) AS TABLE item; CREATE TABLE copy (LIKE item INCLUDING ALL); ANALYZE`;

/** Imports through `url`, and compares the files with what `db` itself holds. */
async function importsThrough(t: TestContext, db: PostgresDatabase, url: string) {
  const root = tempDir(t);
  const shop = { url: `${url}?currentSchema=sales`, username: 'postgres' };
  const worker = await startWorker({ databases: { shop }, stores: [`file://${root}`] });
  t.onTestFinished(() => worker.stop());
  async function expectImport(dir: string, source: object, more: object = {}) {
    const job = { source: { database: 'shop', ...source }, destination: { dir: `file://${root}/${dir}` }, ...more };
    const result = await worker.run('ImportWorkflow', { parallelism: 2, ...job });
    const files = readdirSync(`${root}/${dir}`).filter((name) => name.startsWith('part-'));
    const lines = files.flatMap((name) => readFileSync(`${root}/${dir}/${name}`, 'utf8').split('\n').slice(0, -1));
    const rows = await db.query('SELECT id, share FROM item');
    expect(lines.map((line) => line.replace(/,.*,/, ',')).sort()).toEqual(
      rows.map(({ id, share }) => `${id},${share}`).sort(),
    );
    return result;
  }
  async function expectEveryKind() {
    expect(await expectImport('keyed', { table: 'item', timeZone: 'Asia/Tokyo' }, { validate: true })).toMatchObject({
      files: 2,
    });
    await expectImport('snapshot', { table: 'item', consistent: true });
    await expectImport('keyless', { table: 'keyless' });
  }
  /** Row 3001 commits after a load has seen row 3002. */
  async function expectLateRow(caughtUp: () => Promise<unknown>) {
    const load = async () => {
      await caughtUp();
      return expectImport('growing', { table: 'item' }, { incremental: { mode: 'append', column: 'id' } });
    };
    const slow = await db.connect();
    await slow.query('BEGIN; INSERT INTO sales.item VALUES (3001, now(), 0.5)');
    await db.query('INSERT INTO item VALUES (3002, now(), 0.25)');
    await load();
    await slow.query('COMMIT');
    expect(await load()).toMatchObject({ rows: 1 });
  }
  return { root, worker, expectImport, expectEveryKind, expectLateRow };
}

test.concurrent('through PgBouncer, imports and exports are whole and leave no setting behind', async (t) => {
  const db = await createPostgresDatabase();
  t.onTestFinished(() => db.drop());
  await db.query(TABLES);
  const port = await startPgBouncer(t);
  const { root, worker, expectEveryKind, expectLateRow } = await importsThrough(
    t,
    db,
    db.url.replace(/:\d+/, `:${port}`),
  );
  await expectEveryKind();

  for (const destination of [{}, { mode: 'replace' }, { mode: 'upsert', key: ['id'], commitEvery: 1000 }]) {
    await db.query('UPDATE copy SET share = 0');
    await worker.run('ExportWorkflow', {
      source: { dir: `file://${root}/keyed` },
      destination: { database: 'shop', table: 'copy', ...destination },
      parallelism: 2,
      validate: true,
    });
    expect(await db.query('TABLE copy ORDER BY id')).toEqual(await db.query('TABLE item ORDER BY id'));
  }
  await expectLateRow(async () => undefined);

  const other = await db.connect('postgres', '', port);
  for (let turn = 0; turn < 8; turn++) {
    const changed = await other.query("SELECT name FROM pg_settings WHERE source = 'session' AND setting <> reset_val");
    expect(changed.filter(({ name }) => name !== 'application_name')).toEqual([]);
  }
});

test.concurrent('a standby gives whole imports, and a read that recovery cancels is done again', async (t) => {
  const primary = await startPrivatePostgres(t);
  const db = await createPostgresDatabase(primary.url);
  await db.query(TABLES);
  const standby = await startPrivatePostgres(t, ['--max-standby-streaming-delay=0'], { primary: primary.port });
  const url = db.url.replace(/:\d+/, `:${standby.port}`);
  const { expectImport, expectEveryKind, expectLateRow } = await importsThrough(t, db, url);
  async function caughtUp() {
    const [{ lsn }] = await db.query('SELECT pg_current_wal_lsn() AS lsn');
    const hasReplayed = `SELECT 1 WHERE pg_last_wal_replay_lsn() >= '${lsn}'`;
    await until('the standby', async () => (await standby.connected(undefined, (sql) => sql(hasReplayed)))[0]);
  }
  await expectEveryKind();
  await expectLateRow(caughtUp);

  // The gate's function reaches the standby from the primary, and its lock is the standby's own.
  await closeGate(db);
  await caughtUp();
  const onStandby = await db.connect('postgres', '', standby.port);
  await onStandby.query('SELECT pg_advisory_lock(7)');
  const waiting = async () => (await onStandby.query('SELECT pid FROM pg_locks WHERE NOT granted'))[0]?.pid;
  const imported = expectImport('conflict', { table: 'item', where: 'id <> 2999 OR gate() = 0' }, { parallelism: 1 });
  const first = await until('a reader', waiting);
  await db.query('BEGIN; LOCK item; COMMIT');
  await until('another reader', async () => ![first, undefined].includes(await waiting()));
  await onStandby.query('SELECT pg_advisory_unlock(7)');
  await imported;
});
