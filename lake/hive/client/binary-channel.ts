// Hive's binary transport: Thrift's messages on one socket, bare (NOSASL) or in frames after a SASL login.
import { DecantError, messageOf } from '../../../job/errors';
import type { GssContext } from '../../../stores/hadoop/gss-library';
import { startKerberos } from '../../../stores/hadoop/kerberos';
import type { Channel, Listener } from './connection';
import { hostAndPort, kerberosService, loginRefusal } from './servers';
import { frame, Wire } from './socket';
import { type HiveLogin, PROTECTIONS } from './url';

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
