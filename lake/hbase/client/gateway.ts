import { DecantError, type ErrorCode, messageOf } from '../../../job/errors';
import type { HBaseTable } from '../../../job/hbase';
import { renewSecret } from '../../../stores/secret-files';
import type { Credentials, Service } from '../../access';
import type { KeyRange } from './scan';

export const HBASE: Service<HBaseLogin> = { section: 'hbase', name: 'HBase', parseUrl: parseHBaseUrl };

export interface HBaseLogin extends Credentials {
  /** With no credentials and no final slash. It may have a path, as behind Knox. */
  url: string;
}

/** No message quotes the URL, which may hold a password. */
function parseHBaseUrl(text: string): HBaseLogin {
  try {
    const { protocol, origin, pathname, search, hash, username, password } = new URL(text);
    if (/^https?:$/.test(protocol) && !search && !hash && !pathname.includes('@')) {
      return {
        url: origin + pathname.replace(/\/+$/, ''),
        username: decodeURIComponent(username) || undefined,
        password: decodeURIComponent(password) || undefined,
      };
    }
  } catch {
    // Refused below, as any other malformed address is.
  }
  throw new DecantError(
    'InvalidJob',
    "The address of HBase's REST gateway must look like http://host:8080, with any user and password percent-encoded.",
  );
}

const SHOWN_CHARACTERS = 400;

const CODES: Record<number, [ErrorCode, string]> = {
  401: ['AccessDenied', 'Check the user and password for HBase. Kerberos is not supported there.'],
  403: ['AccessDenied', "Check this user's rights, and that the gateway is not read-only."],
  404: ['NotFound', 'Check that the table and its column family still exist.'],
};

interface GatewayReply<Body> {
  status: number;
  location: string | null;
  /** Absent unless the gateway sent JSON with a success. */
  body?: Body;
}

/** Rows as the gateway takes and gives them. Every string is base64. */
export interface CellSet {
  Row: { key: string; Cell: { column: string; $: string }[] }[];
}

/** HBase's REST gateway, for the length of one step. */
export class Gateway {
  constructor(
    private readonly login: HBaseLogin,
    private readonly signal: AbortSignal,
  ) {}

  /** Fails unless the reply is a success, or has one of the `expected` statuses. */
  async send<Body>(method: string, path: string, json?: object, expected: number[] = []): Promise<GatewayReply<Body>> {
    await renewSecret(this.login);
    const { url, username, password = '' } = this.login;
    const headers = new Headers({ Accept: 'application/json' });
    if (json) headers.set('Content-Type', 'application/json');
    if (username) headers.set('Authorization', `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`);

    let response: Response;
    let text: string;
    try {
      // A signal of its own, since fetch leaves a listener on each one that it is given.
      const signal = AbortSignal.any([this.signal]);
      const body = JSON.stringify(json);
      response = await fetch(`${url}/${path}`, { method, headers, body, redirect: 'manual', signal });
      text = await response.text();
    } catch (error) {
      this.signal.throwIfAborted();
      const cause = messageOf((error as Error).cause ?? error);
      throw new DecantError('Unavailable', `HBase's gateway at ${url} cannot be reached: ${cause}.`);
    }
    const { status, ok } = response;
    if (!ok && !expected.includes(status)) throw refusal(url, status, text);
    return { status, location: response.headers.get('Location'), body: ok && text ? parse(url, text) : undefined };
  }
}

/** With its namespace, so that a table named `status` or `version` is not taken for the gateway's own pages. */
export function tablePath(table: string): string {
  return table.includes(':') ? table : `default:${table}`;
}

function parse<Body>(url: string, text: string): Body {
  try {
    return JSON.parse(text);
  } catch {
    const message = `The reply from ${url} is cut short or is not JSON. Check that HBase's REST gateway is at this address.`;
    throw new DecantError('Unavailable', message);
  }
}

function refusal(url: string, status: number, text: string): DecantError {
  const [code, advice] = CODES[status] ?? [status >= 500 || status === 429 ? 'Unavailable' : 'Refused', ''];
  const said = text
    .replace(/<[^>]*>|^\s+at .*$/gm, ' ')
    .replace(/\s+/g, ' ')
    .trim()
    .slice(0, SHOWN_CHARACTERS);
  return new DecantError(code, `HBase's gateway at ${url} answered ${status} (${said}). ${advice}`.trim());
}

/** Says what is missing, if the table or its family is. */
export async function findMissing(gateway: Gateway, { table, family }: HBaseTable): Promise<string | undefined> {
  const path = `${tablePath(table)}/schema`;
  const { body } = await gateway.send<{ ColumnSchema: { name: string }[] }>('GET', path, undefined, [404]);
  if (!body) return `HBase has no table ${table}`;
  const families = body.ColumnSchema.map(({ name }) => name);
  if (families.includes(family)) return undefined;
  return `The HBase table ${table} has no column family ${family}, only ${families.join(', ')}`;
}

/** The gateway would report a missing one as a passing fault. */
export async function requireNamespace(gateway: Gateway, { table }: HBaseTable): Promise<void> {
  const [namespace] = tablePath(table).split(':');
  if (namespace === 'default') return;
  const { body } = await gateway.send<{ Namespace: string[] }>('GET', 'namespaces');
  if (body?.Namespace.includes(namespace as string)) return;
  throw new DecantError('NotFound', `HBase has no namespace ${namespace}. Create it in HBase's shell first.`);
}

/** Only for a family that is missing, since this resets the settings of one that exists. A PUT would drop all others. */
export async function createFamily(gateway: Gateway, { table, family }: HBaseTable): Promise<void> {
  await gateway.send('POST', `${tablePath(table)}/schema`, { name: table, ColumnSchema: [{ name: family }] });
}

/** Ranges that cover every key once, even if the list was taken while a region was splitting or offline. */
export async function readRegions(gateway: Gateway, { table }: HBaseTable): Promise<KeyRange[]> {
  const { body } = await gateway.send<{ Region: Partial<KeyRange>[] }>('GET', `${tablePath(table)}/regions`);
  const starts = [...new Set(['', ...(body?.Region ?? []).map(({ startKey }) => startKey ?? '')])];
  starts.sort((a, b) => Buffer.from(a, 'base64').compare(Buffer.from(b, 'base64')));
  return starts.map((startKey, index) => ({ startKey, endKey: starts[index + 1] ?? '' }));
}
