import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { Cleanup } from '../../support/decant';

export const SECRET = 'T0-secret-path';

type Call = Record<string, string>;

/** Keeps each call, and answers it with `statusOf`. */
export async function startWebhook(test: Cleanup, statusOf: (call: Call, calls: Call[]) => number = () => 200) {
  const calls: Call[] = [];
  const server = createServer(async (request, response) => {
    const call = { ...((await json(request)) as Call), path: request.url, login: request.headers.authorization };
    calls.push(call);
    response.writeHead(statusOf(call, calls)).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  test.onTestFinished(() => void server.close());
  return { calls, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${SECRET}` };
}
