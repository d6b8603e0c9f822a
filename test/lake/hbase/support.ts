import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { HBASE_URL } from '../../support/services';

const encode = (text: string | Buffer) => Buffer.from(text).toString('base64');
const decode = (text: string) => Buffer.from(text, 'base64').toString();

/** Speaks to the gateway with none of Decant's code. */
export async function rest(method: string, path: string, body?: object) {
  const headers = { Accept: 'application/json', ...(body && { 'Content-Type': 'application/json' }) };
  const response = await fetch(`${HBASE_URL}/${path}`, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
  return text && JSON.parse(text);
}

/** Every row's cells, by the stateless scan, where Decant uses scanners. */
export async function readTable(table: string) {
  const rows: Record<string, Record<string, string>> = {};
  for (const { key, Cell } of (await rest('GET', `${table}/*`)).Row) {
    rows[decode(key)] = Object.fromEntries(Cell.map((cell) => [decode(cell.column), decode(cell.$)]));
  }
  return rows;
}

export function put(table: string, rows: [string | Buffer, Record<string, string | Buffer>][]) {
  const Row = rows.map(([key, cells]) => ({
    key: encode(key),
    Cell: Object.entries(cells).map(([column, value]) => ({ column: encode(column), $: encode(value) })),
  }));
  return rest('PUT', `${table}/any`, { Row });
}

/** Names tables, and drops those that came to exist. */
export class Tables {
  readonly #prefix = `decant_test_${randomBytes(4).toString('hex')}_`;

  name(name: string) {
    return this.#prefix + name;
  }

  async create(name: string, families: object[] = [{ name: 'd' }], settings = {}) {
    await rest('PUT', `${this.name(name)}/schema`, { ...settings, ColumnSchema: families });
    return this.name(name);
  }

  async existing(): Promise<string[]> {
    return (await rest('GET', '')).table.map(({ name }) => name).filter((name) => name.startsWith(this.#prefix));
  }

  async drop() {
    await Promise.all((await this.existing()).map((name) => rest('DELETE', `${name}/schema`)));
  }
}

/** Stands before the gateway. Where `fault` gives a status, that is the whole answer. */
export async function startProxy() {
  const proxy = { url: '', fault: (_: IncomingMessage): number | undefined => undefined, close: () => server.close() };
  const server = createServer((incoming, response) => {
    const status = proxy.fault(incoming);
    if (status) return void response.writeHead(status).end();
    const { method, headers, url } = incoming;
    const onward = request(`${HBASE_URL}${url}`, { method, headers, agent: false }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode as number, reply.headers)),
    );
    incoming.pipe(onward.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  proxy.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return proxy;
}

export function isScannerRead({ method, url }: IncomingMessage) {
  return method === 'GET' && /\/scanner\//.test(url ?? '');
}

/** The gateway of HBase 1.2 has no such parameter, and scans forwards. */
export function asHBase12(request: IncomingMessage) {
  request.url = request.url?.replace('reversed=', 'unknown=');
}
