import { EventEmitter } from 'node:events';
import type { HiveDriver } from 'hive-driver';
import { DecantError } from '../../../job/errors';
import { type Listener, openBinaryChannel, openHttpChannel } from './channels';
import { connectionError, firstAvailable, hostAndPort, kerberosService } from './servers';
import type { HiveLogin } from './url';
import { findServers } from './zookeeper';

const HANDSHAKE_MS = 30_000;
/** Statements run in the background and are polled, so only compiling one keeps a reply waiting for long. */
const REPLY_MS = 10 * 60_000;

/** A connection to one HiveServer2. The driver's calls hang for ever once that is lost, so each is raced against the loss. */
export class HiveConnection {
  readonly #lost = new AbortController();
  #driver: HiveDriver | undefined;

  private constructor(private readonly server: HiveLogin) {}

  /** Connects to the first of the URL's servers on which `start` gets an answer. */
  static async open<T>(
    login: HiveLogin,
    signal: AbortSignal,
    start: (connection: HiveConnection) => Promise<T>,
  ): Promise<[HiveConnection, T]> {
    return firstAvailable(await findServers(login, signal), async (server, isLast) => {
      const connection = new HiveConnection(server);
      try {
        await connection.#race(connection.#connect(), signal, HANDSHAKE_MS);
        return [connection, await connection.#race(start(connection), signal, isLast ? REPLY_MS : HANDSHAKE_MS)];
      } catch (error) {
        connection.close();
        throw error;
      }
    });
  }

  call<Reply>(request: (driver: HiveDriver) => Promise<Reply>, signal: AbortSignal): Promise<Reply> {
    return this.#race(request(this.#driver as HiveDriver), signal, REPLY_MS);
  }

  /** On the binary transport, Hive then cancels whatever the session is running. */
  close(): void {
    this.#lose(new Error('the connection was closed'));
  }

  async #connect(): Promise<void> {
    const { server } = this;
    checkProtection(server);
    // Thrift's generated code takes a tenth of a second to load, which only a Hive job should pay.
    const { HiveDriver, thrift: service } = await import('hive-driver');
    const thrift = require('thrift');
    const replies = new EventEmitter();
    const listener: Listener = { receive: (bytes) => replies.emit('data', bytes), fail: (error) => this.#lose(error) };
    const open = server.http ? openHttpChannel : openBinaryChannel;
    const write = await open(server, listener, this.#lost.signal).catch((error: unknown) => {
      throw connectionError('Hive', server, error);
    });
    // Thrift's connection matches replies to calls. It is given a channel in place of its socket.
    const calls = Object.assign(new thrift.Connection(replies), { write });
    calls.on('error', () => this.#lose(new Error('it answers in another protocol')));
    this.#driver = new HiveDriver(service.TCLIService_types, thrift.createClient(service.TCLIService, calls));
  }

  #lose(error: unknown): void {
    this.#lost.abort(connectionError('Hive', this.server, error));
  }

  #race<Reply>(reply: Promise<Reply>, signal: AbortSignal, limitMs: number): Promise<Reply> {
    const signals = [signal, this.#lost.signal];
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.#lose(new Error(`no reply came in ${limitMs / 1000} s`)), limitMs);
      const stopWatching = (): void => {
        clearTimeout(timer);
        for (const each of signals) each.removeEventListener('abort', giveUp);
      };
      const giveUp = (): void => {
        stopWatching();
        reject(signals.find(({ aborted }) => aborted)?.reason);
      };
      for (const each of signals) each.addEventListener('abort', giveUp);
      if (signals.some(({ aborted }) => aborted)) giveUp();
      reply.then(resolve, reject).finally(stopWatching);
    });
  }
}

/** Only Kerberos on the binary transport has SASL's protections. TLS gives as much. */
function checkProtection(server: HiveLogin): void {
  const { protection = 'auth', tls, http } = server;
  if (protection === 'auth' || tls || (!http && kerberosService(server))) return;
  const message = `Hive's URL has saslQop=${protection}, which needs Kerberos and the binary transport, so nothing would protect the connection to ${hostAndPort(server)}. Add ssl=true, or remove saslQop.`;
  throw new DecantError('Refused', message);
}
