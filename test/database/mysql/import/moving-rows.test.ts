import { randomUUID } from 'node:crypto';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { connectionOf } from '../../../../databases/mysql/driver';
import { parseMySqlUrl } from '../../../../databases/mysql/jdbc-url';
import { withSession } from '../../../../databases/mysql/session';
import { statementFor } from '../../../../databases/shared/statements';
import { parseImportJob } from '../../../../job/import-job';
import { probeSource } from '../../../../transfer/source';
import { planSplits } from '../../../../transfer/splits/plan-splits';
import { numbers, plan, range, sorted, useSource } from './source';

const db = useSource();

beforeAll(() =>
  db.query(`
    CREATE TABLE customer (id INT PRIMARY KEY, name TEXT);
    INSERT INTO customer SELECT n, 'c' FROM ${numbers(20)};
    CREATE TABLE sale (id INT PRIMARY KEY, customer INT NOT NULL, version INT NOT NULL, KEY (version));
    INSERT INTO sale SELECT n, n DIV 5, n FROM ${numbers(100)};
    CREATE TABLE keyless AS SELECT * FROM sale;
    CREATE TABLE uniquely (UNIQUE (id)) AS SELECT * FROM sale;
    CREATE TABLE numbered (id INT AUTO_INCREMENT, PRIMARY KEY (id, version)) AS SELECT id + 1 AS id, customer, version FROM sale;
    CREATE VIEW plain AS SELECT * FROM sale;
    CREATE VIEW joined AS SELECT c.id AS buyer, s.id, version FROM customer c JOIN sale s ON s.customer = c.id;
    CREATE VIEW united AS SELECT * FROM sale UNION ALL SELECT * FROM sale WHERE FALSE`),
);

/** Reads the splits one by one. Before each, every row of `table` gets other values, some above any before. */
async function readWhileMoving(table: string, statements: string[]) {
  const ids = [];
  await db.query('BEGIN');
  try {
    for (const sql of statements) {
      await db.query(`UPDATE ${table} SET version = (version + 37) % 130, customer = (customer + 7) % 20`);
      ids.push((await db.query(sql)).map(({ id }) => Number(id)));
    }
  } finally {
    await db.query('ROLLBACK');
  }
  return sorted(ids);
}

const sales = (from: string, rest = '') => ({ query: `SELECT s.id FROM ${from} WHERE $CONDITIONS ${rest}` });
const JOIN = 'customer c JOIN sale s ON s.customer = c.id';
const EXTENT = 'SELECT MIN(version), MAX(version) FROM sale';

test.each([
  [{ table: 'sale' }, { by: 'version' }, 4],
  [{ table: 'sale' }, { by: 'version * 2 + id' }, 4],
  [{ table: 'sale' }, { by: 'version', maxKeyRange: 10 }, 10],
  [{ table: 'sale' }, { by: 'version', boundaryQuery: EXTENT }, 4],
  [{ table: 'uniquely' }, { by: 'version' }, 4],
  [{ table: 'keyless' }, { by: 'version' }, 1],
  [{ table: 'keyless' }, { by: 'version', boundaryQuery: EXTENT.replace('sale', 'keyless') }, 1],
  [{ table: 'plain' }, { by: 'version' }, 4],
  [{ table: 'joined' }, { by: 'buyer' }, 4],
  [{ table: 'united' }, { by: 'version' }, 1],
  [sales('sale s'), { by: 'version' }, 4],
  [sales('sale s', 'LIMIT 1000'), { by: 'version', boundaryQuery: EXTENT }, 1],
  [sales('(SELECT * FROM sale) AS s'), { by: 'version' }, 4],
  [sales(JOIN), { by: 'c.id' }, 4],
  [sales('customer c, sale s', 'AND s.customer = c.id'), { by: 'customer' }, 4],
  [sales('sale s LEFT JOIN customer c ON s.customer = c.id'), { by: 'c.id' }, 4],
  [sales(`${JOIN.replace('JOIN', 'LEFT JOIN')}`), { by: 'c.id' }, 1],
  [sales('sale s', 'GROUP BY version, s.id'), { by: 'version' }, 1],
])('each row of %j, split %j, arrives once while it is updated', async (source, split, splits) => {
  const { statements } = await plan(db, source, 4, split);
  const table = 'table' in source && /keyless|uniquely/.test(source.table) ? source.table : 'sale';
  expect(await readWhileMoving(table, statements)).toEqual(range(0, 99));
  expect(statements).toHaveLength(splits);
});

test('a join is judged by all of its rows, though the first 10,000 customers have one sale each', async () => {
  await db.query(`CREATE TABLE person (id INT PRIMARY KEY); INSERT INTO person SELECT n FROM ${numbers(10_020)};
    CREATE TABLE visit (id INT PRIMARY KEY, person INT, KEY (person));
    INSERT INTO visit SELECT n, IF(n < 10000, n, 10000 + n % 20) FROM ${numbers(20_000)};
    CREATE VIEW visited AS SELECT v.id, p.id AS who FROM person p JOIN visit v ON v.person = p.id`);
  const query = 'SELECT v.id, p.id AS who FROM person p JOIN visit v ON v.person = p.id WHERE $CONDITIONS';
  for (const source of [{ query }, { table: 'visited' }]) {
    const { statements } = await plan(db, source, 4, { by: 'who' });
    const ids = [];
    for (const sql of statements) {
      await db.query('UPDATE visit SET person = 10000 + (person + 7) % 20 WHERE id >= 10000');
      ids.push((await db.query(sql)).map(({ id }) => Number(id)));
    }
    expect([statements.length, sorted(ids)]).toEqual([4, range(0, 19_999)]);
  }
});

test.each([{}, { by: 'version' }])('a row is known by its number, whatever else its key holds: %j', async (split) => {
  const { statements } = await plan(db, { table: 'numbered' }, 4, split);
  expect(await readWhileMoving('numbered', statements)).toEqual(range(1, 100));
  expect(statements).toHaveLength(4);
});

test.each([
  ['id, version', 4],
  ['version', 1],
])('an account that may read only (%s) gets %i splits', async (columns, splits) => {
  const username = `decant_${randomUUID().slice(0, 8)}`;
  await db.query(`CREATE USER ${username}; GRANT SELECT (${columns}) ON sale TO ${username}`);
  onTestFinished(async () => void (await db.query(`DROP USER ${username}`)));
  const source = { database: db.url, table: 'sale', columns: ['version'] };
  const job = parseImportJob({ source, destination: { dir: '/unused' }, parallelism: 4, split: { by: 'version' } });
  await withSession({ ...parseMySqlUrl(db.url), username }, {}, new AbortController().signal, async (session) => {
    const probe = await probeSource(connectionOf(session), job.source);
    const { conditions } = await planSplits(connectionOf(session), job, probe);
    const rows = [];
    for (const condition of conditions) rows.push(...(await session.query(statementFor(probe.statement, condition))));
    expect([conditions.length, rows.length]).toEqual([splits, 100]);
  });
});
