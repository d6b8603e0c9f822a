import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { DecantError, unless } from '../../job/errors';
import { mapConcurrent } from '../../job/map-concurrent';
import type { Chunks } from '../chunk-source';
import type { HadoopConfig } from '../hadoop/config';
import type { Entry, FinishOutcome, Marked, ObjectStore, ReadOptions, Upload, WriteOptions } from '../store';
import { notAFile, temporaryBeside } from '../store-rules';
import { Bucket, keyOf, SILENCE_MS } from './bucket';
import { listDirectory, listUploads, statPath } from './listing';
import * as uploads from './uploads';
import { putIfAbsent, readMark, removeObject, writeObject } from './uploads';

const NOTHING = Buffer.alloc(0);
const RANGE_BYTES = 8 * 2 ** 20;

/** One bucket. A directory is the keys that start with its name and a slash, among them perhaps an empty marker. */
export class S3Store implements ObjectStore {
  readonly #bucket: Bucket;

  constructor(bucket: string, hadoop: HadoopConfig) {
    this.#bucket = new Bucket(bucket, hadoop);
  }

  stat(path: string): Promise<Entry | undefined> {
    return statPath(this.#bucket, path);
  }

  list(dir: string): Promise<Entry[]> {
    return listDirectory(this.#bucket, dir, '/');
  }

  listAll(dir: string): Promise<Entry[]> {
    return listDirectory(this.#bucket, dir);
  }

  async realPath(path: string): Promise<string> {
    return path;
  }

  /** S3 cannot be asked. But it checks the right to write before the digest, so a wrong digest tells, and stores nothing. */
  async canWrite(dir: string): Promise<boolean> {
    const probe = temporaryBeside(`${dir}/.`);
    const body = { ...uploads.checkedBody(NOTHING), Body: Buffer.from('?'), ...this.#bucket.settings.protection };
    const outcome = await this.#bucket.call(
      'write to',
      dir,
      (s3, { Bucket }) => s3.putObject({ Bucket, Key: keyOf(probe), ...body }),
      'BadDigest',
      // Aliyun OSS's name for it.
      'InvalidDigest',
      'AccessDenied',
    );
    if (typeof outcome === 'object') await this.removeObject(probe);
    return outcome !== 'AccessDenied';
  }

  async canMove(dir: string): Promise<boolean> {
    return dir !== '/';
  }

  async isRootOrHome(dir: string): Promise<boolean> {
    return dir === '/';
  }

  read(path: string, options: ReadOptions = {}): AsyncIterable<Buffer> {
    return readObject(this.#bucket, path, options);
  }

  async makeDirectory(path: string): Promise<void> {
    if (path === '/') return;
    const marker = { ...uploads.checkedBody(NOTHING), ...this.#bucket.settings.protection };
    await this.#bucket.call('create', `${path}/`, (s3, address) => s3.putObject({ ...address, ...marker }));
  }

  write(path: string, chunks: Chunks, { signal }: WriteOptions = {}): Promise<void> {
    return writeObject(this.#bucket, path, chunks, signal);
  }

  createExclusive(path: string, content: Buffer): Promise<boolean> {
    return uploads.putIfAbsent(this.#bucket, path, content, randomUUID());
  }

  async remove(path: string): Promise<void> {
    // A killed writer's parts are paid for until they are aborted. The right to list them is often withheld.
    const unfinished = (await unless('AccessDenied', listUploads(this.#bucket, path))) ?? [];
    await mapConcurrent(unfinished, (upload) => this.abortUpload(upload));
    await mapConcurrent(await this.listAll(path), ({ name }) => this.removeObject(`${path}/${name}`));
    await mapConcurrent([path, `${path}/`], (each) => this.removeObject(each));
  }

  removeObject(path: string, version?: string): Promise<void> {
    return uploads.removeObject(this.#bucket, path, version);
  }

  checkConditions(dir: string, mayRemove: boolean): Promise<void> {
    return checkConditions(this.#bucket, dir, mayRemove);
  }

  readMark(path: string): Promise<Marked | undefined> {
    return uploads.readMark(this.#bucket, path);
  }

  startUpload(path: string, mark: string): Promise<Upload> {
    return uploads.startUpload(this.#bucket, path, mark);
  }

  async fillUpload(upload: Upload, content: Buffer | { path: string; bytes: number }): Promise<string[]> {
    if (Buffer.isBuffer(content)) return [await uploads.sendPart(this.#bucket, upload, 1, content)];
    if (content.bytes === 0) return this.fillUpload(upload, NOTHING);
    return uploads.copyParts(this.#bucket, upload, content.path, content.bytes);
  }

  finishUpload(upload: Upload, parts: string[], mayReplace: boolean): Promise<FinishOutcome> {
    return uploads.finishUpload(this.#bucket, upload, parts, mayReplace);
  }

  abortUpload(upload: Upload): Promise<void> {
    return uploads.abortUpload(this.#bucket, upload);
  }
}

const OTHER_VERSION = `"${'0'.repeat(32)}"`;
const UNCONDITIONAL_PUT =
  'If-None-Match, so two runs could publish at once. Google Cloud Storage always does, and Aliyun OSS in a bucket with ' +
  'versioning. Import elsewhere and copy the files there, or upgrade a server of your own.';
const UNCONDITIONAL_DELETE =
  'If-Match on a delete, as MinIO and Aliyun OSS do, so a worker that stalls while it publishes could remove a later ' +
  "run's file. Import into a new directory, or accept that with fs.s3a.decant.unfenced.deletes=true.";

/** A server that does not know a condition ignores it and answers success, so each is tried on an object in `dir`. */
async function checkConditions(bucket: Bucket, dir: string, mayRemove: boolean): Promise<void> {
  const probe = temporaryBeside(`${dir}/.`);
  const put = (): Promise<boolean> => putIfAbsent(bucket, probe, Buffer.from('?'), randomUUID());
  const ignores = (what: string): DecantError =>
    new DecantError('Refused', `The server of the bucket ${bucket.name} ignores ${what}`);

  await put();
  try {
    if (await put()) throw ignores(UNCONDITIONAL_PUT);
    if (!mayRemove || bucket.settings.unfencedDeletes) return;
    const outcome = await bucket.call(
      'remove',
      probe,
      (s3, address) => s3.deleteObject({ ...address, IfMatch: OTHER_VERSION }),
      'PreconditionFailed',
      'NotImplemented',
    );
    if (outcome === 'NotImplemented' || !(await readMark(bucket, probe))) throw ignores(UNCONDITIONAL_DELETE);
  } finally {
    await removeObject(bucket, probe);
  }
}

interface Range {
  chunks: Buffer[];
  /** These two are the whole object's. */
  size: number;
  version?: string;
}

/** Takes in one range at a time, since S3 hangs up on a reader that dawdles, as a throttled export does. */
async function* readObject(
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
