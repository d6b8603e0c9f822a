import { DecantError } from '../../job/errors';
import { hdfsUser } from '../hadoop/hdfs-user';
import type { Location } from '../location';
import { isWithin } from '../store-rules';
import { type NameNodes, rpcAddress } from './addresses';

/** Where Knox serves the DataNodes, below a topology. */
const DATA_PAGES = '/webhdfs/data/v1/';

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
