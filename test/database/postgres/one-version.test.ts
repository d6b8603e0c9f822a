// What another session does to a table while it is being imported, and what row security hides.
import { existsSync } from 'node:fs';
import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import type { Connection } from '../../../databases/database';
import { statementFor } from '../../../databases/shared/statements';
import { until } from '../../support/decant';
import { createPostgresDatabase, type PostgresDatabase } from '../../support/postgres';
import { connectAs, linesIn, plan, range, useImports } from '../contract/imports';

const ROWS = 600;
let db: PostgresDatabase;
let other: Pick<PostgresDatabase, 'query'>;
/** May read the columns by name, and no table as a whole but `keyless`. */
let reader: { url: string; username: string; password: string };

afterAll(() => db.drop());
const { startImport, runImport } = useImports(async () => {
  db = await createPostgresDatabase();
  other = await db.connect();
  const role = await db.createRole();
  reader = { url: db.url, username: role, password: role };
  return { reader };
});

const grant = (table: string) => `GRANT SELECT (id, name) ON ${table} TO PUBLIC`;
const fill = (table: string, name: string, from = 1, to = ROWS) =>
  `INSERT INTO ${table} SELECT generate_series(${from}, ${to}), '${name}'`;
const lines = (name: string, from = 1, to = ROWS) => range(from, to).map((id) => `${id},${name}`);
const inOrder = (dir: string) => linesIn(dir).sort((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10));

const RELOAD = `TRUNCATE t; ${fill('t', 'new')}`;
const SWAP = `${fill('n', 'new')}; ALTER TABLE t RENAME TO gone; ALTER TABLE n RENAME TO t`;
const REWRITE = "ALTER TABLE t ADD noise float DEFAULT random(); UPDATE t SET name = 'new'";
const ATTACH = 'ALTER TABLE parted ATTACH PARTITION late FOR VALUES FROM (301) TO (601)';

// A copy waits in `gate` at the row with id 5, for as long as the test holds the advisory lock.
beforeEach(() =>
  db.query(`DROP SCHEMA IF EXISTS public, next, gone CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC;
    CREATE TABLE t (id int PRIMARY KEY, name text); CREATE TABLE n (LIKE t INCLUDING ALL); ${fill('t', 'old')};
    CREATE VIEW v AS TABLE t; CREATE MATERIALIZED VIEW stored AS TABLE t;
    CREATE TABLE keyless AS TABLE t; GRANT SELECT ON keyless TO PUBLIC;
    CREATE TABLE parted (LIKE t INCLUDING ALL) PARTITION BY RANGE (id);
    CREATE TABLE early PARTITION OF parted FOR VALUES FROM (1) TO (301); ${fill('early', 'old', 1, 300)};
    CREATE TABLE late (LIKE t INCLUDING ALL); ${fill('late', 'old', 301)};
    ${grant('t, n, v, stored, parted')};
    CREATE FUNCTION rows_of_t() RETURNS SETOF t STABLE LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE t; END';
    CREATE FUNCTION gate(id int) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
      IF id = 5 AND current_query() LIKE '%COPY%' THEN PERFORM pg_advisory_xact_lock_shared(1); END IF; RETURN true; END $$`),
);

const waitsFor = (event: string) =>
  until(`a wait for ${event}`, async () => {
    const waiting = `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = '${event}'`;
    return (await db.query(waiting))[0]?.pid;
  });

describe('a reader', () => {
  const namesIn = async ({ query }: Connection, statement: string[]) =>
    (await query(statementFor(statement))).map(({ id, name }) => `${id},${name}`);
  const from = (source: string) => [`SELECT id, name FROM ${source} WHERE `, ' ORDER BY id'];

  test.each([
    ['t', RELOAD],
    ['t', SWAP],
    ['t', REWRITE],
    ['v', RELOAD],
    ['stored', `${RELOAD}; REFRESH MATERIALIZED VIEW stored`],
    ['parted', `TRUNCATE early; ${fill('early', 'new', 1, 300)}; UPDATE late SET name = 'new'; ${ATTACH}`],
  ])('of %s that waits behind "%s" gets the new rows', async (source, change) => {
    await other.query(`BEGIN; ${change}`);
    const read = connectAs(reader, (connection) =>
      connection.reading.readSplit(from(source), undefined, async () => ({
        rows: await namesIn(connection, from(source)),
      })),
    );
    await waitsFor('relation');
    await other.query('COMMIT');
    expect((await read).rows).toEqual(lines('new'));
  });

  test.each([
    ['rows_of_t()', RELOAD],
    ['parted', ATTACH],
    [
      't',
      `CREATE SCHEMA next; GRANT USAGE ON SCHEMA next TO PUBLIC; CREATE TABLE next.t AS TABLE t; ${grant('next.t')};
       ALTER SCHEMA public RENAME TO gone; ALTER SCHEMA next RENAME TO public`,
    ],
  ])('of %s notices "%s", which waits for no lock', (source, change) =>
    connectAs(reader, async (connection) => {
      await connection.reading.begin(from(source), {});
      await other.query(change);
      await namesIn(connection, from(source));
      await expect(connection.reading.confirm?.(from(source))).rejects.toMatchObject({ retryable: true });
    }),
  );

  test('is not disturbed by a new, empty partition', () =>
    connectAs(reader, async (connection) => {
      await connection.reading.begin(from('parted'), {});
      await other.query(`TRUNCATE late; ${ATTACH}`);
      expect(await namesIn(connection, from('parted'))).toEqual(lines('old', 1, 300));
      await connection.reading.confirm?.(from('parted'));
    }));

  test('does not join a snapshot that has ended, or whose table has gained a partition', async () => {
    const join = (exported: string) =>
      connectAs(reader, async ({ reading }) => reading.sharing?.join(from('parted'), exported));
    await connectAs(reader, async ({ reading, query }) => {
      await reading.begin(from('parted'), {});
      const exported = (await reading.sharing?.export()) as string;
      expect(await join(exported)).toBe(true);
      await other.query(ATTACH);
      expect(await join(exported)).toBe(false);
      await query('ROLLBACK');
      await other.query('ALTER TABLE parted DETACH PARTITION late');
      expect(await join(exported)).toBe(false);
    });
  });

  test.each([
    ['v', RELOAD],
    ['t', SWAP],
    ['parted', 'TRUNCATE early'],
  ])('finds another version of %s after "%s", and not after a DELETE', (source, change) =>
    connectAs(reader, async ({ reading }) => {
      const tables = await reading.findTables(statementFor(from(source)));
      const version = await reading.readVersion(tables);
      await other.query(`DELETE FROM ${source} WHERE id < 9`);
      expect(await reading.readVersion(tables)).toBe(version);
      await other.query(change);
      expect(await reading.readVersion(tables)).not.toBe(version);
    }),
  );

  test('knows whether its server has applied a position, and stops after a failover', () =>
    connectAs(reader, async ({ reading }) => {
      const [cluster, timeline, place] = ((await reading.readPosition()) as string).split(' ');
      expect(await reading.hasApplied(`${cluster} ${timeline} ${place}`, false)).toBe(true);
      expect(await reading.hasApplied(`${cluster} ${timeline} FF/0`, true)).toBe(false);
      await expect(reading.hasApplied(`${cluster} 99 ${place}`, true)).rejects.toThrow('has failed over');
    }));
});

describe('an import', () => {
  beforeEach(() => db.query('GRANT SELECT ON t, n, parted TO PUBLIC'));

  /** Three splits in turn. `meanwhile` runs while the first is at the gate. */
  async function importAround(source: object, meanwhile: (pid: string) => Promise<unknown>, rest: object = {}) {
    await db.query('SELECT pg_advisory_lock(1)');
    const job = { parallelism: 1, split: { filesPerConnection: 3 }, validate: true, ...rest };
    const run = await startImport({ where: 'gate(id)', ...source }, job);
    await meanwhile((await waitsFor('advisory')) as string);
    await db.query('SELECT pg_advisory_unlock(1)');
    await run.result();
    return inOrder(run.dir);
  }

  /** A change that waits for the first split, and so comes before the second. */
  async function importAroundWaiting(source: object, change: string, rest?: object) {
    let changed: unknown;
    const start = () => {
      changed = other.query(change);
      return waitsFor('relation');
    };
    const imported = await importAround(source, start, rest);
    await changed;
    return imported;
  }

  test.each([
    [{ table: 't' }, RELOAD, lines('new')],
    [{ table: 't' }, SWAP, lines('new')],
    [{ table: 'parted' }, 'ALTER TABLE parted DETACH PARTITION early', []],
    [{ table: 'keyless' }, `TRUNCATE keyless; ${fill('keyless', 'new')}`, lines('old')],
  ])('of %j is one version, though "%s" comes after its first split', async (source, change, expected) => {
    expect(await importAroundWaiting(source, change)).toEqual(expected);
  });

  test('is one version, though all rows are deleted and inserted again under other keys', async () => {
    const replace = () => other.query(`DELETE FROM t; ${fill('t', 'new', 1001, 1600)}`);
    expect(await importAround({ table: 't' }, replace)).toEqual(lines('new', 1001, 1600));
  });

  test('reads one snapshot if the account could not see such a replace', async () => {
    await db.query(`REVOKE SELECT ON t FROM PUBLIC; ${grant('t')}`);
    const replace = () => other.query(`DELETE FROM t; ${fill('t', 'new', 1001, 1600)}`);
    expect(await importAround({ table: 't' }, replace)).toEqual(lines('old'));
  });

  test('does not start over for a purge of the oldest rows', async () => {
    expect(await importAround({ table: 't' }, () => other.query('DELETE FROM t WHERE id < 150'))).toEqual(lines('old'));
  });

  test('through a view and a query holds its tables to the end', async () => {
    const source = { query: 'SELECT id, name FROM v WHERE gate(id) AND $CONDITIONS', where: undefined };
    expect(await importAroundWaiting(source, RELOAD, { split: { by: 'id', filesPerConnection: 3 } })).toEqual(
      lines('old'),
    );
  });

  test('has all of a partition that is attached after its first split', async () => {
    await db.query('UPDATE late SET id = 300 - id');
    const attach = () => other.query('ALTER TABLE parted ATTACH PARTITION late FOR VALUES FROM (-999) TO (0)');
    expect(await importAround({ table: 'parted' }, attach)).toEqual([
      ...lines('old', -300, -1),
      ...lines('old', 1, 300),
    ]);
  });

  test('of a table with no key starts all splits again if a connection is lost, though every row has moved', async () => {
    const moveAndKill = (pid: string) =>
      db.query(`UPDATE keyless SET name = 'new'; SELECT pg_terminate_backend(${pid})`);
    expect(await importAround({ table: 'keyless' }, moveAndKill, { parallelism: 2 })).toEqual(lines('new'));
  });
});

test('row security stops an import, also behind a view, a query or a function, unless it is accepted', async () => {
  await db.query(`ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (id <= 10);
    ALTER VIEW v OWNER TO ${reader.username}`);
  for (const source of [{ table: 't' }, { table: 'v' }, { query: 'SELECT id FROM t WHERE $CONDITIONS' }]) {
    await expect(plan(reader, source, 2)).rejects.toThrow(/row-level security.*`source.allowRowSecurity`/);
  }
  const hidden = await startImport({ query: 'SELECT * FROM rows_of_t() WHERE $CONDITIONS' }, { parallelism: 1 });
  await expect(hidden.result()).rejects.toMatchObject({ type: 'AccessDenied' });
  expect(existsSync(hidden.dir)).toBe(false);
  const { dir } = await runImport({ table: 't', allowRowSecurity: true }, { parallelism: 2 });
  expect(inOrder(dir)).toEqual(lines('old', 1, 10));
});
