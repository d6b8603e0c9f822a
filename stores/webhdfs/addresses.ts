import { DecantError } from '../../job/errors';
import type { HadoopConfig } from '../hadoop/config';
import { hdfsUser } from '../hadoop/hdfs-user';
import type { Location } from '../location';
import { isWithin } from '../store';

const RPC_PORT = 8020;
/** Hadoop 3's, and then Hadoop 2's. */
const WEB_PORTS = { http: [9870, 50070], https: [9871, 50470] };
const RPC_ADDRESS = 'dfs.namenode.rpc-address';
const WILDCARD_HOSTS = ['0.0.0.0', '[::]'];
/** Where Knox serves the DataNodes, below a topology. */
const DATA_PAGES = '/webhdfs/data/v1/';

type Protocol = 'http' | 'https';

export interface NameNodes {
  /** Such as `http://nn1:9870`. Several for a highly available name service, or where the port is not known. */
  origins: string[];
  /** What to tell the user when none of them answers. */
  advice: string;
  /** Set if the origin is a Knox gateway. The prefix leads to its topology. */
  knox?: { prefix: string; authorization?: string };
}

export function findNameNodes({ scheme, authority }: Location, hadoop: HadoopConfig): NameNodes {
  const isSecure =
    scheme === 'hdfs' ? hadoop['dfs.http.policy']?.toUpperCase() === 'HTTPS_ONLY' : scheme === 'swebhdfs';
  const protocol = isSecure ? 'https' : 'http';
  const { host, port } = splitAddress(authority);
  // Hadoop takes a name service with the default RPC port too.
  const members = serviceMembers(scheme === 'hdfs' && port === RPC_PORT ? host : authority, hadoop);
  const suffixes = members.length > 0 || scheme !== 'hdfs' ? members : nameNodeAt(authority, hadoop);
  const advice = 'Check that HDFS is running, and that this is its WebHDFS address.';
  if (suffixes.length > 0) {
    return { origins: suffixes.flatMap((suffix) => configuredOrigins(protocol, suffix, authority, hadoop)), advice };
  }
  if (scheme !== 'hdfs') return { origins: originsOf(protocol, host, port), advice };
  // The configured addresses belong to another cluster, so they must not be used.
  return {
    origins: originsOf('http', host),
    advice:
      `No configuration in HADOOP_CONF_DIR describes hdfs://${authority}, so the WebHDFS ports ${WEB_PORTS.http.join(' and ')} were tried. ` +
      `To name another, write webhdfs://${host}:PORT/path.`,
  };
}

/** The suffixes that a name service's NameNodes add to configuration keys, such as `.prod.nn1`. */
function serviceMembers(service: string, hadoop: HadoopConfig): string[] {
  const ids = hadoop[`dfs.ha.namenodes.${service}`]?.match(/[^,\s]+/g);
  if (ids) return ids.map((id) => `.${service}.${id}`);
  return hadoop[`${RPC_ADDRESS}.${service}`] ? [`.${service}`] : [];
}

/** The key suffix of the NameNode with this RPC address, if the configuration has one. */
function nameNodeAt(authority: string, hadoop: HadoopConfig): string[] {
  const defaultAuthority = /^hdfs:\/\/([^/]+)/i.exec(hadoop['fs.defaultFS'] ?? hadoop['fs.default.name'] ?? '')?.[1];
  const isHere = (address: string): boolean => rpcAddress(address) === rpcAddress(authority);
  const match = Object.entries(hadoop).find(([key, address]) => key.startsWith(RPC_ADDRESS) && isHere(address));
  if (match) return [match[0].slice(RPC_ADDRESS.length)];
  return !hadoop[RPC_ADDRESS] && defaultAuthority && isHere(defaultAuthority) ? [''] : [];
}

function configuredOrigins(protocol: Protocol, suffix: string, authority: string, hadoop: HadoopConfig): string[] {
  const key = `dfs.namenode.${protocol}-address${suffix}`;
  const { host, port } = splitAddress(hadoop[key] ?? '0.0.0.0');
  const rpcHost = splitAddress((suffix && hadoop[`${RPC_ADDRESS}${suffix}`]) || authority).host;
  const origins = originsOf(protocol, WILDCARD_HOSTS.includes(host) ? rpcHost : host, port);
  if (origins.every((origin) => URL.parse(origin)?.pathname === '/')) return origins;
  throw new DecantError('NotAllowed', `${key} in the Hadoop configuration is not host:port. Correct it.`);
}

function originsOf(protocol: Protocol, host: string, port?: number): string[] {
  return (port === undefined ? WEB_PORTS[protocol] : [port]).map((each) => `${protocol}://${host}:${each}`);
}

function rpcAddress(address: string): string {
  const { host, port = RPC_PORT } = splitAddress(address);
  return `${host.toLowerCase()}:${port}`;
}

function splitAddress(address: string): { host: string; port?: number } {
  const [, host, port] = /^(.*):(\d+)$/.exec(address) ?? [];
  return host === undefined ? { host: address } : { host, port: Number(port) };
}

/** The gateway that the environment names, if the location is its own address or the file system behind it. */
export function findKnox({ scheme, authority, path }: Location): NameNodes | undefined {
  const { DECANT_KNOX_URL, DECANT_KNOX_FS, DECANT_KNOX_PASSWORD } = process.env;
  if (!DECANT_KNOX_URL) return undefined;
  const { origin, prefix } = readUrl(DECANT_KNOX_URL);
  const isBehind = DECANT_KNOX_FS && readFileSystem(DECANT_KNOX_FS) === rpcAddress(authority);
  const isOwnAddress = URL.parse(`${scheme === 'swebhdfs' ? 'https' : 'http'}://${authority}`)?.origin === origin;
  if (!(scheme === 'hdfs' ? isBehind : isOwnAddress)) return undefined;
  if (isWithin(path, `${prefix}/webhdfs/v1`)) {
    const message = `Leave ${prefix}/webhdfs/v1 out of the path, since DECANT_KNOX_URL gives it.`;
    throw new DecantError('InvalidJob', message);
  }
  const login = DECANT_KNOX_PASSWORD && Buffer.from(`${hdfsUser()}:${DECANT_KNOX_PASSWORD}`).toString('base64');
  return {
    origins: [origin],
    advice: 'Check that Knox is running, and that DECANT_KNOX_URL is its address.',
    knox: { prefix, authorization: login && `Basic ${login}` },
  };
}

/** Behind a load balancer, Knox redirects to an address of its own, which gets no password and may be out of reach. */
export function throughKnox(redirect: URL, origin: string, prefix: string): URL {
  const start = redirect.pathname.indexOf(DATA_PAGES);
  return start < 0 ? redirect : new URL(`${origin}${prefix}${redirect.pathname.slice(start)}${redirect.search}`);
}

/** No message quotes the URL, which may hold a password. */
function readUrl(text: string): { origin: string; prefix: string } {
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol) && !/[@?#]/.test(text)) {
    return { origin: url.origin, prefix: url.pathname.replace(/(\/webhdfs(\/v1)?)?\/*$/, '') };
  }
  throw new DecantError(
    'NotAllowed',
    'DECANT_KNOX_URL must look like https://host:8443/gateway/default. ' +
      'The user goes in HADOOP_USER_NAME, and the password in DECANT_KNOX_PASSWORD.',
  );
}

function readFileSystem(text: string): string {
  const authority = /^hdfs:\/\/([^/@]+)\/?$/i.exec(text)?.[1];
  if (authority) return rpcAddress(authority);
  throw new DecantError('NotAllowed', 'DECANT_KNOX_FS must look like hdfs://prod or hdfs://host:8020.');
}
