import { beforeAll, describe, expect, test } from 'vitest';
import { countSplits } from '../../../../transfer/splits/plan-splits';
import { inNewerSql } from '../newer-sql';
import { idsBySplit, numbers, plan, range, sorted, useSource } from './source';

const db = useSource();
const T = { table: 't' };
/** Only a snapshot is split by a key that can change. */
const SNAPSHOT = { ...T, consistent: true };

beforeAll(async () => {
  await db.query(`
    CREATE TABLE t (id INT PRIMARY KEY, k INT, day DATE, clock TIME, f FLOAT, name VARCHAR(9), bits BIT(12),
      price DECIMAL(6,2), at DATETIME(6), KEY (k));
    INSERT INTO t SELECT n, NULLIF(n, 5), '2024-01-01' + INTERVAL n DAY, SEC_TO_TIME(n * 60 - 30000), n / 7,
      CONCAT('it''s', n), n, n / 100, '2024-01-01 00:00:00.5' + INTERVAL n SECOND FROM ${numbers(1000)};
    ANALYZE TABLE t;
    CREATE TABLE keyless AS SELECT id FROM t`);
});

describe('balance', () => {
  async function largestOverMean(source: object, parallelism: number, split?: object) {
    const sizes = [];
    for (const sql of (await plan(db, source, parallelism, split)).statements) {
      sizes.push(Number((await db.query(`SELECT COUNT(*) AS n FROM (${sql}) AS split`))[0]?.n));
    }
    return Math.max(...sizes) / (sizes.reduce((a, b) => a + b) / parallelism);
  }

  beforeAll(async () => {
    await db.query(`CREATE TABLE skewed (id BIGINT PRIMARY KEY, n INT);
      INSERT INTO skewed SELECT IF(n < 228000, n, (n - 227999) * 750000000000000), n FROM ${numbers(240_000)} ORDER BY n;
      ANALYZE TABLE skewed`);
  });

  // From 50,000 rows in a split the index is bisected, and below that keys are sampled.
  test.each([2, 4, 8, 20])('19 in 20 keys dense and the rest spread to 9e18, in %i splits', async (parallelism) => {
    expect(await largestOverMean({ table: 'skewed' }, parallelism)).toBeLessThanOrEqual(1.5);
  });

  test.each([
    [0, 2],
    [2, 2],
    [2.8, 4],
    [9, 10],
  ])('%d GiB over two connections is %i splits', (gibibytes, splits) => {
    expect(countSplits({ parallelism: 2, split: { filesPerConnection: 1 } }, gibibytes * 2 ** 30)).toBe(splits);
  });

  test('a filter that keeps one end of the key', async () => {
    const source = { table: 'skewed', where: 'n < 9000' };
    expect(await largestOverMean(source, 3)).toBeLessThanOrEqual(1.5);
  });

  test.each(['id', 'k'])('every range of %s uses the index, the one with the NULLs included', async (by) => {
    for (const sql of (await plan(db, SNAPSHOT, 20, { by })).statements) {
      expect((await db.query(`EXPLAIN FORMAT=TRADITIONAL ${sql}`))[0]?.type, sql).toBe('range');
    }
  });
});

test('a table with no primary key is one split, unless a column is named', async () => {
  const source = { table: 'keyless', consistent: true };
  const whole = await plan(db, source, 4);
  expect(whole.warnings).toEqual([expect.stringMatching(/one connection.*no primary key/)]);
  expect((await idsBySplit(db, whole)).map((ids) => ids.length)).toEqual([1000]);
  const split = await idsBySplit(db, await plan(db, source, 4, { by: 'id' }));
  expect(split.map((ids) => ids.length)).toEqual([250, 250, 250, 250]);
});

describe('a boundary query', () => {
  test.each(['day', 'clock', 'f', 'name', 'bits', 'price', 'at'])('of MIN and MAX of %s is exact', async (by) => {
    const boundaryQuery = `SELECT MIN(${by}), MAX(${by}) FROM t WHERE id BETWEEN 991 AND 997`;
    expect(sorted(await idsBySplit(db, await plan(db, T, 3, { by, boundaryQuery })))).toEqual(range(991, 997));
  });

  test.each([
    ['SELECT 7, 7 # twice', [7]],
    ...inNewerSql(['WITH b AS (SELECT 7 AS low) SELECT low, low + 1 FROM b', [7, 8]]),
  ])('%s', async (boundaryQuery, ids) => {
    expect(sorted(await idsBySplit(db, await plan(db, T, 3, { by: 'k', boundaryQuery })))).toEqual(ids);
  });

  test('with a ? is refused', async () => {
    await expect(plan(db, T, 2, { boundaryQuery: 'SELECT ?, 2' })).rejects.toThrow('has a ?');
  });
});

describe('a limit on the key range', () => {
  test.each([
    ['clock', 30 * 60],
    ['at', 30],
  ])('leaves no split of %s wider', async (by, maxKeyRange) => {
    for (const source of [T, SNAPSHOT]) {
      const splits = await idsBySplit(db, await plan(db, { ...source, where: 'id <= 70' }, 2, { by, maxKeyRange }));
      expect(sorted(splits)).toEqual(range(0, 70));
      expect(Math.max(...splits.map((ids) => ids.length))).toBeLessThanOrEqual(30);
      expect(splits.length).toBeLessThanOrEqual(4);
    }
  });

  test('keeps NULL, zero and impossible dates', async () => {
    await db.query(`CREATE TABLE odd (id INT, day DATE); INSERT INTO odd VALUES
      (0, NULL), (1, '0000-00-00'), (2, '2023-02-31'), (3, '2023-02-20'), (4, '2023-03-09'), (5, '2023-00-01')`);
    const planned = await plan(db, { table: 'odd', consistent: true }, 3, { by: 'day', maxKeyRange: 86_400 });
    expect(sorted(await idsBySplit(db, planned))).toEqual(range(0, 5));
  });
});
