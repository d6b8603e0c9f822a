import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { withHive } from '../../../lake/hive/client/session';
import { parseHiveUrl } from '../../../lake/hive/client/url';
import { useExports } from '../../database/mysql/export/harness';
import { badRowsOf } from '../../support/bad-rows';
import { decant, until } from '../../support/decant';
import { freshHdfsDir, listHdfs, removeHdfs } from '../../support/hdfs';
import { HIVE_URL } from '../../support/services';
import { startProxy } from '../../support/tcp-proxy';

const database = `decant_test_${randomBytes(6).toString('hex')}`;
const login = parseHiveUrl(HIVE_URL, 'url');
const proxy = await startProxy(login.host, login.port);
const x = useExports({ hiveUrl: `jdbc:hive2://127.0.0.1:${proxy.port}/default` });
let folder: string;

function inHive(...statements: string[]) {
  return withHive(login, new AbortController().signal, async (hive) => {
    const results = [];
    for (const statement of statements) results.push(await hive.run(statement));
    return results;
  });
}

const job = (hive: object, destination: object, rest: object = {}) => ({
  source: { hive: { database, table: 'sale', ...hive } },
  destination: { database: 'staged', ...destination },
  ...rest,
});
const run = (...parts: Parameters<typeof job>) => x.worker.run('ExportWorkflow', job(...parts));

async function expectNoScratch() {
  const [tables] = await inHive(`SHOW TABLES IN ${database}`);
  expect(tables.join()).toMatch(/sale/);
  expect(tables.join()).not.toMatch(/decant_export/);
  expect(await listHdfs(folder)).toEqual(['sale']);
}

beforeAll(async () => {
  folder = await freshHdfsDir();
  await inHive(
    `CREATE DATABASE ${database} LOCATION '${folder}'`,
    `USE ${database}`,
    'SET hive.stats.autogather=false',
    'SET hive.stats.column.autogather=false',
    `CREATE TABLE sale (id bigint, note string, price decimal(38,10), seen timestamp, born date, photo binary,
       paid boolean, ratio double, tags array<string>) PARTITIONED BY (shop string, day date)
     STORED AS ORC TBLPROPERTIES ('orc.proleptic.gregorian'='true')`,
    String.raw`INSERT INTO sale SELECT inline(array(
       struct(9223372036854775807L, decode(unhex('610A620D0A09015C2227F09F988020'), 'UTF-8'),
         '-1234567890123456789012345678.0123456789', '2024-03-10 02:30:00.123456', '1582-10-10', unhex('00FF0A5C'),
         true, 0.30000000000000004D, array('a'), 'a/b 中\'s', '2024-03-05'),
       struct(2L, '\\N', '0', '1000-01-01 00:00:00', '9999-12-31', unhex(''), false, -1E300D, array('a'),
         string(NULL), '2024-03-06'),
       struct(3L, '', string(NULL), string(NULL), string(NULL), binary(NULL), boolean(NULL), double(NULL), array('a'),
         'c', string(NULL)),
       struct(4L, string(NULL), '1.5', string(NULL), string(NULL), binary(NULL), true, double(NULL), array('a'),
         'c', '2024-03-05')))`,
    `CREATE VIEW by_shop AS SELECT shop, count(*) AS sales, max(paid) AS paid,
       max(CAST(day AS string)) AS last FROM sale GROUP BY shop`,
  );
});

afterAll(async () => {
  await inHive(`DROP DATABASE IF EXISTS ${database} CASCADE`);
  await removeHdfs(folder);
  await proxy.close();
});

describe('an export from Hive', { timeout: 300_000 }, () => {
  test('keeps every value, those of partitions too, and matches columns by name', async () => {
    const table = await x.table(`day date, Shop varchar(20), ID bigint PRIMARY KEY, note text, price decimal(38,10),
      seen datetime(6), born date, photo blob, paid tinyint(1), ratio double`);
    const result = await run({}, { table });

    expect(result).toMatchObject({ rows: 4, altered: {}, warnings: [expect.stringMatching(/left out: tags\.$/)] });
    expect(await x.rows(table, 'id, note, price, seen, born, hex(photo), paid, ratio, shop, day')).toEqual([
      '2|\\N|0.0000000000|1000-01-01 00:00:00.000000|9999-12-31||0|-1e+300|NULL|2024-03-06',
      '3||NULL|NULL|NULL|NULL|NULL|NULL|c|NULL',
      '4|NULL|1.5000000000|NULL|NULL|NULL|1|NULL|c|2024-03-05',
      '9223372036854775807|a\nb\r\n\t\x01\\"\'😀 |-1234567890123456789012345678.0123456789|2024-03-10 02:30:00.123456|' +
        "1582-10-10|00FF0A5C|1|0.30000000000000004|a/b 中's|2024-03-05",
    ]);
    await expectNoScratch();
  });

  test('takes a Sqoop line with a dated partition, and changes nothing in a dry run', async () => {
    const table = await x.table('id bigint PRIMARY KEY, shop text, note text', "(4, 'old', 'kept'), (5, 'old', NULL)");
    const line = `export --connect ${x.db.url} --username root --table ${table} --columns id,shop --update-key id
      --update-mode allowinsert --hcatalog-database ${database} --hcatalog-table SALE --input-fields-terminated-by \\t
      --hcatalog-partition-keys day --hcatalog-partition-values {{date-1d}} --run-date 2024-03-06`.split(/\s+/);
    const env = { DECANT_HIVE_URL: HIVE_URL };

    const dry = await decant([...line, '--dry-run'], env);
    expect(dry.stdout, dry.stderr).toContain("Input: Hive's SALE, day=2024-03-05");
    expect(await x.rows(table)).toEqual(['4|old|kept', '5|old|NULL']);
    await expectNoScratch();

    const real = await decant(line, env);
    expect(real.code, real.stderr).toBe(0);
    expect(await x.rows(table)).toEqual(['4|c|kept', '5|old|NULL', "9223372036854775807|a/b 中's|NULL"]);
  });

  test('sets bad rows aside, under the name of their table', async () => {
    const table = await x.table('id int, born date, photo blob');
    const result = await run({}, { table }, { badRows: { max: 1, dir: `file://${x.root}/bad` } });
    expect(await x.rows(table, 'id')).toEqual(['2', '3', '4']);
    expect(badRowsOf(result)).toMatchObject([
      { file: 'hive:sale', column: 'id', row: { id: '9223372036854775807', born: '1582-10-10', photo: '\\x00ff0a5c' } },
    ]);
  });

  test('reads a view, for an account that can keep no ledger', async () => {
    const table = await x.table('sales int, paid varchar(5), last date');
    await run({ table: 'by_shop', partition: { shop: 'c' } }, { table, database: 'direct' });
    expect(await x.rows(table)).toEqual(['2|true|2024-03-05']);
  });

  test('drops the scratch table of a terminated run, and can ask for the NULL partition', async () => {
    const table = await x.table('id bigint, shop text');
    const first = await x.worker.client.workflow.start('ExportWorkflow', {
      taskQueue: x.worker.taskQueue,
      workflowId: `test-${table}`,
      args: [job({}, { table }, { rowsPerSecond: 0.001 })],
    });
    await until(
      'the copy',
      async () => (await first.query<{ phase: string }>('progress')).phase === 'copying',
      200_000,
    );
    await first.terminate();
    expect(await listHdfs(folder)).toHaveLength(2);

    await run({ partition: { shop: '__HIVE_DEFAULT_PARTITION__' } }, { table, mode: 'replace' });
    expect(await x.rows(table)).toEqual(['2|NULL']);
    await expectNoScratch();
  });

  test('leaves the table and no scratch after a value that does not fit, or an empty partition', async () => {
    const table = await x.table('id int', '(7)');
    await expect(run({}, { table })).rejects.toThrow(/^Hive's sale, part \d, row \d.*\bid\b/);
    await expect(run({ partition: { shop: "x' OR 'a'='a" } }, { table, mode: 'replace' })).rejects.toThrow(
      'allowEmpty',
    );
    expect(await x.rows(table)).toEqual(['7']);
    await expectNoScratch();
  });

  test("keeps a string's bytes, though they are not UTF-8, and fills a new scratch table after a lost connection", async () => {
    const dir = x.write(Buffer.from('d6d0cec40a', 'hex'));
    await inHive(`CREATE EXTERNAL TABLE ${database}.legacy (name string) LOCATION 'file://${dir}'`);
    const table = await x.table('name blob');
    const running = run({ table: 'legacy' }, { table });
    await until('a scratch table', async () => (await listHdfs(folder)).length > 1, 200_000);
    proxy.cut();

    await running;
    expect(await x.rows(table, 'hex(name)')).toEqual(['D6D0CEC4']);
    await expectNoScratch();
  });

  test.each([
    [{ table: 'nothing' }, 'id int', 'Hive has no table or view'],
    [{}, 'id int, tags text', 'has the type array<string>'],
    [{}, 'n int AUTO_INCREMENT KEY, id int, other text', 'no field for n, other of'],
    [{ partition: { id: '2' } }, 'id int', 'no partition key id. Its keys are: shop, day.'],
    [{ database: 'default', table: 'nothing' }, 'id int', "outside this worker's stores"],
  ])('refuses %j into (%s)', async (hive, definition, message) => {
    await expect(run(hive, { table: await x.table(definition) })).rejects.toThrow(message);
    expect(await x.leftovers()).toEqual([]);
  });
});
