import { DecantError, type ErrorCode } from '../../job/errors';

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

export function replyHeader(error: unknown, name: string): string | undefined {
  return (error as SdkError).$response?.headers?.[name];
}

/** `action` completes "Cannot ...". */
export function s3Error(action: string, error: unknown): DecantError {
  if (error instanceof DecantError) return error;
  const { name, code = name, $metadata } = error as SdkError;
  const status = $metadata?.httpStatusCode;
  const failure = (kind: ErrorCode, why: string): DecantError => new DecantError(kind, `Cannot ${action}: ${why}`);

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
