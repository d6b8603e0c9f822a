import type { Address } from '../../../databases/shared/jdbc-url';
import { DecantError } from '../../../job/errors';
import type { Credentials, Service } from '../../access';

export const HIVE: Service<HiveLogin> = { section: 'hive', name: 'Hive', parseUrl: parseHiveUrl };

/** Weakest first. */
export const PROTECTIONS = ['auth', 'auth-int', 'auth-conf'] as const;

/** How a server is spoken to. What a URL leaves out, ZooKeeper may say. */
interface Transport {
  http?: boolean;
  httpPath?: string;
  tls?: boolean;
  noSasl?: boolean;
  /** The server's. The ticket cache then says who logs in. */
  principal?: string;
}

export interface HiveLogin extends Address, Transport, Credentials {
  /** Those after the first. */
  otherHosts: Address[];
  /** If it is given, the hosts are ZooKeeper's. */
  zooKeeper?: { namespace: string; tls: boolean; trustStore?: string };
  /** For a table that names none. */
  database: string;

  /** The least that will do. */
  protection?: (typeof PROTECTIONS)[number];
  trustStore?: string;
  headers: Record<string, string>;
  cookies: Record<string, string>;
  /** Hive's own settings for each session, such as a queue. */
  settings: Record<string, string>;
  /** What else a session is opened with: variables, and the user to act as. */
  sessionOptions: Record<string, string>;
}

type Pair = [string, string];
type Refuse = (fault: string) => DecantError;

const URL_PARTS = /^jdbc:hive2:\/\/([^/;?#]*)(?:\/([^;?#]*))?(;[^?#]*)?(?:\?([^#]*))?(?:#(.*))?$/i;
const ADDRESS = /^(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d{1,5}))?$/i;
export const PRINCIPAL = /^([\w.-]+)\/([\w.-]+)(?:@[^@]+)?$/;

/** Older names. Hive's driver also takes the last two after the `?`. */
const RENAMED = new Map([
  ['sasl.qop', 'saslqop'],
  ['hive.server2.transport.mode', 'transportmode'],
  ['hive.server2.thrift.http.path', 'httppath'],
]);

/** The parameters that take only some values. */
const CHOICES = new Map<string, readonly string[]>([
  ['transportmode', ['binary', 'http']],
  ['servicediscoverymode', ['zooKeeper', 'none']],
  ['auth', ['noSasl', 'kerberos', 'ldap', 'plain', 'none']],
  ['saslqop', PROTECTIONS],
  ['ssl', ['true', 'false']],
  ['zookeepersslenable', ['true', 'false']],
  ['twoway', ['false']],
]);
const FREE_TEXT =
  /^(user|password|principal|httppath|ssltruststore|zookeeper(namespace|truststorelocation)|wmpool|applicationname|hive\.server2\.proxy\.user|(hiveconf:|hivevar:|http\.header\.|http\.cookie\.).+)$/;
/** They tune Hive's own driver. Decant has its own retries, returns every cookie, and opens a trust store unaided. */
const NO_EFFECT =
  /^(retries|retryinterval|(socket|connect)timeout|fetchsize|cookie(auth|name)|requesttrack|kerberos(authtype|enablecanonicalhostnamecheck)|(zookeeper)?truststore(password|type)|trustmanagerfactoryalgorithm|storepasswordpath)$/;
const SECRET = /passw|secret|token|jwt|credential|\.key$|^http\.(header|cookie)\./i;

/** Reads `jdbc:hive2://host:port,host:port/db;parameters?settings#variables`. No message quotes a value. */
export function parseHiveUrl(url: string, field: string): HiveLogin {
  const refuse: Refuse = (fault) => new DecantError('InvalidJob', `\`${field}\` ${fault}.`, field);
  const [, hosts = '', database, ...lists] = URL_PARTS.exec(url.trim()) ?? [];
  const [own = [], settings = [], variables = []] = lists.map((list) => pairsOf(list, refuse));
  const isRenamed = ([name]: Pair): boolean => RENAMED.has(name);
  const given = checkParameters([...settings.filter(isRenamed), ...own], refuse);
  const is = (name: string, value: string): boolean | undefined =>
    given.has(name) ? given.get(name)?.toLowerCase() === value : undefined;
  const prefixed = (prefix: string): Pair[] =>
    own.flatMap(([name, value]) => (name.toLowerCase().startsWith(prefix) ? [[name.slice(prefix.length), value]] : []));

  const http = is('transportmode', 'http');
  const tls = is('ssl', 'true');
  const discovers = is('servicediscoverymode', 'zookeeper');
  const addresses = hosts.split(',').map((each) => parseAddress(each, discovers ? 2181 : http && tls ? 443 : 10_000));
  const [first, ...otherHosts] = addresses.filter((address) => address !== undefined);
  if (!first || addresses.includes(undefined)) throw refuse('must be a URL such as jdbc:hive2://host:10000/default');
  const principal = given.get('principal');
  if (principal === undefined ? is('auth', 'kerberos') && !discovers : !PRINCIPAL.test(principal)) {
    throw refuse("needs the server's principal, as in ;principal=hive/_HOST@EXAMPLE.COM");
  }
  const zooKeeper = {
    namespace: given.get('zookeepernamespace') || 'hiveserver2',
    tls: is('zookeepersslenable', 'true') ?? false,
    trustStore: given.get('zookeepertruststorelocation'),
  };
  const options = [
    ...[...variables, ...prefixed('hivevar:')].map(([name, value]) => [`set:hivevar:${name}`, value]),
    ['set:hivevar:wmpool', given.get('wmpool')],
    ['set:hivevar:wmapp', given.get('applicationname')],
    ['hive.server2.proxy.user', given.get('hive.server2.proxy.user')],
  ];
  return {
    ...first,
    otherHosts,
    zooKeeper: discovers ? zooKeeper : undefined,
    database: decode(database || 'default'),
    http,
    httpPath: given.get('httppath'),
    tls,
    noSasl: is('auth', 'nosasl') || undefined,
    principal,
    username: given.get('user'),
    password: given.get('password'),
    protection: PROTECTIONS.find((each) => is('saslqop', each)),
    trustStore: given.get('ssltruststore'),
    headers: Object.fromEntries(prefixed('http.header.')),
    cookies: Object.fromEntries(prefixed('http.cookie.')),
    settings: Object.fromEntries([...settings.filter((pair) => !isRenamed(pair)), ...prefixed('hiveconf:')]),
    sessionOptions: Object.fromEntries(options.filter(([, value]) => value !== undefined)),
  };
}

export function parseAddress(text: string, defaultPort: number): Address | undefined {
  const [, name, ipv6, port = defaultPort] = ADDRESS.exec(text.trim()) ?? [];
  const host = name ?? ipv6;
  return host !== undefined && Number(port) > 0 && Number(port) <= 0xffff ? { host, port: Number(port) } : undefined;
}

/** For a saved job. The password has a variable of its own, but no other secret could be given back. */
export function withoutHiveSecrets(url: string, field: string): string {
  const kept = url.replace(/;(zooKeeper)?(trustStore)?password=[^;?#]*/gi, '');
  const names = [...kept.matchAll(/[;?#]([^;?#=]*)=/g)].map(([, name = '']) => decode(name));
  const secret = names.find((name) => SECRET.test(name) && !NO_EFFECT.test(name.toLowerCase()));
  if (secret === undefined) return kept;
  const message = `\`${field}\` has ${secret}, which may be a secret and is not saved. Give the URL in DECANT_HIVE_URL.`;
  throw new DecantError('InvalidJob', message, field);
}

/** Gives the values by their names in lower case. */
function checkParameters(pairs: Pair[], refuse: Refuse): Map<string, string> {
  const given = new Map<string, string>();
  for (const [index, [name, value]] of pairs.entries()) {
    const key = RENAMED.get(name.toLowerCase()) ?? name.toLowerCase();
    const choices = CHOICES.get(key);
    if (choices && !choices.some((choice) => choice.toLowerCase() === value.toLowerCase())) {
      throw refuse(`has a value of ${name} that Decant does not support. It takes ${choices.join(' or ')}`);
    }
    if (!choices && !FREE_TEXT.test(key) && !NO_EFFECT.test(key)) {
      // What follows a secret may be the rest of it.
      const [before = ''] = pairs[index - 1] ?? [];
      const what = SECRET.test(before) ? `a parameter after ${before}` : `the parameter ${name}`;
      throw refuse(`has ${what}, which Decant does not support. Remove it`);
    }
    if (key.startsWith('http.') && !(/^[\w.-]+$/.test(key) && /^[ -~]*$/.test(value))) {
      throw refuse('has an http.header or http.cookie with a character that HTTP does not allow');
    }
    given.set(key, value);
  }
  return given;
}

function pairsOf(list: string | undefined, refuse: Refuse): Pair[] {
  const pairs = (list ?? '').split(';').filter((pair) => pair !== '');
  return pairs.map((pair) => {
    const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined) throw refuse('has a part that is not name=value. In a value, write ; ? # as %3B %3F %23');
    return [decode(name), decode(value)];
  });
}

/** A `%` that starts no escape stands for itself. */
function decode(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll('%', ''), 'hex').toString());
}
