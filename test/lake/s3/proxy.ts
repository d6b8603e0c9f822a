import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { TestContext } from 'vitest';
import { S3Store } from '../../../stores/s3/s3-store';
import { Bucket } from '../../support/s3';
import { S3_ENDPOINT } from '../../support/services';

export interface Call {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

interface Reply {
  status: number;
  headers?: IncomingHttpHeaders;
  body?: Buffer | string;
}

type Fault = (call: Call, forward: (call: Call) => Promise<Reply>) => Promise<Reply | 'hang up'>;

async function forward({ method, url, headers, body }: Call): Promise<Reply> {
  const [response] = await once(request(S3_ENDPOINT, { method, path: url, headers }).end(body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
}

/** A store that reaches the real server through `fault`. */
export async function faultyStore(test: TestContext, fault: Fault = (call) => forward(call), properties = {}) {
  const calls: Call[] = [];
  const server = createServer(async (incoming, outgoing) => {
    try {
      const { method = '', url = '', headers } = incoming;
      const call = { method, url, headers, body: await buffer(incoming) };
      calls.push(call);
      const reply = await fault(call, forward);
      if (reply === 'hang up') outgoing.destroy();
      else outgoing.writeHead(reply.status, reply.headers).end(reply.body);
    } catch {
      outgoing.destroy();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  test.onTestFinished(() => void server.close().closeAllConnections());
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const hadoop = { 'fs.s3a.endpoint': endpoint, 'fs.s3a.path.style.access': 'true', ...properties };
  return { store: new S3Store(Bucket, hadoop), calls };
}

/** Does each `chosen` request, and loses its first answer. */
export function losingAnswers(chosen: (call: Call) => boolean): Fault {
  const lost = new Set<string>();
  return async (call, send) => {
    const reply = await send(call);
    const id = `${call.method} ${call.url}`;
    if (!chosen(call) || lost.has(id)) return reply;
    lost.add(id);
    return 'hang up';
  };
}

export const isCompletion = ({ method, url }: Call) => method === 'POST' && url.includes('uploadId=');
