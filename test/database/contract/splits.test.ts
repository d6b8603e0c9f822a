import { beforeAll, describe, expect, test } from 'vitest';
import { DATABASE_KINDS, series, useDatabase } from '../../support/databases';
import { connectAs, idsBySplit, plan, range, sorted } from './imports';

const T = { table: 't' };
/** Only a snapshot is split by a key that can change. */
const SNAPSHOT = { ...T, consistent: true };

describe.each(DATABASE_KINDS)('on %s', (kind) => {
  const db = useDatabase(kind);
  const idsOf = async (source: object, parallelism: number, split?: object) =>
    idsBySplit(db, await plan(db, source, parallelism, split));

  beforeAll(() =>
    db.query(`CREATE TABLE t (id INT PRIMARY KEY, k INT, c INT, day DATE, note VARCHAR(9), "Order No" INT);
      INSERT INTO t SELECT n, NULLIF(n, 5), NULLIF(n % 13, 0), DATE '2024-01-01' + ${kind === 'mysql' ? 'INTERVAL n DAY' : 'n'},
        'it''s' || (n % 9), n FROM ${series(200)};
      CREATE INDEX by_k ON t (k, c);
      CREATE TABLE c (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO c SELECT n, 'c' || n FROM ${series(10)};
      CREATE TABLE pairs (a INT, id INT, PRIMARY KEY (a, id)); INSERT INTO pairs SELECT 1, id FROM t;
      CREATE TABLE nothing (id INT PRIMARY KEY);
      CREATE VIEW seen AS SELECT id, k FROM t`),
  );

  describe('a table', () => {
    test.each([
      [T, {}],
      [{ table: 'pairs' }, {}],
      [{ table: 'seen' }, { by: 'id' }],
      [SNAPSHOT, { by: 'k' }],
      [SNAPSHOT, { by: 'DAY' }],
      [SNAPSHOT, { by: 'order no' }],
      [SNAPSHOT, { by: 'id * -2' }],
    ])('%j is split evenly by %j', async (source, split) => {
      const splits = await idsOf(source, 4, split);
      expect(sorted(splits)).toEqual(range(1, 200));
      expect(splits.map((ids) => ids.length)).toEqual([50, 50, 50, 50]);
    });

    test('that is empty is one split, and so is a view with no named column', async () => {
      expect(await idsOf({ table: 'nothing' }, 4)).toEqual([[]]);
      const whole = await plan(db, { table: 'seen' }, 4);
      expect(whole.warnings).toEqual([expect.stringMatching(/one connection.*no primary key/)]);
      expect((await idsBySplit(db, whole)).map((ids) => ids.length)).toEqual([200]);
    });

    test('keeps a filter with OR and a comment whole', async () => {
      expect(sorted(await idsOf({ ...T, where: 'id < 3 OR id > 197 -- both ends' }, 3))).toEqual([1, 2, 198, 199, 200]);
      await expect(plan(db, { ...T, where: 'id < 3) OR (id > 197' }, 3)).rejects.toThrow('closes a parenthesis');
    });

    test('earns a warning only for ranges of a column with no index', async () => {
      expect((await plan(db, T, 2)).warnings).toEqual([]);
      expect((await plan(db, T, 2, { by: 'day' })).warnings).toEqual([]);
      expect((await plan(db, SNAPSHOT, 2, { by: 'day' })).warnings).toEqual([
        expect.stringMatching(/CREATE INDEX .by_day. ON .t. \(.day.\)/),
      ]);
    });

    test('gives each row once, though the column that the job names is updated between its splits', async () => {
      const { statements, needsSnapshot } = await plan(db, T, 4, { by: 'k' });
      const ids = [];
      await db.query('BEGIN');
      for (const sql of statements) {
        await db.query('UPDATE t SET k = (k + 77) % 260');
        ids.push(...(await idsBySplit(db, { statements: [sql] })));
      }
      await db.query('ROLLBACK');
      expect([ids.length, needsSnapshot, sorted(ids)]).toEqual([4, undefined, range(1, 200)]);
    });

    test('is one split by a value that differs between connections', async () => {
      const by = kind === 'mysql' ? 'FLOOR(RAND() * 4)' : 'floor(random() * 4)';
      expect((await plan(db, { table: 'seen' }, 4, { by })).conditions).toHaveLength(1);
    });
  });

  describe('a boundary query', () => {
    test.each([1, 4])('keeps both of its bounds and nothing outside them, in %i splits', async (parallelism) => {
      const splits = await idsOf(T, parallelism, { boundaryQuery: 'SELECT 20, 99;' });
      expect([splits.length, sorted(splits)]).toEqual([parallelism, range(20, 99)]);
    });

    test.each([
      ['SELECT 7, 7', [7]],
      ["SELECT '7', '9' -- as text", [7, 8, 9]],
      ['SELECT 6.5, 8.5', [7, 8]],
      ['SELECT 9, 7', []],
      ['SELECT NULL, NULL', [5]],
      ['SELECT NULL, 2', [1, 2, 5]],
      ['SELECT MIN(k), MAX(k) FROM t', range(1, 200)],
      ['SELECT -1, 5000', range(1, 200)],
    ])('%s', async (boundaryQuery, ids) => {
      const planned = await plan(db, T, 3, { by: 'k', boundaryQuery });
      expect(sorted(await idsBySplit(db, planned))).toEqual(ids);
      expect(planned.warnings).toEqual(ids.includes(5) ? [] : [expect.stringContaining('split value is NULL')]);
    });

    test.each([
      ['SELECT 1', 'gives 1 column'],
      ['SELECT id, id FROM t', 'gives several rows'],
      ['SELECT id, id FROM nothing', 'gives no row'],
      ['SELEC 1, 2', 'Check `split.boundaryQuery`'],
    ])('%s is refused', async (boundaryQuery, message) => {
      await expect(plan(db, T, 2, { boundaryQuery })).rejects.toThrow(message);
    });
  });

  describe('a limit on the key range', () => {
    test.each([
      ['id', 30],
      ['day', 30 * 86_400],
    ])('leaves no split of %s wider', async (by, maxKeyRange) => {
      for (const source of [T, SNAPSHOT]) {
        const splits = await idsOf({ ...source, where: 'id <= 70' }, 2, { by, maxKeyRange });
        expect(sorted(splits)).toEqual(range(1, 70));
        expect(Math.max(...splits.map((ids) => ids.length))).toBeLessThanOrEqual(30);
        expect(splits.length).toBeLessThanOrEqual(4);
      }
    });

    test('is refused for text, and where it would make too many splits', async () => {
      await expect(plan(db, T, 2, { by: 'note', maxKeyRange: 5 })).rejects.toThrow('applies only to');
      await expect(plan(db, T, 2, { by: 'id * 1000', maxKeyRange: 1 })).rejects.toThrow('more than 100000 splits');
    });
  });

  describe('a query', () => {
    async function rowsOf(statements: string[]) {
      const rows = [];
      for (const sql of statements) rows.push(...(await db.query(sql)).map((row) => JSON.stringify(row)));
      return rows.sort();
    }

    /** Gives the plan for four connections, once it has given the rows of the query as it was written. */
    async function planAndCompare(query: string, by: string, consistent: boolean) {
      const expected = await rowsOf([query.replaceAll('$CONDITIONS', 'TRUE')]);
      expect(expected).not.toEqual([]);
      const planned = await plan(db, { query, consistent }, 4, { by });
      expect(await rowsOf(planned.statements)).toEqual(expected);
      return planned;
    }

    test.each([
      ['select * from t where $CONDITIONS ;\r\n', 'ID'],
      ['/* nightly */ SELECT * -- LIMIT 1\nFROM t WHERE ($CONDITIONS) ORDER BY note', 't.id'],
      ["SELECT * FROM t WHERE note <> 'a'' OR LIMIT (' AND $CONDITIONS", 'note'],
      ['SELECT * FROM t WHERE k BETWEEN 5 AND 140 AND $CONDITIONS AND (c = 1 OR c > 3)', 'c'],
      ['SELECT * FROM t WHERE CASE WHEN c = 1 OR c > 3 THEN TRUE END AND $CONDITIONS', 'id'],
      ['SELECT t.id, name FROM t JOIN c ON c.id = t.c WHERE $CONDITIONS', 't.id'],
      ['SELECT t.id, name FROM t JOIN c ON c.id = t.c WHERE $CONDITIONS', 'id'],
      ['SELECT x.*, name FROM t x JOIN c ON c.id = x.c WHERE $CONDITIONS', 'id'],
      ['SELECT t.id, c.id AS cid FROM t LEFT JOIN c ON c.id = t.c WHERE $CONDITIONS', 'cid'],
      ['SELECT id, k * 2 twice FROM t WHERE $CONDITIONS', 'twice'],
      ['SELECT c, SUM(k) AS s FROM t WHERE $CONDITIONS GROUP BY c HAVING SUM(k) > 0', 'c'],
      ['SELECT DISTINCT c, note FROM t WHERE $CONDITIONS', 'c'],
      ['SELECT * FROM (SELECT c, COUNT(*) AS n FROM t GROUP BY c) AS d WHERE $CONDITIONS', 'c'],
      ['SELECT id, (SELECT MAX(id) FROM c) AS m FROM t WHERE c IN (SELECT id FROM c) AND $CONDITIONS', 'id'],
      ['SELECT id, EXTRACT(YEAR FROM NOW()) > 0 AS y FROM t WHERE $CONDITIONS', 'id'],
    ])('is split: %s, by %s', async (query, by) => {
      expect((await planAndCompare(query, by, true)).conditions).toHaveLength(4);
      // With no snapshot, an update could move a row from one group to another.
      const { conditions, needsSnapshot } = await planAndCompare(query, by, false);
      expect(conditions).toHaveLength(/GROUP BY|DISTINCT/.test(query) && !needsSnapshot ? 1 : 4);
    });

    test.each([
      ['SELECT * FROM t WHERE c = 1 OR c = 2 AND $CONDITIONS', 'id'],
      ['SELECT * FROM t WHERE $CONDITIONS ORDER BY id LIMIT 7', 'id'],
      ['SELECT COUNT(*) AS n FROM t WHERE $CONDITIONS', 'id'],
      ['SELECT COUNT(*) AS n FROM t WHERE $CONDITIONS HAVING COUNT(*) > 0', 'id'],
      ['SELECT note, COUNT(*) AS n FROM t WHERE $CONDITIONS GROUP BY note', 'id'],
      ['SELECT note, COUNT(*) AS n FROM t WHERE $CONDITIONS GROUP BY note', 'n'],
      ['SELECT DISTINCT note FROM t WHERE $CONDITIONS', 'id'],
      ['SELECT DISTINCT id % 10 AS id FROM t WHERE $CONDITIONS', 'id'],
      ['SELECT id FROM t WHERE $CONDITIONS UNION ALL SELECT id FROM c', 'id'],
      ['SELECT c FROM t WHERE $CONDITIONS UNION SELECT id FROM c WHERE $CONDITIONS', 'id'],
      ['SELECT * FROM (SELECT note, MAX(id) AS id FROM t WHERE $CONDITIONS GROUP BY note) AS d', 'id'],
      ['SELECT t.id, name FROM t LEFT JOIN c ON c.id = t.c AND $CONDITIONS', 't.id'],
    ])('is one split, with a notice: %s, by %s', async (query, by) => {
      const { conditions, warnings } = await planAndCompare(query, by, true);
      expect([conditions.length, warnings]).toEqual([1, [expect.stringContaining('Reading on one connection')]]);
    });

    test.each([
      ['SELECT * FROM t JOIN c ON c.id = t.c WHERE $CONDITIONS', 't.id', 'two columns named id'],
      ['SELECT * FROM t -- $CONDITIONS', 'id', 'only inside quotes or a comment'],
      ['SELECT * FROM t WHERE $CONDITIONS; SELECT 1', 'id', 'Check `source.query`'],
      ['DELETE FROM t WHERE $CONDITIONS', 'id', '`source.query`'],
      ['SELECT * FROM t WHERE $CONDITIONS', 'nope', 'Check `split.by`'],
    ])('is refused: %s, by %s', async (query, by, message) => {
      await expect(plan(db, { query }, 4, { by })).rejects.toThrow(message);
    });
  });

  test('the catalog lists tables, and reads their indexes, comments and sizes', async () => {
    await db.query(
      kind === 'mysql'
        ? "ALTER TABLE c COMMENT 'All', MODIFY name VARCHAR(9) COMMENT 'It''s é'; ANALYZE TABLE t"
        : "COMMENT ON TABLE c IS 'All'; COMMENT ON COLUMN c.name IS 'It''s é'; ANALYZE t",
    );
    const schema = kind === 'mysql' ? db.name : 'public';
    await connectAs(db, async ({ catalog }) => {
      expect(await catalog.listDatabases()).toContain(db.name);
      // As in Sqoop, only MySQL's list has the views.
      const tables = ['c', 'nothing', 'pairs', ...(kind === 'mysql' ? ['seen'] : []), 't'];
      expect(await catalog.listTables()).toEqual(tables);
      const sizes = await catalog.surveyTables();
      expect(sizes.map(({ name }) => name).sort()).toEqual(tables);
      expect(sizes.find(({ name }) => name === 't')).toMatchObject({ rows: 200, canSplit: true });
      expect(await catalog.readIndexes({ schema, table: 't' })).toMatchObject([
        { columns: ['id'], unique: true, isPrimary: true },
        { name: 'by_k', columns: ['k', 'c'], unique: false, isPrimary: false },
      ]);
      expect(await catalog.readIndexes({ schema, table: 'seen' })).toEqual([]);
      const comments = await catalog.readComments('c');
      expect([comments.table, comments.columns.get('name')]).toEqual(['All', "It's é"]);
      expect((await catalog.estimate('SELECT * FROM t', { schema, table: 't' })).rows).toBe(200);
    });
  });
});
