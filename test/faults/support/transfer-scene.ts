import { rmSync } from 'node:fs';
import type { TestContext } from 'vitest';
import { createTestDatabase } from '../../support/mysql';
import { freshDisk } from './disks';

export const ROWS = 300;
const IDS = Array.from({ length: ROWS }, (_, index) => String(index + 1));

export type Kind = 'export' | 'call' | 'replace' | 'append' | 'merge' | 'all';

/** One kind of transfer, as a command line and as a job, into a destination that is empty at first. */
export async function transferScene(t: TestContext, kind: Kind) {
  const db = await createTestDatabase();
  t.onTestFinished(() => db.drop());
  await db.query('CREATE TABLE a (id INT PRIMARY KEY); INSERT a VALUES ?', [IDS.map((id) => [id])]);
  await db.query(`CREATE TABLE b (id INT PRIMARY KEY) SELECT * FROM a; CREATE TABLE copy (id INT); ANALYZE TABLE a;
    CREATE PROCEDURE add_one(id INT) INSERT copy VALUES (id)`);
  const disk = await freshDisk(t, 'local');
  await disk.put('in/part-m-00000', `${IDS.join('\n')}\n`);
  await disk.put('older/part-m-00000', '1\n');

  const [input, older, out] = ['in', 'older', 'out'].map((dir) => `${disk.url}/${dir}`);
  const login = `--connect ${db.url} --username root -m 1`;
  const exportTo = (flags: string, destination: object) => ({
    type: 'ExportWorkflow',
    line: `export ${login} --export-dir ${input} ${flags}`,
    job: { source: { dir: input }, destination: { database: 'shop', ...destination } },
  });
  const { type, line, job } = {
    export: exportTo('--table copy', { table: 'copy' }),
    call: exportTo('--call add_one', { procedure: 'add_one', mode: 'call' }),
    replace: exportTo('--table copy --replace', { table: 'copy', mode: 'replace' }),
    append: {
      type: 'ImportWorkflow',
      line: `import ${login} --table a --target-dir ${out} --append`,
      job: { source: { database: 'shop', table: 'a' }, destination: { dir: out, ifExists: 'append' } },
    },
    merge: {
      type: 'MergeWorkflow',
      line: `merge --new-data ${input} --onto ${older} --target-dir ${out} --columns id --merge-key id`,
      job: { source: { newer: input, older, columns: ['id'], key: ['id'] }, destination: { dir: out } },
    },
    all: {
      type: 'ImportAllWorkflow',
      line: `import-all-tables ${login} --exclude-tables copy --warehouse-dir ${out} --append`,
      job: { source: { database: 'shop', exclude: ['copy'] }, destination: { dir: out, ifExists: 'append' } },
    },
  }[kind];

  async function idsIn(dir: string): Promise<string[]> {
    if (type === 'ExportWorkflow') return (await db.query('SELECT id FROM copy')).map(({ id }) => String(id));
    return Object.values(await disk.files(dir))
      .join('')
      .split('\n')
      .slice(0, -1);
  }

  return {
    db,
    disk,
    type,
    line: line.split(' '),
    job: { ...job, parallelism: 1 },
    config: { databases: { shop: { url: db.url, username: 'root' } }, stores: [disk.url] },
    async expectLoaded(times: number, dirs = kind === 'all' ? ['out/a', 'out/b'] : ['out']) {
      for (const dir of dirs) t.expect((await idsIn(dir)).sort()).toEqual(Array(times).fill(IDS).flat().sort());
    },
    async clear() {
      await db.query('DELETE FROM copy');
      rmSync(`${disk.root}/out`, { recursive: true, force: true });
    },
  };
}
