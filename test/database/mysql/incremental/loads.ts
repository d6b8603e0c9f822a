import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { tempDir } from '../../../support/decant';
import { createTestDatabase, type TestDatabase } from '../../../support/mysql';
import { startWorker, type TestWorker } from '../../../support/worker';

export function partFiles(dir: string) {
  return existsSync(dir) ? readdirSync(dir).filter((name) => name.startsWith('part-')) : [];
}

/** Every line in the directory, sorted. */
export function linesIn(dir: string) {
  return partFiles(dir)
    .flatMap((name) => readFileSync(join(dir, name), 'utf8').split('\n').slice(0, -1))
    .sort();
}

/** A database, and a worker whose account may do nothing but SELECT. */
export function setUpLoads() {
  let db: TestDatabase;
  let worker: TestWorker;
  const account = () => `${db.name}@'127.0.0.1', ${db.name}@localhost`;
  beforeAll(async () => {
    db = await createTestDatabase();
    await db.query(`CREATE USER ${account()};
      GRANT SELECT ON ${db.name}.* TO ${account()}`);
    worker = await startWorker({
      databases: { db: { url: db.url, username: db.name } },
      stores: [`file://${tmpdir()}`],
    });
  });
  afterAll(async () => {
    await worker.stop();
    await db.query(`DROP USER ${account()}`);
    await db.drop();
  });

  return {
    account,
    sql: (statements: string) => db.query(statements),

    /** Runs a statement in a transaction of its own, and gives the way to commit it. */
    async begin(statement: string) {
      const { hostname: host, port } = new URL(db.url.replace('jdbc:', ''));
      const connection = await createConnection({ host, port: Number(port), user: 'root', database: db.name });
      onTestFinished(() => connection.end());
      await connection.query('BEGIN');
      await connection.query(statement);
      return () => connection.query('COMMIT');
    },

    load(source: object, incremental: object, rest: object = {}) {
      const dir = join(tempDir(), 'out');
      const run = (changes: object = {}, into = dir) =>
        worker.run('ImportWorkflow', {
          source: { database: 'db', ...source },
          destination: { dir: `file://${into}`, ifExists: 'append' },
          incremental: { mode: 'append', ...incremental, ...changes },
          parallelism: 2,
          ...rest,
        });
      return { dir, run, lines: () => linesIn(dir) };
    },
  };
}
