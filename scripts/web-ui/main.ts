// Starts an import in Temporal's Web UI, reads its progress there, pauses and resumes it, and checks the files.
// Run it by `npm run web-ui`, with a path after `--` to keep a screenshot.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { createConnection, type RowDataPacket } from 'mysql2/promise';
import { builtFile } from '../../workers/built-files';
import { launchBrowser, RunPages } from './pages';

const ROWS = 200_000;
/** Slow enough that the run lasts until the limit is lifted. */
const ROWS_PER_SECOND = 400;

const id = randomBytes(3).toString('hex');
const database = `decant_web_ui_${id}`;
const taskQueue = `decant-${id}`;
const dir = mkdtempSync(`${tmpdir()}/decant-web-ui.`);
const server = new URL(`${process.env.MYSQL_URL}`.replace(/^jdbc:/, ''));
const webUiPort = Number(process.env.TEMPORAL_ADDRESS?.split(':')[1]) + 1000;
const cleanUps: (() => unknown)[] = [(): void => rmSync(dir, { recursive: true })];

function startWorker(): void {
  const shop = { url: `jdbc:mysql://${server.host}/${database}`, username: 'root' };
  writeFileSync(`${dir}/worker.json`, JSON.stringify({ databases: { shop }, stores: [`file://${dir}`] }));
  const args = [builtFile('cli/main.js'), 'worker', '--task-queue', taskQueue, '--config', `${dir}/worker.json`];
  const worker = spawn(process.execPath, args, { stdio: 'inherit' });
  const exited = once(worker, 'exit');
  cleanUps.push(() => worker.kill() && exited);
}

async function main(screenshot?: string): Promise<void> {
  const db = await createConnection({
    host: server.hostname,
    port: Number(server.port),
    user: 'root',
    multipleStatements: true,
  });
  cleanUps.push(() => db.query(`DROP DATABASE IF EXISTS ${database}`).then(() => db.end()));
  await db.query(`CREATE DATABASE ${database}; USE ${database};
    CREATE TABLE item (id INT PRIMARY KEY, name TEXT) SELECT seq AS id, SHA2(seq, 512) AS name FROM seq_1_to_${ROWS};
    ANALYZE TABLE item`);
  const select = async (sql: string): Promise<RowDataPacket[]> => (await db.query<RowDataPacket[]>(sql))[0];
  const readers = async (): Promise<number> =>
    (await select('SELECT 1 FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND ID <> CONNECTION_ID()'))
      .length;
  startWorker();

  const browser = await launchBrowser();
  cleanUps.push(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1100, height: 780 } });
  const run = new RunPages(page, `http://127.0.0.1:${webUiPort}/namespaces/default/workflows`, `import-item-${id}`);
  const read = async (wanted: RegExp): Promise<void> => console.log(`The page says: ${await run.readUntil(wanted)}`);
  await run.start('ImportWorkflow', taskQueue, {
    source: { database: 'shop', table: 'item' },
    destination: { dir: `file://${dir}/item` },
    rowsPerSecond: ROWS_PER_SECOND,
  });
  await read(/^copying: [1-9].* left\s+Source: shop item\s+Destination: file:/);
  if (screenshot) await page.screenshot({ path: screenshot });

  await run.signal('pause');
  await read(/^paused while copying: 0 rows/);
  assert.equal(await readers(), 0, 'A paused run holds no connection.');
  await run.signal('resume');
  await read(/^copying: [1-9]/);
  await run.signal('throttle', { rowsPerSecond: 0 });
  await read(/^done: 200,000 rows/);
  const parts = readdirSync(`${dir}/item`).map((name) => readFileSync(`${dir}/item/${name}`, 'utf8'));
  const rows = (await select('SELECT * FROM item')).map((row) => `${row.id},${row.name}`);
  assert.deepEqual(parts.join('').trimEnd().split('\n').sort(), rows.sort());
  console.log(`The files hold the table's ${rows.length} rows.`);
}

main(process.argv[2]).finally(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});
