// Reads the servers that have registered in ZooKeeper. That takes two kinds of request, and no login.
import { randomInt } from 'node:crypto';
import { DecantError } from '../../../job/errors';
import { connectionError, firstAvailable } from './servers';
import { type Endpoint, frame, int32, Wire } from './socket';
import { type HiveLogin, parseAddress } from './url';

const REPLY_MS = 10_000;

/** ZooKeeper's codes for requests and errors. */
const GET_DATA = 4;
const GET_CHILDREN = 8;
const CLOSE_SESSION = -11;
const NO_NODE = -101;
const DENIED = [-102, -115, -124];
/** A reply starts with the request's number, a transaction's, and an error. */
const ERROR_OFFSET = 12;

/** The HiveServer2s that a URL leads to, each as a login of its own, in the order to try them. */
export async function findServers(login: HiveLogin, signal: AbortSignal): Promise<HiveLogin[]> {
  const { zooKeeper, otherHosts } = login;
  const hosts = [login, ...otherHosts].map(({ host, port }) => ({ host, port }));
  if (!zooKeeper) return hosts.map((address) => ({ ...login, ...address }));

  const path = `/${zooKeeper.namespace.replace(/^\/|\/$/g, '')}`;
  const nodes = await firstAvailable(hosts, (address) => readNodes({ ...address, ...zooKeeper }, path, signal));
  const servers = nodes.flatMap((node) => toServer(login, node) ?? []);
  if (servers.length === 0) {
    const message = `ZooKeeper lists no HiveServer2 in ${path}. Check that one is running, and zooKeeperNamespace in Hive's URL.`;
    throw new DecantError('Unavailable', message);
  }
  // Clients spread the load by starting at random.
  return [...servers.splice(randomInt(servers.length)), ...servers];
}

/** A node holds settings or, before Hive 2, `host:port`. Others, such as `leader`, hold neither. */
function toServer(login: HiveLogin, node: string): HiveLogin | undefined {
  const settings = new Map(
    [...node.matchAll(/hive\.server2\.([^=;]+)=([^;]*)/g)].map(([, key, value]) => [key, value]),
  );
  const has = (key: string, value: string): boolean => settings.get(key)?.toLowerCase() === value;
  const http = login.http ?? has('transport.mode', 'http');
  const port = settings.get(http ? 'thrift.http.port' : 'thrift.port');
  const address = parseAddress(settings.size > 0 ? `${settings.get('thrift.bind.host')}:${port}` : node, 0);
  return (
    address && {
      ...login,
      ...address,
      http,
      httpPath: login.httpPath ?? settings.get('thrift.http.path'),
      tls: login.tls ?? has('use.SSL', 'true'),
      noSasl: login.noSasl ?? has('authentication', 'nosasl'),
      principal: login.principal ?? settings.get('authentication.kerberos.principal'),
    }
  );
}

async function readNodes(endpoint: Endpoint, path: string, signal: AbortSignal): Promise<string[]> {
  const closer = new AbortController();
  const close = (): void => closer.abort();
  const timer = setTimeout(close, REPLY_MS);
  signal.addEventListener('abort', close);
  try {
    signal.throwIfAborted();
    return await readChildren(await Wire.open(endpoint, closer.signal), path);
  } catch (error) {
    signal.throwIfAborted();
    const cause = closer.signal.aborted ? new Error(`no reply came in ${REPLY_MS / 1000} s`) : error;
    throw connectionError('ZooKeeper', endpoint, cause);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', close);
    close();
  }
}

async function readChildren(wire: Wire, parent: string): Promise<string[]> {
  const send = (...parts: Buffer[]): Promise<Buffer> => {
    wire.socket.write(frame(Buffer.concat(parts)));
    return wire.readFrame();
  };
  async function ask(kind: number, path: string): Promise<Buffer | undefined> {
    const noWatch = Buffer.alloc(1);
    const reply = await send(int32(1), int32(kind), frame(Buffer.from(path)), noWatch);
    const error = reply.readInt32BE(ERROR_OFFSET);
    if (DENIED.includes(error)) {
      const message = `ZooKeeper wants a login to read ${path}, and Decant has none. Name the HiveServer2s in the URL instead.`;
      throw new DecantError('AccessDenied', message);
    }
    if (error !== 0 && error !== NO_NODE) throw new Error(`it answered with error ${error}`);
    return error === 0 ? reply.subarray(ERROR_OFFSET + 4) : undefined;
  }

  // A new session: no version or last transaction, its timeout, no id, an empty password, and read-only will do.
  await send(Buffer.alloc(12), int32(REPLY_MS), Buffer.alloc(8), frame(Buffer.alloc(16)), Buffer.from([1]));
  const list = await ask(GET_CHILDREN, parent);
  const nodes: string[] = [];
  for (const name of list ? texts(list.subarray(4), list.readInt32BE()) : []) {
    const data = await ask(GET_DATA, `${parent}/${name}`);
    if (data) nodes.push(...texts(data, 1));
  }
  await send(int32(1), int32(CLOSE_SESSION)).catch(() => undefined);
  return nodes;
}

function* texts(bytes: Buffer, count: number): Iterable<string> {
  for (let index = 0, start = 0; index < count; index++) {
    const end = start + 4 + Math.max(0, bytes.readInt32BE(start));
    yield bytes.toString('utf8', start + 4, end);
    start = end;
  }
}
