import { randomUUID } from 'node:crypto';
import { DecantError } from '../../job/errors';
import { ChunkSource, type Chunks } from '../chunk-source';
import type { Upload } from '../store';
import type { Bucket } from './bucket';
import { MAX_PART_BYTES } from './settings';
import { abortUpload, finishUpload, putIfAbsent, readMark, sendPart, startUpload } from './uploads';

const PART_BYTES = 8 * 2 ** 20;
/** An object has at most 10,000 parts, and its size is not known beforehand. */
const PARTS_BEFORE_DOUBLING = 1000;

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
