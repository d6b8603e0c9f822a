import { DuckDBInstance } from '@duckdb/node-api';
import { expect, test } from 'vitest';
import { parseJdbcUrl } from '../../../databases/drivers';
import { findOpenWrites } from '../../../databases/postgres/incremental/open-writes';
import { timestampScale } from '../../../databases/postgres/incremental/scale';
import type { PostgresLogin } from '../../../databases/postgres/jdbc-url';
import { withPostgresSession } from '../../../databases/postgres/session';
import { fixedPoint } from '../../../databases/shared/ticks';
import { sourceDigest } from '../../../transfer/incremental/recorded-cursors';
import { setUpLoads } from '../mysql/incremental/loads';

const { sql, begin, load, account, database } = setUpLoads('postgres');
const NO_LOOKBACK = { lookbackSeconds: 0 };
const ONE = { parallelism: 1 };

test('a row arrives from a transaction that took its time or id before it wrote, also in a subtransaction', async () => {
  await sql('CREATE TABLE idle (id serial PRIMARY KEY, at timestamptz DEFAULT now())');
  const loads = [{ column: 'id' }, { mode: 'lastmodified', column: 'at' }].map((each) =>
    load({ table: 'idle', columns: ['id'] }, { ...each, ...NO_LOOKBACK }, ONE),
  );
  const runAll = () => Promise.all(loads.map(({ run }) => run()));
  await sql('INSERT INTO idle DEFAULT VALUES');
  await runAll();
  const commit = await begin("SELECT nextval('idle_id_seq')");
  for (let i = 0; i < 3; i++) {
    await sql('INSERT INTO idle DEFAULT VALUES');
    await runAll();
  }
  await commit('SAVEPOINT s; INSERT INTO idle VALUES (lastval()); RELEASE s');
  await runAll();
  await runAll();
  for (const { lines } of loads) expect(lines()).toEqual(['1', '2', '3', '4', '5']);
});

test('the window closes although transactions overlap without end', async () => {
  await sql('CREATE TABLE busy (id int PRIMARY KEY)');
  const { run, lines } = load({ table: 'busy' }, { column: 'id', ...NO_LOOKBACK }, ONE);
  let commit = await begin('SELECT 1');
  for (const id of [2, 4, 6, 8]) {
    await sql(`INSERT INTO busy VALUES (${id})`);
    await run();
    const next = await begin('SELECT 1');
    await commit();
    commit = next;
  }
  await commit('INSERT INTO busy VALUES (1), (7)');
  await run();
  expect(lines()).toEqual(['2', '4', '6', '7', '8']);
});

test('an id that a session has cached arrives long after higher ones', async () => {
  await sql('CREATE TABLE cached (id int GENERATED ALWAYS AS IDENTITY (CACHE 10) PRIMARY KEY)');
  const insert = 'INSERT INTO cached DEFAULT VALUES';
  const { run, lines } = load({ table: 'cached' }, { column: 'id', ...NO_LOOKBACK }, ONE);
  await sql(insert);
  await (await begin(insert))();
  for (let i = 0; i < 3; i++) await run();
  await sql(insert);
  await run();
  expect(lines()).toEqual(['1', '11', '2']);
});

test('a run that has too many rows to watch stops for a transaction that may write among the older ones', async () => {
  await sql('CREATE SEQUENCE drawn; CREATE TABLE drawn_into (id int)');
  const search = (scale, username: string) => {
    const login = { ...parseJdbcUrl(database().url), username, password: username } as PostgresLogin;
    const closing = [{ upTo: 1000n }];
    const asked = { closing, updatable: [], identity: [], isolation: 'read-committed' as const };
    return withPostgresSession(login, {}, new AbortController().signal, async (session) => {
      return (
        await findOpenWrites(
          session,
          scale,
          { ...asked, findCutoff: async () => 900n },
          { table: "'drawn_into'::regclass", mayBeCached: false, longWaitMs: 0 },
        )
      ).intervals;
    });
  };
  const [numbers, times] = [fixedPoint(0), timestampScale('timestamp')];
  await begin('SET LOCAL application_name = pg_dump');
  expect(await search(times, account())).toEqual([{ after: 900n, upTo: 1000n }]);
  await begin('SELECT 1');
  expect(await search(numbers, account())).toEqual([{ after: 900n, upTo: 1000n }]);
  expect(await search(times, 'postgres')).toEqual([{ after: 900n, upTo: 1000n }]);
  await expect(search(times, account())).rejects.toThrow(/process \d+.*grant the account pg_read_all_stats/);
  await begin("SELECT nextval('drawn')");
  await expect(search(numbers, account())).rejects.toThrow('again once it has ended.');
});

test.each([
  ['timestamptz', ['infinity', '-infinity', '0044-03-15 BC', '2024-03-05 07:08:09.000001'], '12345-01-01 00:00:00'],
  ['date', ['infinity', '-infinity', '0044-03-15 BC', '1969-12-31'], '12345-01-01'],
  ['numeric', ['NaN', '-5', '1e-40'], '0.5'],
  ['float8', ['NaN', 'infinity', '-infinity', '0'], '0.1'],
])('every value of a %s arrives once, and those that are not finite move no cursor', async (type, values, next) => {
  const table = `odd_${type}`;
  const insert = (from: number, some: string[]) =>
    sql(`INSERT INTO ${table} VALUES ${some.map((value, i) => `(${from + i}, '${value}')`)}`);
  await sql(`CREATE TABLE ${table} (id int PRIMARY KEY, c ${type})`);
  const { run, lines } = load({ table, columns: ['id'] }, { column: 'c' }, ONE);
  await insert(0, values);
  expect(await run()).toMatchObject({ rows: values.length });
  await insert(values.length, [values[0], next]);
  expect(await run()).toMatchObject({ rows: 2, lastValue: next });
  expect(await run()).toMatchObject({ rows: 0 });
  expect(lines()).toHaveLength(values.length + 2);
});

test('no setting of the session and no wider type makes a delivered row look new', async () => {
  await sql(`CREATE TYPE stay AS (at timestamptz, paid money);
    CREATE TABLE "Typed" ("At" timestamptz, n int, d numeric(6,2), f real, a timestamptz[], r tstzrange, s stay, j json, b bytea);
    INSERT INTO "Typed" SELECT t, 10, 1.5, 0.1, ARRAY[t], tstzrange(t, NULL), ROW(t, 1)::stay, '{}', 'x' FROM now() t`);
  const { run, dir } = load({ table: 'Typed', timeZone: 'Asia/Tokyo' }, { column: 'At' }, ONE);
  expect(await run()).toMatchObject({ rows: 1 });
  await sql(`ALTER ROLE ${account()} SET DateStyle = German; ALTER ROLE ${account()} SET extra_float_digits = -3;
    ALTER TABLE "Typed" ALTER n TYPE numeric(20,1), ALTER d TYPE numeric, ALTER f TYPE float8`);
  const elsewhere = load({ table: 'Typed', timeZone: 'America/Lima' }, { column: 'At' }, ONE);
  expect(await elsewhere.run({}, dir)).toMatchObject({ rows: 0 });
  await sql(`INSERT INTO "Typed" SELECT "At", n, d, f, a, r, ROW("At", 2)::stay, j, b FROM "Typed"`);
  expect(await elsewhere.run({}, dir)).toMatchObject({ rows: 1 });
  await sql('ALTER TABLE "Typed" ALTER d TYPE numeric(9,0)');
  await expect(elsewhere.run({}, dir)).rejects.toThrow('d was numeric and is numeric(9,0).');
});

test('a typed last value in the repeated hour means its first pass, and one in the skipped hour is refused', async () => {
  await sql(`CREATE TABLE hours (id int PRIMARY KEY, at timestamptz);
    INSERT INTO hours VALUES (1, '2024-11-03 01:10-04'), (2, '2024-11-03 01:40-04'), (3, '2024-11-03 01:10-05')`);
  const { run, lines } = load({ table: 'hours', columns: ['id'], timeZone: 'America/New_York' }, { column: 'at' }, ONE);
  await expect(run({ lastValue: '2024-03-10 02:30' })).rejects.toThrow('no TIMESTAMP has that value');
  await run({ lastValue: '2024-11-03 01:30' });
  expect(lines()).toEqual(['2', '3']);
});

test('tables of one name in two schemas each keep their cursor', async () => {
  await sql(`CREATE SCHEMA east; CREATE TABLE east.sale AS SELECT 5 AS id;
    CREATE SCHEMA west; CREATE TABLE west.sale AS SELECT * FROM (VALUES (1), (5)) v (id)`);
  const [east, west] = ['east', 'west'].map((schema) => load({ table: 'sale', schema }, { column: 'id' }, ONE));
  await east.run();
  await west.run({}, east.dir);
  expect(east.lines()).toEqual(['1', '5', '5']);
});

test('logins whose search paths may differ are different sources', () => {
  const parameters = ['user=a', 'user=b', 'currentSchema=east', 'options=-c search_path=west'];
  const digestOf = (text: string) =>
    sourceDigest({ source: { table: 'sale' } } as never, parseJdbcUrl(`jdbc:postgresql://db/shop?${text}`));
  expect(new Set(parameters.map(digestOf)).size).toBe(4);
  expect(digestOf('currentSchema=east&user=a')).toBe(digestOf('currentSchema=east&user=b'));
});

test('ids that start again stop the run, whether or not the account may read the sequence', async () => {
  const add = (count: number, note: string) =>
    `INSERT INTO restarted (note) SELECT '${note}' FROM generate_series(1, ${count})`;
  await sql(`CREATE TABLE restarted (id serial PRIMARY KEY, note text); ${add(5, 'old')}`);
  const { run } = load({ table: 'restarted' }, { column: 'id' }, ONE);
  await run();
  await sql('DELETE FROM restarted WHERE id > 3');
  expect(await run()).toMatchObject({ rows: 0, lastValue: '5' });
  await sql(`TRUNCATE restarted RESTART IDENTITY; ${add(2, 'new')}`);
  await expect(run()).rejects.toThrow('seem to have started again');
  await sql(`GRANT SELECT ON restarted_id_seq TO ${account()}`);
  await expect(run()).rejects.toThrow('The next id in "restarted" is 3');
});

test.each(['text', 'parquet'])('in %s, a numeric merge key is equal at any scale', async (type) => {
  const table = `priced_${type}`;
  await sql(`CREATE TABLE ${table} (k numeric PRIMARY KEY, v int, at timestamptz);
    INSERT INTO ${table} VALUES (1.5, 0, '2024-01-01'), (10, 0, '2024-01-01'), (1, 0, '2024-01-01')`);
  const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['k'] };
  const { run, lines, dir } = load({ table, columns: ['k', 'v'] }, incremental, { format: { type }, ...ONE });
  await run();
  await sql(`UPDATE ${table} SET k = k * 1.00, v = 1, at = now() WHERE k > 1`);
  expect(await run()).toMatchObject({ rows: 2, replaced: 2 });
  async function parquetLines() {
    const duck = await (await DuckDBInstance.create()).connect();
    return (await duck.runAndReadAll(`SELECT k || ',' || v FROM '${dir}/*.parquet'`)).getRows().flat().sort();
  }
  expect(type === 'text' ? lines() : await parquetLines()).toEqual(['1,0', '1.500,1', '10.00,1']);
});

test('a merge key that is written as text is equal with any padding, and stops the run once it has none', async () => {
  await sql(`CREATE TABLE coded (k numeric, code char(2), v int, at timestamptz, PRIMARY KEY (k, code));
    INSERT INTO coded VALUES (1.5, 'a', 0, '2024-01-01'), (10, 'é', 0, '2024-01-01'), (1, 'é', 0, '2024-01-01')`);
  const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['k', 'code'] };
  const direct = { format: { spelling: 'postgres' }, ...ONE };
  const { run, lines } = load({ table: 'coded', columns: ['k', 'code', 'v'] }, incremental, direct);
  await run();
  await sql('ALTER TABLE coded ALTER code TYPE char(3); UPDATE coded SET k = k * 1.00, v = 1, at = now() WHERE k > 1');
  await run();
  expect(lines()).toEqual(['1,é  ,0', '1.500,a  ,1', '10.00,é  ,1']);
  await sql('ALTER TABLE coded ALTER code TYPE text');
  await expect(run()).rejects.toThrow('code was character(3) and is text');
});

test('with --direct, the newest row of a key wins also in the hour that repeats', async () => {
  await sql(`CREATE TABLE versions (k int, v text, at timestamptz);
    INSERT INTO versions VALUES (1, 'new', '2024-11-03 01:10-05'), (1, 'old', '2024-11-03 01:40-04'),
      (2, 'new', '2024-01-01 00:00:00.5Z'), (2, 'old', '2024-01-01 00:00:00Z')`);
  const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['k'] };
  const direct = { format: { spelling: 'postgres' }, ...ONE };
  const { run, lines } = load({ table: 'versions', timeZone: 'America/New_York' }, incremental, direct);
  await run();
  expect(lines()).toEqual(['1,new,2024-11-03 01:10:00-05', '2,new,2023-12-31 19:00:00.5-05']);
});

test('a merge by a range of instants, which is text in every format, stops once the time zone has changed', async () => {
  await sql(`CREATE TABLE stays (k tstzrange PRIMARY KEY, at timestamptz);
    INSERT INTO stays VALUES ('[2024-01-01 12:00Z,)', '2024-01-01')`);
  const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['k'] };
  const inZone = (timeZone: string) =>
    load({ table: 'stays', timeZone }, incremental, { ...ONE, format: { type: 'parquet' } });
  const { run, dir } = inZone('UTC');
  await run();
  await expect(inZone('Asia/Tokyo').run({}, dir)).rejects.toThrow('earlier runs wrote in another zone');
});

test('a merge by an instant in text stops once the time zone has changed', async () => {
  await sql(`CREATE TABLE readings (k timestamptz PRIMARY KEY, at timestamptz);
    INSERT INTO readings VALUES ('2024-01-01 12:00Z', '2024-01-01')`);
  const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['k'] };
  const inZone = (timeZone: string) => load({ table: 'readings', columns: ['k'], timeZone }, incremental, ONE);
  const { run, dir, lines } = inZone('UTC');
  await run();
  await sql('UPDATE readings SET at = now()');
  await expect(inZone('Europe/London').run({}, dir)).rejects.toThrow('earlier runs wrote in another zone');
  expect(await inZone('+00:00').run({}, dir)).toMatchObject({ replaced: 1 });
  expect(lines()).toEqual(['2024-01-01 12:00:00.0']);
});

test('columns that differ only in case go to text in a full load, and nowhere else', async () => {
  await sql('CREATE TABLE twins (a int, "A" int PRIMARY KEY); INSERT INTO twins VALUES (1, 2), (3, 4)');
  const whole = (rest: object = {}) =>
    load({ table: 'twins' }, {}, { incremental: undefined, validate: true, ...rest });
  const { run, lines } = whole();
  await run();
  expect(lines()).toEqual(['1,2', '3,4']);
  for (const other of [whole({ format: { type: 'parquet' } }), load({ table: 'twins' }, { column: 'A' })])
    await expect(other.run()).rejects.toThrow('two columns named A');
});

test('a column that an inner view takes from the clock does not make a delivered row look new', async () => {
  await sql(`CREATE TABLE notes (v text, at timestamptz); INSERT INTO notes VALUES ('a', '2024-01-01');
    CREATE VIEW stamped AS SELECT *, now() AS loaded FROM notes; CREATE VIEW shown AS TABLE stamped`);
  const { run, lines } = load({ table: 'shown' }, { mode: 'lastmodified', column: 'at' }, ONE);
  await run();
  expect(await run()).toMatchObject({ rows: 0 });
  await sql("UPDATE notes SET v = 'b'");
  await run();
  expect(lines().map(([v]) => v)).toEqual(['a', 'b']);
});
