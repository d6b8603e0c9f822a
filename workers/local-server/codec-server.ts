/** Lets Temporal's CLI and Web UI encrypt and decrypt with the local server's key, by the HTTP protocol of Temporal's codec servers. */
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { Payload } from '@temporalio/common';
import { payloadFromJson, payloadToJson } from '../remote-codec';
import type { EncryptingCodec } from './encrypting-codec';
import { HOST } from './server';

/** Returns the endpoint. Its path is a secret, since the Web UI can send no password to a server without TLS. */
export async function startCodecServer(codec: EncryptingCodec, uiUrl: string): Promise<string> {
  const secret = Buffer.from(randomBytes(24).toString('hex'));

  async function answer(request: IncomingMessage): Promise<[status: number, body?: object]> {
    const [, path = '', action] = /^\/([0-9a-f]{48})\/(encode|decode)(?:\?|$)/.exec(request.url ?? '') ?? [];
    if (!action || !timingSafeEqual(Buffer.from(path), secret)) return [404];
    if (request.method === 'OPTIONS') return [204];
    const { payloads = [] } = (await json(request)) as { payloads?: object[] };
    const given: Payload[] = payloads.map(payloadFromJson);
    const made = action === 'encode' ? await codec.encode(given) : given.map((each) => codec.open(each) ?? each);
    return [200, { payloads: made.map(payloadToJson) }];
  }

  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request).catch(() => [400] as const);
    response.writeHead(status, {
      'Content-Type': 'application/json',
      'Access-Control-Allow-Origin': uiUrl,
      'Access-Control-Allow-Headers': 'Content-Type, X-Namespace',
    });
    response.end(JSON.stringify(body));
  });
  await once(server.listen(0, HOST), 'listening');
  return `http://${HOST}:${(server.address() as AddressInfo).port}/${secret}`;
}
