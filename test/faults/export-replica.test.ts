import { writeFileSync } from 'node:fs';
import { test } from 'vitest';
import { tempDir, until } from '../support/decant';
import { MYSQL_URL } from '../support/services';
import { startWorker } from '../support/worker';
import { startReplicaPair } from './support/private-servers';

/** Each export, with its input and the rows that it leaves. */
const STEPS: [object, string, string][] = [
  [{ mode: 'replace' }, '1,a\n2,a\n', '1a 2a'],
  [{ mode: 'insert' }, '3,b\n', '1a 2a 3b'],
  [{ mode: 'update', key: ['id'] }, '1,c\n9,c\n', '1c 2a 3b'],
  [{ mode: 'upsert', key: ['id'] }, '2,x\n2,d\n4,d\n', '1c 2d 3b 4d'],
  [{ mode: 'replace-where', where: 'id > 2' }, '5,e\n', '1c 2d 5e'],
  [{ mode: 'upsert', key: ['id'], stagingTable: 'stage' }, '5,f\n6,f\n', '1c 2d 5f 6f'],
  [{ mode: 'call', table: undefined, procedure: 'add_item' }, '7,g\n', '1c 2d 5f 6f 7g'],
  [{ mode: 'upsert', key: ['id'], commitEvery: 2 }, '7,x\n1,h\n8,h\n7,h\n', '1h 2d 5f 6f 7h 8h'],
  [{ mode: 'insert', commitEvery: 1 }, '3,i\n4,i\n', '1h 2d 3i 4i 5f 6f 7h 8h'],
  [{ mode: 'replace', noSwap: true }, '1,j\n9,j\n', '1j 9j'],
];

test('a replica that takes only the target follows every mode', async (t) => {
  const { primary, replica, catchUp } = await startReplicaPair(t, MYSQL_URL);
  await primary.session.query(`CREATE DATABASE shop; USE shop;
    CREATE USER etl@localhost; GRANT ALL ON shop.* TO etl@localhost;
    CREATE TABLE item (id INT PRIMARY KEY, s TEXT); CREATE TABLE stage LIKE item;
    CREATE PROCEDURE add_item(a INT, b TEXT) INSERT INTO item VALUES (a, b)`);
  await catchUp();
  const [[{ version }]] = await replica.session.query('SELECT VERSION() AS version');
  const filter = version.includes('MariaDB')
    ? "SET GLOBAL replicate_do_table = 'shop.item'"
    : 'CHANGE REPLICATION FILTER REPLICATE_DO_TABLE = (shop.item)';
  await replica.session.query(`STOP REPLICA; ${filter}; START REPLICA`);

  const dir = tempDir(t);
  const url = `jdbc:mysql://127.0.0.1:${primary.port}/shop`;
  const worker = await startWorker({ databases: { shop: { url, username: 'etl' } }, stores: [`file://${dir}`] });
  t.onTestFinished(() => worker.stop());

  /** The replica's rows once it has caught up, or the error that stopped it. */
  async function replicated() {
    const [[{ File, Position }]] = await primary.session.query(
      version.includes('MariaDB') ? 'SHOW MASTER STATUS' : 'SHOW BINARY LOG STATUS',
    );
    return until(`the replica to reach ${File}:${Position}`, async () => {
      const [[status]] = await replica.session.query('SHOW REPLICA STATUS');
      if (status.Last_SQL_Error) return status.Last_SQL_Error;
      if ((status.Exec_Master_Log_Pos ?? status.Exec_Source_Log_Pos) < Position) return undefined;
      const [rows] = await replica.session.query('SELECT id, s FROM shop.item ORDER BY id');
      return rows.map(({ id, s }) => id + s).join(' ') || 'no rows';
    });
  }

  function run(destination: object, input: string) {
    writeFileSync(`${dir}/in`, input);
    return worker.run('ExportWorkflow', {
      source: { dir: `file://${dir}/in` },
      destination: { database: 'shop', table: 'item', ...destination },
    });
  }

  for (const format of ['MIXED', 'ROW']) {
    await primary.session.query(`SET GLOBAL binlog_format = ${format}`);
    // On MySQL the first round cannot see the replica, and the second can.
    if (format === 'ROW') await primary.session.query('GRANT PROCESS ON *.* TO etl@localhost');
    for (const [destination, input, rows] of STEPS) {
      await run(destination, input);
      t.expect(await replicated(), `${format} ${JSON.stringify(destination)}`).toBe(rows);
    }
  }

  // The primary sees no replica that is away.
  await replica.session.query('STOP REPLICA');
  await primary.session.query('FLUSH STATUS');
  await until('the primary to lose its replica', async () => {
    const [dumps] = await primary.session.query(
      "SELECT ID FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'",
    );
    for (const { ID } of dumps) await primary.session.query(`KILL ${ID}`);
    return dumps.length === 0;
  });
  for (const format of ['MIXED', 'ROW']) {
    await primary.session.query(`SET GLOBAL binlog_format = ${format}`);
    const result = await run({ mode: 'replace', noSwap: true }, `1,${format}\n`);
    t.expect(result).toMatchObject({ publishMethod: 'transaction', warnings: [] });
  }
  await replica.session.query('START REPLICA');
  t.expect(await replicated()).toBe('1ROW');

  // The advice for a replica that ignores a table, and lacks it.
  const ignore = version.includes('MariaDB')
    ? "SET GLOBAL replicate_do_table = '', GLOBAL replicate_wild_ignore_table = 'shop.other,shop.\\\\_decant\\\\_%'"
    : "CHANGE REPLICATION FILTER REPLICATE_DO_TABLE = (), REPLICATE_WILD_IGNORE_TABLE = ('shop.other', 'shop.\\\\_decant\\\\_%')";
  await replica.session.query(`STOP REPLICA; ${ignore}; START REPLICA`);
  await primary.session.query('CREATE TABLE other LIKE item');
  await run({ table: 'other', commitEvery: 1 }, '1,k\n2,k\n');
  await run({ table: 'other', mode: 'replace', keepPrevious: true }, '3,k\n');
  await run({}, '2,k\n');
  t.expect(await replicated()).toBe('1ROW 2k');
});
