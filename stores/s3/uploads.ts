import { createHash } from 'node:crypto';
import type { DecantError } from '../../job/errors';
import { mapConcurrent } from '../../job/map-concurrent';
import type { FinishOutcome, Marked, Upload } from '../store';
import { type Bucket, keyOf } from './bucket';
import { statPath } from './listing';

const MARK = 'decant-mark';
const COPY_PART_BYTES = 128 * 2 ** 20;
const MAX_PARTS = 10_000;

/** A body that the server refuses if it arrives changed. */
export function checkedBody(Body: Buffer): { Body: Buffer; ContentMD5: string } {
  return { Body, ContentMD5: createHash('md5').update(Body).digest('base64') };
}

/** False if somebody else has the key. */
export async function putIfAbsent(
  bucket: Bucket,
  path: string,
  content: Buffer,
  mark: string,
  abortSignal?: AbortSignal,
): Promise<boolean> {
  const request = { ...checkedBody(content), ...bucket.settings.protection, Metadata: { [MARK]: mark } };
  const outcome = await bucket.call(
    'write',
    path,
    (s3, address) => s3.putObject({ ...address, ...request, IfNoneMatch: '*' }, { abortSignal }),
    'PreconditionFailed',
  );
  // When a reply is lost, the SDK's second try loses to its first.
  return outcome !== 'PreconditionFailed' || (await readMark(bucket, path))?.mark === mark;
}

export async function readMark(bucket: Bucket, path: string): Promise<Marked | undefined> {
  const head = await bucket
    .call('look at', path, (s3, address) => s3.headObject(address), 'NotFound')
    .catch(async (error: DecantError) => {
      // S3 denies, rather than admits that a key is missing, to those who may not list the whole bucket.
      if (error.code !== 'AccessDenied' || (await statPath(bucket, path))) throw error;
      return 'NotFound' as const;
    });
  return head === 'NotFound' ? undefined : { mark: head.Metadata?.[MARK], version: head.ETag as string };
}

export async function removeObject(bucket: Bucket, path: string, version?: string): Promise<void> {
  // A server that lacks the condition may refuse it.
  const IfMatch = bucket.settings.unfencedDeletes ? undefined : version;
  await bucket.call(
    'remove',
    path,
    (s3, address) => s3.deleteObject({ ...address, IfMatch }),
    'PreconditionFailed',
    'NoSuchKey',
  );
}

export async function startUpload(bucket: Bucket, path: string, mark: string): Promise<Upload> {
  const { UploadId } = await bucket.call('write', path, (s3, address) =>
    s3.createMultipartUpload({ ...address, ...bucket.settings.protection, Metadata: { [MARK]: mark } }),
  );
  return { path, id: UploadId as string };
}

export async function sendPart(
  bucket: Bucket,
  { path, id }: Upload,
  PartNumber: number,
  content: Buffer,
  abortSignal?: AbortSignal,
): Promise<string> {
  const { ETag } = await bucket.call('write', path, (s3, address) =>
    s3.uploadPart({ ...address, UploadId: id, PartNumber, ...checkedBody(content) }, { abortSignal }),
  );
  return ETag as string;
}

/** Inside the server, and in ranges, since one request copies at most 5 GiB. */
export function copyParts(bucket: Bucket, upload: Upload, from: string, bytes: number): Promise<string[]> {
  const size = Math.max(bucket.settings.partBytes ?? COPY_PART_BYTES, Math.ceil(bytes / MAX_PARTS));
  const starts = Array.from({ length: Math.ceil(bytes / size) }, (_, index) => index * size);
  const CopySource = [bucket.name, ...keyOf(from).split('/')].map(encodeURIComponent).join('/');
  return mapConcurrent(starts, async (start, _, index) => {
    // A small object takes no range.
    const CopySourceRange = bytes > size ? `bytes=${start}-${Math.min(start + size, bytes) - 1}` : undefined;
    const { CopyPartResult } = await bucket.call('write', upload.path, (s3, address) =>
      s3.uploadPartCopy({ ...address, UploadId: upload.id, PartNumber: index + 1, CopySource, CopySourceRange }),
    );
    return CopyPartResult?.ETag as string;
  });
}

export async function finishUpload(
  bucket: Bucket,
  { path, id }: Upload,
  parts: string[],
  mayReplace: boolean,
): Promise<FinishOutcome> {
  const request = {
    UploadId: id,
    MultipartUpload: { Parts: parts.map((ETag, index) => ({ ETag, PartNumber: index + 1 })) },
    IfNoneMatch: mayReplace ? undefined : '*',
  };
  const outcome = await bucket.call(
    'write',
    path,
    (s3, address) => s3.completeMultipartUpload({ ...address, ...request }),
    'PreconditionFailed',
    'NoSuchUpload',
    // After a conflict, S3 wants the whole upload again.
    'ConditionalRequestConflict',
  );
  if (typeof outcome === 'object') return 'finished';
  return outcome === 'PreconditionFailed' ? 'taken' : 'gone';
}

export async function abortUpload(bucket: Bucket, { path, id }: Upload): Promise<void> {
  await bucket.call(
    'abort the upload to',
    path,
    (s3, address) => s3.abortMultipartUpload({ ...address, UploadId: id }),
    'NoSuchUpload',
  );
}
