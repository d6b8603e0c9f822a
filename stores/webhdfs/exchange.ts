import * as http from 'node:http';
import * as https from 'node:https';
import { setImmediate } from 'node:timers/promises';
import { type ChunkSource, unlessAborted } from '../chunk-source';

/** Each piece has to leave within the silence limit, however large the chunk or slow the link. */
const PIECE_BYTES = 1024 * 1024;
const KEEP_ALIVE_MS = 30_000;

export type Method = 'GET' | 'PUT' | 'DELETE';

interface ExchangeOptions {
  silenceMs: number;
  signal?: AbortSignal;
  headers?: http.OutgoingHttpHeaders;
  /** Makes the error for a connection that fails or falls silent. */
  linkError(cause: NodeJS.ErrnoException): Error;
}

/**
 * One HTTP request and its reply, on a connection of its own so that a retry never inherits a dead one.
 * Only time spent waiting on the server counts as silence: an idle source or a slow reader does not.
 */
export class Exchange {
  private readonly request: http.ClientRequest;
  private readonly response: Promise<http.IncomingMessage>;
  private readonly answered = new AbortController();
  private readonly broken = new AbortController();
  private readonly stopped: AbortSignal;

  constructor(
    method: Method,
    url: URL,
    private readonly options: ExchangeOptions,
  ) {
    options.signal?.throwIfAborted();
    this.stopped = options.signal ? AbortSignal.any([options.signal, this.broken.signal]) : this.broken.signal;
    const transport = url.protocol === 'https:' ? https : http;
    this.request = transport.request(url, { method, headers: options.headers, agent: false });
    this.request.on('error', (error) => {
      // Once there is a reply, its own stream tells whether it arrived whole.
      if (!this.answered.signal.aborted) this.broken.abort(options.linkError(error));
    });
    this.response = new Promise((resolve) => {
      this.request.once('response', (response) => {
        this.answered.abort();
        resolve(response);
      });
    });
  }

  /** Streams the request's body. Gives its length, or undefined if the server answered before the end. */
  async send(source: ChunkSource): Promise<number | undefined> {
    const interrupted = AbortSignal.any([this.stopped, this.answered.signal]);
    this.request.setHeader('Content-Type', 'application/octet-stream');
    // A DataNode waits for an idle upload, but a firewall on the way may forget it.
    this.request.setSocketKeepAlive(true, KEEP_ALIVE_MS);
    // The headers alone make the DataNode create the file, or refuse to.
    this.request.flushHeaders();
    let bytes = 0;
    try {
      for (let chunk = await source.next(interrupted); chunk; chunk = await source.next(interrupted)) {
        for (let start = 0; start < chunk.length; start += PIECE_BYTES) {
          await this.sendPiece(chunk.subarray(start, start + PIECE_BYTES), interrupted);
        }
        bytes += chunk.length;
      }
      return bytes;
    } catch (error) {
      if (this.answered.signal.aborted && error === this.answered.signal.reason) return undefined;
      throw error;
    }
  }

  /** Ends the request and waits for the reply's head. */
  reply(): Promise<http.IncomingMessage> {
    if (!this.answered.signal.aborted) this.request.end();
    return this.waitForServer(this.response);
  }

  async *body(): AsyncIterable<Buffer> {
    const chunks = (await this.response)[Symbol.asyncIterator]();
    while (true) {
      const step = chunks.next().catch((error) => Promise.reject(this.options.linkError(error)));
      const { done, value } = await this.waitForServer(step);
      if (done) return;
      yield value;
    }
  }

  close(): void {
    this.request.destroy();
  }

  private async sendPiece(piece: Buffer, interrupted: AbortSignal): Promise<void> {
    // A DataNode hangs up after a refusal, and a write that hits the closed socket discards the unread reason.
    // Two turns of the event loop are sure to span a poll for it.
    await setImmediate();
    await setImmediate();
    interrupted.throwIfAborted();
    await this.waitForServer(new Promise((resolve) => this.request.write(piece, resolve)), interrupted);
  }

  private async waitForServer<T>(promise: Promise<T>, signal: AbortSignal = this.stopped): Promise<T> {
    const { silenceMs, linkError } = this.options;
    const giveUp = (): void => this.broken.abort(linkError(new Error(`no answer for ${silenceMs / 1000} s`)));
    const timer = setTimeout(giveUp, silenceMs);
    try {
      return await unlessAborted(promise, signal);
    } finally {
      clearTimeout(timer);
    }
  }
}
