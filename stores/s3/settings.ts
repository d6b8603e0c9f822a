import type { CreateMultipartUploadRequest, S3ClientConfig } from '@aws-sdk/client-s3';
import { DecantError } from '../../job/errors';
import type { HadoopConfig } from '../hadoop/config';
import { type Lookup, type Property, propertiesOf, refuseUnsupported, unusable } from './properties';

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
  refuseUnsupported(bucket, hadoop, credentials !== undefined);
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
