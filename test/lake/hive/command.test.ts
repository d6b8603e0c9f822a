import { describe, expect, test } from 'vitest';
import { decant } from '../../support/decant';
import { administerHdfs, freshHdfsDir, listHdfs, removeHdfs } from '../../support/hdfs';
import { HIVE_URL } from '../../support/services';
import { ITEM, useScene } from './scene';

const scene = useScene(`${ITEM} UPDATE item SET name = 'five' WHERE id = 5`);

const COLUMNS = 'id,name,slogan,min_price,max_price';
const DROPPED = String.raw`id, name, REPLACE(REPLACE(REPLACE(slogan, '\n', ''), '\r', ''), CHAR(1 USING utf8mb4), '') AS slogan, min_price, max_price`;

/** `flags` is split at spaces, and `more` is not. */
function run(tool: string, flags: string, ...more: string[]) {
  const env = { DECANT_HIVE_URL: HIVE_URL.replace(/\w+$/, scene.db.name) };
  return decant([tool, '--connect', scene.db.url, '--username', 'root', ...flags.split(' '), ...more], env);
}

async function succeed(flags: string, ...more: string[]) {
  const { code, stderr } = await run('import', flags, ...more);
  expect(code, stderr).toBe(0);
  return stderr;
}

const query = (columns: string) => ['--query', `select ${columns} from item where $CONDITIONS`];

describe.concurrent("Sqoop's lines", { timeout: 300_000 }, () => {
  test('overwrite a table, clear the scratch directory, and show null markers as themselves', async (context) => {
    const parent = await freshHdfsDir();
    context.onTestFinished(() => removeHdfs(parent));
    await administerHdfs('PUT', `${parent}/x`, { op: 'MKDIRS', permission: '777' });
    const flags = `--hive-import --hive-table items --hive-overwrite --hive-drop-import-delims --delete-target-dir --target-dir ${parent}/x -m 1`;

    await succeed(flags, ...query(COLUMNS));
    expect(await scene.fromHive('SELECT * FROM items')).toEqual(await scene.fromMysql(`SELECT ${DROPPED} FROM item`));
    expect(await listHdfs(parent)).toEqual([]);

    await succeed(`${flags} --null-string emp --null-non-string -1`, ...query(COLUMNS));
    const rows = await scene.fromHive('SELECT * FROM items');
    expect([rows.length, rows[2]]).toEqual([5, ['3', 'emp', 'emp', '-1', '-1']]);
  });

  test("partition an existing table by the query's last column", async () => {
    await scene.hive(`CREATE TABLE daily (id int, name string, slogan string, min_price string, max_price string)
      PARTITIONED BY (modify_date string)`);
    await succeed(
      '--hive-import --hive-table daily --hive-overwrite --hive-drop-import-delims --target-dir /unused -m 1',
      ...query(`${COLUMNS},date(modify_time) modify_date`),
    );
    expect(await scene.fromHive('SELECT * FROM daily')).toEqual(
      await scene.fromMysql(`SELECT ${DROPPED}, date(modify_time) FROM item`),
    );
    expect(await scene.hive('SELECT min_price FROM daily WHERE id = 1')).toEqual([['0.10']]);
  });

  test('create a table, and fill one partition of it directly and one through HCatalog', async () => {
    const created = await run('create-hive-table', '--table item --hive-table ods --hive-partition-key ods_date');
    expect(created.stderr).toContain(`Created ${scene.db.name}.ods.`);
    const partition = '--hive-partition-key ods_date --hive-partition-value';
    await succeed(`--table item --hive-import --hive-table ods ${partition} 2019-10-24`);
    await succeed(`--table item --hcatalog-table ods ${partition} 2019-10-25`);
    expect(await scene.fromHive('SELECT * FROM ods')).toEqual(
      await scene.fromMysql("SELECT *, '2019-10-24' FROM item UNION ALL SELECT *, '2019-10-25' FROM item"),
    );
  });

  test('append twice, with the printed last value', async () => {
    const table = 'appended';
    await scene.db.query(`CREATE TABLE ${table} LIKE item; INSERT INTO ${table} SELECT * FROM item`);
    const source = ['--query', `select * from ${table} where $CONDITIONS`];
    const flags = `--incremental append --check-column modify_time --null-string /n --null-non-string 0 --hive-import --hive-drop-import-delims --target-dir /hive/ods/item/ --hive-table ${scene.db.name}.${table} -m 1`;

    const first = await succeed(flags, ...source, '--last-value', '2019-10-25 17:40:00');
    await scene.db.query(
      `INSERT INTO ${table} (id, name, modify_time) VALUES (6, 'late', '2019-10-26'), (7, 'new', '2019-10-27')`,
    );
    await succeed(flags, ...source, '--last-value', /--last-value (.+)/.exec(first)?.[1] as string);
    expect(await scene.fromHive(`SELECT * FROM ${table}`)).toEqual([
      ['3', '/n', '/n', '0', '0', '2019-10-25 17:40:01.000001'],
      ['4', '', 'onetwo', '5', '6', '2019-10-26 00:00:00'],
      ['6', 'late', '/n', '0', '0', '2019-10-26 00:00:00'],
      ['7', 'new', '/n', '0', '0', '2019-10-27 00:00:00'],
    ]);
  });

  test("show a plan, and never clear a folder that holds the table's", async () => {
    const plan = await run('import', '--table item --hive-import --dry-run');
    expect(plan.stdout).toContain(`Hive table: ${scene.db.name}.item, to be created\n  id  int`);
    const refused = await run('import', `--table item --hive-import --delete-target-dir --target-dir ${scene.path}`);
    expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining('Leave out --delete-target-dir')]);
    expect(await scene.tables()).not.toContain('item');
  });
});
