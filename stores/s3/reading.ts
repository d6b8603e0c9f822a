import type { IncomingMessage } from 'node:http';
import { posix } from 'node:path';
import type { _Object, ListObjectsV2CommandOutput, ListObjectsV2Request } from '@aws-sdk/client-s3';
import { DecantError, unless } from '../../job/errors';
import { type Entry, notAFile, type ReadOptions, type Upload } from '../store';
import { type Bucket, keyOf, prefixOf, SILENCE_MS } from './bucket';

const RANGE_BYTES = 8 * 2 ** 20;

type Query = Omit<ListObjectsV2Request, 'Bucket'>;

/** By listing alone: a HEAD cannot tell a missing key from a missing bucket, and rounds the time differently. */
export async function statPath(bucket: Bucket, path: string): Promise<Entry | undefined> {
  const [key, name] = [keyOf(path), posix.basename(path)];
  // A key sorts before all that it is the start of. A policy may open `dir/` to listing, and not `dir`.
  const page = key && (await unless('AccessDenied', listPage(bucket, path, { Prefix: key, MaxKeys: 1 })));
  if (page) {
    const first = page.Contents?.[0];
    if (first?.Key === key) return fileEntry(name, first);
    if (first?.Key?.startsWith(`${key}/`)) return directoryEntry(name);
    if (!first && !page.IsTruncated) return undefined;
  }
  for await (const { Contents } of listPages(bucket, path, { Prefix: prefixOf(path), MaxKeys: 1 })) {
    if (Contents?.length) return directoryEntry(name);
  }
  return key === '' ? directoryEntry(name) : undefined;
}

/** With no `Delimiter`, every object below the directory, folder markers included. */
export async function listDirectory(bucket: Bucket, dir: string, Delimiter?: '/'): Promise<Entry[]> {
  const Prefix = prefixOf(dir);
  const entries: Entry[] = [];
  for await (const { Contents = [], CommonPrefixes = [] } of listPages(bucket, dir, { Prefix, Delimiter })) {
    for (const object of Contents) entries.push(fileEntry((object.Key as string).slice(Prefix.length), object));
    for (const each of CommonPrefixes) entries.push(directoryEntry((each.Prefix as string).slice(Prefix.length, -1)));
  }
  // The nameless one is the directory's own marker.
  return entries.filter(({ name }) => name !== '');
}

/** The unfinished uploads to a path, or to anything below it. */
export async function listUploads(bucket: Bucket, path: string): Promise<Upload[]> {
  const uploads: Upload[] = [];
  for (let after: { KeyMarker?: string; UploadIdMarker?: string } | undefined = {}; after; ) {
    const markers: object = after;
    const page = await bucket.call('list the uploads to', path, (s3, { Bucket, Key }) =>
      s3.listMultipartUploads({ Bucket, Prefix: Key, ...markers }),
    );
    for (const { Key = '', UploadId = '' } of page.Uploads ?? []) {
      if (Key === keyOf(path) || Key.startsWith(prefixOf(path))) uploads.push({ path: `/${Key}`, id: UploadId });
    }
    after = page.IsTruncated ? { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker } : undefined;
  }
  return uploads;
}

async function* listPages(bucket: Bucket, path: string, query: Query): AsyncIterable<ListObjectsV2CommandOutput> {
  let ContinuationToken: string | undefined;
  do {
    const page = await listPage(bucket, path, { ...query, ContinuationToken });
    yield page;
    ContinuationToken = page.IsTruncated ? page.NextContinuationToken : undefined;
  } while (ContinuationToken);
}

function listPage(bucket: Bucket, path: string, query: Query): Promise<ListObjectsV2CommandOutput> {
  return bucket.call('list', path, (s3, { Bucket }) => s3.listObjectsV2({ Bucket, ...query }));
}

function fileEntry(name: string, { Size = 0, LastModified, ETag }: _Object): Entry {
  return { name, isDirectory: false, bytes: Size, modified: Number(LastModified), version: ETag };
}

function directoryEntry(name: string): Entry {
  return { name, isDirectory: true, bytes: 0, modified: 0 };
}

interface Range {
  chunks: Buffer[];
  /** These two are the whole object's. */
  size: number;
  version?: string;
}

/** Takes in one range at a time, since S3 hangs up on a slow reader, such as a throttled export. */
export async function* readObject(
  bucket: Bucket,
  path: string,
  { signal, start = 0, end = Infinity }: ReadOptions,
): AsyncIterable<Buffer> {
  let version: string | undefined;
  for (let position = start, stop = end; position < stop; ) {
    const last = Math.min(position + RANGE_BYTES, stop) - 1;
    const range = await fetchRange(bucket, path, `bytes=${position}-${last}`, version, signal);
    if (!range) return;
    ({ version } = range);
    stop = Math.min(stop, range.size);
    position = last + 1;
    for (const chunk of range.chunks) {
      yield chunk;
      signal?.throwIfAborted();
    }
  }
}

/** Undefined past the end. */
async function fetchRange(
  bucket: Bucket,
  path: string,
  Range: string,
  IfMatch: string | undefined,
  abortSignal: AbortSignal | undefined,
): Promise<Range | undefined> {
  const outcome = await bucket
    .call(
      'read',
      path,
      async (s3, address): Promise<Range> => {
        const { Body, ContentRange, ETag } = await s3.getObject({ ...address, Range, IfMatch }, { abortSignal });
        const body = Body as IncomingMessage;
        // The SDK's own limit ends with the headers.
        if (!body.complete) body.setTimeout(SILENCE_MS, () => body.destroy());
        return { chunks: await body.toArray(), size: Number(ContentRange?.split('/')[1] ?? 0), version: ETag };
      },
      'InvalidRange',
      'PreconditionFailed',
      'NoSuchKey',
    )
    .finally(() => abortSignal?.throwIfAborted());
  if (typeof outcome === 'object') return outcome;

  const url = bucket.url(path);
  if (IfMatch) throw new DecantError('SourceChanged', `${url} changed while it was being read. Run again.`);
  if (outcome === 'InvalidRange') return undefined;
  if ((await statPath(bucket, path))?.isDirectory) throw notAFile(url);
  throw new DecantError('NotFound', `Cannot read ${url}: it does not exist.`);
}
