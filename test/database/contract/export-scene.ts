import { randomBytes, randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { type AnyDatabase, createDatabase, type DatabaseKind, traitsOf } from '../../support/databases';
import { startWorker, type TestWorker } from '../../support/worker';
import { createProcedure, createTrigger } from './routines';

export type Files = string | Buffer | Record<string, string | Buffer>;

export interface SceneConfig {
  asRoot?: boolean;
  hiveUrl?: string;
  icebergUrl?: string;
  /** MySQL's. */
  sessionVariables?: string;
  /** Reaches MySQL through the driver in these. */
  jars?: string[];
}

/**
 * A database, a folder and a worker that knows the database as `staged` (which may create tables) and `direct` (which
 * may not). `open` may give a database with a `query` of another kind.
 */
export function useExportScene<Database extends Pick<AnyDatabase, 'name' | 'url' | 'query' | 'drop'> = AnyDatabase>(
  kind: DatabaseKind,
  config: SceneConfig = {},
  open = createDatabase as (kind: DatabaseKind) => Promise<Database>,
) {
  const { server, isBridged, fold } = traitsOf(kind);
  const isMySql = server === 'mysql';
  const isNative = isMySql || server === 'postgres';
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'decant-export-')));
  const user = `decant_${randomBytes(6).toString('hex')}`;
  const columnsOf = new Map<string, string[]>();
  let db: Database;
  let worker: TestWorker;

  /** Only a database of MySQL's own tests is not an `AnyDatabase`. */
  const anyDatabase = () => db as unknown as AnyDatabase;

  async function createAccounts() {
    if (!isMySql) {
      const { createAccount, config: own } = anyDatabase();
      return { staged: config.asRoot ? own : await createAccount('create'), direct: await createAccount('write') };
    }
    await db.query(`CREATE USER ${user}, ${user}_owner; GRANT ALL ON ${db.name}.* TO ${user}_owner;
      GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON ${db.name}.* TO ${user}`);
    const url = db.url + (config.sessionVariables ? `?sessionVariables=${config.sessionVariables}` : '');
    const place = { url, ...(config.jars && { dialect: 'generic' as const, jars: config.jars }) };
    return {
      staged: { ...place, username: config.asRoot ? 'root' : `${user}_owner` },
      direct: { ...place, username: user },
    };
  }

  beforeAll(async () => {
    db = await open(kind);
    worker = await startWorker({
      databases: await createAccounts(),
      hive: config.hiveUrl && { url: config.hiveUrl },
      iceberg: config.icebergUrl && { url: config.icebergUrl },
      stores: [`file://${root}`, ...(config.hiveUrl ? ['hdfs:///tmp'] : [])],
    });
  });

  afterAll(async () => {
    await worker?.stop();
    if (isMySql) await db?.query(`DROP USER ${user}, ${user}_owner`);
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
    const found = await db.query(
      `SELECT ${columns} FROM ${isMySql ? `\`${table}\`` : `"${/^t_/.test(table) ? fold(table) : table}"`}`,
    );
    return found
      .map((row) =>
        Object.values(row)
          .map((value) => String(value ?? 'NULL'))
          .join('|'),
      )
      .sort();
  }

  /** Work tables, and ledger rows other than outcomes and the marks of kept tables. */
  async function leftovers(): Promise<string[]> {
    const tables = isMySql
      ? (await db.query('SHOW TABLES')).map((row) => String(Object.values(row)[0]))
      : await anyDatabase().listTables();
    const items = tables.includes('_decant_ledger') ? await rows('_decant_ledger', 'item') : [];
    return [
      ...tables.filter((name) => /^_decant_[\da-f]{10}_/.test(name)),
      ...items.filter((item) => item !== 'outcome' && item !== 'together' && !(isBridged && item === 'kept')),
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
      columnsOf.set(
        name,
        definition.split(', ').map((column) => column.split(' ')[0]),
      );
      if (values) await db.query(`INSERT INTO ${name} VALUES ${values}`);
      return name;
    },

    /** The definition of a primary key that the server numbers. */
    autoId: `id ${isMySql ? 'INT AUTO_INCREMENT' : isNative ? 'INT GENERATED BY DEFAULT AS IDENTITY' : 'SERIAL'} PRIMARY KEY`,

    /** A statement for a procedure or a trigger. */
    raise: (message: string) =>
      isMySql ? `SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = '${message}'` : `RAISE EXCEPTION '${message}'`,

    async procedure(parameters: string, body: string): Promise<string> {
      const name = `p_${randomBytes(4).toString('hex')}`;
      const block = isMySql ? `BEGIN ${body}; END` : `LANGUAGE plpgsql AS $$BEGIN ${body}; END$$`;
      if (isNative) await db.query(`CREATE PROCEDURE ${name}(${parameters}) ${block}`);
      else await anyDatabase().verbatim(createProcedure(server, name, parameters, body));
      return name;
    },

    /** `when` is such as `AFTER INSERT`. */
    async trigger(table: string, when: string, body: string): Promise<void> {
      const name = `on_${randomBytes(4).toString('hex')}`;
      if (!isNative)
        return void (await anyDatabase().verbatim(
          createTrigger(server, name, table, columnsOf.get(table), when, body),
        ));
      const head = `CREATE TRIGGER ${name} ${when} ON ${table} FOR EACH ROW`;
      await db.query(
        isMySql
          ? `${head} BEGIN ${body}; END`
          : `CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN ${body}; RETURN NEW; END$$;
             ${head} EXECUTE FUNCTION ${name}()`,
      );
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

/** `Code: message`. */
export function failureOf(run: Promise<unknown>): Promise<string> {
  return run.then(
    () => 'succeeded',
    (error) => `${error.type}: ${error.message}`,
  );
}
