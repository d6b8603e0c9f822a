import { beforeAll, describe, expect, test } from 'vitest';
import { useDatabase } from '../../support/databases';
import { sinceRelease } from '../../support/postgres';
import { connectAs, idsBySplit, plan, range, sorted } from '../contract/imports';

const db = useDatabase('postgres');
const ROWS = 120;

/** The plan, once its splits have given each id once. */
async function planWhole(source: object, parallelism: number, split: object = {}, rows = ROWS) {
  const planned = await plan(db, source, parallelism, split);
  const splits = await idsBySplit(db, planned);
  expect(sorted(splits).join(), planned.conditions.join('\n')).toBe(range(1, rows).join());
  const sizes = splits.map((ids) => ids.length);
  return { ...planned, sizes, largestOverMean: Math.max(...sizes) / (rows / sizes.length) };
}

describe('a key of any type', () => {
  const among = (...values: string[]) =>
    `(ARRAY[${values.map((value) => `$v$${value}$v$`)}])[1 + n % ${values.length}]`;
  const WORDS = among('', ' ', 'a', 'A', 'a ', 'á', 'B', 'b', "it's", '\\', 'ß', 'ss', '東', '😀', 'NULL', '{"', 'a,b');
  const FLOATS = among('NaN', 'Infinity', '-Infinity', '0', '-0', '0.1', '16777217', '1e-30', '3.4e38');
  const DAYS = ['infinity', '-infinity', '0044-03-15 BC', '12345-01-01', '1582-10-10', '1800-01-01', '2024-02-29'];
  const KEYS = Object.entries({
    int8: among('-9223372036854775808', '9223372036854775807', '9223372036854775806', '-1', '0'),
    numeric: among('NaN', '1.0', '1.00', '-0.000000000000000000001', '1e40', '2'),
    float4: FLOATS,
    float8: FLOATS,
    money: 'n * 100',
    bool: 'n % 2',
    date: among(...DAYS),
    timestamp: among(...DAYS, '2024-02-29 00:00:00.000001'),
    timestamptz: among(...DAYS, '2024-11-03 05:30Z', '2024-11-03 06:15Z', '2024-11-03 06:30Z'),
    time: among('24:00', '00:00', '00:00:00.000001', '12:00'),
    timetz: among('12:00+01', '11:00+00', '13:00-05', '01:00+14'),
    interval: among('1 mon', '30 days', '-1 day 25:00', '1 year', '0'),
    'text COLLATE "C"': WORDS,
    ...Object.fromEntries(
      // The build of release 12 that the tests install has no ICU.
      sinceRelease(
        13,
        ['text COLLATE "und-x-icu"', `repeat('p', 199 * (n % 2)) || ${WORDS}`],
        ['text COLLATE caseless', WORDS],
      ),
    ),
    'varchar(4)': WORDS,
    'char(4)': WORDS,
    bytea: among('', '\\x00', '\\x27', '\\x5c', '\\xff'),
    uuid: 'md5(n::text)',
    inet: among('::1', '10.0.0.0/8', '10.0.0.1', '9.0.0.1'),
    'bit(3)': 'n',
    mood: among('sad', 'ok', 'happy'),
    positive: 'n',
    'int[]': among('{}', '{1,NULL}', '{{1},{2}}', '{10}', '{9}'),
    jsonb: among('null', '1', '"a"', '[1]', '{"a": 1}'),
    int4range: among('empty', '[1,5)', '(,3)', '[10,)'),
    pair: among('(,)', '(1,)', '(,2)', '(1,2)', '(10,1)'),
    regclass: among('pg_class', 'pg_am', 'pg_type'),
  });

  beforeAll(() =>
    db.query(`CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy'); CREATE TYPE pair AS (a int, b int);
      CREATE DOMAIN positive AS int CHECK (VALUE > 0);
      ${sinceRelease(13, "CREATE COLLATION caseless (provider = icu, locale = 'und@colStrength=secondary', deterministic = false)")};
      CREATE TABLE keys (id int, doc json, ${KEYS.map(([type], i) => `k${i} ${type}`)}) WITH (autovacuum_enabled = off);
      INSERT INTO keys SELECT n, '1', ${KEYS.map(([type, value]) => `CASE WHEN n % 23 > 0 THEN (${value})::${type.split(' ')[0]} END`)}
      FROM generate_series(1, ${ROWS}) n;
      CREATE TABLE analysed AS TABLE keys; ANALYZE analysed`),
  );

  test.each(KEYS.map(([type], i) => [type, `k${i}`]))('%s, with statistics and without', async (type, by) => {
    for (const table of ['keys', 'analysed']) {
      const source = { table, columns: ['id'], consistent: true, timeZone: 'America/New_York' };
      expect((await planWhole(source, 12, { by })).sizes.length).toBeGreaterThan(1);
    }
    // MIN and MAX take only some types.
    const end = (order: string) => `(SELECT ${by} FROM keys WHERE ${by}::text IS NOT NULL ORDER BY 1 ${order} LIMIT 1)`;
    if (/^(pair|regclass)$/.test(type)) return;
    const boundaryQuery = `SELECT ${end('ASC')}, ${end('DESC')}`;
    await planWhole({ table: 'keys', columns: ['id'], consistent: true }, 3, { by, boundaryQuery });
  });

  test('whose operators are not on the search path, so that it sorts in one order and compares in another', async () => {
    await db.query(`CREATE SCHEMA apart; CREATE EXTENSION citext SCHEMA apart;
      CREATE TABLE cased (id int, k apart.citext COLLATE "C" PRIMARY KEY);
      INSERT INTO cased SELECT n, chr(65 + n / 5 + n % 2 * 32) || n FROM generate_series(1, ${ROWS}) n`);
    expect((await planWhole({ table: 'cased' }, 13)).sizes.length).toBeGreaterThan(1);
  });

  test('but one with no order', async () => {
    await expect(plan(db, { table: 'keys' }, 2, { by: 'doc' })).rejects.toThrow('json, which has no useful order');
  });

  test('a limit on the range keeps infinity and the hours that are skipped or repeated', async () => {
    await db.query(`CREATE TABLE times AS SELECT n AS id, CASE n WHEN 1 THEN 'infinity' WHEN 2 THEN '0044-03-15 BC' WHEN 3 THEN NULL
      ELSE timestamptz '2024-03-10 05:00Z' + n * interval '2 min' END AS at FROM generate_series(1, ${ROWS}) n`);
    const source = { table: 'times', timeZone: 'America/New_York' };
    const { sizes } = await planWhole(source, 2, { by: 'at', maxKeyRange: 1200 });
    expect(Math.max(...sizes)).toBeLessThanOrEqual(12);
  });
});

test('a search path with no schema is an error, and not a list of no tables', () =>
  connectAs({ ...db, url: `${db.url}?currentSchema=nope` }, async ({ catalog }) => {
    for (const list of [() => catalog.listTables(), () => catalog.surveyTables()])
      await expect(list()).rejects.toThrow('No schema in the search path (nope)');
  }));

describe('a large table', () => {
  const LARGE = 40_000;
  const source = { table: 'large', columns: ['id'] };

  beforeAll(() =>
    db.query(`CREATE TABLE large (k int8 PRIMARY KEY, id int, common int, pad text) WITH (autovacuum_enabled = off, fillfactor = 10);
      INSERT INTO large SELECT CASE WHEN n < 38000 THEN n ELSE n * 2e14 END, n, CASE WHEN n % 5 > 0 THEN greatest(n, 9000) END, repeat('x', 90)
      FROM generate_series(1, ${LARGE}) n`),
  );

  test('with no statistics, a filter or an expression is split evenly from some of its pages', async () => {
    expect((await planWhole(source, 4, {}, LARGE)).largestOverMean).toBeLessThan(1.2);
    const filtered = await planWhole({ ...source, where: 'id <= 20000', consistent: true }, 4, { by: '-id' }, 20_000);
    expect(filtered.largestOverMean).toBeLessThan(1.3);
    expect(filtered.estimatedRows).toBeGreaterThan(15_000);
    expect((await planWhole({ ...source, where: 'id <= 80' }, 4, {}, 80)).sizes).toEqual([20, 20, 20, 20]);
  });

  test('is split by its statistics, and not by its rows, until it has outgrown them', async () => {
    await db.query('ANALYZE large');
    const before = await planWhole(source, 4, {}, LARGE);
    expect(before.largestOverMean).toBeLessThan(1.1);
    // A test for NULL would have the first split scan the whole table.
    expect(before.conditions[0]).toMatch(/^"k" <= \d+$/);
    const byCommon = await planWhole({ ...source, consistent: true }, 5, { by: 'common' }, LARGE);
    expect(byCommon.largestOverMean).toBeLessThan(1.2);
    await db.query('DELETE FROM large WHERE id > 100');
    expect((await plan(db, source, 4)).conditions).toEqual(before.conditions);

    await db.query(`CREATE TABLE grown (id int PRIMARY KEY) WITH (autovacuum_enabled = off);
      INSERT INTO grown SELECT generate_series(1, 3000); ANALYZE grown; INSERT INTO grown SELECT generate_series(3001, 9000)`);
    expect((await planWhole({ table: 'grown' }, 3, {}, 9000)).sizes).toEqual([3000, 3000, 3000]);
  });
});

describe('a source', () => {
  beforeAll(() =>
    db.query(`CREATE TABLE "Mixed" ("Id" int PRIMARY KEY, id2 int, tags int[]); INSERT INTO "Mixed" SELECT n, n, ARRAY[n] FROM generate_series(1, ${ROWS}) n;
      CREATE VIEW padded AS SELECT "Id" AS id, repeat('x', 1000) AS pad FROM "Mixed";
      CREATE TABLE keyless AS TABLE padded;
      CREATE MATERIALIZED VIEW stored AS TABLE padded;
      CREATE TABLE parted (LIKE keyless) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (30);
      CREATE TABLE high PARTITION OF parted DEFAULT PARTITION BY HASH (id);
      CREATE TABLE leaf PARTITION OF high FOR VALUES WITH (MODULUS 1, REMAINDER 0);
      INSERT INTO parted TABLE padded;
      CREATE TABLE parent (LIKE keyless, PRIMARY KEY (id)); CREATE TABLE child () INHERITS (parent);
      INSERT INTO parent SELECT * FROM padded WHERE id <= 40; INSERT INTO child SELECT * FROM padded WHERE id > 40;
      CREATE TABLE numbered (id serial, day int, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
      CREATE TABLE any_day PARTITION OF numbered DEFAULT; INSERT INTO numbered (day) SELECT id FROM padded;
      CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
      CREATE FOREIGN TABLE remote (id int) SERVER files OPTIONS (program 'seq ${ROWS}')`),
  );

  test.each(['keyless', 'stored', 'parted', 'parent'])('%s is read by its pages, in one snapshot', async (table) => {
    // From release 16, a bulk load leaves empty pages at a table's end.
    await db.query(`VACUUM ${table}`);
    for (const split of [{}, { by: 'pad' }]) {
      const planned = await planWhole({ table }, 3, split);
      expect(planned).toMatchObject({ needsSnapshot: true, warnings: [], sizes: { length: 3 } });
      expect(planned.conditions[1]).toMatch(/^ctid >= .* AND ctid < /);
      expect(planned.largestOverMean).toBeLessThan(1.3);
    }
  });

  test('that others inherit from looks for NULL keys, which a child may allow', async () => {
    expect((await planWhole({ table: 'parent' }, 3, { by: 'id' })).conditions[0]).toContain('IS NULL');
  });

  test('by a column that an update can change is read in one snapshot, unless it is a foreign table', async () => {
    const view = await planWhole({ table: 'padded' }, 4, { by: 'id' });
    expect(view).toMatchObject({ needsSnapshot: true, warnings: [], sizes: [30, 30, 30, 30] });
    expect((await planWhole({ table: 'remote' }, 4, { by: 'id' })).sizes).toEqual([ROWS]);
  });

  test.each([
    ['SELECT id, lot() AS k FROM keyless', 'the VOLATILE function lot'],
    ['SELECT id, id AS k FROM lot(), keyless', 'the VOLATILE function lot'],
    ['SELECT id, due(id) AS k FROM keyless', 'the STABLE function due'],
    ['SELECT id, sum(id::float8) AS k FROM keyless GROUP BY id', 'the aggregate function sum'],
    ['SELECT id, id AS k, sum(id::float8) FROM keyless GROUP BY id'],
    ["SELECT id, now() + id * interval '1 ms' AS k FROM keyless", 'NOW'],
    ['SELECT id, row_number() OVER () AS k FROM keyless', 'a window function'],
    ['SELECT id, id AS k FROM keyless LIMIT 500', 'LIMIT'],
    ['SELECT id, id AS k FROM keyless TABLESAMPLE SYSTEM (100)', 'TABLESAMPLE'],
    ['SELECT DISTINCT ON (id) id, -id AS k FROM keyless', 'DISTINCT'],
    [
      'SELECT id, abs(concat(id)::int) AS k, now() FROM keyless WHERE id <= (SELECT max("Id") FROM "Mixed") AND now() IS NOT NULL',
    ],
  ])('that is the view %s is split only if all splits find the same keys', async (select, reason?: string) => {
    await db.query(`DROP VIEW IF EXISTS shown; DROP FUNCTION IF EXISTS lot, due;
      CREATE FUNCTION due(n int) RETURNS timestamptz STABLE LANGUAGE plpgsql AS 'BEGIN RETURN now() + n * interval ''1 ms''; END';
      CREATE FUNCTION lot() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN random() * 100; END';
      CREATE VIEW shown AS ${select}`);
    for (const consistent of [false, true]) {
      const { sizes, warnings } = await planWhole({ table: 'shown', consistent }, 3, { by: 'k' });
      expect(sizes).toHaveLength(reason ? 1 : 3);
      expect(warnings).toEqual([expect.stringMatching(reason ?? /so each split scans all rows.$/)]);
    }
  });

  test('is known by its serial number, whatever else its key holds', async () => {
    const { conditions, needsSnapshot } = await planWhole({ table: 'numbered' }, 2);
    expect([needsSnapshot, conditions[1]]).toEqual([undefined, '"id" > 60']);
  });

  test.each(['Id', 'id', 'ID', '"Id"'])('has its mixed-case key found as %s', async (by) => {
    for (const source of [{ table: 'Mixed' }, { query: 'SELECT id2 FROM "Mixed" m WHERE $CONDITIONS' }]) {
      const { conditions, needsSnapshot } = await plan(db, source, 2, { by });
      expect([needsSnapshot, conditions[1]]).toEqual([undefined, expect.stringMatching(/^\(?"Id"\)? > 60$/)]);
    }
  });

  test.each([
    ['SELECT id2 AS id, id2 IS DISTINCT FROM 3 AS odd FROM "Mixed" WHERE \'a\' || id2 <> $$ OR $$ AND $CONDITIONS', 4],
    ['SELECT id2 AS id FROM "Mixed" WHERE tags && tags AND tags @> ARRAY[id2, id2] AND $CONDITIONS', 4],
    ['SELECT mode() WITHIN GROUP (ORDER BY id2) AS id FROM "Mixed" WHERE $CONDITIONS GROUP BY id2', 4],
    ['SELECT DISTINCT ON (id2) id2 AS id, id2 FROM "Mixed" WHERE $CONDITIONS', 1],
    ['SELECT id2 AS id FROM "Mixed" TABLESAMPLE SYSTEM (100) WHERE $CONDITIONS', 1],
    ['SELECT id2 AS id FROM "Mixed" WHERE random() < 2 AND $CONDITIONS', 1],
  ])('%s is %i splits', async (query, splits) => {
    expect((await planWhole({ query }, 4, { by: 'id2' })).sizes).toHaveLength(splits);
  });
});
