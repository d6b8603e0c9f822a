import { randomUUID } from 'node:crypto';
import { DecantError } from '../../job/errors';
import { temporaryBeside } from '../store-rules';
import type { Bucket } from './bucket';
import { putIfAbsent, readMark, removeObject } from './uploads';

const OTHER_VERSION = `"${'0'.repeat(32)}"`;
const UNCONDITIONAL_PUT =
  'If-None-Match, so two runs could publish at once. Google Cloud Storage always does, and Aliyun OSS in a bucket with ' +
  'versioning. Import elsewhere and copy the files there, or upgrade a server of your own.';
const UNCONDITIONAL_DELETE =
  'If-Match on a delete, as MinIO and Aliyun OSS do, so a worker that stalls while it publishes could remove a later ' +
  "run's file. Import into a new directory, or accept that with fs.s3a.decant.unfenced.deletes=true.";

/** A server that does not know a condition ignores it and answers success, so each is tried on an object in `dir`. */
export async function checkConditions(bucket: Bucket, dir: string, mayRemove: boolean): Promise<void> {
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
