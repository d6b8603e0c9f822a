import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import type { Progress } from '../../../../job/control';
import { closeGate, connectionsTo } from '../../../faults/support/gate';
import { until } from '../../../support/decant';
import { createTestDatabase } from '../../../support/mysql';
import { linesIn } from '../../contract/imports';
import { numbers, range } from '../import/source';
import { useScene } from './scene';

const { db, startImport } = useScene();
const ROWS = 90;
const lines = (label: string, rows = ROWS) => range(0, rows - 1).map((id) => `${id},${label}`);
const SWAP = 'RENAME TABLE t TO gone, n TO t';

/** Both tables are made within a moment, so that their creation times do not tell them apart. */
async function createTables(definition = '') {
  await db.query(`DROP TABLE IF EXISTS t, n, gone, label;
    CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9)) ${definition}; CREATE TABLE n (id INT PRIMARY KEY, name VARCHAR(9));
    INSERT INTO t SELECT n, 'old' FROM ${numbers(ROWS)}; INSERT INTO n SELECT id, 'new' FROM t;
    CREATE TABLE label (id INT PRIMARY KEY); INSERT INTO label SELECT id FROM t;
    CREATE OR REPLACE VIEW v AS SELECT * FROM t`);
}

const waitsForLock = async () => (await connectionsTo(db, "STATE LIKE '%metadata lock'")).length > 0;

async function otherSession() {
  const other = await createTestDatabase();
  onTestFinished(() => other.drop());
  await other.query(`USE ${db.name}`);
  return other;
}

/** Imports three splits in turn, as an account with only SELECT. `change` runs between the first and the second. */
async function importAround(source: object, change: string, rest: object = {}) {
  const job = { parallelism: 1, rowsPerSecond: 1 / 1000, split: { by: 'id', filesPerConnection: 3 }, ...rest };
  const { handle, result, dir } = await startImport({ database: 'reader', ...source }, { validate: true, ...job });
  const progress = () => handle.query<Progress>('progress');
  await until('the first split to start', async () => (await progress()).rows > 0);
  // This lock waits for the first split, and the second waits for it.
  const other = await otherSession();
  const locked = other.query('LOCK TABLES t WRITE');
  await until('the lock to wait', waitsForLock);
  await handle.signal('throttle', { rowsPerSecond: 0 });
  await locked;
  await until('the first split to end', async () => (await progress()).splits.done === 1);
  await handle.signal('pause');
  await until('the pause', async () => (await progress()).splits.running === 0);
  await other.query(`UNLOCK TABLES; ${change}`);
  await handle.signal('throttle', { parallelism: 2 });
  await handle.signal('resume');
  return { ...(await result()), lines: linesIn(dir) };
}

const table = { table: 't' };
const view = { table: 'v' };
const query = { query: 'SELECT id, (SELECT name FROM t WHERE t.id = label.id) AS name FROM label WHERE $CONDITIONS' };
const RELOAD = 'TRUNCATE t; INSERT INTO t SELECT * FROM n';

test.each([
  [table, SWAP, lines('new')],
  [table, 'ALTER TABLE t RENAME gone; ALTER TABLE n RENAME t', lines('new')],
  [table, 'DROP TABLE t; CREATE TABLE t (PRIMARY KEY (id)) AS SELECT * FROM n', lines('new')],
  [table, 'TRUNCATE t', []],
  [table, RELOAD, lines('new')],
  [view, SWAP, lines('new')],
  [view, RELOAD, lines('new')],
  [query, SWAP, lines('new')],
])('%j is one version after "%s" between two splits', async (source, change, expected) => {
  await createTables();
  const result = await importAround(source, change);
  expect(result.lines).toEqual(expected);
  expect(result).toMatchObject({ rows: expected.length, validated: { rows: expected.length } });
  expect(result.snapshot).toBeUndefined();
});

test('a partition that is exchanged between two splits', async () => {
  await createTables('PARTITION BY HASH (id) PARTITIONS 1');
  expect((await importAround(table, 'ALTER TABLE t EXCHANGE PARTITION p0 WITH TABLE n')).lines).toEqual(lines('new'));
});

test('an incremental load takes its cursor from the version that it publishes', async () => {
  await createTables();
  const incremental = { mode: 'append', column: 'id' };
  const result = await importAround(table, `DELETE FROM n WHERE id >= 70; ${SWAP}`, { incremental });
  expect(result).toMatchObject({ lines: lines('new', 70), lastValue: '69' });
});

/** Holds an incremental load between its probe and its first split, where `change` runs. */
async function loadAround(change: string, parallelism: number) {
  await createTables();
  const gate = await closeGate(db);
  const split = { by: 'id', boundaryQuery: `SELECT 0 * ${gate.sql}, 1000` };
  const incremental = { mode: 'append', column: 'id' };
  const run = await startImport({ database: 'reader', table: 't' }, { parallelism, split, incremental });
  await gate.arrival();
  await db.query(change);
  await gate.open();
  return run;
}

test.each([
  ['TRUNCATE t', 1],
  [`DELETE FROM n WHERE id >= 70; ${SWAP}`, 2],
])('a cursor does not pass the rows that "%s" took away after the probe', async (change, parallelism) => {
  const run = await loadAround(change, parallelism);
  await expect(run.result()).rejects.toMatchObject({ type: 'SourceChanged' });
  expect(existsSync(run.dir)).toBe(false);
});

test('a swap after the probe is no reason to stop if the new table has the rows', async () => {
  const run = await loadAround(SWAP, 1);
  expect(await run.result()).toMatchObject({ lastValue: '89' });
  expect(linesIn(run.dir)).toEqual(lines('new'));
});

test.each([false, true])('a swap that waits for a running split, with consistent: %s', async (consistent) => {
  await createTables();
  const gate = await closeGate(db);
  const query = `SELECT id, IF(IF(id = 5, ${gate.sql}, 0), '', name) AS name FROM t WHERE $CONDITIONS`;
  const job = { parallelism: 1, split: { by: 'id', filesPerConnection: 3 } };
  const run = await startImport({ database: 'reader', query, consistent }, job);
  await gate.arrival();
  const swap = (await otherSession()).query(SWAP);
  await until('the swap to wait', waitsForLock);
  await gate.open();
  await Promise.all([swap, run.result()]);
  expect(linesIn(run.dir)).toEqual(lines(consistent ? 'old' : 'new'));
});
