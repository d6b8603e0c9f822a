import { createHash, randomUUID } from 'node:crypto';
import { DecantError, unless } from '../../job/errors';
import { mapConcurrent } from '../../job/map-concurrent';
import { ChunkSource, type Chunks } from '../chunk-source';
import type { HadoopConfig } from '../hadoop/config';
import {
  type Entry,
  type FinishOutcome,
  type Marked,
  type ObjectStore,
  type ReadOptions,
  temporaryBeside,
  type Upload,
  type WriteOptions,
} from '../store';
import { Bucket, keyOf } from './bucket';
import { listDirectory, listUploads, readObject, statPath } from './reading';
import { MAX_PART_BYTES } from './settings';

const NOTHING = Buffer.alloc(0);
const MARK = 'decant-mark';
const COPY_PART_BYTES = 128 * 2 ** 20;
const MAX_PARTS = 10_000;
const PART_BYTES = 8 * 2 ** 20;
/** An object has at most 10,000 parts, and its size is not known beforehand. */
const PARTS_BEFORE_DOUBLING = 1000;

const OTHER_VERSION = `"${'0'.repeat(32)}"`;
const UNCONDITIONAL_PUT =
  'If-None-Match, so two runs could publish at once. Google Cloud Storage always does, and Aliyun OSS in a bucket with ' +
  'versioning. Import elsewhere and copy the files there, or upgrade a server of your own.';
const UNCONDITIONAL_DELETE =
  'If-Match on a delete, as MinIO and Aliyun OSS do, so a worker that stalls while it publishes could remove a later ' +
  "run's file. Import into a new directory, or accept that with fs.s3a.decant.unfenced.deletes=true.";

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
    const body = { ...checkedBody(NOTHING), Body: Buffer.from('?'), ...this.#bucket.settings.protection };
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
    const marker = { ...checkedBody(NOTHING), ...this.#bucket.settings.protection };
    await this.#bucket.call('create', `${path}/`, (s3, address) => s3.putObject({ ...address, ...marker }));
  }

  /** Sends each part while the source produces the next, so it holds about three parts' worth at most. */
  async write(path: string, chunks: Chunks, { signal }: WriteOptions = {}): Promise<void> {
    const source = new ChunkSource(chunks);
    const failure = new AbortController();
    const stop = signal ? AbortSignal.any([signal, failure.signal]) : failure.signal;
    const mark = randomUUID();
    const parts: string[] = [];
    let upload: Upload | undefined;
    let sending: Promise<void> | undefined;

    const send = async (part: Buffer): Promise<void> => {
      upload ??= await this.startUpload(path, mark);
      parts.push(await this.#sendPart(upload, parts.length + 1, part, stop));
    };

    /** False if the name is taken. */
    const finish = async (last: Buffer): Promise<boolean> => {
      if (!upload) return this.#putIfAbsent(path, last, mark, stop);
      if (last.length > 0) await send(last);
      const outcome = await this.finishUpload(upload, parts, false);
      if (outcome === 'finished' || (await this.readMark(path))?.mark === mark) return true;
      if (outcome === 'taken') return false;
      throw new DecantError('Unavailable', `Cannot write ${this.#bucket.url(path)}: its upload was aborted.`);
    };

    try {
      for (let count = 0; ; count++) {
        const growth = 2 ** Math.floor(count / PARTS_BEFORE_DOUBLING);
        const size = Math.min((this.#bucket.settings.partBytes ?? PART_BYTES) * growth, MAX_PART_BYTES);
        const part = await gather(source, size, stop);
        await sending;
        stop.throwIfAborted();
        if (part.length >= size) sending = send(part).catch((error: unknown) => failure.abort(error));
        else if (await finish(part)) return;
        else throw new DecantError('DestinationExists', `Cannot write ${this.#bucket.url(path)}: it already exists.`);
      }
    } catch (error) {
      failure.abort(error);
      await sending;
      // What cannot be aborted now goes when its folder is removed.
      if (upload) await this.abortUpload(upload).catch(() => undefined);
      throw stop.reason;
    } finally {
      await source.release();
    }
  }

  createExclusive(path: string, content: Buffer): Promise<boolean> {
    return this.#putIfAbsent(path, content, randomUUID());
  }

  async remove(path: string): Promise<void> {
    // A killed writer's parts are paid for until they are aborted. The right to list them is often withheld.
    const unfinished = (await unless('AccessDenied', listUploads(this.#bucket, path))) ?? [];
    await mapConcurrent(unfinished, (upload) => this.abortUpload(upload));
    await mapConcurrent(await this.listAll(path), ({ name }) => this.removeObject(`${path}/${name}`));
    await mapConcurrent([path, `${path}/`], (each) => this.removeObject(each));
  }

  async removeObject(path: string, version?: string): Promise<void> {
    // A server that lacks the condition may refuse it.
    const IfMatch = this.#bucket.settings.unfencedDeletes ? undefined : version;
    await this.#bucket.call(
      'remove',
      path,
      (s3, address) => s3.deleteObject({ ...address, IfMatch }),
      'PreconditionFailed',
      'NoSuchKey',
    );
  }

  /** A server that does not know a condition ignores it and answers success, so each is tried on an object in `dir`. */
  async checkConditions(dir: string, mayRemove: boolean): Promise<void> {
    const probe = temporaryBeside(`${dir}/.`);
    const put = (): Promise<boolean> => this.#putIfAbsent(probe, Buffer.from('?'), randomUUID());
    const ignores = (what: string): DecantError =>
      new DecantError('Refused', `The server of the bucket ${this.#bucket.name} ignores ${what}`);

    await put();
    try {
      if (await put()) throw ignores(UNCONDITIONAL_PUT);
      if (!mayRemove || this.#bucket.settings.unfencedDeletes) return;
      const outcome = await this.#bucket.call(
        'remove',
        probe,
        (s3, address) => s3.deleteObject({ ...address, IfMatch: OTHER_VERSION }),
        'PreconditionFailed',
        'NotImplemented',
      );
      if (outcome === 'NotImplemented' || !(await this.readMark(probe))) throw ignores(UNCONDITIONAL_DELETE);
    } finally {
      await this.removeObject(probe);
    }
  }

  async readMark(path: string): Promise<Marked | undefined> {
    const head = await this.#bucket
      .call('look at', path, (s3, address) => s3.headObject(address), 'NotFound')
      .catch(async (error: DecantError) => {
        // S3 denies, rather than admits that a key is missing, to those who may not list the whole bucket.
        if (error.code !== 'AccessDenied' || (await statPath(this.#bucket, path))) throw error;
        return 'NotFound' as const;
      });
    return head === 'NotFound' ? undefined : { mark: head.Metadata?.[MARK], version: head.ETag as string };
  }

  async startUpload(path: string, mark: string): Promise<Upload> {
    const { UploadId } = await this.#bucket.call('write', path, (s3, address) =>
      s3.createMultipartUpload({ ...address, ...this.#bucket.settings.protection, Metadata: { [MARK]: mark } }),
    );
    return { path, id: UploadId as string };
  }

  async fillUpload(upload: Upload, content: Buffer | { path: string; bytes: number }): Promise<string[]> {
    if (Buffer.isBuffer(content)) return [await this.#sendPart(upload, 1, content)];
    if (content.bytes === 0) return this.fillUpload(upload, NOTHING);
    return this.#copyParts(upload, content.path, content.bytes);
  }

  async finishUpload({ path, id }: Upload, parts: string[], mayReplace: boolean): Promise<FinishOutcome> {
    const request = {
      UploadId: id,
      MultipartUpload: { Parts: parts.map((ETag, index) => ({ ETag, PartNumber: index + 1 })) },
      IfNoneMatch: mayReplace ? undefined : '*',
    };
    const outcome = await this.#bucket.call(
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

  async abortUpload({ path, id }: Upload): Promise<void> {
    await this.#bucket.call(
      'abort the upload to',
      path,
      (s3, address) => s3.abortMultipartUpload({ ...address, UploadId: id }),
      'NoSuchUpload',
    );
  }

  /** False if somebody else has the key. */
  async #putIfAbsent(path: string, content: Buffer, mark: string, abortSignal?: AbortSignal): Promise<boolean> {
    const request = { ...checkedBody(content), ...this.#bucket.settings.protection, Metadata: { [MARK]: mark } };
    const outcome = await this.#bucket.call(
      'write',
      path,
      (s3, address) => s3.putObject({ ...address, ...request, IfNoneMatch: '*' }, { abortSignal }),
      'PreconditionFailed',
    );
    // When a reply is lost, the SDK's second try loses to its first.
    return outcome !== 'PreconditionFailed' || (await this.readMark(path))?.mark === mark;
  }

  async #sendPart(
    { path, id }: Upload,
    PartNumber: number,
    content: Buffer,
    abortSignal?: AbortSignal,
  ): Promise<string> {
    const { ETag } = await this.#bucket.call('write', path, (s3, address) =>
      s3.uploadPart({ ...address, UploadId: id, PartNumber, ...checkedBody(content) }, { abortSignal }),
    );
    return ETag as string;
  }

  /** Inside the server, and in ranges, since one request copies at most 5 GiB. */
  #copyParts(upload: Upload, from: string, bytes: number): Promise<string[]> {
    const size = Math.max(this.#bucket.settings.partBytes ?? COPY_PART_BYTES, Math.ceil(bytes / MAX_PARTS));
    const starts = Array.from({ length: Math.ceil(bytes / size) }, (_, index) => index * size);
    const CopySource = [this.#bucket.name, ...keyOf(from).split('/')].map(encodeURIComponent).join('/');
    return mapConcurrent(starts, async (start, _, index) => {
      // A small object takes no range.
      const CopySourceRange = bytes > size ? `bytes=${start}-${Math.min(start + size, bytes) - 1}` : undefined;
      const { CopyPartResult } = await this.#bucket.call('write', upload.path, (s3, address) =>
        s3.uploadPartCopy({ ...address, UploadId: upload.id, PartNumber: index + 1, CopySource, CopySourceRange }),
      );
      return CopyPartResult?.ETag as string;
    });
  }
}

/** A body that the server refuses if it arrives changed. */
function checkedBody(Body: Buffer): { Body: Buffer; ContentMD5: string } {
  return { Body, ContentMD5: createHash('md5').update(Body).digest('base64') };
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
