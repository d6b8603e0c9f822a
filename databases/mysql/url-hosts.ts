// The part of a JDBC URL between `//` and the database, in each of Connector/J's spellings.
import { ADDRESS, type Address, decode, malformed, toAddress, UrlFault } from '../shared/jdbc-url';

interface Hosts {
  /** Those that the URL marks as replicas come last. */
  addresses: Address[];
  /** The same, as a plain list with nothing secret. */
  list: string;
  /** Those that were given with the hosts, by their names in lower case. They include `user` and `password`. */
  properties: Map<string, string>;
}

interface Entry {
  /** `host` or `host:port`. */
  address: string;
  properties: Map<string, string>;
}

/** Ends at a comma that is in no parentheses or brackets. */
const ITEM = /(?:\([^()]*\)|\[(?:[^[\]]|\[[^[\]]*\])*\]|[^,])+/g;
const ABOUT_ONE_HOST = ['host', 'port', 'type', 'protocol'];
const CREDENTIALS = ['user', 'password'];

export function readHosts(text: string): Hosts {
  const isReplica = ({ properties }: Entry): number => Number(/^(slave|replica)$/i.test(properties.get('type') ?? ''));
  const entries = readList(text).toSorted((a, b) => isReplica(a) - isReplica(b));
  return {
    addresses: entries.map(({ address }) => toAddress(address, 3306)),
    list: entries.map(({ address }) => address).join(','),
    properties: sharedProperties(entries),
  };
}

function readList(text: string): Entry[] {
  const items = text.match(ITEM) ?? [''];
  // A password may hold commas, so a login belongs to one host only where each has its own.
  const hasOneLogin = text.includes('@') && !items.every((item) => item.includes('@'));
  return (hasOneLogin ? [text] : items).flatMap((item) => readItem(item.trim()));
}

function readItem(item: string): Entry[] {
  const [, user, password, rest] = /^([^:]*)(?::(.*))?@([^@]*)$/s.exec(item) ?? [];
  if (rest !== undefined) {
    const entries = readList(rest);
    for (const { properties } of entries) {
      if (user) properties.set('user', decode(user));
      if (password !== undefined) properties.set('password', decode(password));
    }
    return entries;
  }
  if (ADDRESS.test(item)) return [{ address: item, properties: new Map() }];
  if (/^\[.*\]$/s.test(item)) return readList(item.slice(1, -1));
  if (/^\([^()]*\)$/.test(item)) return [readPairs(item.slice(1, -1).split(','))];
  if (/^address\s*=(\s*\([^()]*\))+$/i.test(item)) return [readPairs(item.match(/(?<=\()[^()]*/g) ?? [])];
  throw malformed();
}

function readPairs(pairs: string[]): Entry {
  const properties = new Map<string, string>();
  for (const pair of pairs) {
    const [, name, value] = /^\s*(\w+)\s*=(.*)$/s.exec(pair) ?? [];
    if (name === undefined || value === undefined) throw malformed();
    properties.set(name.toLowerCase(), decode(value.trim()));
  }
  if (!/^tcp$/i.test(properties.get('protocol') ?? 'tcp')) throw new UrlFault('names a protocol other than tcp');
  const [host = '', port] = [properties.get('host'), properties.get('port')];
  return { address: `${/^[^[].*:|^:/.test(host) ? `[${host}]` : host}${port ? `:${port}` : ''}`, properties };
}

/** A run may move from one host to another, and must read its values in the same way there. */
function sharedProperties(entries: Entry[]): Map<string, string> {
  const shared = new Map(entries.flatMap(({ properties }) => [...properties]));
  for (const name of ABOUT_ONE_HOST) shared.delete(name);
  for (const [name, value] of shared) {
    const whenAbsent = CREDENTIALS.includes(name) ? value : undefined;
    if (entries.every(({ properties }) => (properties.get(name) ?? whenAbsent) === value)) continue;
    throw new UrlFault(`gives its hosts different values of ${name}. Give one for all, after the ?`);
  }
  return shared;
}
