import { posix } from 'node:path';
import type { _Object, ListObjectsV2CommandOutput, ListObjectsV2Request } from '@aws-sdk/client-s3';
import { unless } from '../../job/errors';
import type { Entry, Upload } from '../store';
import { type Bucket, keyOf, prefixOf } from './bucket';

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
