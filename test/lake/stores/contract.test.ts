import { randomBytes } from 'node:crypto';
import { mkdtemp, readdir, readFile, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { loadHadoopConfig } from '../../../stores/hadoop/config';
import { resolveLocation } from '../../../stores/location';
import { openStore } from '../../../stores/open-store';
import { asFileSystem, isObjectStore, newestFoldersFirst } from '../../../stores/store';
import { freshHdfsDir, listHdfs, readHdfs, removeHdfs } from '../../support/hdfs';
import { freshS3Dir, listS3, readS3, removeS3, S3_URL } from '../../support/s3';
import { HDFS_URL } from '../../support/services';
import { endlessSource, failureOf, MIB, pausedSource } from './sources';

const ODD_NAMES = ['d=a%3Ab', '100%', 'a+b', 'a;b', 'a&b=c', 'a?b', 'a#b', ' a b ', '数据é', '🦆', '{a}', "a\\'[*]"];

const systems = [
  {
    name: 'local disk',
    url: 'file:///',
    fresh: async () => realpath(await mkdtemp(join(tmpdir(), 'decant-store-'))),
    names: async (path: string) => (await readdir(path)).sort(),
    content: (path: string) => readFile(path),
    discard: (path: string) => rm(path, { recursive: true }),
  },
  { name: 'HDFS', url: HDFS_URL, fresh: freshHdfsDir, names: listHdfs, content: readHdfs, discard: removeHdfs },
  { name: 'S3', url: S3_URL, fresh: async () => freshS3Dir(), names: listS3, content: readS3, discard: removeS3 },
];

describe.each(systems)('$name', ({ url, fresh, names, content, discard }) => {
  const hadoop = loadHadoopConfig();
  const store = openStore(resolveLocation(url, hadoop), hadoop);
  const isFileSystem = !isObjectStore(store);
  let dir: string;
  beforeEach(async () => {
    dir = await fresh();
  });
  afterEach(() => discard(dir));

  const at = (name: string) => `${dir}/${name}`;
  const put = (name: string, text = name) => store.write(at(name), [Buffer.from(text)]);
  const textAt = async (name: string) => String(await content(at(name)));

  describe('write', () => {
    test('keeps every byte in order, whatever the chunk sizes', async () => {
      const chunks = [1, 0, 33 * MIB + 7, 5, MIB, 0].map((size) => randomBytes(size));
      await store.write(at('f'), Readable.from(chunks));
      expect((await content(at('f'))).equals(Buffer.concat(chunks))).toBe(true);
    });

    test('makes an empty file from no chunks', async () => {
      await store.write(at('f'), []);
      expect(await textAt('f')).toBe('');
      expect(await buffer(store.read(at('f')))).toHaveLength(0);
    });

    test('never replaces a file', async () => {
      await put('f', 'old');
      await expect(put('f', 'new')).rejects.toMatchObject({ code: 'DestinationExists' });
      expect(await textAt('f')).toBe('old');
    });

    test.each([0, 3])("passes on the source's own error after %i chunks", async (count) => {
      // It looks like one of the store's own, and still must not be translated.
      const error = Object.assign(new Error('from the source'), { code: 'ENOSPC', errno: -28 });
      async function* chunks() {
        for (let index = 0; index < count; index++) yield Buffer.alloc(MIB);
        throw error;
      }
      await expect(store.write(at('f'), chunks())).rejects.toBe(error);
    });

    test('stops at an abort, and releases the source', async () => {
      const abort = new AbortController();
      const source = endlessSource((produced) => produced === 3 && abort.abort());
      expect(await failureOf(store.write(at('f'), source.chunks, abort))).toBe(abort.signal.reason);
      await expect.poll(() => source.released).toBe(true);
    });

    test('stops at an abort while the source is idle', async () => {
      const abort = new AbortController();
      const source = pausedSource();
      const failure = failureOf(store.write(at('f'), source.chunks, abort));
      await expect.poll(() => source.isPaused()).toBe(true);
      abort.abort();
      expect(await failure).toBe(abort.signal.reason);
    });

    test('writes nothing once aborted', async () => {
      const signal = AbortSignal.abort();
      await expect(store.write(at('f'), [Buffer.from('x')], { signal })).rejects.toBe(signal.reason);
      expect(await names(dir)).toEqual([]);
    });
  });

  describe('read', () => {
    test('gives exact ranges, cut short at the end', async () => {
      const data = randomBytes(2 * MIB + 9);
      await store.write(at('f'), [data]);
      const size = data.length;
      for (const [start, end] of [[], [3], [0, 1], [MIB - 1, 2 * MIB + 1], [5, 5], [size], [size - 1, size + 9]]) {
        const read = await buffer(store.read(at('f'), { start, end }));
        expect(read.equals(data.subarray(start, end)), `${start} to ${end}`).toBe(true);
      }
    });

    test('refuses a missing file and a directory', async () => {
      await expect(buffer(store.read(at('f')))).rejects.toMatchObject({ code: 'NotFound' });
      await store.makeDirectory(at('d'));
      await expect(buffer(store.read(dir))).rejects.toThrow('it is a directory');
    });

    test('stops at an abort', async () => {
      await store.write(at('f'), [Buffer.alloc(3 * MIB)]);
      const abort = new AbortController();
      const reader = store.read(at('f'), abort)[Symbol.asyncIterator]();
      await reader.next();
      abort.abort();
      await expect(reader.next()).rejects.toBe(abort.signal.reason);
    });
  });

  describe('createExclusive', () => {
    test('has one winner, whose content stays, and leaves nothing else', async () => {
      const rivals = ['0', '1', '2', '3', '4', '5'];
      const won = await Promise.all(rivals.map((rival) => store.createExclusive(at('r'), Buffer.from(rival))));
      expect(rivals.filter((_, index) => won[index])).toEqual([await textAt('r')]);
      expect(await names(dir)).toEqual(['r']);
    });
  });

  test('describes files and directories', async () => {
    await Promise.all([store.makeDirectory(at('d/e')), store.makeDirectory(at('d/e')), put('f', 'four')]);
    const modified = expect.closeTo(Date.now(), -7);
    const file = { name: 'f', isDirectory: false, bytes: 4, modified };
    const entries = (await store.list(dir)).sort((a, b) => a.name.localeCompare(b.name));
    expect(entries).toMatchObject([
      { name: 'd', isDirectory: true, bytes: 0, modified: isFileSystem ? modified : 0 },
      file,
    ]);
    expect(await store.stat(at('f'))).toEqual(entries[1]);
    expect([await store.stat(at('no')), await store.list(at('no'))]).toEqual([undefined, []]);
    expect(await store.realPath(at('d/no/f'))).toBe(at('d/no/f'));
    expect([await store.canWrite(dir), await store.canMove(at('d')), await store.canMove('/')]).toEqual([
      true,
      true,
      false,
    ]);
    expect([await store.isRootOrHome(dir), await store.isRootOrHome('/')]).toEqual([false, true]);
  });

  test('orders folders by age', async () => {
    await Promise.all([store.makeDirectory(at('a')).then(() => put('a/f')), put('file')]);
    const modified = (await store.stat(at('a/f')))?.modified as number;
    // S3 counts whole seconds.
    await expect.poll(() => Date.now()).toBeGreaterThan(modified + 1100);
    await store.makeDirectory(at('b')).then(() => put('b/f'));
    expect(await newestFoldersFirst(store, dir)).toEqual(['b', 'a']);
  });

  test('removes trees and files, and minds no missing path', async () => {
    await store.makeDirectory(at('d/e'));
    await Promise.all(['d/e/f', 'f', 'kept'].map((name) => put(name)));
    for (const name of ['d', 'f', 'no', 'no/no', 'kept/no']) await store.remove(at(name));
    expect(await names(dir)).toEqual(['kept']);
  });

  test('keeps a directory apart from siblings that start with its name', async () => {
    const siblings = ['d-2', 'd.bak', 'd0', 'dd'];
    for (const name of siblings) await store.makeDirectory(at(name)).then(() => put(`${name}/f`));
    expect([await store.stat(at('d')), await store.list(at('d'))]).toEqual([undefined, []]);
    await store.makeDirectory(at('d')).then(() => put('d/own'));
    expect(await store.stat(at('d'))).toMatchObject({ isDirectory: true });
    expect(await store.list(at('d'))).toMatchObject([{ name: 'own' }]);
    await store.remove(at('d'));
    expect(await names(dir)).toEqual(siblings);
  });

  // An S3 URL cannot hold a backslash.
  test.each(ODD_NAMES.map((name) => (isFileSystem ? name : name.replace('\\', ''))))(
    'keeps the name "%s"',
    async (name) => {
      await store.makeDirectory(at(name));
      await put(`${name}/${name}`, 'data');
      expect([await names(dir), await names(at(name))]).toEqual([[name], [name]]);
      expect(await textAt(`${name}/${name}`)).toBe('data');
      expect(String(await buffer(store.read(at(`${name}/${name}`))))).toBe('data');
      expect(await store.list(at(name))).toMatchObject([{ name }]);
      await store.remove(at(name));
      expect(await names(dir)).toEqual([]);
    },
  );

  test('lists more than one page of names', async () => {
    const expected = Array.from({ length: 1010 }, (_, index) => `a+b %41&é=${index}`);
    for (let start = 0; start < expected.length; start += 10) {
      await Promise.all(expected.slice(start, start + 10).map((name) => store.makeDirectory(at(name))));
    }
    expect((await store.list(dir)).map((entry) => entry.name).sort()).toEqual(expected.sort());
  });

  // An object store has neither parents nor renames. What it has in their place is tested in test/s3.
  if (!isFileSystem) return;
  describe('as a file system', () => {
    const move = (from: string, to: string) => asFileSystem(store).move(at(from), at(to));
    const appears = (name: string) => expect.poll(() => store.stat(at(name)), { timeout: 30_000 }).toBeDefined();

    test('makes no parent, and releases a source that is still producing', async () => {
      const source = endlessSource();
      await expect(store.write(at('gone/f'), source.chunks)).rejects.toMatchObject({ code: 'NotFound' });
      expect(source.released).toBe(true);
      expect(await names(dir)).toEqual([]);
    });

    test('destroys a stream that it could not use', async () => {
      const stream = Readable.from(endlessSource().chunks);
      await failureOf(store.write(at('gone/f'), stream));
      await expect.poll(() => stream.destroyed).toBe(true);
    });

    test('fails without waiting for an idle source', async () => {
      await expect(store.write(at('gone/f'), pausedSource().chunks)).rejects.toMatchObject({ code: 'NotFound' });
    });

    test('fails a stale writer whose directory was removed, even if it is back', async () => {
      await store.makeDirectory(at('run'));
      const source = pausedSource();
      const failure = failureOf(store.write(at('run/f'), source.chunks));
      await appears('run/f');
      await store.remove(at('run'));
      await store.makeDirectory(at('run'));
      source.resume();
      expect(await failure).toMatchObject({ code: 'NotFound' });
      expect(await names(at('run'))).toEqual([]);
    });

    test('loses to a directory, and makes no parent', async () => {
      await store.makeDirectory(at('d'));
      expect(await store.createExclusive(at('d'), Buffer.from('x'))).toBe(false);
      await expect(store.createExclusive(at('gone/r'), Buffer.from('x'))).rejects.toMatchObject({ code: 'NotFound' });
      expect(await names(dir)).toEqual(['d']);
    });

    describe('move', () => {
      test('moves a directory with its content', async () => {
        await store.makeDirectory(at('a'));
        await put('a/f');
        expect(await move('a', 'b')).toBe('moved');
        expect(await names(dir)).toEqual(['b']);
        expect(await textAt('b/f')).toBe('a/f');
      });

      test('neither replaces nor nests', async () => {
        await Promise.all(['full', 'empty'].map((name) => store.makeDirectory(at(name))));
        await Promise.all(['f', 'g', 'full/x'].map((name) => put(name)));
        for (const from of ['f', 'full', 'empty']) {
          for (const to of ['g', 'full', 'empty']) expect(await move(from, to), `${from} to ${to}`).toBe('taken');
        }
        expect(await names(dir)).toEqual(['empty', 'f', 'full', 'g']);
        expect([await names(at('full')), await names(at('empty')), await textAt('g')]).toEqual([['x'], [], 'g']);
      });

      test('reports a missing source or parent, before a taken name', async () => {
        await put('f');
        expect([await move('no', 'g'), await move('no', 'f'), await move('f', 'no/f')]).toEqual(
          Array(3).fill('missing'),
        );
        expect(await names(dir)).toEqual(['f']);
      });

      test('refuses to move a directory into itself', async () => {
        await store.makeDirectory(at('a'));
        await expect(move('a', 'a/b')).rejects.toMatchObject({ code: 'Refused' });
      });

      test('gives one file to one of several takers', async () => {
        await put('f');
        const outcomes = await Promise.all(['a', 'b', 'c', 'd'].map((to) => move('f', to)));
        expect(outcomes.sort()).toEqual(['missing', 'missing', 'missing', 'moved']);
        expect(await names(dir)).toHaveLength(1);
      });

      test('gives one name to one of several directories', async () => {
        const rivals = ['a', 'b', 'c', 'd'];
        for (const rival of rivals) await store.makeDirectory(at(rival)).then(() => put(`${rival}/${rival}`));
        const outcomes = await Promise.all(rivals.map((from) => move(from, 'target')));
        expect(await names(at('target'))).toEqual([rivals[outcomes.indexOf('moved')]]);
        expect(outcomes.sort()).toEqual(['moved', 'taken', 'taken', 'taken']);
      });
    });

    test('says when a file stands where a directory should', async () => {
      await Promise.all([put('f'), put('g')]);
      const calls = [
        store.makeDirectory(at('f')),
        store.makeDirectory(at('f/a/b')),
        store.list(at('f')),
        put('f/a'),
        move('g', 'f/a'),
        store.createExclusive(at('f/a'), Buffer.from('x')),
      ];
      for (const error of await Promise.all(calls.map(failureOf))) {
        expect(error.message).toContain('a file stands where the path needs a directory');
      }
      expect(await store.stat(at('f/a'))).toBeUndefined();
    });

    test.each(ODD_NAMES)('moves the name "%s"', async (name) => {
      await put(name, 'data');
      expect(await move(name, `2${name}`)).toBe('moved');
      expect([await names(dir), await textAt(`2${name}`)]).toEqual([[`2${name}`], 'data']);
    });
  });
});
