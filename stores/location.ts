import { posix } from 'node:path';
import { DecantError } from '../job/errors';
import type { HadoopConfig } from './hadoop/config';
import { hdfsHome } from './hadoop/hdfs-user';

const SCHEMES = ['file', 'hdfs', 'webhdfs', 'swebhdfs', 's3'] as const;
const MAX_HDFS_NAME_BYTES = 255;
/** Of a key's 1,024 bytes, the rest is left for the journal's names. */
const MAX_S3_PATH_BYTES = 800;

export interface Location {
  scheme: (typeof SCHEMES)[number];
  /** `host`, `host:port`, a name service or a bucket. Empty for the local disk. */
  authority: string;
  /** Absolute and normalised, with no trailing slash. */
  path: string;
}

/** As in Hadoop, the path is literal text: `%`, `?`, `#` and spaces stand for themselves. */
export function resolveLocation(pathOrUrl: string, hadoop: HadoopConfig): Location {
  if (pathOrUrl === '') throw invalid('A path is empty. Name a file or directory.');
  if (pathOrUrl.includes('\0') || !pathOrUrl.isWellFormed()) {
    throw invalid('A path holds a NUL or a broken Unicode character. Remove it.');
  }
  if (pathOrUrl.startsWith('//') && pathOrUrl[2] !== '/') {
    throw invalid('A path that starts with // could name a host or a directory. Add a scheme, or drop one slash.');
  }
  const { scheme, authority, path } = parseUrl(pathOrUrl) ?? { ...defaultFileSystem(hadoop), path: pathOrUrl };
  if (scheme === 'file') return { scheme, authority, path: posix.resolve(path) };

  const absolute = path.startsWith('/') ? posix.resolve(path) : posix.resolve(hdfsHome(hadoop), path);
  if (scheme === 's3') checkS3Path(absolute);
  else checkHdfsNames(absolute);
  return { scheme, authority: authority || defaultAuthority(scheme, hadoop), path: absolute };
}

export function locationUrl({ scheme, authority, path }: Location): string {
  return `${scheme}://${authority}${path}`;
}

export function isOnS3(url: string): boolean {
  return /^s3[an]?:/i.test(url);
}

/** Undefined for a path with no scheme. No message quotes the URL, which may hold a password. */
export function parseUrl(text: string): Location | undefined {
  const match = /^([a-z][a-z\d+.-]*):(?:\/\/([^/]*))?(.*)$/is.exec(text);
  if (!match) return undefined;
  const [, name = '', authority, rest = ''] = match;
  // One spelling, so that two URLs of one directory are equal.
  const scheme = SCHEMES.find((known) => known === name.toLowerCase().replace(/^s3[an]$/, 's3'));
  if (!scheme) {
    throw invalid(
      `The scheme ${name}: is not supported. Use hdfs://, webhdfs://, swebhdfs://, s3://, s3a://, file:// or a plain path.`,
    );
  }
  if (scheme === 's3') return { scheme, authority: checkedBucket(authority ?? '', rest), path: rest || '/' };
  if (authority === undefined && !rest.startsWith('/')) {
    throw invalid(`A ${scheme}: URL needs an absolute path, as in ${scheme}:///data/item.`);
  }
  return { scheme, authority: checkedAuthority(scheme, authority ?? ''), path: rest || '/' };
}

function checkedBucket(bucket: string, path: string): string {
  if (/^[\w.-]+$/.test(bucket)) return bucket;
  // A secret key may hold a slash, which puts its end in the path.
  if (`${bucket}${path}`.includes('@')) {
    throw invalid('An S3 URL cannot hold keys. Give them in fs.s3a.access.key and fs.s3a.secret.key.');
  }
  throw invalid("An S3 URL needs a bucket, as in s3://bucket/path. A server's address goes in fs.s3a.endpoint.");
}

function checkedAuthority(scheme: Location['scheme'], authority: string): string {
  if (authority.includes('@')) {
    throw invalid(
      `A ${scheme}:// URL cannot hold a user or password. Remove them; HADOOP_USER_NAME names the HDFS user.`,
    );
  }
  if (scheme === 'file') {
    if (authority === '' || authority === 'localhost') return '';
    throw invalid('A file:// URL cannot name a host. Write three slashes, as in file:///data/item.');
  }
  const isHostAndPort = /^([\w.-]+|\[[\da-f:.]+\])(:\d+)?$/i.test(authority) && URL.canParse(`http://${authority}`);
  if (authority === '' || isHostAndPort) return authority;
  throw invalid(`A ${scheme}:// URL has a malformed host or port. Write ${scheme}://host:port/path.`);
}

function defaultFileSystem(hadoop: HadoopConfig): Location {
  const url = hadoop['fs.defaultFS'] ?? hadoop['fs.default.name'] ?? 'file:///';
  try {
    const location = parseUrl(url);
    if (!location) throw invalid('It needs a scheme, as in hdfs://host:8020.');
    return location;
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    throw invalid(`The default file system (fs.defaultFS) cannot be used. ${error.message}`);
  }
}

function defaultAuthority(scheme: Location['scheme'], hadoop: HadoopConfig): string {
  const fallback = defaultFileSystem(hadoop);
  if (fallback.scheme === scheme && fallback.authority !== '') return fallback.authority;
  throw invalid(
    `A ${scheme}:// URL names no host, and fs.defaultFS gives none. Write ${scheme}://host:port/path, or set HADOOP_CONF_DIR.`,
  );
}

function checkHdfsNames(path: string): void {
  const names = path.split('/');
  if (path.includes(':')) throw invalid('HDFS does not allow ":" in a file or directory name. Choose another path.');
  if (names[1] === '.reserved') throw invalid('HDFS keeps /.reserved for itself. Choose another path.');
  if (names.some((name) => Buffer.byteLength(name) > MAX_HDFS_NAME_BYTES)) {
    throw invalid(`HDFS allows ${MAX_HDFS_NAME_BYTES} bytes in a file or directory name. Choose a shorter one.`);
  }
}

function checkS3Path(path: string): void {
  // A listing is XML, which cannot carry them.
  if (/\p{Cc}/u.test(path)) throw invalid('An S3 path holds a control character. Remove it.');
  // Some servers store it as a slash.
  if (path.includes('\\')) throw invalid('An S3 path cannot hold a backslash. In a glob, write [*] for a star.');
  if (Buffer.byteLength(path) > MAX_S3_PATH_BYTES) {
    throw invalid(`An S3 path may have ${MAX_S3_PATH_BYTES} bytes. Choose a shorter one.`);
  }
}

function invalid(message: string): DecantError {
  return new DecantError('InvalidJob', message);
}
