import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { text } from 'node:stream/consumers';
import { DecantError } from '../../job/errors';
import type { ChunkSource } from '../chunk-source';
import { startKerberos } from '../hadoop/kerberos';
import { cannot } from '../store';
import { type NameNodes, throughKnox } from './addresses';
import { foreignReply, isRemote, linkError, parseJson, RemoteError, replyError } from './errors';
import { Exchange, type Method } from './exchange';

const DATANODE_ADVICE =
  'The NameNode chose this DataNode: check that it is running, and that this machine can reach it.';

export interface Call {
  method: Method;
  path: string;
  op: string;
  params?: Record<string, string | number | boolean | undefined>;
  /** Completes "Cannot ..." in an error. */
  action: string;
  signal?: AbortSignal;
}

/** A reply whose body is still to be read. Whoever gets it closes the exchange. */
interface Reply {
  origin: string;
  status: number;
  location?: string;
  exchange: Exchange;
}

/** The NameNode that each name service had active last. Trying it first spares the wait for one whose host is dead. */
const lastActive = new Map<string, string>();

/** WebHDFS's REST protocol: finds the active NameNode, and follows it to DataNodes. */
export class WebHdfsClient {
  private active: string | undefined;
  private readonly decoding = new Decoding(async (origin, call) => (await this.ask(origin, call)).exchange.close());

  constructor(
    private readonly nameNodes: NameNodes,
    private readonly login: HdfsLogin,
    private readonly silenceMs: number,
  ) {}

  /** For an operation that answers with an object of one key. Gives that key's value. */
  async value<T>(call: Call, key: string): Promise<T> {
    const { origin, status, exchange } = await this.askActive(call);
    const value = parseJson<Record<string, T>>(await readAndClose(exchange))?.[key];
    if (status !== 200 || value === undefined) throw foreignReply(call.action, origin, status);
    return value;
  }

  /** For an operation that succeeds with no body. A server that ignores `renameoptions` sends one, so it fails here. */
  async command(call: Call): Promise<void> {
    const { origin, status, exchange } = await this.askActive(call);
    if ((await readAndClose(exchange)) !== '' || status !== 200) throw foreignReply(call.action, origin, status);
  }

  async *download(call: Call): AsyncIterable<Buffer> {
    const reply = await this.askActive(call);
    // HttpFS sends the bytes itself.
    const { origin, exchange } = reply.status === 200 ? reply : await this.follow(call, reply);
    try {
      const { statusCode = 0 } = await exchange.reply();
      if (statusCode !== 200) throw replyError(call.action, origin, statusCode, await text(exchange.body()));
      yield* exchange.body();
    } finally {
      exchange.close();
    }
  }

  /** Gives the number of bytes sent. */
  async upload(call: Call, source: ChunkSource): Promise<number> {
    const { origin, exchange } = await this.follow(call, await this.askActive(call));
    try {
      const bytes = await exchange.send(source);
      const { statusCode = 0 } = await exchange.reply();
      if (statusCode === 201 && bytes !== undefined) return bytes;
      throw replyError(call.action, origin, statusCode, await text(exchange.body()));
    } finally {
      exchange.close();
    }
  }

  /** The location may hold a delegation token, so no more than its origin is ever shown. */
  private async follow(call: Call, reply: Reply): Promise<Pick<Reply, 'origin' | 'exchange'>> {
    const { origin, status, location = '' } = reply;
    reply.exchange.close();
    if (status !== 307 || !/^https?:/.test(location) || !URL.canParse(location)) {
      throw foreignReply(call.action, origin, status);
    }
    const { knox, advice } = this.nameNodes;
    const url = knox ? throughKnox(new URL(location), origin, knox.prefix) : new URL(location);
    if (origin.startsWith('https:') && url.protocol !== 'https:') {
      throw cannot('Refused', call.action, `${origin} names a DataNode without HTTPS. Check dfs.http.policy.`);
    }
    url.pathname = this.decoding.forDataNode(url.pathname);
    // A gateway names itself, and wants the login again.
    const isGateway = url.origin === new URL(origin).origin;
    const headers = isGateway ? await this.login.headersFor(origin, call.action) : {};
    return { origin: url.origin, exchange: this.open(call, url, headers, knox ? advice : DATANODE_ADVICE) };
  }

  /** Repeats a call only after a standby has refused it. One whose reply was lost may have taken effect. */
  private async askActive(call: Call, mayRepeat = true): Promise<Reply> {
    try {
      this.active ??= await this.findActive(call);
      return await this.ask(this.active, await this.decoding.forNameNode(this.active, call));
    } catch (error) {
      if (!(error instanceof DecantError && error.retryable)) throw error;
      this.active = undefined;
      if (mayRepeat && isRemote(error, 'StandbyException')) return this.askActive(call, false);
      throw error;
    }
  }

  private async findActive(call: Call): Promise<string> {
    const { origins } = this.nameNodes;
    const service = origins.join();
    let failure: unknown;
    for (const origin of new Set([lastActive.get(service) ?? origins, origins].flat())) {
      try {
        if (origins.length > 1) await this.checkActive(origin, call);
        lastActive.set(service, origin);
        return origin;
      } catch (error) {
        if (!(error instanceof DecantError && error.retryable)) throw error;
        // A NameNode that is down says more than one that stands by.
        if (!failure || failure instanceof RemoteError) failure = error;
      }
    }
    throw failure;
  }

  /** Asks only what changes nothing, and so is safe to put to the next NameNode. */
  private async checkActive(origin: string, { action, signal }: Call): Promise<void> {
    const call: Call = { method: 'GET', path: '/', op: 'GETFILESTATUS', action, signal };
    (await this.ask(origin, call)).exchange.close();
    // An observer answers reads too, from a past state. Older NameNodes have neither observers nor this page.
    const { status, exchange } = await this.send(origin, '/isActive', call);
    exchange.close();
    const message = `Cannot ${action}: ${origin} is not the active NameNode.`;
    if (status === 405) throw new RemoteError('Unavailable', message, 'StandbyException');
  }

  private async ask(origin: string, call: Call): Promise<Reply> {
    // Some releases do not decode %3D, and partition directories are full of "=".
    const path = encodeURIComponent(call.path).replaceAll('%2F', '/').replaceAll('%3D', '=');
    const reply = await this.send(origin, `${this.nameNodes.knox?.prefix ?? ''}/webhdfs/v1${path}`, call);
    if (reply.status < 400) return reply;
    throw replyError(call.action, origin, reply.status, await readAndClose(reply.exchange));
  }

  private async send(origin: string, page: string, call: Call): Promise<Reply> {
    const headers = await this.login.headersFor(origin, call.action);
    // A server refuses a name that differs from the ticket's.
    const user = Object.keys(headers).length === 0 ? this.login.user : undefined;
    const query = Object.entries({ op: call.op, 'user.name': user, ...call.params })
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`))
      .join('&');
    const exchange = this.open(call, new URL(`${origin}${page}?${query}`), headers, this.nameNodes.advice);
    const response = await exchange.reply().catch((error: unknown) => {
      exchange.close();
      throw error;
    });
    if (this.login.isChallenge(origin, response) && !headers.authorization) {
      exchange.close();
      return this.send(origin, page, call);
    }
    return { origin, status: response.statusCode ?? 0, location: response.headers.location, exchange };
  }

  private open({ method, action, signal }: Call, url: URL, headers: OutgoingHttpHeaders, advice: string): Exchange {
    return new Exchange(method, url, {
      silenceMs: this.silenceMs,
      signal,
      headers,
      linkError: (cause) => linkError(action, url.origin, cause, advice),
    });
  }
}

function readAndClose(exchange: Exchange): Promise<string> {
  return text(exchange.body()).finally(() => exchange.close());
}

/** Says who is asking: by name alone, by a password to Knox, or by Kerberos to the servers that have demanded it. */
export class HdfsLogin {
  /** Those servers' origins, each with the cookie that it gave in return for a ticket. */
  private readonly kerberized = new Map<string, string | undefined>();

  constructor(
    readonly user: string,
    private readonly authorization?: string,
  ) {}

  /** Good for one request, since a server takes no token twice. */
  async headersFor(origin: string, action: string): Promise<OutgoingHttpHeaders> {
    if (this.authorization) return { authorization: this.authorization };
    if (!this.kerberized.has(origin)) return {};
    const cookie = this.kerberized.get(origin);
    if (cookie) return { cookie };
    const { token } = await startKerberos('HTTP', new URL(origin).hostname, action);
    return { authorization: `Negotiate ${token}` };
  }

  /** Learns from a reply. True if that demands a ticket, so that the request has had no effect. */
  isChallenge(origin: string, { statusCode, headers }: IncomingMessage): boolean {
    if (statusCode === 401 && /\bNegotiate\b/i.test(headers['www-authenticate'] ?? '')) {
      this.kerberized.set(origin, undefined);
      return true;
    }
    const cookie = headers['set-cookie']?.map((each) => /^hadoop\.auth=[^;]+/.exec(each)?.[0]).find(Boolean);
    if (cookie && this.kerberized.has(origin)) this.kerberized.set(origin, cookie);
    return false;
  }
}

// Some servers decode a part of a URL twice, and would then act on another name than the one that was meant:
// - Hadoop 3.1.1 and its neighbours, the path of a GET and any path on a DataNode.
// - Every NameNode, the query, once a gateway has added a parameter with a capital letter, such as Knox's `doAs`.
// No reply names its server's version, so the server is asked a question whose refusal shows what it read.

const CHANGED_BY_DECODING = /[%+{}]/g;
const [ASKED, MISREAD] = ['decant-%41', 'decant-A'];
const QUESTIONS = { path: { path: `/${ASKED}` }, query: { path: '/', params: { offset: ASKED } } };

type Part = keyof typeof QUESTIONS;

/** Escapes names once more for a server that needs it. Only a name that would be misread costs a question. */
class Decoding {
  private readonly isTwice: Partial<Record<Part, boolean>> = {};

  constructor(private readonly ask: (origin: string, call: Call) => Promise<unknown>) {}

  async forNameNode(origin: string, call: Call): Promise<Call> {
    const spell = async (part: Part, text: string): Promise<string> => {
      const escaped = text.replace(CHANGED_BY_DECODING, encodeURIComponent);
      return escaped !== text && (await this.learn(part, origin, call)) ? escaped : text;
    };
    const path = await spell('path', call.path);
    const destination = call.params?.destination && (await spell('query', String(call.params.destination)));
    return { ...call, path: call.method === 'GET' ? path : call.path, params: { ...call.params, destination } };
  }

  /** For the path in a redirect. A NameNode leaves `+` there as it is, and older DataNodes read that as a space. */
  forDataNode(pathname: string): string {
    const once = pathname.replaceAll('+', '%2B');
    return this.isTwice.path ? once.replace(/%(25|2B)/gi, '%25$1') : once;
  }

  private async learn(part: Part, origin: string, { action, signal }: Call): Promise<boolean> {
    const question: Call = { method: 'GET', op: 'GETFILESTATUS', action, signal, ...QUESTIONS[part] };
    this.isTwice[part] ??= await this.ask(origin, question).then(
      // HttpFS ignores the parameter, and reads both parts right.
      () => false,
      (error: unknown) => {
        const read = error instanceof RemoteError && [ASKED, MISREAD].find((name) => error.message.includes(name));
        if (!read) throw error;
        return read === MISREAD;
      },
    );
    return this.isTwice[part];
  }
}
