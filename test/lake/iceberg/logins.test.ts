// Whole runs through a catalog that asks for a login: of every table, of a saved job, and on a configured worker.

import { writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Catalog, ICEBERG } from '../../../lake/registry';
import { ConfiguredAccess } from '../../../workers/config/access';
import { decant, tempDir } from '../../support/decant';
import { historyOf } from '../../support/history';
import { newNamespace, readTable, startCatalogProxy } from '../../support/iceberg';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { startWorker } from '../../support/worker';

const SECRETS = /secret-of-the-client|token-of-the-client/;
const CREDENTIAL = 'etl:secret-of-the-client';
const TOKEN = 'token-of-the-client';
const ITEMS = [
  { id: '1', name: 'a,b' },
  { id: '2', name: null },
];

let db: TestDatabase;
let catalog: Awaited<ReturnType<typeof startCatalogProxy>>;

beforeAll(async () => {
  db = await createTestDatabase();
  await db.query(`
    CREATE TABLE item (id INT PRIMARY KEY, name TEXT); INSERT INTO item VALUES (1, 'a,b'), (2, NULL);
    CREATE TABLE event AS SELECT * FROM item; CREATE VIEW \`v1.2\` AS SELECT 1 AS id`);
  catalog = await startCatalogProxy(({ path, headers, body }) => {
    if (path === '/v1/oauth/tokens' && SECRETS.test(body)) return { status: 200, body: { access_token: TOKEN } };
    return headers.authorization === `Bearer ${TOKEN}`
      ? undefined
      : { status: 401, body: { error: { message: 'Who?' } } };
  });
});
afterAll(() => Promise.all([db.drop(), catalog.close()]));

async function run(line: string, env: NodeJS.ProcessEnv = {}) {
  const args = line.replace('SOURCE', `--connect ${db.url} --username root`).split(' ');
  const finished = await decant(args, env);
  expect(finished.stdout + finished.stderr).not.toMatch(SECRETS);
  return finished;
}

test('import-all-tables fills a namespace, and leaves no secret in a history', async () => {
  const [namespace, dir] = [newNamespace(), tempDir()];
  const line = `import-all-tables SOURCE --iceberg-namespace ${namespace} --warehouse-dir ${dir} --json`;
  const env = { DECANT_ICEBERG_URL: catalog.url, DECANT_ICEBERG_CREDENTIAL: CREDENTIAL };
  const { code, stdout, stderr } = await run(line, env);

  expect(stderr).toContain("v1.2: This table's name has a dot");
  expect(stderr).toContain('1 of 3 tables failed');
  expect(code).toBe(1);
  expect(await readTable(`${namespace}.item`)).toEqual(ITEMS);
  expect(await readTable(`${namespace}.event`)).toEqual(ITEMS);
  const history = await historyOf(JSON.parse(stdout).workflowId);
  expect(history).toContain(namespace);
  expect(history).not.toMatch(SECRETS);
});

test('import-all-tables fills a namespace from one snapshot', async () => {
  const namespace = newNamespace();
  const line = `import-all-tables SOURCE --iceberg-namespace ${namespace} --warehouse-dir ${tempDir()} --consistent`;
  const env = { DECANT_ICEBERG_URL: catalog.url, DECANT_ICEBERG_CREDENTIAL: CREDENTIAL };
  const { code, stdout, stderr } = await run(`${line} --exclude-tables v1.2 --validate --json`, env);

  expect(code, stderr).toBe(0);
  expect(await readTable(`${namespace}.item`)).toEqual(ITEMS);
  expect(await readTable(`${namespace}.event`)).toEqual(ITEMS);
  expect(await historyOf(JSON.parse(stdout).workflowId)).not.toMatch(SECRETS);
});

test('a saved job remembers its catalog and its cursor, and not its token', async () => {
  const [name, dir] = [newNamespace(), tempDir()];
  writeFileSync(`${dir}/token`, `${TOKEN}\n`);
  const flags = `--iceberg-table ${name}.event --iceberg-url ${catalog.url} --iceberg-journal-dir ${dir}/journals`;
  const saved = await run(
    `job --create ${name} -- import SOURCE --table event ${flags} --incremental append --check-column id`,
    {
      DECANT_ICEBERG_TOKEN: TOKEN,
    },
  );
  expect(saved.code, saved.stderr).toBe(0);
  onTestFinished(async () => void (await run(`job --delete ${name}`)));

  const refused = await run(`job --exec ${name}`);
  expect(refused.stderr).toMatch(/answered 401 \(Who\?\).*DECANT_ICEBERG_TOKEN/);
  const env = { DECANT_ICEBERG_TOKEN_FILE: `${dir}/token` };
  const first = await run(`job --exec ${name} -- --json`, env);
  expect(first.stderr).toContain(`to the Iceberg table ${name}.event`);
  expect(await historyOf(JSON.parse(first.stdout).workflowId)).not.toMatch(SECRETS);

  await db.query("INSERT INTO event VALUES (3, 'c')");
  onTestFinished(async () => void (await db.query('DELETE FROM event WHERE id = 3')));
  expect((await run(`job --exec ${name}`, env)).stderr).toContain('Retrieved 1 records.');
  expect(await readTable(`${name}.event`)).toEqual([...ITEMS, { id: '3', name: 'c' }]);
  const shown = await run(`job --show ${name}`, env);
  expect(shown.stdout).toContain('incremental.last.value = 3');
  expect(shown.stderr).not.toContain('cannot be read');
});

test('a dry run describes the table and changes nothing, and a catalog that is down stops a run at once', async () => {
  const line = `import SOURCE --table item --iceberg-table ${newNamespace()}.item`;
  const before = catalog.requests.length;
  const { stdout } = await run(`${line} --iceberg-url ${catalog.url} --dry-run`, { DECANT_ICEBERG_TOKEN: TOKEN });
  expect(stdout).toMatch(/Iceberg table: \w+\.item, to be created\n {2}id {2}int\n {2}name {2}string\n/);
  const changes = ({ method, body }) => method !== 'GET' && !body.includes('"stage-create":true');
  expect(catalog.requests.slice(before).filter(changes)).toEqual([]);

  const down = await startCatalogProxy(() => 'drop');
  onTestFinished(down.close);
  expect((await run(`${line} --iceberg-url ${down.url}`)).stderr).toContain(`${down.url} cannot be reached`);
  // A step would have gone on trying.
  expect(down.requests).toHaveLength(3);
});

test('a configured worker logs in by itself, and keeps to its stores whatever the catalog says', async () => {
  const [namespace, dir] = [newNamespace(), tempDir()];
  const worker = await startWorker({
    databases: { shop: { url: db.url, username: 'root' } },
    iceberg: { url: catalog.url, credential: CREDENTIAL, journalDir: `${dir}/journals` },
    stores: [dir],
  });
  onTestFinished(worker.stop);
  const load = (destination: object) =>
    worker.run('ImportWorkflow', {
      source: { database: 'shop', table: 'item' },
      destination: { iceberg: { table: `${namespace}.item` }, ...destination },
    });

  await expect(load({})).rejects.toThrow("outside this worker's stores");
  const { workflowId } = await load({ dir: `${dir}/item` });
  expect(await readTable(`${namespace}.item`)).toEqual(ITEMS);
  expect(await historyOf(workflowId as string)).not.toMatch(SECRETS);
});

test.each([
  ['tokenFile', TOKEN],
  ['credentialFile', CREDENTIAL],
])('a %s that has changed is read again', async (key, secret) => {
  const file = `${tempDir()}/secret`;
  writeFileSync(file, 'expired');
  const login = new ConfiguredAccess({ iceberg: { url: catalog.url, [key]: file } }, {}).login(ICEBERG);
  const check = () => new Catalog(login, new AbortController().signal).check();
  await expect(check()).rejects.toMatchObject({ code: 'AccessDenied' });
  writeFileSync(file, `${secret}\n`);
  await check();
});
