import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { decant, tempDir } from '../../support/decant';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { startWorker, type TestWorker } from '../../support/worker';
import { linesIn } from '../jobs/support';

const base64 = (text: string) => Buffer.from(text).toString('base64');
const reversed = (data) => Buffer.from(data ?? []).reverse();

/** A host's own codec. As is usual, it leaves alone what it did not encode. */
const codec = {
  encode: async (payloads) =>
    payloads.map(({ metadata, data }) => ({
      metadata: { encoding: Buffer.from('binary/reversed'), inner: metadata.encoding },
      data: reversed(data),
    })),
  decode: async (payloads) =>
    payloads.map((each) =>
      each.metadata.inner ? { metadata: { encoding: each.metadata.inner }, data: reversed(each.data) } : each,
    ),
};

/** The same codec by Temporal's HTTP protocol. Its first answer is an error. */
let calls = 0;
const server = createServer(async (request, response) => {
  const { authorization, 'x-namespace': namespace } = request.headers;
  if (authorization !== 'Bearer hunter2' || namespace !== 'default') return response.writeHead(401).end();
  if (calls++ === 0) return response.writeHead(503).end();
  const convert = {
    '/default/encode': ({ encoding }) => ({ encoding: base64('binary/reversed'), inner: encoding }),
    '/default/decode': ({ inner }) => ({ encoding: inner }),
  }[request.url];
  const payloads = (await json(request)).payloads.map(({ metadata, data }) => ({
    metadata: convert(metadata),
    data: reversed(Buffer.from(data, 'base64')).toString('base64'),
  }));
  response.end(JSON.stringify({ payloads }));
});

let db: TestDatabase;
let worker: TestWorker;
let settings: Record<string, string>;

beforeAll(async () => {
  db = await createTestDatabase();
  await db.query('CREATE TABLE item (id INT PRIMARY KEY); INSERT INTO item VALUES (1), (2)');
  const config = { databases: { shop: { url: db.url, username: 'root' } }, stores: ['file:///'] };
  worker = await startWorker(config, { dataConverter: { payloadCodecs: [codec] } });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${server.address().port}/{namespace}/`;
  settings = { TEMPORAL_CODEC_ENDPOINT: endpoint, TEMPORAL_CODEC_AUTH: 'Bearer hunter2' };
});
afterAll(async () => {
  server.close();
  await worker?.stop();
  await db?.drop();
});

async function importItem(env: Record<string, string>, ...flags: string[]) {
  const dir = join(tempDir(), 'out');
  const line = [
    'import',
    '--connect',
    db.url,
    '--username',
    'root',
    '--table',
    'item',
    '--target-dir',
    `file://${dir}`,
  ];
  return { dir, ...(await decant([...line, '--json', ...flags], env)) };
}

test.each(["a host's worker", 'its own worker'])('a command uses the configured codec, with %s', async (whose) => {
  const { dir, code, stdout, stderr } = await importItem(
    settings,
    ...(whose === 'its own worker' ? [] : ['--task-queue', worker.taskQueue]),
  );
  expect(code, stderr).toBe(0);
  expect(linesIn(dir)).toEqual(['1', '2']);
  const { workflowId, rows } = JSON.parse(stdout);
  expect(rows).toBe(2);
  const history = JSON.stringify(await worker.client.workflow.getHandle(workflowId).fetchHistory());
  expect(new Set(history.match(/(?<="encoding":")[^"]+/g))).toEqual(new Set([base64('binary/reversed')]));
});

test('a codec that refuses stops the command, which does not show the secret', async () => {
  const { code, stderr } = await importItem({ ...settings, TEMPORAL_CODEC_AUTH: 'Bearer hunter3' });
  expect(code).toBe(1);
  expect(stderr).toMatch(/did not encode \(HTTP 401\).*TEMPORAL_CODEC_AUTH/);
  expect(stderr).not.toContain('hunter3');
});

test('with no codec, beside a worker that has one, the command says that the run may have published', async () => {
  const { stderr } = await importItem({}, '--task-queue', worker.taskQueue);
  expect(stderr).toMatch(/binary\/reversed.*TEMPORAL_CODEC_ENDPOINT.*may have published/);
});
