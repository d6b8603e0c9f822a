// Logs in to one host, with the best TLS that it offers.

import { constants, createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { type AuthPlugin, type Connection, createConnection, type SslOptions } from 'mysql2';
import { DecantError, messageOf } from '../../job/errors';
import { renewSecret } from '../../stores/secret-files';
import { addressOf } from '../shared/jdbc-url';
import { ServerError, translateError } from './errors';
import type { MySqlLogin } from './jdbc-url';
import { askForBulk, openSocket, socketOf } from './wire/driver-internals';

type Encryption = 'current' | 'old' | 'none';

const CONNECT_TIMEOUT_MS = 10_000;
/** Not for ever, since an address may later lead to a server that offers better TLS. */
const OFFER_KEPT_MS = 60_000;
const NO_TLS = 'HANDSHAKE_NO_SSL_SUPPORT';
const TLS_FAILED = 'HANDSHAKE_SSL_ERROR';
const ONLY_OLD_TLS = /unsupported protocol|wrong version number|legacy renegotiation|dh key too small/i;
/** All that the community builds of MySQL before 5.7.28 can do. */
const OLD_TLS: SslOptions = {
  minVersion: 'TLSv1',
  ciphers: 'DEFAULT@SECLEVEL=0',
  secureOptions: constants.SSL_OP_LEGACY_SERVER_CONNECT,
};

/** By address, the best that a server was found to offer. Asking again would add an aborted connection to its log each time. */
const offered = new Map<string, Encryption>();

const NEEDS_TLS =
  'the server wants the password itself, as for LDAP, PAM or IAM, and the link has no TLS. Turn TLS on, or, on a ' +
  'network that you trust, add allowCleartextPasswords=true to the URL';

export class LoginTimeout extends DecantError {
  constructor(address: string) {
    const advice = 'Check the address. If logins there are slow, raise connectTimeout in the URL.';
    super('Unavailable', `The connection to MySQL at ${address} failed: the login timed out. ${advice}`);
  }
}

/** Logs in at the first host alone. `hosts.ts` chooses among several. */
export async function connect(login: MySqlLogin, signal?: AbortSignal): Promise<Connection> {
  await renewSecret(login);
  const address = addressOf(login);
  const known = login.tls.mode === 'disabled' ? 'none' : offered.get(address);
  const encryption = known && accepts(login, known) ? known : 'current';
  try {
    return await handshake(login, await tlsOptions(login, encryption), signal);
  } catch (error) {
    const lesser = offerShownBy(error);
    if (!lesser || lesser === encryption || !accepts(login, lesser)) throw explain(error, address);
    offered.set(address, lesser);
    setTimeout(() => offered.delete(address), OFFER_KEPT_MS).unref();
    return connect(login, signal);
  }
}

/** Where no certificate is checked, whoever could force old TLS could as well pose as the server. */
function accepts({ tls: { mode, allowsOld } }: MySqlLogin, encryption: Encryption): boolean {
  if (encryption === 'none') return mode === 'disabled' || mode === 'preferred';
  return allowsOld ?? !mode.startsWith('verify');
}

function offerShownBy(error: unknown): Encryption | undefined {
  const { code } = error as { code?: string };
  if (code === NO_TLS) return 'none';
  return code === TLS_FAILED && ONLY_OLD_TLS.test(messageOf(error)) ? 'old' : undefined;
}

async function tlsOptions({ tls }: MySqlLogin, encryption: Encryption): Promise<SslOptions | undefined> {
  if (encryption === 'none') return undefined;
  const [ca, cert, key] = await Promise.all([tls.caFile, tls.certFile, tls.keyFile].map(readPem));
  const verifyIdentity = tls.mode === 'verify-identity';
  const rejectUnauthorized = verifyIdentity || tls.mode === 'verify-ca';
  return { ca, cert, key, verifyIdentity, rejectUnauthorized, ...(encryption === 'old' && OLD_TLS) };
}

async function readPem(path: string | undefined): Promise<Buffer | undefined> {
  if (path === undefined) return undefined;
  return readFile(path).catch((error: unknown) => {
    throw new DecantError('NotFound', `A TLS file in \`source.database\` cannot be read: ${messageOf(error)}.`);
  });
}

function handshake(login: MySqlLogin, ssl: SslOptions | undefined, signal?: AbortSignal): Promise<Connection> {
  signal?.throwIfAborted();
  const connection = createConnection({
    stream: openSocket(login.host, login.port),
    host: login.host,
    port: login.port,
    user: login.username,
    password: login.password,
    database: login.database,
    ssl,
    authPlugins: authPlugins(login.password ?? '', Boolean(ssl || login.allowsCleartext)),
    connectTimeout: login.connectTimeoutMs || CONNECT_TIMEOUT_MS,
    connectAttributes: { program_name: 'decant' },
    // The driver turns this on, and it would make names such as `count` reserved words in users' SQL.
    flags: ['-IGNORE_SPACE'],
    typeCast: false,
  });
  askForBulk(connection);
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => {
      signal?.removeEventListener('abort', abort);
      socketOf(connection).destroy();
      reject(error);
    };
    const abort = (): void => fail(signal?.reason);
    signal?.addEventListener('abort', abort);
    connection.on('error', reject);
    connection.connect((error) => {
      if (error) return fail(error);
      signal?.removeEventListener('abort', abort);
      resolve(connection);
    });
  });
}

function explain(error: unknown, address: string): DecantError {
  const { code } = error as { code?: string };
  const message = messageOf(error).trim();
  const refuse = (problem: string): DecantError => new DecantError('Refused', problem);
  if (code === 'ETIMEDOUT') return new LoginTimeout(address);
  if (code === NO_TLS) return refuse(`The URL asks for TLS, which MySQL at ${address} does not offer.`);
  if (offerShownBy(error)) {
    const advice = 'Accept it with enabledTLSProtocols=TLSv1.1,TLSv1.2 in the URL, or do without TLS by useSSL=false.';
    return refuse(`MySQL at ${address} offers only TLS that is out of date. ${advice}`);
  }
  if (code === TLS_FAILED && /certificate|altnames|protocol|version/i.test(message)) {
    return refuse(`TLS with MySQL at ${address} failed: ${message}. Check the URL's sslMode and its CA file.`);
  }
  if (code === 'AUTH_SWITCH_PLUGIN_ERROR') {
    const plugin = /unknown plugin (\w+)/.exec(message)?.[1];
    const problem = plugin ? `it uses ${plugin}, which Decant lacks. Use an account that has a password` : message;
    return refuse(`The account cannot log in to MySQL at ${address}: ${problem}.`);
  }
  const translated = translateError(error, address);
  if (!(translated instanceof ServerError) || translated.retryable) return translated;
  const advice = translated.errno === 1049 ? "the database's name" : 'the user name, the password and the grants';
  const kind = translated.code === 'BadSql' ? 'Refused' : translated.code;
  return new DecantError(kind, `MySQL at ${address} refused the login: ${translated.reason}. Check ${advice}.`);
}

/** The ways to log in that the driver lacks, or in which it would send the password over a link without TLS. */
function authPlugins(password: string, mayReveal: boolean): Record<string, AuthPlugin> {
  const reveal: AuthPlugin = () => async () => {
    if (!mayReveal) throw new Error(NEEDS_TLS);
    return Buffer.from(`${password}\0`);
  };
  return {
    mysql_clear_password: reveal,
    // MariaDB's PAM, whose first question is for the password.
    dialog: reveal,
    client_ed25519: () => (challenge) => signEd25519(password, challenge),
  };
}

/** RFC 8032, with the password in place of the secret key. Libraries sign only with a key of 32 bytes. */
async function signEd25519(password: string, message: Buffer): Promise<Buffer> {
  const { BASE, Fn } = (await import('@noble/curves/ed25519')).ed25519.Point;
  const hash = (...parts: Uint8Array[]): Buffer => createHash('sha512').update(Buffer.concat(parts)).digest();
  const toNumber = (bytes: Buffer): bigint => BigInt(`0x${Buffer.from(bytes).reverse().toString('hex')}`);

  const expanded = hash(Buffer.from(password));
  const secret = Fn.create((toNumber(expanded.subarray(0, 32)) & (2n ** 254n - 8n)) | (2n ** 254n));
  const nonce = Fn.create(toNumber(hash(expanded.subarray(32), message)));
  const commitment = BASE.multiply(nonce).toBytes();
  const factor = toNumber(hash(commitment, BASE.multiply(secret).toBytes(), message));
  const proof = Fn.create(nonce + factor * secret);
  return Buffer.concat([commitment, Buffer.from(proof.toString(16).padStart(64, '0'), 'hex').reverse()]);
}
