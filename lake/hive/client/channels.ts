// Hive's two transports. The binary one has Thrift's messages on one socket, bare (NOSASL) or in frames after a SASL
// login. The HTTP one, as HiveServer2 and Knox serve it, has a POST for each message.

import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { DecantError, messageOf } from '../../../job/errors';
import { type GssContext, startKerberos } from '../../../stores/hadoop/kerberos';
import { renewSecret } from '../../../stores/secret-files';
import { hostAndPort, kerberosService, loginRefusal } from './servers';
import { frame, tlsOptions, Wire } from './socket';
import { type HiveLogin, PROTECTIONS } from './url';

/** Sends one of Thrift's messages. */
export type Channel = (message: Buffer) => void;

export interface Listener {
  /** Takes the bytes of replies, in any pieces. */
  receive(bytes: Buffer): void;
  fail(error: unknown): void;
}

const LINGER_MS = 5000;
const THRIFT = 'application/x-thrift';

/** A message of the login is one of these, and a frame. */
const START = 1;
const OK = 2;
const BAD = 3;
const ERROR = 4;
const COMPLETE = 5;

/** What is done to each frame after the login. */
interface Protection {
  wrap(message: Buffer): Buffer;
  unwrap(message: Buffer): Buffer;
}

const UNPROTECTED: Protection = { wrap: (message) => message, unwrap: (message) => message };

export async function openBinaryChannel(server: HiveLogin, listener: Listener, signal: AbortSignal): Promise<Channel> {
  const service = kerberosService(server);
  const ticket = service && (await startKerberos(...service));
  const wire = await Wire.open(server, signal);
  const passOn = async (read: () => Promise<Buffer>): Promise<void> => {
    for (;;) listener.receive(await read());
  };
  if (server.noSasl) {
    passOn(() => wire.read()).catch(listener.fail);
    return (message) => void wire.socket.write(message);
  }
  const { wrap, unwrap } = await (ticket ? logInByKerberos(wire, server, ticket) : logInByPassword(wire, server));
  passOn(async () => unwrap(await wire.readFrame())).catch(listener.fail);
  return (message) => void wire.socket.write(frame(wrap(message)));
}

async function logInByPassword(wire: Wire, server: HiveLogin): Promise<Protection> {
  await renewSecret(server);
  const username = server.username || 'anonymous';
  tell(wire, START, Buffer.from('PLAIN'));
  await ask(wire, server, OK, Buffer.from([username, username, server.password ?? 'anonymous'].join('\0')));
  return UNPROTECTED;
}

/** As RFC 4752 says. */
async function logInByKerberos(
  wire: Wire,
  server: HiveLogin,
  { context, token }: { context: GssContext; token: string },
): Promise<Protection> {
  const refuse = (error: unknown): Promise<never> => Promise.reject(loginRefusal(server, messageOf(error)));
  tell(wire, START, Buffer.from('GSSAPI'));
  let challenge = await ask(wire, server, OK, Buffer.from(token, 'base64'));
  while (!context.isComplete) challenge = await ask(wire, server, OK, await context.step(challenge).catch(refuse));

  // The offer has a bit for each protection, and then the size of the server's buffer. Decant takes the strongest.
  const offer = context.unwrap(challenge);
  const level = PROTECTIONS.findLastIndex((_, bit) => offer.readUInt8() & (1 << bit));
  if (level < PROTECTIONS.indexOf(server.protection ?? 'auth')) {
    const message = `Hive at ${hostAndPort(server)} offers only the SASL protection ${PROTECTIONS[level]}, and its URL asks for ${server.protection}. Remove saslQop, or raise hive.server2.thrift.sasl.qop.`;
    throw new DecantError('Refused', message);
  }
  offer.writeUInt8(1 << level);
  await ask(wire, server, COMPLETE, context.wrap(offer, false));
  if (PROTECTIONS[level] === 'auth') return UNPROTECTED;
  return {
    wrap: (message) => context.wrap(message, PROTECTIONS[level] === 'auth-conf'),
    unwrap: (message) => context.unwrap(message),
  };
}

function tell(wire: Wire, status: number, payload: Buffer): void {
  wire.socket.write(Buffer.concat([Buffer.from([status]), frame(payload)]));
}

async function ask(wire: Wire, server: HiveLogin, status: number, payload: Buffer): Promise<Buffer> {
  tell(wire, status, payload);
  const outcome = (await wire.read(1)).readUInt8();
  if (outcome < OK || outcome > COMPLETE) throw new Error('it answers in another protocol');
  const reply = await wire.readFrame();
  if (outcome === BAD || outcome === ERROR) throw loginRefusal(server, reply.toString());
  return reply;
}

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
  await renewSecret(server);
  return `Basic ${Buffer.from(`${server.username || 'anonymous'}:${server.password ?? 'anonymous'}`).toString('base64')}`;
}

/** The body is left out, since an error page may quote the request. */
function replyError(server: HiveLogin, path: string, { statusCode = 0 }: IncomingMessage): Error {
  if (statusCode === 401 || statusCode === 403) return loginRefusal(server, `(HTTP ${statusCode})`);
  if (statusCode >= 500 || statusCode === 408 || statusCode === 429) return new Error(`it answered HTTP ${statusCode}`);
  const message = `${hostAndPort(server)} does not serve Hive at ${path} (HTTP ${statusCode}). Check httpPath and ssl in Hive's URL.`;
  return new DecantError('Refused', message);
}
