import { Socket, type SocketConstructorOpts } from 'node:net';
import { BLOCK_BYTES } from '../../bytes/cells';
import { DecantError } from '../../job/errors';
import { timeLimit } from '../../job/time-limits';

/** Lets bytes flow until `enough` holds, and resolves to whether there are more. */
export type ReadMore = (enough: () => boolean) => Promise<boolean>;

/** All of a thread's sockets read into this. Node's own way, a new buffer for each read, keeps the collector busy. */
const inbox = Buffer.allocUnsafeSlow(BLOCK_BYTES);
const diverted = new WeakSet<Socket>();

// A reader that keeps up with its server is woken for every 8 or 16 kB, which costs both more than the rows do. So in a
// long reply it waits a moment after a short read. TLS hands over one record at a time, and so hides the size of a read.
const LONG_REPLY_BYTES = 2 ** 20;
const SHORT_READ_BYTES = 40 * 1024;
const GATHER_MS = 2;

/** For a client library to connect with. */
export function createSocket(): Socket {
  function callback(length: number): boolean {
    const chunk = inbox.subarray(0, length);
    // A library keeps what it is given.
    socket.emit('data', diverted.has(socket) ? chunk : Buffer.from(chunk));
    return true;
  }
  const socket = new Socket({ onread: { buffer: inbox, callback } } as SocketConstructorOpts);
  return socket;
}

/** One connection, on which every wait ends: by a reply, a cancel, a lost connection or a link gone silent. */
export abstract class WatchedSession {
  protected isStatementRunning = false;
  protected failure?: unknown;
  readonly #watch = setInterval(() => void this.#checkLink(), timeLimit('linkCheck')).unref();
  readonly #abort = (): void => this.fail(this.signal.reason);
  #waiter?: (error: unknown) => void;
  #silence = { since: 0, traffic: 0, suspicions: 0, checking: false };

  constructor(
    /** Such as `MySQL at db:3306`. */
    readonly serverName: string,
    readonly signal: AbortSignal,
    private readonly socketTimeoutMs?: number,
  ) {
    signal.addEventListener('abort', this.#abort);
  }

  protected abstract get socket(): Socket;
  /** Sends the socket's bytes to `receive` in place of the client library, until the returned function is called. */
  protected abstract divertBytes(receive: (chunk: Buffer) => void): () => void;
  /** Asks the server, on another connection, whether it is still at work on this one's statement. */
  protected abstract isWorking(): Promise<boolean>;
  /** Best effort, from another connection. */
  protected abstract stopStatement(): Promise<void>;
  protected abstract hangUp(): void;

  /** Sends a packet of the caller's own. Each chunk of its reply is lent to `receive`, which says whether it has ended. */
  sendRaw(packet: Buffer, receive: (chunk: Buffer) => boolean, onSent?: () => void): ReadMore {
    let onChunk: (ended: boolean, isShort: boolean) => void;
    let received = 0;
    const handBack = this.divertBytes((chunk) => {
      try {
        received += chunk.length;
        const isShort = chunk.length < SHORT_READ_BYTES && chunk.buffer === inbox.buffer;
        onChunk(receive(chunk), isShort && received > LONG_REPLY_BYTES);
      } catch (error) {
        this.fail(error);
      }
    });
    diverted.add(this.socket);
    this.isStatementRunning = true;
    this.socket.pause().write(packet, onSent);

    return (enough) =>
      this.wait((resolve) => {
        onChunk = (ended, isShort) => {
          if (ended) {
            handBack();
            diverted.delete(this.socket);
            this.isStatementRunning = false;
            resolve(false);
          } else if (enough()) {
            this.socket.pause();
            resolve(true);
          } else if (isShort) {
            this.socket.pause();
            setTimeout(() => this.socket.resume(), GATHER_MS);
          }
        };
        this.socket.resume();
      });
  }

  async close(): Promise<void> {
    clearInterval(this.#watch);
    this.signal.removeEventListener('abort', this.#abort);
    if (this.failure === undefined && !this.isStatementRunning) return this.hangUp();
    this.disconnect();
    // A server notices a closed socket only when it next writes, which a long scan or sort does not.
    if (this.isStatementRunning) await this.stopStatement();
  }

  protected async wait<T>(start: (resolve: (value: T) => void, reject: (error: unknown) => void) => void): Promise<T> {
    this.signal.throwIfAborted();
    if (this.failure !== undefined) throw this.failure;
    this.#restartSilence();
    try {
      return await new Promise<T>((resolve, reject) => {
        this.#waiter = reject;
        start(resolve, reject);
      });
    } finally {
      this.#waiter = undefined;
    }
  }

  protected disconnect(): void {
    this.socket.destroy();
  }

  protected fail(error: unknown): void {
    this.failure ??= error;
    this.disconnect();
    this.#waiter?.(this.failure);
  }

  get #traffic(): number {
    const { bytesRead, bytesWritten, writableLength } = this.socket;
    return bytesRead + (bytesWritten ?? 0) - writableLength;
  }

  #restartSilence(): void {
    this.#silence = { since: Date.now(), traffic: this.#traffic, suspicions: 0, checking: false };
  }

  /** A slow statement is as quiet as a dead link, and only the server can tell which this is. */
  async #checkLink(): Promise<void> {
    const silence = this.#silence;
    const isSilent = (): boolean =>
      this.#waiter !== undefined && this.#silence === silence && this.#traffic === silence.traffic;
    if (!isSilent()) return this.#restartSilence();
    const quietMs = Date.now() - silence.since;
    if (quietMs < timeLimit('linkCheck') || silence.checking) return;

    silence.checking = true;
    silence.suspicions = (await this.isWorking()) ? 0 : silence.suspicions + 1;
    silence.checking = false;
    // One sighting may be of a reply that is on its way.
    const dead = silence.suspicions >= 2 || quietMs >= (this.socketTimeoutMs || Number.POSITIVE_INFINITY);
    if (dead && isSilent()) {
      const message = `${this.serverName} has sent nothing for ${Math.round(quietMs / 1000)} s.`;
      this.fail(new DecantError('Unavailable', message));
    }
  }
}
