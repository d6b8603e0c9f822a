import { writeFileSync } from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import { describe, type TestContext, test } from 'vitest';
import { freshDisk } from '../../faults/support/disks';
import { decant, tempDir } from '../../support/decant';
import { historyOf } from '../../support/history';
import { createTestDatabase } from '../../support/mysql';
import { readS3, uploadsBelow } from '../../support/s3';
import { S3_ENDPOINT } from '../../support/services';

const linesOf = (files: Record<string, string>) => Object.values(files).join('').split('\n').filter(Boolean).sort();

async function setUp(t: TestContext) {
  const [db, disk] = await Promise.all([createTestDatabase(), freshDisk(t, 's3')]);
  t.onTestFinished(() => db.drop());
  await db.query(`CREATE TABLE t (id INT PRIMARY KEY, name TEXT, changed DATETIME); CREATE TABLE back LIKE t;
    INSERT t VALUES (1, 'Ana', '2020-01-01'), (2, 'Bé', '2020-01-01'), (3, NULL, '2020-01-01')`);
  const login = ['--connect', db.url, '--username', 'root'];
  async function run(tool: string, args: string[], env?: NodeJS.ProcessEnv) {
    const finished = await decant([tool, ...login, ...args], env);
    t.expect(finished.code, finished.stderr).toBe(0);
    return finished;
  }
  const rows = async () => (await db.query('SELECT * FROM t')).map((row) => `${row.id},${row.name},${row.changed}.0`);
  return { db, disk, login, run, rows };
}

describe('the command on S3', { timeout: 300_000 }, () => {
  test("imports with Hadoop's properties, keeps the keys to itself, appends, replaces and exports", async (t) => {
    const { db, disk, login, run, rows } = await setUp(t);
    const site = tempDir(t);
    const property = (name: string, value: string) =>
      `<property><name>${name}</name><value>${value}</value></property>`;
    const properties = property('fs.s3a.endpoint', S3_ENDPOINT) + property('fs.s3a.path.style.access', 'true');
    writeFileSync(`${site}/core-site.xml`, `<configuration>${properties}</configuration>`);
    const env = { HADOOP_CONF_DIR: site, AWS_SECRET_ACCESS_KEY: 'outranked' };
    const keys = ['-D', 'fs.s3a.access.key=decant', '-D', 'fs.s3a.secret.key=decant-secret'];
    const dir = `${disk.url.replace('s3:', 's3a:')}/a b+é`;
    const into = ['--table', 't', '--target-dir', dir];

    t.expect((await run('import', [...into, '--dry-run'])).stdout).toContain('file by file, with _SUCCESS last');
    const { stdout, stderr } = await run('import', [...keys, ...into, '-m', '2', '--validate', '--json'], env);
    t.expect(stdout + stderr + (await historyOf(JSON.parse(stdout).workflowId))).not.toContain('decant-secret');
    t.expect(linesOf(await disk.files('a b+é'))).toEqual(await rows());
    t.expect((await decant(['import', ...login, ...into])).stderr).toContain('already exists');

    await run('import', [...into, '-m', '1', '--append']);
    t.expect(linesOf(await disk.files('a b+é'))).toEqual([...(await rows()), ...(await rows())].sort());
    t.expect((await decant(['verify', ...login, ...into])).stdout).toContain('differs');

    await run('import', [...into, '-m', '1', '--delete-target-dir']);
    t.expect(await disk.files('a b+é')).toEqual({ _SUCCESS: '', 'part-m-00000': `${(await rows()).join('\n')}\n` });
    await run('export', ['--table', 'back', '--export-dir', dir]);
    t.expect(await db.query('SELECT * FROM back')).toEqual(await db.query('SELECT * FROM t'));
    t.expect(await uploadsBelow(disk.root)).toEqual([]);
  });

  test('merges increments into Parquet, and verifies the result', async (t) => {
    const { db, disk, run } = await setUp(t);
    const into = ['--table', 't', '--target-dir', `${disk.url}/t`, '--as-parquetfile', '-m', '1'];
    const increment = [...into, '--incremental', 'lastmodified', '--check-column', 'changed', '--merge-key', 'id'];
    await run('import', increment);
    await db.query("REPLACE t VALUES (2, 'Bo', NOW() - INTERVAL 2 SECOND), (4, 'Di', NOW() - INTERVAL 2 SECOND)");
    await run('import', increment);
    await run('verify', into);

    const local = tempDir(t);
    for (const name of await disk.names('t')) writeFileSync(`${local}/${name}`, await readS3(`${disk.root}/t/${name}`));
    const duck = await (await DuckDBInstance.create()).connect();
    const found = await duck.runAndReadAll(`SELECT id, name FROM read_parquet('${local}/part-*') ORDER BY id`);
    t.expect(found.getRowObjects()).toEqual(await db.query('SELECT id, name FROM t ORDER BY id'));
  });
});
