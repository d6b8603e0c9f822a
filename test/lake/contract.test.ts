// What every destination promises. It calls an import's steps as a workflow would, so that it can stop between any two.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { splitOf } from '../../job/import-steps';
import { copySplit, writeSplitFile } from '../../transfer/import/copy-split';
import { checkImport, findBoundaries, previewImport, probe } from '../../transfer/import/plan';
import { abortImport, claimDirectory, publishImport } from '../../transfer/import/publish';
import { WITHOUT_WORKFLOW, withStepContext } from '../../transfer/step-context';
import { ConfiguredAccess } from '../../workers/config/access';
import { useDatabase } from '../support/databases';
import * as iceberg from '../support/iceberg';
import { HBASE_URL, HDFS_URL, HIVE_URL } from '../support/services';
import { readTable, Tables } from './hbase/support';
import { hive } from './hive/scene';

interface Subject {
  kind: string;
  /** A job's `destination`. */
  at(name: string): object;
  /** Each row as `id,note`, by none of Decant's readers. */
  read(name: string): Promise<string[]>;
  /** HBase has no transaction: there each row replaces the one with its key, as soon as it is written. */
  isAtomic: boolean;
}

const db = useDatabase('postgres');
const dir = mkdtempSync(`${tmpdir()}/decant-test-`);
const hbaseTables = new Tables();
const signal = new AbortController().signal;
let access: ConfiguredAccess;

const SUBJECTS: Subject[] = [
  {
    kind: 'a directory',
    at: (name) => ({ dir: `file://${dir}/${name}` }),
    async read(name) {
      const files = readdirSync(dir).includes(name) ? readdirSync(`${dir}/${name}`) : [];
      const parts = files.filter((file) => !/^[._]/.test(file));
      return parts.flatMap((file) => readFileSync(`${dir}/${name}/${file}`, 'utf8').split('\n').slice(0, -1));
    },
    isAtomic: true,
  },
  {
    kind: 'a Hive table',
    at: (table) => ({ hive: { database: db.name, table } }),
    async read(name) {
      const exists = (await hive(`SHOW TABLES IN ${db.name}`)).flat().includes(name);
      return exists ? (await hive(`SELECT id, note FROM ${db.name}.${name}`)).map(String) : [];
    },
    isAtomic: true,
  },
  {
    kind: 'an HBase table',
    at: (name) => ({ hbase: { table: hbaseTables.name(name), family: 'd', create: true } }),
    async read(name) {
      const exists = (await hbaseTables.existing()).includes(hbaseTables.name(name));
      const rows = exists ? await readTable(hbaseTables.name(name)) : {};
      return Object.entries(rows).map(([id, cells]) => `${id},${cells['d:note']}`);
    },
    isAtomic: false,
  },
  {
    kind: 'an Iceberg table',
    at: (name) => ({ iceberg: { table: `${db.name}.${name}` }, dir: `file://${dir}/${name}` }),
    async read(name) {
      const table = `${db.name}.${name}`;
      const exists = await iceberg.python('catalog.table_exists(table)', { table });
      return exists ? (await iceberg.readTable(table)).map(({ id, note }) => `${id},${note}`) : [];
    },
    isAtomic: true,
  },
];

beforeAll(async () => {
  access = new ConfiguredAccess({
    databases: { db: { url: db.url, username: db.username } },
    stores: [`${HDFS_URL}/`, `file://${dir}`],
    hive: { url: HIVE_URL },
    hbase: { url: HBASE_URL },
    iceberg: { url: iceberg.ICEBERG_URL },
  });
  await hive(`CREATE DATABASE ${db.name}`);
});
afterAll(async () => {
  rmSync(dir, { recursive: true });
  await Promise.all([hbaseTables.drop(), hive(`DROP DATABASE ${db.name} CASCADE`)]);
});

/** Takes the destination over from any other run, unless `isOwnerAlive`. */
async function claim(input: object, isOwnerAlive = false) {
  const job = await checkImport(access, input);
  const owner = { namespace: 'default', workflowId: `run-${randomUUID()}`, runId: randomUUID() };
  const waiting = new AbortController();
  const context = {
    ...WITHOUT_WORKFLOW,
    ownerJudge: () => async () => isOwnerAlive,
    notify: async () => waiting.abort(),
  };
  const claimed = await withStepContext(context, () => claimDirectory(access, { job, owner }, waiting.signal)).catch(
    (error) => Promise.reject(waiting.signal.aborted ? new Error('It waits.') : error),
  );
  return { job, owner, claim: claimed };
}

/** Claims the destination and copies every split twice, as when an attempt times out and goes on. */
async function stage(input: object) {
  const run = await claim(input);
  const found = await probe(access, run.job, signal, run.claim);
  const { planId, conditions } = (await findBoundaries(access, run, found, signal)).firstPage;
  const copy = (number: number) =>
    copySplit(access, writeSplitFile, run, { ...splitOf(found), number, condition: conditions[number] }, signal);
  const files = [];
  for (const number of conditions.keys()) files.push((await Promise.all([copy(number), copy(number)]))[1]);
  const publication = { ...found, lastPage: { planId, number: 0, files }, cursor: found.increment?.cursor };
  return {
    rows: files.reduce((sum, { rows }) => sum + rows, 0),
    commit: () => publishImport(access, run, publication, signal),
    abort: () => abortImport(access, run, run.claim, signal),
  };
}

describe.each(SUBJECTS)('$kind', ({ at, read, isAtomic }) => {
  /** A source table with the rows `1,a` and `3,c`, and a destination that does not exist yet. */
  async function setUp() {
    const name = `t${randomUUID().slice(0, 8)}`;
    await db.query(
      `CREATE TABLE ${name} (id int PRIMARY KEY, note text); INSERT INTO ${name} VALUES (1, 'a'), (3, 'c')`,
    );
    return {
      job: (ifExists = 'append', rest = {}) => ({
        source: { database: 'db', table: name },
        destination: { ...at(name), ifExists },
        parallelism: 2,
        ...rest,
      }),
      change: (sql: string) => db.query(sql.replaceAll('$t', name)),
      rows: async () => (await read(name)).sort(),
    };
  }

  test('gets each row once, at the commit, however often a step is repeated', async () => {
    const { job, rows } = await setUp();
    expect((await previewImport(access, job(), signal)).columns).toHaveLength(2);
    expect(await rows()).toEqual([]);

    const run = await stage(job());
    if (isAtomic) expect(await rows()).toEqual([]);
    await expect(claim(job(), true)).rejects.toThrow('It waits.');
    const published = await run.commit();
    expect(await run.commit()).toEqual(published);
    // A cancel that comes too late reports the commit.
    expect(await run.abort()).toEqual(published);
    expect(await rows()).toEqual(['1,a', '3,c']);
  });

  test('is left alone by a run that aborts or is taken over, and follows the source in a rerun', async () => {
    const { job, change, rows } = await setUp();
    const rerun = job(isAtomic ? 'replace' : 'append');
    await (await stage(job())).commit();
    await change("UPDATE $t SET note = 'new' WHERE id = 1");

    const aborted = await stage(rerun);
    expect(await aborted.abort()).toBeNull();
    await expect(aborted.commit()).rejects.toMatchObject({ code: 'Superseded' });
    const stale = await stage(rerun);
    await change("UPDATE $t SET note = 'newer' WHERE id = 1");
    const successor = await stage(rerun);
    await expect(stale.commit()).rejects.toMatchObject({ code: 'Superseded' });
    expect(await stale.abort()).toBeNull();
    if (isAtomic) expect(await rows()).toEqual(['1,a', '3,c']);

    await successor.commit();
    expect(await rows()).toEqual(['1,newer', '3,c']);
  });

  test('moves a cursor only with its rows', async () => {
    const { job, change, rows } = await setUp();
    const next = () => stage(job('append', { incremental: { mode: 'append', column: 'id', name: 'nightly' } }));
    await (await next()).commit();
    await change("INSERT INTO $t VALUES (4, 'd')");
    await (await next()).abort();

    await change("INSERT INTO $t VALUES (2, 'late')");
    const run = await next();
    expect(run.rows).toBe(2);
    await run.commit();
    const idle = await next();
    expect(idle.rows).toBe(0);
    await idle.commit();
    expect(await rows()).toEqual(['1,a', '2,late', '3,c', '4,d']);
  });
});
