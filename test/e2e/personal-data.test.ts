// --exclude-columns and --mask: what arrives, that it joins, and that no clear value is left anywhere.
import { createHmac } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { useLoggingServer } from '../faults/support/private-binlog';
import { useLogicalPostgres } from '../faults/support/private-postgres';
import { hive } from '../lake/hive/scene';
import { type AnyDatabase, createDatabase, series, useDatabase } from '../support/databases';
import { decant, tempDir } from '../support/decant';
import { historyOf } from '../support/history';
import { ICEBERG_URL, newNamespace, readTable } from '../support/iceberg';
import { HDFS_URL, HIVE_URL } from '../support/services';
import { startWorker, type TestWorker } from '../support/worker';
import { duck } from '../unit/formats/typed';

const KEY = 'the key of these tests';
const hmac = (value: string | Buffer, key = KEY) => createHmac('sha256', key).update(value).digest('hex');
const masks = (...names: string[]) => Object.fromEntries(names.map((name) => [name, 'hmac']));

const filesIn = (dir: string) =>
  readdirSync(dir, { recursive: true })
    .map((name) => `${dir}/${name}`)
    .filter((path) => statSync(path).isFile());
const bytesIn = (dir: string) => Buffer.concat(filesIn(dir).map((path) => readFileSync(path)));
const linesIn = (dir: string) =>
  filesIn(dir)
    .filter((path) => /\/part-/.test(path))
    .flatMap((path) => readFileSync(path, 'utf8').split('\n').slice(0, -1))
    .sort();

async function workerFor(db: AnyDatabase, key: string | null = KEY, more = {}) {
  const mask = key === null ? undefined : { key };
  return startWorker({ databases: { shop: db.config }, stores: ['file:///', `${HDFS_URL}/`], mask, ...more });
}

function importer(worker: () => TestWorker) {
  return (dir: string, source: object, { destination, ...more }: Record<string, object | number | boolean> = {}) =>
    worker().run('ImportWorkflow', {
      source: { database: 'shop', ...source },
      destination: { dir: `file://${dir}`, ...(destination as object) },
      ...more,
    });
}

describe.each(['mysql', 'postgres', 'postgres-jdbc'] as const)('%s', (kind) => {
  const db = useDatabase(kind);
  let worker: TestWorker;
  const load = importer(() => worker);
  beforeAll(async () => {
    worker = await workerFor(db);
  });
  afterAll(() => worker.stop());

  test('a value has one mask, whatever its type and database', async () => {
    await db.query(`
      CREATE TABLE kinds (id INT PRIMARY KEY, i BIGINT, d DECIMAL(12,3), t VARCHAR(9), c CHAR(9), born DATE, at DATETIME(6),
        b ${kind === 'mysql' ? 'BLOB' : 'BYTEA'}, kept DECIMAL(5,2), secret TEXT);
      INSERT INTO kinds VALUES (1, 420, 420, '420', '420', '1990-05-06', '1990-05-06', '420', 1.5, 'hush'),
        (2, -7, -0.50, 'Zoë ', '', NULL, '1990-05-06 07:08:09.25', '', NULL, 'hush')`);
    const source = { table: 'kinds', excludeColumns: ['SECRET'], mask: masks('i', 'd', 'T', 'c', 'born', 'at', 'b') };
    const dir = tempDir();
    await load(`${dir}/p`, source, { format: { type: 'parquet' }, validate: true });
    const rows = await duck(`SELECT * EXCLUDE (id, kept), kept::TEXT AS kept FROM '${dir}/p/*.parquet' ORDER BY id`);

    // From: printf 420 | openssl dgst -sha256 -hmac 'the key of these tests'
    const number = 'c85db7abbf6bf8ce6d6b37260d54e0b4f2913e4e0fce1650a1a8f39c97e4e065';
    const day = hmac('1990-05-06');
    expect(rows.map(Object.values)).toEqual([
      [number, number, number, number, day, day, number, '1.50'],
      [hmac('-7'), hmac('-0.5'), hmac('Zoë '), hmac(''), null, hmac('1990-05-06 07:08:09.25'), hmac(''), null],
    ]);
  });

  test('a masked primary key reaches neither the history nor an error', async () => {
    await db.query(`CREATE TABLE people (email VARCHAR(40) PRIMARY KEY, age VARCHAR(9), n INT);
      INSERT INTO people SELECT CONCAT(CONCAT('person', n), '@example.com'), '30', n FROM ${series(2000)}`);
    const dir = tempDir();
    const mask = masks('email');
    const query = 'SELECT email AS contact, n FROM people WHERE $CONDITIONS';
    for (const [name, source, split] of [
      ['plain', { table: 'people', mask }, {}],
      ['by', { table: 'people', mask }, { by: 'n' }],
      ['excluded', { table: 'people', excludeColumns: ['email'] }, {}],
      ['query', { query, mask: masks('contact') }, { by: 'n' }],
    ] as const) {
      const { workflowId } = await load(`${dir}/${name}`, source, { split });
      expect(linesIn(`${dir}/${name}`)).toHaveLength(2000);
      expect(await historyOf(workflowId as string), name).not.toMatch(/person\d|706572736f6e/i);
    }
    expect(linesIn(`${dir}/plain`)).toContain(`${hmac('person7@example.com')},30,7`);
    expect(bytesIn(dir).includes('person')).toBe(false);

    await db.query("UPDATE people SET age = 'old' WHERE n = 7");
    const failed = load(`${dir}/bad`, { table: 'people', mask }, { columnTypes: { age: 'int32' } });
    await expect(failed).rejects.toThrow(/^Row .*email=\(masked\).*column age/);

    // MySQL warns of such a value, and PostgreSQL fails.
    const where = `CAST(email AS ${kind === 'mysql' ? 'SIGNED' : 'INT'}) = 0`;
    const said = await load(`${dir}/cast`, { table: 'people', mask, where }, { parallelism: 1 }).then(
      ({ warnings }) => String(warnings),
      String,
    );
    expect(said).toMatch(/(value|integer): \(hidden\)/);
    expect(said).not.toMatch(/person\d/);
  });

  test('a merge follows a masked key, and refuses other masks or another key', async () => {
    await db.query(`CREATE TABLE users (email VARCHAR(40) PRIMARY KEY, phone VARCHAR(9), at DATETIME(6));
      INSERT INTO users VALUES ('a@x', '1', '2024-01-01'), ('b@x', '2', '2024-01-02'), ('c@x', '3', '2024-01-03')`);
    const dir = `${tempDir()}/users`;
    const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['email'], deleteMissing: true };
    const run = (mask: object, more = {}, from = load) => from(dir, { table: 'users', mask }, { incremental, ...more });
    const stored = () => linesIn(dir).map((line) => line.split(',', 2).join());
    const both = masks('email', 'phone');

    await run(both);
    await db.query(
      "UPDATE users SET phone = '9', at = '2024-01-04' WHERE email = 'a@x'; DELETE FROM users WHERE phone = '2'",
    );
    expect(await run(both)).toMatchObject({ replaced: 1, removed: 1 });
    const expected = [`${hmac('a@x')},${hmac('9')}`, `${hmac('c@x')},${hmac('3')}`].sort();
    expect(stored()).toEqual(expected);

    const other = await workerFor(db, 'quite another key than that');
    onTestFinished(other.stop);
    await expect(run(masks('email'))).rejects.toThrow(/other masks for phone,/);
    await expect(
      run(
        both,
        {},
        importer(() => other),
      ),
    ).rejects.toThrow(/another key/);
    expect(stored()).toEqual(expected);
    await run(masks('email'), { destination: { fullRefresh: true } });
    expect(stored()).toEqual([`${hmac('a@x')},9`, `${hmac('c@x')},3`].sort());
  });

  test("an incremental load's digests cannot be used to test a guess, and still tell its rows apart", async () => {
    await db.query(`CREATE TABLE calls (phone VARCHAR(9), at DATETIME(6));
      INSERT INTO calls VALUES ('1', LOCALTIMESTAMP - INTERVAL '5' SECOND)`);
    const [plain, masked] = [tempDir(), tempDir()];
    const incremental = { mode: 'lastmodified', column: 'at' };
    const options = { incremental, destination: { ifExists: 'append' } };
    const run = () => load(`${masked}/calls`, { table: 'calls', mask: masks('phone') }, options);
    await Promise.all([run(), load(`${plain}/calls`, { table: 'calls' }, options)]);

    const digestOf = (root: string) => readFileSync(filesIn(root).find((path) => /delivered-/.test(path)) as string);
    expect(digestOf(plain)).toHaveLength(16);
    expect(digestOf(masked).toString('hex')).toBe(hmac(digestOf(plain)).slice(0, 32));
    expect(String(bytesIn(masked)).toLowerCase()).not.toContain(digestOf(plain).toString('hex'));

    await db.query("INSERT INTO calls SELECT '2', at FROM calls");
    expect(await run()).toMatchObject({ rows: 1 });
    expect(await run()).toMatchObject({ rows: 0 });
    expect(linesIn(`${masked}/calls`).map((line) => line.slice(0, 64))).toEqual([hmac('1'), hmac('2')].sort());
  });
});

describe('on MySQL', () => {
  const db = useDatabase('mysql');
  beforeAll(() =>
    db.query(`CREATE TABLE customer (id INT PRIMARY KEY, email VARCHAR(9), ssn CHAR(9), score FLOAT);
      CREATE TABLE sale (id INT PRIMARY KEY, buyer CHAR(20));
      INSERT INTO customer VALUES (1, 'a@x', '123', 1); INSERT INTO sale VALUES (5, 'a@x')`),
  );

  test('the command masks all tables so that they join, verifies them, and keeps the key to itself', async () => {
    const dir = tempDir();
    const keyFile = `${tempDir()}/key`;
    writeFileSync(keyFile, `\ufeff${KEY}\r\n`);
    const all = ['import-all-tables', ...db.flags, '--warehouse-dir', `file://${dir}`, '--mask-key-file', keyFile];
    const hide = ['--exclude-columns', 'customer.ssn,customer.score', '--mask'];

    const misspelt = await decant([...all, ...hide, 'Customer.email=hmac']);
    expect(misspelt).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/--mask has Customer.email, which starts/),
    });
    const done = await decant([...all, ...hide, 'customer.email=hmac, sale.buyer=hmac', '--json']);
    expect(done.code, done.stderr).toBe(0);
    expect([...linesIn(`${dir}/customer`), ...linesIn(`${dir}/sale`)]).toEqual([
      `1,${hmac('a@x')}`,
      `5,${hmac('a@x')}`,
    ]);
    expect(`${await historyOf(JSON.parse(done.stdout).workflowId)}${done.stderr}${bytesIn(dir)}`).not.toContain(KEY);

    const verify = [
      'verify',
      ...db.flags,
      '--table',
      'sale',
      '--target-dir',
      `file://${dir}/sale`,
      '--mask',
      'buyer=hmac',
    ];
    expect((await decant(verify, { DECANT_MASK_KEY: KEY })).code).toBe(0);
    expect((await decant(verify, { DECANT_MASK_KEY: `${KEY}!` })).stdout).toMatch(/changed: 1/);
    const { stderr } = await decant(verify, { DECANT_MASK_KEY: 'short' });
    expect(stderr).toMatch(/at least 16 characters/);
    expect(stderr).not.toContain('Workflow');
  });

  test('whatever would let a value through is refused', async () => {
    const [worker, keyless] = await Promise.all([workerFor(db), workerFor(db, null)]);
    onTestFinished(() => Promise.all([worker.stop(), keyless.stop()]));
    const dir = `${tempDir()}/customer`;
    const load = (source: object, more = {}, on = worker) =>
      importer(() => on)(dir, { table: 'customer', ...source }, more);

    await expect(load({ mask: masks('email') }, {}, keyless)).rejects.toThrow(/needs a key/);
    await expect(load({ mask: masks('mail') })).rejects.toThrow(/names mail, which is not among/);
    expect((await decant(['import', ...db.flags, '--table', 't', '--mask', '__proto__=hmac'])).stderr).toMatch(
      /named __proto__/,
    );
    await expect(load({ excludeColumns: ['sn'] })).rejects.toThrow(/names sn, which is not among/);
    await expect(load({ excludeColumns: ['id', 'email', 'ssn', 'score'] })).rejects.toThrow(/leaves no column/);
    await expect(load({ mask: masks('score') })).rejects.toThrow(/score is float/i);
    await expect(load({ mask: masks('id') }, { incremental: { mode: 'append', column: 'id' } })).rejects.toThrow(
      /cursor shows/,
    );
    await db.query('CREATE TABLE visit (id INT PRIMARY KEY, n INT)');
    const byNumber = { incremental: { mode: 'append', column: 'n' } };
    await expect(load({ table: 'visit', excludeColumns: ['id'] }, byNumber)).rejects.toThrow(/knows its rows by id/);
    await load({});
    const append = { destination: { ifExists: 'append' } };
    await expect(load({ mask: masks('email') }, append)).rejects.toThrow(/other masks for email,/);
    await expect(load({ excludeColumns: ['ssn'] }, append)).rejects.toThrow(/ssn is gone/);
  });

  test('a view, an error and a merge of two directories let no clear value through', async () => {
    await db.query(`CREATE VIEW contact AS SELECT email AS address FROM customer;
      CREATE TABLE legacy (email VARCHAR(9) PRIMARY KEY, name VARCHAR(9) CHARSET cp1250);
      INSERT INTO legacy VALUES ('a@x', X'4181')`);
    const worker = await workerFor(db);
    onTestFinished(worker.stop);
    const [root, load] = [tempDir(), importer(() => worker)];
    const all = (name: string, tables: string[], mask?: object) =>
      worker.run('ImportAllWorkflow', {
        source: { database: 'shop', tables, mask },
        destination: { dir: `file://${root}/${name}` },
        format: { type: 'parquet' },
      });
    const merge = (newer: string, older: string, name: string) =>
      worker.run('MergeWorkflow', {
        source: { newer: `file://${root}/${newer}`, older: `file://${root}/${older}`, key: ['email'] },
        destination: { dir: `file://${root}/${name}` },
      });
    const mask = masks('customer.email');
    const [byGlob, named] = await Promise.all([
      all('glob', ['c*'], mask),
      all('named', ['customer', 'contact'], mask),
      all('clear', ['customer']),
      expect(load(`${root}/legacy`, { table: 'legacy', mask: masks('email') })).rejects.toThrow('Row email=(masked),'),
    ]);
    expect(byGlob).toMatchObject({ rows: 1, warnings: [expect.stringMatching(/^Views may show .*: contact\.$/)] });
    expect(named).toMatchObject({ rows: 2 });

    expect(await merge('glob/customer', 'named/customer', 'merged')).toMatchObject({ rows: 1 });
    await expect(merge('merged', 'clear/customer', 'mixed')).rejects.toThrow(/other masks or another key for email,/);
  });

  test('a masked column is text in Hive and Iceberg, where a later load must mask it alike', async () => {
    const namespace = newNamespace();
    await hive(`CREATE DATABASE ${namespace}`);
    const worker = await workerFor(db, KEY, { hive: { url: HIVE_URL }, iceberg: { url: ICEBERG_URL } });
    onTestFinished(() => Promise.all([worker.stop(), hive(`DROP DATABASE ${namespace} CASCADE`)]));
    const tables = [{ hive: { database: namespace, table: 'c' } }, { iceberg: { table: `${namespace}.c` } }];
    for (const destination of tables) {
      const source = { database: 'shop', table: 'customer', excludeColumns: ['ssn', 'score'] };
      const run = (mask: object, ifExists?: string) =>
        worker.run('ImportWorkflow', { source: { ...source, mask }, destination: { ...destination, ifExists } });
      await run(masks('id'));
      await expect(run(masks('id', 'email'))).rejects.toThrow(/other masks for email,/);
      await run(masks('id', 'email'), 'replace');
    }
    expect(await hive(`SELECT * FROM ${namespace}.c`)).toEqual([[hmac('1'), hmac('a@x')]]);
    expect(await readTable(`${namespace}.c`)).toEqual([{ id: hmac('1'), email: hmac('a@x') }]);
  });
});

describe('on PostgreSQL', () => {
  const db = useDatabase('postgres');

  test('a partition and its parent must hide the same columns', async () => {
    await db.query(`CREATE TABLE visit (id INT, email TEXT) PARTITION BY LIST (id);
      CREATE TABLE visit_1 PARTITION OF visit FOR VALUES IN (1); INSERT INTO visit VALUES (1, 'a@x')`);
    const worker = await workerFor(db);
    onTestFinished(worker.stop);
    const dir = tempDir();
    const run = (source: object) =>
      worker.run('ImportAllWorkflow', {
        source: { database: 'shop', ...source },
        destination: { dir: `file://${dir}` },
      });
    await expect(run({ mask: masks('visit.email') })).rejects.toThrow('Hide visit_1.email too');
    await expect(run({ excludeColumns: ['visit_1.email'] })).rejects.toThrow('Hide visit.email too');
    await run({ mask: masks('visit.email'), exclude: ['visit_*'] });
    expect(linesIn(dir)).toEqual([`1,${hmac('a@x')}`]);
  });
});

describe('a mirror', () => {
  const servers = { mysql: useLoggingServer(), postgres: useLogicalPostgres() };

  test.each(['mysql', 'postgres'] as const)(
    'of %s masks what it reads from the log as it masks its copy',
    async (kind) => {
      const db = await createDatabase(kind, servers[kind].url);
      const worker = await workerFor(db);
      onTestFinished(worker.stop);
      await db.query(`CREATE TABLE t (id DECIMAL(6,2) PRIMARY KEY, code CHAR(5), born DATE, secret VARCHAR(9));
      ${kind === 'postgres' ? 'ALTER TABLE t REPLICA IDENTITY FULL;' : ''}
      INSERT INTO t VALUES (1, 'a', '2000-01-01', 'hush'), (2, 'b', NULL, 'hush'), (3, 'c', NULL, 'hush')`);
      const dir = tempDir();
      const run = (name: string, mask: object, softDelete?: string) =>
        importer(() => worker)(
          `${dir}/${name}`,
          { table: 't', excludeColumns: ['secret'], mask },
          { incremental: { mode: 'log', softDelete } },
        );
      const all = masks('id', 'code', 'born');
      await run('hard', all);
      await run('soft', masks('id'), 'gone');

      await db.query(
        "UPDATE t SET born = '2001-02-03' WHERE id = 2; UPDATE t SET id = 4.5 WHERE id = 1; DELETE FROM t WHERE id = 3",
      );
      expect((await run('hard', all)).mirror).toMatchObject({ deleted: 2 });
      const rows = [
        ['2', 'b', '2001-02-03'],
        ['4.5', 'a', '2000-01-01'],
      ];
      expect(linesIn(`${dir}/hard`)).toEqual(rows.map((row) => row.map((value) => hmac(value)).join()).sort());
      await expect(run('soft', all, 'gone')).rejects.toThrow(
        /keeps deleted rows whose code, born cannot be masked anew/,
      );
    },
  );
});
