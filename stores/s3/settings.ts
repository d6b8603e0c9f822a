// The Hadoop properties that bear on S3. Those that only tune Hadoop's own client are ignored.
import type { CreateMultipartUploadRequest, S3ClientConfig } from '@aws-sdk/client-s3';
import { DecantError } from '../../job/errors';
import type { HadoopConfig } from '../hadoop/config';

const MIN_PART_BYTES = 5 * 2 ** 20;
export const MAX_PART_BYTES = 2 ** 30;
const AWS_HOST = /^s3[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d)\.amazonaws\.com/;
const ENCRYPTIONS = { AES256: 'AES256', 'SSE-S3': 'AES256', 'SSE-KMS': 'aws:kms', 'DSSE-KMS': 'aws:kms:dsse' } as const;
const ACLS = {
  Private: 'private',
  BucketOwnerRead: 'bucket-owner-read',
  BucketOwnerFullControl: 'bucket-owner-full-control',
} as const;
const SWITCH = { true: true, false: false };
/** Hadoop's providers that read the keys from properties, and those that look where the SDK does. */
const KEY_PROVIDER = /^org\.apache\.hadoop\.fs\.s3a\.(Simple|Temporary)AWSCredentialsProvider$/;
const SDK_PROVIDER =
  /^(org\.apache\.hadoop|com\.amazonaws|software\.amazon)\.[\w.]+\.(Default|Environment|Profile|WebIdentity|(IAM)?Instance|(EC2)?Container)\w+$/;
const HONOURED = [
  'endpoint',
  'endpoint.region',
  'connection.ssl.enabled',
  'path.style.access',
  'aws.credentials.provider',
  'access.key',
  'secret.key',
  'session.token',
  'encryption.algorithm',
  'encryption.key',
  'acl.default',
  'multipart.size',
  'decant.unfenced.deletes',
] as const;
const OLDER_NAMES: Partial<Record<Property, string>> = {
  'encryption.algorithm': 'server-side-encryption-algorithm',
  'encryption.key': 'server-side-encryption.key',
};
/** Each would change who writes, by what route, or what is stored. */
const REFUSED = {
  'assumed.role.arn': 'Name the role in an AWS profile',
  'delegation.token.binding': 'Give keys, or use an AWS profile',
  'accesspoint.arn': "Use the access point's alias as the bucket",
  'proxy.host': 'Run Decant where it can reach S3 directly',
  'endpoint.fips': 'Set AWS_USE_FIPS_ENDPOINT=true',
  'signing-algorithm': 'Requests are signed with Signature Version 4, so remove it',
  'requester.pays.enabled': "Use the credentials of the bucket's owner",
  'encryption.context': 'Remove it',
  'create.storage.class': 'Set the class by a lifecycle rule',
};
/** Those of EMR's file system and of Hadoop's older ones. */
const FOREIGN = /^fs\.s3n?\.(awsAccessKeyId|awsSecretAccessKey|endpoint|enableServerSideEncryption|cse\.enabled)$/;
const KEY_STORE = 'security.credential.provider.path';

export interface S3Settings {
  /** What is left unset, the SDK finds in its usual places. */
  client: Pick<S3ClientConfig, 'endpoint' | 'region' | 'forcePathStyle' | 'credentials'>;
  /** For every object that is written. */
  protection: Pick<CreateMultipartUploadRequest, 'ServerSideEncryption' | 'SSEKMSKeyId' | 'ACL'>;
  partBytes?: number;
  unfencedDeletes?: boolean;
}

/** Reads Hadoop's `fs.s3a.*` properties. No message quotes a value. */
export function readS3Settings(bucket: string, hadoop: HadoopConfig): S3Settings {
  const get = propertiesOf(bucket, hadoop);
  const endpoint = readEndpoint(get);
  // Hadoop puts the bucket in the host's name. AWS's own tools do not, once they are given an endpoint.
  const isPathStyle = !endpoint && hasEndpointVariable();
  const credentials = readKeys(get);
  refuseUnsupported(get, bucket, hadoop, credentials !== undefined);
  return {
    client: {
      endpoint: endpoint?.href,
      region: readRegion(get, endpoint),
      forcePathStyle: readChoice(get, 'path.style.access', SWITCH) ?? isPathStyle,
      credentials,
    },
    protection: { ...readEncryption(get), ACL: readChoice(get, 'acl.default', ACLS) },
    partBytes: readPartBytes(get),
    unfencedDeletes: readChoice(get, 'decant.unfenced.deletes', SWITCH),
  };
}

function readEndpoint(get: Lookup): URL | undefined {
  const text = get('endpoint');
  if (text === undefined) return undefined;
  const scheme = readChoice(get, 'connection.ssl.enabled', SWITCH) === false ? 'http' : 'https';
  const url = URL.parse(text.includes('://') ? text : `${scheme}://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || text.includes('@')) {
    throw unusable('endpoint', 'must be a host, or a URL such as https://host:9000, with no user or password');
  }
  // The global endpoint is Hadoop's default, and the SDK follows a bucket to its region only without one.
  return url.host === 's3.amazonaws.com' ? undefined : url;
}

/** The SDK reads it too, but fails on a malformed one as if the server were down. */
function hasEndpointVariable(): boolean {
  const name = ['AWS_ENDPOINT_URL_S3', 'AWS_ENDPOINT_URL'].find((each) => process.env[each]);
  if (!name) return false;
  if (/^https?:$/.test(URL.parse(process.env[name] as string)?.protocol ?? '')) return true;
  throw new DecantError('NotAllowed', `${name} must be a URL such as https://host:9000.`);
}

function readRegion(get: Lookup, endpoint: URL | undefined): string | undefined {
  const { AWS_REGION, AWS_DEFAULT_REGION } = process.env;
  const hostRegion = AWS_HOST.exec(endpoint?.host ?? '')?.[1];
  const region = get('endpoint.region') || hostRegion || AWS_REGION || AWS_DEFAULT_REGION || undefined;
  if (region === undefined || /^[\w-]+$/.test(region)) return region;
  throw unusable('endpoint.region', 'or AWS_REGION must be a name such as eu-west-2');
}

function readKeys(get: Lookup): S3ClientConfig['credentials'] {
  const providers = get('aws.credentials.provider')?.match(/[^\s,]+/g);
  if (providers?.some((name) => !KEY_PROVIDER.test(name) && !SDK_PROVIDER.test(name))) {
    throw unusable('aws.credentials.provider', 'names a class that Decant lacks. Give keys, or use an AWS profile');
  }
  if (providers?.every((name) => SDK_PROVIDER.test(name))) return undefined;

  const [accessKeyId, secretAccessKey] = [get('access.key'), get('secret.key')];
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken: get('session.token') };
  // Carrying on would act as whoever the environment names.
  if (accessKeyId || secretAccessKey || providers?.every((name) => KEY_PROVIDER.test(name))) {
    throw unusable('access.key', 'and fs.s3a.secret.key are both needed. Set them');
  }
  return undefined;
}

function readEncryption(get: Lookup): S3Settings['protection'] {
  const method = readChoice(get, 'encryption.algorithm', ENCRYPTIONS);
  const key = get('encryption.key');
  return { ServerSideEncryption: method, SSEKMSKeyId: method?.startsWith('aws:kms') ? key : undefined };
}

function readPartBytes(get: Lookup): number | undefined {
  const text = get('multipart.size');
  if (text === undefined) return undefined;
  const [, digits, unit = ''] = /^(\d+)([kmg]?)$/.exec(text.toLowerCase()) ?? [];
  const bytes = Number(digits) * 1024 ** ['', 'k', 'm', 'g'].indexOf(unit);
  if (bytes >= MIN_PART_BYTES && bytes <= MAX_PART_BYTES) return bytes;
  throw unusable('multipart.size', 'must be from 5M to 1G');
}

function readChoice<Choices extends object>(
  get: Lookup,
  name: Property,
  choices: Choices,
): Choices[keyof Choices] | undefined {
  const text = get(name)?.toLowerCase();
  if (text === undefined) return undefined;
  const choice = Object.entries(choices).find(([word]) => word.toLowerCase() === text);
  if (choice) return choice[1];
  throw unusable(name, `must be one of ${Object.keys(choices).join(', ')}`);
}

type Property = (typeof HONOURED)[number] | keyof typeof REFUSED;
type Lookup = (name: Property) => string | undefined;

/** Looks below `fs.s3a.`, where a bucket's own properties come first, whichever of its names each has. */
function propertiesOf(bucket: string, hadoop: HadoopConfig): Lookup {
  return (name) => {
    const names = [name, OLDER_NAMES[name] ?? name];
    const keys = [`fs.s3a.bucket.${bucket}.`, 'fs.s3a.'].flatMap((prefix) => names.map((each) => prefix + each));
    return keys.map((key) => hadoop[key]).find(Boolean);
  };
}

/** Whether Decant honours or refuses a property. */
export function bearsOnS3(key: string): boolean {
  const names = [...HONOURED, ...Object.values(OLDER_NAMES), ...Object.keys(REFUSED)];
  const isNamed = (name: string): boolean =>
    key === `fs.s3a.${name}` || (key.startsWith('fs.s3a.bucket.') && key.endsWith(`.${name}`));
  return names.some(isNamed) || FOREIGN.test(key);
}

function refuseUnsupported(get: Lookup, bucket: string, hadoop: HadoopConfig, hasKeys: boolean): void {
  const isOn = (value?: string): boolean => Boolean(value) && value?.toLowerCase() !== 'false';
  for (const [name, advice] of Object.entries(REFUSED)) {
    if (isOn(get(name as keyof typeof REFUSED))) throw unusable(name as Property, `is not supported. ${advice}`);
  }
  const foreign = Object.keys(hadoop).find((key) => FOREIGN.test(key) && isOn(hadoop[key]));
  if (foreign) throw notSupported(foreign, 'Use the fs.s3a property in its place');

  const keyStore = ['hadoop', 'fs.s3a', `fs.s3a.bucket.${bucket}`]
    .map((prefix) => `${prefix}.${KEY_STORE}`)
    .find((key) => hadoop[key]);
  if (keyStore && !hasKeys && !process.env.AWS_ACCESS_KEY_ID && !process.env.AWS_PROFILE) {
    throw notSupported(keyStore, `Give S3's keys in another way, or -D ${keyStore}= if they are not in that store`);
  }
}

function unusable(name: Property, problem: string): DecantError {
  const older = OLDER_NAMES[name] ? ` (or fs.s3a.${OLDER_NAMES[name]})` : '';
  return new DecantError('NotAllowed', `The property fs.s3a.${name}${older} ${problem}.`);
}

function notSupported(key: string, advice: string): DecantError {
  return new DecantError('NotAllowed', `The property ${key} is not supported. ${advice}.`);
}
