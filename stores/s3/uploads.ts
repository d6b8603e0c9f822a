import { createHash, randomUUID } from 'node:crypto';
import { DecantError } from '../../job/errors';
import { mapConcurrent } from '../../job/map-concurrent';
import { ChunkSource, type Chunks } from '../chunk-source';
import type { FinishOutcome, Marked, Upload } from '../store';
import { type Bucket, keyOf } from './bucket';
import { statPath } from './listing';
import { MAX_PART_BYTES } from './settings';

const MARK = 'decant-mark';
const COPY_PART_BYTES = 128 * 2 ** 20;
const MAX_PARTS = 10_000;
const PART_BYTES = 8 * 2 ** 20;
/** An object has at most 10,000 parts, and its size is not known beforehand. */
const PARTS_BEFORE_DOUBLING = 1000;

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

/** Sends each part while the source produces the next, so it holds about three parts' worth at most. */
export async function writeObject(bucket: Bucket, path: string, chunks: Chunks, signal?: AbortSignal): Promise<void> {
  const source = new ChunkSource(chunks);
  const failure = new AbortController();
  const stop = signal ? AbortSignal.any([signal, failure.signal]) : failure.signal;
  const mark = randomUUID();
  const parts: string[] = [];
  let upload: Upload | undefined;
  let sending: Promise<void> | undefined;

  async function send(part: Buffer): Promise<void> {
    upload ??= await startUpload(bucket, path, mark);
    parts.push(await sendPart(bucket, upload, parts.length + 1, part, stop));
  }

  /** False if the name is taken. */
  async function finish(last: Buffer): Promise<boolean> {
    if (!upload) return putIfAbsent(bucket, path, last, mark, stop);
    if (last.length > 0) await send(last);
    const outcome = await finishUpload(bucket, upload, parts, false);
    if (outcome === 'finished' || (await readMark(bucket, path))?.mark === mark) return true;
    if (outcome === 'taken') return false;
    throw new DecantError('Unavailable', `Cannot write ${bucket.url(path)}: its upload was aborted.`);
  }

  try {
    for (let count = 0; ; count++) {
      const growth = 2 ** Math.floor(count / PARTS_BEFORE_DOUBLING);
      const size = Math.min((bucket.settings.partBytes ?? PART_BYTES) * growth, MAX_PART_BYTES);
      const part = await gather(source, size, stop);
      await sending;
      stop.throwIfAborted();
      if (part.length >= size) sending = send(part).catch((error: unknown) => failure.abort(error));
      else if (await finish(part)) return;
      else throw new DecantError('DestinationExists', `Cannot write ${bucket.url(path)}: it already exists.`);
    }
  } catch (error) {
    failure.abort(error);
    await sending;
    // What cannot be aborted now goes when its folder is removed.
    if (upload) await abortUpload(bucket, upload).catch(() => undefined);
    throw stop.reason;
  } finally {
    await source.release();
  }
}

/** At least `size` bytes, unless the source ends first. */
async function gather(source: ChunkSource, size: number, signal: AbortSignal): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for (let bytes = 0; bytes < size; ) {
    const chunk = await source.next(signal);
    if (!chunk) break;
    chunks.push(chunk);
    bytes += chunk.length;
  }
  return Buffer.concat(chunks);
}
