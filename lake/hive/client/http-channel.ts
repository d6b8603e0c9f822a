// Hive's HTTP transport, as HiveServer2 and Knox serve it: a POST for each of Thrift's messages.
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { DecantError } from '../../../job/errors';
import { startKerberos } from '../../../stores/hadoop/kerberos';
import type { Channel, Listener } from './connection';
import { hostAndPort, kerberosService, loginRefusal } from './servers';
import { tlsOptions } from './socket';
import type { HiveLogin } from './url';

const LINGER_MS = 5000;
const THRIFT = 'application/x-thrift';

/**
 * A session lives on one server. Load balancers keep it there by a cookie or by the connection, so every cookie is
 * returned and the connection is kept. The login goes with each request too, in case Hive's own cookie has expired.
 */
export async function openHttpChannel(server: HiveLogin, listener: Listener, signal: AbortSignal): Promise<Channel> {
  const { host, port, tls, httpPath = 'cliservice' } = server;
  const agent = tls ? new https.Agent({ keepAlive: true, ...tlsOptions(server) }) : new http.Agent({ keepAlive: true });
  // Hive does not notice a lost connection here, so the request that closes the session is given time to arrive.
  signal.addEventListener('abort', () => setTimeout(() => agent.destroy(), LINGER_MS).unref(), { once: true });
  const path = encodeURI(httpPath.replace(/^\/?/, '/'));
  const cookies = new Map(Object.entries(server.cookies));

  async function post(message: Buffer): Promise<Buffer> {
    const headers = {
      'content-type': THRIFT,
      accept: THRIFT,
      'x-xsrf-header': 'true',
      authorization: await authorization(server),
      ...(cookies.size > 0 && { cookie: [...cookies].map((cookie) => cookie.join('=')).join('; ') }),
      ...server.headers,
    };
    const request = (tls ? https : http).request({ host, port, path, method: 'POST', agent, headers });
    const [response] = (await once(request.on('error', listener.fail).end(message), 'response')) as [IncomingMessage];
    for (const cookie of response.headers['set-cookie'] ?? []) {
      const [, name, value = ''] = /^([^=;]+)=([^;]*)/.exec(cookie) ?? [];
      if (name) cookies.set(name, value);
    }
    const reply = await buffer(response);
    // Each of Thrift's messages starts with this byte.
    if (response.statusCode === 200 && reply[0] === 0x80) return reply;
    throw replyError(server, path, response);
  }
  return (message) => void post(message).then(listener.receive).catch(listener.fail);
}

/** A ticket is good for one request, since a server takes no token twice. */
async function authorization(server: HiveLogin): Promise<string> {
  const service = kerberosService(server);
  if (service) return `Negotiate ${(await startKerberos(...service)).token}`;
  return `Basic ${Buffer.from(`${server.username || 'anonymous'}:${server.password ?? 'anonymous'}`).toString('base64')}`;
}

/** The body is left out, since an error page may quote the request. */
function replyError(server: HiveLogin, path: string, { statusCode = 0 }: IncomingMessage): Error {
  if (statusCode === 401 || statusCode === 403) return loginRefusal(server, `(HTTP ${statusCode})`);
  if (statusCode >= 500 || statusCode === 408 || statusCode === 429) return new Error(`it answered HTTP ${statusCode}`);
  const message = `${hostAndPort(server)} does not serve Hive at ${path} (HTTP ${statusCode}). Check httpPath and ssl in Hive's URL.`;
  return new DecantError('Refused', message);
}
