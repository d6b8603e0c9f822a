import { describe, expect, test } from 'vitest';
import { withHive } from '../../lake/hive/client/session';
import { describeTable } from '../../lake/hive/client/table';
import { HIVE } from '../lake/hive/scene';
import { administerHdfs, listHdfs } from '../support/hdfs';
import { KINDS, server, TRANSACTIONAL, useKinds } from './hive-scene';

const scene = useKinds();
const IDS = 'SELECT id, part FROM kinds WHERE $CONDITIONS';
/** Fails as soon as a row is read, so that another refusal is known to have come first. */
const UNREADABLE = 'SELECT id, (SELECT id FROM kinds WHERE id >= k.id) AS part FROM kinds k WHERE $CONDITIONS';
const LONG = { timeout: 900_000 };

const ids = async (table: string) => (await scene.fromHive(`SELECT id FROM ${table}`)).join();
const count = async (table: string) => Number(await scene.hive(`SELECT count(*) FROM ${table}`));
/** Managed, where this Hive allows that of a table with no transactions. */
const create = (rest: string) => scene.hive(`CREATE ${server.isStrict ? 'EXTERNAL' : ''} TABLE ${rest}`);

describe.concurrent('a table', LONG, () => {
  test('is described exactly', async () => {
    await scene.hive(String.raw`CREATE EXTERNAL TABLE odd (${'`a "b`'} decimal(10,2) COMMENT 'x\n\ny\tz', m map<string,int>)
      PARTITIONED BY (d date) CLUSTERED BY (m, ${'`a "b`'}) SORTED BY (${'`a "b`'} DESC) INTO 2 BUCKETS
      ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' ESCAPED BY '\\' NULL DEFINED AS ' ' TBLPROPERTIES ('k' = '\\n é')`);
    const name = { database: scene.db.name, table: 'odd' };
    expect(await withHive(HIVE, new AbortController().signal, (hive) => describeTable(hive, name))).toMatchObject({
      columns: [
        { name: 'a "b', type: 'decimal(10,2)' },
        { name: 'm', type: 'map<string,int>' },
      ],
      partitionKeys: [{ name: 'd', type: 'date' }],
      parameters: { k: '\\n é' },
      sd: {
        numBuckets: 2,
        bucketCols: ['m', 'a "b'],
        sortCols: [{ col: 'a "b', order: 0 }],
        serdeInfo: { parameters: { 'field.delim': '\t', 'escape.delim': '\\', 'serialization.null.format': ' ' } },
      },
    });
  });

  test.for([
    ['avro', 'stored as avro'],
    ['buckets', 'clustered by (id) into 2 buckets stored as parquet'],
  ])('of %s is appended to, and overwritten in one partition', async ([table, storage]) => {
    const query = "SELECT id, price, note, DATE '2024-02-29' AS day, part FROM kinds WHERE $CONDITIONS";
    await scene.load(query, { table, storage, partitionBy: ['part'] });
    await scene.load(query, table);
    await scene.load(
      'SELECT 9 AS id FROM DUAL WHERE $CONDITIONS',
      { table, partition: { part: 'a/b %' } },
      { ifExists: 'replace' },
    );
    expect(await scene.fromHive(`SELECT id, price, note, part FROM ${table}`)).toEqual(
      await scene.fromMysql(`SELECT id, price, note, part FROM kinds, seq_1_to_2 WHERE part <> 'a/b %'
        UNION ALL SELECT 9, NULL, NULL, 'a/b %'`),
    );
  });

  test.for(['textfile', 'orc'])('of %s has a partition for NULL, of an integer key too', async (format) => {
    const table = { table: `nulls_${format}`, storage: `stored as ${format}`, partitionBy: ['tiny'] };
    for (const _ of [1, 2]) await scene.load('SELECT id, tiny FROM kinds WHERE $CONDITIONS', table);
    expect(await scene.fromHive(`SELECT * FROM ${table.table}`)).toEqual(
      await scene.fromMysql('SELECT id, tiny FROM kinds, seq_1_to_2'),
    );
  });

  test.for(['', 'EXTERNAL'])('that Hive has counted is counted afresh %s', async (kind) => {
    const [whole, parted] = [`whole${kind}`, `parted${kind}`];
    const make = kind ? (rest: string) => scene.hive(`CREATE EXTERNAL TABLE ${rest}`) : create;
    await make(`${whole} (id int, part string)`);
    await make(`${parted} (id int) PARTITIONED BY (part string)`);
    await scene.hive(`ALTER TABLE ${parted} ADD PARTITION (part = 'c')`);
    for (const table of [whole, parted]) {
      await scene.load(IDS, table);
      expect(await count(table)).toBe(4);
    }
  });

  test('that is new and partitioned is counted right, and can be made afresh', async () => {
    await scene.load(IDS, { table: 'afresh', partitionBy: ['part'] });
    expect(await count('afresh')).toBe(4);
    await scene.load(IDS, { table: 'afresh', create: 'afresh', storage: 'stored as parquet' });
    await scene.load(IDS, { table: 'afresh', create: 'afresh' });
    expect(await ids('afresh')).toBe('1,2,3,4');
  });

  test('never gets back the rows of a dropped partition', async () => {
    const load = () => scene.load(IDS, { table: 'lost', partition: { day: '1' } });
    await load();
    await scene.hive("ALTER TABLE lost DROP PARTITION (day = '1')");
    if (server.isStrict) return expect(load()).rejects.toThrow('is not a partition of');
    await load();
    expect(await ids('lost')).toBe('1,2,3,4');
  });

  test('in a closed folder is created and loaded by Hive', async (context) => {
    const database = `${scene.db.name}_closed`;
    await scene.hive(`CREATE DATABASE ${database}`);
    context.onTestFinished(async () => void (await scene.hive(`DROP DATABASE ${database} CASCADE`)));
    // With strict managed tables, Hive 3 has made only the other warehouse's folder.
    for (const op of ['MKDIRS', 'SETPERMISSION']) {
      await administerHdfs('PUT', `/user/hive/warehouse/${database}.db`, { op, permission: '755' });
    }
    const tables = [
      { table: 'plain' },
      { table: 'orc', storage: 'stored as orc', partitionBy: ['part'] },
      { table: 'buckets', storage: 'clustered by (id) into 2 buckets stored as orc' },
    ];
    for (const table of tables) {
      await scene.load(IDS, { ...table, database });
      await scene.load(IDS, { ...table, database });
      expect(await ids(`${database}.${table.table}`)).toBe('1,1,2,2,3,3,4,4');
      expect(await count(`${database}.${table.table}`)).toBe(8);
      const source = { database: 'shop', table: 'kinds', columns: ['id', 'part'] };
      await scene.load('kinds', { ...table, database }, { ifExists: 'replace', parallelism: 2, source });
      expect(await ids(`${database}.${table.table}`)).toBe('1,2,3,4');
      expect(await count(`${database}.${table.table}`)).toBe(4);
    }
  });

  test('is merged into by partition', async () => {
    await scene.db.query(`CREATE TABLE state (id int PRIMARY KEY, note text, at datetime);
      INSERT INTO state VALUES (1, 'a\\nb', '2020-01-01'), (2, 'old', '2020-01-01')`);
    const incremental = { mode: 'lastmodified', column: 'at', mergeKey: ['id'] };
    const load = () => scene.load('state', { table: 'state', partition: { dt: 'now' } }, { incremental });
    await load();
    await scene.db.query("REPLACE INTO state VALUES (2, 'new', '2020-01-02'), (3, NULL, '2020-01-02')");
    await load();
    expect(await scene.fromHive('SELECT * FROM state')).toEqual(await scene.fromMysql("SELECT *, 'now' FROM state"));
  });

  test.for(['textfile', 'parquet', 'orc', 'avro'])('of %s is widened and gains a column', async (format) => {
    const table = `wide_${format}`;
    await scene.db.query(`CREATE TABLE ${table} (id INT PRIMARY KEY, price DECIMAL(4,2), f FLOAT, n INT);
      INSERT INTO ${table} VALUES (1, 12.34, 1.5, 7)`);
    const hive = { table, storage: `stored as ${format}`, partition: { p: 'x' }, addColumns: true };
    const load = () => scene.load(table, hive, { incremental: { mode: 'append', column: 'id' } });
    await load();
    await scene.db.query(`ALTER TABLE ${table} MODIFY id BIGINT, MODIFY price DECIMAL(12,4), MODIFY f DOUBLE,
      MODIFY n BIGINT UNSIGNED, ADD s TEXT;
      INSERT INTO ${table} VALUES (5000000000, 12345678.0001, 0.123456789012, 8, 'new')`);
    await load();
    expect(await scene.fromHive(`SELECT id, price, f, n + 0, s FROM ${table}`)).toEqual(
      await scene.fromMysql(`SELECT * FROM ${table}`),
    );
  });

  test('takes an unlike type in a full refresh, unless the metastore cannot be told to', async () => {
    await scene.db.query(
      "CREATE TABLE again (id INT PRIMARY KEY, n INT, v TEXT); INSERT INTO again VALUES (1, 2, '5')",
    );
    const load = () =>
      scene.load('again', 'again', { incremental: { mode: 'append', column: 'id' }, fullRefresh: true });
    await load();
    await scene.db.query("ALTER TABLE again MODIFY n TEXT; UPDATE again SET n = 'two'");
    await load();
    await scene.db.query('ALTER TABLE again MODIFY v BLOB');
    if (server.authorizes) await expect(load()).rejects.toThrow('will not give a column the unlike type');
    else await load();
    expect(await scene.fromHive('SELECT id, n, hex(v) FROM again')).toEqual([['1', 'two', '35']]);
  });

  test('is exported, and no scratch table or file stays', async () => {
    await scene.load('kinds', { table: 'outgoing', storage: 'stored as orc' });
    await scene.db.query('CREATE TABLE back LIKE kinds');
    await scene.exportTable('outgoing', 'back');
    expect(await scene.fromMysql(`SELECT ${KINDS} FROM back`)).toEqual(
      await scene.fromMysql(`SELECT ${KINDS} FROM kinds`),
    );
    expect((await scene.tables()).filter((name) => name.startsWith('decant_export'))).toEqual([]);
    for (const left of (await listHdfs(scene.path)).filter((name) => name.startsWith('decant_export'))) {
      await scene.hive(`CREATE EXTERNAL TABLE remains (id int) STORED AS PARQUET LOCATION '${scene.path}/${left}'`);
      expect(await ids('remains')).toBe('');
    }
  });
});

describe.concurrent('what this Hive would misread', LONG, () => {
  test.for([
    ['text', "TIMESTAMP '2019-03-10 02:30:00'"],
    ['parquet', "TIMESTAMP '2019-03-10 02:30:00'"],
    ['text', "DATE '1582-10-10'"],
    ['parquet', "DATE '1582-10-10'"],
  ])('in %s, %s, stops a load into Hive 2', async ([type, value]) => {
    const table = `skipped_${type}_${value.slice(0, 4).toLowerCase()}`;
    const load = scene.load(`SELECT ${value} AS t FROM DUAL WHERE $CONDITIONS`, table, { format: { type } });
    if (server.version === 2) return expect(load).rejects.toThrow('so Hive 2 would show another');
    await load;
    expect(await scene.fromHive(`SELECT t FROM ${table}`)).toEqual(await scene.fromMysql(`SELECT ${value}`));
  });

  test('is a codec that it lacks, which is refused before a row is read', async () => {
    const formats = [{ compression: 'zstd' }, { type: 'parquet', compression: 'zstd' }, { compression: 'snappy' }];
    for (const format of formats.slice(0, server.version < 4 ? 3 : 1)) {
      await expect(scene.load(UNREADABLE, 'codec', { format })).rejects.toThrow(`cannot read ${format.compression}`);
    }
  });
});

if (server.version > 2) {
  test('a transactional table is appended to and overwritten, by partition', LONG, async () => {
    await scene.load(IDS, { table: 'acid', storage: TRANSACTIONAL, partitionBy: ['part'] });
    await scene.load(IDS, 'acid');
    await scene.load("SELECT 9 AS id, 'c' AS part FROM DUAL WHERE $CONDITIONS", 'acid', { ifExists: 'replace' });
    expect(await ids('acid')).toBe('1,1,2,2,3,3,9');
    const storage = TRANSACTIONAL.replace('orc', 'parquet');
    await expect(scene.load(UNREADABLE, { table: 'flat', storage })).rejects.toThrow('must be ORC');
  });
}

if (server.authorizes) {
  test('an account is refused what it may not do before a row is read, and loads once it may', LONG, async (t) => {
    const database = `${scene.db.name}_theirs`;
    const asOwner = (statement: string) =>
      withHive({ ...HIVE, username: 'owner' }, new AbortController().signal, (hive) => hive.run(statement));
    const load = (query: string, table: string, more = {}) => scene.load(query, { database, table, ...more });
    await asOwner(`CREATE DATABASE ${database}`);
    t.onTestFinished(async () => void (await asOwner(`DROP DATABASE ${database} CASCADE`)));
    const make = `CREATE ${server.isStrict ? 'EXTERNAL' : ''} TABLE ${database}`;
    await asOwner(`${make}.plain (id int) PARTITIONED BY (part string)`);
    await asOwner(`${make}.orc (id int, part string) STORED AS ORC`);
    await asOwner(`ALTER TABLE ${database}.plain ADD PARTITION (part = 'c')`);
    await asOwner(`GRANT SELECT ON ${database}.plain TO USER ${HIVE.username}`);
    await asOwner(`GRANT ALL ON ${database}.orc TO USER ${HIVE.username}`);
    await expect(load(UNREADABLE, 'mine')).rejects.toThrow(/OBJECT OWNERSHIP.*DATABASE/);
    await expect(load(UNREADABLE, 'plain')).rejects.toThrow(/may not load.*INSERT/);
    await expect(load(UNREADABLE, 'orc')).rejects.toThrow('must use a temporary table');

    await asOwner(`GRANT INSERT, DELETE ON ${database}.plain TO USER ${HIVE.username}`);
    const wider = UNREADABLE.replace('id,', 'id, note,');
    await expect(load(wider, 'plain', { addColumns: true })).rejects.toThrow('OBJECT OWNERSHIP');
    await load(IDS, 'plain');
    expect(await count(`${database}.plain`)).toBe(4);
  });
}
