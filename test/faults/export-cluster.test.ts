import { writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { test } from 'vitest';
import { lines } from '../database/mysql/export/harness';
import { tempDir } from '../support/decant';
import { MYSQL_URL } from '../support/services';
import { startWorker } from '../support/worker';
import { startCluster } from './support/private-servers';

const LIMIT = 200_000;
const UPSERT = { mode: 'upsert', key: ['id'] };
const inputOf = (count: number, letter: string) => lines(count, (n) => `${n},${letter.repeat(100)}`);

test("a cluster's limit on a transaction", async (t) => {
  const { port, session, isGalera, setting } = await startCluster(t, MYSQL_URL, LIMIT);
  await session.query(`CREATE USER etl@localhost; GRANT ALL ON shop.* TO etl@localhost;
    CREATE TABLE item (id INT PRIMARY KEY, s MEDIUMTEXT, CHECK (s <> 'no')); CREATE TABLE stage LIKE item; CREATE TABLE bare (id INT, s TEXT);
    SET GLOBAL ${isGalera ? 'innodb_force_primary_key' : 'sql_require_primary_key'} = ON`);
  const dir = tempDir(t);
  const url = `jdbc:mysql://127.0.0.1:${port}/shop`;
  const worker = await startWorker({ databases: { shop: { url, username: 'etl' } }, stores: [`file://${dir}`] });
  t.onTestFinished(() => worker.stop());

  /** How the run ended, and then the table's rows by their letter. The file is far smaller than its rows. */
  async function run(input: string, destination: object = {}, workflow = 'ExportWorkflow') {
    writeFileSync(`${dir}/in.gz`, gzipSync(input));
    const job = { source: { dir: `file://${dir}` }, destination: { database: 'shop', table: 'item', ...destination } };
    const end = await worker.run(workflow, job).then(
      ({ publishMethod }) => publishMethod,
      (error) => `${error.type}: ${error.message}`,
    );
    const [rows] = await session.query('SELECT LEFT(s, 1) AS letter, COUNT(*) AS n FROM item GROUP BY 1 ORDER BY 1');
    return `${end} [${rows.map(({ letter, n }) => n + letter)}]`;
  }

  // Known from the input.
  const foreseen = new RegExp(`^Refused: .*200,000 bytes .*${setting}.*\`destination.commitEvery\`.* \\[\\]$`);
  t.expect(await run(inputOf(5000, 'a'))).toMatch(foreseen);
  t.expect(await run(inputOf(5000, 'a'), UPSERT, 'PreviewExportWorkflow')).toMatch(foreseen);
  t.expect(await run(inputOf(1200, 'a'))).toBe('transaction [1200a]');

  // An update logs each row more than once, which only the server can tell.
  const refused = /^Refused: The export writes more than .*`destination.commitEvery`.* \[1200a\]$/;
  t.expect(await run(inputOf(1200, 'b'), UPSERT)).toMatch(refused);
  t.expect(await run(inputOf(1200, 'b'), { mode: 'replace', noSwap: true })).toMatch(
    /^Refused: The export writes more than .*`destination.commitEvery`.*Leave out `destination.noSwap`. \[1200a\]$/,
  );

  t.expect(await run(inputOf(5000, 'x') + inputOf(5000, 'c'), { ...UPSERT, commitEvery: 1e6 })).toBe(
    'transaction [5000c]',
  );
  t.expect(await run(inputOf(6000, 'd'), { mode: 'replace', keepPrevious: true })).toBe('swap [6000d]');

  // These rows are too many to delete at once from a given staging table, before the run and after it.
  for (const first of [0, 1000])
    await session.query(`INSERT INTO stage SELECT * FROM item ORDER BY id LIMIT ${first}, 1000`);
  const given = { mode: 'replace', keepPrevious: true, stagingTable: 'stage', clearStagingTable: true };
  t.expect(await run(inputOf(1880, 'e'), given)).toMatch(/^Refused: The export writes .*stagingTable`. \[6000d\]$/);
  t.expect((await session.query('SELECT 1 FROM stage'))[0]).toEqual([]);
  t.expect(await run(`1,${'f'.repeat(LIMIT)}\n`, { ...UPSERT, commitEvery: 9 })).toMatch(/^RowTooLarge: .*\[6000d\]$/);
  t.expect(await run('1,f\n2,no\n', { ...UPSERT, commitEvery: 1 })).toMatch(
    /^BadValue: .*line 2.*constraint.*\[6000d\]$/i,
  );

  if (isGalera) {
    await session.query('SET GLOBAL wsrep_max_ws_rows = 500');
    t.expect(await run(inputOf(600, 'g'), UPSERT)).toMatch(/^Refused: .*500 rows .*wsrep_max_ws_rows.*\[6000d\]$/);
    t.expect(
      await run(
        lines(900, (n) => `${n},g`),
        { ...UPSERT, commitEvery: 900 },
      ),
    ).toBe('transaction [5100d,900g]');
  } else {
    t.expect(await run('1,g\n', { table: 'bare' })).toMatch(/^Refused: .*primary key, and bare is not/);
  }
});
