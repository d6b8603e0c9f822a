// Runs docs/tutorial.md and docs/recipes.md as they are written, with only their addresses and paths replaced.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { useLoggingServer } from '../../faults/support/private-binlog';
import { startEmptyTemporal } from '../../faults/support/private-servers';
import { comparable, hive } from '../../lake/hive/scene';
import { decant, tempDir } from '../../support/decant';
import { ICEBERG_URL, newNamespace, python, readTable } from '../../support/iceberg';
import { HADOOP_CONF_DIR, HDFS_URL, HIVE_URL } from '../../support/services';
import { duck } from '../../unit/formats/typed';
import { openPage } from './page';

const server = useLoggingServer();
const rowsOf = async (sql: string) => comparable((await server.query(sql)).map(Object.values));

test.concurrent('the tutorial', async (context) => {
  const newUser = { XDG_STATE_HOME: tempDir(context), TEMPORAL_ADDRESS: '', HADOOP_CONF_DIR: '' };
  context.onTestFinished(async () => void (await decant(['server', 'stop'], newUser)));
  const page = openPage(context, 'docs/tutorial.md', { '127.0.0.1:23306': `127.0.0.1:${server.port}` }, newUser);
  const read = async (files: string) => comparable(await duck(`FROM ${files}`));
  const dir = `${page.root}/decant-tutorial`;
  const items = () => rowsOf('SELECT * FROM tutorial.item');

  await page.follow('2. Make a sample table', '3. Import it');
  const text = `read_csv('${dir}/item-text/part-*', header = false, all_varchar = true, nullstr = 'null')`;
  expect(await read(text)).toEqual(await items());

  await page.follow('4. Import only new rows', '5. Export the files');
  expect(await rowsOf('SELECT * FROM tutorial.item_copy')).toEqual(await items());

  await page.follow('6. Save a job', '7. See how your jobs are doing');
  expect(await read(`'${dir}/item/*.parquet'`)).toEqual(await items());
  expect(await items()).toHaveLength(7);

  await page.follow('8. Clean up');
});

const ESTATE = `
  CREATE DATABASE shop; CREATE DATABASE reports; CREATE DATABASE east; CREATE DATABASE west;
  CREATE USER etl@'127.0.0.1' IDENTIFIED BY 'a secret';
  GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO etl@'127.0.0.1';
  GRANT ALL ON reports.* TO etl@'127.0.0.1';
  CREATE TABLE shop.sale (id INT PRIMARY KEY, day DATE, total DECIMAL(8,2));
  INSERT INTO shop.sale VALUES (1, '2024-03-04', 1), (2, '2024-03-05', 2.5), (3, '2024-03-05', NULL), (4, '2024-03-06', 4);
  CREATE TABLE shop.item (id INT PRIMARY KEY, name VARCHAR(20));
  INSERT INTO shop.item VALUES (1, 'lamp'), (2, 'desk'), (3, 'chair');
  CREATE TABLE reports.revenue (day DATE, shop INT, total DECIMAL(8,2), PRIMARY KEY (day, shop));
  INSERT INTO reports.revenue VALUES ('2024-03-04', 1, 10), ('2024-03-05', 9, 99);
  CREATE TABLE east.payment (id INT PRIMARY KEY, amount INT); INSERT INTO east.payment VALUES (1, 10), (2, 20), (3, 30);
  CREATE TABLE west.payment LIKE east.payment; INSERT INTO west.payment VALUES (1, 10)`;

const SALES = [
  ['2', '2024-03-05', '2.5'],
  ['3', '2024-03-05', null],
];

test.concurrent('the recipes', async (context) => {
  const [ods, lake] = [newNamespace(), tempDir(context)];
  const [temporal, tables] = await Promise.all([
    startEmptyTemporal(context),
    // The catalog chooses where a namespace's tables go.
    python('create_table(name, Schema()).location().rsplit("/", 1)[0]', { name: `${ods}.empty` }),
    server.query(ESTATE),
    hive(`CREATE DATABASE ${ods}`),
  ]);
  context.onTestFinished(async () => void (await hive(`DROP DATABASE ${ods} CASCADE`)));
  const places = {
    'db:3306': `127.0.0.1:${server.port}`,
    'temporal:7233': temporal.address,
    'jdbc:hive2://hive:10000/default': HIVE_URL,
    'https://catalog:8181': ICEBERG_URL,
    'hdfs://prod/user': `${HDFS_URL}/user`,
    'hdfs://prod': `file://${lake}`,
    's3://lake': tables,
    '/etc/hadoop/conf': HADOOP_CONF_DIR,
    'database: ods': `database: ${ods}`,
    'ods.': `${ods}.`,
  };
  const page = openPage(context, 'docs/recipes.md', places, { TEMPORAL_ADDRESS: temporal.address });
  const fromIceberg = async (table: string) => comparable((await readTable(`${ods}.${table}`)).map(Object.values));

  await page.follow('');
  await page.next('A worker under systemd');
  const unit = await page.next('A worker under systemd');
  page.save('etc/decant/etl.password', 'a secret');
  // As under systemd, the worker has no shell, and only the unit's variables.
  const [program, ...args] = /^ExecStart=(.*)/m.exec(unit)[1].split(' ');
  const env = Object.fromEntries([...unit.matchAll(/^Environment=(\w+)=(.*)/gm)].map((match) => match.slice(1)));
  const worker = spawn(program, args, { env, cwd: '/', stdio: ['ignore', 'ignore', 'pipe'] });
  context.onTestFinished(() => void worker.kill('SIGKILL'));
  const ended = Promise.all([once(worker, 'close'), worker.stderr.toArray()]).then(([[code], log]) => ({
    code,
    log: Buffer.concat(log).toString(),
  }));

  async function hiveLoad() {
    await page.follow('A nightly Hive load');
    const rows = SALES.map((row) => [...row, '2024-03-05']);
    expect(comparable(await hive(`SELECT * FROM ${ods}.sale`))).toEqual(rows);
  }

  async function mirror() {
    await page.next('A mirror');
    await page.next('A mirror');
    await server.query(`USE shop; DELETE FROM item WHERE id = 1; UPDATE item SET name = 'stool' WHERE id = 3;
      INSERT INTO item VALUES (4, 'rug')`);
    await page.follow('A mirror');
    expect(await fromIceberg('item')).toEqual(await rowsOf('SELECT * FROM shop.item'));
  }

  async function reportExport() {
    page.save(`${lake}/ads/revenue/dt=2024-03-05/part-00000`, '2024-03-05,1,11.50\n2024-03-05,2,12.00\n');
    await page.follow('A report export');
    expect(await rowsOf('SELECT * FROM reports.revenue')).toEqual([
      ['2024-03-04', '1', '10'],
      ['2024-03-05', '1', '11.5'],
      ['2024-03-05', '2', '12'],
    ]);
  }

  async function shards() {
    await page.next('Shards into one table');
    const commands = await page.next('Shards into one table');
    // West's new id is below east's last, so a shared cursor would miss it.
    await server.query('INSERT INTO east.payment VALUES (4, 40); INSERT INTO west.payment VALUES (2, 21)');
    await page.shell(commands);
    const both = "SELECT 'east', e.* FROM east.payment e UNION ALL SELECT 'west', w.* FROM west.payment w";
    expect(await fromIceberg('payment')).toEqual(await rowsOf(both));
  }

  async function airflow() {
    const dag = await page.next('Airflow');
    await page.shell(/bash_command="""(.*?)"""/s.exec(dag)[1].replace('{{ ds }}', '2024-03-06'));
    expect(
      comparable(
        await duck(`FROM read_parquet('${lake}/ods/sale/dt=2024-03-05/*.parquet', hive_partitioning = false)`),
      ),
    ).toEqual(SALES);
  }

  const recipes = Promise.all([hiveLoad(), mirror(), reportExport(), shards(), airflow()]);
  // Without the worker, the commands would wait for ever.
  expect(await Promise.race([ended, recipes.then(() => 'done')])).toBe('done');
  await page.shell('decant status');
  worker.kill('SIGTERM');
  expect(await ended).toMatchObject({ code: 0 });
});
