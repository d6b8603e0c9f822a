import type { S3 } from '@aws-sdk/client-s3';
import { DecantError, type ErrorCode, hasCode } from '../../job/errors';
import type { HadoopConfig } from '../hadoop/config';
import { cannot } from '../store';
import { readS3Settings, type S3Settings } from './settings';

/** How long a connection may be silent. The server copies a whole part before it answers. */
export const SILENCE_MS = 120_000;
const CONNECT_MS = 30_000;

/** The regions that AWS has named for buckets. The SDK would follow its redirect anew for each request. */
const regions = new Map<string, string>();

interface ObjectAddress {
  Bucket: string;
  Key: string;
}

export class Bucket {
  readonly settings: S3Settings;

  constructor(
    readonly name: string,
    hadoop: HadoopConfig,
  ) {
    this.settings = readS3Settings(name, hadoop);
  }

  url(path: string): string {
    return `s3://${this.name}/${keyOf(path)}`;
  }

  /** Makes requests about one path. Gives the name of an `expected` error, and turns any other into a `DecantError`. */
  async call<Reply, const Expected extends string = never>(
    verb: string,
    path: string,
    send: (s3: S3, address: ObjectAddress) => Promise<Reply>,
    ...expected: Expected[]
  ): Promise<Reply | NoInfer<Expected>> {
    try {
      return await this.#inOwnRegion((s3) => send(s3, { Bucket: this.name, Key: keyOf(path) }));
    } catch (error) {
      const outcome = expected.find((name) => name === (error as Error).name);
      if (outcome) return outcome;
      throw s3Error(`${verb} ${this.url(path)}`, error);
    }
  }

  async #inOwnRegion<Reply>(send: (s3: S3) => Promise<Reply>): Promise<Reply> {
    const { client } = this.settings;
    const key = `${client.endpoint} ${this.name}`;
    const s3 = await clientFor({ ...client, region: regions.get(key) ?? client.region });
    try {
      return await send(s3);
    } catch (error) {
      const region = replyHeader(error, 'x-amz-bucket-region');
      if (!region || region === (await s3.config.region())) throw error;
      regions.set(key, region);
      return send(await clientFor({ ...client, region }));
    }
  }
}

export function keyOf(path: string): string {
  return path.replace(/^\/+/, '');
}

/** What the keys in a directory start with. The slash keeps `a` apart from `ab`. */
export function prefixOf(dir: string): string {
  return keyOf(`${dir}/`);
}

export interface AwsIdentity {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  region: string;
}

/** The keys that a bucket with no properties of its own is reached with. */
export async function findAwsIdentity(hadoop: HadoopConfig, region?: string): Promise<AwsIdentity> {
  const { client } = readS3Settings('', hadoop);
  const { config } = await clientFor({ ...client, region: region ?? client.region });
  try {
    return { ...(await config.credentials()), region: await config.region() };
  } catch (error) {
    throw s3Error('sign a request for AWS', error);
  }
}

/** A client holds open connections and fetched credentials, so all stores with the same settings share one. */
const clients = new Map<string, Promise<S3>>();

function clientFor(settings: S3Settings['client']): Promise<S3> {
  const key = JSON.stringify(settings);
  const client = clients.get(key) ?? createClient(settings);
  clients.set(key, client);
  return client;
}

async function createClient(settings: S3Settings['client']): Promise<S3> {
  // The SDK is pinned, so its notice that later releases need a later Node is of no use to anybody.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const { S3 } = await import('@aws-sdk/client-s3').catch(explainMissingSdk);
  // Time spent waiting for a free socket would count as time to connect.
  const agent = { maxSockets: Infinity };
  const s3 = new S3({
    ...settings,
    region: settings.region ?? (await profileRegion()) ?? 'us-east-1',
    // Uploads carry Content-MD5, which every server checks. Some take the SDK's own checksums without a look.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: CONNECT_MS, socketTimeout: SILENCE_MS, httpAgent: agent, httpsAgent: agent },
  });
  translateForOss(s3);
  return s3;
}

/** The command has the SDK in its bundle, and an application installs it. */
function explainMissingSdk(error: unknown): never {
  if (!hasCode(error, 'ERR_MODULE_NOT_FOUND')) throw error;
  throw new DecantError(
    'Refused',
    "The worker's application needs the AWS SDK for this: npm install @aws-sdk/client-s3",
  );
}

/** Left to itself, the SDK would go on to ask the instance's metadata service, and fail where there is none. */
async function profileRegion(): Promise<string | undefined> {
  const { getProfileName, loadSharedConfigFiles } = await import('@smithy/core/config');
  const { configFile, credentialsFile } = await loadSharedConfigFiles();
  const profile = getProfileName({});
  return credentialsFile[profile]?.region ?? configFile[profile]?.region;
}

/** Aliyun OSS refuses `If-None-Match` on a write, and has a header of its own for it. */
function translateForOss(s3: S3): void {
  let isOss = false;
  s3.middlewareStack.add(
    (next) => async (args) => {
      const { headers } = args.request as { headers: Record<string, string> };
      if (headers['if-none-match'] !== '*') return next(args);
      try {
        if (!isOss) return await next(args);
      } catch (error) {
        if ((error as Error).name !== 'NotImplemented' || !replyHeader(error, 'x-oss-request-id')) throw error;
        isOss = true;
      }
      delete headers['if-none-match'];
      headers['x-oss-forbid-overwrite'] = 'true';
      return next(args).catch((error: Error) => {
        if (error.name === 'FileAlreadyExists') error.name = 'PreconditionFailed';
        throw error;
      });
    },
    // Before the request is signed.
    { step: 'build' },
  );
}

interface SdkError extends Error {
  code?: string;
  $metadata?: { httpStatusCode?: number };
  $response?: { headers?: Record<string, string> };
}

const KEYS = 'Check fs.s3a.access.key and fs.s3a.secret.key, or the AWS credentials in the environment.';
const ADDRESS = 'Check fs.s3a.endpoint and fs.s3a.path.style.access.';
const REGION = 'the bucket is in another region. Set fs.s3a.endpoint.region.';

/** In Decant's words, since the server's may quote a key or a token. */
const KNOWN: [names: RegExp, code: ErrorCode, explanation: string][] = [
  [/^NoSuchBucket$/, 'NotFound', 'the bucket does not exist. Create it, or correct the URL.'],
  [/^NoSuchKey$/, 'NotFound', 'it does not exist.'],
  [/^NoSuchUpload$/, 'Unavailable', 'its upload was aborted.'],
  [/^CredentialsProviderError$/, 'AccessDenied', `no credentials were found. ${KEYS}`],
  [/^(InvalidAccessKeyId|SignatureDoesNotMatch|InvalidToken)$/, 'AccessDenied', `the credentials are wrong. ${KEYS}`],
  [/^ExpiredToken$/, 'AccessDenied', 'the session token has expired. Renew it.'],
  [/^RequestTimeTooSkewed$/, 'Refused', "this machine's clock is too far from the server's. Set it."],
  [/^(PermanentRedirect|AuthorizationHeaderMalformed)$/, 'NotAllowed', REGION],
  [/^(QuotaExceeded|XMinioStorageFull)$/, 'DiskFull', 'the store or its quota is full. Free some space and run again.'],
  [/^KMS\./, 'Refused', 'KMS refuses the key. Check fs.s3a.encryption.key, and the right to use it.'],
  [/^InvalidObjectState$/, 'Refused', 'it is archived. Restore it first.'],
  [/^(Bad|Invalid)Digest$/, 'Unavailable', 'the bytes were damaged on the way.'],
];
const PASSING = /^(SlowDown|RequestTimeout|InternalError|ServiceUnavailable|OperationAborted|Conditional\w+Conflict)$/;
const BAD_CERTIFICATE = /CERT|UNABLE_TO_VERIFY/;

function replyHeader(error: unknown, name: string): string | undefined {
  return (error as SdkError).$response?.headers?.[name];
}

/** `action` completes "Cannot ...". */
function s3Error(action: string, error: unknown): DecantError {
  if (error instanceof DecantError) return error;
  const { name, code = name, $metadata } = error as SdkError;
  const status = $metadata?.httpStatusCode;
  const failure = (kind: ErrorCode, why: string): DecantError => cannot(kind, action, why);

  const known = KNOWN.find(([names]) => names.test(name));
  if (known) return failure(known[1], known[2]);
  if (status === undefined && BAD_CERTIFICATE.test(code)) {
    return failure('Refused', `S3's certificate is not trusted (${code}). Name its authority in NODE_EXTRA_CA_CERTS.`);
  }
  if (status === undefined) return failure('Unavailable', `S3 cannot be reached (${code}). ${ADDRESS}`);
  if (status === 401 || status === 403) {
    return failure('AccessDenied', 'access is denied. Give these credentials access, or choose another path.');
  }
  // A success that fails all the same was cut short.
  if (PASSING.test(name) || status < 300 || status === 408 || status === 429 || (status >= 500 && status !== 501)) {
    return failure('Unavailable', `S3 is busy or failing (${status} ${name}).`);
  }
  return failure('Refused', `S3 answered ${status} ${name}. Check the bucket's settings and the fs.s3a properties.`);
}
