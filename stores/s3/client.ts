import type { S3 } from '@aws-sdk/client-s3';
import { replyHeader } from './errors';
import type { S3Settings } from './settings';

/** How long a connection may be silent. The server copies a whole part before it answers. */
export const SILENCE_MS = 120_000;
const CONNECT_MS = 30_000;

/** A client holds open connections and fetched credentials, so all stores with the same settings share one. */
const clients = new Map<string, Promise<S3>>();

export function clientFor(settings: S3Settings['client']): Promise<S3> {
  const key = JSON.stringify(settings);
  const client = clients.get(key) ?? createClient(settings);
  clients.set(key, client);
  return client;
}

async function createClient(settings: S3Settings['client']): Promise<S3> {
  // The SDK is pinned, so its notice that later releases need a later Node is of no use to anybody.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const { S3 } = await import('@aws-sdk/client-s3');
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
