import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { afterAll, beforeAll } from 'vitest';
import { withHive } from '../../../lake/hive/client/session';
import { parseHiveUrl } from '../../../lake/hive/client/url';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { Bucket, freshS3Dir, keysBelow, removeS3, uploadsBelow } from '../../support/s3';
import { HDFS_URL, HIVE_URL } from '../../support/services';
import { startWorker, type TestWorker } from '../../support/worker';
import { comparable, ITEM } from './scene';

/** A Hive database on S3, a MySQL one of the same name, and a worker whose connections to Hive can be cut. */
export function useS3Scene() {
  const login = parseHiveUrl(HIVE_URL, 'url');
  const root = freshS3Dir();
  let worker: TestWorker;
  /** Each cuts the first connection whose requests match it. */
  const cuts = new Set<RegExp>();
  const relay = createServer((near) => {
    const far = connect(login.port, '127.0.0.1').on('error', () => near.destroy());
    let sent = '';
    far.pipe(near);
    near.on('error', () => undefined).on('close', () => far.destroy());
    near.on('data', (bytes) => {
      sent += bytes.toString('latin1');
      if ([...cuts].some((cut) => cut.test(sent) && cuts.delete(cut))) near.destroy();
      else far.write(bytes);
    });
  });
  const run = (...statements: string[]) =>
    withHive(login, new AbortController().signal, async (session) => {
      let rows: (string | null)[][] = [];
      for (const statement of statements) rows = await session.run(statement);
      return rows;
    });

  const scene = {
    db: undefined as unknown as TestDatabase,
    root,
    url: `s3a://${Bucket}${root}`,
    cuts,
    hive: (...statements: string[]) => run(`USE ${scene.db.name}`, ...statements),
    fromHive: async (sql: string) => comparable(await scene.hive(sql)),
    fromMysql: async (sql: string) => comparable((await scene.db.query(sql)).map(Object.values)),
    load: (query: string, hive: object, { incremental, format, ...destination }: Record<string, unknown> = {}) =>
      worker.run('ImportWorkflow', {
        source: { database: 'shop', query: `${query} AND $CONDITIONS` },
        destination: { hive, ...destination },
        parallelism: 1,
        incremental,
        format,
      }),
    export: (hive: object, table: string) =>
      worker.run('ExportWorkflow', { source: { hive }, destination: { database: 'shop', table } }),
    /** Work files and unfinished uploads whose path holds `name`. */
    async leftovers(name: string) {
      const keys = (await keysBelow(root)).filter((key) => /run-\d.*[^/]$/.test(key));
      return [...keys, ...(await uploadsBelow(root)).map(({ Key }) => String(Key))].filter((key) => key.includes(name));
    },
  };

  beforeAll(async () => {
    scene.db = await createTestDatabase();
    await scene.db.query(ITEM);
    await run(`CREATE DATABASE ${scene.db.name} LOCATION '${scene.url}/db' MANAGEDLOCATION '${scene.url}/managed'`);
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    const { port } = relay.address() as AddressInfo;
    worker = await startWorker({
      databases: { shop: { url: scene.db.url, username: 'root' } },
      stores: [`${HDFS_URL}/`, `s3://${Bucket}`],
      hive: { url: HIVE_URL.replace(/\d+\/default/, `${port}/${scene.db.name}`) },
    });
  });
  afterAll(async () => {
    await worker?.stop();
    relay.close();
    await Promise.all([scene.db.drop(), run(`DROP DATABASE ${scene.db.name} CASCADE`)]);
    await removeS3(root);
  });
  return scene;
}
