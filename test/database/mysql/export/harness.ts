import { randomBytes, randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { createTestDatabase, type TestDatabase } from '../../../support/mysql';
import { startWorker, type TestWorker } from '../../../support/worker';

export type Files = string | Buffer | Record<string, string | Buffer>;

/** A database, a folder and a worker that knows the database as `staged` (its owner) and `direct` (no CREATE). */
export function useExports(config: { asRoot?: boolean; hiveUrl?: string; sessionVariables?: string } = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'decant-export-')));
  const user = `decant_${randomBytes(6).toString('hex')}`;
  let db: TestDatabase;
  let worker: TestWorker;

  beforeAll(async () => {
    db = await createTestDatabase();
    await db.query(`CREATE USER ${user}; GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON ${db.name}.* TO ${user}`);
    await db.query(`CREATE USER ${user}_owner; GRANT ALL ON ${db.name}.* TO ${user}_owner`);
    const url = db.url + (config.sessionVariables ? `?sessionVariables=${config.sessionVariables}` : '');
    worker = await startWorker({
      databases: {
        staged: { url, username: config.asRoot ? 'root' : `${user}_owner` },
        direct: { url, username: user },
      },
      hive: config.hiveUrl && { url: config.hiveUrl },
      stores: [`file://${root}`, ...(config.hiveUrl ? ['hdfs:///tmp'] : [])],
    });
  });

  afterAll(async () => {
    await worker?.stop();
    await db?.query(`DROP USER ${user}, ${user}_owner`);
    await db?.drop();
    rmSync(root, { recursive: true, force: true });
  });

  /** Writes a new directory, and returns its path. */
  function write(files: Files): string {
    const dir = join(root, randomUUID());
    mkdirSync(dir);
    const named = typeof files === 'string' || Buffer.isBuffer(files) ? { 'part-0': files } : files;
    for (const [name, content] of Object.entries(named)) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), content);
    }
    return dir;
  }

  const job = (dir: string, destination: object, rest: object = {}) => ({
    source: { dir: dir.startsWith('/') ? `file://${dir}` : dir },
    destination: { database: 'staged', ...destination },
    ...rest,
  });
  const runOn = (dir: string, destination: object, rest?: object) =>
    worker.run('ExportWorkflow', job(dir, destination, rest));
  const run = (files: Files, destination: object, rest?: object) => runOn(write(files), destination, rest);

  /** Each row as its values joined by `|`, sorted. */
  async function rows(table: string, columns = '*'): Promise<string[]> {
    const found = await db.query(`SELECT ${columns} FROM \`${table}\``);
    return found
      .map((row) =>
        Object.values(row)
          .map((value) => String(value ?? 'NULL'))
          .join('|'),
      )
      .sort();
  }

  /** Work tables, and ledger rows other than outcomes. */
  async function leftovers(): Promise<string[]> {
    const tables = (await db.query('SHOW TABLES')).map((row) => String(Object.values(row)[0]));
    const items = tables.includes('_decant_ledger') ? await rows('_decant_ledger', 'item') : [];
    return [
      ...tables.filter((name) => /^_decant_[\da-f]{10}_/.test(name)),
      ...items.filter((item) => item !== 'outcome'),
    ];
  }

  return {
    root,
    user,
    get db() {
      return db;
    },
    get worker() {
      return worker;
    },
    write,
    job,
    run,
    runOn,
    rows,
    leftovers,

    /** Creates a table, with some rows, and returns its name. */
    async table(definition: string, values?: string, options = ''): Promise<string> {
      const name = `t_${randomBytes(4).toString('hex')}`;
      await db.query(`CREATE TABLE ${name} (${definition.replaceAll('$self', name)}) ${options}`);
      if (values) await db.query(`INSERT INTO ${name} VALUES ${values}`);
      return name;
    },

    start: (dir: string, destination: object, rest?: object) =>
      worker.client.workflow.start('ExportWorkflow', {
        taskQueue: worker.taskQueue,
        workflowId: `test-${randomUUID()}`,
        args: [job(dir, destination, rest)],
      }),

    /** Runs an export that must fail, change nothing and leave nothing behind. Returns `Code: message`. */
    async refusal(
      files: Files,
      destination: { table: string; [field: string]: unknown },
      rest?: object,
    ): Promise<string> {
      const before = await rows(destination.table);
      const error = await run(files, destination, rest).then(
        (result) => expect.unreachable(`The export succeeded: ${JSON.stringify(result)}`),
        (failure) => failure,
      );
      expect(await rows(destination.table)).toEqual(before);
      expect(await leftovers()).toEqual([]);
      return `${error.type}: ${error.message}`;
    },
  };
}

export function lines(count: number, line: (n: number) => string): string {
  return Array.from({ length: count }, (_, index) => `${line(index + 1)}\n`).join('');
}
