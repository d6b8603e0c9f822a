import type { Login, ParsedUrl } from '../database';
import { type Address, decode, Parameters, type RefusedParameters, toAddress, UrlFault } from '../shared/jdbc-url';

export type SslMode = 'disable' | 'allow' | 'prefer' | 'require' | 'verify-ca' | 'verify-full';

export interface PostgresLogin extends Login {
  /** The files are PEM, on the machine that connects. A key may also be PKCS 8 in DER, or a PKCS 12 store. */
  ssl: { mode: SslMode; caFile?: string; certFile?: string; keyFile?: string; passphrase?: string };
  /** The search path, as SET takes it. */
  currentSchema?: string;
  /** Which of the hosts a reader takes, and whether it makes do with another. */
  wanted?: { role: 'primary' | 'standby'; insists: boolean };
  /** From `options=-c name=value`. */
  settings: [name: string, value: string][];
  connectTimeoutMs?: number;
}

const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'] as const;
const SERVER_TYPES: Record<string, PostgresLogin['wanted']> = {
  any: undefined,
  primary: { role: 'primary', insists: true },
  master: { role: 'primary', insists: true },
  secondary: { role: 'standby', insists: true },
  slave: { role: 'standby', insists: true },
  preferPrimary: { role: 'primary', insists: false },
  preferSecondary: { role: 'standby', insists: false },
  preferSlave: { role: 'standby', insists: false },
};

export const REFUSED_POSTGRES_PARAMETERS: RefusedParameters = [
  ['socketFactory sslhostnameverifier sslpasswordcallback authenticationPluginClassName', /./, 'runs Java code'],
  ['sslfactory', /^(?!org\.postgresql\.ssl\.(NonValidating|LibPQ|DefaultJavaSSL)Factory$)./, 'runs Java code'],
  ['gssEncMode', /^require$/i, 'asks for GSSAPI encryption (see sslmode)'],
  ['channelBinding', /^require$/i, 'insists on channel binding (see sslmode=verify-full)'],
  ['service', /./, 'reads a service file'],
  ['replication', /^(?!false$)./i, 'opens a replication connection'],
];

/** Reads the URL of PostgreSQL's JDBC driver. */
export function parsePostgresUrl(url: string): ParsedUrl<PostgresLogin> {
  const parts = /^jdbc:postgresql:(?:\/\/([^/?@]*)(?:\/|(?=\?|$)))?([^/?@;&=]*)(?:\?(.*))?$/is.exec(url);
  if (!parts) throw new UrlFault('must look like jdbc:postgresql://host:5432/database?name=value&name=value');
  const [, hosts = 'localhost', path = '', query = ''] = parts;
  const [first, ...otherHosts] = hosts.split(',').map((host) => toAddress(host, 5432)) as [Address, ...Address[]];
  const parameters = new Parameters(query, true);
  parameters.refuse(REFUSED_POSTGRES_PARAMETERS);
  const seconds = (name: string): number | undefined => {
    const text = parameters.text(name);
    if (text !== undefined && !/^\d{1,6}$/.test(text)) throw new UrlFault(`has a bad ${name}. Give seconds`);
    return text === undefined ? undefined : Number(text) * 1000;
  };
  const settings = {
    ssl: readSsl(parameters),
    currentSchema: parameters.text('currentSchema'),
    wanted: parameters.choice('targetServerType', SERVER_TYPES),
    settings: readOptions(parameters.text('options') ?? ''),
    connectTimeoutMs: seconds('loginTimeout') || seconds('connectTimeout'),
    socketTimeoutMs: seconds('socketTimeout'),
  };
  const kept = parameters.inEffect().join('&');
  return {
    driver: 'postgres',
    ...first,
    ...(otherHosts.length > 0 && { otherHosts }),
    database: decode(path) || undefined,
    username: parameters.peek('user'),
    password: parameters.peek('password'),
    ...settings,
    withoutCredentials: `jdbc:postgresql://${hosts}/${path}${kept && `?${kept}`}`,
  };
}

function readSsl(parameters: Parameters): PostgresLogin['ssl'] {
  const stated = parameters.choice('sslmode', Object.fromEntries(SSL_MODES.map((mode) => [mode, mode])));
  // A bare `ssl` means true.
  const asksForSsl = parameters.peek('ssl') !== undefined && parameters.text('ssl')?.toLowerCase() !== 'false';
  const mode = stated ?? (asksForSsl ? 'verify-full' : 'prefer');
  const trustsAny = parameters.text('sslfactory')?.endsWith('NonValidatingFactory');
  return {
    mode: trustsAny && mode.startsWith('verify') ? 'require' : mode,
    caFile: parameters.text('sslrootcert'),
    certFile: parameters.text('sslcert'),
    keyFile: parameters.text('sslkey'),
    passphrase: parameters.peek('sslpassword'),
  };
}

/** They are applied by SET, since PgBouncer refuses them at the login. A backslash keeps a space in a value. */
function readOptions(options: string): PostgresLogin['settings'] {
  const setting = /(?:-c\s*|--)([\w.-]+)=((?:\\.|[^\s\\])*)/gs;
  if (options.replace(setting, '').trim()) throw new UrlFault('has bad options. Give each as -c name=value');
  return [...options.matchAll(setting)].map(([, name = '', value = '']) => [
    name.replaceAll('-', '_'),
    value.replace(/\\(.)/gs, '$1'),
  ]);
}
