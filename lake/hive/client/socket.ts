import { X509Certificate } from 'node:crypto';
import { on, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { Address } from '../../../databases/shared/jdbc-url';
import { DecantError, messageOf } from '../../../job/errors';

const KEEP_ALIVE_MS = 30_000;
const JKS_MAGIC = 'feedfeed';
/** In a JKS file, each certificate follows this word and its length. */
const JKS_CERTIFICATE = '\x00\x05X.509';

export interface Endpoint extends Address {
  tls?: boolean;
  trustStore?: string;
}

/** A connection whose bytes are read in exact amounts. */
export class Wire {
  readonly #chunks: AsyncIterator<Buffer[]>;
  #unread: Buffer = Buffer.alloc(0);

  private constructor(readonly socket: Socket) {
    this.#chunks = on(socket, 'data', { close: ['close'] });
  }

  /** Aborting `signal` closes it. */
  static async open(endpoint: Endpoint, signal: AbortSignal): Promise<Wire> {
    signal.throwIfAborted();
    const { host, port, tls } = endpoint;
    const servername = isIP(host) ? undefined : host;
    const socket = tls ? connectTls({ host, port, servername, ...tlsOptions(endpoint) }) : connect({ host, port });
    // Failures are reported by the read that meets them.
    socket.on('error', () => undefined);
    signal.addEventListener('abort', () => socket.destroy(), { once: true });
    await once(socket, tls ? 'secureConnect' : 'connect', { signal });
    return new Wire(socket.setKeepAlive(true, KEEP_ALIVE_MS).setNoDelay());
  }

  /** Without a length, whatever comes next. */
  async read(length?: number): Promise<Buffer> {
    const chunks = [this.#unread];
    for (let size = this.#unread.length; size < (length ?? 1); ) {
      const { done, value } = await this.#chunks.next();
      if (done) throw new Error('the connection was closed');
      chunks.push(value[0] as Buffer);
      size += (value[0] as Buffer).length;
    }
    const all = Buffer.concat(chunks);
    this.#unread = all.subarray(length ?? all.length);
    return all.subarray(0, length);
  }

  /** A frame is a length in four bytes, and a payload. */
  async readFrame(): Promise<Buffer> {
    return this.read((await this.read(4)).readUInt32BE());
  }
}

export function frame(payload: Buffer): Buffer {
  return Buffer.concat([int32(payload.length), payload]);
}

export function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

export function tlsOptions({ trustStore }: Endpoint): { rejectUnauthorized: true; ca?: string[] } {
  return { rejectUnauthorized: true, ca: trustStore ? readTrustStore(trustStore) : undefined };
}

/** The certificates of a PEM or JKS file. A JKS file's password guards only its checksum. */
function readTrustStore(path: string): string[] {
  try {
    const file = readFileSync(path);
    if (file.includes('-----BEGIN CERTIFICATE-----')) return [file.toString()];
    if (file.toString('hex', 0, 4) !== JKS_MAGIC) throw new Error('it is neither JKS nor PEM');
    const entries = file.toString('latin1').split(JKS_CERTIFICATE).slice(1);
    return entries.map((entry) => {
      const bytes = Buffer.from(entry, 'latin1');
      return new X509Certificate(bytes.subarray(4, 4 + bytes.readUInt32BE())).toString();
    });
  } catch (error) {
    throw new DecantError(
      'NotAllowed',
      `The trust store in Hive's URL cannot be read: ${messageOf(error)}. Name a JKS or PEM file; ` +
        '"keytool -list -rfc" turns any store into PEM.',
    );
  }
}
