import type { IncomingMessage } from 'node:http';
import { DecantError } from '../../job/errors';
import type { ReadOptions } from '../store';
import { notAFile } from '../store-rules';
import type { Bucket } from './bucket';
import { SILENCE_MS } from './client';
import { statPath } from './listing';

const RANGE_BYTES = 8 * 2 ** 20;

interface Range {
  chunks: Buffer[];
  /** These two are the whole object's. */
  size: number;
  version?: string;
}

/** Takes in one range at a time, since S3 hangs up on a reader that dawdles, as a throttled export does. */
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
