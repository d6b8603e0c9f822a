import { describe, test } from 'vitest';
import { findLastImport } from '../../../lake/target';
import { choosePlacement } from '../../../stores/journal/placement';
import { resolveLocation } from '../../../stores/location';
import { Bucket, keysBelow, s3, uploadsBelow } from '../../support/s3';
import { ADDED, dead, freezing, intercept, NEW, newOwner, OLD, setUp } from '../stores/journal-scene';
import { faultyStore, isCompletion, losingAnswers } from './proxy';

const WHOLE = { ...NEW, _SUCCESS: '' };

describe.concurrent('a publish to S3', () => {
  test.for([
    ['removeObject', 1, 'deleting _SUCCESS'],
    ['finishUpload', 2, 'replacing a file'],
    ['finishUpload', 4, 'covering an old file'],
    ['removeObject', 2, 'deleting an old file'],
  ] as const)('frozen at %s %i, %s, spares a later run that wrote the same bytes', async ([method, nth], t) => {
    const { disk, store, stage } = await setUp(t, 's3', 'beside', {});
    const { _SUCCESS, ...old } = OLD;
    const tags = async () => {
      const { Contents = [] } = await s3.listObjectsV2({ Bucket, Prefix: `${disk.root.slice(1)}/out/` });
      return Contents.map(({ Key, ETag }) => [Key, ETag]);
    };
    await (await stage(old)).commit();
    const first = await tags();

    const sleeper = freezing(store, nth, method);
    const stale = (await stage(NEW)).commit(sleeper.store);
    await sleeper.frozen;
    await (await stage(old)).commit();
    t.expect(await tags()).toEqual(first);

    sleeper.wake();
    await stale;
    t.expect(await disk.files('out')).toEqual(OLD);
  });

  test.for([1, 4, 5])('ends whole although the bucket aborted its uploads before number %i', async (nth, t) => {
    const { disk, store, journal, stage, leftovers } = await setUp(t, 's3');
    const sleeper = freezing(store, nth, 'finishUpload');
    void (await stage(NEW)).commit(sleeper.store);
    await sleeper.frozen;
    const uploads = await uploadsBelow(disk.root);
    t.expect(uploads).not.toEqual([]);
    for (const upload of uploads) await s3.abortMultipartUpload(upload);

    await journal.claim(newOwner(), dead);
    t.expect(await disk.files('out')).toEqual(WHOLE);
    t.expect([await leftovers(), await uploadsBelow(disk.root)]).toEqual([[], []]);
  });

  test('starts no upload before a delete of its key, which on AWS could then win', async (t) => {
    const { disk, store, stage } = await setUp(t, 's3');
    const steps: string[] = [];
    const watched = intercept(store, (method, path) => path === `${disk.root}/out/_SUCCESS` && steps.push(method));
    await (await stage(NEW)).commit(watched);
    t.expect(steps).toEqual(['startUpload', 'removeObject', 'startUpload']);
  });

  test('that was killed before its commit leaves no upload once the next run starts', async (t) => {
    const { disk, store, journal, stage } = await setUp(t, 's3');
    const run = await stage(NEW);
    await s3.createMultipartUpload({ Bucket, Key: run.staged('cut-off').slice(1) });
    const sleeper = freezing(store, 1, 'record');
    void run.commit(sleeper.store);
    await sleeper.frozen;
    const foreign = await s3.createMultipartUpload({ Bucket, Key: `${disk.root.slice(1)}/out/theirs` });
    t.expect(await uploadsBelow(disk.root)).toHaveLength(6);

    await journal.claim(newOwner(), dead);
    t.expect(await uploadsBelow(disk.root)).toMatchObject([{ UploadId: foreign.UploadId }]);
    t.expect(await disk.files('out')).toEqual(OLD);
  });

  test('is done once although the answers to its conditional requests are lost', async (t) => {
    const { disk, stage } = await setUp(t, 's3');
    const isConditional = (call) => isCompletion(call) || call.headers['if-none-match'] || call.headers['if-match'];
    const { store } = await faultyStore(t, losingAnswers(isConditional));
    await (await stage(ADDED, 'files', ['_SUCCESS', 'z'])).commit(store);
    t.expect(await disk.files('out')).toEqual({ a: OLD.a, ...ADDED, _SUCCESS: '' });
  });

  test('needs no rights outside its directory', async (t) => {
    const { disk, journalOn } = await setUp(t, 's3', 'inside');
    const { store } = await faultyStore(t, async (call, forward) => {
      const { pathname, searchParams } = new URL(call.url, 'http://127.0.0.1');
      const key = searchParams.get('prefix') ?? pathname.slice(`/${Bucket}/`.length);
      const isOpen =
        `/${key}`.startsWith(`${disk.root}/out/`) && !(call.method === 'GET' && searchParams.has('uploads'));
      const reply = isOpen ? await forward(call) : undefined;
      const isHidden = call.method === 'HEAD' && reply?.status === 404;
      return reply && !isHidden ? reply : { status: 403, body: '<Error><Code>AccessDenied</Code></Error>' };
    });
    t.expect(await choosePlacement(store, `${disk.root}/out`, true)).toBe('inside');
    const [journal, owner] = [journalOn(store), newOwner()];
    const change = { method: 'files' as const, retire: ['_SUCCESS', 'z'], files: [], successFile: true, columns: [] };
    await journal.commit(owner, (await journal.claim(owner, dead)) as number, async () => change);
    t.expect(await disk.files('out')).toEqual({ a: OLD.a, _SUCCESS: '' });
  });

  test('replaces hidden and empty subdirectories and their markers, and nothing in a sibling', async (t) => {
    const { disk, stage } = await setUp(t, 's3');
    for (const name of ['out/d/', 'out/_d/', 'out/_d/f', 'out/_odd &+%41 é/f', 'out2/a', 'out.bak'])
      await disk.put(name, '');
    await (await stage({ 'n &+%41 é?#': 'new n' })).commit();
    const keys = (await keysBelow(disk.root)).filter((key) => !key.startsWith('.decant/'));
    t.expect(keys).toEqual(['out.bak', 'out/_SUCCESS', 'out/n &+%41 é?#', 'out2/a']);
    t.expect(await disk.files('out')).toEqual({ 'n &+%41 é?#': 'new n', _SUCCESS: '' });
  });

  test("does not overwrite another program's file, and is finished once that has gone", async (t) => {
    const { disk, store, journal, stage } = await setUp(t, 's3');
    const run = await stage(ADDED, 'files', ['_SUCCESS']);
    await disk.put('out/c', 'theirs');
    await t.expect(run.commit()).rejects.toThrow(`Move ${disk.root}/out/c away`);
    t.expect(await disk.files('out')).toMatchObject({ c: 'theirs' });
    const place = { store, location: resolveLocation(`${disk.url}/out`, {}), hadoop: {}, mayUseParent: true };
    await t.expect(findLastImport(place, [])).rejects.toThrow('has not finished publishing');

    await store.remove(`${disk.root}/out/c`);
    await journal.claim(newOwner(), dead);
    t.expect(await disk.files('out')).toEqual({ ...OLD, ...ADDED });
  });
});

describe.concurrent('a server that ignores a condition is refused before anything is staged', () => {
  test('If-None-Match', async (t) => {
    const { disk, journalOn } = await setUp(t, 's3');
    const { store } = await faultyStore(t, async (call, forward) => {
      const reply = await forward(call);
      return reply.status === 412 ? { status: 200 } : reply;
    });
    await t.expect(journalOn(store).claim(newOwner(), dead)).rejects.toThrow('ignores If-None-Match');
    t.expect(await disk.names('.decant')).toEqual([]);
  });

  test('If-Match on a delete, unless the user accepts that', async (t) => {
    const { disk, journalOn, stage } = await setUp(t, 's3');
    const careless = async (call, forward) => {
      if (call.method !== 'DELETE' || !call.headers['if-match']) return forward(call);
      await s3.deleteObject({ Bucket, Key: call.url.slice(`/${Bucket}/`.length, call.url.indexOf('?')) });
      return { status: 204 };
    };
    const { store } = await faultyStore(t, careless);
    await t.expect(journalOn(store).claim(newOwner(), dead)).rejects.toThrow('fs.s3a.decant.unfenced.deletes=true');
    t.expect(await disk.names('.decant')).toEqual([]);

    const accepting = await faultyStore(t, careless, { 'fs.s3a.decant.unfenced.deletes': 'true' });
    t.expect(await journalOn(accepting.store).claim(newOwner(), dead)).toBe(1);
    await (await stage(NEW)).commit(accepting.store);
    t.expect(await disk.files('out')).toEqual(WHOLE);
  });
});
