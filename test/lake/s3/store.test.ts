import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { describe, type TestContext, test } from 'vitest';
import { S3Store } from '../../../stores/s3/s3-store';
import { Bucket, freshS3Dir, keysBelow, putS3, readS3, removeS3, uploadsBelow } from '../../support/s3';
import { endlessSource, failureOf, MIB } from '../stores/sources';
import { faultyStore, isCompletion, losingAnswers } from './proxy';

const GIB = 1024 * MIB;
const SMALL_PARTS = { 'fs.s3a.multipart.size': '5M' };
const DATA = randomBytes(11 * MIB);
const SIZES = [
  ['one request', [DATA.subarray(0, 9)]],
  ['parts', [DATA.subarray(0, 5 * MIB), DATA.subarray(5 * MIB, 6 * MIB)]],
] as const;

function freshDir(t: TestContext) {
  const dir = freshS3Dir();
  t.onTestFinished(() => removeS3(dir));
  return dir;
}

describe.concurrent('S3', () => {
  test.for(SIZES)('stores nothing of a write in %s that is damaged on the way', async ([, chunks], t) => {
    const dir = freshDir(t);
    const { store, calls } = await faultyStore(
      t,
      (call, forward) =>
        forward(call.method === 'PUT' ? { ...call, body: call.body.map((byte, i) => byte ^ +!i) } : call),
      SMALL_PARTS,
    );
    await t.expect(store.write(`${dir}/f`, chunks)).rejects.toMatchObject({ code: 'Unavailable' });
    t.expect(calls.find(({ method }) => method === 'PUT')?.headers).toHaveProperty('content-md5');
    t.expect([await keysBelow(dir), await uploadsBelow(dir)]).toEqual([[], []]);
  });

  test.for(SIZES)('knows its own write in %s when the answer is lost', async ([, chunks], t) => {
    const dir = freshDir(t);
    const isLast = (call) => isCompletion(call) || 'if-none-match' in call.headers;
    const { store, calls } = await faultyStore(t, losingAnswers(isLast), SMALL_PARTS);
    await store.write(`${dir}/f`, chunks);
    t.expect(calls.filter(isLast)).toHaveLength(2);
    await t.expect(store.write(`${dir}/f`, chunks)).rejects.toMatchObject({ code: 'DestinationExists' });
    t.expect((await readS3(`${dir}/f`)).equals(Buffer.concat(chunks))).toBe(true);
    t.expect(await uploadsBelow(dir)).toEqual([]);
  });

  test('tells a lost answer from a rival with the same bytes', async (t) => {
    const dir = freshDir(t);
    await putS3(`${dir}/theirs`, 'same');
    const { store } = await faultyStore(
      t,
      losingAnswers(({ method }) => method === 'PUT'),
    );
    t.expect(await store.createExclusive(`${dir}/ours`, Buffer.from('same'))).toBe(true);
    t.expect(await store.createExclusive(`${dir}/theirs`, Buffer.from('same'))).toBe(false);
  });

  test('reads at most one part ahead of a slow server, and aborts the upload when stopped', async (t) => {
    const dir = freshDir(t);
    const abort = new AbortController();
    const source = endlessSource();
    const { store } = await faultyStore(t, async (call, forward) => {
      const reply = await forward(call);
      if (call.method === 'PUT') abort.abort();
      return reply;
    });
    t.expect(await failureOf(store.write(`${dir}/f`, source.chunks, abort))).toBe(abort.signal.reason);
    t.expect(source.produced).toBe(16);
    t.expect([await keysBelow(dir), await uploadsBelow(dir)]).toEqual([[], []]);
  });

  test('copies an object in ranges, and notices one that changes while it is read', async (t) => {
    const dir = freshDir(t);
    const store = new S3Store(Bucket, SMALL_PARTS);
    await store.write(`${dir}/from`, [DATA]);
    const upload = await store.startUpload(`${dir}/to`, 'mark');
    const parts = await store.fillUpload(upload, { path: `${dir}/from`, bytes: DATA.length });
    t.expect([parts.length, await keysBelow(dir)]).toEqual([3, ['from']]);
    t.expect(await store.finishUpload(upload, parts, false)).toBe('finished');
    t.expect((await buffer(store.read(`${dir}/to`))).equals(DATA)).toBe(true);

    async function readWhileChanging() {
      let isChanged = false;
      for await (const _ of store.read(`${dir}/to`)) {
        if (!isChanged) await putS3(`${dir}/to`, 'x'.repeat(DATA.length));
        isChanged = true;
      }
    }
    await t.expect(readWhileChanging()).rejects.toMatchObject({ code: 'SourceChanged' });
  });

  test("copies an object of over 5 GiB in ranges that join up, each within S3's limit", async (t) => {
    const body = '<CopyPartResult><ETag>"tag"</ETag></CopyPartResult>';
    const { store, calls } = await faultyStore(t, async () => ({ status: 200, body }));
    const bytes = 6 * GIB + 1;
    await store.fillUpload({ path: '/to', id: 'id' }, { path: '/from', bytes });
    const ranges = new Map(
      calls.map(({ url, headers }) => [
        Number(/partNumber=(\d+)/.exec(url)?.[1]),
        String(headers['x-amz-copy-source-range']).match(/\d+/g)?.map(Number),
      ]),
    );
    let next = 0;
    for (let part = 1; part <= ranges.size; part++) {
      const [first = -1, last = -1] = ranges.get(part) ?? [];
      t.expect([first, last - first < 5 * GIB]).toEqual([next, true]);
      next = last + 1;
    }
    t.expect(next).toBe(bytes);
  });

  test('asks for encryption and the ACL on every kind of write', async (t) => {
    const reply = { status: 200, body: '<Result><UploadId>id</UploadId></Result>' };
    const { store, calls } = await faultyStore(t, async () => reply, {
      'fs.s3a.server-side-encryption-algorithm': 'SSE-KMS',
      'fs.s3a.server-side-encryption.key': 'alias/lake',
      'fs.s3a.acl.default': 'BucketOwnerFullControl',
    });
    await store.write('/f', []);
    await store.makeDirectory('/d');
    await store.startUpload('/f', 'mark');
    await store.canWrite('/d');
    const asked = {
      'x-amz-server-side-encryption': 'aws:kms',
      'x-amz-server-side-encryption-aws-kms-key-id': 'alias/lake',
      'x-amz-acl': 'bucket-owner-full-control',
    };
    t.expect(calls.filter(({ method }) => method !== 'DELETE')).toMatchObject(Array(4).fill({ headers: asked }));
  });

  test('says what is wrong with the keys or the bucket, and quotes no key', async (t) => {
    const as = (key: string, secret: string) =>
      new S3Store(Bucket, { 'fs.s3a.access.key': key, 'fs.s3a.secret.key': secret });
    const body = '<Error><Code>InvalidArgument</Code><Message>The key hunter2 is odd.</Message></Error>';
    const { store: quoting } = await faultyStore(t, async () => ({ status: 400, body }));
    const dir = freshDir(t);
    const failures = await Promise.all(
      [as('decant', 'hunter2'), as('hunter2', 'x'), quoting, new S3Store('no-such-bucket', {})].map((store) =>
        failureOf(store.stat(dir)),
      ),
    );
    t.expect(failures.map(({ code }) => code)).toEqual(['AccessDenied', 'AccessDenied', 'Refused', 'NotFound']);
    t.expect(failures.join()).not.toContain('hunter2');
    t.expect(await as('reader', 'reader-secret').canWrite(dir)).toBe(false);
  });
});
