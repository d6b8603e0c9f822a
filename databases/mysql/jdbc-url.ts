import type { Login, ParsedUrl } from '../database';
import { type Address, decode, malformed, Parameters, type RefusedParameters, UrlFault } from '../shared/jdbc-url';
import { readHosts } from './url-hosts';

const TLS_MODES = ['disabled', 'preferred', 'required', 'verify-ca', 'verify-identity'] as const;

type TlsMode = (typeof TLS_MODES)[number];

interface Tls {
  mode: TlsMode;
  /** PEM files on the machine that connects. */
  caFile?: string;
  certFile?: string;
  keyFile?: string;
  /** Whether TLS before 1.2 is among the versions, if the URL lists any. */
  allowsOld?: boolean;
}

export interface MySqlLogin extends Login {
  tls: Tls;
  /** Whether the password itself may cross a link that has no TLS. */
  allowsCleartext?: boolean;
  collation?: string;
  /** Zero means no limit. */
  connectTimeoutMs?: number;
  tinyIntAsBoolean?: boolean;
  yearAsDate?: boolean;
  zeroDates?: 'null' | 'fail' | 'round';
  /** What follows SET, such as `sql_mode='',net_write_timeout=600`. */
  sessionVariables?: string;
}

/** They differ in how a driver spreads connections over the hosts, and a run keeps to one. */
const VARIANTS = 'loadbalance load-balance load-balance-read replication failover sequential aurora aws'.split(' ');
const TLS_VERSIONS = ['tlsVersions', 'enabledTLSProtocols', 'enabledSslProtocolSuites'];
const BOOLEANS = { true: true, yes: true, false: false, no: false };
const ZERO_DATES = { convertToNull: 'null', exception: 'fail', round: 'round' } as const;
const SSL_MODES: Record<string, TlsMode> = {
  DISABLED: 'disabled',
  PREFERRED: 'preferred',
  REQUIRED: 'required',
  VERIFY_CA: 'verify-ca',
  VERIFY_IDENTITY: 'verify-identity',
  disable: 'disabled',
  trust: 'required',
  'verify-full': 'verify-identity',
};

export const REFUSED_PARAMETERS: RefusedParameters = [
  ['useGmtMillisForDatetimes', /^(true|yes)$/i, 'shifts times between zones (see `source.timeZone`)'],
  ['forceConnectionTimeZoneToSession', /^(true|yes)$/i, "sets the session's zone (see `source.timeZone`)"],
  ['timezone', /^(?!disabled?$)./i, "sets the session's zone (see `source.timeZone`)"],
  ['maxRows', /^[1-9]/, 'cuts results short'],
  ['padCharsWithSpace noDatetimeStringSync useOldUTF8Behavior', /^(true|yes)$/i, 'changes values'],
  ['blobsAreStrings functionsNeverReturnBlobs useBlobToStoreUTF8OutsideBMP', /^(true|yes)$/i, 'reads bytes as text'],
  ['initSql transactionIsolation', /./, 'changes the session, as sessionVariables can'],
  ['socketFactory socksProxyHost localSocket pipe', /./, 'takes another route to the server'],
  ['propertiesTransform statementInterceptors queryInterceptors', /./, 'runs Java code'],
  ['authenticationPlugins', /^(?![\w.]+\.MysqlClearPasswordPlugin$)./, 'runs Java code'],
  ['disabledAuthenticationPlugins restrictedAuth', /./, 'changes how the account logs in'],
  ['credentialType serverRSAPublicKeyFile password2 password3', /./, 'changes how the account logs in'],
  ['allowPublicKeyRetrieval', /^(false|no)$/i, "forbids fetching the server's key (sslMode=REQUIRED needs none)"],
  ['enabledSSLCipherSuites tlsCiphersuites', /./, 'limits the TLS ciphers'],
  [TLS_VERSIONS.join(' '), /^TLSv1\.3$/i, 'rules out TLS 1.2'],
];

/** Reads a Connector/J or MariaDB URL. */
export function parseMySqlUrl(url: string): ParsedUrl<MySqlLogin> {
  const [, driver, srv, variant] = /^jdbc:(\w+)(\+srv)?:(?:([\w-]+):)?/.exec(url.toLowerCase()) ?? [];
  const parts = /^jdbc:[\w+]+:(?:[\w-]+:)?\/\/([^/?]*)(?:\/([^/?@;&=]*))?(?:\?(.*))?$/is.exec(url);
  if (!parts) throw malformed();
  if (variant && !VARIANTS.includes(variant))
    throw new UrlFault(`asks for ${variant}, which Decant lacks. List the hosts`);
  const [, authority = '', path, query = ''] = parts;
  const { addresses, list, properties } = readHosts(authority);
  const [first, ...otherHosts] = addresses as [Address, ...Address[]];
  const ofHosts = [...properties].map(([name, value]) => `${name}=${encodeURIComponent(value)}`);

  const parameters = new Parameters([query, ...ofHosts].join('&'), driver === 'mysql');
  const isSrv = parameters.choice('dnsSrv', BOOLEANS) || srv !== undefined;
  if (isSrv && !/^[\w.-]+$/.test(list))
    throw new UrlFault('must give one name and no port, to look up its SRV records');
  parameters.refuse(REFUSED_PARAMETERS);
  // Other clients' spellings. A driver would skip them, and connect with less protection than was meant.
  const foreign = ['ssl', 'ssl-mode', 'ssl_mode', 'tls', 'sslCa', 'ssl-ca'].find((name) => parameters.peek(name));
  if (foreign) throw new UrlFault(`sets ${foreign}, which is no JDBC parameter. Use sslMode and serverSslCert`);

  const settings = {
    tls: readTls(parameters, driver === 'mariadb'),
    allowsCleartext: parameters.choice('allowCleartextPasswords', BOOLEANS),
    collation: readCollation(parameters),
    connectTimeoutMs: parameters.milliseconds('connectTimeout'),
    socketTimeoutMs: parameters.milliseconds('socketTimeout'),
    tinyIntAsBoolean: parameters.choice('tinyInt1isBit', BOOLEANS),
    yearAsDate: parameters.choice('yearIsDateType', BOOLEANS),
    zeroDates: parameters.choice('zeroDateTimeBehavior', ZERO_DATES),
    sessionVariables: parameters.text('sessionVariables'),
  };
  const database = path ? decode(path) : parameters.text('dbname');
  const kept = parameters.inEffect().join('&');
  return {
    driver: 'mysql',
    ...first,
    ...(otherHosts.length > 0 && { otherHosts }),
    ...(isSrv && { isSrv }),
    database,
    username: parameters.peek('user'),
    password: parameters.peek('password') ?? parameters.peek('password1'),
    ...settings,
    withoutCredentials: `jdbc:${driver}${srv ?? ''}://${list}${path ? `/${path}` : ''}${kept && `?${kept}`}`,
  };
}

/** The connection is always utf8mb4, which has a collation for each of utf8's. */
function readCollation(parameters: Parameters): string | undefined {
  const name = parameters.text('connectionCollation')?.toLowerCase();
  if (name === undefined || /^utf8(mb[34])?_\w+$/.test(name)) return name?.replace(/^[^_]+/, 'utf8mb4');
  throw new UrlFault('has a connectionCollation that is not of UTF-8. Give one such as utf8mb4_general_ci, or none');
}

function readTls(parameters: Parameters, isMariaDb: boolean): Tls {
  const hasCa = ['serverSslCert', 'trustCertificateKeyStoreUrl', 'trustStore'].some((name) => parameters.peek(name));
  const mode = readTlsMode(parameters, isMariaDb, hasCa);
  if (mode === 'disabled') return { mode };

  const caFile = mode.startsWith('verify')
    ? (pemFile(parameters, 'serverSslCert') ??
      pemFile(parameters, 'trustCertificateKeyStoreUrl', 'trustCertificateKeyStoreType') ??
      pemFile(parameters, 'trustStore', 'trustStoreType'))
    : undefined;
  const identity =
    pemFile(parameters, 'clientCertificateKeyStoreUrl', 'clientCertificateKeyStoreType') ??
    pemFile(parameters, 'keyStore', 'keyStoreType');
  const versions = TLS_VERSIONS.map((name) => parameters.text(name)).find(Boolean);
  const allowsOld = versions === undefined ? undefined : /TLSv1(\.[01])?(?![.\d])/i.test(versions);
  return { mode, caFile, certFile: identity, keyFile: identity, allowsOld };
}

function readTlsMode(parameters: Parameters, isMariaDb: boolean, hasCa: boolean): TlsMode {
  const use = parameters.choice('useSSL', BOOLEANS);
  const insist = parameters.choice('requireSSL', BOOLEANS);
  const verify = parameters.choice('verifyServerCertificate', BOOLEANS);
  const trustAny = parameters.choice('trustServerCertificate', BOOLEANS);
  const anyHost = parameters.choice('disableSslHostnameVerification', BOOLEANS);

  const stated = parameters.choice('sslMode', SSL_MODES) ?? (use === false ? 'disabled' : undefined);
  if (stated) {
    const floor = verify ? 'verify-ca' : insist ? 'required' : 'disabled';
    if (TLS_MODES.indexOf(stated) >= TLS_MODES.indexOf(floor)) return stated;
    const demand = verify ? 'verifyServerCertificate' : 'requireSSL';
    throw new UrlFault(`sets ${demand}, but its sslMode or useSSL asks for less. Keep only the one that you mean`);
  }
  // MariaDB's driver checks the certificate and the host's name unless it is told not to.
  const checksHost = isMariaDb || parameters.peek('serverSslCert') !== undefined;
  const wanted = Boolean(use || insist || hasCa);
  if (verify ?? (wanted && !trustAny && (checksHost || hasCa))) {
    return checksHost && !anyHost ? 'verify-identity' : 'verify-ca';
  }
  return (insist ?? wanted) ? 'required' : 'preferred';
}

/** `typeName` is given for a parameter that names a Java key store unless its type or file name says PEM. */
function pemFile(parameters: Parameters, name: string, typeName?: string): string | undefined {
  const value = parameters.text(name);
  if (value === undefined) return undefined;
  const path = value.replace(/^file:(\/\/(localhost)?(?=\/))?/i, '');
  if (/^(\w+:|-----)/.test(path)) throw new UrlFault(`must give ${name} as the path of a local PEM file`);
  if (typeName && parameters.text(typeName)?.toUpperCase() !== 'PEM' && !/\.(pem|crt|cer)$/i.test(path)) {
    throw new UrlFault(
      `names a Java key store in ${name}, and Decant reads PEM files. Convert it with ` +
        '"keytool -importkeystore -srckeystore STORE -destkeystore store.p12 -deststoretype PKCS12" and ' +
        '"openssl pkcs12 -in store.p12 -nodes -out store.pem", then name store.pem',
    );
  }
  return path;
}
