// Logging in at one host.

import { createPrivateKey } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import type { Client } from 'pg';
import { DecantError, messageOf } from '../../job/errors';
import { renewSecret } from '../../stores/secret-files';
import { addressOf } from '../shared/jdbc-url';
import { createSocket } from '../shared/watched-session';
import { hasState, PostgresError, translatePostgresError } from './errors';
import type { PostgresLogin } from './jdbc-url';

const CONNECT_TIMEOUT_MS = 10_000;
const NO_TLS = /does not support SSL/;
/** No line of pg_hba.conf matches, as happens when it allows only one of TLS and plain text. */
const NO_RULE = '28000';

export function socketOfClient(client: Client): Socket {
  return client.connection.stream as Socket;
}

/** `name` is what the server lists as the application. */
export async function logIn(login: PostgresLogin, name: string, signal?: AbortSignal): Promise<Client> {
  await renewSecret(login);
  const { mode } = login.ssl;
  const usesTls = mode !== 'disable' && mode !== 'allow';
  try {
    return await handshake(login, name, usesTls, signal).catch((error: unknown) => {
      const isRuledOut = (error as { code?: string }).code === NO_RULE;
      if ((mode !== 'prefer' && mode !== 'allow') || !(isRuledOut || NO_TLS.test(messageOf(error)))) throw error;
      return handshake(login, name, !usesTls, signal).catch((second: unknown) => {
        throw NO_TLS.test(messageOf(second)) ? error : second;
      });
    });
  } catch (error) {
    signal?.throwIfAborted();
    throw explain(error, addressOf(login));
  }
}

async function handshake(login: PostgresLogin, name: string, usesTls: boolean, signal?: AbortSignal): Promise<Client> {
  const { Client } = await import('pg');
  const client = new Client({
    stream: createSocket,
    host: login.host,
    port: login.port,
    user: login.username,
    // A function, so that `pg` looks for no other password in the worker's environment or home.
    password: () => login.password ?? '',
    database: login.database ?? login.username,
    ssl: usesTls && (await tlsOptions(login)),
    enableChannelBinding: true,
    application_name: name,
    connectionTimeoutMillis: login.connectTimeoutMs || CONNECT_TIMEOUT_MS,
    keepAlive: true,
    // `pg` would cut microseconds, and apply the local zone.
    types: { getTypeParser: () => String },
  });
  signal?.throwIfAborted();
  const abort = (): void => void socketOfClient(client).destroy();
  signal?.addEventListener('abort', abort);
  client.on('error', abort);
  try {
    await client.connect();
    return client;
  } catch (error) {
    abort();
    throw error;
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}

async function tlsOptions({ ssl }: PostgresLogin): Promise<ConnectionOptions> {
  const { mode, passphrase } = ssl;
  const verifies = mode.startsWith('verify');
  // The files that the JDBC driver reads when the URL names none.
  const orDefault = (path: string | undefined, name: string): string | undefined =>
    path ?? [join(homedir(), '.postgresql', name)].find(existsSync);
  const keyFile = orDefault(ssl.keyFile, 'postgresql.pk8');
  try {
    const paths = [verifies && orDefault(ssl.caFile, 'root.crt'), orDefault(ssl.certFile, 'postgresql.crt'), keyFile];
    const [ca, cert, key] = await Promise.all(paths.map((path) => (path ? readFile(path) : undefined)));
    const identity = /\.(p12|pfx)$/i.test(keyFile ?? '') ? { pfx: key } : { cert, key: key && asPem(key, passphrase) };
    const anyHost = mode !== 'verify-full' && { checkServerIdentity: () => undefined };
    return { ca, ...identity, passphrase, rejectUnauthorized: verifies, ...anyHost };
  } catch (error) {
    throw new DecantError('NotFound', `A TLS file in \`source.database\` cannot be read: ${messageOf(error)}.`);
  }
}

/** The JDBC driver wants its key in DER, and Node's TLS takes only PEM. */
function asPem(key: Buffer, passphrase?: string): Buffer | string {
  if (key.includes('-----BEGIN')) return key;
  return createPrivateKey({ key, format: 'der', type: 'pkcs8', passphrase }).export({ format: 'pem', type: 'pkcs8' });
}

function explain(error: unknown, address: string): DecantError {
  const message = messageOf(error);
  const server = `PostgreSQL at ${address}`;
  if (NO_TLS.test(message)) return new DecantError('Refused', `The URL asks for TLS, which ${server} does not offer.`);
  if (message === 'timeout expired') {
    const advice = 'Check the address. If logins there are slow, raise connectTimeout in the URL.';
    return new DecantError('Unavailable', `The connection to ${server} failed: the login timed out. ${advice}`);
  }
  const translated = translatePostgresError(error, address);
  // PgBouncer has one SQLSTATE for all its errors.
  const isLoginFault = /authentication failed|no such (user|database)|password must be/i.test(message);
  if (isLoginFault || (translated instanceof PostgresError && !translated.retryable)) {
    const isName = hasState(translated, '3D000') || /no such database/.test(message);
    const advice = isName ? "the database's name" : 'the user name, the password and pg_hba.conf';
    const reason = /password must be/.test(message) ? 'it wants a password' : message;
    return new DecantError(
      isName ? 'NotFound' : 'AccessDenied',
      `${server} refused the login: ${reason}. Check ${advice}.`,
    );
  }
  if (translated !== error && /certificate|altnames|mac verify/i.test(message)) {
    return new DecantError(
      'Refused',
      `TLS with ${server} failed: ${message}. Check the URL's sslmode and sslrootcert.`,
    );
  }
  return translated;
}
